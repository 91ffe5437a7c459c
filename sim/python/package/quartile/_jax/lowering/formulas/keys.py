"""Random keys, which the tiles hold as their words. The bits come from JAX's own functions of those."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import JaxprEqn

from ..carriers import is_key

# These treat each word of a key as they would any element.
_MOVING = {"broadcast_in_dim", "concatenate", "dynamic_slice", "dynamic_update_slice", "pad", "reshape", "rev"}
_MOVING |= {"select_n", "slice", "split", "squeeze", "stack", "tile", "transpose", "unstack", "scatter"}


def _for_each(function: Callable[..., Any], rank: int) -> Callable[..., Any]:
    return functools.reduce(lambda inner, _: jax.vmap(inner), range(rank), function)


def _generator(keys: Array) -> Any:
    dtype: Any = keys.dtype
    return dtype._impl


def _seed(seeds: Array, impl: Any) -> Any:
    return jax.random.wrap_key_data(_for_each(impl.seed, seeds.ndim)(seeds), impl=impl)


def _split(keys: Array, shape: Sequence[int], **_: Any) -> Any:
    split = _for_each(lambda words: _generator(keys).split(words, shape), keys.ndim)
    return jax.random.wrap_key_data(split(jax.random.key_data(keys)), impl=_generator(keys))


def _fold_in(keys: Array, messages: Array) -> Any:
    shape, generator = jnp.broadcast_shapes(keys.shape, messages.shape), _generator(keys)
    words = jnp.broadcast_to(jax.random.key_data(keys), (*shape, *generator.key_shape))
    folded = _for_each(generator.fold_in, len(shape))(words, jnp.broadcast_to(messages, shape))
    return jax.random.wrap_key_data(folded, impl=generator)


def _bits(keys: Array, bit_width: int, shape: Sequence[int], **_: Any) -> Any:
    draw = _for_each(lambda words: _generator(keys).random_bits(words, bit_width, shape), keys.ndim)
    return draw(jax.random.key_data(keys))


def _raw_bits(keys: Array, shape: Sequence[int]) -> Any:
    return _for_each(lambda words: _generator(keys).raw_bits(words, shape), keys.ndim)(jax.random.key_data(keys))


def _counts(shape: Sequence[int], **_: Any) -> list[Array]:
    """The two words of each element's number. No array that a chip can hold needs the first."""
    zeros = jnp.zeros(shape, np.uint32)
    steps = (lax.iota(np.uint32, length) * math.prod(shape[axis + 1 :]) for axis, length in enumerate(shape))
    return [zeros, sum((lax.broadcast_in_dim(step, shape, [axis]) for axis, step in enumerate(steps)), zeros)]


FORMULAS: dict[str, Callable[..., Any]] = {
    "iota_2x32_shape": _counts,
    "random_bits": _bits,
    "random_fold_in": _fold_in,
    "random_seed": _seed,
    "random_split": _split,
    "raw_bits": _raw_bits,
}


def on_words(equation: JaxprEqn) -> Callable[..., Any] | None:
    """For an equation that only moves or compares keys: the same on their words."""
    name, params = equation.primitive.name, dict(equation.params)
    if name in ("eq", "ne"):
        return lambda *keys: jnp.equal(*map(jax.random.key_data, keys)).all(-1) ^ (name == "ne")
    if name == "gather":
        params["fill_value"] = 0
    elif name not in _MOVING:
        return None

    def moved(*operands: Array) -> Any:
        generator = next(_generator(x) for x in operands if is_key(x))
        words = [jax.random.key_data(x) if is_key(x) else x for x in operands]
        axes = [-1 if is_key(x) else None for x in operands]
        results = jax.vmap(functools.partial(equation.primitive.bind, **params), axes, -1)(*words)
        return jax.tree.map(lambda result: jax.random.wrap_key_data(result, impl=generator), results)

    return moved
