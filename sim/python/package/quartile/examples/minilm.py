"""How alike are two sentences? Runs sentence-transformers/all-MiniLM-L6-v2 on the simulated chip, in three precisions.

    python -m quartile.examples.minilm "a sentence" "another"

The model is ordinary JAX, with no word of tiles.
"""

import argparse
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import snapshot_download
from jax import Array
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import quartile

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS, HEADS = 6, 12

Weights = dict[str, Any]


def linear(weights: Weights, name: str, x: Array) -> Array:
    y: Array = x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]
    return y


def normalised(weights: Weights, name: str, x: Array) -> Array:
    wide = x.astype(np.float32)
    centred = wide - wide.mean(-1, keepdims=True)
    normal = centred * jax.lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + 1e-12)
    y: Array = normal.astype(x.dtype) * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]
    return y


def attention(weights: Weights, name: str, x: Array, bias: Array) -> Array:
    parts = ("query", "key", "value")
    query, key, value = (linear(weights, f"{name}.self.{part}", x).reshape(*x.shape[:2], HEADS, -1) for part in parts)
    scores = jnp.einsum("bqhd,bkhd->bhqk", query * (1 / math.sqrt(query.shape[-1])), key)
    mixed = jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores + bias), value).reshape(x.shape)
    return normalised(weights, f"{name}.output", x + linear(weights, f"{name}.output.dense", mixed))


def feed_forward(weights: Weights, name: str, x: Array) -> Array:
    hidden = jax.nn.gelu(linear(weights, f"{name}.intermediate.dense", x), approximate=False)
    return normalised(weights, f"{name}.output", x + linear(weights, f"{name}.output.dense", hidden))


def embed(weights: Weights, tokens: Array, is_token: Array) -> Array:
    """One vector of length 1 for each row of tokens."""
    with jax.named_scope("embeddings"):
        words = weights["embeddings.word_embeddings.weight"][tokens]
        positions = weights["embeddings.position_embeddings.weight"][: tokens.shape[1]]
        x = normalised(weights, "embeddings", words + positions + weights["embeddings.token_type_embeddings.weight"][0])
        bias = jnp.where(is_token, 0, -1e4).astype(x.dtype)[:, None, None, :]
    for layer in range(LAYERS):
        with jax.named_scope(f"layer{layer}/attention"):
            x = attention(weights, f"encoder.layer.{layer}.attention", x, bias)
        with jax.named_scope(f"layer{layer}/feed_forward"):
            x = feed_forward(weights, f"encoder.layer.{layer}", x)
    with jax.named_scope("pooling"):
        total = (x.astype(np.float32) * is_token[:, :, None]).sum(1)
        return total * jax.lax.rsqrt(jnp.square(total).sum(-1, keepdims=True))


@dataclass(frozen=True)
class Precision:
    name: str
    dtype: type
    products: str | None = None

    def cast(self, weights: Weights) -> Weights:
        return {name: array.astype(self.dtype) for name, array in weights.items()}

    def on(self, device: str) -> "quartile.Function":
        return quartile.jit(embed, device=device, host="error", partials="half", products=self.products)


PRECISIONS = (Precision("f32", np.float32), Precision("f16", np.float16), Precision("fp8", np.float16, "float8_143"))


def download() -> Path:
    return Path(snapshot_download(MODEL, allow_patterns=["model.safetensors", "tokenizer.json"]))


def load_weights(folder: Path) -> Weights:
    stored = load_file(folder / "model.safetensors")
    return {name: array for name, array in stored.items() if not name.startswith(("pooler", "embeddings.position_ids"))}


def tokenise(folder: Path, sentences: Sequence[str]) -> tuple[Any, Any]:
    """The model's own tokeniser cuts or pads each sentence to 128 tokens."""
    tokenizer: Any = Tokenizer.from_file(str(folder / "tokenizer.json"))
    # From version 1.0, it has to be compiled first.
    encoded = (tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer).encode_batch(list(sentences))
    return np.array([one.ids for one in encoded], np.int32), np.array([one.attention_mask for one in encoded], bool)


def main() -> None:
    parser = argparse.ArgumentParser("python -m quartile.examples.minilm", description=__doc__.splitlines()[0])
    parser.add_argument("sentences", nargs=2, metavar="SENTENCE")
    parser.add_argument("--model", type=Path, metavar="FOLDER", help="a copy of the model, in place of a download")
    parser.add_argument("--html", metavar="FILE", help="write the report of the last run as a page")
    arguments = parser.parse_args()
    folder = arguments.model or download()
    weights, inputs = load_weights(folder), tokenise(folder, arguments.sentences)

    first, second = jax.jit(embed)(weights, *inputs)
    print(f"Similarity by JAX on the CPU: {first @ second:.4f}\n")
    print(f"{'':12}{'similarity':>10}{'fullest tile':>16}{'cycles':>12}{'share of peak':>16}")
    for device in ("gc200", "c600"):
        for precision in PRECISIONS:
            function = precision.on(device)
            first, second = function(precision.cast(weights), *inputs)
            report = function.last_report
            assert report is not None
            memory, cycles = report["memory"]["peak_bytes"] / 1024, report["cycles"]["total"]
            figures = f"{first @ second:10.4f}{memory:12.0f} KiB{cycles:12,}{report['flops']['share_of_peak']:16.1%}"
            print(f"{device:7}{precision.name:5}{figures}", flush=True)
    print("\nOnly the c600 has an fp8 unit. The gc200 casts fp8 to f16, and its peak is that of f16.")
    if arguments.html and report is not None:
        report.html(arguments.html)


if __name__ == "__main__":
    main()
