"""Whole models from plain JAX: their values, their options, and what they send."""

import re

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from test_arrays import agrees, values

import quartile


def mlp_weights(random, sizes=(37, 64, 11)):
    pairs = zip(sizes, sizes[1:], strict=False)
    return [{"w": values(random, (a, b)) / np.float32(a**0.5), "b": values(random, (b,))} for a, b in pairs]


def loss(layers, x, labels):
    for layer in layers[:-1]:
        x = jax.nn.gelu(jnp.tanh(jax.nn.relu(x @ layer["w"] + layer["b"])))
    scores = jax.nn.log_softmax(x @ layers[-1]["w"] + layers[-1]["b"])
    return -jnp.take_along_axis(scores, labels[:, None], 1).mean()


def batch(random):
    return values(random, (23, 37)), np.int32(random.integers(11, size=23))


def adam(layers, state, x, labels):
    value, gradients = jax.value_and_grad(loss)(layers, x, labels)
    gradients = jax.tree.map(lambda g, w: g + 1e-3 * w, gradients, layers)
    count = state["count"] + 1
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, state["mean"], gradients)
    square = jax.tree.map(lambda s, g: 0.99 * s + 0.01 * g * g, state["square"], gradients)
    rate = 0.01 * jnp.sqrt(1 - 0.99**count) / (1 - 0.9**count)
    layers = jax.tree.map(lambda w, m, s: w - rate * m / (jnp.sqrt(s) + 1e-3), layers, mean, square)
    return value, {"count": count, "mean": mean, "square": square}, layers


def sent(function):
    return function.last_report["host"]["bytes_to_tiles"]


def test_a_training_loop_sends_its_weights_once(random):
    layers, data = mlp_weights(random), batch(random)
    zeros = jax.tree.map(np.zeros_like, layers)
    state = {"count": 0, "mean": zeros, "square": zeros}
    expected = (None, state, layers)
    step, reference = quartile.jit(adam, host="error", resident_argnums=(0, 1)), jax.jit(adam)
    weight_bytes = 3 * sum(array.nbytes for array in jax.tree.leaves(layers))
    state["count"] = np.int32(0)
    for number in range(5):
        value, state, layers = step(layers, state, *data)
        expected = reference(expected[2], expected[1], *data)
        assert sent(step) >= weight_bytes if number == 0 else sent(step) < 1.2 * (data[0].nbytes + data[1].nbytes)
        assert step.last_report["memory"]["resident_bytes"] >= weight_bytes
    jax.tree.map(lambda *pair: np.testing.assert_allclose(*pair, atol=1e-4), (value, state, layers), expected)


def test_a_resident_argument_is_sent_again_only_when_it_changes(random):
    apply = quartile.jit(lambda w, x: x @ w, resident_argnums=0)
    w, x = values(random, (2, 64, 64))
    for weights, change, is_sent in [(w, 0, True), (w, 0, False), (w.copy(), 0, False), (w, 1, True), (x, 0, True)]:
        w[3, 3] += change
        np.testing.assert_allclose(apply(weights, x), x @ weights, atol=1e-4)
        assert sent(apply) == x.nbytes + is_sent * w.nbytes


@pytest.mark.parametrize("is_passed_back", [False, True])
@pytest.mark.parametrize("function", [lambda w: w + 1, lambda w: w @ w / 8], ids=["like an update", "unlike one"])
def test_a_wrong_guess_at_an_update_gives_right_values_and_is_dropped(random, function, is_passed_back):
    simulated = quartile.jit(function, resident_argnums=0)
    w = jnp.asarray(values(random, (16, 16)))
    for _ in range(4):
        result = simulated(w)
        np.testing.assert_allclose(result, function(w), rtol=1e-4, atol=1e-4)
        w = result if is_passed_back else w
    assert sent(simulated) == 0


def decoder(weights, tokens):
    def norm(x, gain):
        return x * lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6) * gain

    def rotated(x):
        angles = jnp.arange(x.shape[1])[:, None, None] * 100.0 ** (-jnp.arange(4) / 4)
        a, b = x[..., ::2], x[..., 1::2]
        return jnp.concatenate(
            [a * jnp.cos(angles) - b * jnp.sin(angles), a * jnp.sin(angles) + b * jnp.cos(angles)], -1
        )

    def layer(x, own):
        q, k, v = (part.reshape(*x.shape[:2], -1, 8) for part in jnp.split(norm(x, own["gain"]) @ own["qkv"], 3, -1))
        x += jax.nn.dot_product_attention(rotated(q), rotated(k), v, is_causal=True).reshape(x.shape)
        return x + jax.nn.silu(norm(x, own["gain"]) @ own["up"]) @ own["down"], x[:, -1].max(-1)

    x, peaks = lax.scan(layer, weights["embedding"][tokens], weights["layers"])
    scores = x @ weights["embedding"].T
    return scores, scores[:, -1].argmax(-1), peaks


def decoder_weights(random):
    shapes = {"gain": (6, 24), "qkv": (6, 24, 72), "up": (6, 24, 53), "down": (6, 53, 24)}
    layers = {name: values(random, shape) / 6 for name, shape in shapes.items()}
    return {"embedding": values(random, (101, 24)), "layers": layers}


def test_a_scan_over_layers_stays_a_loop_and_gets_its_weights_once(random):
    weights, tokens = decoder_weights(random), np.int32(random.integers(101, size=(3, 13)))
    report = agrees(decoder, weights, tokens, tolerance=1e-4, cancelling=0.1)
    runs = [step["runs"] for step in report["steps"] if step["title"].startswith("dot_general")]
    assert sorted(runs) == [1, 6, 6, 6, 6, 6]
    assert report["host"]["bytes_to_tiles"] < 1.3 * sum(array.nbytes for array in jax.tree.leaves(weights))


def test_the_gradient_of_a_decoder(random):
    weights, tokens = decoder_weights(random), np.int32(random.integers(101, size=(2, 5)))
    agrees(
        jax.grad(lambda weights, tokens: jnp.square(decoder(weights, tokens)[0]).mean()),
        weights,
        tokens,
        tolerance=1e-3,
        cancelling=0.01,
    )


def test_a_loop_gets_what_it_uses_once(random):
    def power(a, v):
        def step(_, v):
            v = a.T @ v
            return v / jnp.linalg.norm(v)

        v = lax.fori_loop(0, 20, step, v)
        return lax.while_loop(lambda v: abs(v).max() < 9, lambda v: lax.cond(v[0] > 0, lambda: a @ v, lambda: -v), v)

    a, v = abs(values(random, (61, 61))), values(random, (61,))
    assert agrees(power, a, v)["host"]["bytes_to_tiles"] < 1.2 * a.nbytes


@pytest.mark.parametrize("device", ["gc200", "c600"])
def test_products_rounds_each_operand(random, device):
    a, b = values(random, (19, 70)) * 1e-3, values(random, (70, 33)) * 300

    def rounded(x, dtype, largest):
        scale = 2.0 ** np.floor(np.log2(largest / abs(x).max())) if largest else 1
        return (x * scale).astype(dtype).astype(np.float64) / scale

    for name, dtype, largest in [("float16", np.float16, None), ("float8_143", ml_dtypes.float8_e4m3fnuz, 240)]:
        expected = rounded(a, dtype, largest) @ rounded(b, dtype, largest)
        assert abs(expected - a @ b).max() > 1e-3
        np.testing.assert_allclose(quartile.jit(jnp.dot, device=device, products=name)(a, b), expected, atol=1e-5)
        in_half = quartile.jit(jnp.dot, device=device, products=dtype, partials="half")
        np.testing.assert_allclose(in_half(a, b), expected, atol=2e-2)
    is_cast = any("cast to float16" in warning for warning in in_half.last_report["warnings"])
    assert is_cast == (device == "gc200")


def test_half_partials_are_nearly_twice_as_fast():
    x = jax.ShapeDtypeStruct((2048, 2048), np.float16)
    wide, narrow = (quartile.jit(jnp.dot, partials=name).report(x, x)["cycles"]["total"] for name in ("float", "half"))
    assert 1.6 < wide / narrow < 2.1


def test_a_table_of_150_megabytes_stays_spread(random):
    table = random.random((50_257, 768), np.float32)
    report = agrees(lambda table, tokens: table[tokens], table, np.int32(random.integers(50_257, size=(4, 128))))
    assert report["exchange"]["bytes_sent"] < table.nbytes / 4
    assert report["memory"]["peak_bytes"] < 2 * table.nbytes / 1472


def test_a_function_that_cannot_fit_names_the_values_and_lines_that_fill_the_tiles():
    def function(x):
        outer = x[:, None] * x
        return jnp.tanh(outer) @ outer

    line = function.__code__.co_firstlineno + 1
    with pytest.raises(quartile.OutOfMemoryError) as caught:
        quartile.jit(function)(np.ones(16_384, np.float32))
    assert re.search(rf"outer at \S*test_models.py:{line}\b", str(caught.value)), caught.value
    assert re.search(r"it is [\d,]+ short", str(caught.value)), caught.value


def test_a_primitive_with_no_lowering_is_named_with_its_line():
    def function(x):
        return jnp.linalg.cholesky(jnp.diag(x))

    line = function.__code__.co_firstlineno + 1
    with pytest.raises(quartile.HostStepError, match=rf":\n  cholesky at \S*test_models.py:{line}$"):
        quartile.jit(function, host="error")(np.ones(5, np.float32))


@pytest.mark.parametrize(
    "options", [{"partials": "float16"}, {"products": "int8"}, {"products": "fp8"}, {"resident_argnums": 1}]
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(quartile.InvalidError, match=next(iter(options))):
        quartile.jit(lambda x: x, **options)(1.0)
