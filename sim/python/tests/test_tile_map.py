"""Each built-in primitive against NumPy, on the simulator and off it."""

import jax
import numpy as np
import pytest
import scipy.special
from jax import lax

import quartile
from quartile import tessellate as ts
from quartile.tessellate import lax as tile_lax
from quartile.tessellate.lax import IpuConvVertexType
from quartile.tessellate.lax.tile_lax_gather import whole_rows
from quartile.tessellate.lax.tile_lax_scatter import ONTO_A_VECTOR

TILES = (3, 0)
RANDOM = np.random.default_rng(2)
A, B, C = RANDOM.uniform(0.1, 0.9, (3, 2, 6)).astype(np.float32)
N, M = RANDOM.integers(-50, 50, (2, 6), np.int32), RANDOM.integers(1, 9, (2, 6), np.int32)
INDICES = np.uint32([[[4], [1]], [[0], [5]]])
PROMISED = lax.GatherScatterMode.PROMISE_IN_BOUNDS
LAST_AXES = {"dimension_numbers": (([1], [1]), ([], [])), "precision": None}

everywhere = pytest.mark.parametrize("jit", [quartile.jit, jax.jit, lambda f: f], ids=["ipu", "cpu", "eager"])


def mapped(jit, primitive, *arrays, **keywords):
    return jit(lambda *xs: ts.tile_map(primitive, *(ts.tile_put_sharded(x, TILES) for x in xs), **keywords))(*arrays)


def assert_close(result, expected):
    assert (result.tiles, result.dtype, result.shape) == (TILES, expected.dtype, expected.shape)
    np.testing.assert_allclose(np.asarray(result), expected, rtol=2e-3 if expected.dtype == np.float16 else 1e-5)


def scattered(combine):
    result = A.copy()
    for row in range(2):
        result[row, INDICES[row, :, 0]] = combine(A[row, INDICES[row, :, 0]], B[row, :2])
    return result


UNARY = {name: getattr(np, name) for name in "abs cbrt ceil cos exp expm1 floor log log1p round sign sin sqrt".split()}
UNARY |= {"asin": np.arcsin, "erf": scipy.special.erf, "neg": np.negative, "rsqrt": lambda x: x**-0.5}
UNARY |= {"tan": np.tan, "tanh": np.tanh}
BINARY = {"add": np.add, "atan2": np.arctan2, "div": np.divide, "max": np.maximum, "min": np.minimum}
BINARY |= {"mul": np.multiply, "pow": np.power, "rem": np.fmod, "sub": np.subtract}
COMPARISONS = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater}
SCATTERS = {"scatter": lambda _, b: b, "scatter_add": np.add, "scatter_mul": np.multiply, "scatter_max": np.maximum}
ROWS = A.reshape(2, 3, 2)
SCATTER = {"dimension_numbers": ONTO_A_VECTOR, "mode": PROMISED, "update_jaxpr": None, "update_consts": None}
WEIGHTS = RANDOM.uniform(0.1, 1, (2, 8, 16)).astype(np.float16)
HMAC = {"dimension_numbers": (([0], [0]), ([], [])), "ipu_vertex_type": IpuConvVertexType.ConvPartialHMAC}

CASES = [
    *((getattr(lax, f"{name}_p"), [A], {}, f(A)) for name, f in UNARY.items()),
    *((getattr(tile_lax, f"{name}_inplace_p"), [A], {}, UNARY[name](A)) for name in UNARY.keys() - {"cos", "tanh"}),
    *((getattr(lax, f"{name}_p"), [A, B], {}, f(A, B)) for name, f in (BINARY | COMPARISONS).items()),
    *((getattr(tile_lax, f"{name}_inplace_p"), [A, B], {}, f(A, B)) for name, f in BINARY.items()),
    *((getattr(lax, f"{name}_p"), [A, INDICES, B[:, :2]], SCATTER, scattered(f)) for name, f in SCATTERS.items()),
    (lax.is_finite_p, [np.where(A > 0.5, A, np.inf)], {}, A > 0.5),
    (lax.population_count_p, [M], {}, np.bitwise_count(M).astype(np.int32)),
    (lax.shift_left_p, [N, M], {}, N << M),
    (lax.shift_right_arithmetic_p, [N, M], {}, N >> M),
    (lax.integer_pow_p, [A], {"y": -1}, 1 / A),
    (lax.clamp_p, [A, B, C], {}, np.minimum(np.maximum(B, A), C)),
    (tile_lax.scaled_sub_p, [A, B, C[:, :1]], {}, A - C[:, :1] * B),
    (lax.convert_element_type_p, [N], {"new_dtype": np.float16, "weak_type": False}, N.astype(np.float16)),
    (lax.bitcast_convert_type_p, [A], {"new_dtype": np.uint32}, A.view(np.uint32)),
    (lax.reshape_p, [A], {"new_sizes": (3, 2), "dimensions": None}, ROWS),
    (lax.iota_p, [], {"dtype": np.int32, "shape": (2,), "dimension": 0, "tiles": TILES}, np.int32([[0, 1], [0, 1]])),
    (
        tile_lax.fill_p,
        [],
        {"dtype": np.uint32, "shape": (), "fill_value": 2**31, "tiles": TILES},
        np.uint32([2**31] * 2),
    ),
    (lax.reduce_sum_p, [ROWS], {"axes": (1,)}, ROWS.sum(2)),
    (lax.reduce_min_p, [ROWS], {"axes": [0, 1], "sync": True}, A.min(1)),
    (lax.reduce_or_p, [ROWS > 0.6], {"axes": (1,)}, (ROWS > 0.6).any(2)),
    (lax.cumprod_p, [A], {"axis": 0, "reverse": False}, A.cumprod(1)),
    (
        lax.gather_p,
        [ROWS, INDICES // 2],
        {"dimension_numbers": whole_rows(2), "slice_sizes": (1, 2), "mode": PROMISED, "fill_value": None},
        np.stack([ROWS[0, [2, 0]], ROWS[1, [0, 2]]]),
    ),
    (
        lax.dot_general_p,
        [WEIGHTS[:, :3], WEIGHTS],
        LAST_AXES | {"preferred_element_type": np.float32},
        np.einsum("tik,tjk->tij", WEIGHTS[:, :3], WEIGHTS, dtype=np.float32),
    ),
    (lax.dot_general_p, [A, B], HMAC, (A * B).sum(1)),
]
CASES.sort(key=lambda case: case[0].name)


@everywhere
@pytest.mark.parametrize(("primitive", "operands", "keywords", "expected"), CASES, ids=[c[0].name for c in CASES])
def test_a_primitive_agrees_with_numpy(jit, primitive, operands, keywords, expected):
    assert_close(mapped(jit, primitive, *operands, **keywords), expected)


def test_select_n_has_the_vertexs_order_on_the_ipu_and_jaxs_off_it():
    assert_close(mapped(quartile.jit, lax.select_n_p, A > 0.5, B, C), np.where(A > 0.5, B, C))
    assert_close(mapped(jax.jit, lax.select_n_p, A > 0.5, B, C), np.where(A > 0.5, C, B))


@everywhere
def test_the_identity_and_a_copy(jit):
    assert_close(
        jit(lambda: tile_lax.tile_copy(tile_lax.tile_sharded_identity(np.float32, TILES)))(), np.eye(2, dtype="f")
    )


def test_a_rotation_runs_only_on_the_ipu():
    first, second = mapped(quartile.jit, tile_lax.rotation2d_p, C[:, :2], A, B)
    assert_close(first, C[:, :1] * A - C[:, 1:2] * B)
    assert_close(second, C[:, 1:2] * A + C[:, :1] * B)
    with pytest.raises(NotImplementedError, match="`rotation2d` has no form off the IPU"):
        mapped(jax.jit, tile_lax.rotation2d_p, C[:, :2], A, B)


def test_draws_follow_the_seeds_and_go_on_from_call_to_call():
    def draw():
        return tile_lax.tile_random_uniform(TILES, 4000, np.float32, offset=3, scale=2)

    @quartile.jit
    def seeded(seeds):
        tile_lax.tile_set_hw_seeds(ts.tile_put_sharded(seeds, TILES))
        return tile_lax.tile_get_hw_seeds(TILES), draw(), tile_lax.tile_random_normal(TILES, 4000, np.float16, 5, 2)

    seeds = RANDOM.integers(1, 2**32, (2, 6, 4), np.uint32)
    state, uniform, normal = (np.asarray(result) for result in seeded(seeds))
    assert np.array_equal(state, seeds) and np.array_equal(seeded(seeds)[1], uniform)
    figures = [uniform.min(), uniform.max(), normal.mean(dtype=float), normal.std(dtype=float)]
    assert figures == pytest.approx([2, 4, 5, 2], abs=0.08)
    unseeded = quartile.jit(draw)
    assert not np.array_equal(unseeded(), unseeded())


def test_the_counter_reads_the_clock_on_the_ipu_and_zero_off_it():
    def count(x):
        x, other, start = ts.ipu_cycle_count(ts.tile_put_sharded(x, TILES), ts.tile_put_sharded(x, (8, 9)))
        _, end = ts.ipu_cycle_count(x)
        return start.array, end.array

    start, end = quartile.jit(count)(A)
    assert (end - start).tolist() == [[ts.core.ipu_cycle_count_overhead(), 0]] * 2
    assert not np.any(jax.jit(count)(A))


@pytest.mark.parametrize(
    ("primitive", "operands", "keywords", "error"),
    [
        (lax.sort_p, [A], {}, KeyError),
        (lax.add_p, [A, A[:, :1]], {}, TypeError),
        (lax.add_p, [A, N], {}, TypeError),
        (lax.add_p, [A], {}, TypeError),
        (lax.sin_p, [N], {}, TypeError),
        (lax.iota_p, [], {"dtype": np.int32, "shape": (2,), "dimension": 0}, IndexError),
        (lax.integer_pow_p, [A], {"y": 3}, ValueError),
        (lax.select_n_p, [N, A, B], {}, AssertionError),
        (lax.reduce_sum_p, [ROWS], {"axes": (0,)}, NotImplementedError),
        (lax.reshape_p, [ROWS], {"new_sizes": (6,), "dimensions": (1, 0)}, NotImplementedError),
        (lax.cumsum_p, [A], {"axis": 0, "reverse": True}, AssertionError),
        (lax.scatter_p, [A, N[:, :2, None], B[:, :2]], SCATTER, AssertionError),
        (lax.dot_general_p, [WEIGHTS[..., :4]] * 2, LAST_AXES, AssertionError),
        (lax.dot_general_p, [WEIGHTS[..., :8]] * 2, LAST_AXES, ValueError),
    ],
)
def test_a_mistake_raises_tessellates_error_at_the_call(primitive, operands, keywords, error):
    with pytest.raises(error) as caught:
        mapped(quartile.jit, primitive, *operands, **keywords)
    assert "tile_map" in [entry.name for entry in caught.traceback]


def test_operands_must_be_on_the_same_tiles():
    rows = ts.tile_put_sharded(A, TILES)
    assert ts.tile_map(None, rows) == (rows,)
    with pytest.raises(ValueError, match="same order"):
        ts.tile_map(lax.add_p, rows, rows[::-1])
    with pytest.raises(AssertionError, match="put them on tiles"):
        ts.tile_map(lax.add_p, rows, A)
