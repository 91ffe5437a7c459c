"""Operations on the bits of numbers."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def _as(kind: str, x: Array) -> Array:
    return lax.bitcast_convert_type(x, np.dtype(f"{kind}{x.dtype.itemsize}"))


def shift_as_signed(x: Array, by: Array) -> Array:
    return lax.bitcast_convert_type(lax.shift_right_arithmetic(_as("i", x), _as("i", by)), x.dtype)


def bitcast(x: Array, new_dtype: Any) -> Array:
    """One that changes the width, where the narrow elements lie along a last axis, or that has bfloat16."""
    old_bits, new_bits = 8 * x.dtype.itemsize, 8 * new_dtype.itemsize
    # bfloat16 is the upper half of the float32 that holds it.
    words = _as("u", x.astype(np.float32)) >> 16 if x.dtype == jnp.bfloat16 else _as("u", x).astype(np.uint32)
    if new_bits < old_bits:
        words = jnp.stack([words >> shift for shift in range(0, old_bits, new_bits)], -1)
    elif new_bits > old_bits:
        words = functools.reduce(operator.or_, (words[..., part] << part * old_bits for part in range(x.shape[-1])))
    if new_dtype == jnp.bfloat16:
        return lax.bitcast_convert_type(words << 16, np.float32).astype(new_dtype)
    return lax.bitcast_convert_type(words.astype(f"u{new_dtype.itemsize}"), new_dtype)


def in_total_order(compare: Callable[[Array, Array], Array], *operands: Array) -> Array:
    def ordered(x: Array) -> Array:
        if not jnp.issubdtype(x.dtype, jnp.floating):
            return x
        bits = _as("i", x)
        return jnp.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)

    return compare(*map(ordered, operands))


def nextafter(x: Array, towards: Array) -> Array:
    bits = _as("u", x)
    sign = bits.dtype.type(1 << (8 * x.dtype.itemsize - 1))
    stepped = jnp.where((towards > x) == (x > 0), bits + 1, bits - 1)
    stepped = lax.bitcast_convert_type(jnp.where(x == 0, _as("u", towards) & sign | 1, stepped), x.dtype)
    return jnp.where(jnp.isnan(x) | jnp.isnan(towards), np.nan, jnp.where(x == towards, towards, stepped))


def mulhi(x: Array, y: Array) -> Array:
    """The upper half of a product of integers. Words are multiplied in halves."""
    if x.dtype.itemsize < 4:
        wide = np.dtype(f"{x.dtype.kind}4")
        return (x.astype(wide) * y.astype(wide) >> 8 * x.dtype.itemsize).astype(x.dtype)
    low = (_as("u", x) & 0xFFFF) * (_as("u", y) & 0xFFFF)
    first = (x >> 16) * (y & 0xFFFF) + (low >> 16).astype(x.dtype)
    second = (x & 0xFFFF) * (y >> 16) + (first & 0xFFFF)
    return (x >> 16) * (y >> 16) + (first >> 16) + (second >> 16)
