"""JAX's primitives as array operations, which choose their own tiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import lax
from jax.core import ShapedArray
from jax.extend.core import JaxprEqn

from ...errors import InvalidError
from . import pooling, products
from .carriers import is_held, is_widened
from .emitter import Emitter
from .indexing import scatter_rows_p, take_rows_p
from .operands import Id, Rule, dtype_of, shape_of
from .values import Place, Value

_UNARY = {
    "abs": "Abs",
    "asin": "Asin",
    "cbrt": "Cbrt",
    "ceil": "Ceil",
    "cos": "Cos",
    "erf": "Erf",
    "exp": "Exp",
    "expm1": "Expm1",
    "floor": "Floor",
    "is_finite": "IsFinite",
    "log": "Log",
    "log1p": "Log1p",
    "logistic": "Sigmoid",
    "neg": "Neg",
    "not": "BitwiseNot",
    "population_count": "Popcount",
    "rsqrt": "Rsqrt",
    "sign": "Sign",
    "sin": "Sin",
    "sqrt": "Sqrt",
    "square": "Square",
    "tan": "Tan",
    "tanh": "Tanh",
}
_ARITHMETIC = {
    "add": "Add",
    "add_any": "Add",
    "and": "BitwiseAnd",
    "atan2": "Atan2",
    "div": "Div",
    "max": "Max",
    "min": "Min",
    "mul": "Mul",
    "or": "BitwiseOr",
    "pow": "Pow",
    "rem": "Rem",
    "shift_left": "ShiftLeft",
    "shift_right_arithmetic": "ShiftRightArithmetic",
    "shift_right_logical": "ShiftRightLogical",
    "sub": "Sub",
    "xor": "BitwiseXor",
}
_COMPARISONS = {"eq": "Eq", "ge": "Ge", "gt": "Gt", "le": "Le", "lt": "Lt", "ne": "Ne"}
_REDUCTIONS = {
    "reduce_and": "And",
    "reduce_max": "Max",
    "reduce_min": "Min",
    "reduce_or": "Or",
    "reduce_prod": "Product",
    "reduce_sum": "Sum",
    "reduce_xor": "Xor",
}
_OWN_KINDS = {"clz": "leading_zeros", "erf_inv": "erf_inv", "erfc": "erfc"}
_RUNNING = {"cummax": "Max", "cummin": "Min", "cumprod": "Product", "cumsum": "Sum"}
ELEMENTWISE = [*_UNARY, *_ARITHMETIC, *_COMPARISONS, *_OWN_KINDS]
ELEMENTWISE += ["convert_element_type", "reduce_precision", "round", "select_n"]


def _unary(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    return emitter.array("unary", x, op=_UNARY[equation.primitive.name])


def _round(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    is_even = equation.params["rounding_method"] == lax.RoundingMethod.TO_NEAREST_EVEN
    return emitter.array("unary", x, op="RoundEven" if is_even else "Round")


def _own_kind(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    return emitter.array(_OWN_KINDS[equation.primitive.name], x)


def _arithmetic(emitter: Emitter, equation: JaxprEqn, *operands: Id) -> Id:
    """An exponent may be an integer, and a product may be wider than its factors."""
    a, b = (emitter.array("cast", x, dtype=dtype_of(equation.outvars[0])) for x in operands)
    return emitter.array("binary", a, b, op=_ARITHMETIC[equation.primitive.name])


def _compare(emitter: Emitter, equation: JaxprEqn, a: Id, b: Id) -> Id:
    return emitter.array("binary", a, b, op=_COMPARISONS[equation.primitive.name])


def _select(emitter: Emitter, equation: JaxprEqn, mask: Id, no: Id, yes: Id) -> Id:
    return emitter.array("select", mask, yes, no)


def _cast(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    return emitter.array("cast", x, dtype=dtype_of(equation.outvars[0]))


def _bitcast(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    return emitter.builder.bitcast(x, dtype_of(equation.outvars[0]))


def _reduce(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    return emitter.array("reduce", x, op=_REDUCTIONS[equation.primitive.name], axes=equation.params["axes"])


def _running(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    axis = equation.params["axis"]
    reversed_axes = [axis] if equation.params["reverse"] else []
    x = emitter.array("reverse", x, axes=reversed_axes)
    x = emitter.array("running", x, op=_RUNNING[equation.primitive.name], axis=axis)
    return emitter.array("reverse", x, axes=reversed_axes)


def _index_of_extreme(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    [axis] = equation.params["axes"]
    return _cast(emitter, equation, emitter.array(equation.primitive.name, x, axis=axis))


def _reverse(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    return emitter.array("reverse", x, axes=equation.params["dimensions"])


def _iota(emitter: Emitter, equation: JaxprEqn) -> Id:
    result, axis = equation.outvars[0], equation.params["dimension"]
    numbers = emitter.array("arange", dtype=dtype_of(result), length=shape_of(result)[axis])
    return emitter.builder.broadcast(numbers, shape_of(result), [axis])


def _pad(emitter: Emitter, equation: JaxprEqn, x: Id, value: Id) -> Id:
    for axis, (before, after, between) in enumerate(equation.params["padding_config"]):
        x = emitter.array("pad", x, value, axis=axis, edges=(before, after), between=between)
    return x


def _take_rows(emitter: Emitter, equation: JaxprEqn, table: Id, indices: Id) -> Id:
    return emitter.array("take_in_batches", table, indices)


def _scatter_rows(emitter: Emitter, equation: JaxprEqn, table: Id, indices: Id, updates: Id) -> Id:
    return emitter.array("scatter_in_batches", table, indices, updates, op=equation.params["op"])


def _dynamic_slice(emitter: Emitter, equation: JaxprEqn, x: Id, *starts: Id) -> Id:
    return emitter.array("dynamic_slice", x, *starts, shape=shape_of(equation.outvars[0]))


def _dynamic_update_slice(emitter: Emitter, equation: JaxprEqn, x: Id, update: Id, *starts: Id) -> Id:
    return emitter.array("dynamic_update_slice", x, update, *starts)


def _sort(emitter: Emitter, equation: JaxprEqn, *operands: Id) -> list[Id]:
    axis, keys = equation.params["dimension"], equation.params["num_keys"]
    return [emitter.array("sort", *operands, axis=axis, keys=keys, result=result) for result in range(len(operands))]


def _top_k(emitter: Emitter, equation: JaxprEqn, x: Id) -> list[Id]:
    axis, k = equation.params["axis"], equation.params["k"]
    return [emitter.array("top_k", x, axis=axis, k=k, gives_indices=gives_indices) for gives_indices in (False, True)]


def _threefry(emitter: Emitter, equation: JaxprEqn, *operands: Id) -> list[Id]:
    return [emitter.array("threefry", *operands, word=word) for word in range(2)]


def _reduce_precision(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    return emitter.array("reduce_precision", x, **equation.params)


RULES: dict[str, Rule] = {
    **dict.fromkeys(_UNARY, _unary),
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(_COMPARISONS, _compare),
    **dict.fromkeys(_REDUCTIONS, _reduce),
    **dict.fromkeys(_RUNNING, _running),
    **dict.fromkeys(_OWN_KINDS, _own_kind),
    **pooling.RULES,
    **products.RULES,
    "argmax": _index_of_extreme,
    "argmin": _index_of_extreme,
    "bitcast_convert_type": _bitcast,
    "convert_element_type": _cast,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "iota": _iota,
    "pad": _pad,
    "reduce_precision": _reduce_precision,
    "rev": _reverse,
    "round": _round,
    "select_n": _select,
    "sort": _sort,
    "threefry2x32": _threefry,
    "top_k": _top_k,
    scatter_rows_p.name: _scatter_rows,
    take_rows_p.name: _take_rows,
}

# Those whose results are among their operands, or differ only in sign.
_EXACT = {"abs", "neg", "max", "min", "reduce_max", "reduce_min", "cummax", "cummin", "select_n", "pad", "rev"}
_EXACT |= {"dynamic_slice", "dynamic_update_slice", take_rows_p.name, "sort", "top_k"}
_EXACT |= {"reduce_window_max", "reduce_window_min"}


def narrowed(equation: JaxprEqn, operands: Sequence[Value]) -> Sequence[Value]:
    """A 64-bit loop index can be converted or compared as an int32, with the same result."""

    def narrow(value: Value) -> Value:
        if value.is_known and value.aval.dtype == np.int64 and value.aval.shape == () and abs(value.known) < 2**31:
            return Value.constant(value.known, ShapedArray((), np.int32))
        return value.narrow or value

    is_exact = equation.primitive.name in _COMPARISONS or equation.primitive.name == "convert_element_type"
    return list(map(narrow, operands)) if is_exact and any(value.narrow for value in operands) else operands


def barrier(emitter: Emitter, value: Value) -> Value:
    """Passes an array on, and keeps anything from being fused across it."""
    if value.place is not Place.SPREAD or value.id is None:
        return value
    emitter.operation = "optimization_barrier"
    return Value(value.aval, emitter.array("placed", value.id), Place.SPREAD)


def has_rule(equation: JaxprEqn, operands: Sequence[Value]) -> bool:
    name = equation.primitive.name
    atoms: list[Any] = [*operands, *equation.outvars]
    return name in RULES and all(is_held(atom.aval) for atom in atoms)


def lower(emitter: Emitter, equation: JaxprEqn, operands: Sequence[Value]) -> list[Value]:
    name = equation.primitive.name
    emitter.operation = name
    try:
        made = RULES[name](emitter, equation, *emitter.ids(operands))
    except InvalidError as error:
        raise InvalidError(f"`{name}`{emitter.site}: {error}") from None
    results = []
    for var, id in zip(equation.outvars, made if isinstance(made, list) else [made], strict=True):
        is_rounded = is_widened(var.aval) and name not in _EXACT
        results.append(Value(var.aval, emitter.array("round_to_bfloat16", id) if is_rounded else id, Place.SPREAD))
    return results
