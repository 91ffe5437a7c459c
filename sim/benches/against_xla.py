"""A warm call of the simulator beside warm XLA's, on the same cores. Start it with `sim/benches/run xla [NAME]...`."""

import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import networks
import numpy as np
from against_chips import on_c600
from networks import Encoder, Llama, Tree
from package import in_turns

import quartile

RANDOM = np.random.default_rng(1)
Calls = tuple[Callable[[], Any], Callable[[], Any]]


def filled(shapes: Tree) -> Tree:
    """Random weights of a size that keeps the activations within `float16`."""

    def fill(leaf: jax.ShapeDtypeStruct) -> jax.Array:
        values = RANDOM.standard_normal(leaf.shape, np.float32)
        return jnp.asarray(
            values * 0.9 / np.sqrt(np.prod(leaf.shape[:-1])) if leaf.ndim > 1 else 1 + values / 8, np.float16
        )

    return jax.tree.map(fill, shapes)


def widened(tree: Tree) -> Tree:
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, np.float32 if leaf.dtype == np.float16 else None), tree)


def calls(function: Callable[..., Any], *arguments: Tree) -> Calls:
    ours, theirs, wide = on_c600(function), jax.jit(function), widened(arguments)
    return lambda: jax.block_until_ready(ours(*arguments)), lambda: jax.block_until_ready(theirs(*wide))


def bert() -> Calls:
    tokens, ones = RANDOM.integers(0, 30522, (4, 128), np.int32), np.ones((4, 128), np.int32)
    return calls(
        functools.partial(networks.bert, Encoder()), filled(networks.bert_weights(Encoder())), tokens, ones, ones
    )


def resnet() -> Calls:
    images = RANDOM.standard_normal((4, 224, 224, 3)).astype(np.float16)
    return calls(networks.resnet, filled(networks.resnet_weights()), images)


def token() -> Calls:
    """Each call takes the cache that the last one gave."""
    llama = Llama()
    state = filled(llama.weights()), filled(llama.cache())

    def decoding(step: Any, weights: Tree, cache: Tree) -> Callable[[], None]:
        def call() -> None:
            nonlocal cache
            _, cache = jax.block_until_ready(step(weights, cache, np.int32(7), np.int32(64)))

        return call

    return decoding(on_c600(llama.token, (0, 1)), *state), decoding(
        jax.jit(llama.token, donate_argnums=1), *widened(state)
    )


def elementwise(function: Callable[..., Any]) -> Calls:
    """The array is not resident, so each call sends it."""
    x = jnp.asarray(RANDOM.standard_normal((2048, 2048), np.float32))
    ours, theirs = on_c600(function, ()), jax.jit(function)
    return lambda: jax.block_until_ready(ours(x)), lambda: jax.block_until_ready(theirs(x))


WORK: dict[str, tuple[str, Callable[[], Calls], float]] = {
    "bert": ("BERT-base, 4 × 128 tokens", bert, 2.5),
    "resnet": ("ResNet-50, batch 4", resnet, 4),
    "token": ("One token of a Llama of SmolLM2-135M's size", token, 4),
    "exp": ("`exp` of 2048 × 2048, in `float32`", functools.partial(elementwise, jnp.exp), 5),
    "tanh": ("`tanh` of the same", functools.partial(elementwise, jnp.tanh), 5),
    "gelu": ("GELU of the same", functools.partial(elementwise, jax.nn.gelu), 5),
}

if __name__ == "__main__":
    warnings.simplefilter("error", quartile.RunWarning)
    print("| Work | quartile | XLA | Ratio | Aim |\n|---|--:|--:|--:|--:|")
    for name in sys.argv[1:] or WORK:
        title, prepare, aim = WORK[name]
        ours, theirs = in_turns(*prepare(), 9, pause=0.05)
        print(
            f"| {title} | {1000 * ours:,.1f} ms | {1000 * theirs:,.1f} ms | {ours / theirs:.1f} | {aim} |", flush=True
        )
