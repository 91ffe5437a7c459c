"""TessellateIPU's API, under its own names and module paths."""

from .. import _jax  # noqa: F401  # isort: skip  (first, as it says what to install if JAX is missing)
from . import core, lax, lib, linalg, utils
from ._version import __version__ as __version__
from .core import (
    TileShardedArray,
    create_ipu_tile_primitive,
    declare_ipu_tile_primitive,
    ipu_cycle_count,
    tile_constant_replicated,
    tile_constant_sharded,
    tile_data_barrier,
    tile_gather,
    tile_map,
    tile_put_replicated,
    tile_put_sharded,
)
from .utils import IpuDevice, IpuTargetType, is_ipu_model

__all__ = [
    "IpuDevice",
    "IpuTargetType",
    "TileShardedArray",
    "core",
    "create_ipu_tile_primitive",
    "declare_ipu_tile_primitive",
    "ipu_cycle_count",
    "is_ipu_model",
    "lax",
    "lib",
    "linalg",
    "tile_constant_replicated",
    "tile_constant_sharded",
    "tile_data_barrier",
    "tile_gather",
    "tile_map",
    "tile_put_replicated",
    "tile_put_sharded",
    "utils",
]
