//! `popops::ContinuousReduce`.

use super::prelude::*;
use crate::Mode;

pub(super) const FAMILIES: &[Family] = &[Family {
    name: "popops::ContinuousReduce",
    about,
    bind,
}];

fn about() -> String {
    format!(
        "Folds trailing axes with {}",
        ReduceOp::ALL
            .iter()
            .filter(|&&op| op != ReduceOp::Xor)
            .map(|op| op.name())
            .collect::<Vec<_>>()
            .join(", ")
    )
}

/// A way to fold many elements into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReduceOp {
    /// The sum, for floats and `i32`. `f16` is summed in `f32` and rounded once.
    Sum,
    /// The product, for floats and `i32`.
    Product,
    /// The smallest, for floats, `i32` and `u32`. It starts from infinity for `f32`, and from 65504 for `f16`.
    Min,
    /// The largest, for floats, `i32` and `u32`. It starts from −infinity for `f32`, and from −65504 for `f16`.
    Max,
    /// Whether all are true. For arrays of integers, the bits that all have.
    And,
    /// Whether any is true. For arrays of integers, the bits that any has.
    Or,
    /// Whether an odd number are true, or the bits that an odd number have. Only arrays have it.
    Xor,
}

impl ReduceOp {
    /// Every operation.
    pub const ALL: &[Self] = &[
        Self::Sum,
        Self::Product,
        Self::Min,
        Self::Max,
        Self::And,
        Self::Or,
        Self::Xor,
    ];

    fn name(self) -> &'static str {
        [
            "ReduceAdd",
            "ReduceMul",
            "ReduceMin",
            "ReduceMax",
            "ReduceAnd",
            "ReduceOr",
            "ReduceXor",
        ][self as usize]
    }

    #[doc(hidden)]
    pub fn label(self) -> &'static str {
        [
            "reduce_sum",
            "reduce_prod",
            "reduce_min",
            "reduce_max",
            "reduce_and",
            "reduce_or",
            "reduce_xor",
        ][self as usize]
    }
}

#[doc(hidden)]
pub fn equation(op: ReduceOp, x: TensorType, trailing_axes: usize) -> Checked<Equation> {
    require!(
        trailing_axes <= x.shape.len(),
        "cannot reduce {trailing_axes} axes of {x}, the type on each tile"
    );
    let (kept, reduced) = x.shape.split_at(x.shape.len() - trailing_axes);
    let out = x.with_shape(kept);
    let partials = attribute(reduced.iter().product())?;
    let equation = Equation::new(format!(
        "popops::ContinuousReduce<popops::{},{1},{1},false>",
        op.name(),
        c_name(x.dtype)
    ));
    // Upstream's product of no axes is a float, which lands in the other list.
    let equation = match kept {
        [] => equation.float("numOutputsM1", 0.0),
        _ => equation.int("numOutputsM1", attribute(out.elements())? - 1),
    };
    Ok(equation
        .label(op.label())
        .int("numPartials", partials)
        .input("partials", x)
        .output("out", out))
}

fn bind(signature: &mut Signature) -> Checked<Kernel> {
    let [op, input, output, updates] = signature.template()?;
    require!(
        input == output,
        "a reduction that changes type is not modelled"
    );
    require!(
        updates == "false",
        "a reduction that updates its output is not modelled"
    );
    let op = named(op, "popops::", ReduceOp::ALL, ReduceOp::name)?;
    let dtype = parse_type(input)?;
    let outputs = signature.short_count("numOutputsM1")? + 1;
    let partials = signature.short_count("numPartials")?;
    macro_rules! kernel {
        ([$($type:ty),*], $fold:expr) => {
            for_type!(dtype, T in [$($type),*] => kernel::<T>(signature, outputs, partials, #[inline(always)] $fold))
        };
    }
    let kernel = match op {
        ReduceOp::Xor => Err(VertexError::new("PopLibs has no such reduction")),
        ReduceOp::Sum => {
            kernel!([f32, f16, i32], |run, mode| folded(
                run,
                mode,
                Arithmetic::ZERO,
                Arithmetic::plus
            ))
        }
        ReduceOp::Min if dtype == DataType::Float32 => kernel!([f32], |run, mode| folded(
            run,
            mode,
            f32::INFINITY,
            Arithmetic::smaller
        )),
        ReduceOp::Max if dtype == DataType::Float32 => kernel!([f32], |run, mode| folded(
            run,
            mode,
            f32::NEG_INFINITY,
            Arithmetic::larger
        )),
        ReduceOp::Min => kernel!([f16, i32, u32], |run, mode| folded(
            run,
            mode,
            T::MAX.to_wide(),
            Arithmetic::smaller
        )),
        ReduceOp::Max => {
            kernel!([f16, i32, u32], |run, mode| folded(
                run,
                mode,
                T::MIN.to_wide(),
                Arithmetic::larger
            ))
        }
        ReduceOp::Product => kernel!([f32, f16, i32], |run: &[T], mode| {
            run.iter()
                .fold(T::narrow(Arithmetic::ONE, mode), |product, x| {
                    T::narrow(product.to_wide().times(x.to_wide()), mode)
                })
        }),
        ReduceOp::And => {
            kernel!([Bool], |run: &[T], _| run
                .iter()
                .fold(true, |all, &x| all & bool::from(x))
                .into())
        }
        ReduceOp::Or => {
            kernel!([Bool], |run: &[T], _| run
                .iter()
                .fold(false, |any, &x| any | bool::from(x))
                .into())
        }
    }?;
    signature.align(&["partials"]);
    let width = match dtype {
        DataType::Float32 => 2,
        DataType::Float16 => 4,
        _ => 1,
    };
    let slots = 17 + outputs * (12 + partials / width) + 2 * (partials % 2);
    Ok(kernel
        .writing_everything()
        .with_cost(vendor(LAUNCH + SLOT * slots)))
}

fn kernel<T: Stored>(
    signature: &mut Signature,
    outputs: usize,
    partials: usize,
    fold: impl Fn(&[T], Mode) -> T + Send + Sync + 'static,
) -> Checked<Kernel> {
    let input = signature.input::<T>("partials", None)?;
    let out = signature.output::<T>("out", None)?;
    require!(
        (input.len(), out.len()) == (outputs * partials, outputs),
        "`numOutputsM1` and `numPartials` describe {outputs} runs of {partials}, but `partials` has {} elements and `out` {}",
        input.len(),
        out.len()
    );
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            let input = fields.read(input)?;
            for (index, out) in fields.write(out)?.iter_mut().enumerate() {
                *out = fold(&input[index * partials..][..partials], fields.mode);
            }
            Ok(())
        },
    ))
}

#[inline(always)]
fn folded<T: Stored>(
    run: &[T],
    mode: Mode,
    start: T::Wide,
    f: impl Fn(T::Wide, T::Wide) -> T::Wide,
) -> T {
    T::narrow(in_lanes(run, mode, start, f), mode)
}

/// Folds in an order that is fixed, whatever the host: whole groups of 32 go to 32 running values, which are
/// then halved down to one, and the elements left over follow from left to right.
#[inline(always)]
pub(super) fn in_lanes<T: Stored>(
    run: &[T],
    mode: Mode,
    start: T::Wide,
    f: impl Fn(T::Wide, T::Wide) -> T::Wide,
) -> T::Wide {
    const LANES: usize = 32;
    let (groups, rest) = run.split_at(run.len() / LANES * LANES);
    let mut total = start;
    if !groups.is_empty() {
        let mut lanes = [start; LANES];
        let mut buffer = T::EMPTY;
        for block in groups.chunks(T::BLOCK) {
            for group in T::load(block, &mut buffer, mode).as_chunks::<LANES>().0 {
                lanes = std::array::from_fn(|lane| f(lanes[lane], group[lane]));
            }
        }
        // Hides the halving from the vectoriser, which would otherwise narrow the loop above to suit it.
        let mut lanes = std::hint::black_box(lanes);
        for width in [16, 8, 4, 2, 1] {
            let (low, high) = lanes.split_at_mut(width);
            for (lane, total) in low.iter_mut().enumerate() {
                *total = f(*total, high[lane]);
            }
        }
        total = lanes[0];
    }
    // `Iterator::fold` would be a call, which is compiled without the processor's own instructions.
    for x in rest {
        total = f(total, x.to_wide());
    }
    total
}
