"""Primitives that have no array operation of their own, written in JAX with those that do."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import JaxprEqn

from . import indexing
from .carriers import is_held

Formula = Callable[..., Array]

_LN_2 = math.log(2)
# Past this, adding 1 to a square changes nothing in float32.
_LARGE = 1e8


def _sinh(x: Array) -> Array:
    grown = lax.expm1(x)
    return lax.select(abs(x) < 1, (grown + grown / (grown + 1)) / 2, lax.exp(x - _LN_2) - lax.exp(-x - _LN_2))


def _asinh(x: Array) -> Array:
    size = abs(x)
    moderate = lax.log1p(size + size * size / (1 + lax.sqrt(1 + size * size)))
    return lax.sign(x) * lax.select(size > _LARGE, lax.log(size) + _LN_2, moderate)


def _acosh(x: Array) -> Array:
    return lax.select(x > _LARGE, lax.log(x) + _LN_2, lax.log1p(x - 1 + lax.sqrt(x - 1) * lax.sqrt(x + 1)))


_IN_FLOAT32: dict[str, Callable[[Array], Array]] = {
    "acos": lambda x: lax.atan2(lax.sqrt((1 - x) * (1 + x)), x),
    "acosh": _acosh,
    "asinh": _asinh,
    "atan": lambda x: lax.atan2(x, lax.full_like(x, 1)),
    "atanh": lambda x: (lax.log1p(x) - lax.log1p(-x)) / 2,
    "cosh": lambda x: lax.exp(x - _LN_2) + lax.exp(-x - _LN_2),
    "exp2": lambda x: lax.exp(x * _LN_2),
    "log2": lambda x: lax.log(x) / _LN_2,
    "one_minus_square": lambda x: (1 - x) * (1 + x),
    "sinh": _sinh,
}


def _integer_pow(x: Array, y: int) -> Array:
    if y < 0:
        return lax.div(lax.full_like(x, 1), _integer_pow(x, -y))
    if y < 2:
        return x if y else lax.full_like(x, 1)
    square = lax.square(_integer_pow(x, y // 2))
    return square * x if y % 2 else square


def _select_among(which: Array, *cases: Array) -> Array:
    chosen = cases[0]
    for number, case in enumerate(cases[1:], 1):
        chosen = lax.select(which >= number, case, chosen)
    return chosen


def _shift_as_signed(x: Array, by: Array) -> Array:
    signed = np.dtype(f"i{x.dtype.itemsize}")
    shifted = lax.shift_right_arithmetic(*(lax.bitcast_convert_type(word, signed) for word in (x, by)))
    return lax.bitcast_convert_type(shifted, x.dtype)


_ON_UNSIGNED: dict[str, Formula] = {
    "neg": lambda x: lax.full_like(x, 0) - x,
    "shift_right_arithmetic": _shift_as_signed,
    "sign": lambda x: (x != 0).astype(x.dtype),
}


def formula_for(equation: JaxprEqn) -> Formula | None:
    name, params = equation.primitive.name, equation.params
    avals: list[Any] = [atom.aval for atom in (*equation.invars, *equation.outvars)]
    if not all(map(is_held, avals)):
        return None
    if name in _IN_FLOAT32:
        return lambda x: _IN_FLOAT32[name](x.astype(np.float32)).astype(x.dtype)
    if name in _ON_UNSIGNED and avals[0].dtype.kind == "u":
        return _ON_UNSIGNED[name]
    if name == "integer_pow":
        return functools.partial(_integer_pow, y=params["y"])
    if name == "clamp":
        return lambda low, x, high: lax.min(lax.max(x, low), high)
    if name == "select_n" and (avals[0].dtype != np.bool_ or len(equation.invars) != 3):
        return _select_among
    if name == "gather":
        is_empty = avals[0].size == 0 or avals[-1].size == 0
        empty = functools.partial(jnp.zeros, avals[-1].shape, avals[-1].dtype)
        return (lambda *_: empty()) if is_empty else functools.partial(indexing.gather, **params)
    # A plain scatter has a function only for `x.at[i].apply(f)`.
    if name in indexing.SCATTERS and (name != "scatter" or params["update_jaxpr"] is None):
        is_empty = avals[0].size == 0 or avals[2].size == 0
        return (lambda x, *_: x) if is_empty else functools.partial(indexing.scatter, name, **params)
    return None


def traced(formula: Formula, equation: JaxprEqn) -> Any:
    avals: list[Any] = [atom.aval for atom in equation.invars]
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        return jax.make_jaxpr(formula)(*(jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in avals))
