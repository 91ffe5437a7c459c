//! `quartile::Map`, from equations written out as a program file would hold them.

use quartile_sim::vertex::Equation;
use quartile_sim::{DataType, Graph, Result, Tensor, TensorType, half::f16};

use crate::{Test, elements, row};

/// An equation with these fields, a result of this type, and these attributes.
fn map(
    expression: &str,
    fields: &[Tensor],
    out: TensorType,
    attributes: &[(&str, i32)],
) -> Equation {
    let mut equation = Equation::new(format!("quartile::Map<{expression}>"));
    for (number, field) in fields.iter().enumerate() {
        equation = equation.input(&format!("field{number}"), field.row_type());
    }
    let with_attribute = |equation: Equation, &(name, value)| equation.int(name, value);
    attributes
        .iter()
        .fold(equation.output("out", out), with_attribute)
}

fn apply<'g>(equation: Equation, operands: &[Tensor<'g>]) -> Result<Tensor<'g>> {
    let [result] = operands[0].graph().tile_map(equation, operands)?;
    Ok(result)
}

fn floats(length: usize) -> TensorType {
    TensorType::new(DataType::Float32, &[length])
}

#[test]
fn inputs_are_transposed_reversed_and_repeated_by_their_strides() -> Test {
    let graph = Graph::new();
    let fields = [
        row(&graph, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?,
        row(&graph, [10.0, 20.0, 30.0])?,
    ];
    let attributes = [
        ("length0", 3),
        ("length1", 2),
        ("in0Stride0", 1),
        ("in0Stride1", 3),
        ("in1Field", 1),
        ("in1Offset", 2),
        ("in1Stride0", -1),
    ];
    let equation = map(
        "in0:float32 in1:float32 add(0,1)",
        &fields,
        floats(6),
        &attributes,
    );
    assert_eq!(
        elements::<f32>(apply(equation, &fields)?)?,
        [31.0, 34.0, 22.0, 25.0, 13.0, 16.0]
    );
    Ok(())
}

#[test]
fn each_operation_rounds() -> Test {
    let graph = Graph::new();
    let fields = [row(&graph, [2048.0, 4.0].map(f16::from_f32))?];
    // 2048 + 1 is a tie in float16, which goes to 2048.
    let twice_plus_one = "in0:float16 0x3c00:float16 add(0,1) add(2,1) cast:float32(3)";
    let equation = map(
        twice_plus_one,
        &fields,
        floats(2),
        &[("length0", 2), ("in0Stride0", 1)],
    );
    assert_eq!(elements::<f32>(apply(equation, &fields)?)?, [2048.0, 6.0]);
    Ok(())
}

#[test]
fn a_reduction_passes_over_padding_and_is_finished() -> Test {
    let graph = Graph::new();
    let fields = [row(&graph, [3.0, 4.0, f32::NAN, 5.0, 12.0, f32::INFINITY])?];
    let attributes = [
        ("length0", 2),
        ("length1", 3),
        ("reduced1", 1),
        ("in0Stride0", 3),
        ("in0Stride1", 1),
        ("limit0Stride1", 1),
    ];
    let norm = "in0:float32 multiply(0,0) | sum | in0:float32 sqrt(0)";
    let limits = row(&graph, [2u32])?;
    let equation = map(norm, &fields, floats(2), &attributes).input("limits", limits.row_type());
    assert_eq!(
        elements::<f32>(apply(equation, &[fields[0], limits])?)?,
        [5.0, 13.0]
    );
    Ok(())
}

#[test]
fn partials_are_summed_before_they_are_rounded() -> Test {
    let graph = Graph::new();
    let fields = [row(
        &graph,
        [2048.0, 1.0, 1.0, 2.0, 1.0, 3.0].map(f16::from_f32),
    )?];
    let attributes = [("length0", 2), ("in0Stride0", 1), ("in0Partials", 3)];
    let equation = map(
        "in0:float16 cast:float32(0)",
        &fields,
        floats(2),
        &attributes,
    );
    assert_eq!(elements::<f32>(apply(equation, &fields)?)?, [2050.0, 6.0]);
    Ok(())
}

#[test]
fn loops_that_leave_a_field_are_refused() -> Test {
    let graph = Graph::new();
    let fields = [row(&graph, [1.0, 2.0, 3.0])?];
    for (attribute, complaint) in [
        (("in0Stride0", 2), "elements 0 to 4 of field 0"),
        (("in0Stride0", -1), "elements -2 to 0"),
        (("in0Offset", 3), "elements 3 to 3"),
        (("in0Field", 1), "there is no field 1"),
        (("in0Partials", 4), "which has 0"),
        (("reduced0", 1), "no reducer"),
    ] {
        let equation = map(
            "in0:float32",
            &fields,
            floats(3),
            &[("length0", 3), attribute],
        );
        let error = apply(equation, &fields).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
    Ok(())
}
