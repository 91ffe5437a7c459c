import json
import os
from pathlib import Path

import numpy as np
import pytest

import quartile

CORPUS = os.environ.get("QUARTILE_CORPUS")


def field(name, iotype):
    aval = {"dtype": 12, "shape": [2]}
    return {"aval": aval, "constant_data": None, "iotype": iotype, "is_scalar": False, "name": name, "slices2d": []}


@pytest.fixture
def path(tmp_path):
    """Scales two rows with a vertex, and passes them through a host function."""
    equation = {
        "attributes_f32": [{"name": "by", "value": 1.5}],
        "attributes_i32": [],
        "gp_filename": "",
        "inputs_info": [field("x", 2)],
        "outputs_info": [field("x", 2)],
        "perf_estimate": 70,
        "pname": "scale",
        "sync": False,
        "tiles": [4, 9],
        "tmp_space_aval": {"dtype": 3, "shape": [0]},
        "tmp_space_name": "",
        "vname": "Scale<float>",
    }
    host = {"function": "rank", "results": [{"dtype": "int32", "shape": [4]}]}
    program = {
        "format": 1,
        "inputs": [{"name": "x", "dtype": "float32", "shape": [2, 2]}],
        "steps": [
            {"op": "tile_put_sharded", "in": ["x"], "out": ["rows"], "params": {"tiles": [4, 9]}},
            {"op": "tile_map", "in": ["rows"], "out": ["scaled"], "params": equation, "source": "<b>.py:7"},
            {"op": "host", "in": ["scaled"], "out": ["order"], "params": host},
        ],
        "outputs": ["scaled", "order"],
    }
    (tmp_path / "program.json").write_text(json.dumps(program))
    return tmp_path / "program.json"


def load(path, scale=lambda x, by: x * by):
    return quartile.load(path, vertices={"Scale": scale}, host_functions={"rank": lambda x: np.argsort(x, axis=None)})


def test_a_file_runs_on_arrays_of_any_layout(path):
    program = load(path)
    assert program.inputs == {"x": (np.float32, (2, 2))} and list(program.outputs) == ["scaled", "order"]
    outputs = program.run(x=np.array([[4, 2], [6, 0]]).T)
    assert outputs["scaled"].tolist() == [[6, 9], [3, 0]] and outputs["order"].tolist() == [3, 2, 0, 1]
    assert program.last_report["cycles"]["total"] == 70


def test_a_file_can_be_checked_without_its_functions_but_not_run(path):
    program = quartile.load(path, device="bow")
    report = program.check()
    assert (report["fits"], report["device"], report["host"]["steps"]) == (True, "bow", 1)
    with pytest.raises(quartile.InvalidError, match="unknown vertex"):
        program.run(x=np.zeros((2, 2)))


@pytest.mark.parametrize(
    ("inputs", "words"),
    [({}, "`x` is missing"), ({"y": 1}, "no input `y`"), ({"x": [1, 2]}, r"\[2, 2\]"), ({"x": 1e300}, "cannot hold")],
)
def test_wrong_inputs_are_named(path, inputs, words):
    with pytest.raises(quartile.InvalidError, match=words):
        load(path).run(inputs)


def test_files_that_are_missing_or_broken_say_so(path):
    with pytest.raises(FileNotFoundError, match="nothing.json"):
        quartile.load(path.with_name("nothing.json"))
    with pytest.raises(quartile.InvalidError, match="gc200"):
        quartile.load(path, device="gc300")
    path.write_text("{")
    with pytest.raises(quartile.InvalidError, match="line 1"):
        quartile.load(path)


def test_an_exception_in_a_vertex_is_the_cause_of_a_fault_with_its_place(path):
    with pytest.raises(quartile.Fault, match="ZeroDivisionError") as caught:
        load(path, lambda x, by: x if x[0] else 1 // 0).run(x=[[1, 1], [0, 0]])
    assert (caught.value.step, caught.value.tile, caught.value.source) == ("1", 9, "<b>.py:7")
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(quartile.Fault, match=r"`x` is float32\[2\], but the function returned float32\[1\]"):
        load(path, lambda x, by: x[:1]).run(x=np.ones((2, 2)))


def test_a_report_prints_saves_and_shows(path, tmp_path):
    report = quartile.load(path).check()
    assert str(report).startswith("Fits on gc200, using 2 tiles")
    assert report.html(tmp_path / "page.html") == (tmp_path / "page.html").read_text(encoding="utf-8")
    assert json.loads(report.json()) == dict(report) and json.loads(report.trace())
    shown = report._repr_html_()
    assert shown.startswith("<iframe") and shown.count("<") == 2


def test_a_budget_holds_up_to_its_figure(path):
    report = quartile.load(path).check()
    report.assert_within(cycles=70, memory=8, host_steps=1)
    for budget, words in [({"cycles": 69}, "70 cycles"), ({"memory": 7}, "8 bytes"), ({"host_steps": 0}, "1 host")]:
        with pytest.raises(AssertionError, match=words):
            report.assert_within(**budget)


@pytest.mark.skipif(not CORPUS, reason="needs the programs traced from TessellateIPU")
def test_traced_programs_give_their_results():
    programs = sorted(Path(CORPUS, "conformance/cases").glob("*/*/program.json"))
    assert programs
    for program in programs:
        outputs = quartile.load(program).run(np.load(program.with_name("inputs.npz")))
        for name, expected in np.load(program.with_name("expected.npz")).items():
            np.testing.assert_allclose(outputs[name], expected, rtol=1e-2, atol=1e-2, err_msg=str(program))
