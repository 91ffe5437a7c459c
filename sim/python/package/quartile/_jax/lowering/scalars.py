"""Arithmetic on single elements, such as counters and predicates, by the ordinary vertices on one tile."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jax import lax
from jax.core import ShapedArray
from jax.extend.core import JaxprEqn

from ... import _native
from ..._tensors import NAMES
from ...errors import InvalidError
from .carriers import is_native
from .emitter import SCALAR_TILES, Emitter
from .jaxprs import result_aval
from .values import Place, Value

_COMPARISONS = {"eq", "ne", "lt", "le", "gt", "ge"}
_NAMED_ALIKE = _COMPARISONS | set(
    [
        "abs",
        "add",
        "asin",
        "atan2",
        "bitcast_convert_type",
        "cbrt",
        "ceil",
        "clamp",
        "convert_element_type",
        "cos",
        "div",
        "erf",
        "exp",
        "expm1",
        "floor",
        "is_finite",
        "log",
        "log1p",
        "logistic",
        "max",
        "min",
        "mul",
        "neg",
        "population_count",
        "pow",
        "rem",
        "rsqrt",
        "shift_left",
        "shift_right_arithmetic",
        "shift_right_logical",
        "sign",
        "sin",
        "sqrt",
        "sub",
        "tan",
        "tanh",
    ]
)
_ON_BOOLS = {"and": "logical_and", "or": "logical_or", "xor": "ne", "not": "logical_not"}


@dataclass(frozen=True)
class _Call:
    """A vertex on operands, or on the results of other calls."""

    equation: _native.Equation
    operands: Sequence["Value | _Call"]

    @property
    def dtype(self) -> str:
        return self.equation.result_types[0][0]


def _dtype(term: "Value | _Call") -> str:
    return term.dtype if isinstance(term, _Call) else NAMES[term.aval.dtype]


def _call(name: str, *operands: "Value | _Call", result: str | None = None, **numbers: int) -> _Call:
    """Raises `InvalidError` if there is no such vertex."""
    types = [(_dtype(operand), ()) for operand in operands]
    equation = _native.Equation.primitive(name, types, (result, ()) if result else None, numbers)
    equation.check()
    return _Call(equation, operands)


def _constant(number: int, like: Value) -> Value:
    return Value.constant(number, ShapedArray((), like.aval.dtype))


def _power(x: Value, exponent: int) -> "Value | _Call":
    if exponent < 0:
        return _call("integer_pow", _power(x, -exponent), y=-1)
    if exponent < 2:
        return x if exponent else _constant(1, x)
    square = _call("integer_pow", _power(x, exponent // 2), y=2)
    return _call("mul", square, x) if exponent % 2 else square


def _select(which: Value, *cases: Value) -> "Value | _Call":
    """The vertex takes its first case where the mask is true, and JAX its second."""
    chosen: Value | _Call = cases[0]
    for number, case in enumerate(cases[1:], 1):
        mask = which if which.aval.dtype == np.bool_ else _call("ge", which, _constant(number, which))
        chosen = _call("select_n", mask, case, chosen)
    return chosen


def _formula(equation: JaxprEqn, operands: Sequence[Value]) -> "Value | _Call | None":
    name, params = equation.primitive.name, equation.params
    result = NAMES[result_aval(equation).dtype]
    # These vertices pass over NaN.
    if name in ("clamp", "max", "min", "sign") and result.startswith("float"):
        return None
    if name == "pow":
        base, exponent = operands
        is_alike = _dtype(exponent) == result
        return _call(name, base, exponent if is_alike else _call("convert_element_type", exponent, result=result))
    if name in _NAMED_ALIKE:
        return _call(name, *operands, result=result)
    if name in _ON_BOOLS:
        return _call(_ON_BOOLS[name] if result == "bool" else f"bitwise_{name}", *operands)
    if name == "round":
        is_even = params["rounding_method"] == lax.RoundingMethod.TO_NEAREST_EVEN
        return _call("round_even" if is_even else "round", *operands)
    if name in ("integer_pow", "square"):
        return _power(operands[0], params.get("y", 2))
    if name == "select_n":
        return _select(*operands)
    if name in ("reduce_sum", "reduce_prod", "reduce_max", "reduce_min", "reduce_and", "reduce_or"):
        return operands[0]
    return _call("add", *operands) if name == "add_any" else None


def _narrowed(equation: JaxprEqn, operands: Sequence[Value]) -> Sequence[Value]:
    """A 64-bit loop index can be converted or compared as an int32, with the same result."""

    def narrow(value: Value) -> Value:
        if value.is_known and value.aval.dtype == np.int64 and value.aval.shape == () and abs(value.known) < 2**31:
            return Value.constant(value.known, ShapedArray((), np.int32))
        return value.narrow or value

    is_exact = equation.primitive.name in _COMPARISONS or equation.primitive.name == "convert_element_type"
    return list(map(narrow, operands)) if is_exact else operands


def formula(equation: JaxprEqn, operands: Sequence[Value]) -> "Value | _Call | None":
    """How the vertices can work an equation out, if it is on single elements and they can."""
    operands = _narrowed(equation, operands)
    avals = [value.aval for value in operands] + [var.aval for var in equation.outvars]
    if len(equation.outvars) != 1 or not all(is_native(aval) and aval.size == 1 for aval in avals):
        return None
    try:
        term = _formula(equation, operands)
    except InvalidError:
        return None
    return term if term is not None and _dtype(term) == NAMES[avals[-1].dtype] else None


def _emit(emitter: Emitter, term: "Value | _Call") -> _native.Value:
    if isinstance(term, Value):
        return emitter.scalar(term)
    ids = emitter.builder.tile_map(term.equation, SCALAR_TILES, [_emit(emitter, part) for part in term.operands])
    emitter.name(ids, "scalar")
    return ids[0]


def lower(emitter: Emitter, term: "Value | _Call", aval: ShapedArray) -> Value:
    return Value(aval, emitter.builder.reshape(_emit(emitter, term), aval.shape), Place.SCALAR_TILE)


def shifted(emitter: Emitter, number: Value, by: int) -> Value:
    return lower(emitter, _call("add", number, _constant(by, number)), number.aval) if by else number
