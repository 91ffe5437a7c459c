"""Tile operations, each of which is one step."""

from collections.abc import Sequence

from jax.extend.core import JaxprEqn

from ... import _native
from ..._tensors import pack
from ...errors import InvalidError, NotModelledError
from .. import primitives
from ..primitives import VertexCall
from .carriers import is_native
from .emitter import Emitter
from .host import Host
from .values import Place, Value


def lower(emitter: Emitter, host: Host, equation: JaxprEqn, operands: Sequence[Value]) -> list[Value]:
    for operand in operands:
        if not is_native(operand.aval):
            raise NotModelledError(f"`{equation.primitive}`{emitter.site}: a tile cannot hold {operand.aval.dtype}")
    if equation.primitive is primitives.map_p:
        name = equation.params["call"].name
        ids = _map(emitter, host, equation.params["call"], operands)
    else:
        name = equation.primitive.name
        ids = _placement(emitter.builder, equation, emitter.ids(operands))
    emitter.name(ids, name)
    return [Value(var.aval, id, Place.TILES) for var, id in zip(equation.outvars, ids, strict=True)]


def _placement(builder: _native.Builder, equation: JaxprEqn, ids: list[_native.Value]) -> list[_native.Value]:
    primitive, params = equation.primitive, equation.params
    if primitive is primitives.barrier_p:
        return builder.barrier(ids, params["inputs_tiles"])
    if primitive is primitives.gather_p:
        previous_tiles = None if -1 in params["previous_tiles"] else params["previous_tiles"]
        return [builder.gather(ids[0], params["indices"], previous_tiles, params["tiles"])]
    replicated = primitive in (primitives.put_replicated_p, primitives.constant_replicated_p)
    if ids:
        return [builder.put(ids[0], params["tiles"], replicated)]
    return [builder.tile_constant(pack(params["data"].array), params["tiles"], replicated)]


def _obstacle(emitter: Emitter, call: VertexCall) -> str | None:
    """Why a vertex that is neither built in nor in Python cannot run, if so."""
    emitter.is_steady = False
    try:
        return emitter.builder.obstacle(call.equation)
    except InvalidError as error:
        raise InvalidError(f"`{call.name}`{emitter.site}: {error}") from None


def _map(emitter: Emitter, host: Host, call: VertexCall, operands: Sequence[Value]) -> list[_native.Value]:
    builder, vertex = emitter.builder, call.equation.vertex
    if call.in_python and not builder.has_vertex(vertex):
        builder.add_vertex(vertex, emitter.callbacks.wrap(call.in_python), call.footprint)
    obstacle = None if builder.has_vertex(vertex) else _obstacle(emitter, call)
    if obstacle is None or call.in_jax is None:
        return call.for_primitive(builder.tile_map(call.equation, call.tiles, emitter.ids(call.for_equation(operands))))

    host.operations[f"{call.name}{emitter.site}, by its `def_impl` ({obstacle})"] = None
    results = [Value(aval) for aval in call.result_avals()]
    host.call(call.name, call.off_ipu, operands, results)
    return [builder.put(id, call.tiles, replicated=False) for id in emitter.ids(results)]
