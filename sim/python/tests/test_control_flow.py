"""Loops, branches, scalars and views stay on the tiles, and agree with JAX on the CPU."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import quartile
from quartile import tessellate as ts

TILES = (4, 1, 9)
X = np.arange(1, 13, dtype=np.float32).reshape(3, 4)


def put(x):
    return ts.tile_put_sharded(x, TILES)


def add(rows, scalar):
    return ts.tile_map(lax.add_p, rows, ts.tile_put_replicated(jnp.full(4, scalar, np.float32), TILES))


def agrees(function, *args, host="error"):
    """Returns the report of the run."""
    simulated = quartile.jit(function, host=host)
    got, expected = simulated(*args), jax.jit(function)(*args)
    assert jax.tree.structure(got) == jax.tree.structure(expected)
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        assert isinstance(ours, jax.Array) and (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    assert host != "error" or simulated.last_report["host"]["steps"] == 0
    return simulated.last_report


def runs(report, operation):
    return [step["runs"] for step in report["steps"] if step["title"].startswith(operation)]


@pytest.mark.parametrize(("start", "stop"), [(0, 0), (0, 1), (0, 5), (3, 6), (-2, 2)])
def test_a_loop_can_use_its_index(start, stop):
    agrees(lambda x: lax.fori_loop(start, stop, lambda i, rows: add(rows, (i * i) % 3 - i // 2), put(x)), X)


def test_a_loop_can_pick_by_its_index_and_one_out_of_range_takes_the_nearest_end():
    def loop(x, table):
        def step(i, rows):
            column = ts.tile_put_replicated(rows.array[i % 3], TILES)
            return add(ts.tile_map(lax.add_p, rows, column), table[i, 1 - i] + table[:, i][0])

        return lax.fori_loop(0, 6, step, put(x))

    agrees(loop, X, X.T / 7)


def test_a_loop_stays_a_loop_and_an_unused_index_costs_nothing():
    def loop(x):
        return lax.fori_loop(0, 10**6, lambda _, rows: ts.tile_map(lax.sqrt_p, rows), put(x))

    report = quartile.jit(loop).report(X)
    assert runs(report, "sqrt") == [10**6] and [tile["tile"] for tile in report["tiles"]] == sorted(TILES)


def test_loops_nest_and_take_traced_bounds():
    def nested(x, count):
        def outer(i, rows):
            return lax.fori_loop(i, count, lambda j, rows: add(rows, j), rows)

        return lax.fori_loop(0, 3, outer, put(x))

    assert max(runs(agrees(nested, X, 4), "tile_put_replicated")) == 4 + 3 + 2


def test_64_bit_indices_stay_on_the_tiles_too():
    with jax.enable_x64():
        agrees(lambda x: lax.fori_loop(2, 6, lambda i, rows: add(add(rows, i.astype("f4")), i < 4), put(x)), X)
        agrees(lambda x: lax.fori_loop(2, 6, lambda i, rows: add(rows, i * 2**40), put(x)), X, host="allow")


@pytest.mark.parametrize("reverse", [False, True])
def test_scan_slices_and_stacks(reverse):
    def scan(x, steps):
        def body(carried, step):
            rows, total = carried
            rows = ts.tile_map(lax.mul_p, add(rows, step["shift"]), put(step["factor"]))
            return (rows, total + step["shift"]), (rows.array[:, 0], total, 7)

        return lax.scan(body, (put(x), 0.0), steps, reverse=reverse)

    agrees(scan, X, {"shift": np.float32([1, 2, 3]), "factor": np.stack([X, 1 / X, X / 2])})


@pytest.mark.parametrize(("limit", "passes"), [(0.5, 0), (30, 5), (1e9, 10)])
def test_while_goes_by_a_value_on_a_tile(limit, passes):
    def grow(x, limit):
        def is_small(state):
            return (state[0].array[0, 0] < limit) & ~(state[1] >= 10)

        return lax.while_loop(is_small, lambda s: (ts.tile_map(lax.add_p, s[0], s[0]), s[1] + 1), (put(x), 0))

    report = agrees(grow, X, limit)
    assert report["cycles"]["exact"] and (passes == 0 or passes in runs(report, "add"))


@pytest.mark.parametrize("index", [-1, 0, 1, 2, 7])
def test_switch_and_cond(index):
    def choose(x, index):
        branches = [lambda rows: (rows, 1), lambda rows: (add(rows, 5), index), lambda rows: (put(X * 0), 2 * index)]
        rows, number = lax.switch(index, branches, put(x))
        return lax.cond(number > 1, lambda: ts.tile_map(lax.neg_p, rows), lambda: rows)

    agrees(choose, X, index)


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, n: (a**3, a**-2, n**0, 2.0**a, a**n, jnp.square(a), jax.nn.sigmoid(a), jax.nn.relu(-a)),
        lambda a, n: (jnp.round(a), jnp.floor(-a), jnp.clip(a, 0, 1), jnp.where(n > 2, a, -a), jnp.isfinite(a)),
        lambda a, n: (n & 6, n | 8, n ^ 5, ~n, n << 2, -n >> 1, -n // 2, -n % 4, n / 2, (n > 0) ^ (a > 0)),
        lambda a, n: (lax.select_n(n - 2, a, a + 1, a + 2), a.astype(np.float16), jnp.sum(a[None]), a.view(np.int32)),
    ],
)
def test_scalar_arithmetic(formula):
    agrees(formula, np.float32(2.5), 3)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: (x.T, x[1], x[::2, 1:], x[::-1, ::-1], x[None, :, None], x.reshape(2, 6, order="F")),
        lambda x: (jnp.stack([x, x], 1), jnp.split(x, [1], 1), jnp.unstack(x), jnp.tile(x, (2, 3))),
        lambda x: (jnp.concatenate([x, jnp.eye(4)]), jnp.broadcast_to(x, (2, 3, 4)), x.astype(np.int8), x[:0]),
        lambda x: (lax.stop_gradient(x), jnp.array(x), jax.checkpoint(lambda y: y)(x), x, x),
    ],
)
def test_views(view):
    agrees(lambda x: view(put(x).array), X)
