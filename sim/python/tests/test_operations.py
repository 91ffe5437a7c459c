"""Sorting, indexing and JAX's rarer primitives, against JAX on the CPU."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from jax import lax
from test_windows import agrees

import quartile

ODD_FLOATS = [np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, 1.5, -1.5, 1.5, 3.0]


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32", "uint32", "int8", "bool"])
@pytest.mark.parametrize("shape", [(1,), (0, 4), (7, 13), (3001,)])
def test_sorting_with_ties(dtype, shape, random):
    x = random.choice(ODD_FLOATS if "float" in dtype else [-2, 0, 1, 100], shape).astype(dtype)
    other = random.integers(0, 3, shape).astype(np.int16)

    def orders(x, other):
        top = lax.top_k(x, min(x.shape[-1], 6))
        return jnp.sort(x), jnp.argsort(x, 0, descending=True), lax.sort((other, x, -other), num_keys=2), top

    agrees(orders, x, other)


def test_what_is_made_of_sorting(random):
    x, edges = random.normal(size=(5, 1009)).astype(np.float32), np.float32([-1, -0.0, 0.5, 0.5, np.nan])
    x[0, :3] = np.nan, 0.5, 0.0
    agrees(lambda x: (jnp.median(x, 1), jnp.unique(x.round(), size=9), lax.approx_min_k(x[1:], 4)), x)
    for method in ("scan", "sort", "compare_all"):
        agrees(functools.partial(jnp.searchsorted, side="right", method=method), edges, x)


def test_each_of_a_batch_has_its_own_indices(random):
    x, indices = random.integers(0, 9, (2, 7, 5, 33)).astype(np.float32), random.integers(-9, 9, (2, 7, 11))
    agrees(lambda x, indices: jnp.take_along_axis(x, indices[:, :, None], 3), x, indices)
    update = jax.vmap(lambda x, indices: x.at[:, indices].add(x[0, 0, 0]), (1, 1), 2)
    agrees(update, x, indices)


def test_an_index_that_counts_the_rows_and_many_replacements(random):
    x, labels = random.integers(0, 9, (2, 600, 10)).astype(np.int32)
    rows = np.arange(600)
    agrees(
        lambda x, labels: (
            x[rows[:, None], labels - 9],
            x.at[rows, labels[:, 0] + 3].add(2),
            x[rows[:9], labels[:9, 0]],
        ),
        x,
        labels,
    )
    expected = np.zeros(50, np.int32)
    expected[labels.ravel() * 5] = np.arange(labels.size)
    replace = quartile.jit(lambda labels: jnp.zeros(50, np.int32).at[labels.ravel() * 5].set(jnp.arange(labels.size)))
    np.testing.assert_array_equal(replace(labels), expected)


def typed(dtype, *shape):
    return jax.ShapeDtypeStruct(shape, dtype)


FORMS = {
    "labels": (
        lambda x, labels: x[jnp.arange(len(x)), labels],
        lambda x, labels: (x * jax.nn.one_hot(labels, 10)).sum(1),
        [typed("float32", 65536, 10), typed("int32", 65536)],
    ),
    "segments": (
        lambda x, ids: jax.ops.segment_sum(x, ids, 100),
        lambda x, ids: jax.nn.one_hot(ids, 100).T @ x,
        [typed("float32", 100_000, 64), typed("int32", 100_000)],
    ),
    "marks": (
        lambda ids: jnp.zeros(1000).at[ids].set(1),
        lambda ids: jnp.zeros(1000).at[ids].max(1),
        [typed("int32", 100_000)],
    ),
    "pooling": (
        lambda x: lax.reduce_window(x, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"),
        lambda x: x.reshape(8, 28, 2, 28, 2, 64).max((2, 4)),
        [typed("float16", 8, 56, 56, 64)],
    ),
    "one tap": (
        lambda x, w: lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")),
        lambda x, w: x @ w[0, 0],
        [typed("float16", 8, 56, 56, 64), typed("float16", 1, 1, 64, 256)],
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_two_ways_to_write_it_cost_about_the_same(name):
    *forms, arguments = FORMS[name]
    cycles = [quartile.jit(form, host="error").report(*arguments)["cycles"]["total"] for form in forms]
    assert max(cycles) < 2.5 * min(cycles)


def test_bits(random):
    for dtype in ("int8", "uint16", "int32", "uint32"):
        x, y = random.integers(0, 2**32, (2, 9, 40)).astype(dtype) >> random.integers(0, 8, (2, 9, 40)).astype(dtype)
        folds = lax.reduce_and, lax.reduce_or, lax.reduce_xor
        agrees(lambda x, y: (lax.clz(x), lax.population_count(x), lax.mulhi(x, y)), x, y)
        agrees(lambda x, folds=folds: [fold(x[:3], (0,)) for fold in folds], x)
    words = random.integers(0, 2**31, (5, 4)).astype(np.int32)
    agrees(lambda x: (x.view(np.uint8), x.view(np.int16).view(np.uint32), lax.reduce_xor(x > 2**30, (1,))), words)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_bits_of_floats(dtype, random):
    x = np.concatenate([ODD_FLOATS, random.normal(size=500) * 10.0 ** random.uniform(-3, 3, 500)]).astype(dtype)
    agrees(lambda x: [lax.reduce_precision(x, *bits) for bits in [(4, 3), (8, 7), (2, 0), (8, 23)]], x)
    agrees(lambda x: lax.nextafter(x[4:], x[:-4]), x)


@pytest.mark.parametrize(
    ("ours", "exact", "limit"),
    [
        (lax.erf_inv, scipy.special.erfinv, 1),
        (lax.lgamma, scipy.special.gammaln, 40),
        (lax.digamma, scipy.special.psi, 40),
        (lax.cumlogsumexp, np.logaddexp.accumulate, 40),
    ],
)
def test_special_functions(ours, exact, limit, random):
    x = np.float32([1, *random.uniform(-limit, limit, 2000)])
    np.testing.assert_allclose(quartile.jit(ours, host="error")(x), exact(np.float64(x)), rtol=3e-5, atol=1e-5)


def test_collectives_over_a_vmaps_axis_and_a_loop_within_it():
    def each(x):
        counted = lax.while_loop(lambda n: n < x[0], lambda n: n + 2, 0)
        return lax.pmean(x, "i"), lax.pmax(x, "i"), lax.all_gather(x, "i"), lax.axis_index("i"), counted

    agrees(jax.vmap(each, axis_name="i"), np.arange(12, dtype=np.float32).reshape(4, 3))


def test_a_reduction_of_the_users(random):
    def least(a, b):
        is_first = (a[0] < b[0]) | (a[0] == b[0]) & (a[1] < b[1])
        return jnp.where(is_first, a[0], b[0]), jnp.where(is_first, a[1], b[1])

    x, y = random.integers(0, 9, (2, 13, 3, 7)).astype(np.int32)
    agrees(lambda *pair: lax.reduce(pair, (99, 99), least, (0, 2)), x, y)


def test_references_are_read_and_written():
    given, closed_over = jax.new_ref(jnp.full(3, 2.0)), jax.new_ref(jnp.zeros((), np.int32))

    @quartile.jit(host="error")
    def function(gain, x):
        total = jax.new_ref(jnp.zeros(3))

        def step(x, _):
            total[...] += x
            closed_over[...] += 1
            return x * gain[...], None

        last = lax.scan(step, x, length=3)[0]
        gain[1] = 1.0
        return last, total[...]

    x = np.float32([1, 2, 3])
    assert [result.tolist() for result in function(given, x)] == [[8, 16, 24], [7, 14, 21]]
    assert function(given, x)[0].tolist() == [8, 2, 24]
    assert (given[...].tolist(), closed_over[...]) == ([2, 1, 2], 6)


def test_what_newer_versions_of_jax_define_by_other_primitives():
    agrees(lambda x: jnp.ldexp(x, 3), np.ones(4, np.float32))
    agrees(lambda a, b: jax.scipy.sparse.linalg.cg(a, b)[0], 2 * np.eye(4, dtype=np.float32), np.ones(4, np.float32))
    loss = jax.checkpoint(lambda x: ((x @ x) ** 2).sum(), policy=jax.checkpoint_policies.dots_saveable)
    agrees(jax.grad(loss), np.ones((8, 8), np.float32))
