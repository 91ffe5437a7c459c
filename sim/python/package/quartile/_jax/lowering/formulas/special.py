"""Elementary and special functions. Each works on `float32`."""

import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

_LN_2 = math.log(2)
# Past this, adding 1 to a square changes nothing in float32.
_LARGE = 1e8
# From here on, the first terms of Stirling's series are exact in float32.
_STIRLING_FROM = 6


def _sinh(x: Array) -> Array:
    grown = lax.expm1(x)
    return lax.select(abs(x) < 1, (grown + grown / (grown + 1)) / 2, lax.exp(x - _LN_2) - lax.exp(-x - _LN_2))


def _asinh(x: Array) -> Array:
    size = abs(x)
    moderate = lax.log1p(size + size * size / (1 + lax.sqrt(1 + size * size)))
    return lax.sign(x) * lax.select(size > _LARGE, lax.log(size) + _LN_2, moderate)


def _acosh(x: Array) -> Array:
    return lax.select(x > _LARGE, lax.log(x) + _LN_2, lax.log1p(x - 1 + lax.sqrt(x - 1) * lax.sqrt(x + 1)))


def _acos(x: Array) -> Array:
    return lax.atan2(lax.sqrt((1 - x) * (1 + x)), x)


def _sin_of_half_turns(x: Array) -> Array:
    """sin πx for |x| up to ½, by Taylor's series."""
    coefficients = [(-1) ** term * math.pi ** (2 * term + 1) / math.factorial(2 * term + 1) for term in range(7)]
    return x * jnp.polyval(jnp.array(coefficients[::-1], np.float32), x * x)


def _sinpi(x: Array) -> Array:
    turns = jnp.round(x)
    return jnp.where(turns % 2 == 0, 1, -1) * _sin_of_half_turns(x - turns)


def _cospi(x: Array) -> Array:
    turns = jnp.round(x)
    return jnp.where(turns % 2 == 0, 1, -1) * _sin_of_half_turns(0.5 - abs(x - turns))


def _raised(x: Array) -> tuple[Array, Array, list[Array]]:
    """Whether x is reflected, that or 1 − x raised to where Stirling's series holds, and the numbers on the way."""
    is_reflected = x < 0
    x = jnp.where(is_reflected, 1 - x, x)
    return (
        is_reflected,
        jnp.where(x < _STIRLING_FROM, x + _STIRLING_FROM, x),
        [x + step for step in range(_STIRLING_FROM)],
    )


def _lgamma(x: Array) -> Array:
    is_reflected, z, steps = _raised(x)
    series = (z - 0.5) * (lax.log(z) - 1) + (math.log(2 * math.pi) - 1) / 2
    series += (1 / 12 - (1 / 360 - 1 / (1260 * z * z)) / (z * z)) / z
    own = series - jnp.where(z == steps[0], 0, lax.log(math.prod(steps[1:], start=steps[0])))
    own = jnp.where((x == 1) | (x == 2), 0, own)
    return jnp.where(jnp.isinf(x), np.inf, jnp.where(is_reflected, lax.log(math.pi / abs(_sinpi(x))) - own, own))


def _digamma(x: Array) -> Array:
    is_reflected, z, steps = _raised(x)
    series = lax.log(z) - 0.5 / z - (1 / 12 - (1 / 120 - 1 / (252 * z * z)) / (z * z)) / (z * z)
    own = series - jnp.where(z == steps[0], 0, sum(1 / step for step in steps))
    own = jnp.where(is_reflected, own - math.pi * _cospi(x) / _sinpi(x), own)
    return jnp.where((x <= 0) & (x == lax.floor(x)), np.nan, own)


FUNCTIONS: dict[str, Callable[..., Array]] = {
    "acos": _acos,
    "acosh": _acosh,
    "acospi": lambda x: _acos(x) / math.pi,
    "asinh": _asinh,
    "asinpi": lambda x: lax.asin(x) / math.pi,
    "atan": lambda x: lax.atan2(x, lax.full_like(x, 1)),
    "atan2pi": lambda y, x: lax.atan2(y, x) / math.pi,
    "atanh": lambda x: (lax.log1p(x) - lax.log1p(-x)) / 2,
    "atanpi": lambda x: lax.atan2(x, lax.full_like(x, 1)) / math.pi,
    "cosh": lambda x: lax.exp(x - _LN_2) + lax.exp(-x - _LN_2),
    "cospi": _cospi,
    "digamma": _digamma,
    "exp2": lambda x: lax.exp(x * _LN_2),
    "exp2m1": lambda x: lax.expm1(x * _LN_2),
    "fmuladd": lambda x, y, z: x * y + z,
    "lgamma": _lgamma,
    "log2": lambda x: lax.log(x) / _LN_2,
    "log2p1": lambda x: lax.log1p(x) / _LN_2,
    "one_minus_square": lambda x: (1 - x) * (1 + x),
    "sinh": _sinh,
    "sinpi": _sinpi,
    "tanpi": lambda x: _sinpi(x) / _cospi(x),
}
