"""Primitives of one operand, and `iota`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import lax
from jax.core import ShapedArray
from jax.extend.core.primitives import copy_p

from .._limits import require
from ..core import TileShardedArray, make_ipu_vertex_name_templated, register_ipu_tile_primitive, tile_map
from ..core._translations import BuiltIn, Settings, keywords_as_numbers
from ._elementwise import register_elementwise, with_in_place_twin

abs_inplace_p = with_in_place_twin("abs")
asin_inplace_p = with_in_place_twin("asin")
cbrt_inplace_p = with_in_place_twin("cbrt")
ceil_inplace_p = with_in_place_twin("ceil")
erf_inplace_p = with_in_place_twin("erf")
exp_inplace_p = with_in_place_twin("exp")
expm1_inplace_p = with_in_place_twin("expm1")
floor_inplace_p = with_in_place_twin("floor")
is_finite_inplace_p = with_in_place_twin("is_finite")
log_inplace_p = with_in_place_twin("log")
log1p_inplace_p = with_in_place_twin("log1p")
neg_inplace_p = with_in_place_twin("neg")
population_count_inplace_p = with_in_place_twin("population_count")
round_inplace_p = with_in_place_twin("round")
rsqrt_inplace_p = with_in_place_twin("rsqrt")
sign_inplace_p = with_in_place_twin("sign")
sin_inplace_p = with_in_place_twin("sin")
sqrt_inplace_p = with_in_place_twin("sqrt")
tan_inplace_p = with_in_place_twin("tan")
register_elementwise("cos", "tanh")

ipu_unary_primitive_translation = BuiltIn()


def make_unary1d_vertex_fullname(basename: str, dtype: Any, inplace: bool) -> str:
    family = "popops::UnaryOp1DInPlace" if inplace else "popops::UnaryOp1D"
    return make_ipu_vertex_name_templated(family, f"popops::expr::UnaryOpType::{basename}", np.dtype(dtype))


def _converted_type(x: ShapedArray, *, new_dtype: Any, **ignored: Any) -> Settings:
    return Settings(ShapedArray(x.shape, np.dtype(new_dtype)))


def _convert(x: Any, *, new_dtype: Any, **ignored: Any) -> Any:
    return lax.convert_element_type(x, new_dtype)


def _iota_type(*, dtype: Any, shape: Sequence[int], dimension: int, **ignored: Any) -> Settings:
    require(len(shape) == 1 and dimension == 0, f"`iota` makes a vector on each tile, not an array of shape {shape}")
    return Settings(ShapedArray(tuple(shape), np.dtype(dtype)))


def _iota(*, dtype: Any, shape: Sequence[int], **ignored: Any) -> Any:
    return lax.iota(dtype, shape[0])


register_ipu_tile_primitive(lax.integer_pow_p, BuiltIn(keywords_as_numbers, lax.integer_pow))
register_ipu_tile_primitive(lax.convert_element_type_p, BuiltIn(_converted_type, _convert))
register_ipu_tile_primitive(lax.iota_p, BuiltIn(_iota_type, _iota))
register_ipu_tile_primitive(copy_p, BuiltIn(in_jax=lambda x: x))


def tile_copy(input: TileShardedArray) -> TileShardedArray:
    """A copy on the same tiles.

    >>> quartile.jit(lambda x: tile_copy(tile_put_sharded(x, [0])).array)(np.int32([[1, 2]])).tolist()
    [[1, 2]]
    """
    copy: TileShardedArray = tile_map(copy_p, input)
    return copy
