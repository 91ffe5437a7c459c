"""The tiles' cycle counters."""

from typing import Any

import numpy as np

from ._translations import BuiltIn, define_built_in
from .tile_array import TileShardedArray, tile_data_barrier
from .tile_interpreter import tile_map


def _with_no_count(data: Any) -> tuple[Any, Any]:
    return data, np.zeros(2, np.uint32)


hw_cycle_count_p = define_built_in("hw_cycle_count", BuiltIn(in_jax=_with_no_count), several=True, inouts=1)


def ipu_cycle_count(*args: TileShardedArray, sync: bool = False) -> tuple[TileShardedArray, ...]:
    """Returns the operands, and then the low and high words of the clock on the first one's tiles once all are ready.

    >>> timed = quartile.jit(lambda x: ipu_cycle_count(tile_put_sharded(x, [0, 1])))
    >>> rows, clocks = timed(np.ones((2, 4), np.float32))
    >>> clocks.shape
    (2, 2)
    """
    first, *others = tile_data_barrier(*args) if len(args) > 1 else args
    first, counts = tile_map(hw_cycle_count_p, first, sync=sync)
    return first, *others, counts


ipu_hw_cycle_count = ipu_cycle_count


def ipu_cycle_count_overhead() -> int:
    """The cycles between two counts with nothing between them.

    >>> ipu_cycle_count_overhead()
    45
    """
    return 45
