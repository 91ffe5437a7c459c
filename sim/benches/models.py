"""The targets for products and whole models, in turns with their peers. Start it with `sim/benches/run models`."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import networks
import numpy as np
from against_chips import on_c600
from networks import Encoder, Llama, half, integers
from package import in_turns
from peers import seconds
from scipy.special import erf

import quartile
from quartile.examples import minilm

RANDOM = np.random.default_rng(1)


def row(work: str, on_chip: str, simulated: str = "") -> None:
    print(f"| {work} | {on_chip} | {simulated} |", flush=True)


def against_numpy(ours: Any, peer: Any) -> str:
    ours, theirs = in_turns(ours, peer, 7, pause=0.2)
    return f"{ours:.2f} s: {ours / theirs:.1f} times NumPy's {theirs:.2f} s in `float32`"


def product(size: int, is_timed: bool) -> None:
    a, b = RANDOM.standard_normal((2, size, size), np.float32)
    halves = a.astype(np.float16), b.astype(np.float16)
    multiply = quartile.jit(jnp.dot, partials="half")
    report = multiply.report(*halves)
    on_chip = f"{'Fits' if report['fits'] else 'Does not fit'}; {report['flops']['share_of_peak']:.1%} of peak"
    timing = against_numpy(lambda: multiply(*halves), lambda: a @ b) if is_timed else ""
    row(f"`float16` product at {size}, half partials", on_chip, timing)


def minilm_in_numpy(weights: dict[str, Any], tokens: Any, is_token: Any) -> Any:
    def linear(name: str, x: Any) -> Any:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def normalised(name: str, x: Any) -> Any:
        x = x - x.mean(-1, keepdims=True)
        x /= np.sqrt((x * x).mean(-1, keepdims=True) + 1e-12)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    batch, length = tokens.shape
    words, places, kinds = (
        weights[f"embeddings.{kind}_embeddings.weight"] for kind in ("word", "position", "token_type")
    )
    x = normalised("embeddings", words[tokens] + places[:length] + kinds[0]).reshape(batch * length, -1)
    bias = np.where(is_token, 0, -1e4).astype(np.float32)[:, None, None, :]
    for name in (f"encoder.layer.{layer}" for layer in range(minilm.LAYERS)):
        parts = (linear(f"{name}.attention.self.{part}", x) for part in ("query", "key", "value"))
        query, key, value = (part.reshape(batch, length, minilm.HEADS, -1).swapaxes(1, 2) for part in parts)
        scores = query @ key.swapaxes(2, 3) * query.shape[-1] ** -0.5 + bias
        scores = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = (scores / scores.sum(-1, keepdims=True) @ value).swapaxes(1, 2).reshape(x.shape)
        x = normalised(f"{name}.attention.output", x + linear(f"{name}.attention.output.dense", mixed))
        hidden = linear(f"{name}.intermediate.dense", x)
        x = normalised(f"{name}.output", x + linear(f"{name}.output.dense", hidden * (1 + erf(hidden * 0.5**0.5)) / 2))
    total = (x.reshape(batch, length, -1) * is_token[:, :, None]).sum(1)
    return total / np.linalg.norm(total, axis=1, keepdims=True)


def transformer(precision: minilm.Precision, device: str, weights: dict[str, Any], inputs: Any) -> None:
    function, own = precision.on(device), precision.cast(weights)
    planning = seconds(lambda: function.report(own, *inputs))
    cosine = (np.asarray(function(own, *inputs)) * minilm_in_numpy(weights, *inputs)).sum(1).min()
    report = function.report(own, *inputs)
    figures = f"{report['cycles']['total']:,} cycles; {report['flops']['share_of_peak']:.1%} of peak"
    timing = against_numpy(lambda: function(own, *inputs), lambda: minilm_in_numpy(weights, *inputs))
    on_chip = f"{report['host']['steps']} host steps; {figures}; least cosine {cosine:.5f}"
    row(f"MiniLM, 8 × 128 tokens, {precision.name} on `{device}`", on_chip, f"{timing}; planned in {planning:.1f} s")


def transformers() -> None:
    """The tokens are random, and fill every sentence."""
    weights = minilm.load_weights(minilm.download())
    inputs = RANDOM.integers(1000, 30000, (8, 128), np.int32), np.ones((8, 128), bool)
    _, in_f16, in_fp8 = minilm.PRECISIONS
    for precision, device in [(in_f16, "gc200"), (in_fp8, "gc200"), (in_fp8, "c600")]:
        transformer(precision, device, weights, inputs)


def one_token() -> None:
    llama = Llama()
    report = on_c600(llama.token, (0, 1)).report(llama.weights(), llama.cache(), integers(), integers())
    share = report["exchange"]["bytes_received"] / networks.total_bytes(llama.weights())
    link = report["host"]["bytes_to_tiles"] + report["host"]["bytes_from_tiles"]
    figures = f"{report['cycles']['total']:,} cycles; tiles receive {share:.1%} of the weights' bytes"
    row("One token of a Llama of 135 M weights, with a resident cache", f"{figures}; {link} bytes on the link")


def stencils() -> None:
    for shape in [(512, 512), (64, 64, 64)]:
        report = quartile.jit(networks.relaxed).report(jax.ShapeDtypeStruct(shape, np.float32))
        size = " × ".join(map(str, shape))
        row(f"Setting the inside of a {size} grid, `float32` on `gc200`", f"{report['cycles']['total']:,} cycles")


def planning_seconds(step: Any, encoder: Encoder, weights: Any) -> float:
    """JAX's own tracing is included."""
    function = on_c600(functools.partial(step, encoder))
    return seconds(lambda: function.report(weights, *[integers(2, 128)] * 3))


def planning() -> None:
    base = Encoder()
    with_adam = planning_seconds(networks.adam_step, base, (networks.bert_weights(base),) * 3)
    row("A step of BERT-base with Adam, 2 × 128 tokens", "", f"Planned in {with_adam:.1f} s")
    resnet = seconds(lambda: on_c600(networks.resnet).report(networks.resnet_weights(), half(32, 224, 224, 3)))
    row("ResNet-50, batch 32", "", f"Planned in {resnet:.1f} s")
    encoders = [Encoder(layers, width=256, heads=4, hidden=1024) for layers in (12, 120)]
    short, long = (planning_seconds(networks.bert, encoder, networks.bert_weights(encoder)) for encoder in encoders)
    row(
        "An encoder of 12 layers, and of 120",
        "",
        f"Planned in {short:.1f} s and {long:.1f} s: {long / short:.1f} times",
    )


if __name__ == "__main__":
    print("| Work | On the simulated chip | Time to simulate |\n|---|---|---|")
    product(2048, is_timed=True)
    product(4096, is_timed=False)
    one_token()
    stencils()
    planning()
    transformers()
