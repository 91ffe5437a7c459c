"""Puts, gathers, barriers, constants and slices: on the simulator, on the CPU, and with no jit."""

import jax
import numpy as np
import pytest

import quartile
from quartile import tessellate as ts
from quartile.tessellate import TileShardedArray

X = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
TILES = (7, 2, 1471)

everywhere = pytest.mark.parametrize("jit", [quartile.jit, jax.jit, lambda f: f], ids=["ipu", "cpu", "eager"])


def assert_holds(array, values, tiles):
    assert isinstance(array, TileShardedArray) and array.tiles == tuple(tiles)
    np.testing.assert_array_equal(np.asarray(array), values, strict=True)


@everywhere
def test_placement(jit):
    def place(x):
        rows = ts.tile_put_sharded(x, np.array(TILES))
        moved, same = ts.tile_data_barrier(ts.tile_gather(rows, [2, 2], (0, 1471)), rows)
        constants = ts.tile_constant_sharded(X, TILES), ts.tile_constant_replicated(X[0], [5])
        return moved, same, ts.tile_put_replicated(x[0], range(2)), ts.tile_put_replicated(3, [9]), *constants

    moved, same, copies, number, sharded, replicated = jit(place)(X)
    assert_holds(moved, X[[2, 2]], (0, 1471))
    assert_holds(same, X, TILES)
    assert_holds(copies, X[[0, 0]], (0, 1))
    assert_holds(number, np.int32([3]), [9])
    assert_holds(sharded, X, TILES)
    assert_holds(replicated, X[:1], [5])


@everywhere
@pytest.mark.parametrize(
    ("key", "expected", "tiles"),
    [
        (1, X[1:2], [2]),
        (-1, X[:0], []),
        (np.s_[::-1], X[::-1], TILES[::-1]),
        (np.s_[::2, -1], X[::2, -1], TILES[::2]),
        (np.s_[1:99, 1:3], X[1:, 1:3], TILES[1:]),
        (np.s_[:, 1, 2:4], X[:, 1, 2:4], TILES),
    ],
)
def test_slices(jit, key, expected, tiles):
    assert_holds(jit(lambda x: ts.tile_put_sharded(x, TILES)[key])(X), expected, tiles)


@pytest.mark.parametrize("key", [..., [0, 1], np.s_[:, 0, 0, 0], np.s_[:, ::2], np.s_[:, :, 1], np.s_[:, 1:2, 2:4]])
def test_a_slice_must_leave_rows_contiguous(key):
    with pytest.raises(ValueError, match="cannot slice"):
        TileShardedArray(X, TILES)[key]


@everywhere
def test_shapes(jit):
    def reshape(x):
        rows = ts.tile_put_sharded(x, TILES)
        return rows.reshape((-1, 20)), rows[0, :1].squeeze(), TileShardedArray.concatenate([rows[2], rows[:1]])

    flat, squeezed, joined = jit(reshape)(X)
    assert_holds(flat, X.reshape(3, 20), TILES)
    assert_holds(squeezed, X[:1, 0], [7])
    assert_holds(joined, X[[2, 0]], [1471, 7])


def test_with_no_jit_nothing_is_copied():
    rows = ts.tile_put_sharded(X, TILES)
    assert rows.array is X and ts.tile_data_barrier(rows) is rows
    assert isinstance(ts.tile_constant_replicated(X, TILES).array, np.ndarray)
    assert (len(rows), rows.size, rows.tile_aval.shape, rows.aval.shape) == (3, 60, (4, 5), X.shape)
    assert [row.tiles for row in rows] == [(7,), (2,), (1471,)]


def test_a_gather_shares_a_row_that_stays_unless_asked_to_copy():
    def peak(copy):
        gather = quartile.jit(lambda x: ((rows := ts.tile_put_sharded(x, TILES)), ts.tile_gather(rows, [0], [7], copy)))
        return gather.report(X)["memory"]["peak_bytes"]

    assert (peak(False), peak(True)) == (80, 160)


def barrier_with(dtype):
    return lambda x: ts.tile_data_barrier(*(ts.tile_put_sharded(x.astype(d), TILES) for d in (np.uint8, dtype)))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: TileShardedArray(x, (0, 1)), ValueError),
        (lambda x: ts.tile_put_sharded(x, (0, 1)), AssertionError),
        (lambda x: ts.tile_put_sharded(x, (0, 1, 1472)), quartile.InvalidError),
        (lambda x: ts.tile_put_replicated(x, [-1]), quartile.InvalidError),
        (lambda x: ts.tile_put_sharded(ts.tile_put_sharded(x, TILES), TILES), TypeError),
        (lambda x: ts.tile_put_sharded(x, TILES).reshape((6, 10)), ValueError),
        (lambda x: ts.tile_put_sharded(x, TILES)[:, 4], IndexError),
        (lambda x: ts.tile_constant_replicated(np.ones(2), TILES), KeyError),
        (lambda x: ts.tile_gather(x, [3], [0]), AssertionError),
        (lambda x: ts.tile_gather(x, [], []), ValueError),
        (barrier_with(np.float16), TypeError),
        (barrier_with(np.bool_), KeyError),
    ],
)
def test_a_mistake_raises_at_its_own_call(call, error):
    with pytest.raises(error) as caught:
        quartile.jit(call)(X)
    assert "<lambda>" in [entry.name for entry in caught.traceback]
