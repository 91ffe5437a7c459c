"""The types of the wire format, and the helpers that fill them in."""

import numpy as np
import pytest
from jax import lax
from jax.core import ShapedArray
from jax.extend.core import Primitive

from quartile.tessellate import core
from quartile.tessellate.lax import tile_lax_dot as dot
from quartile.tessellate.lax.tile_lax_reduce import make_continuous_reduce_vertex_fullname
from quartile.tessellate.lax.tile_lax_unary import ipu_unary_primitive_translation, make_unary1d_vertex_fullname
from quartile.tessellate.lib import pytessellate_ipu_core as wire

In, Out, InOut = wire.IpuVertexIOType
HALF = wire.IpuType.HALF


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (wire.IpuTensorSlice(3, 8), '{"begin":3,"end":8}'),
        (wire.Base64Data(), "null"),
        (wire.Base64Data.from_decoded_data("tile"), '{"encoded_data":"dGlsZQ=="}'),
        (wire.IpuShapedArray((2, np.int64(5)), HALF), '{"dtype":11,"shape":[2,5]}'),
        (wire.IpuVertexAttributeF32("é", 0.1), '{"name":"é","value":0.10000000149011612}'),
        (wire.IpuVertexAttributeI32("n", -4), '{"name":"n","value":-4}'),
        (wire.TileGatherParams((-1, -1), [1], range(7, 8)), '{"indices":[1],"previous_tiles":[-1,-1],"tiles":[7]}'),
        (wire.TileDataBarrierParams("v", [(2,), (4, 6)], 6), '{"inputs_tiles":[[2],[4,6]],"max_tile":6,"vname":"v"}'),
        (wire.TileConstantParams(tiles=[1]), '{"aval":{"dtype":3,"shape":[]},"data":null,"tiles":[1]}'),
    ],
)
def test_each_type_prints_as_tessellate_does_and_reads_back(value, text):
    assert value.to_json_str() == text
    assert type(value).from_json_str(text) == value


def test_a_field_takes_each_form_of_its_constructor():
    data, rows = wire.Base64Data(b"AAAA"), wire.IpuTensorSlice.make_tensor2d_slices(2, 3)
    forms = [
        wire.IpuVertexIOInfo("x", In, [7], HALF, 3, data),
        wire.IpuVertexIOInfo("x", In, [7], HALF, data, rows),
        wire.IpuVertexIOInfo("x", In, wire.IpuShapedArray([7], HALF), data, rows),
        wire.IpuVertexIOInfo(name="x", iotype=In, shape=(7,), dtype=HALF, constant_data=data, vertex_dim2=3),
    ]
    for form in forms:
        assert [(row.begin, row.end) for row in form.slices2d] == [(0, 3), (3, 6)]
        assert (form.shape, form.dtype, form.is_constant_input, form.is_scalar) == ([7], HALF, True, False)
    scalar = wire.IpuVertexIOInfo("x", In, [7], HALF, -1)
    assert scalar.is_scalar and scalar == forms[0] and scalar != wire.IpuVertexIOInfo("x", Out, [7], HALF)


def test_an_equation_can_be_changed_and_read_back():
    aval = ShapedArray((3, 2), np.float16)
    equation = ipu_unary_primitive_translation(lax.exp_p, (5, 6), [aval])
    assert equation.vname == "popops::UnaryOp1D<popops::expr::UnaryOpType::EXPONENT,half>"
    assert equation.vname == make_unary1d_vertex_fullname("EXPONENT", np.float16, False)
    assert (equation.pname, equation.tiles, equation.use_tmp_space) == ("exp", [5, 6], False)
    equation.tiles = (9,)
    equation.inputs_info = core.make_ipu_vertex_inputs({"a": aval, "b": aval}, {"a"}, {"b": 2})
    equation.tmp_space_aval = core.make_ipu_shaped_array((4,), np.int8)
    read = wire.IpuTileMapEquation.from_json_str(equation.to_json_str())
    assert (read.tiles, read.num_inputs, read.num_outputs, read.num_inouts, read.use_tmp_space) == ([9], 2, 1, 1, True)
    assert [len(info.slices2d) for info in read.inputs_info] == [0, 3]
    with pytest.raises(ValueError, match="vname"):
        wire.IpuTileMapEquation.from_json_str(equation.to_json_str().replace("vname", "name"))


def test_names_and_attributes():
    name = core.make_ipu_vertex_name_templated("V", np.int8, np.dtype("uint32"), HALF, True, 3, "Op")
    assert name == "V<signed char,unsigned int,half,true,3,Op>" and core.make_ipu_vertex_name_templated("V") == "V"
    reduce = make_continuous_reduce_vertex_fullname(lax.reduce_prod_p, np.float32, np.float16)
    assert reduce == "popops::ContinuousReduce<popops::ReduceMul,float,half,false>"
    ints, floats = core.make_ipu_vertex_attributes(a=True, b=np.float32(2), c=np.int32(3))
    assert [(x.name, x.value) for x in ints + floats] == [("a", 1), ("c", 3), ("b", 2.0)]
    assert [kind.bytesize for kind in wire.IpuType] == [1, 1, 1, 2, 2, 4, 4, 4, 4, 1, 2, 4]
    with pytest.raises(TypeError):
        core.make_ipu_vertex_attributes(a="text")
    with pytest.raises(ValueError):
        core.make_ipu_vertex_name_templated("V", 1.5)
    with pytest.raises(KeyError):
        core.from_numpy_dtype_to_ipu_type(np.float64)


def test_work_is_shared_among_the_workers():
    assert core.make_num_elements_per_worker(14, 6).tolist() == [3, 3, 2, 2, 2, 2]
    assert core.make_ipu_vector1d_worker_offsets(14).tolist() == [0, 2, 4, 6, 7, 7, 7]
    table = core.make_ipu_vector1d_worker_offsets_and_sizes(10, allow_overlap=True, grain_size=4)
    assert table.tolist() == [[0, 2], [2, 2], [3, 2], [0, 0], [0, 0], [0, 0]] and table.dtype == np.uint16
    with pytest.raises(AssertionError):
        core.make_ipu_vector1d_worker_offsets_and_sizes(10, grain_size=4)


@pytest.mark.parametrize(("dtype", "depth", "columns"), [(np.float32, 8, 24), (np.float16, 16, 32)])
def test_the_matrix_units_helpers_agree_with_its_equation(dtype, depth, columns):
    avals = [ShapedArray((5, depth), dtype), ShapedArray((columns, depth), dtype)]
    _, translation = core.get_ipu_tile_primitive_translation("dot_general")
    equation = translation(lax.dot_general_p, (0,), avals, {"dimension_numbers": (([1], [1]), ([], []))})
    static = dot.IpuConvPartial1x1StaticArgs(dtype, dtype)
    args = dot.IpuConvPartial1x1Args(1, 1, 1, 1, 1, columns, depth, False)
    assert static.vertex_name == equation.vname
    assert dot.make_conv_partial1x1_attributes(static, args) == equation.attributes_i32
    assert wire.ipuReverseTransformedOutStride(
        wire.ipuGetTransformedOutStride(3, 8, 16, False, True), False, 16, 8
    ) == (
        True,
        3,
    )


def test_a_clone_does_what_its_original_does():
    clone = core.primitive_clone(lax.add_p, "another_add")
    assert clone.name == "another_add" and clone.bind(np.float32(1), np.float32(2)) == 3
    assert core.primitive_has_impl(clone) and core.primitive_has_batching(clone)
    bare = Primitive("bare")
    assert not core.primitive_has_impl(bare) and not core.primitive_has_batching(bare)
