"""Operations that only rearrange elements. They cost nothing until something reads the result."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from jax.extend.core import JaxprEqn

from ..._native import Builder
from .carriers import is_held, is_key
from .emitter import Emitter
from .jaxprs import result_aval
from .operands import shape_of
from .values import Place, Value

Ints = Sequence[int]


def _cut(builder: Builder, x: Any, shape: Ints, axis: int, start: int, limit: int) -> Any:
    starts, limits = [0] * len(shape), list(shape)
    starts[axis], limits[axis] = start, limit
    return builder.slice(x, starts, limits, [1] * len(shape))


def _slice(builder: Builder, equation: JaxprEqn, x: Any) -> list[Any]:
    start, limit = equation.params["start_indices"], equation.params["limit_indices"]
    return [builder.slice(x, start, limit, equation.params["strides"] or [1] * len(start))]


def _reshape(builder: Builder, equation: JaxprEqn, x: Any) -> list[Any]:
    if equation.primitive.name == "reshape" and equation.params["dimensions"] is not None:
        x = builder.transpose(x, equation.params["dimensions"])
    return [builder.reshape(x, shape_of(equation.outvars[0]))]


def _transpose(builder: Builder, equation: JaxprEqn, x: Any) -> list[Any]:
    return [builder.transpose(x, equation.params["permutation"])]


def _broadcast(builder: Builder, equation: JaxprEqn, x: Any) -> list[Any]:
    return [builder.broadcast(x, equation.params["shape"], equation.params["broadcast_dimensions"])]


def _concatenate(builder: Builder, equation: JaxprEqn, *parts: Any) -> list[Any]:
    return [builder.concatenate(parts, equation.params["dimension"])]


def _stack(builder: Builder, equation: JaxprEqn, *parts: Any) -> list[Any]:
    axis, shape = equation.params["axis"], shape_of(equation.invars[0])
    return [builder.concatenate([builder.reshape(part, (*shape[:axis], 1, *shape[axis:])) for part in parts], axis)]


def _split(builder: Builder, equation: JaxprEqn, x: Any) -> list[Any]:
    """Also `unstack`, whose parts lose the axis."""
    axis, shape = equation.params["axis"], shape_of(equation.invars[0])
    edges = itertools.accumulate(map(int, equation.params.get("sizes", [1] * shape[axis])), initial=0)
    parts = [_cut(builder, x, shape, axis, *ends) for ends in itertools.pairwise(edges)]
    return [builder.reshape(part, shape_of(var)) for part, var in zip(parts, equation.outvars, strict=True)]


def _tile(builder: Builder, equation: JaxprEqn, x: Any) -> list[Any]:
    shape = shape_of(equation.invars[0])
    interleaved = [length for pair in zip(equation.params["reps"], shape, strict=True) for length in pair]
    return [
        builder.reshape(builder.broadcast(x, interleaved, range(1, len(interleaved), 2)), shape_of(equation.outvars[0]))
    ]


RULES: dict[str, Callable[..., list[Any]]] = {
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
IDENTITIES = {
    "copy",
    "device_put",
    "layout_constraint",
    "name",
    "needs_simulator",
    "pvary",
    "random_clone",
    "relayout",
    "reshard",
    "sharding_constraint",
    "stage",
    "stop_gradient",
    "with_memory_space_constraint",
    "xla_metadata_value",
}
# Between a random key and its words, which are how the tiles hold it.
RETYPINGS = {"from_edtype", "random_unwrap", "random_wrap", "to_edtype"}


def is_identity(equation: JaxprEqn) -> bool:
    if equation.primitive.name == "convert_element_type":
        operand: Any = equation.invars[0].aval
        return bool(operand.dtype == result_aval(equation).dtype)
    return equation.primitive.name in IDENTITIES


def is_view(equation: JaxprEqn) -> bool:
    if equation.primitive.name in RETYPINGS:
        return any(is_key(atom.aval) for atom in (*equation.invars, *equation.outvars))
    return equation.primitive.name in RULES and is_held(equation.invars[0].aval)


def lower(emitter: Emitter, equation: JaxprEqn, operands: Sequence[Value]) -> list[Value]:
    if equation.primitive.name in RETYPINGS:
        return [Value(result_aval(equation), emitter.id(operands[0]), operands[0].place)]
    rule = RULES[equation.primitive.name]
    avals = [var.aval for var in equation.outvars]
    given = emitter.ids(operands)
    ids = rule(emitter.builder, equation, *given)
    emitter.name([id for id in ids if id not in given], equation.primitive.name)
    places = {operand.place for operand in operands}
    place = next(place for place in Place if place in places)
    if (
        equation.primitive.name == "concatenate"
        and equation.params["dimension"] == len(shape_of(equation.outvars[0])) - 1
    ):
        return [Value(avals[0], ids[0], place, columns=operands)]
    return [Value(aval, id, place) for aval, id in zip(avals, ids, strict=True)]
