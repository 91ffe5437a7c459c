"""Elementwise primitives of two or three operands. No vertex broadcasts."""

from typing import Any

import numpy as np
from jax import lax
from jax.core import ShapedArray

from .._limits import require
from ..core._translations import BuiltIn, Settings, define_built_in, register_ipu_tile_primitive
from ._elementwise import register_elementwise, with_in_place_twin

add_inplace_p = with_in_place_twin("add")
atan2_inplace_p = with_in_place_twin("atan2")
div_inplace_p = with_in_place_twin("div")
max_inplace_p = with_in_place_twin("max")
min_inplace_p = with_in_place_twin("min")
mul_inplace_p = with_in_place_twin("mul")
pow_inplace_p = with_in_place_twin("pow")
rem_inplace_p = with_in_place_twin("rem")
sub_inplace_p = with_in_place_twin("sub")
register_elementwise("eq", "ne", "lt", "le", "gt", "ge", "clamp")
register_elementwise("shift_left", "shift_right_logical", "shift_right_arithmetic")


def _scaled_add(a: Any, b: Any, scale: Any) -> Any:
    return a + scale * b


def _scaled_sub(a: Any, b: Any, scale: Any) -> Any:
    return a - scale * b


scaled_add_p = define_built_in("scaled_add", BuiltIn(in_jax=_scaled_add), inouts=1)
scaled_sub_p = define_built_in("scaled_sub", BuiltIn(in_jax=_scaled_sub), inouts=1)


def _check_select(mask: ShapedArray, *cases: ShapedArray) -> Settings:
    require(len(cases) == 2 and mask.dtype == np.bool_, "`select_n` takes a bool mask and two cases")
    require(all(case.shape == mask.shape for case in cases), "the operands of `select_n` must have one shape")
    return Settings()


# The vertex takes the first case where the mask is true. JAX takes the second, and so does this off the IPU.
register_ipu_tile_primitive(lax.select_n_p, BuiltIn(_check_select, lax.select_n))
