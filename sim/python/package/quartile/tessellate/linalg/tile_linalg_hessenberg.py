"""Reduction to upper Hessenberg form, by Householder reflections from both sides."""

from typing import Any

import numpy as np
from jax import lax

from ..core import (
    TileShardedArray,
    make_num_elements_per_worker,
    tile_constant_replicated,
    tile_data_barrier,
    tile_map,
    tile_put_replicated,
    tile_put_sharded,
)
from ..core._translations import BuiltIn, define_built_in
from ..lax.tile_lax_gather import whole_rows
from ._matrices import diagonal, even_size
from .tile_linalg_qr import dot_products

hessenberg_correction_vector_p = define_built_in("hessenberg_correction_vector", BuiltIn(), several=True)
hessenberg_householder_row_update_p = define_built_in("hessenberg_householder_row_update", BuiltIn(), inouts=1)

_TILES = 1472
# Each reflection is worked out on this tile.
_MIDDLE = (_TILES // 2,)

_Pair = tuple[TileShardedArray, TileShardedArray]


def ipu_hessenberg_shard_inputs(x: Any, xsdiag: Any) -> tuple[TileShardedArray, TileShardedArray, TileShardedArray]:
    """The identity, the rows of `x`, and all of `xsdiag` beside each of those."""
    size = even_size(x)
    q_tiles = np.repeat(np.arange(_TILES), make_num_elements_per_worker(size, _TILES))
    r_tiles = q_tiles + size if 2 * size <= _TILES else q_tiles
    Q = tile_put_sharded(np.identity(size, np.float32), q_tiles)
    return Q, tile_put_sharded(x, r_tiles), tile_put_replicated(xsdiag, r_tiles)


def _column(rows: TileShardedArray, index: TileShardedArray) -> TileShardedArray:
    mode = lax.GatherScatterMode.PROMISE_IN_BOUNDS
    picked = tile_map(lax.gather_p, rows, index, dimension_numbers=whole_rows(1), slice_sizes=(1,), mode=mode)
    return tile_put_replicated(picked.array, _MIDDLE)


def _transposed(rows: TileShardedArray) -> TileShardedArray:
    return tile_put_sharded(rows.array.T, rows.tiles)


def _reflect(rows: TileShardedArray, v: TileShardedArray, scale: TileShardedArray) -> TileShardedArray:
    start = tile_constant_replicated(np.int32(0), rows.tiles)
    overlap = dot_products(v, rows)
    reflected: TileShardedArray = tile_map(hessenberg_householder_row_update_p, rows, v, overlap, scale, start)
    return reflected


def ipu_hessenberg_iterations(Q: TileShardedArray, R: TileShardedArray, sdiag_full: TileShardedArray) -> _Pair:
    def clear_column(column: Any, matrices: _Pair) -> _Pair:
        Q, R = matrices
        index = tile_put_replicated(column.astype(np.uint32).reshape(1, 1), R.tiles)
        pivot = tile_put_replicated(column + 1, _MIDDLE)
        v, scale = tile_map(hessenberg_correction_vector_p, _column(R, index), _column(sdiag_full, index), pivot)
        q_v, r_v = (tile_put_replicated(v.array, rows.tiles) for rows in (Q, R))
        q_scale, r_scale = (tile_put_replicated(scale.array, rows.tiles) for rows in (Q, R))
        columns, Q = tile_data_barrier(_reflect(_transposed(R), r_v, r_scale), _reflect(Q, q_v, q_scale))
        return Q, _reflect(_transposed(columns), r_v, r_scale)

    matrices: _Pair = lax.fori_loop(np.int32(0), np.int32(len(Q) - 2), clear_column, (Q, R))
    return matrices


def _signs_of_diagonal(x: Any) -> Any:
    """Zero counts as positive: with a sign of zero, the reflection would not clear its column."""
    signs = tile_map(lax.sign_p, tile_put_replicated(diagonal(x), _MIDDLE))
    half = tile_constant_replicated(np.full(signs.tile_shape, 0.5, np.float32), _MIDDLE)
    return tile_map(lax.sign_p, tile_map(lax.add_p, signs, half)).array[0]


def ipu_hessenberg(x: Any) -> _Pair:
    """An orthogonal Q and an upper Hessenberg H, with `x = Q @ H @ Q.T`.

    >>> x = np.random.default_rng(0).normal(size=(8, 8)).astype(np.float32)
    >>> q, h = (part.array for part in quartile.jit(ipu_hessenberg)(x))
    >>> np.allclose(q @ h @ q.T, x, atol=1e-4)
    True
    """
    even_size(x)
    return ipu_hessenberg_iterations(*ipu_hessenberg_shard_inputs(x, _signs_of_diagonal(x)))
