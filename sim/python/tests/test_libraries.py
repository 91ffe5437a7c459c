"""Models of Flax and Equinox, which train with optax."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import quartile
from quartile.examples import cnn


def names(report, grouping):
    return {group["name"] for group in report["groups"][grouping]}


def test_a_flax_network_trains_as_in_jax_with_the_users_lines_and_its_modules_names(random):
    on_tiles = quartile.jit(cnn.step, resident_argnums=0, host="error")
    ours = theirs = cnn.first_state(jax.random.key(0))
    for _ in range(3):
        batch = cnn.stripes(random)
        (ours, loss), (theirs, expected) = on_tiles(ours, *batch), jax.jit(cnn.step)(theirs, *batch)
        np.testing.assert_allclose(loss, expected, rtol=1e-4)
    report = on_tiles.last_report
    # The state stays. Only the batch arrives, with the padding of its blocks.
    assert report["host"]["bytes_to_tiles"] - batch[0].nbytes < report["memory"]["resident_bytes"] / 10
    assert all("cnn.py:" in name for name in names(report, "by_source"))
    assert any(name.endswith("/Conv_1") for name in names(report, "by_scope"))


def test_nnx_modules_are_scopes_by_their_attributes():
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError, reason="NNX 0.12.12 does not import with JAX 0.12.2")

    class Pair(nnx.Module):
        def __init__(self, rngs):
            self.first = nnx.Linear(16, 32, rngs=rngs)
            self.rest = nnx.Sequential(nnx.relu, nnx.Linear(32, 4, rngs=rngs))

        def __call__(self, x):
            return self.rest(self.first(x))

    model, x, call = Pair(nnx.Rngs(0)), np.ones((8, 16), np.float32), Pair.__call__
    structure, state = nnx.split(model)
    simulated = quartile.jit(lambda state, x: nnx.merge(structure, state)(x), host="error")
    np.testing.assert_allclose(simulated(state, x), model(x), atol=1e-5)
    assert {"Pair/first", "Pair/rest/layers/1"} <= names(simulated.last_report, "by_scope")
    assert Pair.__call__ is call


class Block(eqx.Module):
    convolution: eqx.nn.Conv2d
    norm: eqx.nn.BatchNorm

    def __init__(self, key):
        self.convolution = eqx.nn.Conv2d(2, 6, 3, use_bias=False, key=key)
        self.norm = eqx.nn.BatchNorm(6, "batch", mode="batch")

    def __call__(self, x, state, key):
        x, state = self.norm(self.convolution(x), state)
        x = eqx.nn.Dropout(0.3)(jax.nn.relu(x), key=key)
        return eqx.nn.AvgPool2d(2)(eqx.nn.MaxPool2d(3, 2)(x)).mean((1, 2)), state


def test_an_equinox_model_trains_as_in_jax(random):
    model, state = eqx.nn.make_with_state(Block)(jax.random.key(0))
    weights, rest = eqx.partition(model, eqx.is_array)
    optimiser = optax.adamw(0.05)

    @eqx.filter_jit
    def loss_of(weights, state, x, key):
        batched = jax.vmap(eqx.combine(weights, rest), (0, None, 0), (0, None), axis_name="batch")
        logits, state = batched(x, state, jax.random.split(key, len(x)))
        return optax.softmax_cross_entropy_with_integer_labels(logits, jnp.arange(len(x))).mean(), state

    def step(carried, x, key):
        weights, state, moments = carried
        (loss, state), gradients = jax.value_and_grad(loss_of, has_aux=True)(weights, state, x, key)
        updates, moments = optimiser.update(gradients, moments, weights)
        return (eqx.apply_updates(weights, updates), state, moments), loss

    on_tiles = quartile.jit(step, resident_argnums=0, host="error")
    ours = theirs = weights, state, optimiser.init(weights)
    for seed in range(3):
        given = random.normal(size=(5, 2, 11, 11)).astype(np.float32), jax.random.key(seed)
        (ours, loss), (theirs, expected) = on_tiles(ours, *given), jax.jit(step)(theirs, *given)
        np.testing.assert_allclose(loss, expected, rtol=1e-4)
    lines = names(on_tiles.last_report, "by_source")
    assert all("test_libraries.py:" in line for line in lines)
    assert any(line.endswith(f":{Block.__call__.__code__.co_firstlineno + 1}") for line in lines)
