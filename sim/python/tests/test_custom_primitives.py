import json

import jax
import numpy as np
import pytest
from jax import lax
from jax.core import ShapedArray
from jax.extend.core import Primitive

import quartile
from quartile import tessellate as ts
from quartile.tessellate import core

TILES = (5, 6, 5)
X = np.arange(12, dtype=np.float32).reshape(3, 4)

shift_p = ts.create_ipu_tile_primitive(
    "shift",
    "Shift<{x}>",
    inputs=["x"],
    outputs={"x": 0, "total": ShapedArray((), np.float32)},
    constants={"length": lambda inavals, outavals, attributes: np.int32([inavals[0].size])},
    tmp_space=0,
    perf_estimate=123,
)
shift_p.def_impl(lambda x, by: (x + by, x.sum()))


@ts.declare_ipu_tile_primitive("Mirror<{x}>")
def mirror_p(x):
    return {"out": x}, None, None, 10 * x.size


def on_tiles(primitive, **keywords):
    return lambda x: ts.tile_map(primitive, ts.tile_put_sharded(x, TILES), **keywords)


def test_the_equation_has_every_declared_part():
    _, translation = core.get_ipu_tile_primitive_translation("shift")
    equation = translation(shift_p, TILES, [ShapedArray((4,), np.uint32)], {"by": 0.5, "times": 2})
    fields = [(info.name, info.iotype.name) for info in equation.inputs_info + equation.outputs_info]
    assert fields == [("x", "InOut"), ("length", "In"), ("x", "InOut"), ("total", "Out")]
    assert (equation.vname, equation.tmp_space_name, equation.perf_estimate) == ("Shift<unsigned_int>", "tmp", 123)
    assert json.loads(equation.to_json_str())["inputs_info"][1]["constant_data"] == {"encoded_data": "BAAAAA=="}
    assert [a.name for a in equation.attributes_i32 + equation.attributes_f32] == ["times", "by"]
    assert core.primitive_num_inout_alias_args(shift_p) == 1


def test_with_no_vertex_to_run_the_impl_is_a_host_step():
    function = quartile.jit(on_tiles(shift_p, by=2))
    with pytest.warns(quartile.HostStepWarning, match="shift at .*def_impl.*Shift<float>"):
        on_ipu = function(X)
    for shifted, total in (on_ipu, jax.jit(on_tiles(shift_p, by=2))(X)):
        assert shifted.tiles == TILES and np.array_equal(shifted, X + 2) and np.array_equal(total, X.sum(1))
    assert function.last_report["host"]["steps"] == 1


def test_with_neither_it_can_be_planned_but_not_run():
    function = quartile.jit(on_tiles(mirror_p))
    assert function.report(X)["cycles"]["total"] == 2 * 40
    with pytest.raises(quartile.InvalidError, match="test_custom_primitives.py:.*unknown vertex `Mirror<float>`"):
        function(X)


def test_a_translation_can_name_a_built_in_vertex_and_an_impl_can_be_numpy():
    def translation(p, tiles, inavals, attributes):
        name = core.make_ipu_vertex_name_templated(
            attributes["ipu_family"], "popops::expr::UnaryOpType::NEGATE", "float"
        )
        inputs, outputs = (
            core.make_ipu_vertex_inputs({"in": inavals[0]}),
            core.make_ipu_vertex_outputs({"out": inavals[0]}),
        )
        return core.IpuTileMapEquation(p.name, name, tiles, inputs, outputs)

    negate_p = Primitive("negate_in_numpy")
    negate_p.def_impl(np.negative)
    core.register_ipu_tile_primitive(negate_p, translation)
    assert np.array_equal(quartile.jit(on_tiles(negate_p, ipu_family="popops::UnaryOp1D"))(X), -X)
    assert np.array_equal(quartile.jit(on_tiles(negate_p, ipu_family="Elsewhere"), host="allow")(X), -X)
    with pytest.raises(KeyError):
        core.register_ipu_tile_primitive(negate_p, translation)


def test_wrong_declarations_raise_tessellates_errors():
    def used(name, initializer):
        rows = ts.tile_put_sharded(X, TILES)
        ts.tile_map(core.create_ipu_tile_primitive_v2(name, "V", initializer), rows, rows)

    with pytest.raises(IndexError):
        used("crossed", lambda a, b: ({"b": b, "a": a}, None, None, 0))
    with pytest.raises(ValueError, match="come first"):
        used("late", lambda a, b: ({"c": a, "b": b}, None, None, 0))
    with pytest.raises(ValueError, match="_p"):
        ts.declare_ipu_tile_primitive("V")(used)


@pytest.mark.parametrize("jit", [quartile.jit, jax.jit, lambda f: f], ids=["ipu", "cpu", "eager"])
def test_a_python_vertex_gets_one_tiles_arrays_and_the_keywords(jit):
    @quartile.vertex
    def top(x, count):
        assert isinstance(x, np.ndarray) and x.shape == (4,)
        return np.sort(x)[-count:], x.argmax()

    largest, where = jit(on_tiles(top, count=2))(-X)
    assert np.array_equal(largest, -X[:, [1, 0]]) and where.dtype == np.int32 and not np.any(where)


def test_a_python_vertex_runs_on_the_tiles_at_its_stated_cost_and_its_errors_have_a_place():
    @quartile.vertex(outputs=lambda x: x, cycles=lambda x: 5 * x.size)
    def halve(x):
        if x[0] == 0:
            raise ArithmeticError("nothing left")
        return np.floor(x / 2)

    @quartile.jit
    def repeated(x, count):
        return lax.fori_loop(0, count, lambda _, rows: ts.tile_map(halve, rows), ts.tile_put_sharded(x, (0, 1, 2)))

    assert np.array_equal(repeated(X + 8, 2), (X + 8) // 4)
    [step] = [step for step in repeated.last_report["steps"] if step["title"].startswith("halve")]
    assert (step["runs"], step["cycles"], repeated.last_report["host"]["steps"]) == (2, 40, 0)
    with pytest.raises(quartile.Fault, match="nothing left") as caught:
        repeated(X + 1, 2)
    assert caught.value.tile == 0 and isinstance(caught.value.__cause__, ArithmeticError)
