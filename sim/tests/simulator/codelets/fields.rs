//! Every kind of class and member, and equations that do not suit them.

use std::num::NonZeroUsize;

use quartile_sim::half::f16;
use quartile_sim::ndarray::Array2;
use quartile_sim::vertex::{Equation, Origin};
use quartile_sim::{DataType, HostTensor, RunOptions, Session, TensorType};

use super::{Source, class, floats, named, x_to_y};
use crate::{Test, assert_fails};

#[test]
fn fields_bind_by_name_whatever_their_kind_order_or_access() -> Test {
    let source = Source::new(
        r#"namespace deep {
        template <typename T> struct Base : SupervisorVertexIf<true> { protected: InOut<Vector<T, VectorLayout::ONE_PTR, 8>> y; };
        template <typename T, bool Doubles> class [[poplar::constraint("elem(*y) != elem(*rows)")]] Mix : Base<T> {
            Mix();
            const half gain; const unsigned short start; bool adds;
            Output<Vector<T>> spare;
            Input<VectorList<T, VectorListLayout::COMPACT_DELTAN>> list;
            Vector<Input<Vector<T>>, VectorLayout::ONE_PTR> rows;
            Input<half> bias;
            T unset[2];
            __attribute__((target("supervisor"))) void compute() {
                spare[0] = unset[1];
                for (auto &row : list) spare[0] += row[start];
                this->y[0] += (spare[0] + rows[1][0]) * gain * (Doubles ? 2 : 1) + (adds ? bias * 2 : 0);
            }
        }; }"#,
    );
    let words = |shape: &[usize]| TensorType::new(DataType::Uint32, shape);
    let equation = named("deep::Mix<unsigned_int,true>")
        .in_out("y", words(&[1]))
        .input("rows", words(&[2, 2]))
        .rows("rows", 2)
        .input("bias", TensorType::new(DataType::Float16, &[]))
        .scalar("bias")
        .constant("list", &[3, 2], &[0_u32, 1, 0, 10, 0, 100])
        .rows("list", 2)
        .scratch("spare", words(&[1]))
        .float("gain", 0.5)
        .float("start", 1.0)
        .int("adds", 1);
    let operands = [
        HostTensor::new([[1000_u32], [2000]])?,
        HostTensor::new([[[0_u32, 0], [4, 0]], [[0, 0], [5, 0]]])?,
        HostTensor::new([f16::ONE, f16::from_f32(3.0)])?,
    ];
    assert_eq!(
        source.run(equation, &operands)?.get("y")?.to_vec::<u32>()?,
        [1117, 2122]
    );
    Ok(())
}

#[test]
fn a_files_macros_do_not_reach_the_glue() -> Test {
    let macros = [
        "T", "U", "L", "A", "I", "In", "code", "index", "vertex", "value",
    ];
    let macros = macros.map(|name| format!("#define {name} 2\n")).concat();
    assert_eq!(
        Source::new(&(macros + &class("Vertex", "y[0] = T;"))).map(&[0.0])?,
        [2.0]
    );
    Ok(())
}

#[test]
fn scattered_slices_are_joined_and_cut_into_equal_rows() -> Test {
    let source = Source::new(
        "struct V : Vertex { Vector<Input<Vector<float>>> x; Vector<Output<float>> y;
        void compute() { for (unsigned r = 0; r < 2; ++r) y[r] = 10 * x[r][0] + x[r][1]; } };",
    );
    let json = named("V")
        .input("x", floats(6))
        .rows("x", 6)
        .output("y", floats(2))
        .rows("y", 1)
        .to_json()?;
    let scattered = json.replace(
        r#"{"begin":0,"end":6}"#,
        r#"{"begin":5,"end":6},{"begin":1,"end":4}"#,
    );
    let outputs = source.run(
        Equation::from_json(&scattered)?,
        &[HostTensor::new([[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]])?],
    )?;
    assert_eq!(outputs.get("y")?.to_vec::<f32>()?, [51.0, 23.0]);
    Ok(())
}

#[test]
fn an_equation_that_does_not_suit_its_class_is_refused_by_name() -> Test {
    let source = Source::new(
        "struct V : Vertex { Input<Vector<float>> x; Output<float> y; unsigned char n = 3; void compute() {} };
        struct Elsewhere : Vertex { static const bool isExternalCodelet = true; bool compute(); };",
    );
    let x = || named("V").input("x", floats(1));
    let whole = || x().output("y", floats(1));
    let cases = [
        (
            x().int("n", 1),
            "a field `y`, which the equation does not connect",
        ),
        (
            whole(),
            "a member `n`, for which the equation has no attribute",
        ),
        (
            whole().int("n", 1).output("z", floats(1)),
            "a field `z`, which the class lacks",
        ),
        (
            whole().int("n", 1).int("m", 1),
            "an attribute `m`, which the class lacks",
        ),
        (
            whole().int("n", 256),
            "`n` is 256, which the class's uint8 cannot hold",
        ),
        (whole().float("n", 1.5), "`n` is 1.5, not an int32"),
        (
            whole().int("n", 1).rows("x", 1),
            "`x` is 2-D in the equation, but flat in the class",
        ),
        (
            x().output("y", floats(2)).int("n", 1),
            "but a scalar in the class",
        ),
        (
            x().input("y", floats(1)).int("n", 1),
            "`y` is In in the equation, but Out in the class",
        ),
        (
            x().output("y", TensorType::new(DataType::Int32, &[1]))
                .int("n", 1),
            "`y` is int32 in the equation, but float32",
        ),
        (named("Elsewhere"), "`isExternalCodelet`"),
        (named("Absent"), "unknown type name 'Absent'"),
        (named("V;\n#include \"x\""), "not the name of a C++ type"),
        (
            named("V").int("a.b", 1),
            "`a.b` is not the name of a C++ member",
        ),
    ];
    let mut registry = quartile_sim::vertex::Registry::default();
    registry.use_codelets(source.codelets.clone());
    for (equation, words) in cases {
        assert_fails(equation.check(&registry), &[words]);
    }
    assert!(
        named("V")
            .source_file("v.gp")
            .check(&registry)?
            .unwrap()
            .contains("name the vertex's C++ source")
    );
    Ok(())
}

#[test]
fn static_data_belongs_to_a_tile_on_any_number_of_threads() -> Test {
    let source = Source::new(&class(
        "Vertex",
        "static float total = 0.5; total += x[0]; y[0] = total;",
    ));
    let x = Array2::from_shape_fn((300, 4000), |(row, _)| row as f32);
    let graph = source.graph(x_to_y(4000), &[HostTensor::new(&x)?])?;
    for threads in [1, 3] {
        let options = RunOptions::default().threads(NonZeroUsize::new(threads).unwrap());
        let mut instance = Session::new(&graph)?.into_instance()?;
        for run in [1.0, 2.0] {
            let y = instance.run_with([], &options)?.array::<f32>("y")?;
            assert!((0..300).all(|row| y[[row, 0]] == 0.5 + run * row as f32));
        }
    }
    Ok(())
}

#[test]
fn a_built_in_vertex_wins_unless_the_source_is_asked_for() -> Test {
    let text = "template <class T> struct TileMemcpyVertex : Vertex {
        Input<Vector<T>> in; Output<Vector<T>> out; void compute() { out[0] = 7; } };";
    for (prefers_source, expected) in [(false, 1.0), (true, 7.0)] {
        let source = Source::new(text).with(|codelets| codelets.prefer_source(prefers_source));
        let equation = named("TileMemcpyVertex<float>")
            .input("in", floats(1))
            .output("out", floats(1));
        let session = Session::new(&source.graph(equation, &[HostTensor::new([[1.0]])?])?)?;
        assert_eq!(session.run([])?.get("y")?.to_vec::<f32>()?, [expected]);
        let origins = session.report().cycles.origins;
        let estimated = origins
            .iter()
            .filter(|share| share.origin == Origin::PerfEstimate);
        assert_eq!(
            estimated.map(|share| share.cycles).sum::<u64>(),
            if prefers_source { 10 } else { 0 }
        );
    }
    Ok(())
}

#[test]
fn members_that_no_equation_can_set_have_what_the_class_gives_them() -> Test {
    let map = |members: &str| {
        let body = "bool compute() { y[0] = x[0] * k[1]; return true; }";
        Source::new(&format!("struct V : Vertex {{ Input<Vector<float>> x; Output<Vector<float>> y; {members} {body} }};")).map(&[2.0])
    };
    for members in [
        "const float k[2] = {3, 4};",
        "float k[2]; V() : k{3, 4} {}",
        "struct { float g = 4; float operator[](int) { return g; } } k;",
        r#"const char *k = "\3\4";"#,
    ] {
        assert_eq!(map(members)?, [8.0], "{members}");
    }
    assert_fails(
        map("V(); float k[2] = {3, 4};"),
        &["its member `k` would not be initialised"],
    );
    assert_eq!(map("V(); alignas(8) float k[2];")?, [0.0]);
    Ok(())
}
