"""Primitives for users' own vertices."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from jax.core import ShapedArray
from jax.extend.core import Primitive

from ..._jax.primitives import Tiles
from ..lib.pytessellate_ipu_core import IpuTileMapEquation
from ._translations import Keywords, register_ipu_tile_primitive
from .tile_common_utils import from_numpy_dtype_to_ipu_type, make_ipu_shaped_array
from .tile_interpreter_primitives import (
    make_ipu_vertex_attributes,
    make_ipu_vertex_constant_info,
    make_ipu_vertex_inputs,
    make_ipu_vertex_outputs,
)


@dataclass(frozen=True)
class _Fields:
    """All of a vertex's fields but its inputs, and its cost."""

    outputs: Mapping[str, ShapedArray]
    constants: Mapping[str, Any] = field(default_factory=dict)
    temps: Mapping[str, ShapedArray] = field(default_factory=dict)
    perf_estimate: int = 0


def _check_inouts_come_first(inputs: Sequence[str], outputs: Sequence[str]) -> None:
    shared = [name for name in inputs if name in outputs]
    for name in shared:
        if inputs.index(name) != outputs.index(name):
            raise IndexError(f"InOut field `{name}` must have the same position among the inputs and the outputs")
    if shared != list(inputs[: len(shared)]):
        raise ValueError(f"the InOut fields {shared} must come first")


def _define(
    pname: str,
    vname: str,
    inputs: Sequence[str],
    fields_for: Callable[[Sequence[ShapedArray], Keywords], _Fields],
    gp_filename: str | None,
) -> Primitive:
    def result_avals(*inavals: ShapedArray, **attributes: Any) -> Any:
        results = tuple(fields_for(inavals, attributes).outputs.values())
        return results if primitive.multiple_results else results[0]

    def translation(
        p: Primitive, tiles: Tiles, inavals: Sequence[ShapedArray], attributes: Keywords | None = None
    ) -> IpuTileMapEquation:
        if len(inavals) != len(inputs):
            raise AssertionError(f"`{pname}` takes the operands {list(inputs)}, but got {len(inavals)}")
        named = dict(zip(inputs, inavals, strict=True))
        fields = fields_for(inavals, attributes or {})
        inouts = [name for name in inputs if name in fields.outputs]
        # How many there are is not known until the operands are.
        vars(primitive).update(multiple_results=len(fields.outputs) > 1, num_inout_alias_args=len(inouts))
        type_names = {name: from_numpy_dtype_to_ipu_type(aval.dtype).name.lower() for name, aval in named.items()}
        constants = [make_ipu_vertex_constant_info(name, data) for name, data in fields.constants.items()]
        equation = IpuTileMapEquation(
            p.name,
            vname.format(**type_names),
            list(tiles),
            make_ipu_vertex_inputs(named, inouts) + constants,
            make_ipu_vertex_outputs(fields.outputs, inouts),
            *make_ipu_vertex_attributes(**(attributes or {})),
            gp_filename=str(gp_filename or ""),
            perf_estimate=int(fields.perf_estimate),
        )
        if len(fields.temps) > 1:
            raise AssertionError(f"`{pname}` can have one temporary field, not {list(fields.temps)}")
        for name, aval in fields.temps.items():
            equation.tmp_space_name = name
            equation.tmp_space_aval = make_ipu_shaped_array(aval.shape, aval.dtype)
        return equation

    primitive = Primitive(pname)
    primitive.def_abstract_eval(result_avals)
    register_ipu_tile_primitive(primitive, translation)
    return primitive


def _resolved(aval: Any, inavals: Sequence[ShapedArray]) -> ShapedArray:
    if isinstance(aval, int):
        return inavals[aval]
    if not isinstance(aval, ShapedArray):
        raise ValueError(f"a field's type must be a ShapedArray or the index of an input, not {aval!r}")
    return aval


def create_ipu_tile_primitive(
    pname: str,
    vname: str,
    inputs: Sequence[str],
    outputs: Mapping[str, int | ShapedArray],
    constants: Mapping[str, Callable[..., Any]] | None = None,
    tmp_space: int | ShapedArray | None = None,
    gp_filename: str | None = None,
    perf_estimate: int = 0,
) -> Primitive:
    """Makes and registers a primitive. An output's type is an aval, or the index of an input that has it.

    Each constant is a function of `(inavals, outavals, attributes)`. `{x}` in `vname` stands for input `x`'s type.

    >>> swish_p = create_ipu_tile_primitive("swish", "Swish", ["x"], {"y": 0}, gp_filename="swish.cpp")
    >>> swish_p.name
    'swish'
    """

    def fields_for(inavals: Sequence[ShapedArray], attributes: Keywords) -> _Fields:
        outavals = {name: _resolved(aval, inavals) for name, aval in outputs.items()}
        data = {name: make(inavals, list(outavals.values()), attributes) for name, make in (constants or {}).items()}
        temps = {} if tmp_space is None else {"tmp": _resolved(tmp_space, inavals)}
        return _Fields(outavals, data, temps, perf_estimate)

    primitive = _define(pname, vname, inputs, fields_for, gp_filename)
    inouts = set(inputs) & set(outputs)
    vars(primitive).update(multiple_results=len(outputs) > 1, num_inout_alias_args=len(inouts))
    return primitive


def create_ipu_tile_primitive_v2(
    pname: str, vname: str, initializer_fn: Callable[..., Any], gp_filename: str | None = None
) -> Primitive:
    """Makes and registers a primitive whose inputs are the parameters of `initializer_fn`.

    Given their avals, that returns `(outputs, constants, temps, perf_estimate)`.

    >>> relu_p = create_ipu_tile_primitive_v2("relu", "Relu", lambda x: ({"y": x}, None, None, 100), "relu.cpp")
    >>> relu_p.name
    'relu'
    """

    def fields_for(inavals: Sequence[ShapedArray], attributes: Keywords) -> _Fields:
        outputs, constants, temps, perf_estimate = initializer_fn(*inavals)
        _check_inouts_come_first(inputs, list(outputs))
        return _Fields(outputs, constants or {}, temps or {}, perf_estimate)

    inputs = list(inspect.signature(initializer_fn).parameters)
    return _define(pname, vname, inputs, fields_for, gp_filename)


def declare_ipu_tile_primitive(vname: str, gp_filename: str | None = None) -> Callable[[Callable[..., Any]], Primitive]:
    """`create_ipu_tile_primitive_v2` as a decorator, on a function whose name is the primitive's and `_p`.

    >>> @declare_ipu_tile_primitive("Twice<{x}>", gp_filename="twice.cpp")
    ... def twice_p(x):
    ...     return {"y": x}, None, None, 100
    >>> twice_p.name
    'twice'
    """

    def declare(initializer_fn: Callable[..., Any]) -> Primitive:
        name = initializer_fn.__name__
        if not name.endswith("_p"):
            raise ValueError(f"the name of a tile primitive must end in `_p`, unlike `{name}`")
        return create_ipu_tile_primitive_v2(name.removesuffix("_p"), vname, initializer_fn, gp_filename)

    return declare
