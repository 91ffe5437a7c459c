"""The JAX primitives that tile operations trace to, and what each does off the IPU."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import ShapedArray
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .. import _native
from .._runner import as_tuple
from .._tensors import DTYPES, Array
from ..errors import NotModelledError

Tiles = tuple[int, ...]
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Data:
    """An array as a parameter, which JAX must be able to hash."""

    array: Array


@dataclass(frozen=True, eq=False)
class VertexCall:
    """One use of `tile_map`."""

    name: str
    equation: _native.Equation
    tiles: Tiles
    # The same work on one tile's arrays, in JAX.
    in_jax: Callable[..., Any] | None
    # The vertex itself, if it is written in Python.
    in_python: Callable[..., Any] | None = None
    # That of such a vertex, in JSON.
    footprint: str = "{}"
    # For each of the equation's operands and results, its position among the primitive's. None are for no change.
    operand_order: tuple[int, ...] = ()
    result_order: tuple[int, ...] = ()

    def __repr__(self) -> str:
        return f"{self.name} on {len(self.tiles)} tiles"

    def for_equation(self, operands: Sequence[T]) -> list[T]:
        """Any that are too many or too few are left for the equation to refuse."""
        order = self.operand_order
        return [operands[position] for position in order] if len(order) == len(operands) else list(operands)

    def for_primitive(self, results: Sequence[T]) -> list[T]:
        return [results[index] for index in np.argsort(self.result_order or range(len(results)))]

    def result_avals(self) -> list[ShapedArray]:
        types = self.for_primitive(self.equation.result_types)
        return [ShapedArray((len(self.tiles), *shape), DTYPES[dtype]) for dtype, shape in types]

    def off_ipu(self, *operands: Any) -> list[Any]:
        in_jax = self.in_jax
        if in_jax is None:
            raise NotImplementedError(f"`{self.name}` has no form off the IPU: call it under `quartile.jit`")
        if not operands:
            rows = [jnp.broadcast_to(row, (len(self.tiles), *np.shape(row))) for row in as_tuple(in_jax())]
            return self._as_declared(rows)
        try:
            return self._as_declared(as_tuple(jax.vmap(in_jax)(*operands)))
        except (jax.errors.TracerArrayConversionError, jax.errors.ConcretizationTypeError):
            if any(isinstance(operand, jax.core.Tracer) for operand in operands):
                raise
        # A `def_impl` that is written in NumPy needs real arrays.
        by_tile = [as_tuple(in_jax(*rows)) for rows in zip(*map(np.asarray, operands), strict=True)]
        return self._as_declared([np.stack(rows) for rows in zip(*by_tile, strict=True)])

    def _as_declared(self, results: Sequence[Any]) -> list[Any]:
        avals = self.result_avals()
        if [np.size(result) for result in results] != [aval.size for aval in avals]:
            declared, given = [aval.shape[1:] for aval in avals], [np.shape(result)[1:] for result in results]
            raise TypeError(f"`{self.name}` declares outputs of shapes {declared}, but its JAX form gives {given}")
        return [
            jnp.asarray(result, aval.dtype).reshape(aval.shape) for result, aval in zip(results, avals, strict=True)
        ]


def _define(name: str, shape_rule: Callable[..., Any], off_ipu: Callable[..., Any], several: bool = False) -> Primitive:
    primitive = Primitive(name)
    primitive.multiple_results = several
    primitive.def_abstract_eval(shape_rule)
    primitive.def_impl(off_ipu)
    mlir.register_lowering(primitive, mlir.lower_fun(off_ipu, multiple_results=several))
    return primitive


def _like(x: Any) -> ShapedArray:
    return ShapedArray(x.shape, x.dtype)


def _on_each(x: Any, tiles: Tiles) -> ShapedArray:
    return ShapedArray((len(tiles), *x.shape), x.dtype)


def _replicated(x: Any, tiles: Tiles) -> Any:
    return jnp.broadcast_to(x, (len(tiles), *np.shape(x)))


put_sharded_p = _define("tile_put_sharded", lambda x, tiles: _like(x), lambda x, tiles: x)
put_replicated_p = _define("tile_put_replicated", _on_each, _replicated)
gather_p = _define(
    "tile_gather",
    lambda x, previous_tiles, indices, tiles: ShapedArray((len(tiles), *x.shape[1:]), x.dtype),
    lambda x, previous_tiles, indices, tiles: jnp.asarray(x)[np.array(indices)],
)
barrier_p = _define(
    "tile_data_barrier",
    lambda *inputs, inputs_tiles: [_like(x) for x in inputs],
    lambda *inputs, inputs_tiles: inputs,
    several=True,
)
constant_sharded_p = _define(
    "tile_constant_sharded", lambda data, tiles: _like(data.array), lambda data, tiles: jnp.asarray(data.array)
)
constant_replicated_p = _define(
    "tile_constant_replicated",
    lambda data, tiles: _on_each(data.array, tiles),
    lambda data, tiles: _replicated(data.array, tiles),
)
map_p = _define(
    "tile_map",
    lambda *operands, call: call.result_avals(),
    lambda *operands, call: call.off_ipu(*operands),
    several=True,
)


def _refuse(*args: Any, name: str, **ignored: Any) -> Any:
    raise NotModelledError(
        f"`{name}` runs on the simulator, so it cannot be inside JAX's own `jit`, `grad`, `vmap` or loops: "
        "put those inside it"
    )


# It changes nothing. JAX can trace through it, as `eval_shape` does, but cannot run or transform it.
needs_simulator_p = _define("needs_simulator", lambda *arrays, name: arrays, _refuse, several=True)
ad.primitive_jvps[needs_simulator_p] = _refuse
batching.fancy_primitive_batchers[needs_simulator_p] = _refuse

TILE_PRIMITIVES = frozenset(
    {put_sharded_p, put_replicated_p, gather_p, barrier_p, constant_sharded_p, constant_replicated_p, map_p}
)
