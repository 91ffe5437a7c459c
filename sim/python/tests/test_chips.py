"""Functions with no mesh on several chips, and arguments in streaming memory."""

import json
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import quartile
from quartile.tessellate import tile_put_sharded


def layers(weights, x):
    for weight in weights:
        x = x + jnp.tanh(x @ weight)
    return x


def scanned(weights, x):
    return lax.scan(lambda x, weight: (layers([weight], x), None), x, weights)[0]


@pytest.fixture
def model(random):
    return random.normal(size=(8, 64, 64)).astype("f4") / 8, random.normal(size=(4, 64)).astype("f4")


@pytest.mark.parametrize("is_scanned", [False, True])
def test_an_unchanged_function_is_spread_by_layers(model, is_scanned):
    weights, x = model
    function, weights = (scanned, weights) if is_scanned else (layers, list(weights))
    spread = quartile.jit(function, chips=4, resident_argnums=0, host="error")
    for _ in range(2):
        np.testing.assert_allclose(spread(weights, x), function(weights, x), atol=2e-5)
    report = spread.last_report
    assert [chip["resident_bytes"] for chip in report["chips"]] == [2 * 64 * 64 * 4] * 4
    assert (report["links"]["bytes"], report["host"]["bytes_to_tiles"]) == (3 * x.nbytes, x.nbytes)
    assert "wait longest for chip" in str(report) and "wait longest for chip" in report.html()
    names = [event["args"]["name"] for event in json.loads(report.trace())["traceEvents"] if event["ph"] == "M"]
    assert {"chip 0", "chip 3"} <= set(names)


def test_a_llama_of_over_a_billion_weights_needs_streaming_or_four_chips():
    networks = runpy.run_path(str(Path(__file__).parents[2] / "benches/networks.py"))
    llama = networks["Llama"](layers=22, width=2048, heads=32, key_heads=4, hidden=5632, vocabulary=32000)

    def report(**options):
        return quartile.jit(llama.token, **options).report(llama.weights(), llama.cache(), np.int32(5), np.int32(17))

    on_one = report(resident_argnums=(0, 1))
    assert (on_one["verdict"], on_one["chips_needed"]) == ("does_not_fit", 4)
    assert report()["verdict"] == "fits_by_streaming"
    assert report(resident_argnums=(0, 1), chips=4)["verdict"] == "fits"


def test_a_spread_function_trains_with_its_state_resident(model):
    def step(state, x):
        loss, gradients = jax.value_and_grad(lambda weights: jnp.square(layers(weights, x)).mean())(state[0])
        momenta = jax.tree.map(lambda momentum, gradient: 0.9 * momentum + gradient, state[1], gradients)
        return (jax.tree.map(lambda weight, momentum: weight - 0.01 * momentum, state[0], momenta), momenta), loss

    weights, x = model
    spread = quartile.jit(step, chips=2, resident_argnums=0, host="error")
    ours = theirs = list(weights), list(0 * weights)
    for _ in range(3):
        (ours, loss), (theirs, expected) = spread(ours, x), step(theirs, x)
        assert float(loss) == pytest.approx(float(expected), rel=1e-5)
    assert spread.last_report["links"]["bytes"] < weights[0].nbytes


def test_a_spread_function_is_not_saved(model, tmp_path):
    with pytest.raises(quartile.InvalidError, match="cannot be saved"):
        quartile.jit(scanned, chips=2).save(tmp_path, *model)


@pytest.mark.parametrize("is_scanned", [False, True])
def test_streamed_layers_are_read_as_they_are_needed(model, is_scanned):
    weights, x = model
    function, given = (scanned, weights) if is_scanned else (layers, list(weights))
    streamed = quartile.jit(function, streamed_argnums=0, host="error")
    np.testing.assert_allclose(streamed(given, x), function(given, x), atol=2e-5)
    report = streamed.last_report
    assert (report["streaming_memory"]["bytes"], report["host"]["bytes_to_tiles"]) == (weights.nbytes, x.nbytes)
    seconds = report["streaming_memory"]["cycles"] / report["cycles"]["total"] * report["cycles"]["seconds"]
    assert seconds == pytest.approx(8 * 10e-6 + weights.nbytes / 7.1e9, rel=1e-3)
    with pytest.raises(quartile.InvalidError, match="c600 has no streaming memory"):
        quartile.jit(function, streamed_argnums=0, device="c600").report(given, x)


def test_rows_of_a_mapped_file_of_128_gib(tmp_path):
    table = np.lib.format.open_memmap(tmp_path / "table.npy", "w+", np.float32, (1 << 25, 1024))
    rows = np.int32([5, len(table) - 1])
    table[rows] = [[1], [2]]
    look_up = quartile.jit(lambda table, rows: table[rows].sum(1), streamed_argnums=0, host="error")
    assert look_up(table, rows).tolist() == [1024, 2048]
    assert look_up.last_report["streaming_memory"]["bytes"] == pytest.approx(2 * 4096, rel=0.02)


def test_data_that_leave_no_room_for_code_run_with_a_warning():
    function = quartile.jit(lambda x: tile_put_sharded(x, [0]).array)
    with pytest.warns(quartile.RunWarning, match="Does not fit.*bytes short.*hold only data"):
        assert function(np.ones((1, 638_976), np.uint8)).all()
