"""Checkpoints in fp8, as codes with their scales."""

import jax.numpy as jnp
import numpy as np
import pytest

import quartile


def relative_error(found, expected):
    return np.linalg.norm(np.asarray(found, np.float64) - expected) / np.linalg.norm(expected)


def cast_and_decoded(tmp_path, weight, to, scales):
    """The loaded checkpoint, and what `cast` itself decodes its weight to."""
    np.savez(tmp_path / "wide.npz", weight=weight, bias=np.ones(3), steps=np.arange(3))
    quartile.cast(tmp_path / "wide.npz", tmp_path / "fp8.safetensors", to, scales=scales, include="weight")
    quartile.cast(tmp_path / "fp8.safetensors", tmp_path / "back.npz", np.float32)
    return quartile.load_checkpoint(tmp_path / "fp8.safetensors", np.float16), np.load(tmp_path / "back.npz")["weight"]


@pytest.mark.parametrize("to", ["float8_143", "float8_e4m3fn"])
@pytest.mark.parametrize("scales", ["tensor", "row", "block=128x128", "mx"])
def test_codes_are_held_and_multiplied_as_they_are(random, tmp_path, to, scales):
    weight = (random.uniform(0.5, 1, (200, 520)) * 2.0 ** random.integers(-8, -4, (200, 1))).astype(np.float32)
    loaded, decoded = cast_and_decoded(tmp_path, weight, to, scales)
    assert {name: array.dtype for name, array in loaded.items()} == dict(
        weight="float16", bias="float16", steps="int32"
    )
    np.testing.assert_array_equal(loaded["weight"].astype(np.float32), decoded)
    # fp8 holds these exactly, and the sums of the bare codes are far beyond float16.
    x = random.integers(1, 16, (8, 520)).astype(np.float16)
    for products in (None, "float8_143"):
        options = dict(device="c600", partials="half", resident_argnums=0, products=products)
        function = quartile.jit(lambda w, x: x @ w.T, **options)
        assert relative_error(function(loaded["weight"], x), x @ decoded.T) < 2e-3
        assert function.last_report["memory"]["resident_bytes"] < 1.5 * weight.size
    is_on_unit = any("<quarter" in step["vertex"] for step in function.last_report["steps"])
    assert is_on_unit == (to == "float8_143" and scales in ("tensor", "row"))


@pytest.mark.parametrize("scales", ["tensor", "row", "block=4x8"])
def test_it_is_an_array_to_jax_and_to_numpy(random, tmp_path, scales):
    loaded, decoded = cast_and_decoded(tmp_path, random.normal(size=(10, 12)), "float8_143", scales)
    weight, expected, rows = loaded["weight"], decoded.astype(np.float16), np.array([[9, -1], [0, 4]])
    np.testing.assert_array_equal(quartile.jit(lambda w, rows: w[rows], host="error")(weight, rows), expected[rows])
    identity = np.eye(10, dtype=np.float16)
    for found in (np.asarray(weight), identity @ weight, jnp.einsum("ij,jk->ik", identity, weight), weight[:]):
        np.testing.assert_array_equal(found, expected)


def test_a_value_that_the_type_cannot_hold_is_refused(tmp_path):
    np.savez(tmp_path / "large.npz", gain=np.float32([1e6]))
    with pytest.raises(quartile.InvalidError, match="`gain` is float16, which cannot hold"):
        quartile.load_checkpoint(tmp_path / "large.npz", np.float16)
