"""Products on the matrix unit, and dot products of vectors."""

import enum
from dataclasses import dataclass
from typing import Any

import numpy as np
from jax import lax
from jax.core import ShapedArray

from .._limits import require
from ..core import make_ipu_vertex_attributes, make_ipu_vertex_name_templated, register_ipu_tile_primitive
from ..core._translations import BuiltIn, Settings
from ..lib.pytessellate_ipu_core import IpuVertexAttributeI32
from ..lib.pytessellate_ipu_core import ipuGetTransformedOutStride as ipuGetTransformedOutStride
from ..lib.pytessellate_ipu_core import ipuReverseTransformedOutStride as ipuReverseTransformedOutStride


class IpuConvVertexType(enum.IntEnum):
    Automatic = 0
    ConvPartial1x1 = 1
    ConvPartialHMAC = 2


@dataclass
class IpuConvPartial1x1StaticArgs:
    """The template arguments of the matrix unit's vertex. The units always follow from the types; so does a load of 0."""

    fp_dtype: Any
    accum_dtype: Any
    use_limited_ver: bool = True
    use_128bit_load: bool = True
    num_conv_units: int = 0
    conv_input_load_elems: int = 0
    disable_sr: bool = False

    def __post_init__(self) -> None:
        self.num_conv_units = 16 if np.dtype(self.accum_dtype) == np.float16 else 8
        self.conv_input_load_elems = self.conv_input_load_elems or 8 // np.dtype(self.fp_dtype).itemsize

    @property
    def vertex_name(self) -> str:
        return make_ipu_vertex_name_templated(
            "poplin::ConvPartial1x1Out",
            np.dtype(self.fp_dtype),
            np.dtype(self.accum_dtype),
            self.use_limited_ver,
            self.use_128bit_load,
            self.num_conv_units,
            self.conv_input_load_elems,
            self.disable_sr,
        )

    @property
    def worklist_dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint16 if self.use_limited_ver else np.uint32)

    @property
    def worklist_num_field_dtype(self) -> np.dtype[Any]:
        return np.dtype(np.int16 if self.use_limited_ver else np.int32)


@dataclass
class IpuConvPartial1x1Args:
    num_conv_groups: int
    num_out_groups: int
    num_in_groups: int
    out_stride: int
    in_stride: int
    out_chans_per_group: int
    in_chans_per_group: int
    out_flip: bool


def make_conv_partial1x1_attributes(
    static_args: IpuConvPartial1x1StaticArgs, args: IpuConvPartial1x1Args
) -> list[IpuVertexAttributeI32]:
    has_float_partials = np.dtype(static_args.accum_dtype) == np.float32
    out_stride = ipuGetTransformedOutStride(
        args.out_stride, args.out_chans_per_group, static_args.num_conv_units, has_float_partials, args.out_flip
    )
    loads_in_a_row = args.in_chans_per_group // static_args.conv_input_load_elems
    attributes, _ = make_ipu_vertex_attributes(
        numConvGroupsM1=args.num_conv_groups - 1,
        numOutGroupsM1=args.num_out_groups - 1,
        numInGroups=args.num_in_groups,
        transformedOutStride=out_stride,
        transformedInStride=(args.in_stride - 1) * loads_in_a_row + 1,
        outChansPerGroup=args.out_chans_per_group,
        inChansPerGroup=args.in_chans_per_group,
    )
    return attributes


def _product_type(
    lhs: ShapedArray,
    rhs: ShapedArray,
    *,
    dimension_numbers: Any,
    preferred_element_type: Any = None,
    ipu_vertex_type: IpuConvVertexType = IpuConvVertexType.ConvPartial1x1,
    **ignored: Any,
) -> Settings:
    contracted, batch = ([list(axes) for axes in pair] for pair in dimension_numbers)
    require(
        contracted == [[lhs.ndim - 1], [rhs.ndim - 1]], "a product on tiles contracts the last axis of each operand"
    )
    require(batch == [[], []], "a product on tiles has no batch axes")
    require(lhs.dtype == rhs.dtype, f"the operands of a product are {lhs.dtype} and {rhs.dtype}")
    if ipu_vertex_type == IpuConvVertexType.ConvPartialHMAC:
        require(lhs.ndim == rhs.ndim == 1, f"ConvPartialHMAC takes two vectors on each tile, not {lhs} and {rhs}")
    else:
        require(lhs.ndim == rhs.ndim == 2, f"ConvPartial1x1 takes two matrices on each tile, not {lhs} and {rhs}")
        require(all(length % 8 == 0 for length in rhs.shape), f"both axes of {rhs} must be multiples of 8")
    dtype = lhs.dtype if preferred_element_type is None else np.dtype(preferred_element_type)
    return Settings(ShapedArray(lhs.shape[:-1] + rhs.shape[:-1], dtype))


def _product(lhs: Any, rhs: Any, *, dimension_numbers: Any, preferred_element_type: Any = None, **ignored: Any) -> Any:
    return lax.dot_general(lhs, rhs, dimension_numbers, preferred_element_type=preferred_element_type)


register_ipu_tile_primitive(lax.dot_general_p, BuiltIn(_product_type, _product))
