import concurrent.futures
import json
import sys
import threading

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from test_control_flow import TILES, X, add, agrees, put

import quartile
from quartile import tessellate as ts
from quartile.tessellate.lax import tile_fill


def test_pytrees_constants_and_nested_jits():
    inner = jax.jit(lambda rows: ts.tile_map(lax.mul_p, rows, put(X)))

    def function(params, shift):
        return {"twice": inner(inner(params["rows"])), "same": params["rows"], "more": [add(put(X), shift), None, 4]}

    agrees(function, {"rows": ts.TileShardedArray(X.T.copy().T, TILES), "unused": np.ones(2)}, 0.5)
    assert np.array_equal(quartile.jit(lambda x: quartile.jit(put)(x))(X), X)


def test_it_is_traced_once_for_each_set_of_shapes_and_static_arguments():
    traces = []

    @quartile.jit(static_argnums=1)
    def function(x, tiles, shift=1):
        traces.append(tiles)
        return ts.tile_put_replicated(x[0, 0] + shift, tiles)

    assert function(X, (1,)).array.tolist() == [2] and function(X + 1, (1,)).array.tolist() == [3]
    assert function(X, shift=5, tiles=(2, 3)).array.tolist() == [6, 6] and function(X[1:], (1,)).array.tolist() == [6]
    assert traces == [(1,), (2, 3), (1,)]


def test_it_can_be_a_method():
    class Model:
        tiles = (8,)

        @quartile.jit(static_argnums=0)
        def apply(self, x):
            return ts.tile_put_replicated(x, self.tiles)

    assert Model().apply(2.0).tiles == (8,)


def scoped(x):
    with jax.named_scope("layer"):
        return lax.fori_loop(0, 2, lambda _, rows: jax.named_scope("act")(jax.jit(activate))(rows), put(x))


def activate(rows):
    active = ts.tile_map(lax.tanh_p, rows)
    return active


def test_every_step_knows_its_line_and_scope():
    report = quartile.jit(scoped, device="bow").report(jax.ShapeDtypeStruct(X.shape, X.dtype))
    [step] = [step for step in report["steps"] if step["title"] == "tanh -> active"]
    assert step["scope"] == "layer/act" and step["source"].endswith(
        f"test_jit.py:{activate.__code__.co_firstlineno + 1}"
    )
    assert report["device"] == "bow" and all(".py:" in step["source"] for step in report["steps"])


def too_large():
    ones = tile_fill((90_000,), 1, np.float32, TILES)
    twos = ts.tile_map(lax.add_p, ones, ones)
    return twos


def test_running_out_of_memory_names_the_values_and_their_lines():
    function, line = quartile.jit(too_large), too_large.__code__.co_firstlineno
    with pytest.raises(
        quartile.OutOfMemoryError, match=rf"ones at \S*:{line + 1}\n.* twos at \S*:{line + 2}"
    ) as caught:
        function()
    assert caught.value.tile == 1 and not function.report()["fits"]
    with pytest.raises(AssertionError, match="out of memory"):
        function.last_report.assert_within()


def test_a_tile_must_exist_on_the_chosen_device():
    with pytest.raises(quartile.InvalidError, match="tile 1300 does not exist on gc2,"):
        quartile.jit(lambda: ts.tile_put_replicated(1, [1300]), device="gc2")()


def test_a_report_assumes_and_the_last_report_knows():
    function = quartile.jit(lambda x, count: lax.fori_loop(0, count, lambda _, rows: add(rows, 1), put(x)))
    assert function.last_report is None and not function.report(X, 9)["cycles"]["exact"]
    function(X, 9)
    assert function.last_report["cycles"]["exact"]
    nine, assumed = function.last_report["cycles"]["total"], function.report(X, 9)["cycles"]["total"]
    function(X, 2)
    assert nine - assumed == 8 * (function.last_report["cycles"]["total"] - assumed) > 0


def test_a_saved_function_is_an_ordinary_program(tmp_path):
    function = quartile.jit(lambda params, shift: (add(put(params["w"]), shift), shift))
    function.save(tmp_path / "new", {"w": X}, shift=2)
    outputs = quartile.load(tmp_path / "new/program.json").run(inputs := np.load(tmp_path / "new/inputs.npz"))
    assert list(inputs) == ["params.w", "shift"]
    assert np.array_equal(outputs["out0"], X + 2) and outputs["out1"] == 2


@pytest.mark.parametrize("transformation", [jax.vmap, jax.grad, jax.jit])
def test_jax_can_trace_through_it_but_not_transform_it(transformation):
    function = quartile.jit(lambda x: put(x).array[0, 0])
    assert jax.eval_shape(function, X).shape == ()
    with pytest.raises(quartile.NotModelledError, match="put those inside it"):
        transformation(function)(np.stack([X]) if transformation is jax.vmap else X)


def test_a_gather_out_of_range_warns():
    numbers = lax.GatherDimensionNumbers((), (0,), (0,))

    def gather(x, index):
        keywords = {"dimension_numbers": numbers, "slice_sizes": (1,), "mode": "promise_in_bounds"}
        return ts.tile_map(lax.gather_p, put(x), ts.tile_put_replicated(index, TILES), **keywords)

    with pytest.warns(quartile.RunWarning, match="skipped 3 rows"):
        quartile.jit(gather)(X, np.uint32([[4]]))


def test_two_threads_are_inside_two_functions_at_once():
    meeting = threading.Barrier(2, timeout=60)

    def function(by):
        wait = quartile.vertex(lambda x: (meeting.wait(), x * by)[1], outputs=lambda x: x)
        return quartile.jit(lambda x: ts.tile_map(wait, ts.tile_put_replicated(x, [0])))

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda by: function(by)(X).array[0], [2, 3])
        assert np.array_equal(list(results), [2 * X, 3 * X])


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_stops_a_loop_that_never_ends_and_the_function_still_works(python):
    done = python("""
import os, signal, threading
import jax, quartile
spin = quartile.jit(lambda step: jax.lax.while_loop(lambda n: n < 5, lambda n: n + step, 0))
assert spin(1) == 5
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    spin(0)
except KeyboardInterrupt:
    print("stopped", spin(2))
""")
    assert done.stdout == "stopped 6\n"


def test_stochastic_rounding_is_seeded_and_moves_on_from_call_to_call():
    x = np.full(20_000, 2048, np.float16)
    first, second = (quartile.jit(lambda x: x + np.float16(0.5), rounding_seed=3) for _ in range(2))
    sums = np.asarray(first(x))
    assert set(sums) == {2048, 2050} and abs(sums.mean(dtype=float) - 2048.5) < 0.05
    assert np.array_equal(second(x), sums) and not np.array_equal(first(x), sums)
    with pytest.raises(quartile.InvalidError, match="seed"):
        quartile.jit(abs, rounding_seed=-1)


def test_stochastic_rounding_reaches_the_operands_of_an_fp8_product():
    x, ones = np.full((64, 256), 1.03125, np.float32), np.ones((256, 16), np.float32)
    options = {"products": "float8_143", "scales": 0}
    assert (quartile.jit(jax.numpy.dot, **options)(x, ones) == 256).all()
    assert abs(quartile.jit(jax.numpy.dot, rounding_seed=1, **options)(x, ones).mean() - 264) < 0.5


def test_neither_new_shapes_nor_resident_values_reset_the_random_state():
    step = quartile.jit(lambda w: (w + 1, ts.lax.tile_random_uniform([0], 4, np.float32).array), resident_argnums=0)
    draws = set()
    for size in (8, 9):
        w = jax.numpy.ones(size)
        for _ in range(2):
            draws.add(float(step(w)[1][0, 0]))
            w, draw = step(w)
            draws.add(float(draw[0, 0]))
    assert len(draws) == 8


def test_a_resident_result_stays_on_the_chip_and_keeps_its_values():
    step = quartile.jit(lambda state, x: (state * 2 + x, x), resident_argnums=0)
    first, _ = step(jnp.ones((64, 64)), 1.0)
    second, _ = step(first, 1.0)
    assert step.last_report["host"]["bytes_to_tiles"] == 4 and step.last_report["host"]["bytes_from_tiles"] <= 4
    assert isinstance(second, jax.Array)
    assert (first == 3).all() and (second == 7).all()
    assert (step(first, 0.0)[0] == 6).all()


def test_a_donated_array_gives_its_place_to_the_result_and_is_deleted(tmp_path):
    step = quartile.jit(lambda state, other: (other[0], jnp.flip(state) + 1), donate_argnums=(0, 1))
    state, unusable = jnp.arange(1000.0), jnp.ones(3)
    _, after = step(state, unusable)
    assert state.is_deleted() and not unusable.is_deleted()
    _, last = step(after, unusable)
    assert step.last_report["host"]["bytes_to_tiles"] <= 12 and after.is_deleted()
    np.testing.assert_array_equal(last, np.arange(1000.0) + 2)

    step.save(tmp_path, last, unusable)
    assert json.loads((tmp_path / "program.json").read_text())["outputs"] == ["out0", "out1"]


def test_a_large_result_keeps_its_values_through_later_calls_and_can_be_donated():
    double = quartile.jit(lambda x: 2 * x)
    x = np.arange(1 << 19, dtype=np.float32)
    first = double(x)
    second = double(x + 1)
    third = jax.jit(lambda y: y + 5, donate_argnums=0)(second)
    assert np.array_equal(first, 2 * x) and np.array_equal(third, 2 * x + 7)
