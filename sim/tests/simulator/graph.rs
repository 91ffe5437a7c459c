//! The graph's operations, its rules and its sessions.

use quartile_sim::fp8::{Format, Overflow};
use quartile_sim::half::f16;
use quartile_sim::ndarray::{Array, Array3, s};
use quartile_sim::vertex::{BinaryOp, ScatterOp, UnaryOp};
use quartile_sim::{Conversion, DataType, Graph, HostTensor, Result, Session, Tensor, TensorType};

use crate::{Test, assert_fails, elements, row, value};

fn kinds(graph: &Graph) -> Vec<&'static str> {
    graph
        .operations()
        .iter()
        .map(|operation| operation.kind)
        .collect()
}

#[test]
fn a_cast_is_listed_and_named_after_its_operand() -> Test {
    let graph = Graph::new();
    let a = graph.variable("t0", 1.0)?;
    let b = a.cast(DataType::Float16)?;
    assert_eq!(
        (b.dtype(), graph.tensors().len(), graph.variables().len()),
        (DataType::Float16, 2, 1)
    );
    assert_eq!(
        (kinds(&graph), b.id().matches(&a.id()).count()),
        (vec!["Cast"], 1)
    );
    assert_eq!(elements::<f16>(b)?, [f16::ONE]);
    Ok(())
}

#[test]
fn a_cast_to_fp8_takes_its_scale_as_a_tensor() -> Test {
    for (format, code) in [
        (Format::F143, 0x50),
        (Format::F152, 0x48),
        (Format::E4M3Fn, 0x48),
        (Format::E5M2, 0x44),
    ] {
        let graph = Graph::new();
        let a = graph.variable("t0", f16::ONE)?;
        let b = a.pow2scale_cast_to_fp8(graph.constant(2)?, format, Overflow::Nan)?;
        assert_eq!(
            (b.dtype(), graph.tensors().len(), graph.variables().len()),
            (format.data_type(), 3, 1)
        );
        assert_eq!(
            (kinds(&graph), b.id().matches(&a.id()).count()),
            (vec!["Pow2ScaleThenCast"], 1)
        );
        assert_eq!(value(b)?.bytes(), [code]);
    }
    Ok(())
}

#[test]
fn a_stream_of_fp8_is_loaded_decoded_and_stored() -> Test {
    for (from, to) in [DataType::Float8F143, DataType::Float8F152]
        .into_iter()
        .flat_map(|from| [(from, DataType::Float16), (from, DataType::Float32)])
    {
        let graph = Graph::new();
        let a = graph.host_load(graph.h2d_stream("in", from, &[1, 2])?, "x")?;
        let b = a.pow2scale_cast_from_fp8(graph.constant(-1)?, to)?;
        assert_eq!(
            (
                b.dtype(),
                graph.tensors().len(),
                b.id().matches(&a.id()).count()
            ),
            (to, 5, 1)
        );
        assert_eq!(kinds(&graph), ["Init", "HostLoad", "CastThenPow2Scale"]);
        graph.host_store(&graph.d2h_stream("out", to, &[1, 2])?, b)?;
        let typed = |data, dtype| HostTensor::convert(data, Conversion::default().dtype(dtype));
        assert_eq!(
            Session::new(&graph)?
                .run([("in", typed([[3.0, -8.0]], from)?)])?
                .get("out")?,
            &typed([[1.5, -4.0]], to)?
        );
    }
    Ok(())
}

#[test]
fn puts_keep_values_and_need_one_tile_for_each_row() -> Test {
    let graph = Graph::new();
    let x = graph.variable("x", [1.0, 2.0, 3.0])?;
    assert_fails(x.put_sharded(3..7), &["float32[3]", "4 tiles"]);
    assert_fails(x.put_sharded([0, 1, 1472]), &["tile 1472"]);
    let sharded = x.put_sharded([3, 4, 1471])?;
    assert_eq!(
        (sharded.tiles(), value(sharded)?),
        (Some(vec![3, 4, 1471]), HostTensor::new([1.0, 2.0, 3.0])?)
    );
    assert_eq!(
        value(
            graph
                .variable("y", [[1, 2]])?
                .put_replicated([3, 4, 1471])?
        )?,
        HostTensor::new([[[1, 2]]; 3])?
    );
    assert_eq!(value(x.put_replicated([])?)?.shape(), [0, 3]);
    assert_eq!(
        elements::<f32>(sharded.gather([2, 2, 0], [9, 1471, 3])?)?,
        [3.0, 3.0, 1.0]
    );
    assert_eq!(
        elements::<u8>(graph.constant_sharded([5_u8, 6], [0, 1])?)?,
        [5, 6]
    );
    assert_eq!(
        elements::<u8>(graph.constant_replicated([5_u8, 6], [0, 1])?)?,
        [5, 6, 5, 6]
    );
    Ok(())
}

#[test]
fn a_barrier_takes_equal_widths_and_passes_one_tensor_through() -> Test {
    let graph = Graph::new();
    let (a, b) = (
        graph.constant_sharded([1.0, 2.0], [0, 1])?,
        graph.constant_sharded([3, 4, 5], [3, 4, 5])?,
    );
    assert_eq!(graph.barrier([a])?[0].id(), a.id());
    assert_eq!(elements::<i32>(graph.barrier([a, b])?[1])?, [3, 4, 5]);
    let params = r#"{"inputs_tiles":[[0,1],[3,4,5]],"max_tile":5,"vname":"TileDataBarrierVertex<unsigned int>"}"#;
    assert!(graph.program()?.to_json()?.contains(params));
    assert_fails(graph.barrier([a, row(&graph, 1_u8)?]), &["uint8", "wide"]);
    assert_fails(graph.barrier([row(&graph, true)?; 2]), &["bool"]);
    Ok(())
}

#[test]
fn slices_of_sharded_tensors_keep_rows_whole() -> Test {
    let (graph, data) = (
        Graph::new(),
        Array::from_iter(0..60)
            .into_shape_with_order((3, 4, 5))
            .unwrap(),
    );
    let x = graph.variable("x", &data)?.put_sharded([7, 8, 9])?;
    macro_rules! check {
        ([$($key:tt)*] is [$($same:tt)*] on $tiles:expr) => {
            let sliced = x.slice(s![$($key)*])?;
            assert_eq!((sliced.tiles().unwrap(), value(sliced)?), ($tiles.to_vec(), HostTensor::new(data.slice(s![$($same)*]))?));
        };
    }
    check!([..;2] is [..;2, .., ..] on [7, 9]);
    check!([..;-1] is [..;-1, .., ..] on [9, 8, 7]);
    check!([1..;-2] is [2..3, .., ..] on [9]);
    check!([2..99] is [2.., .., ..] on [9]);
    check!([-1] is [2..3, .., ..] on [9]);
    check!([.., 1..3] is [.., 1..3, ..] on [7, 8, 9]);
    check!([.., -1] is [.., 3, ..] on [7, 8, 9]);
    check!([0, 1, 2..4] is [0..1, 1, 2..4] on [7]);
    for refused in [
        x.slice(s![.., ..;2]),
        x.slice(s![.., .., 1]),
        x.slice(s![.., 1..2, 2..4]),
        x.slice(s![.., 1..3, 0..5]),
    ] {
        assert_fails(refused, &["several pieces"]);
    }
    assert_fails(x.slice(s![3]), &["index 3", "out of range"]);
    assert_fails(x.slice(s![3..]), &["selects nothing"]);
    assert_fails(x.slice(s![.., 0, 0, 0]), &["4 axes"]);
    assert_eq!(
        value(x.unplaced().slice(s![1, ..;2, 1..])?)?,
        HostTensor::new(data.slice(s![1, ..;2, 1..]))?
    );
    Ok(())
}

#[test]
fn other_views_follow_their_rules() -> Test {
    let graph = Graph::new();
    let x = graph
        .variable("x", Array3::<f32>::zeros((1, 1, 6)))?
        .put_sharded([4])?;
    assert_eq!(
        (
            x.squeeze()?.shape(),
            x.unplaced().squeeze()?.shape(),
            x.reshape(&[1, 2, 3])?.tiles()
        ),
        (vec![1, 6], vec![6], Some(vec![4]))
    );
    assert_eq!(
        graph.concatenate(&[x, x.put_sharded([2])?], 0)?.tiles(),
        Some(vec![4, 2])
    );
    assert_fails(x.reshape(&[6]), &["axis 0"]);
    assert_fails(graph.concatenate(&[x, x], 1), &["axis 0"]);
    let y = graph.variable("y", [[1, 2, 3], [4, 5, 6]])?;
    assert_eq!(elements::<i32>(y.transpose(&[1, 0])?)?, [1, 4, 2, 5, 3, 6]);
    assert_eq!(
        elements::<i32>(y.slice(s![.., ..1])?.broadcast(&[2, 2, 2], &[1, 2])?)?,
        [1, 1, 4, 4, 1, 1, 4, 4]
    );
    Ok(())
}

#[test]
fn a_mistake_is_reported_by_the_call_that_made_it_and_adds_nothing() -> Test {
    let (graph, other) = (Graph::new(), Graph::new());
    let (x, halves, indices) = (
        row(&graph, [1.0, 2.0])?,
        row(&graph, [f16::ONE; 2])?,
        row(&graph, [[0_u32]; 13])?,
    );
    let (wider, moved, foreign, two) = (
        row(&graph, [[1.0, 2.0]; 2])?,
        x.put_sharded([1])?,
        row(&other, [1.0, 2.0])?,
        indices.slice(s![.., ..2])?,
    );
    let before = (graph.tensors(), graph.operations());
    assert_fails(x.add(wider), &["float32[2]", "float32[2, 2]"]);
    assert_fails(x.add(moved), &["same tiles"]);
    assert_fails(x.add(foreign), &["another graph"]);
    assert_fails(x.unplaced().unary(UnaryOp::Abs), &["not sharded"]);
    assert_fails(x.unary(UnaryOp::Popcount), &["float32"]);
    assert_fails(x.unary_in_place(UnaryOp::IsFinite), &["in-place"]);
    assert_fails(x.binary_in_place(BinaryOp::Lt, x), &["in-place"]);
    assert_fails(
        halves.scatter(ScatterOp::Max, two, halves),
        &["would do nothing"],
    );
    assert_fails(x.take(indices), &["first 12 of 13"]);
    assert_fails(x.matrix_unit_product(x, DataType::Float32), &["matrices"]);
    assert_fails(
        graph.fill(x.row_type(), f32::INFINITY, [0]),
        &["inf", "null"],
    );
    assert_fails(x.cast(DataType::Float8F143), &["pow2scale_cast_to_fp8"]);
    assert_fails(graph.variable("input 0", 1), &["already"]);
    assert_fails(
        graph.h2d_stream("huge", DataType::Float32, &[1 << 40, 1 << 40]),
        &["too large"],
    );
    assert_fails(
        graph.repeat(2, [x], |[x]| Ok([x.convert(DataType::Int32)?])),
        &["int32[1, 2]", "float32[1, 2]"],
    );
    assert_fails(
        graph.repeat(2, [x], |[x]| x.store("inside").map(|()| [x])),
        &["body of `repeat`"],
    );
    assert_eq!((graph.tensors(), graph.operations()), before);

    let mut escaped = x;
    graph.repeat(1, [x], |[x]| {
        escaped = x.add(x)?;
        Ok([escaped])
    })?;
    assert_fails(escaped.add(x), &["exists only there"]);
    assert_eq!(elements::<f32>(x.add(x)?)?, [2.0, 4.0]);
    Ok(())
}

#[test]
fn loops_nest_and_use_outer_tensors() -> Test {
    fn power_sum<'g>(base: Tensor<'g>, one: Tensor<'g>) -> Result<[Tensor<'g>; 1]> {
        let graph = base.graph();
        graph.repeat(2, [one], |[sum]| {
            Ok([graph.repeat(3, [sum], |[power]| Ok([power.mul(base)?]))?[0].add(one)?])
        })
    }
    let graph = Graph::new();
    let (two, one) = (row(&graph, 2)?, row(&graph, 1)?);
    assert_eq!(elements::<i32>(power_sum(two, one)?[0])?, [(8 + 1) * 8 + 1]);
    assert_eq!(
        elements::<i32>(graph.repeat(0, [two], |[x]| Ok([x.mul(x)?]))?[0])?,
        [2]
    );
    Ok(())
}

#[test]
fn a_session_runs_again_with_new_streams_and_variables() -> Test {
    let graph = Graph::new();
    let x = graph
        .host_load(graph.h2d_stream("x", DataType::Float32, &[2])?, "loaded")?
        .put_sharded(0..2)?;
    graph
        .variable("w", [10.0, 20.0])?
        .put_sharded(0..2)?
        .binary_in_place(BinaryOp::Mul, x)?
        .store("y")?;
    let mut session = Session::new(&graph)?;
    let run = |session: &Session, x: [f32; 2]| {
        session
            .run([("x", HostTensor::new(x)?)])?
            .get("y")?
            .to_vec::<f32>()
    };
    assert_eq!(
        (run(&session, [1.0, 2.0])?, run(&session, [3.0, 4.0])?),
        (vec![10.0, 40.0], vec![30.0, 80.0])
    );
    session.set_variable("w", [1, -1])?;
    assert_eq!(
        (
            run(&session, [3.0, 4.0])?,
            session.variable("w")?.to_vec::<f32>()?
        ),
        (vec![3.0, -4.0], vec![1.0, -1.0])
    );

    assert_fails(
        session.set_variable("w", [1.0]),
        &["float32[2]", "float32[1]"],
    );
    assert_fails(session.variable("W"), &["did you mean `w`"]);
    assert_fails(session.run([]), &["`x` is missing", "float32[2]"]);
    assert_fails(
        session.run([(
            "x",
            HostTensor::from_bytes(TensorType::new(DataType::Int8, &[2]), vec![0; 2])?,
        )]),
        &["expected float32[2], found int8[2]"],
    );
    Ok(())
}

#[test]
fn a_call_that_fails_part_of_the_way_leaves_no_step() -> Test {
    let build = |makes_mistakes: bool| {
        let graph = Graph::new();
        let x = graph.variable("x", [[1, 2], [3, 4]])?.array();
        if makes_mistakes {
            let before = (graph.program()?.to_json()?, graph.tensors());
            assert!(x.unary(quartile_sim::vertex::UnaryOp::Exp).is_err());
            assert!(x.binary(quartile_sim::vertex::BinaryOp::Atan2, 2).is_err());
            assert!(x.softmax(1).is_err());
            assert_eq!((graph.program()?.to_json()?, graph.tensors()), before);
        }
        x.add(x)?.store("y")?;
        Session::new(&graph)?.run([])
    };
    assert_eq!(build(true)?, build(false)?);
    Ok(())
}
