"""Making arrays on tiles, and reading their bytes anew."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.core import ShapedArray
from jax.interpreters import mlir

from ...errors import OperandError
from ..core import (
    TileShardedArray,
    register_ipu_tile_primitive,
    tile_constant_replicated,
    tile_constant_sharded,
    tile_map,
)
from ..core._translations import BuiltIn, Settings, define_built_in
from .tile_lax_scatter import ONTO_A_VECTOR


def _reshaped_type(x: ShapedArray, *, new_sizes: Sequence[int], dimensions: Any = None, **ignored: Any) -> Settings:
    if dimensions is not None:
        raise NotImplementedError("on tiles, `reshape` cannot also transpose: `dimensions` must be None")
    if math.prod(new_sizes) != x.size:
        raise OperandError(f"cannot reshape {x} to {tuple(new_sizes)}")
    return Settings(ShapedArray(tuple(new_sizes), x.dtype))


def _reshape(x: Any, *, new_sizes: Sequence[int], **ignored: Any) -> Any:
    return lax.reshape(x, new_sizes)


def _bitcast_type(x: ShapedArray, *, new_dtype: Any) -> Settings:
    if np.dtype(new_dtype).itemsize != x.dtype.itemsize:
        raise OperandError(f"cannot read {x.dtype} as {np.dtype(new_dtype)}, which has another width")
    return Settings(ShapedArray(x.shape, np.dtype(new_dtype)))


register_ipu_tile_primitive(lax.reshape_p, BuiltIn(_reshaped_type, _reshape))
register_ipu_tile_primitive(lax.bitcast_convert_type_p, BuiltIn(_bitcast_type, lax.bitcast_convert_type))


def _filled_type(*, shape: Sequence[int], fill_value: Any, dtype: Any) -> Settings:
    value = np.asarray(fill_value).item()
    if np.dtype(dtype) == np.uint32 and 2**31 <= value < 2**32:
        # The attribute is an int32, whose bits the vertex takes as they are.
        value = int(value) - 2**32
    return Settings(ShapedArray(tuple(shape), np.dtype(dtype)), {"value": value})


def _full(*, shape: Sequence[int], fill_value: Any, dtype: Any) -> Any:
    return jnp.asarray(np.full(shape, fill_value, dtype))


fill_p = define_built_in("fill", BuiltIn(_filled_type, _full))
mlir.register_lowering(fill_p, mlir.lower_fun(_full, multiple_results=False))


def fill(shape: Sequence[int], fill_value: Any, dtype: Any) -> Any:
    """A plain array of one value.

    >>> fill((2,), 7, np.int32).tolist()
    [7, 7]
    """
    return fill_p.bind(shape=tuple(shape), fill_value=fill_value, dtype=np.dtype(dtype))


def tile_fill(shape: Sequence[int], fill_value: Any, dtype: Any, tiles: Iterable[int]) -> TileShardedArray:
    """An array of one value on each tile.

    >>> quartile.jit(lambda: tile_fill((2,), 7, np.int32, [0, 1]).array)().tolist()
    [[7, 7], [7, 7]]
    """
    filled: TileShardedArray = tile_map(fill_p, shape=shape, fill_value=fill_value, dtype=dtype, tiles=tiles)
    return filled


def tile_sharded_identity(dtype: Any, tiles: Sequence[int]) -> TileShardedArray:
    """An identity matrix with a row on each tile. It is made there, so no constant of its size stays in memory.

    >>> quartile.jit(lambda: tile_sharded_identity(np.float32, [0, 1]).array)().tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    size = len(tiles)
    identity: TileShardedArray = tile_map(
        lax.scatter_p,
        tile_fill((size,), 0, dtype, tiles),
        tile_constant_sharded(np.arange(size, dtype=np.uint32).reshape(size, 1, 1), tiles),
        tile_constant_replicated(np.ones(1, dtype), tiles),
        dimension_numbers=ONTO_A_VECTOR,
        mode=lax.GatherScatterMode.PROMISE_IN_BOUNDS,
    )
    return identity
