"""The parts of an equation, for those who write their own translations."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from jax.core import ShapedArray
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

from ..lib.pytessellate_ipu_core import (
    Base64Data,
    IpuVertexAttributeF32,
    IpuVertexAttributeI32,
    IpuVertexIOInfo,
    IpuVertexIOType,
)
from ..lib.pytessellate_ipu_core import IpuTileMapEquation as IpuTileMapEquation
from .tile_common_utils import IpuType as IpuType
from .tile_common_utils import from_numpy_dtype_to_ipu_type as from_numpy_dtype_to_ipu_type
from .tile_common_utils import get_ipu_type_name


def make_ipu_vertex_io_info(name: str, iotype: IpuVertexIOType, aval: Any, vertex_dim2: int = 0) -> IpuVertexIOInfo:
    """A field of a vertex. With `vertex_dim2`, it has rows of that length.

    >>> row = jax.core.ShapedArray((8,), np.float32)
    >>> len(make_ipu_vertex_io_info("x", IpuVertexIOType.In, row, vertex_dim2=4).slices2d)
    2
    """
    return IpuVertexIOInfo(name, iotype, aval.shape, from_numpy_dtype_to_ipu_type(aval.dtype), int(vertex_dim2))


def make_ipu_vertex_in_info(name: str, aval: ShapedArray, vertex_dim2: int = 0) -> IpuVertexIOInfo:
    """A field that a vertex reads.

    >>> row = jax.core.ShapedArray((8,), np.float32)
    >>> make_ipu_vertex_in_info("x", row).iotype.name
    'In'
    """
    return make_ipu_vertex_io_info(name, IpuVertexIOType.In, aval, vertex_dim2)


def make_ipu_vertex_out_info(name: str, aval: ShapedArray, vertex_dim2: int = 0) -> IpuVertexIOInfo:
    """A field that a vertex writes.

    >>> row = jax.core.ShapedArray((8,), np.float32)
    >>> make_ipu_vertex_out_info("y", row).iotype.name
    'Out'
    """
    return make_ipu_vertex_io_info(name, IpuVertexIOType.Out, aval, vertex_dim2)


def make_ipu_vertex_inout_info(name: str, aval: ShapedArray, vertex_dim2: int = 0) -> IpuVertexIOInfo:
    """A field that a vertex updates.

    >>> row = jax.core.ShapedArray((8,), np.float32)
    >>> make_ipu_vertex_inout_info("x", row).iotype.name
    'InOut'
    """
    return make_ipu_vertex_io_info(name, IpuVertexIOType.InOut, aval, vertex_dim2)


def make_ipu_vertex_constant_info(name: str, data: Any, vertex_dim2: int = 0) -> IpuVertexIOInfo:
    """An input field whose data are in the equation.

    >>> make_ipu_vertex_constant_info("limits", np.int32([0, 8])).is_constant_input
    True
    """
    data = np.asarray(data)
    info = make_ipu_vertex_io_info(name, IpuVertexIOType.In, data, vertex_dim2)
    info.constant_data = Base64Data.from_decoded_data(data.tobytes())
    return info


def _infos(
    avals: Mapping[str, ShapedArray], iotype: IpuVertexIOType, inouts: Collection[str], widths: Mapping[str, int] | None
) -> list[IpuVertexIOInfo]:
    widths = widths or {}
    return [
        make_ipu_vertex_io_info(name, IpuVertexIOType.InOut if name in inouts else iotype, aval, widths.get(name, 0))
        for name, aval in avals.items()
    ]


def make_ipu_vertex_inputs(
    inavals: Mapping[str, ShapedArray], inout_names: Collection[str] = (), vertex_dims2: Mapping[str, int] | None = None
) -> list[IpuVertexIOInfo]:
    """An equation's input fields, by their names.

    >>> row = jax.core.ShapedArray((8,), np.float32)
    >>> [field.iotype.name for field in make_ipu_vertex_inputs({"x": row, "y": row}, {"x"})]
    ['InOut', 'In']
    """
    return _infos(inavals, IpuVertexIOType.In, inout_names, vertex_dims2)


def make_ipu_vertex_outputs(
    outavals: Mapping[str, ShapedArray],
    inout_names: Collection[str] = (),
    vertex_dims2: Mapping[str, int] | None = None,
) -> list[IpuVertexIOInfo]:
    """An equation's output fields, by their names.

    >>> row = jax.core.ShapedArray((8,), np.float32)
    >>> [field.iotype.name for field in make_ipu_vertex_outputs({"x": row, "z": row}, {"x"})]
    ['InOut', 'Out']
    """
    return _infos(outavals, IpuVertexIOType.Out, inout_names, vertex_dims2)


def as_attribute(name: str, value: Any) -> int | float:
    """A value that an attribute can hold: an int32 or a float."""
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, int | np.integer | np.bool_) and -(2**31) <= int(value) < 2**31:
        return int(value)
    raise TypeError(f"attribute `{name}` must be an int32 or a float, not {value!r}")


def make_ipu_vertex_attributes(**kwargs: Any) -> tuple[list[IpuVertexAttributeI32], list[IpuVertexAttributeF32]]:
    """An equation's attributes: the integers, and then the floats.

    >>> integers, floats = make_ipu_vertex_attributes(size=4, slope=0.5)
    >>> integers[0].name, floats[0].name
    ('size', 'slope')
    """
    numbers = [(name, as_attribute(name, value)) for name, value in kwargs.items()]
    ints = [IpuVertexAttributeI32(name, value) for name, value in numbers if isinstance(value, int)]
    floats = [IpuVertexAttributeF32(name, value) for name, value in numbers if isinstance(value, float)]
    return ints, floats


def _template_argument(argument: Any) -> str:
    if isinstance(argument, bool | np.bool_):
        return "true" if argument else "false"
    if isinstance(argument, str | int | np.integer) and not isinstance(argument, IpuType):
        return str(argument)
    if isinstance(argument, type | np.dtype | IpuType):
        return get_ipu_type_name(argument)
    raise ValueError(f"{argument!r} cannot be a template argument")


def make_ipu_vertex_name_templated(basename: str, *args: Any) -> str:
    """The name of a C++ template with these arguments.

    >>> make_ipu_vertex_name_templated("Scale", np.float16, 4, True)
    'Scale<half,4,true>'
    """
    return f"{basename}<{','.join(map(_template_argument, args))}>" if args else basename


def primitive_has_impl(p: Primitive) -> bool:
    """Whether JAX can run a primitive by itself.

    >>> primitive_has_impl(jax.lax.add_p)
    True
    """
    return "impl" in vars(p) or type(p).impl is not Primitive.impl


def primitive_has_batching(p: Primitive) -> bool:
    """Whether `jax.vmap` can take a primitive.

    >>> primitive_has_batching(jax.lax.add_p)
    True
    """
    return p in batching.fancy_primitive_batchers


def primitive_num_inout_alias_args(p: Primitive) -> int:
    """How many of its operands a primitive updates in place.

    >>> primitive_num_inout_alias_args(add_inplace_p)
    1
    """
    return getattr(p, "num_inout_alias_args", 0)


def primitive_clone(p: Primitive, name: str) -> Primitive:
    """A primitive of another name that does the same in JAX.

    >>> primitive_clone(jax.lax.neg_p, "minus").name
    'minus'
    """
    clone = Primitive(name)
    vars(clone).update(vars(p), name=name)
    mlir.register_lowering(clone, mlir.lower_fun(p.bind, multiple_results=p.multiple_results))
    if primitive_has_batching(p):
        batching.fancy_primitive_batchers[clone] = batching.fancy_primitive_batchers[p]
    return clone
