"""Operations that only rearrange elements. They cost nothing until something reads the result."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from jax.extend.core import JaxprEqn

from ... import _native
from .carriers import is_held
from .emitter import Emitter
from .jaxprs import result_aval
from .values import Place, Value

Ints = Sequence[int]
Views = _native.Builder


def _shape(atom: Any) -> tuple[int, ...]:
    return tuple(atom.aval.shape)


def _cut(views: Views, x: Any, shape: Ints, axis: int, start: int, limit: int) -> Any:
    starts, limits = [0] * len(shape), list(shape)
    starts[axis], limits[axis] = start, limit
    return views.slice(x, starts, limits, [1] * len(shape))


def _slice(views: Views, equation: JaxprEqn, x: Any) -> list[Any]:
    start, limit = equation.params["start_indices"], equation.params["limit_indices"]
    return [views.slice(x, start, limit, equation.params["strides"] or [1] * len(start))]


def _reshape(views: Views, equation: JaxprEqn, x: Any) -> list[Any]:
    if equation.primitive.name == "reshape" and equation.params["dimensions"] is not None:
        x = views.transpose(x, equation.params["dimensions"])
    return [views.reshape(x, _shape(equation.outvars[0]))]


def _transpose(views: Views, equation: JaxprEqn, x: Any) -> list[Any]:
    return [views.transpose(x, equation.params["permutation"])]


def _broadcast(views: Views, equation: JaxprEqn, x: Any) -> list[Any]:
    return [views.broadcast(x, equation.params["shape"], equation.params["broadcast_dimensions"])]


def _concatenate(views: Views, equation: JaxprEqn, *parts: Any) -> list[Any]:
    return [views.concatenate(parts, equation.params["dimension"])]


def _stack(views: Views, equation: JaxprEqn, *parts: Any) -> list[Any]:
    axis, shape = equation.params["axis"], _shape(equation.invars[0])
    return [views.concatenate([views.reshape(part, (*shape[:axis], 1, *shape[axis:])) for part in parts], axis)]


def _split(views: Views, equation: JaxprEqn, x: Any) -> list[Any]:
    """Also `unstack`, whose parts lose the axis."""
    axis, shape = equation.params["axis"], _shape(equation.invars[0])
    edges = itertools.accumulate(map(int, equation.params.get("sizes", [1] * shape[axis])), initial=0)
    parts = [_cut(views, x, shape, axis, *ends) for ends in itertools.pairwise(edges)]
    return [views.reshape(part, _shape(var)) for part, var in zip(parts, equation.outvars, strict=True)]


def _tile(views: Views, equation: JaxprEqn, x: Any) -> list[Any]:
    shape = _shape(equation.invars[0])
    interleaved = [length for pair in zip(equation.params["reps"], shape, strict=True) for length in pair]
    return [views.reshape(views.broadcast(x, interleaved, range(1, len(interleaved), 2)), _shape(equation.outvars[0]))]


_RULES: dict[str, Callable[..., list[Any]]] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": _concatenate,
    "reshape": _reshape,
    "slice": _slice,
    "split": _split,
    "squeeze": _reshape,
    "stack": _stack,
    "tile": _tile,
    "transpose": _transpose,
    "unstack": _split,
}
_IDENTITIES = {
    "copy",
    "device_put",
    "name",
    "needs_simulator",
    "sharding_constraint",
    "stop_gradient",
}


def is_identity(equation: JaxprEqn) -> bool:
    if equation.primitive.name == "convert_element_type":
        operand: Any = equation.invars[0].aval
        return bool(operand.dtype == result_aval(equation).dtype)
    return equation.primitive.name in _IDENTITIES


def is_view(equation: JaxprEqn) -> bool:
    return equation.primitive.name in _RULES and is_held(equation.invars[0].aval)


def lower(emitter: Emitter, equation: JaxprEqn, operands: Sequence[Value]) -> list[Value]:
    rule = _RULES[equation.primitive.name]
    avals = [var.aval for var in equation.outvars]
    given = emitter.ids(operands)
    ids = rule(emitter.builder, equation, *given)
    emitter.name([id for id in ids if id not in given], equation.primitive.name)
    places = {operand.place for operand in operands}
    place = next(place for place in Place if place in places)
    return [Value(aval, id, place) for aval, id in zip(avals, ids, strict=True)]
