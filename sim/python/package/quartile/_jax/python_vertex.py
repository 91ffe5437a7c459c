"""Vertices that are Python functions."""

import dataclasses
import functools
import inspect
import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.core import ShapedArray
from jax.extend.core import Primitive

from .. import _native
from .._runner import as_tuple
from .._tensors import narrowed
from ..codelets import Codelets
from ..tessellate.core import (
    IpuTileMapEquation,
    make_ipu_vertex_attributes,
    make_ipu_vertex_inputs,
    make_ipu_vertex_outputs,
    register_ipu_tile_primitive,
)
from ..tessellate.core._translations import Keywords, OwnTranslation, is_registered
from .primitives import Tiles, VertexCall


@dataclasses.dataclass(frozen=True)
class _PythonVertex(OwnTranslation):
    function: Callable[..., Any]
    outputs: Callable[..., Any] | None
    cycles: int | Callable[..., int]
    footprint: str

    def _result_types(self, avals: Sequence[ShapedArray], keywords: Keywords) -> list[jax.ShapeDtypeStruct]:
        if self.outputs is not None:
            declared = as_tuple(self.outputs(*avals, **keywords))
        else:
            with np.errstate(all="ignore"):
                trial = self.function(*(np.zeros(aval.shape, aval.dtype) for aval in avals), **keywords)
            declared = tuple(narrowed(np.asarray(result)) for result in as_tuple(trial))
        return [jax.ShapeDtypeStruct(result.shape, result.dtype) for result in declared]

    def call(self, primitive: Primitive, tiles: Tiles, avals: Sequence[ShapedArray], keywords: Keywords) -> VertexCall:
        ints, floats = make_ipu_vertex_attributes(**keywords)
        results = self._result_types(avals, keywords)
        names = inspect.signature(self.function).parameters
        inputs = dict(zip(names, avals, strict=False))
        if len(inputs) < len(avals):
            inputs = {f"in{index}": aval for index, aval in enumerate(avals)}
        outputs = {f"result{index}": ShapedArray(ty.shape, ty.dtype) for index, ty in enumerate(results)}
        cycles = self.cycles(*avals, **keywords) if callable(self.cycles) else self.cycles
        equation = IpuTileMapEquation(
            primitive.name,
            primitive.name,
            inputs_info=make_ipu_vertex_inputs(inputs),
            outputs_info=make_ipu_vertex_outputs(outputs),
            attributes_i32=ints,
            attributes_f32=floats,
            perf_estimate=int(cycles),
        )

        def on_one_tile(*rows: Any) -> list[Any]:
            given = self.function(*map(np.array, rows), **keywords)
            return [narrowed(np.asarray(result)) for result in as_tuple(given)]

        in_jax = functools.partial(jax.pure_callback, on_one_tile, results, vmap_method="sequential")
        native = _native.Equation.from_json(equation.to_json_str())
        return VertexCall(primitive.name, native, tiles, in_jax, in_python=self.function, footprint=self.footprint)


def vertex(
    function: Callable[..., Any] | None = None,
    /,
    *,
    outputs: Callable[..., Any] | None = None,
    cycles: int | Callable[..., int] = 0,
    footprint: Mapping[str, int] | None = None,
) -> Any:
    """Turns a function on one tile's NumPy arrays into a primitive for `tile_map`, whose keywords it gets too.

    It returns an array, or a tuple of them. Their types are those of a trial on zeros, unless `outputs` is given: a
    function of the operands' avals that returns avals. `cycles` is its cost: a number, or a function of the same.
    `footprint` has what it would take of a tile: any of "code_bytes", "static_bytes" and "stack_bytes".

    >>> ordered = quartile.vertex(np.sort, cycles=100)
    >>> quartile.jit(lambda x: tile_map(ordered, tile_put_sharded(x, [0])).array)(np.int32([[3, 1, 2]])).tolist()
    [[1, 2, 3]]
    """
    if function is None:
        return functools.partial(vertex, outputs=outputs, cycles=cycles, footprint=footprint)
    stem = function.__name__.strip("<>")
    # A notebook defines the same name again and again.
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    built_in = _native.Builder(Codelets())
    primitive = Primitive(next(name for name in names if not is_registered(name) and not built_in.has_vertex(name)))
    register_ipu_tile_primitive(
        primitive, _PythonVertex(function, outputs, cycles, json.dumps(dict(footprint or {}), default=int))
    )
    return primitive
