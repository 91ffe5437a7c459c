"""Arrays with one row on each of a list of tiles."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.core import ShapedArray

from ..._jax.primitives import Tiles
from . import tile_array_primitives as plain

Key = int | slice | tuple[int | slice, ...]

_WHOLE = slice(None)


def _is_index(key: object) -> bool:
    return isinstance(key, int | np.integer)


def check_tile_array_multi_slice(slices: Sequence[int | slice], shape: Sequence[int]) -> bool:
    """Returns True if the slices keep each tile's row contiguous, and raises `ValueError` if not.

    >>> check_tile_array_multi_slice((slice(None), slice(0, 2)), (4, 8))
    True
    """

    def refuse(reason: str) -> ValueError:
        return ValueError(f"cannot slice a tile array of shape {tuple(shape)} with {slices}: {reason}")

    if not all(_is_index(key) or isinstance(key, slice) for key in slices):
        raise refuse("each key must be an integer or a slice")
    if len(slices) > len(shape):
        raise refuse("there are too many keys")
    if any(isinstance(key, slice) and key.step not in (None, 1) for key in slices[1:]):
        raise refuse("only axis 0 can have a step")
    last_cut = max((axis for axis, key in enumerate(slices) if shape[axis] > 1 and key != _WHOLE), default=0)
    if not all(map(_is_index, slices[1:last_cut])):
        raise refuse("the rows would not be contiguous")
    return True


def _sliced(array: Any, keys: tuple[Any, ...]) -> Any:
    """`array[keys]`, which JAX traces ten times as slowly, and where it would clamp an index that is out of range."""
    keys += (_WHOLE,) * (array.ndim - len(keys))
    picks = [range(length)[key] for length, key in zip(array.shape, keys, strict=True)]
    ranges = [pick if isinstance(pick, range) else range(pick, pick + 1) for pick in picks]
    if not isinstance(array, jax.core.Tracer) or not all(ranges) or ranges[0].step < 0:
        return array[keys]
    part = lax.slice(array, [r.start for r in ranges], [r[-1] + 1 for r in ranges], [r.step for r in ranges])
    return lax.reshape(part, [len(pick) for pick in picks if isinstance(pick, range)])


@jax.tree_util.register_pytree_node_class
@dataclass(frozen=True)
class TileShardedArray:
    """An array whose row `t` is on `tiles[t]`. Making one moves nothing; a put does.

    As a pytree its leaf is `array`, and its tiles are static.
    """

    array: Any
    tiles: Tiles

    def __post_init__(self) -> None:
        object.__setattr__(self, "tiles", plain.as_tiles(self.tiles))
        if np.shape(self.array)[:1] != (len(self.tiles),):
            raise ValueError(f"an array of shape {np.shape(self.array)} has no row for each of {len(self.tiles)} tiles")

    def tree_flatten(self) -> tuple[tuple[Any], Tiles]:
        return (self.array,), self.tiles

    @classmethod
    def tree_unflatten(cls, tiles: Tiles, leaves: Sequence[Any]) -> Self:
        """It checks nothing, as JAX also rebuilds pytrees around placeholders."""
        result = object.__new__(cls)
        result.__dict__.update(array=leaves[0], tiles=tiles)
        return result

    @property
    def dtype(self) -> Any:
        return self.array.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def aval(self) -> ShapedArray:
        return ShapedArray(self.shape, jax.dtypes.canonicalize_dtype(self.dtype))

    @property
    def num_tiles(self) -> int:
        return len(self.tiles)

    @property
    def tile_shape(self) -> tuple[int, ...]:
        return self.shape[1:]

    @property
    def tile_aval(self) -> ShapedArray:
        return ShapedArray(self.tile_shape, jax.dtypes.canonicalize_dtype(self.dtype))

    @property
    def device_array(self) -> Any:
        return self.array

    def reshape(self, shape: Sequence[int]) -> Self:
        """A view with another shape, whose axis 0 is still that of the tiles.

        >>> rows = TileShardedArray(np.ones((2, 6, 1)), (0, 1))
        >>> rows.reshape((2, 3, 2)).shape
        (2, 3, 2)
        """
        if not shape or shape[0] not in (-1, self.num_tiles):
            raise ValueError(f"axis 0 of {tuple(shape)} must be -1 or the number of tiles, {self.num_tiles}")
        return self.tile_reshape(shape[1:])

    def tile_reshape(self, shape: Sequence[int]) -> Self:
        """A view in which each tile's row has this shape.

        >>> rows = TileShardedArray(np.ones((2, 6, 1)), (0, 1))
        >>> rows.tile_reshape((3, 2)).shape
        (2, 3, 2)
        """
        return type(self)(self.array.reshape((self.num_tiles, *shape)), self.tiles)

    def squeeze(self) -> Self:
        """A view without the axes of length 1, except that of the tiles.

        >>> rows = TileShardedArray(np.ones((2, 6, 1)), (0, 1))
        >>> rows.squeeze().shape
        (2, 6)
        """
        return self.tile_reshape([length for length in self.tile_shape if length != 1])

    @classmethod
    def concatenate(cls, arrays: Sequence["TileShardedArray"]) -> Self:
        """The rows of several arrays, each on the tile where it was.

        >>> parts = [TileShardedArray(np.ones((1, 4)), (tile,)) for tile in (3, 7)]
        >>> TileShardedArray.concatenate(parts).tiles
        (3, 7)
        """
        tiles = tuple(tile for part in arrays for tile in part.tiles)
        return cls(jnp.concatenate([part.array for part in arrays]), tiles)

    def __len__(self) -> int:
        return self.num_tiles

    def __iter__(self) -> Iterator[Self]:
        return (self[row] for row in range(self.num_tiles))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.array(self.array, dtype=dtype, copy=copy)

    def __getitem__(self, key: Key) -> Self:
        """An integer `k` on axis 0 means `k:k+1`, so the axis stays."""
        keys: tuple[Any, ...] = (key if isinstance(key, tuple) else (key,)) or (_WHOLE,)
        check_tile_array_multi_slice(keys, self.shape)
        rows = slice(keys[0], keys[0] + 1) if _is_index(keys[0]) else keys[0]
        return type(self)(_sliced(self.array, (rows, *keys[1:])), self.tiles[rows])


def tile_put_sharded(array: Any, tiles: Iterable[int]) -> TileShardedArray:
    """A copy with row `t` on `tiles[t]`.

    >>> quartile.jit(lambda x: tile_put_sharded(x, [3, 5]))(np.ones((2, 4), np.float32)).tiles
    (3, 5)
    """
    tiles = plain.as_tiles(tiles)
    return TileShardedArray(plain.tile_put_sharded_prim(array, tiles), tiles)


def tile_put_replicated(array: Any, tiles: Iterable[int]) -> TileShardedArray:
    """A whole copy on each tile, along a new axis 0.

    >>> quartile.jit(lambda x: tile_put_replicated(x, [0, 1]).array)(np.int32([7, 8])).tolist()
    [[7, 8], [7, 8]]
    """
    tiles = plain.as_tiles(tiles)
    return TileShardedArray(plain.tile_put_replicated_prim(array, tiles), tiles)


def tile_constant_sharded(data: Any, tiles: Iterable[int]) -> TileShardedArray:
    """NumPy data that is loaded once and stays, with row `t` on `tiles[t]`.

    >>> quartile.jit(lambda: tile_constant_sharded(np.int32([[1], [2]]), [0, 1]).array)().tolist()
    [[1], [2]]
    """
    tiles = plain.as_tiles(tiles)
    return TileShardedArray(plain.tile_constant_sharded_prim(data, tiles), tiles)


def tile_constant_replicated(data: Any, tiles: Iterable[int]) -> TileShardedArray:
    """NumPy data that is loaded once and stays, with a copy on each tile.

    >>> quartile.jit(lambda: tile_constant_replicated(np.int32([1, 2]), [0, 1]).array)().tolist()
    [[1, 2], [1, 2]]
    """
    tiles = plain.as_tiles(tiles)
    return TileShardedArray(plain.tile_constant_replicated_prim(data, tiles), tiles)


def tile_gather(arr: Any, indices: Iterable[int], tiles: Iterable[int], copy: bool = False) -> TileShardedArray:
    """Row `indices[t]` on `tiles[t]`. Without `copy`, a row that is there already is shared.

    >>> swap = quartile.jit(lambda x: tile_gather(tile_put_sharded(x, [0, 1]), [1, 0], [0, 1]))
    >>> swap(np.int32([[1], [2]])).array.tolist()
    [[2], [1]]
    """
    tiles = plain.as_tiles(tiles)
    is_sharded = isinstance(arr, TileShardedArray)
    array = arr.array if is_sharded else arr
    previous_tiles = arr.tiles if is_sharded and not copy else (-1,) * len(array)
    return TileShardedArray(plain.tile_gather_prim(array, previous_tiles, indices, tiles), tiles)


def tile_data_barrier(*args: TileShardedArray) -> Any:
    """The same arrays, once the tiles of all of them are ready. A single one comes back bare.

    >>> both = quartile.jit(lambda x: tile_data_barrier(tile_put_sharded(x, [0]), tile_put_sharded(x, [5])))
    >>> [rows.tiles for rows in both(np.int32([[1]]))]
    [(0,), (5,)]
    """
    if not all(isinstance(arg, TileShardedArray) for arg in args):
        raise AssertionError("the operands of a barrier must be TileShardedArrays")
    if len(args) < 2:
        return args[0] if args else ()
    arrays = plain.tile_data_barrier_prim([arg.array for arg in args], [arg.tiles for arg in args])
    return tuple(TileShardedArray(array, arg.tiles) for array, arg in zip(arrays, args, strict=True))


tile_barrier = tile_data_barrier
