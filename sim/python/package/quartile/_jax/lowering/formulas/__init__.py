"""Primitives that have no array operation of their own, written in JAX with those that do."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import JaxprEqn

from .. import indexing
from ..carriers import is_held, is_key, is_widened
from ..jaxprs import without_high_level
from . import bits, folds, keys, special

# It takes an equation's operands, and its parameters by name.
Formula = Callable[..., Any]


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


def _in_float32(function: Callable[..., Array]) -> Formula:
    return lambda *operands, **_: function(*(x.astype(np.float32) for x in operands)).astype(operands[0].dtype)


def _over_positions(reduce: Callable[[Array, Sequence[int]], Array]) -> Formula:
    """`vmap` has turned the name of its axis into a position."""
    return lambda x, axes, **_: reduce(x, axes)


def _polynomial(x: Array, *coefficients: Array, **_: Any) -> Array:
    value = functools.reduce(lambda higher, coefficient: higher * x + coefficient, reversed(coefficients))
    return jnp.broadcast_to(value, jnp.broadcast_shapes(x.shape, value.shape))


_COLLECTIVES = {"pmax": lax.reduce_max, "pmin": lax.reduce_min, "psum": lax.reduce_sum, "pxor": lax.reduce_xor}
_COLLECTIVES["psum_invariant"] = lax.reduce_sum

FORMULAS: dict[str, Formula] = {
    **{name: _in_float32(function) for name, function in special.FUNCTIONS.items()},
    **{name: _over_positions(reduce) for name, reduce in _COLLECTIVES.items()},
    **{name: functools.partial(indexing.scatter, name) for name in indexing.SCATTERS},
    **{f"{name}_to": functools.partial(bits.in_total_order, getattr(lax, name)) for name in ("eq", "le", "lt")},
    **keys.FORMULAS,
    "approx_top_k": folds.approx_top_k,
    "bitcast_convert_type": bits.bitcast,
    "clamp": lambda low, x, high: lax.min(lax.max(x, low), high),
    "cumlogsumexp": folds.cumlogsumexp,
    "empty": lambda shape, dtype, **_: jnp.zeros(shape, dtype),
    "empty2": lambda dtype, **_: jnp.zeros((), dtype),
    "gather": indexing.gather,
    "integer_pow": _integer_pow,
    "mulhi": bits.mulhi,
    "neg": lambda x: lax.full_like(x, 0) - x,
    "nextafter": bits.nextafter,
    "polynomial": _polynomial,
    "reduce": folds.reduce,
    "reduce_window": folds.reduce_window,
    "select_and_gather_add": folds.select_and_gather_add,
    "select_n": _select_among,
    "shift_right_arithmetic": bits.shift_as_signed,
    "sign": lambda x: (x != 0).astype(x.dtype),
    "tie": lambda first, second: second,
    "while": folds.batched_while,
}


def _applies(name: str, avals: Sequence[Any], params: dict[str, Any]) -> bool:
    """Some primitives need their formula, or can use it, only in some cases."""
    if name in ("neg", "shift_right_arithmetic", "sign"):
        return bool(avals[0].dtype.kind == "u")
    if name == "select_n":
        return bool(avals[0].dtype != np.bool_ or len(avals) != 4)
    if name == "bitcast_convert_type":
        return any(map(is_widened, avals)) or avals[0].dtype.itemsize != avals[1].dtype.itemsize
    if name in _COLLECTIVES:
        return all(isinstance(axis, int) for axis in params["axes"])
    if name == "random_bits":
        return bool(params.get("num_streams", 1) == 1)
    # A plain scatter has a function only for `x.at[i].apply(f)`.
    return name != "scatter" or params["update_jaxpr"] is None


def formula_for(equation: JaxprEqn) -> Callable[..., Any] | None:
    """A function of the operands alone."""
    name, params = equation.primitive.name, equation.params
    avals: list[Any] = [atom.aval for atom in (*equation.invars, *equation.outvars)]
    if not all(is_held(aval) or is_key(aval) for aval in avals):
        return None
    if any(map(is_key, avals)) and name not in ("while", *keys.FORMULAS):
        return keys.on_words(equation)
    if name in ("gather", "conv_general_dilated") and any(aval.size == 0 for aval in (avals[0], avals[-1])):
        return lambda *_: jnp.zeros(avals[-1].shape, avals[-1].dtype)
    if name in indexing.SCATTERS and any(aval.size == 0 for aval in (avals[0], avals[2])):
        return lambda x, *_: x
    if name == "approx_top_k":
        params = params | {"length": avals[-1].shape[params["reduction_dimension"]]}
    return functools.partial(FORMULAS[name], **params) if name in FORMULAS and _applies(name, avals, params) else None


def traced(formula: Callable[..., Any], equation: JaxprEqn) -> Any:
    avals: list[Any] = [atom.aval for atom in equation.invars]
    # The equation's context says which random bits it is to have.
    with equation.ctx.manager, jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        jaxpr = jax.make_jaxpr(formula)(*(jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in avals))
    return without_high_level(jaxpr)
