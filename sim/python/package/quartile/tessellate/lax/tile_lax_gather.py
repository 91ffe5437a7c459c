"""Picking rows of each tile's array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import lax
from jax.core import ShapedArray

from .._limits import require
from ..core._translations import BuiltIn, Settings, register_ipu_tile_primitive


def check_indices(indices: ShapedArray, mode: Any) -> None:
    is_column = indices.dtype == np.uint32 and indices.ndim == 2 and indices.shape[1] == 1
    require(is_column, f"the indices must be uint32[K,1] on each tile, not {indices}")
    is_promised = lax.GatherScatterMode.from_any(mode) == lax.GatherScatterMode.PROMISE_IN_BOUNDS
    require(is_promised, f"the mode must be PROMISE_IN_BOUNDS, not {mode}")


def whole_rows(rank: int) -> lax.GatherDimensionNumbers:
    return lax.GatherDimensionNumbers(
        offset_dims=tuple(range(1, rank)), collapsed_slice_dims=(0,), start_index_map=(0,)
    )


def _check(
    x: ShapedArray,
    indices: ShapedArray,
    *,
    dimension_numbers: Any,
    slice_sizes: Sequence[int],
    mode: Any,
    **ignored: Any,
) -> Settings:
    if tuple(map(tuple, dimension_numbers)) != whole_rows(x.ndim) or tuple(slice_sizes) != (1, *x.shape[1:]):
        raise NotImplementedError(f"a vertex can gather only whole rows of axis 0, as with {whole_rows(x.ndim)}")
    check_indices(indices, mode)
    return Settings()


def _gather(x: Any, indices: Any, **ignored: Any) -> Any:
    return x[indices[:, 0]]


register_ipu_tile_primitive(lax.gather_p, BuiltIn(_check, _gather))
