//! The stand-in headers: `half`, vectors, intrinsics and builtins.

use quartile_sim::half::f16;
use quartile_sim::vertex::codelets::{Branch, Checks};
use quartile_sim::{HostTensor, RunOptions, Session};

use super::{Source, class, x_to_y};
use crate::Test;

const HEADERS: &str = "#include <algorithm>\n#include <ipu_builtins.h>\n#include <ipu_intrinsics>\n#include <ipu_memory_intrinsics>
#include <ipu_vector_math>\n#include <ipudef.h>\n#include <limits>\n#include <poplar/AvailableVTypes.h>
#include <poplar/StackSizeDefs.hpp>\n#include <poplar/TileConstants.hpp>\n#include <print.h>\n";

#[test]
fn each_expression_has_its_value() -> Test {
    // `two` and `big` are not known to the compiler.
    let cases = [
        (
            "(half4{1, 2, 3, 4} * half4{two, two, two, two} + half(1))[2]",
            7.0,
        ),
        ("(float2{1, 2} * two - 1)[1]", 3.0),
        (
            "(uint2{5, 6} + ushort4{1, 2, 3, 4}[3])[1] + char2{-1, 0}[0]",
            9.0,
        ),
        ("1.5_h + std::numeric_limits<half>::max() / 4094", 17.5),
        ("float(half(big))", 65504.0),
        ("float(half(-double(big)))", -65504.0),
        (
            "float(half(1 + 0x1p-12 * two + 0x1p-40))",
            1.0 + 1.0 / 1024.0,
        ),
        ("int(big * big) == INT_MAX", 1.0),
        (
            "std::sqrt(half(two * 8)) + fabs(half(-two)) + std::pow(two, 3)",
            14.0,
        ),
        (
            "ipu::sqrt(float2{4, 8 * two})[1] + ipu::rsqrt(8 * two) + ipu::fabs(-1.0)",
            5.25,
        ),
        (
            "ipu::copysign(half2{1, 2}, half2{-1, -two})[1] + half2_fmax(half2{1, two}, half2{3, 0})[1]",
            0.0,
        ),
        (
            "ipu::sum(half4{1, 2, 3, two})[1] + ipu::sum(half2{two, 1})",
            8.0,
        ),
        (
            "ipu::ldexp(two, 3) + ipu::isnan(half(two)) + ipu::lround(two)",
            18.0,
        ),
        ("ipu::clamp(float2{-9, 9}, float2{0, two})[1]", 2.0),
        (
            "ipu::andc(float2{-two, 1}, float2{-0.0f, -0.0f})[0] + ipu::andc(7u, 2u)",
            7.0,
        ),
        (
            "__builtin_ipu_min(two, 1.0f) + __builtin_ipu_max(half2{1, two}, half2{0, 0})[1]",
            3.0,
        ),
        (
            "__builtin_ipu_exp(__builtin_ipu_ln(two / 2)) + __builtin_ipu_f16tof32(two)",
            3.0,
        ),
        (
            "__builtin_ipu_get_tile_id() + __builtin_ipu_get_scount_u() + sizeof(void *) + sizeof(long)",
            12.0,
        ),
        (
            "[&] { const float *p = &x[0]; return ipu::load_postinc(&p, 1) + (p - x.data()); }()",
            3.0,
        ),
        (
            "[&] { float a[3] = {}, *p = a; ipu::store_postinc(&p, two, 2); return a[0] + (p - a); }()",
            4.0,
        ),
        (
            "std::min(x.size(), 3u) + *std::max_element(x.begin(), x.end()) - big + (&x[x.size()] == x.end())",
            4.0,
        ),
    ];
    let statements = cases
        .iter()
        .enumerate()
        .map(|(index, (expression, _))| format!("y[{index}] = {expression};\n"));
    let statements = format!(
        "const float two = x[0], big = x[1];\n{}",
        statements.collect::<String>()
    );
    let mut x = vec![0.0; cases.len()];
    x[..2].copy_from_slice(&[2.0, 1e6]);
    let text = format!(
        "{HEADERS}DEF_STACK_USAGE(0, \"f\")\n{}",
        class("Vertex", &statements)
    );
    for (branch, checks) in [
        (Branch::Plain, Checks::Indices),
        (Branch::Ipu, Checks::Indices),
        (Branch::Ipu, Checks::All),
    ] {
        let y = Source::new(&text)
            .with(|codelets| codelets.branch(branch).checks(checks))
            .map(&x)?;
        for ((expression, expected), value) in cases.iter().zip(y) {
            assert_eq!(value, *expected, "{expression}");
        }
    }
    Ok(())
}

#[test]
fn half_rounds_as_ieee_does_but_for_overflow() -> Test {
    // Every finite half, the ties between them, and the floats beside each tie.
    let halves = (0..0x7bff).map(|bits| [bits, bits + 1].map(|bits| f16::from_bits(bits).to_f32()));
    let x: Vec<_> = halves
        .flat_map(|[low, high]| [-low, low.midpoint(high), low.midpoint(high).next_up()])
        .collect();
    let source = Source::new(&class(
        "Vertex",
        "for (unsigned i = 0; i < x.size(); ++i) { volatile half h = x[i]; y[i] = h; }",
    ));
    for part in x.chunks(50_000) {
        let expected = part
            .iter()
            .map(|&value| f16::from_f32(value).to_f32().to_bits());
        assert!(
            source
                .map(part)?
                .iter()
                .map(|value| value.to_bits())
                .eq(expected)
        );
    }
    assert_eq!(
        source.map(&[65519.0, 65520.0, f32::INFINITY])?,
        [65504.0, 65504.0, f32::INFINITY]
    );
    let session = Session::new(&source.graph(x_to_y(1), &[HostTensor::new([[65520.0]])?])?)?;
    let outputs = session.run_with([], &RunOptions::default().f16_overflow_is_nan(true))?;
    assert!(outputs.get("y")?.to_vec::<f32>()?[0].is_nan());
    Ok(())
}

#[test]
fn random_builtins_draw_from_the_workers_generators() -> Test {
    let draws = "for (rptsize_t i = worker; i < 6000; i += 6) y[i] = x[0] ? __builtin_ipu_f32v2grand()[1] : __builtin_ipu_urand_f32();";
    let source = Source::new(&class("MultiVertex", draws));
    for (is_normal, variance) in [(0.0, 1.0 / 12.0), (1.0, 1.0)] {
        let y = source.map(&[is_normal; 6000])?;
        let found = y.iter().map(|y| y * y).sum::<f32>() / 6000.0;
        assert!(
            (found / variance - 1.0).abs() < 0.06 && y[..6] != y[6..12] && y[0] != y[1],
            "{found}"
        );
    }
    Ok(())
}

#[test]
fn the_plain_branch_comes_first_and_the_report_says_which_ran() -> Test {
    let both =
        "#ifdef __IPU__\ny[0] = __IPU_ARCH_VERSION__;\n#else\nstruct float2 {}; y[0] = 1;\n#endif";
    let chip_only = "#ifndef __IPU__\n#error for the chip\n#endif\ny[0] = float2{3, 3}[0];";
    for (statements, branch, expected, words) in [
        (both, Branch::Auto, 1.0, "compiled without `__IPU__`"),
        (both, Branch::Ipu, 2.0, "compiled with `__IPU__`"),
        (chip_only, Branch::Auto, 3.0, "compiled with `__IPU__`"),
    ] {
        let source =
            Source::new(&class("Vertex", statements)).with(|codelets| codelets.branch(branch));
        assert_eq!(source.map(&[0.0])?, [expected]);
        let report = crate::report(&source.graph(x_to_y(1), &[HostTensor::new([[0.0]])?])?)?;
        assert!(matches!(&report.warnings[..], [warning] if warning.contains(words)));
    }
    Ok(())
}

#[test]
fn a_half_that_saturates_is_counted() -> Test {
    let source = Source::new(
        &class("Vertex", "for (int i : {0, 1, 2}) y[i] = half(x[i]);")
            .replace("struct V", "#include <initializer_list>\nstruct V"),
    );
    let outputs = source.outputs(&[1e5, 1.0, -7e4])?;
    assert!(
        outputs
            .warnings()
            .concat()
            .starts_with("2 finite values saturated")
    );
    Ok(())
}
