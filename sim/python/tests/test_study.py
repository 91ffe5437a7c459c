"""Calibration, studies, and the evaluator under them."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import quartile

FP8 = "float8_143"
ON_UNIT = dict(device="c600", partials="half", resident_argnums=0)


def relative_error(found, expected):
    return np.linalg.norm(np.asarray(found, np.float64) - expected) / np.linalg.norm(expected)


def network(weights, x):
    for name, matrix in weights.items():
        with jax.named_scope(name):
            x = jnp.tanh(x @ matrix)
    return x


def in_numpy(weights, x):
    for matrix in weights.values():
        x = np.tanh(x.astype(np.float64) @ matrix.astype(np.float64))
    return x


@pytest.fixture(scope="module")
def planted():
    """One weight of `layer2` is so large that fp8 flushes the rest. Its input is always 0, so float16 does not mind."""
    random = np.random.default_rng(0)
    weights = {f"layer{layer}": (random.normal(size=(512, 512)) / 23).astype(np.float16) for layer in range(4)}
    weights["layer1"][:, 0] = 0
    weights["layer2"][0, 0] = 60000
    return weights, random.normal(size=(1024, 512)).astype(np.float16)


@pytest.fixture(scope="module")
def study(planted):
    return quartile.study(network, *planted, scales=4, **ON_UNIT)


def test_a_study_finds_a_layer_that_fp8_cannot_hold(study):
    worst, *others = study["by_scope"]
    assert worst["name"] == "layer2" and worst["error"] > 0.5 and worst["flushed"] > 0.9
    # Three bits of fraction leave an error of about 2.6% in each value, or 31.5 dB.
    assert all(0.02 < scope["error"] < 0.05 and 31 < scope["snr_db"] < 32.5 for scope in others)
    assert all(scope["cycles_saved"] > 0 and abs(scope["bytes_saved"] - 512 * 512) < 64 for scope in others)
    assert str(study).split("\n\n")[1].splitlines()[1].split()[0] == "layer2"
    assert json.loads(study.json())["error"] == study["error"]


def test_its_errors_and_cycles_are_the_simulators(study, planted):
    reference = in_numpy(*planted)
    cases = [({scope["name"]: FP8}, scope["error"]) for scope in study["by_scope"]]
    for products, error in [*cases, (FP8, study["error"])]:
        function = quartile.jit(network, products=products, scales=4, **ON_UNIT)
        assert relative_error(function(*planted), reference) == pytest.approx(error, rel=0.02)
    assert function.last_report["cycles"]["total"] == study["rounded"]["cycles"]


def test_a_recommendation_keeps_within_its_error(study, planted):
    counts = []
    for max_error in (0.04, 0.1):
        products = study.recommend(max_error=max_error)
        function = quartile.jit(network, products=products, scales=4, **ON_UNIT)
        assert relative_error(function(*planted), in_numpy(*planted)) == pytest.approx(products.error, rel=1e-3)
        assert products.error <= max_error
        assert function.last_report["cycles"]["total"] == products.cycles < study["unrounded"]["cycles"]
        counts.append(sum("<quarter" in step["vertex"] for step in function.last_report["steps"]))
    assert counts == [1, 3] and products == {"*": FP8, "layer2": None}
    assert r"\"layer2\": None" in study.html()


def test_it_says_so_if_nothing_will_do(study):
    with pytest.warns(quartile.RunWarning, match="rounds nothing"):
        assert study.recommend(max_error=0.01) == {"*": None}
    with pytest.raises(quartile.InvalidError, match="No mapping keeps the error within 1e-06"):
        study.recommend(max_error=1e-6)


def test_it_says_why_fp8_gains_nothing(planted):
    weights, x = planted
    text = str(quartile.study(network, weights, x[:8], partials="half", resident_argnums=0))
    assert "saves no cycles" in text and "gc200 has no fp8 unit" in text


def test_a_function_with_no_scopes_is_grouped_by_line_under_any_measure(random):
    def two_lines(w, x):
        y = jnp.einsum("ij,jk->ik", x, w)
        return {"z": y @ w}

    def worst(outputs, reference):
        return abs(outputs["z"] - reference["z"]).max()

    w, x = np.eye(4, dtype=np.float32), np.full((4, 4), 1.03125, np.float32)
    study = quartile.study(two_lines, w, x, measure=worst)
    first = two_lines.__code__.co_firstlineno
    assert [scope["name"].split(":")[1] for scope in study["by_scope"]] == [str(first + 1), str(first + 2)]
    assert (study["measure"], study["error"]) == ("worst", 0.03125)


def test_depth_joins_inner_scopes_and_names_stay_text(random):
    def nested(x):
        for scope in ("a</script>\x1b/one", "a</script>\x1b/two", "b[0]/c"):
            with jax.named_scope(scope):
                x = x @ x
        return x

    study = quartile.study(nested, random.normal(size=(8, 8)).astype(np.float32), depth=2)
    assert {scope["name"]: scope["products"] for scope in study["by_scope"]} == {"a</script>\x1b": 2, "b[0]/c": 1}
    assert "\x1b" not in str(study) and study.html().count("</script>") == 2


def convolved(x, stride=1, groups=1):
    kernel = (np.arange(9 * 8 * 8 // groups) % 7 / 16 - 0.1875).reshape(3, 3, -1, 8).astype(x.dtype)
    axes = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(x, kernel, (stride, 1), "SAME", None, (1, 2), axes, groups)


def pooled(x, start=-np.inf, fold=jax.lax.max):
    return jax.lax.reduce_window(x, start, fold, (1, 3, 2, 1), (1, 2, 1, 1), "SAME")


OPERATIONS = {
    "convolutions": lambda x: convolved(convolved(convolved(x, 2), groups=2), groups=8),
    "their gradient": jax.grad(lambda x: jnp.square(convolved(x, 2)).sum()),
    "pooling": lambda x: pooled(x) + pooled(x, 0.0, jax.lax.add),
    "its gradient": jax.grad(lambda x: jnp.square(pooled(x)).sum()),
    "views": lambda x: jnp.concatenate([x[:, ::-2, 1:], jnp.pad(x, 1)[:2, :, :6, :8]], 1).transpose(2, 0, 1, 3),
    "tables": lambda x: x.at[:, np.array([3, 1, 3])].add(x[:, np.array([0, 2, 4])]).at[:, :, np.array([6, 0])].set(1),
    "sorting": lambda x: jnp.sort(x, 1) + jnp.cumsum(x, 2) + jax.lax.top_k(x, 3)[0].sum(-1, keepdims=True),
    "a scan": lambda x: jax.lax.scan(lambda total, row: (total / 2 + row, total), x[0], x, reverse=True)[1],
    "a counter": lambda x: jax.lax.fori_loop(0, 3, lambda index, y: y + index, x),
    "a while": lambda x: jax.lax.while_loop(lambda y: y.max() < 20, lambda y: 2 * y, x),
    "a branch": lambda x: (
        jax.lax.cond(x[0, 0, 0, 0] > 0, jnp.sin, jnp.cos, x) + jax.lax.cond(x[0, 0, 0, 0] < 0, jnp.abs, jnp.exp, x)
    ),
    "draws": lambda x: x * jax.random.bernoulli(jax.random.key(0), 0.5, x.shape),
    "a host step": lambda x: jnp.fft.fft(x.astype(np.float32)).real.astype(x.dtype),
}


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("name", OPERATIONS)
def test_the_evaluator_and_its_reference_agree_with_jax(random, name, dtype):
    def function(x):
        return OPERATIONS[name](x) @ jnp.eye(8, dtype=x.dtype)

    def measure(outputs, reference):
        seen.append((outputs, reference))
        return 0

    x, seen = random.normal(size=(2, 9, 7, 8)).astype(dtype), []
    quartile.study(function, x, measure=measure, host="allow")
    (unrounded, reference), expected = seen[0], np.asarray(function(jnp.asarray(x, np.float32)))
    assert (unrounded.dtype, reference.dtype) == (dtype, np.float32)
    assert relative_error(unrounded, expected) < (2e-3 if dtype == np.float16 else 1e-5)
    assert relative_error(reference, expected) < 1e-5


def small(random, batch=8, width=16):
    weights = {name: random.normal(size=(width, width)).astype(np.float32) / 4 for name in ("first", "second")}
    return weights, random.normal(size=(batch, width)).astype(np.float32)


def test_calibrated_scales_are_fixed_and_survive_a_file(random, tmp_path):
    weights, x = small(random)
    x *= 1000
    quartile.calibrate(network, iter([(weights, x / 100), (weights, x[:5]), (weights, x[5:])])).save(
        tmp_path / "s.json"
    )
    assert json.loads((tmp_path / "s.json").read_text())["peaks"][0] == pytest.approx(
        [abs(x).max(), abs(weights["first"]).max()]
    )
    function = quartile.jit(network, products=FP8, scales=quartile.Scales.load(tmp_path / "s.json"))
    np.testing.assert_allclose(function(weights, x), quartile.jit(network, products=FP8)(weights, x), atol=1e-3)
    assert not any("finite_abs" in step["vertex"] for step in function.last_report["steps"])
    with pytest.warns(quartile.RunWarning, match="saturated"):
        function(weights, 8 * x)


def test_scales_of_another_function_are_refused(random):
    weights, x = small(random)
    scales = quartile.calibrate(network, [(weights, x)])
    others = {
        "that has 2 products, and this has 1": (network, {"first": weights["first"]}, x),
        "in first, and of this .* in a": (network, dict(zip("ab", weights.values(), strict=True)), x),
        "depth 16 .* depth 32": (network, *small(random, width=32)),
        "other operations": (lambda weights, x: network(weights, 100 * x), weights, x),
    }
    for cause, (function, *args) in others.items():
        with pytest.raises(quartile.InvalidError, match=f"another function.*{cause}"):
            quartile.jit(function, products=FP8, scales=scales).report(*args)
    quartile.jit(lambda *args: network(*args), products=FP8, scales=scales).report(*small(random, batch=3))


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"quartile_scales": 2}', '{"quartile_scales": 1, "products": [1]}'])
def test_a_file_that_holds_no_scales_is_named(tmp_path, text):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(quartile.InvalidError, match="other.json does not hold saved scales"):
        quartile.Scales.load(tmp_path / "other.json")


def test_bad_input_names_its_cause(random):
    weights, x = small(random)
    calls = {
        "no batches": lambda: quartile.calibrate(network, []),
        "batch 0 is a ndarray": lambda: quartile.calibrate(jnp.exp, [x]),
        "batch 1, an operand of the product at .* not finite": lambda: quartile.calibrate(
            network, [(weights, x), (weights, x * np.inf)]
        ),
        "reference is not finite": lambda: quartile.study(lambda x: jnp.log(x @ x.T), x),
        "only zeros": lambda: quartile.study(network, weights, 0 * x),
        "nothing to study": lambda: quartile.study(jnp.exp, x),
        "must have values": lambda: quartile.study(network, weights, jax.ShapeDtypeStruct(x.shape, x.dtype)),
        "a measure takes": lambda: quartile.study(network, weights, x, measure=lambda outputs: 0),
    }
    for cause, call in calls.items():
        with pytest.raises(quartile.InvalidError, match=cause):
            call()
