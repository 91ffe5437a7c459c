"""QR by Householder reflections, with a row of Q and a column of R on each tile."""

from typing import Any

import numpy as np
from jax import lax

from .._limits import require
from ..core import TileShardedArray, tile_map, tile_put_replicated, tile_put_sharded
from ..core import make_ipu_vector1d_worker_offsets as make_ipu_vector1d_worker_offsets
from ..core._translations import BuiltIn, define_built_in, keywords_as_numbers
from ._matrices import even_size

dot_product1d_p = define_built_in("dot_product1d", BuiltIn())
qr_correction_vector_p = define_built_in("qr_correction_vector", BuiltIn(keywords_as_numbers), several=True)
qr_householder_row_update_p = define_built_in("qr_householder_row_update", BuiltIn(keywords_as_numbers), inouts=1)


def dot_products(a: TileShardedArray, b: TileShardedArray) -> TileShardedArray:
    """That of the two vectors on each tile."""
    sums: TileShardedArray = tile_map(lax.reduce_sum_p, tile_map(dot_product1d_p, a, b), axes=(0,))
    return sums


def ipu_qr_shard_inputs(x: Any, xsdiag: Any) -> tuple[TileShardedArray, TileShardedArray, TileShardedArray]:
    """The identity on the first N tiles; the columns of `x`, and all of `xsdiag`, on each of the next N."""
    size = even_size(x)
    require(np.shape(xsdiag) == (size,), f"there must be {size} signs, not an array of shape {np.shape(xsdiag)}")
    r_tiles = range(size, 2 * size)
    Q = tile_put_sharded(np.identity(size, np.float32), range(size))
    return Q, tile_put_sharded(x.T, r_tiles), tile_put_replicated(xsdiag, r_tiles)


def ipu_qr_iterations(
    Q: TileShardedArray, RT: TileShardedArray, sdiag_full: TileShardedArray
) -> tuple[TileShardedArray, TileShardedArray]:
    for column in range(len(Q) - 1):
        v, scale = tile_map(qr_correction_vector_p, RT[column], sdiag_full[column], col_idx=column)
        # v is zero before its column, and the vertices work on pairs.
        start = column - column % 2
        v, scale = lax.squeeze(v.array, (0,)), lax.squeeze(scale.array, (0,))
        q_v, r_v = (tile_put_replicated(v, rows.tiles) for rows in (Q, RT))
        q_scale, r_scale = (tile_put_replicated(scale, rows.tiles) for rows in (Q, RT))
        RT = _reflect(RT, r_v[:, start:], r_scale, start)
        Q = _reflect(Q, q_v[:, start:], q_scale, start)
    return Q, RT


def _reflect(rows: TileShardedArray, v: TileShardedArray, scale: TileShardedArray, start: int) -> TileShardedArray:
    overlap = dot_products(v, rows[:, start:])
    reflected: TileShardedArray = tile_map(qr_householder_row_update_p, rows, v, overlap, scale, start_idx=start)
    return reflected


def ipu_qr(x: Any, xsdiag: Any) -> tuple[TileShardedArray, TileShardedArray]:
    """Q and the transpose of R. `xsdiag` has the signs of the diagonal of `x`.

    >>> x = np.random.default_rng(0).normal(size=(8, 8)).astype(np.float32)
    >>> q, r_transposed = (part.array for part in quartile.jit(ipu_qr)(x, np.sign(np.diag(x))))
    >>> np.allclose(q @ r_transposed.T, x, atol=1e-4)
    True
    """
    return ipu_qr_iterations(*ipu_qr_shard_inputs(x, xsdiag))
