"""Samples text from SmolLM2-135M with top-k, wholly on the tiles, and checks each token against JAX.

    python -m quartile.examples.smollm "The capital of France is" [--tokens 20] [--seed 0]

The weights, the cache and the random key stay on the chip. It downloads HuggingFaceTB/SmolLM2-135M.
"""

import argparse
import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import quartile

MODEL = "HuggingFaceTB/SmolLM2-135M"
TOP_K = 40
TEMPERATURE = 0.8

Weights = dict[str, Any]


def download() -> Path:
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(MODEL, allow_patterns=["config.json", "tokenizer.json", "model.safetensors"]))


def load_weights(folder: Path, dtype: str) -> Weights:
    from safetensors.numpy import load_file

    return {
        name.removeprefix("model."): jnp.asarray(array, dtype)
        for name, array in load_file(folder / "model.safetensors").items()
    }


def load_tokenizer(folder: Path) -> Any:
    from tokenizers import Tokenizer

    tokenizer: Any = Tokenizer.from_file(str(folder / "tokenizer.json"))
    # From version 1.0, it has to be compiled first.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


@dataclass(frozen=True)
class Llama:
    layers: int
    heads: int
    key_heads: int
    head_size: int
    rotation_base: float
    epsilon: float

    @staticmethod
    def of(folder: Path) -> "Llama":
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        heads = config["num_attention_heads"]
        sizes = config["num_hidden_layers"], heads, config["num_key_value_heads"], config["hidden_size"] // heads
        return Llama(*sizes, config["rope_theta"], config["rms_norm_eps"])

    def empty_cache(self, length: int, dtype: str) -> list[Any]:
        return [
            tuple(jnp.zeros((length, self.key_heads, self.head_size), dtype) for _ in "kv") for _ in range(self.layers)
        ]

    def _normalised(self, scale: Array, x: Array) -> Array:
        wide = x.astype(np.float32)
        return (wide * jax.lax.rsqrt(jnp.square(wide).mean(-1, keepdims=True) + self.epsilon)).astype(x.dtype) * scale

    def _rotated(self, x: Array, places: Array) -> Array:
        angles = places[:, None, None] * self.rotation_base ** (-np.arange(0, self.head_size, 2) / self.head_size)
        cos, sin = jnp.cos(angles).astype(x.dtype), jnp.sin(angles).astype(x.dtype)
        first, second = jnp.split(x, 2, -1)
        return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], -1)

    def _attention(self, linear: Any, x: Array, cache: Any, first: Any) -> tuple[Array, Any]:
        places = first + jnp.arange(len(x))
        query, key, value = (linear(f"self_attn/{name}_proj", x).reshape(len(x), -1, self.head_size) for name in "qkv")
        new = self._rotated(key, places), value
        keys, values = (
            jax.lax.dynamic_update_slice_in_dim(old, own, first, 0) for old, own in zip(cache, new, strict=True)
        )
        with jax.named_scope("self_attn/scores"):
            query = self._rotated(query, places).reshape(len(x), self.key_heads, -1, self.head_size)
            scores = jnp.einsum("qkgd,tkd->kgqt", query * self.head_size**-0.5, keys)
            shares = jax.nn.softmax(jnp.where(jnp.arange(len(keys)) <= places[:, None], scores, -np.inf))
            mixed = jnp.einsum("kgqt,tkd->qkgd", shares, values)
        return linear("self_attn/o_proj", mixed.reshape(len(x), -1)), (keys, values)

    def logits(self, weights: Weights, tokens: Array, cache: list[Any], first: Any = 0) -> tuple[Array, list[Any]]:
        """For tokens that follow the `first` in the cache. It also gives the cache with them in it."""
        x, new_cache = weights["embed_tokens.weight"][tokens], []
        for layer in range(self.layers):
            linear = functools.partial(_linear, weights, layer)
            with jax.named_scope(f"layer{layer}"):
                normal = self._normalised(weights[f"layers.{layer}.input_layernorm.weight"], x)
                attended, own_cache = self._attention(linear, normal, cache[layer], first)
                x += attended
                normal = self._normalised(weights[f"layers.{layer}.post_attention_layernorm.weight"], x)
                x += linear(
                    "mlp/down_proj", jax.nn.silu(linear("mlp/gate_proj", normal)) * linear("mlp/up_proj", normal)
                )
            new_cache.append(own_cache)
        with jax.named_scope("head"):
            return self._normalised(weights["norm.weight"], x) @ weights["embed_tokens.weight"].T, new_cache

    def sample(self, weights: Weights, state: Any, token: Array, place: Array) -> tuple[Any, Array]:
        """The state is the cache and the random key."""
        logits, cache = self.logits(weights, token[None], state[0], place)
        key, own = jax.random.split(state[1])
        best, candidates = jax.lax.top_k(logits[0], TOP_K)
        return (cache, key), candidates[jax.random.categorical(own, best.astype(np.float32) / TEMPERATURE)]


def _linear(weights: Weights, layer: int, name: str, x: Array) -> Any:
    with jax.named_scope(name):
        return x @ weights[f"layers.{layer}.{name.replace('/', '.')}.weight"].T


def continued(sample: Any, weights: Weights, state: Any, prompt: list[int], length: int) -> list[int]:
    tokens = list(prompt)
    for place in range(length - 1):
        state, chosen = sample(weights, state, np.int32(tokens[place]), np.int32(place))
        if place + 1 == len(tokens):
            tokens.append(int(chosen))
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    folder = download()
    # In float16 two of the candidates can change places, and the texts then part.
    llama, weights, tokenizer = Llama.of(folder), load_weights(folder, "float32"), load_tokenizer(folder)
    prompt = tokenizer.encode(options.prompt).ids
    if not prompt or options.tokens < 1:
        parser.error("there must be a prompt, and at least one token to add")
    length = len(prompt) + options.tokens
    state = llama.empty_cache(length, "float32"), jax.random.key(options.seed)

    on_tiles = quartile.jit(llama.sample, device="c600", resident_argnums=(0, 1), host="error")
    tokens = continued(on_tiles, weights, state, prompt, length)
    print(tokenizer.decode(tokens))
    np.testing.assert_array_equal(tokens, continued(jax.jit(llama.sample), weights, state, prompt, length))
    print(f"\nJAX samples the same tokens. For each:\n\n{on_tiles.last_report}")


if __name__ == "__main__":
    main()
