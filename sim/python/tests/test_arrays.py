"""`jax.numpy` on the tiles, against JAX on the CPU."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax

import quartile

# Size 1, primes, empty, and more rows than tiles.
SHAPES = [(), (1,), (7,), (0, 3), (13, 1, 5), (1543, 3), (2, 1031), (3, 17, 67)]
FLOATS = ["float32", "float16"]
INTEGERS = ["int32", "uint32", "int16", "uint16", "int8", "uint8"]
FP8 = [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2fnuz]


def values(random, shape, dtype="float32"):
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        return np.asarray(random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))
    normal = np.asarray(random.standard_normal(shape))
    return np.asarray(normal > 0) if dtype.kind == "b" else normal.astype(dtype)


def shapes(random, count=3):
    return [SHAPES[index] for index in random.choice(len(SHAPES), count, replace=False)]


def agrees(function, *args, tolerance=None, cancelling=0, **options):
    """Returns the report of the run. With no tolerance given, it is a few roundings of each result's type.

    It is relative to each value, however small, unless terms of about the size `cancelling` may have cancelled.
    """
    simulated = quartile.jit(function, host="error", **options)
    got, expected = simulated(*args), jax.jit(function)(*args)
    assert jax.tree.structure(got) == jax.tree.structure(expected)
    for index, (ours, theirs) in enumerate(zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True)):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        within = {"float32": 2e-5, "float16": 4e-3}.get(ours.dtype.name, 0) if tolerance is None else tolerance
        wide = [np.asarray(array).astype(np.float64) for array in (ours, theirs)]
        # XLA flushes the subnormals of float32 to zero, and those of float16 are evenly spaced.
        least = {"float32": 2.0**-126, "float16": 2.0**-24}.get(ours.dtype.name, 0) if within else 0
        np.testing.assert_allclose(*wide, rtol=within, atol=max(within * cancelling, least), err_msg=f"result {index}")
    return simulated.last_report


SMOOTH = """abs acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor is_finite log log1p
    logistic neg round rsqrt sign sin sinh sqrt square tan tanh""".split()


@pytest.mark.parametrize("dtype", FLOATS)
def test_functions_of_floats(random, dtype):
    edges = np.array([0, -0.0, 1, -1, 0.5, 2.5, 1e-4, -9, np.inf, -np.inf, np.nan], dtype)
    for x in [edges, edges[-1], *(values(random, shape, dtype) for shape in shapes(random, 2))]:
        agrees(lambda x: [*(getattr(lax, name)(x) for name in SMOOTH), jnp.round(x), x**3, x**0, (abs(x) + 1) ** -2], x)


def test_functions_of_large_floats_do_not_overflow_on_the_way():
    agrees(lambda x: (lax.asinh(x), lax.acosh(x), lax.atan(x)), np.float32([1e7, 1e9, 3e38, -3e38]))
    agrees(lambda x: (lax.sinh(x), lax.cosh(x)), np.float32([89, -89, 20]))


@pytest.mark.parametrize("dtype", [*FLOATS, *INTEGERS, "bool"])
def test_arithmetic_broadcasts(random, dtype):
    def function(a, b):
        results = [a + b, a * b, jnp.maximum(a, b), jnp.minimum(b, a), a < b, a <= b, a == b, a != b, a > b, b >= a]
        results += [jnp.where(a > b, a, b), jnp.clip(a, b, a[:1] if a.ndim and a.size else a)]
        if dtype != "bool":
            results += [a - b, -a, jnp.sign(a), abs(b), jnp.square(a), lax.clamp(*jnp.broadcast_arrays(b, a, b * b))]
        if dtype in FLOATS:
            return [*results, a / (abs(b) + 0.5), jnp.arctan2(a, b), abs(a) ** abs(b), jnp.fmod(a, b), 2 - a]
        results += [a & b, a | b, a ^ b, ~a]
        if dtype != "bool":
            wide, by = jnp.broadcast_arrays(a, b & 7)
            results += [a // b, a % b, a << by, lax.shift_right_arithmetic(wide, by), lax.population_count(a), a**3]
            results.append(lax.shift_right_logical(wide, by))
        return results

    for shape in shapes(random):
        thin = tuple(length if random.random() < 0.5 else 1 for length in shape)[random.integers(2) :]
        agrees(function, values(random, shape, dtype), values(random, thin, dtype))


def test_nan_passes_through_what_jax_passes_it_through():
    def function(x):
        folds = x.max(), x.min(0), x.argmax(), x.argmin(1), lax.cummax(x, 1)
        return jnp.maximum(x, 0), jnp.minimum(1, x), jnp.clip(x, 0, 1), jnp.maximum(x[0, 1], 0), *folds

    agrees(function, np.float32([[3, np.nan, 1], [-np.inf, 2, 2]]))


@pytest.mark.parametrize("source", [*FLOATS, *INTEGERS, "bool"])
def test_casts(random, source):
    x = values(random, (5, 37), source)
    x = x * 50 if source in FLOATS else x
    # The chip's float16 saturates.
    targets = [name for name in [*FLOATS, *INTEGERS, "bool"] if name != "float16" or abs(x.astype(float)).max() < 65504]
    alike = [name for name in [*FLOATS, *INTEGERS] if np.dtype(name).itemsize == x.itemsize and source != "bool"]
    agrees(lambda x: [x.astype(name) for name in targets] + [x.view(name) for name in alike], x, tolerance=0)


@pytest.mark.parametrize("dtype", FP8)
def test_jaxs_fp8_types(random, dtype):
    def function(x, w):
        narrow = x.astype(dtype)
        product = jnp.dot(narrow, w, preferred_element_type=np.float32)
        return narrow, narrow.astype(np.float32), narrow * w[:, 0], narrow.T[::2], narrow > w[:, 1], product

    agrees(function, values(random, (11, 45)) * 4, values(random, (45, 7), dtype))
    agrees(lambda x: x.astype(dtype), np.float32([1e6, -1e6, np.inf, np.nan, 1e-9]))


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32", "uint8", "bool"])
def test_reductions_and_running_results(random, dtype):
    for shape in shapes(random, 4):
        axes = tuple(axis for axis in range(len(shape)) if random.random() < 0.6)
        axis = int(random.integers(len(shape))) if shape else None

        def function(x, axes=axes, axis=axis):
            results = [x.sum(axes), x.any(axes), x.all(axes), jnp.sign(x * 1).prod(axes), jnp.cumsum(x, axis)]
            if x.size:
                results += [x.max(axes), x.min(axes), x.argmax(axis), x.argmin(), x.mean(axes)]
            if x.ndim and dtype != "bool":
                results += [lax.cummax(x, axis, reverse=True), lax.cummin(x, axis), jnp.cumprod(jnp.sign(x), axis)]
            return results

        # Sums of small whole numbers are exact in any order.
        agrees(function, np.asarray(values(random, shape, "int8") % 3 - 1).astype(dtype))


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
def test_padding_reversing_and_dynamic_slices(random, dtype):
    for shape in [shape for shape in shapes(random, 4) if shape]:
        padding = [
            (int(random.integers(3)), int(random.integers(-1 if n else 0, 3)), int(random.integers(3))) for n in shape
        ]
        size = [int(random.integers(min(n, 1), n + 1)) for n in shape]

        def function(x, starts, padding=padding, size=size):
            box = lax.dynamic_slice(x, starts, size)
            written = lax.dynamic_update_slice(x, box + 1, starts[::-1])
            return lax.pad(x, starts[0].astype(dtype), padding), jnp.flip(x), jnp.roll(x, 2, -1), box, written

        agrees(function, values(random, shape, dtype), np.int32(random.integers(-9, 20, len(shape))))


INDEXINGS = {
    "rows": lambda i, j: (i,),
    "columns": lambda i, j: (slice(None), j),
    "elements": lambda i, j: (i, j[0], j),
    "apart": lambda i, j: (i, slice(1, 4), j),
    "one": lambda i, j: (i[0, 0], slice(None, None, 2)),
    "constant": lambda i, j: (np.array([4, 0]), slice(None), np.array([[1], [2]])),
    "none": lambda i, j: (i[:0],),
}


@pytest.mark.parametrize("mode", [None, "clip", "fill"])
@pytest.mark.parametrize("indexing", INDEXINGS.values(), ids=INDEXINGS)
def test_gathers_and_scatters_treat_indices_out_of_range_as_jax_does(random, indexing, mode):
    def function(x, i, j):
        at = x.at[indexing(i, j)]
        found = at.get(mode=mode)
        ones = jnp.ones_like(found).cumsum(-1)
        changed = [change(ones, mode=mode) for change in (at.add, at.subtract, at.min, at.max)]
        return found, at.set(7, mode=mode), at.multiply(2, mode=mode), *changed

    i, j = np.int32(random.integers(-16, 16, (2, 5))), np.int32(random.integers(-9, 9, 5))
    agrees(function, values(random, (13, 7, 3), random.choice(["float32", "int32"])), i, j)


def test_gathers_in_batches_and_windows(random):
    def function(x, indices):
        windows = jax.vmap(lambda row, start: lax.dynamic_slice(row, (start,), (4,)))(x, indices[:, 0])
        written = jax.vmap(lambda row, new, start: lax.dynamic_update_slice(row, new, (start,)))(
            x, windows, indices[:, 1]
        )
        gradient = jax.grad(lambda x: jnp.take_along_axis(x, indices % 11, 1).sum())(x)
        return windows, written, gradient, jnp.take(x, indices.astype(np.uint32), 1), jnp.diagonal(x), jnp.tril(x)

    agrees(function, values(random, (1499, 11)), np.int32(random.integers(-3, 14, (1499, 2))))


EINSUMS = ["ij,jk->ik", "ji,kj->ik", "i,i->", "ij,j->i", "i,k->ik", "bij,bjk->bki", "ibj,kjb->bik", "ijb,jbk->ik"]


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
@pytest.mark.parametrize("formula", EINSUMS)
def test_products(random, formula, dtype):
    for choices in ([1, 2, 17, 37], [0, 1, 3, 67]):
        lengths = dict(zip("ijkb", random.choice(choices, 4).tolist(), strict=True))
        shapes = [[lengths[axis] for axis in side] for side in formula.partition("-")[0].split(",")]
        operands = [(values(random, shape, "int8") % 5 - 2).astype(dtype) for shape in shapes]
        agrees(lambda a, b: jnp.einsum(formula, a, b), *operands, tolerance=0)


def test_a_product_can_be_wider_than_its_operands(random):
    a, b = values(random, (2, 19, 70), "int8")
    agrees(lambda a, b: jnp.dot(a, b.T, preferred_element_type=np.int32), a, b)
    agrees(lambda a, b: jnp.dot(a, b.T, preferred_element_type=np.float32), a.astype("f2"), b.astype("f2"), tolerance=0)


def test_bfloat16_is_widened_with_a_notice(random):
    def function(x):
        return jnp.tanh(x @ x.T * 0.125)[::2], x + jnp.bfloat16(1), x.astype(np.float32).sum()

    line = function.__code__.co_firstlineno + 1
    with pytest.warns(quartile.WideningWarning, match=rf"bfloat16 at \S*test_arrays.py:{line}\b.*float32"):
        agrees(function, values(random, (9, 33), ml_dtypes.bfloat16), tolerance=2**-6)


def test_arrays_and_tile_arrays_mix(random):
    from quartile.tessellate import tile_map, tile_put_sharded

    def function(x):
        rows = tile_map(lax.sin_p, tile_put_sharded(x @ x.T, (5, 1, 900)))
        return jax.nn.softmax(rows.array) @ x

    agrees(function, values(random, (3, 40)) / 4)


@pytest.mark.filterwarnings("ignore::quartile.WideningWarning")
@pytest.mark.parametrize("residents", [(), (0,)])
def test_bfloat16_is_rounded_after_every_operation(random, residents):
    def function(x, y):
        quotient = x / y
        total = lax.fori_loop(0, 5, lambda _, total: total + y, x * 256)
        return total, quotient.astype(np.float32) * y, jnp.sort(quotient) * y - x, x.at[0].add(y[1]).astype(np.float32)

    x, y = (values(random, (3, 40), ml_dtypes.bfloat16) for _ in range(2))
    with jax.disable_jit():
        expected = function(jnp.asarray(x), jnp.asarray(y))
    results = quartile.jit(function, host="allow", resident_argnums=residents)(x, y)
    for got, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(got.astype(np.float32), wanted.astype(np.float32))


def test_signed_zeros_are_jaxs():
    # XLA turns the sum of a `stack` into additions, which lack the +0 that every other sum of its starts from.
    def function(both):
        a, b = both
        ordered = [jnp.maximum(a, b), jnp.minimum(a, b), both.max(0), both.min(0), lax.cummax(a), jnp.clip(a, b, b)]
        others = [jnp.sign(a), -a, abs(a), jnp.round(a - 0.25), a * b, a + b, a - b, both.sum(0), both.prod(0)]
        return [*ordered, *others, a.at[::-1].max(b), jax.nn.relu(a), jnp.maximum(a[0], a[1]), jnp.sign(a[1])]

    for dtype in FLOATS:
        both = np.array([[0.0, -0.0, -0.0, 0.0], [-0.0, 0.0, -0.0, 0.0]], dtype)
        got, expected = ([np.signbit(x).tolist() for x in jit(function)(both)] for jit in (quartile.jit, jax.jit))
        assert got == expected


def test_weak_types_stay_weak():
    got, expected = (jit(lambda x, y: (x * 2, x * y, 3))(0.5, np.float32(2)) for jit in (quartile.jit, jax.jit))
    assert [(x.weak_type, x.item()) for x in got] == [(x.weak_type, x.item()) for x in expected]


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_product_of_floats_is_summed_before_it_becomes_an_integer(dtype):
    product = quartile.jit(lambda a, b: lax.dot(a, b, preferred_element_type=np.int32))
    assert product(np.full((1, 4), 0.5, dtype), np.full((4, 1), 2.75, dtype)).tolist() == [[5]]


def test_loss_scaling_hears_once_of_float16_that_saturates():
    is_finite = quartile.jit(lambda gradients: jnp.isfinite(gradients * np.float16(1024)).all())
    with pytest.warns(quartile.RunWarning, match=r"^1,024 finite values saturated.*test_arrays.py:\d+$") as said:
        assert is_finite(np.full(1024, 300, np.float16))
    assert len(said) == 1 and [step["count"] for step in is_finite.last_report["saturated"]] == [1024]


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x: (x + 1).transpose(3, 1, 4, 0, 2).reshape(x.shape) * x, (31, 29, 37, 23, 41)),
        (lambda x: (x * 2).reshape(x.shape[::-1]) + (x * 3).T, (6007, 5003)),
        (lambda x: (x + 1).transpose(range(21, -1, -1)) + x, (2,) * 22),
        (lambda x: jnp.concatenate([x * factor for factor in range(1000)], 1) + 1, (3001, 7)),
        (lambda x: x @ x, (100_000_000,)),
        (lambda x: x @ x, (500_000, 3, 3)),
        (lambda x: jax.ops.segment_sum(x, x.astype(np.int32), 1000), (1_000_000,)),
    ],
)
def test_awkward_programs_with_room_to_spare_fit_and_use_the_whole_chip(function, shape):
    report = quartile.jit(function).report(jax.ShapeDtypeStruct(shape, np.float16))
    assert report["fits"] and report["cycles"]["total"] < 1_000_000
