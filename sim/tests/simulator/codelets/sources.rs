//! C++ as public projects have it.

use quartile_sim::fp8::{Decoder, Encoder, Format, Log2Scale, Overflow};
use quartile_sim::half::f16;
use quartile_sim::ndarray::Array2;
use quartile_sim::vertex::codelets::Checks;
use quartile_sim::{DataType, HostTensor, Session, TensorType};

use super::{Source, class, floats, named, x_to_y};
use crate::{Test, assert_fails};

#[test]
fn a_class_runs_although_another_has_assembly() -> Test {
    let others = "struct A : Vertex { bool compute() { asm volatile(\"zero $a0\" ::: \"$a0\"); return true; } };\n\
        template <class T> struct B : Vertex { bool compute() { __asm__(\"nop\"); return true; } }; template struct B<int>;\n";
    let own = class(
        "Vertex",
        "__asm__ __volatile__(\"\" ::: \"memory\"); y[0] = 3 * x[0];",
    );
    assert_eq!(Source::new(&[others, &own].concat()).map(&[2.0])?, [6.0]);
    let reaching = class("Vertex", "B<int>().compute();");
    assert_fails(
        Source::new(&[others, &reaching].concat()).map(&[2.0]),
        &["v.cpp:4", "IPU assembly cannot be simulated"],
    );
    Ok(())
}

#[test]
fn the_sources_that_define_what_it_lacks_are_linked() -> Test {
    let with = |files: &[(&str, &str)]| {
        let source = Source::new(&format!(
            "float scaled(float);\n{}",
            class("Vertex", "y[0] = scaled(x[0]);")
        ));
        files
            .iter()
            .for_each(|(name, text)| source.folder.write(name, text));
        source
    };
    let scaled = (
        "scaled.cpp",
        "extern float factor;\nfloat scaled(float x) { return x / factor; }",
    );
    let source = with(&[
        scaled,
        ("factor.cc", "float factor = 4;"),
        ("host.cpp", "#include <poplar/Engine.hpp>"),
    ]);
    let session = Session::new(&source.graph(x_to_y(1), &[HostTensor::new([[2.0]])?])?)?;
    let outputs = session.run([])?;
    assert_eq!(outputs.get("y")?.to_vec::<f32>()?, [0.5]);
    assert!(
        session.plan().profile(&outputs)?.report().counted[0]
            .lines
            .iter()
            .any(|line| line.name == "scaled.cpp:2")
    );
    source.folder.write("factor.cc", "float factor = 8;");
    let again = Source {
        codelets: quartile_sim::vertex::codelets::Codelets::new([source.folder.path("")])?,
        ..source
    };
    assert_eq!(again.map(&[2.0])?, [0.25]);

    assert_fails(with(&[scaled]).map(&[2.0]), &["undefined symbol: factor"]);
    assert_fails(
        with(&[scaled, ("twin.cpp", scaled.1)]).map(&[2.0]),
        &["both scaled.cpp and twin.cpp define"],
    );
    Ok(())
}

#[test]
fn a_bare_vector_takes_a_field_or_is_empty() -> Test {
    let source = Source::new(
        "struct V : Vertex { Vector<float> x; Vector<int> extra; Output<Vector<float>> y;\nbool compute() { y[0] = x[0] + extra.size(); return true; } };",
    );
    let session = Session::new(&source.graph(x_to_y(1), &[HostTensor::new([[2.0]])?])?)?;
    assert_eq!(session.run([])?.get("y")?.to_vec::<f32>()?, [2.0]);
    assert!(session.report().warnings[0].contains("the vector `extra` of `V` is empty"));
    Ok(())
}

#[test]
fn an_input_feeds_an_in_out_field_that_is_not_written() -> Test {
    let with = |statement| {
        Source::new(&class("Vertex", statement).replace("Input<", "InOut<")).map(&[2.0])
    };
    assert_eq!(with("y[0] = x[0];")?, [2.0]);
    assert_fails(with("y[0] = x[0]++;"), &["`x`, which is an input"]);
    Ok(())
}

#[test]
fn quarter_converts_as_the_core_does() -> Test {
    let source = Source::new(
        "#include <poplar/Alignment.hpp>\n#include <poplar/QuarterFloat.hpp>\n#include <ipuvectormath>\n\
        struct Encode : Vertex { Input<Vector<half>> x; Output<Vector<quarter>> y; unsigned char metadata;\n\
        bool compute() { for (unsigned i = 0; i < x.size(); ++i) y[i] = toQuarter(x[i], metadata); return true; } };\n\
        struct Decode : Vertex { Input<Vector<quarter>> x; Output<Vector<half>> y; unsigned char metadata;\n\
        bool compute() { for (unsigned i = 0; i < x.size(); ++i) y[i] = toHalf(x[i], metadata); return true; } };",
    );
    let row = |dtype, length| TensorType::new(dtype, &[length]);
    let halves = Array2::from_shape_fn([1, 1 << 16], |(_, bits)| f16::from_bits(bits as u16));
    let codes = Array2::from_shape_fn([1, 256], |(_, code)| code as u8);
    for (format, scale) in [(Format::F143, 0), (Format::F143, 5), (Format::F152, 2)] {
        let encoder = Encoder::new(format)
            .with_scale(Log2Scale::new(scale).unwrap())
            .with_overflow(Overflow::Saturate);
        let metadata = encoder.decoder().unwrap().metadata().unwrap();
        let with = |name, from, to, length| {
            named(name)
                .input("x", row(from, length))
                .output("y", row(to, length))
                .int("metadata", metadata.into())
        };
        let encoded = source.run(
            with("Encode", DataType::Float16, DataType::Uint8, 1 << 16),
            &[HostTensor::new(&halves)?],
        )?;
        assert!(
            encoded
                .get("y")?
                .bytes()
                .iter()
                .copied()
                .eq(halves.iter().map(|x| encoder.encode_f32(x.to_f32())))
        );
        let decoded = source.run(
            with("Decode", DataType::Uint8, DataType::Float16, 256),
            &[HostTensor::new(&codes)?],
        )?;
        for (code, found) in (0..=255).zip(decoded.get("y")?.to_vec::<f16>()?) {
            let expected = Decoder::from_metadata(metadata).decode_f32(code);
            assert!(
                found.to_f32() == expected || found.is_nan() && expected.is_nan(),
                "{code}"
            );
        }
    }
    Ok(())
}

#[test]
fn choices_among_halves_compile() -> Test {
    let statements = "half best = -9; half4 wide = {0, 0, 0, 0}; int at = -1;\n\
        for (unsigned i = 0; i < x.size(); ++i) { half v = x[i];\n\
        if (float(v) > x[0] && v > best) { best = v; at = i; }\n\
        if (i > 0 && (v < 0 || v < wide[0])) wide = wide + half4{v, v, v, v}; }\n\
        y[0] = at; y[1] = std::max(best, std::min<half>(wide[2], 3)); y[2] = wide[3]; y[3] = std::isnan(best) ? half(0) : std::copysign(best, wide[1]);";
    let source = Source::new(&format!(
        "#include <algorithm>\n#include <ipudef.h>\n{}",
        class("Vertex", statements)
    ));
    assert_eq!(source.map(&[1.0, -2.0, 7.0, 3.0])?, [2.0, 7.0, -2.0, -7.0]);
    Ok(())
}

#[test]
fn a_misaligned_access_is_a_fault_with_all_checks() -> Test {
    let with = |statement| {
        Source::new(&format!(
            "#include <ipudef.h>\n{}",
            class("Vertex", statement)
        ))
        .with(|codelets| codelets.checks(Checks::All))
        .map(&[1.0; 4])
    };
    assert_fails(
        with("y[0] = (*(float2 *)&x[1] * 2)[int(x[0])];"),
        &["v.cpp:7", "8-byte alignment, 4 bytes into field `x`"],
    );
    assert_fails(
        with("*(float2 *)&y[1] = *(float2 *)&x[0];"),
        &["4 bytes into field `y`"],
    );
    assert_eq!(
        with("*(float2 *)&y[2] = *(float2 *)&x[0]; y[0] = x[1]; y[1] = x[2];")?,
        [1.0; 4]
    );
    Ok(())
}

#[test]
fn a_write_past_a_field_says_how_to_go_on() -> Test {
    let source = |past| {
        Source::new(&class(
            "Vertex",
            &format!("for (unsigned i = 0; i < x.size() + {past}; ++i) y[i] = 5;"),
        ))
    };
    assert_fails(source(3).map(&[0.0; 2]), &["--codelet-checks lenient"]);
    let lenient = |past| source(past).with(|codelets| codelets.checks(Checks::Lenient));
    let outputs = lenient(3).run(
        named("V").input("x", floats(2)).output("y", floats(2)),
        &[HostTensor::new([[0.0; 2]; 2])?],
    )?;
    assert_eq!(outputs.get("y")?.to_vec::<f32>()?, [5.0; 4]);
    assert!(outputs.warnings()[0].contains("past the end of field `y`. That was discarded"));
    assert_fails(
        lenient(100).map(&[0.0; 2]),
        &["wrote to field `y` past its 2 elements"],
    );
    Ok(())
}
