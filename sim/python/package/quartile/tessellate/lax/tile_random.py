"""The tiles' random number generators. On each tile, draws and seeds take effect in the order of the calls."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from jax.core import ShapedArray

from ..core import TileShardedArray, tile_map
from ..core._translations import BuiltIn, Settings, define_built_in


def _drawn_type(*, size: int, dtype: Any, **numbers: Any) -> Settings:
    return Settings(ShapedArray((size,), np.dtype(dtype)), numbers)


ipu_random_uniform_p = define_built_in("ipu_random_uniform", BuiltIn(_drawn_type))
ipu_random_normal_p = define_built_in("ipu_random_normal", BuiltIn(_drawn_type))
ipu_get_hw_seeds_p = define_built_in("ipu_get_hw_seeds", BuiltIn())
ipu_set_hw_seeds_p = define_built_in("ipu_set_hw_seeds", BuiltIn(), inouts=1)


def tile_random_uniform(
    tiles: Iterable[int], size: int, dtype: Any, offset: float = 0.0, scale: float = 1.0
) -> TileShardedArray:
    """Floats are uniform over `offset ± scale / 2`, and int32 over the `scale` values from `offset`.

    >>> draws = quartile.jit(lambda: tile_random_uniform([0], 100, np.int32, offset=1, scale=6))()
    >>> np.unique(draws.array).tolist()
    [1, 2, 3, 4, 5, 6]
    """
    drawn: TileShardedArray = tile_map(
        ipu_random_uniform_p, tiles=tiles, size=size, dtype=dtype, offset=offset, scale=scale
    )
    return drawn


def tile_random_normal(
    tiles: Iterable[int], size: int, dtype: Any, mean: float = 0.0, stddev: float = 1.0
) -> TileShardedArray:
    """Normally distributed values, from each tile's own generators.

    >>> quartile.jit(lambda: tile_random_normal([0, 1], 100, np.float32))().shape
    (2, 100)
    """
    drawn: TileShardedArray = tile_map(
        ipu_random_normal_p, tiles=tiles, size=size, dtype=dtype, mean=mean, stddev=stddev
    )
    return drawn


def tile_get_hw_seeds(tiles: Iterable[int]) -> TileShardedArray:
    """The state of each worker's generator, as `uint32[6, 4]` on each tile.

    >>> quartile.jit(lambda: tile_get_hw_seeds([0, 1]))().shape
    (2, 6, 4)
    """
    seeds: TileShardedArray = tile_map(ipu_get_hw_seeds_p, tiles=tiles)
    return seeds


def tile_set_hw_seeds(seeds: TileShardedArray) -> TileShardedArray:
    """Sets that state, and returns the seeds.

    >>> seeds = np.ones((1, 6, 4), np.uint32)
    >>> quartile.jit(lambda seeds: tile_set_hw_seeds(tile_put_sharded(seeds, [0])))(seeds).tiles
    (0,)
    """
    same: TileShardedArray = tile_map(ipu_set_hw_seeds_p, seeds)
    return same
