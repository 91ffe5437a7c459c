"""JAX's primitives as array operations, which choose their own tiles."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from jax import lax
from jax.extend.core import JaxprEqn

from ... import _native
from ..._tensors import DTYPES
from ...errors import InvalidError
from .carriers import carrier_type, is_held, is_widened
from .emitter import Emitter
from .indexing import scatter_rows_p, take_rows_p
from .jaxprs import result_aval
from .values import Place, Value

Id = _native.Value
Rule = Callable[..., Id]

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
}
_RUNNING = {"cummax": "Max", "cummin": "Min", "cumprod": "Product", "cumsum": "Sum"}


def _dtype(atom: Any) -> str:
    return carrier_type(atom.aval)[0]


def _shape(atom: Any) -> tuple[int, ...]:
    return tuple(atom.aval.shape)


def _unary(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    return emitter.arrays.unary(_UNARY[equation.primitive.name], x)


def _round(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    is_even = equation.params["rounding_method"] == lax.RoundingMethod.TO_NEAREST_EVEN
    return emitter.arrays.unary("RoundEven" if is_even else "Round", x)


def _erfc(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    return emitter.arrays.erfc(x)


def _arithmetic(emitter: Emitter, equation: JaxprEqn, *operands: Id) -> Id:
    """An exponent may be an integer, and a product may be wider than its factors."""
    a, b = (emitter.arrays.cast(x, _dtype(equation.outvars[0])) for x in operands)
    return emitter.arrays.binary(_ARITHMETIC[equation.primitive.name], a, b)


def _compare(emitter: Emitter, equation: JaxprEqn, a: Id, b: Id) -> Id:
    return emitter.arrays.binary(_COMPARISONS[equation.primitive.name], a, b)


def _select(emitter: Emitter, equation: JaxprEqn, mask: Id, no: Id, yes: Id) -> Id:
    return emitter.arrays.select(mask, yes, no)


def _cast(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    return emitter.arrays.cast(x, _dtype(equation.outvars[0]))


def _bitcast(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    return emitter.arrays.bitcast(x, _dtype(equation.outvars[0]))


def _reduce(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    return emitter.arrays.reduce(_REDUCTIONS[equation.primitive.name], x, equation.params["axes"])


def _running(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    arrays, axis = emitter.arrays, equation.params["axis"]
    op = _RUNNING[equation.primitive.name]
    if equation.params["reverse"]:
        return arrays.reverse(arrays.running(op, arrays.reverse(x, axis), axis), axis)
    return arrays.running(op, x, axis)


def _index_of_extreme(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    find = emitter.arrays.argmax if equation.primitive.name == "argmax" else emitter.arrays.argmin
    [axis] = equation.params["axes"]
    return _cast(emitter, equation, find(x, axis))


def _reverse(emitter: Emitter, equation: JaxprEqn, x: Id) -> Id:
    for axis in equation.params["dimensions"]:
        x = emitter.arrays.reverse(x, axis)
    return x


def _pad(emitter: Emitter, equation: JaxprEqn, x: Id, value: Id) -> Id:
    for axis, (before, after, between) in enumerate(equation.params["padding_config"]):
        x = emitter.arrays.pad(x, value, axis, (before, after), between)
    return x


def _take_rows(emitter: Emitter, equation: JaxprEqn, table: Id, indices: Id) -> Id:
    return emitter.arrays.take(table, indices)


def _scatter_rows(emitter: Emitter, equation: JaxprEqn, table: Id, indices: Id, updates: Id) -> Id:
    return emitter.arrays.scatter(equation.params["op"], table, indices, updates)


def _dynamic_slice(emitter: Emitter, equation: JaxprEqn, x: Id, *starts: Id) -> Id:
    return emitter.arrays.dynamic_slice(x, starts, _shape(equation.outvars[0]))


def _dynamic_update_slice(emitter: Emitter, equation: JaxprEqn, x: Id, update: Id, *starts: Id) -> Id:
    return emitter.arrays.dynamic_update_slice(x, update, starts)


def _is_float(dtype: str) -> bool:
    return dtype.startswith("float")


def _grouped(emitter: Emitter, x: Id, shape: Sequence[int], groups: Sequence[Sequence[int]]) -> Id:
    """A view with one axis for each group of axes."""
    order = [axis for group in groups for axis in group]
    if order != sorted(order):
        x = emitter.builder.transpose(x, order)
    return emitter.builder.reshape(x, [math.prod(shape[axis] for axis in group) for group in groups])


def _product(emitter: Emitter, equation: JaxprEqn, *operands: Id) -> Id:
    summed, batch = equation.params["dimension_numbers"]
    result = _dtype(equation.outvars[0])
    has_floats = any(_is_float(_dtype(atom)) for atom in equation.invars)
    summed_as = "float32" if has_floats and not _is_float(result) else result
    matrices = []
    for side, (x, atom) in enumerate(zip(operands, equation.invars, strict=True)):
        shape = _shape(atom)
        free = [axis for axis in range(len(shape)) if axis not in (*summed[side], *batch[side])]
        if not _is_float(_dtype(atom)):
            x = emitter.arrays.cast(x, summed_as)
        inner = [free, summed[side]] if side == 0 else [summed[side], free]
        matrices.append(_grouped(emitter, x, shape, [batch[side], *inner]))
    choices = emitter.choices
    emitter.has_products = True
    product = emitter.arrays.matmul(matrices[0], matrices[1], result, choices.has_half_partials, choices.products)
    return emitter.builder.reshape(product, _shape(equation.outvars[0]))


_RULES: dict[str, Rule] = {
    **dict.fromkeys(_UNARY, _unary),
    **dict.fromkeys(_ARITHMETIC, _arithmetic),
    **dict.fromkeys(_COMPARISONS, _compare),
    **dict.fromkeys(_REDUCTIONS, _reduce),
    **dict.fromkeys(_RUNNING, _running),
    "argmax": _index_of_extreme,
    "argmin": _index_of_extreme,
    "bitcast_convert_type": _bitcast,
    "convert_element_type": _cast,
    "dot_general": _product,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "erfc": _erfc,
    "pad": _pad,
    "rev": _reverse,
    "round": _round,
    "select_n": _select,
    scatter_rows_p.name: _scatter_rows,
    take_rows_p.name: _take_rows,
}

# Those whose results are among their operands, or differ only in sign.
_EXACT = {"abs", "neg", "max", "min", "reduce_max", "reduce_min", "cummax", "cummin", "select_n", "pad", "rev"}
_EXACT |= {"dynamic_slice", "dynamic_update_slice", take_rows_p.name}


def has_rule(equation: JaxprEqn) -> bool:
    name = equation.primitive.name
    atoms: list[Any] = [*equation.invars, *equation.outvars]
    if name not in _RULES or not all(is_held(atom.aval) for atom in atoms):
        return False
    if name == "bitcast_convert_type":
        # A widened value no longer has its bits.
        sizes = {size for atom in atoms for size in (atom.aval.dtype.itemsize, DTYPES[_dtype(atom)].itemsize)}
        return len(sizes) == 1
    if name in ("reduce_and", "reduce_or"):
        return _dtype(atoms[0]) == "bool"
    return True


def lower(emitter: Emitter, equation: JaxprEqn, operands: Sequence[Value]) -> Value:
    name = equation.primitive.name
    emitter.name_arrays(name)
    try:
        id = _RULES[name](emitter, equation, *emitter.ids(operands))
        if is_widened(result_aval(equation)) and name not in _EXACT:
            id = emitter.arrays.round_to_bfloat16(id)
    except InvalidError as error:
        raise InvalidError(f"`{name}`{emitter.site}: {error}") from None
    return Value(result_aval(equation), id, Place.SPREAD)
