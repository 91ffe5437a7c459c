"""Reductions over the last axes of each tile's array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import lax
from jax.core import ShapedArray
from jax.extend.core import Primitive

from ..core import make_ipu_vertex_name_templated, register_ipu_tile_primitive
from ..core._translations import BuiltIn, Settings

_OPERATIONS = {
    "reduce_sum": "Add",
    "reduce_prod": "Mul",
    "reduce_max": "Max",
    "reduce_min": "Min",
    "reduce_and": "And",
    "reduce_or": "Or",
}


def make_continuous_reduce_vertex_fullname(
    reduce_p: Primitive, partial_dtype: Any, out_dtype: Any, is_update: bool = False
) -> str:
    operation = f"popops::Reduce{_OPERATIONS[reduce_p.name]}"
    types = np.dtype(partial_dtype), np.dtype(out_dtype)
    return make_ipu_vertex_name_templated("popops::ContinuousReduce", operation, *types, is_update)


def _reduced_type(x: ShapedArray, *, axes: Sequence[int], **ignored: Any) -> Settings:
    kept = x.ndim - len(axes)
    if kept < 0 or sorted(axes) != list(range(kept, x.ndim)):
        raise NotImplementedError(f"a vertex can reduce only the last axes of {x}, not {tuple(axes)}")
    return Settings(ShapedArray(x.shape[:kept], x.dtype))


def _register(name: str) -> None:
    def reduce(x: Any, *, axes: Sequence[int], **ignored: Any) -> Any:
        return getattr(lax, name)(x, tuple(axes))

    register_ipu_tile_primitive(getattr(lax, f"{name}_p"), BuiltIn(_reduced_type, reduce))


for _name in _OPERATIONS:
    _register(_name)
