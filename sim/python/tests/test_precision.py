"""Which products are rounded, and how."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax.lax import DotAlgorithm, DotAlgorithmPreset

import quartile

FP8 = "float8_143"
# It is exact in float16, and fp8 rounds it to 1.
NEAR_ONE = np.full((4, 4), 1.03125, np.float32)
IDENTITY = np.eye(4, dtype=np.float32)


def scoped(x):
    results = {}
    for scope in ("layer0/attention", "layer0/mlp", "layer1/attention", "head"):
        with jax.named_scope(scope):
            results[scope] = jnp.einsum("ij,jk->ik", x, IDENTITY)
    with jax.named_scope("norm"):
        results["norm"] = x + 0
    return results


def rounded_scopes(results):
    return {scope for scope, y in results.items() if y[0, 0] == 1}


@pytest.mark.parametrize(
    ("products", "expected"),
    [
        ({"*": FP8, "head": None, "layer?/attention": "float16"}, {"layer0/mlp"}),
        ({"head": None, "*": FP8}, {"layer0/attention", "layer0/mlp", "layer1/attention", "head"}),
        ({"layer0": FP8, "norm": None}, {"layer0/attention", "layer0/mlp"}),
        ({"*/attention": FP8}, {"layer0/attention", "layer1/attention"}),
        ({}, set()),
    ],
)
def test_the_last_glob_that_takes_in_a_scope_wins(products, expected):
    assert rounded_scopes(quartile.jit(scoped, products=products)(NEAR_ONE)) == expected


@pytest.mark.parametrize(
    ("glob", "nearest"), [("haed", "head"), ("layer0.mlp", "layer0/mlp"), ("mlp", "layer0/mlp"), ("norm", "")]
)
def test_a_glob_that_matches_no_product_suggests_a_scope(glob, nearest):
    with pytest.raises(quartile.InvalidError, match=f"'{glob}', which matches no product.*did you mean '{nearest}"):
        quartile.jit(scoped, products={glob: FP8}).report(NEAR_ONE)


def test_a_glob_reaches_the_products_of_a_gradient_and_can_name_a_line():
    def loss(x):
        with jax.named_scope("net"):
            return (x @ NEAR_ONE).sum()

    line = f"*test_precision.py:{loss.__code__.co_firstlineno + 2}"
    for glob in ("net", line):
        assert quartile.jit(jax.grad(loss), products={glob: FP8})(IDENTITY)[0, 0] == 4


def test_a_fixed_scale_saturates_and_the_report_counts_it():
    function = quartile.jit(lambda x: x @ IDENTITY, products=FP8, scales=8)
    with pytest.warns(quartile.RunWarning, match="16 .*saturated"):
        assert (function(NEAR_ONE) == 240 / 256).all()
    assert [step["count"] for step in function.last_report["saturated"]] == [16]


@pytest.mark.parametrize("options", [{"scales": 0.5}, {"scales": True}, {"scales": 40}, {"weight_scales": "mx"}])
def test_wrong_options_are_refused(options):
    with pytest.raises(quartile.InvalidError, match=next(iter(options))):
        quartile.jit(jnp.dot, **options)


@pytest.mark.parametrize("weight_scales", ["tensor", "row"])
def test_the_weights_of_a_scan_over_layers_are_rounded_once(random, weight_scales):
    stack = (random.normal(size=(8, 256, 256)) / 16).astype(np.float16)
    x = random.normal(size=(16, 256)).astype(np.float16)
    options = dict(device="c600", partials="half", products=FP8, resident_argnums=0, scales=4)
    options["weight_scales"] = weight_scales

    def layer(x, w):
        return (jnp.tanh(x @ w), None)

    scanned = quartile.jit(lambda stack, x: jax.lax.scan(layer, x, stack, reverse=True)[0], **options)
    unrolled = quartile.jit(lambda stack, x: jax.lax.scan(layer, x, stack[::-1], unroll=True)[0], **options)
    y, expected = (np.asarray(function(stack, x), np.float32) for function in (scanned, unrolled))
    assert np.linalg.norm(y - expected) < 0.1 * np.linalg.norm(expected)
    assert scanned.last_report["memory"]["resident_bytes"] < 0.7 * stack.nbytes
    assert not any("finite_abs" in step["vertex"] for step in scanned.last_report["steps"])


@pytest.mark.parametrize(
    ("precision", "dtype", "unit"),
    [
        (DotAlgorithmPreset.F16_F16_F16, np.float16, "<half,half"),
        (DotAlgorithmPreset.F16_F16_F32, np.float16, "<half,float"),
        (DotAlgorithmPreset.TF32_TF32_F32, np.float16, "<float,float"),
        (DotAlgorithmPreset.BF16_BF16_F32, ml_dtypes.bfloat16, "<float,float"),
        (DotAlgorithmPreset.F32_F32_F32, np.float32, "<float,float"),
        (DotAlgorithm(*[ml_dtypes.float8_e4m3fnuz] * 2, np.float16), ml_dtypes.float8_e4m3fnuz, "<quarter,half"),
    ],
)
def test_an_algorithm_of_jaxs_overrides_the_options(random, precision, dtype, unit):
    x = random.uniform(1, 2, (4, 4)).astype(np.float32)

    def product(x):
        return jax.lax.dot(x, IDENTITY, precision=precision)

    function = quartile.jit(product, device="c600", products="float8_152", partials="half")
    np.testing.assert_array_equal(function(x), x.astype(dtype).astype(np.float32))
    assert any(unit in step["vertex"] for step in function.last_report["steps"])


@pytest.mark.parametrize("name", ["BF16_BF16_BF16", "F64_F64_F64", "TF32_TF32_F32_X3", "ANY_F8_ANY_F8_F32"])
def test_an_algorithm_that_the_tiles_lack_is_refused_with_its_line(name):
    with pytest.raises(quartile.InvalidError, match=rf"test_precision.py:\d+.*cannot honour.*{name}"):
        quartile.jit(lambda x: jax.lax.dot(x, x, precision=name)).report(NEAR_ONE)


def test_the_options_of_an_inner_jit_come_before_those_of_the_outer():
    inner = quartile.jit(scoped, products={"head": FP8, "layer0": None})

    def outer(x):
        with jax.named_scope("model"):
            return inner(x)

    assert rounded_scopes(quartile.jit(outer)(NEAR_ONE)) == {"head"}
    assert rounded_scopes(quartile.jit(outer, products=FP8)(NEAR_ONE)) == {"head", "layer1/attention"}
    product = quartile.jit(lambda x: (x @ NEAR_ONE).sum(), products=FP8)
    assert quartile.jit(jax.vmap(jax.grad(product)))(IDENTITY)[0, 0] == 4


@pytest.mark.parametrize(
    "options", [{"device": "c600"}, {"rounding_seed": 1}, {"resident_argnums": 0}, {"host": "error"}]
)
def test_an_inner_option_that_cannot_be_honoured_is_refused(options):
    inner = quartile.jit(lambda x: jnp.fft.fft(x).real, **options)
    with pytest.raises(quartile.Error, match=next(iter(options))):
        quartile.jit(lambda x: inner(x), host="allow").report(NEAR_ONE)
    quartile.jit(lambda x: quartile.jit(jnp.exp, **options)(x), **options).report(NEAR_ONE)
