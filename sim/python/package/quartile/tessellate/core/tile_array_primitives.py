"""Puts, gathers, barriers and constants, on plain arrays."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np

from ..._jax import primitives, target
from ..._jax.primitives import Data, Tiles
from .._limits import require
from .tile_common_utils import from_numpy_dtype_to_ipu_type

tile_put_sharded_prim_p = primitives.put_sharded_p
tile_put_replicated_prim_p = primitives.put_replicated_p
tile_gather_prim_p = primitives.gather_p
tile_data_barrier_prim_p = primitives.barrier_p
tile_constant_sharded_prim_p = primitives.constant_sharded_p
tile_constant_replicated_prim_p = primitives.constant_replicated_p


def as_tiles(tiles: Iterable[Any]) -> Tiles:
    return tuple(map(int, tiles))


def checked_tiles(tiles: Iterable[Any]) -> Tiles:
    tiles = as_tiles(tiles)
    target.check_tiles(tiles)
    return tiles


def _require_a_row_each(shape: Sequence[int], tiles: Tiles) -> None:
    require(shape and shape[0] == len(tiles), f"an array of shape {shape} has no row for each of {len(tiles)} tiles")


def _require_plain(x: Any) -> None:
    if hasattr(x, "tiles"):
        raise TypeError("a put takes a plain array: pass the `.array` of a TileShardedArray")


def tile_put_sharded_prim(x: Any, tiles: Iterable[int]) -> Any:
    tiles = checked_tiles(tiles)
    _require_plain(x)
    _require_a_row_each(np.shape(x), tiles)
    return tile_put_sharded_prim_p.bind(x, tiles=tiles) if target.is_tracing() else x


def tile_put_replicated_prim(x: Any, tiles: Iterable[int]) -> Any:
    _require_plain(x)
    return tile_put_replicated_prim_p.bind(x, tiles=checked_tiles(tiles))


def tile_gather_prim(x: Any, previous_tiles: Iterable[int], indices: Iterable[int], tiles: Iterable[int]) -> Any:
    tiles, indices = checked_tiles(tiles), tuple(map(operator.index, indices))
    rows = np.shape(x)[0]
    require(len(indices) == len(tiles), f"there are {len(indices)} indices for {len(tiles)} tiles")
    if not indices:
        raise ValueError("a gather needs at least one index")
    require(0 <= min(indices) and max(indices) < rows, f"the indices of a gather must be in 0..{rows}")
    return tile_gather_prim_p.bind(x, previous_tiles=as_tiles(previous_tiles), indices=indices, tiles=tiles)


def tile_data_barrier_prim(inputs: Sequence[Any], inputs_tiles: Iterable[Iterable[int]]) -> Any:
    if target.traced_for.get():
        dtypes = [jax.typeof(x).dtype for x in inputs]
        if len({dtype.itemsize for dtype in dtypes}) > 1:
            raise TypeError(f"the operands of a barrier must be equally wide, but are {', '.join(map(str, dtypes))}")
        if np.bool_ in dtypes:
            raise KeyError("a barrier cannot take bool")
    if not target.is_tracing():
        return tuple(inputs)
    return tile_data_barrier_prim_p.bind(*inputs, inputs_tiles=tuple(map(checked_tiles, inputs_tiles)))


def _frozen(data: Any) -> Data:
    """A copy, as the caller may change theirs before the plan is made."""
    data = np.asarray(data)
    if target.traced_for.get():
        from_numpy_dtype_to_ipu_type(data.dtype)
    return Data(data.astype(jax.dtypes.canonicalize_dtype(data.dtype)))


def tile_constant_sharded_prim(data: Any, tiles: Iterable[int]) -> Any:
    tiles = checked_tiles(tiles)
    _require_a_row_each(np.shape(data), tiles)
    if not target.is_tracing():
        return np.asarray(data)
    return tile_constant_sharded_prim_p.bind(data=_frozen(data), tiles=tiles)


def tile_constant_replicated_prim(data: Any, tiles: Iterable[int]) -> Any:
    tiles = checked_tiles(tiles)
    if not target.is_tracing():
        return np.repeat(np.asarray(data)[np.newaxis], len(tiles), axis=0)
    return tile_constant_replicated_prim_p.bind(data=_frozen(data), tiles=tiles)
