import pickle

import jax
import numpy as np
import pytest

import quartile
from quartile.tessellate import tile_map, tile_put_sharded

# Adding 1024 floats, as measured on a Bow.
ADD = 1815


def report_of(count):
    def doubling(x):
        x = tile_put_sharded(x, [0])
        for layer in range(count):
            with jax.named_scope(f"layer{layer}"):
                x = tile_map(jax.lax.add_p, x, x)
        return x

    return quartile.jit(doubling).report(np.ones((1, 1024), np.float32))


def test_cycles_are_grouped_by_scope_and_by_the_users_line():
    report = report_of(3)
    by_scope = {group["name"]: group["cycles"] for group in report["groups"]["by_scope"]}
    assert [by_scope[f"layer{layer}"] for layer in range(3)] == [ADD] * 3
    line = report["groups"]["by_source"][0]
    assert "test_reports.py:" in line["name"] and (line["runs"], line["cycles"]) == (3, 3 * ADD)
    assert "<title>doubling on gc200" in report.html()


def test_a_report_is_compared_with_a_file(tmp_path):
    report_of(4).json(tmp_path / "before.json")
    comparison = quartile.compare(tmp_path / "before.json", report_of(5))
    assert comparison["cycles"] == {"before": 4 * ADD, "after": 5 * ADD}
    assert [group["name"] for group in comparison["groups"][0]["changes"]] == ["layer4"]
    assert "+25.0%" in str(comparison) and "+25.0%" in comparison.html()

    comparison.assert_growth_within(cycles=25, memory=0, exchange=0)
    with pytest.raises(AssertionError, match="cycles grew from 7,260 to 9,075"):
        comparison.assert_growth_within(cycles=24)
    with pytest.raises(quartile.InvalidError, match="percentage"):
        comparison.assert_growth_within(cycles=float("nan"))
    with pytest.raises(FileNotFoundError):
        quartile.compare(tmp_path / "none.json", report_of(1))


def test_reports_and_comparisons_can_be_pickled():
    report = report_of(2)
    for original in (report, quartile.compare(report_of(1), report)):
        copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(original))))
        assert (dict(copy), str(copy), copy.html()) == (dict(original), str(original), original.html())
    assert pickle.loads(pickle.dumps(report)).trace() == report.trace()


def test_a_shape_that_the_real_vertex_refuses_warns_and_fails_an_assertion():
    def product(a, b):
        options = {"dimension_numbers": (([1], [1]), ([], [])), "precision": None, "preferred_element_type": np.float32}
        return tile_map(jax.lax.dot_general_p, tile_put_sharded(a, [0]), tile_put_sharded(b, [0]), **options)

    with pytest.warns(quartile.RunWarning, match="test_reports.py:.*real vertex takes at most 1024"):
        report = quartile.jit(product).report(np.ones((1, 8, 8), np.float32), np.ones((1, 2048, 8), np.float32))
    with pytest.raises(AssertionError, match="a real chip would not run"):
        report.assert_within()


def test_a_vertex_with_no_cost_makes_the_total_inexact():
    for cycles in (0, 5):
        ordered = quartile.vertex(lambda x: np.sort(x), cycles=cycles)
        function = quartile.jit(lambda x, ordered=ordered: tile_map(ordered, tile_put_sharded(x, [0])))
        function(np.ones((1, 4), np.float32))
        assert function.last_report["cycles"]["exact"] == (cycles > 0)
        assert ("has no cost" in str(function.last_report)) == (cycles == 0)


def test_ctrl_c_ends_the_thread_that_plans(python):
    script = """
        import os, signal, threading, time
        import jax, numpy as np, quartile

        def churn(x):
            for _ in range(600):
                x = x.T + x
            return x

        def interrupt():
            while threading.active_count() < 3:
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)

        plans, plan = [], quartile._native.Program.plan
        quartile._native.Program.plan = lambda *arguments: plans.append(plan(*arguments))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        try:
            quartile.jit(churn).report(jax.ShapeDtypeStruct((700, 700), np.float32))
        except KeyboardInterrupt:
            while threading.active_count() > 1:
                time.sleep(0.01)
            print(len(plans))
    """
    assert python(script).stdout == "0\n"
