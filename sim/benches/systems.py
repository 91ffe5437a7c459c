"""Links, streaming memory and verdicts beside published figures. Start it with `sim/benches/run systems`."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import networks
import numpy as np
from jax import Array, lax
from jax.sharding import AbstractMesh, AxisType, PartitionSpec
from networks import Encoder, half, integers

import quartile

BERT_LARGE = Encoder(24, 1024, 16, 4096)


def on_each(function: Any, chips: int, in_specs: Any, **options: Any) -> quartile.Function:
    mesh = AbstractMesh((chips,), ("chips",), axis_types=(AxisType.Auto,))
    mapped = jax.shard_map(function, mesh=mesh, in_specs=in_specs, out_specs=PartitionSpec())
    return quartile.jit(mapped, chips=chips, host="error", **options)


def all_reduces() -> list[str]:
    total = on_each(lambda x: lax.psum(x, "chips"), 16, PartitionSpec("chips"), device="gc2")
    published = {"1K": (1 << 10, 74_752), "4K": (4 << 10, 105_487), "16K": (16 << 10, 92_560)}
    published |= {"128K": (128 << 10, 101_218), "6 MB": (3_000_000, 498_363)}
    rows = ["| All-reduce of `float16` on 16 `gc2` | Hardware | Predicted | Error |", "|---|--:|--:|--:|"]
    for name, (elements, measured) in published.items():
        cycles = total.report(half(16, elements))["cycles"]["total"]
        rows.append(f"| {name} | {measured:,} | {cycles:,} | {cycles / measured - 1:+.1%} |")
    return rows


def attend_in_chunks(keys: Array, values: Array, query: Array) -> Array:
    """Both are `[chunks, heads, tokens, size]`."""
    scores = lax.map(lambda chunk: jnp.einsum("hd,htd->ht", query, chunk), keys)
    shares = jax.nn.softmax(scores * query.shape[-1] ** -0.5, axis=(0, 2))

    def add(total: Array, chunk: tuple[Array, Array]) -> tuple[Array, None]:
        return total + jnp.einsum("ht,htd->hd", *chunk), None

    return lax.scan(add, jnp.zeros_like(query), (shares, values))[0]


def streamed_attention() -> list[str]:
    attend = quartile.jit(attend_in_chunks, device="bow", streamed_argnums=(0, 1), host="error")
    published = [(1, 1024, 2.55822), (1, 4096, 10.1555), (1, 65536, 161.626), (4, 1024, 9.856), (4, 65536, 628.714)]
    published += [(16, 1024, 38.1829), (16, 32768, 1220.46), (64, 1024, 151.335), (64, 8192, 1210.3)]
    rows = ["| Attention from streaming memory on `bow` | Hardware, ms | Predicted | Error |", "|---|--:|--:|--:|"]
    for batch, keys, measured in published:
        chunks = half(keys // 128, 32 * batch, 128, 128)
        ms = 1000 * attend.report(chunks, chunks, half(32 * batch, 128))["cycles"]["seconds"]
        rows.append(f"| {32 * batch:,} heads, {keys:,} keys | {measured:,.2f} | {ms:,.2f} | {ms / measured - 1:+.1%} |")
    return rows


def attention_report(heads: int, keys: int) -> quartile.Report:
    attend = quartile.jit(networks.attend, device="bow", resident_argnums=0, host="error")
    return attend.report((half(heads, keys, 128), half(heads, 128, keys)), half(heads, 128))


def resident_attention() -> list[str]:
    published = [
        (32, 1024, 38_513),
        (32, 4096, 87_996),
        (32, 16384, 247_398),
        (128, 4096, 280_179),
        (512, 1024, 250_262),
    ]
    rows = ["| Attention on resident keys on `bow` | Hardware | Predicted | Error | Verdict |", "|---|--:|--:|--:|---|"]
    for heads, keys, measured in published:
        report = attention_report(heads, keys)
        cycles, work = report["cycles"]["total"], f"{heads} heads, {keys:,} keys"
        rows.append(f"| {work} | {measured:,} | {cycles:,} | {cycles / measured - 1:+.1%} | `{report['verdict']}` |")
    return rows


def inference(function: Any, *args: Any) -> quartile.Report:
    return quartile.jit(function, device="c600", partials="half", resident_argnums=0, host="error").report(*args)


def bert_report(encoder: Encoder, batch: int) -> quartile.Report:
    return inference(
        functools.partial(networks.bert, encoder), networks.bert_weights(encoder), *[integers(batch, 128)] * 3
    )


def products(*lengths: int) -> quartile.Report:
    matrices = [jax.ShapeDtypeStruct(shape, np.float32) for shape in zip(lengths, lengths[1:], strict=False)]
    return quartile.jit(lambda matrices: functools.reduce(jnp.matmul, matrices), resident_argnums=0).report(matrices)


def vision_in_float32(batch: int) -> quartile.Report:
    args = networks.vision_weights(Encoder(), 16, 197), half(batch, 224, 224, 3)
    wide = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, np.float32), args)
    return inference(functools.partial(networks.vision, Encoder()), *wide)


def small_gpt_training() -> quartile.Report:
    """An encoder of the same size stands for it, with the same scores to keep for the gradient."""
    encoder = Encoder(6, 384, 6, 1536)

    def step(weights: Any, x: Array) -> Any:
        gradients = jax.grad(lambda own: encoder(own, x).mean())(weights)
        return jax.tree.map(jnp.subtract, weights, gradients)

    return quartile.jit(step, resident_argnums=0).report(encoder.weights(), half(2, 1024, 384))


def outcomes() -> list[str]:
    work = [
        ("`float32` [9000, 6000] by [6000, 300] by [300, 200]", "Refused", products(9000, 6000, 300, 200)),
        ("The same with 7500 for 6000", "Refused", products(9000, 7500, 300, 200)),
        ("Attention over 268 MB of keys and values", "Ran", attention_report(128, 4096)),
        ("The same over 537 MB", "Probably refused", attention_report(128, 8192)),
        ("`float32` [8192, 8192] by [8192, 1024]", "Ran", products(8192, 8192, 1024)),
        ("`float32` [4096, 4096] squared", "Ran", products(4096, 4096, 4096)),
        ("BERT-large, batch 1", "Ran", bert_report(BERT_LARGE, 1)),
        ("BERT-large, batch 18", "Ran", bert_report(BERT_LARGE, 18)),
        ("BERT-base, batch 128", "Ran", bert_report(Encoder(), 128)),
        ("ResNet-50, batch 80", "Ran", inference(networks.resnet, networks.resnet_weights(), half(80, 224, 224, 3))),
        ("ViT-B/16 in `float32`, batch 64", "Refused", vision_in_float32(64)),
        ("Training 10.7 M parameters on 2 × 1024 tokens", "Refused", small_gpt_training()),
    ]
    rows = [
        "| Program | With Poplar | Verdict | Data on the worst tile | Its overheads | Overheads on the mean tile |",
        "|---|---|---|--:|--:|--:|",
    ]
    for name, outcome, report in work:
        memory, tiles = report["memory"], report["tiles"]
        worst = "{low:,} to {high:,}".format(**memory["overhead_bytes"])
        mean = " to ".join(
            f"{sum(tile['overhead_bytes'][end] for tile in tiles) // len(tiles):,}" for end in ("low", "high")
        )
        rows.append(
            f"| {name} | {outcome} | `{report['verdict']}` | {memory['worst_data_bytes']:,} | {worst} | {mean} |"
        )
    return rows


if __name__ == "__main__":
    print(*all_reduces(), "", *streamed_attention(), "", *resident_attention(), "", *outcomes(), sep="\n")
