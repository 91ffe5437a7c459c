"""Convolutions and pooling, against JAX on the CPU. Whole numbers keep every sum exact."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import quartile


def agrees(function, *arguments, **options):
    simulated = quartile.jit(function, host="error", **options)
    ours, theirs = jax.tree.leaves(simulated(*arguments)), jax.tree.leaves(jax.jit(function)(*arguments))
    for own, other in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(own, other, strict=True)
    return simulated.last_report


def with_gradients(function):
    def both(*arguments):
        result, back = jax.vjp(function, *arguments)
        return result, back(jnp.arange(result.size).reshape(result.shape).astype(result.dtype) % 3)

    return both


CONVOLUTIONS = {
    "one axis": ((3, 5, 67), (7, 5, 4), {"window_strides": [3], "padding": [(5, -2)]}),
    "channels last": ((2, 13, 11, 19), (3, 3, 19, 33), {"dimension_numbers": ("NHWC", "HWIO", "NHWC")}),
    "any order": ((13, 4, 2, 11), (2, 5, 4, 3), {"dimension_numbers": ("HCNW", "WOIH", "CWNH")}),
    "both dilations": ((2, 3, 7, 9), (4, 3, 3, 2), {"lhs_dilation": [2, 3], "rhs_dilation": [3, 1]}),
    "strided": ((2, 3, 31, 29), (16, 3, 7, 7), {"window_strides": [2, 2], "padding": [(3, 3), (3, 3)]}),
    "patches": ((2, 3, 16, 16), (24, 3, 4, 4), {"window_strides": [4, 4], "padding": "VALID"}),
    "depthwise": ((3, 24, 14, 14), (24, 1, 3, 3), {"feature_group_count": 24, "window_strides": [2, 1]}),
    "with a multiplier": ((1, 5, 9, 9), (10, 1, 3, 3), {"feature_group_count": 5}),
    "feature groups": ((2, 12, 9, 9), (18, 4, 3, 3), {"feature_group_count": 3}),
    "batch groups": ((6, 2, 9, 9), (9, 2, 3, 3), {"batch_group_count": 3}),
    "three axes": ((2, 3, 7, 5, 11), (5, 3, 3, 2, 3), {}),
    "no windows": ((2, 3, 1), (5, 3, 4), {"padding": "VALID"}),
    "no batch": ((0, 3, 9), (5, 3, 3), {}),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
def test_a_convolution_and_its_gradients(name, dtype, random):
    *shapes, options = CONVOLUTIONS[name]
    rank = len(shapes[0]) - 2
    convolve = functools.partial(
        lax.conv_general_dilated, **{"window_strides": [1] * rank, "padding": [(1, 2)] * rank} | options
    )
    x, kernel = (random.integers(-1, 2, shape).astype(dtype) for shape in shapes)
    agrees(convolve if dtype == "int32" else with_gradients(convolve), x, kernel, partials="half")


def test_products_rounds_a_convolution_as_it_does_a_product(random):
    x, kernel = random.normal(size=(2, 32, 9, 9)).astype("f4"), random.normal(size=(32, 32, 3, 3)).astype("f4")
    convolve = functools.partial(lax.conv, window_strides=(1, 1), padding="SAME")
    in_fp8 = quartile.jit(convolve, device="c600", products="float8_143", partials="half")
    error = np.linalg.norm(in_fp8(x, kernel) - convolve(x, kernel)) / np.linalg.norm(convolve(x, kernel))
    # Three bits of fraction give each operand an error of about 2.7%.
    assert 0.03 < error < 0.045
    assert "Convolution<unit,quarter,half>" in str(in_fp8.last_report["groups"]["by_vertex"])
    assert in_fp8.last_report["flops"]["total"] == 2 * 2 * 81 * 9 * 32 * 32


WINDOWS = [
    ((2, 13, 13, 8), (1, 3, 3, 1), (1, 2, 2, 1), "SAME"),
    ((2, 5, 12, 12), (1, 1, 2, 2), (1, 1, 2, 2), "VALID"),
    ((1031,), (40,), (3,), [(39, 2)]),
    ((7, 23, 19), (2, 9, 5), (1, 1, 4), "SAME"),
    ((3, 2), (1, 3), (1, 1), "VALID"),
]


@pytest.mark.parametrize(("shape", "window", "strides", "padding"), WINDOWS)
@pytest.mark.parametrize(("initial", "fold"), [(-np.inf, lax.max), (np.inf, lax.min), (0.0, lax.add)])
def test_pooling_with_ties_and_its_gradient(shape, window, strides, padding, initial, fold, random):
    x = random.integers(0, 4, shape).astype(np.float32)
    agrees(with_gradients(lambda x: lax.reduce_window(x, initial, fold, window, strides, padding)), x)


def test_dilated_pooling_a_tangent_and_a_fold_of_the_users(random):
    x = random.integers(0, 9, (11, 13)).astype(np.float32)
    settings = (3, 2), (2, 1), [(1, 1), (0, 1)]

    def first_largest(best, other):
        holds = (best[0] > other[0]) | (best[0] == other[0]) & (best[1] < other[1])
        return jax.tree.map(functools.partial(jnp.where, holds), best, other)

    agrees(lambda x: lax.reduce_window(x, -np.inf, lax.max, *settings, (2, 1), (1, 3)), x)
    # Which of equal maxima gives the tangent is up to XLA.
    distinct = random.permutation(x.size).reshape(x.shape).astype(np.float32)
    agrees(
        lambda *pair: jax.jvp(lambda x: lax.reduce_window(x, -np.inf, lax.max, *settings), pair[:1], pair[1:]),
        distinct,
        x,
    )
    places = np.arange(x.size, dtype=np.int32).reshape(x.shape)
    agrees(lambda *pair: lax.reduce_window(pair, (-np.inf, 0), first_largest, *settings), x, places)
