from functools import partial

import numpy as np
import pytest

import quartile
from quartile.tessellate.linalg import ipu_eigh, ipu_hessenberg, ipu_qr, tile_linalg_hessenberg, tile_linalg_jacobi

close = partial(np.testing.assert_allclose, atol=1e-4)
on_tiles = partial(quartile.jit, host="error")


def matrix(size):
    return np.random.default_rng(size).normal(size=(size, size)).astype(np.float32)


@pytest.mark.parametrize("size", [2, 10])
def test_qr(size):
    x = matrix(size)
    q, rt = on_tiles(ipu_qr)(x, np.sign(np.diag(x)))
    assert q.tiles + rt.tiles == tuple(range(2 * size))
    q, r = np.asarray(q), np.asarray(rt).T
    close(q @ r, x)
    close(q.T @ q, np.eye(size))
    close(np.tril(r, -1), 0)


@pytest.mark.parametrize("size", [2, 4, 10])
def test_hessenberg_also_with_zeros_on_the_diagonal(size):
    x = matrix(size) * (1 - np.eye(size, dtype=np.float32))
    q, h = map(np.asarray, on_tiles(ipu_hessenberg)(x))
    close(q @ h @ q.T, x)
    close(q.T @ q, np.eye(size))
    close(np.tril(h, -2), 0)


def test_large_matrices_share_their_tiles():
    x = np.zeros((1474, 1474), np.float32)
    q, r, _ = tile_linalg_hessenberg.ipu_hessenberg_shard_inputs(x, x[0])
    assert q.tiles == r.tiles == (0, 0, 1, 1, *range(2, 1472))


@pytest.mark.parametrize("size", [4, 10])
def test_eigh_needs_no_host(size):
    x = matrix(size) + matrix(size).T
    eigh = quartile.jit(ipu_eigh, static_argnames="sort_eigenvalues", host="error")
    vectors, values = eigh(x, num_iters=7)
    close(values, np.linalg.eigvalsh(x))
    close(x @ vectors, vectors * values)
    close(np.sort(eigh(x, num_iters=7, sort_eigenvalues=False)[1]), values)


def test_every_pair_of_columns_meets_once_in_a_sweep():
    rounds = [tile_linalg_jacobi.jacobi_initial_rotation_set(8)]
    for _ in range(7):
        rounds.append(tile_linalg_jacobi.jacobi_next_rotation_set(rounds[-1]))
    assert rounds[1].tolist() == [[0, 3], [1, 5], [2, 7], [4, 6]] and np.array_equal(rounds[0], rounds[7])
    assert len({frozenset(pair) for pairs in rounds for pair in pairs.tolist()}) == 28


def test_an_odd_size_is_refused():
    with pytest.raises(AssertionError, match="even size"):
        on_tiles(ipu_hessenberg)(matrix(3))
