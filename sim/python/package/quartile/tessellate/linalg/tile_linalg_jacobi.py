"""Jacobi's eigenvalue method. Each tile holds two columns, and the columns meet in a round-robin tournament."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from .._limits import require
from ..core import (
    TileShardedArray,
    tile_constant_sharded,
    tile_data_barrier,
    tile_gather,
    tile_map,
    tile_put_replicated,
    tile_put_sharded,
)
from ..core._translations import BuiltIn, define_built_in
from ..lax import tile_fill
from ._matrices import diagonal, even_size

jacobi_sym_schur2_p = define_built_in("jacobi_sym_schur2", BuiltIn())
jacobi_update_first_step_p = define_built_in("jacobi_update_first_step", BuiltIn(), several=True)
jacobi_update_second_step_p = define_built_in("jacobi_update_second_step", BuiltIn(), several=True, inouts=1)
jacobi_update_eigenvectors_p = define_built_in("jacobi_update_eigenvectors", BuiltIn(), several=True)

# The words before a column's entries: its index, twice.
_HEADER = 2
_LARGEST = 1024

_Pairs = tuple[TileShardedArray, TileShardedArray]


def jacobi_initial_rotation_set(N: int) -> NDArray[np.uint32]:
    """The pair of columns on each tile in the first round."""
    return np.arange(N, dtype=np.uint32).reshape(-1, 2)


def jacobi_next_rotation_set(rot: NDArray[Any]) -> NDArray[Any]:
    """The pairs of the next round: the first column stays, and all the others move one seat."""
    if len(rot) == 1:
        return rot.copy()
    p, q = rot[:, 0], rot[:, 1]
    next_p = np.concatenate([p[:1], q[:1], p[1:-1]])
    next_q = np.concatenate([q[1:], p[-1:]])
    return np.stack([next_p, next_q], axis=1)


def tile_sharded_pq_columns(pcols: Any, qcols: Any, tiles: Sequence[int]) -> _Pairs:
    """Puts columns `2i` and `2i + 1` on tile `i` of the list, each behind the bits of its index."""

    def put(columns: Any, indices: NDArray[np.uint32]) -> TileShardedArray:
        headers = np.repeat(indices[:, np.newaxis], _HEADER, axis=1).view(np.float32)
        return tile_put_sharded(lax.concatenate([tile_constant_sharded(headers, tiles).array, columns], 1), tiles)

    indices = jacobi_initial_rotation_set(2 * len(tiles))
    return put(pcols, indices[:, 0]), put(qcols, indices[:, 1])


def _next_round(pairs: _Pairs) -> _Pairs:
    tiles = pairs[0].tiles
    both = TileShardedArray.concatenate(pairs)
    rows = jacobi_next_rotation_set(np.arange(len(both)).reshape(2, -1).T)
    return tile_gather(both, rows[:, 0], tiles), tile_gather(both, rows[:, 1], tiles)


def _round(_: Any, state: tuple[_Pairs, _Pairs]) -> tuple[_Pairs, _Pairs]:
    matrix, vectors = state
    p, q, vp, vq = tile_data_barrier(*_next_round(matrix), *_next_round(vectors))
    own = tile_constant_sharded(np.arange(len(p), dtype=np.uint32), p.tiles)
    indices, rotation, p, q = tile_map(jacobi_update_first_step_p, p, q)

    padding, indices, rotation = tile_data_barrier(tile_fill((2,), 0, np.uint32, (0,)), indices, rotation)
    all_indices = tile_put_replicated(TileShardedArray.concatenate([indices, padding]).array, p.tiles)
    all_rotations = tile_put_replicated(rotation.array, p.tiles)
    same_rotation = tile_put_sharded(rotation.array, vp.tiles)
    all_rotations, same_rotation, all_indices = tile_data_barrier(all_rotations, same_rotation, all_indices)

    # A single pair has no other's rotation to apply.
    if len(p) > 1:
        _, p, q = tile_map(jacobi_update_second_step_p, all_rotations, all_indices, own, p, q)
    return (p, q), tile_map(jacobi_update_eigenvectors_p, same_rotation, vp, vq)


def _unpaired(pairs: _Pairs) -> Any:
    """A whole sweep brings each column back to its first place."""
    size = 2 * len(pairs[0])
    return lax.concatenate([columns[:, _HEADER:].array for columns in pairs], 1).reshape(size, size)


def ipu_jacobi_eigh(x: Any, num_iters: Any = 1) -> tuple[Any, Any]:
    """After this many sweeps: a matrix with the eigenvalues on its diagonal, and one with the vectors as its rows."""
    size = even_size(x)
    require(size <= _LARGEST, f"the matrix can have at most {_LARGEST} rows, not {size}")
    identity = np.identity(size, np.float32)
    half = size // 2
    even, odd = (lax.slice_in_dim(x, first, size, stride=2) for first in (0, 1))
    matrix = tile_sharded_pq_columns(even, odd, range(1, 1 + half))
    vectors = tile_sharded_pq_columns(identity[0::2], identity[1::2], range(1 + half, 1 + size))

    def sweep(_: Any, state: Any) -> Any:
        return lax.fori_loop(0, size - 1, _round, state)

    matrix, vectors = lax.fori_loop(0, num_iters, sweep, (matrix, vectors))
    return _unpaired(matrix), _unpaired(vectors)


def ipu_eigh(
    x: Any, *, lower: bool = True, symmetrize_input: bool = False, sort_eigenvalues: bool = True, num_iters: Any = 1
) -> tuple[Any, Any]:
    """The eigenvectors of a symmetric matrix, as columns, and then its eigenvalues.

    Both triangles are read, whatever `lower` is. One sweep does not converge; 6 to 10 usually do.

    >>> vectors, values = quartile.jit(ipu_eigh)(np.float32([[2, 1], [1, 2]]))
    >>> sorted(round(value, 4) for value in values.tolist())
    [1.0, 3.0]
    """
    require(not symmetrize_input, "`symmetrize_input` is not supported")
    matrix, vectors = ipu_jacobi_eigh(x, num_iters)
    values = diagonal(matrix)
    if sort_eigenvalues:
        order = jnp.argsort(values)
        values, vectors = values[order], vectors[order]
    return vectors.T, values
