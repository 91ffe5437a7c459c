"""`jax.random` on the tiles, against JAX on the CPU."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from test_windows import agrees

import quartile

KEY = jax.random.key(7)


@pytest.fixture(params=[True, False], autouse=True)
def partitionable(request):
    with jax.threefry_partitionable(request.param):
        yield


@pytest.mark.parametrize("shape", [(), (1,), (7,), (0, 3), (33, 67)])
def test_the_bits_are_jaxs(shape):
    def draws(key):
        bits = [jax.random.bits(key, shape, dtype) for dtype in ("uint8", "uint16", "uint32")]
        floats = [jax.random.uniform(key, shape, dtype) for dtype in ("float16", "float32")]
        return bits, floats, jax.random.bernoulli(key, 0.3, shape), jax.random.randint(key, shape, -3, 1000)

    agrees(draws, KEY)


def test_keys_are_values_like_any_other():
    def shuffle(seed, old_key):
        keys = jax.random.split(jax.random.key(seed), (3, 5))
        keys = jax.vmap(jax.random.fold_in)(keys.T.ravel()[::-2], jnp.arange(8))
        keys = jnp.where(jnp.arange(8) == seed, jax.random.wrap_key_data(old_key), keys).at[0].set(keys[seed])

        def step(key, other):
            key, own = jax.random.split(key)
            return key, jax.random.bits(own) ^ jax.random.bits(other)

        last, bits = lax.scan(step, keys[seed + 1], jnp.concatenate([keys, keys[jnp.array([2, 0]) + seed]]))
        return jax.random.key_data(last), bits, keys == keys[0]

    agrees(shuffle, 3, jax.random.PRNGKey(1))


def test_sampling_has_no_host_step(random):
    logits = random.normal(size=(5, 1000)).astype(np.float32)

    def sample(key, logits):
        chosen = jax.random.choice(key, 1000, (9,), p=jax.nn.softmax(logits[0]))
        return jax.random.categorical(key, logits), jax.random.permutation(key, 2003), chosen

    agrees(sample, KEY, logits)

    def continuous(key):
        return jax.random.normal(key, (9000,)), jax.random.truncated_normal(key, -2, 2, (99,))

    for ours, theirs in zip(quartile.jit(continuous, host="error")(KEY), continuous(KEY), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=2e-5, atol=1e-6)


def test_one_function_follows_the_setting():
    draw = quartile.jit(lambda key: jax.random.bits(key, (5,)))
    for setting in (True, False, True):
        with jax.threefry_partitionable(setting):
            np.testing.assert_array_equal(draw(KEY), jax.random.bits(KEY, (5,)))
