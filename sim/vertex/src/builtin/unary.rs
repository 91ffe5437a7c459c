//! `popops::UnaryOp1D`, and its in-place form.

use super::elementary;
use super::prelude::*;

const PREFIX: &str = "popops::expr::UnaryOpType::";

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "popops::UnaryOp1D",
        about,
        bind: |signature| bind(signature, false),
    },
    Family {
        name: "popops::UnaryOp1DInPlace",
        about: || "The same, in place".into(),
        bind: |signature| bind(signature, true),
    },
];

fn about() -> String {
    format!(
        "out = OP(in), for OP in {}",
        UnaryOp::ALL
            .iter()
            .map(|op| op.name())
            .collect::<Vec<_>>()
            .join(", ")
    )
}

/// The vendor's estimate for a loop, overhead included.
#[derive(Clone, Copy)]
enum Loop {
    /// Slots for each started vector of this many elements.
    Whole(usize, usize),
    /// So many slots for a vector of so many elements, where a part of a vector costs a part of the slots.
    Part(usize, usize),
    None,
}

use Loop::{Part, Whole};

macro_rules! ops {
    ($($(#[$doc:meta])* $op:ident $name:literal $label:literal $loops:expr;)*) => {
        /// An elementwise operation on one operand. Unless noted, it takes `f32` and `f16`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum UnaryOp {
            $($(#[$doc])* $op,)*
        }

        impl UnaryOp {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$op),*];

            pub(super) fn name(self) -> &'static str {
                match self { $(Self::$op => $name,)* }
            }

            #[doc(hidden)]
            pub fn label(self) -> &'static str {
                match self { $(Self::$op => $label,)* }
            }

            /// For `f32`, `f16` and any other type.
            fn loops(self) -> [Loop; 3] {
                match self { $(Self::$op => $loops,)* }
            }
        }
    };
}

ops! {
    /// The magnitude; also for `i32`.
    Abs "ABSOLUTE" "abs" [Part(5, 1), Part(5, 1), Part(6, 1)];
    /// −x; also for `i32`.
    Neg "NEGATE" "neg" [Whole(2, 2), Whole(2, 4), Part(6, 1)];
    /// −1, 0 or 1, and 0 for NaN; also for `i32`.
    Sign "SIGNUM" "sign" [Part(9, 2), Part(9, 4), Part(9, 1)];
    /// Rounds up.
    Ceil "CEIL" "ceil" [Part(6, 2), Part(6, 4), Loop::None];
    /// Rounds down.
    Floor "FLOOR" "floor" [Part(6, 2), Part(6, 4), Loop::None];
    /// Rounds to nearest, with ties away from zero.
    Round "ROUND" "round" [Part(6, 2), Part(6, 4), Loop::None];
    /// √x; also for `i32`, where it is truncated, and 0 for a negative x.
    Sqrt "SQRT" "sqrt" [Whole(10, 2), Whole(23, 4), Part(114, 1)];
    /// 1/√x.
    Rsqrt "RSQRT" "rsqrt" [Whole(8, 2), Whole(19, 4), Loop::None];
    /// The real cube root.
    Cbrt "CBRT" "cbrt" [Part(31, 2), Part(21, 4), Loop::None];
    /// eˣ.
    Exp "EXPONENT" "exp" [Whole(6, 2), Whole(4, 4), Loop::None];
    /// eˣ − 1.
    Expm1 "EXPONENT_MINUS_ONE" "expm1" [Part(8, 1), Part(9, 4), Loop::None];
    /// ln x.
    Log "LOGARITHM" "log" [Whole(12, 2), Whole(4, 4), Loop::None];
    /// ln(1 + x).
    Log1p "LOGARITHM_ONE_PLUS" "log1p" [Part(22, 2), Part(22, 4), Loop::None];
    /// The sine.
    Sin "SIN" "sin" [Part(2304, 1), Whole(25, 1), Loop::None];
    /// The cosine; not in place.
    Cos "COS" "cos" [Part(2304, 1), Whole(25, 1), Loop::None];
    /// The tangent.
    Tan "TAN" "tan" [Whole(5100, 1), Whole(5700, 1), Loop::None];
    /// The inverse sine.
    Asin "ASIN" "asin" [Part(106, 1), Part(106, 1), Loop::None];
    /// The hyperbolic tangent; not in place.
    Tanh "TANH" "tanh" [Whole(12, 2), Whole(4, 4), Loop::None];
    /// The error function.
    Erf "ERF" "erf" [Whole(41, 1), Whole(13, 1), Loop::None];
    /// The number of set bits; only for `i32` and `u32`.
    Popcount "POPCOUNT" "population_count" [Loop::None, Loop::None, Part(5, 1)];
    /// x²; also for `i32` and `u32`; not in place.
    Square "SQUARE" "integer_pow" [Whole(2, 2), Whole(2, 4), Whole(7, 1)];
    /// 1/x; not in place.
    Inverse "INVERSE" "integer_pow" [Whole(6, 2), Whole(15, 4), Loop::None];
    /// Whether x is neither NaN nor infinite, as a bool; not in place.
    IsFinite "IS_FINITE" "is_finite" [Part(9, 2), Part(9, 4), Loop::None];
    /// Rounds to nearest, with ties to even.
    RoundEven "NEARBY_INT" "round_even" [Part(6, 2), Part(6, 4), Loop::None];
    /// 1/(1 + e⁻ˣ).
    Sigmoid "SIGMOID" "logistic" [Whole(12, 2), Whole(4, 4), Loop::None];
    /// Every bit flipped; only for `i32` and `u32`.
    BitwiseNot "BITWISE_NOT" "bitwise_not" [Loop::None, Loop::None, Part(6, 1)];
    /// The opposite; bool only.
    LogicalNot "LOGICAL_NOT" "logical_not" [Loop::None, Loop::None, Whole(5, 4)];
}

#[doc(hidden)]
pub fn equation(op: UnaryOp, x: TensorType) -> Equation {
    let out = if op == UnaryOp::IsFinite {
        x.with_dtype(DataType::Bool)
    } else {
        x.clone()
    };
    let name = format!(
        "popops::UnaryOp1D<{PREFIX}{},{}>",
        op.name(),
        c_name(x.dtype)
    );
    Equation::new(name)
        .label(op.label())
        .input("in", x)
        .output("out", out)
}

#[doc(hidden)]
pub fn in_place_equation(op: UnaryOp, x: TensorType) -> Checked<Equation> {
    use UnaryOp::*;
    require!(
        !matches!(op, Cos | Tanh | Square | Inverse | IsFinite),
        "{op:?} has no in-place form"
    );
    let name = format!(
        "popops::UnaryOp1DInPlace<{PREFIX}{},{}>",
        op.name(),
        c_name(x.dtype)
    );
    Ok(Equation::new(name)
        .label(&format!("{}_inplace", op.label()))
        .in_out("inOut", x))
}

/// Something to do with an operation's function, which is compiled into it.
pub(super) trait UnaryLoop {
    type Made;

    fn of<T: Stored>(
        self,
        f: impl Fn(T::Wide) -> T::Wide + Send + Sync + 'static,
    ) -> Checked<Self::Made>;
}

impl UnaryOp {
    /// Hands the operation's function on this type to a loop. `IsFinite` has none, as its result is of another type.
    #[inline(always)]
    pub(super) fn with_function<L: UnaryLoop>(self, dtype: DataType, each: L) -> Checked<L::Made> {
        use UnaryOp::*;
        macro_rules! function {
            ([$($type:ty),*], $f:expr) => { for_type!(dtype, T in [$($type),*] => each.of::<T>($f)) };
            (elementary::$name:ident) => { function!(#[inline(always)] |x| elementary::$name(x)) };
            ($f:expr) => { function!([f32, f16], $f) };
        }
        let integer = dtype == DataType::Int32;
        match self {
            Abs if integer => function!([i32], i32::wrapping_abs),
            Neg if integer => function!([i32], i32::wrapping_neg),
            Sign if integer => function!([i32], i32::signum),
            Sqrt if integer => function!([i32], |x| x.checked_isqrt().unwrap_or(0)),
            Abs => function!(f32::abs),
            Neg => function!(|x| -x),
            Sign => function!(|x| f32::from(x > 0.0) - f32::from(x < 0.0)),
            Ceil => function!(f32::ceil),
            Floor => function!(f32::floor),
            Round => function!(f32::round),
            // LLVM drops the replacement of a NaN that comes straight from a square root.
            Sqrt => function!(|x| if x < 0.0 {
                f32::NAN
            } else {
                x.abs().sqrt().copysign(x)
            }),
            Rsqrt => function!(|x| (1.0 / f64::from(x).sqrt()) as f32),
            Cbrt => function!(libm::cbrtf),
            Exp => function!(elementary::exp),
            Expm1 => function!(elementary::expm1),
            Log => function!(elementary::log),
            Log1p => function!(elementary::log1p),
            Sin => function!(elementary::sin),
            Cos => function!(elementary::cos),
            Tan => function!(elementary::tan),
            Asin => function!(elementary::asin),
            Tanh => function!(elementary::tanh),
            Erf => function!(elementary::erf),
            Popcount => function!([i32, u32], |x| x.count_ones() as _),
            Square => function!([f32, f16, i32, u32], |x| x.times(x)),
            Inverse => function!(|x| 1.0 / x),
            RoundEven => function!(f32::round_ties_even),
            Sigmoid => function!(elementary::sigmoid),
            BitwiseNot => function!([i32, u32], |x| !x),
            LogicalNot => function!([Bool], |x| (!bool::from(x)).into()),
            IsFinite => Err(VertexError::new(format!(
                "this operation does not exist for {dtype}"
            ))),
        }
    }
}

/// The loop of the vertex, over the fields of this signature.
struct OverFields<'a, 's> {
    signature: &'a mut Signature<'s>,
    in_place: bool,
}

fn bind(signature: &mut Signature, in_place: bool) -> Checked<Kernel> {
    use UnaryOp::*;
    let [op, dtype] = signature.template()?;
    let op = named(op, PREFIX, UnaryOp::ALL, UnaryOp::name)?;
    let dtype = parse_type(dtype)?;
    let kernel = match op {
        Abs if dtype != DataType::Int32 => {
            for_type!(dtype, T in [f32, f16] => sign_only(signature, in_place, |x: T| x.copysign(T::default())))
        }
        Neg if dtype != DataType::Int32 => {
            for_type!(dtype, T in [f32, f16] => sign_only(signature, in_place, |x: T| -x))
        }
        IsFinite => for_type!(dtype, T in [f32, f16] => is_finite::<T>(signature, in_place)),
        _ => op.with_function(
            dtype,
            OverFields {
                signature,
                in_place,
            },
        ),
    }?;
    signature.align(&["in", "out", "inOut"]);
    let cycles = cycles(
        op,
        dtype,
        signature
            .shape(if in_place { "inOut" } else { "in" })?
            .iter()
            .product(),
        in_place,
    );
    let kernel = kernel.writing_everything();
    // With no entry of the vendor's, an operation is costed as its nearest kin: an integer's square as a product,
    // the sigmoid as `tanh`, and the rest as `Round`, `Neg` and `Ne`.
    let is_assumed = match op {
        Square => matches!(dtype, DataType::Int32 | DataType::Uint32),
        _ => matches!(op, RoundEven | Sigmoid | BitwiseNot | LogicalNot),
    };
    Ok(if is_assumed {
        kernel.with_cost(assumed(cycles))
    } else {
        kernel.with_cost(vendor(cycles))
    })
}

impl UnaryLoop for OverFields<'_, '_> {
    type Made = Kernel;

    fn of<T: Stored>(
        self,
        f: impl Fn(T::Wide) -> T::Wide + Send + Sync + 'static,
    ) -> Checked<Kernel> {
        if !self.in_place {
            return mapping::<T, T>(self.signature, ["in", "out"], f);
        }
        let values = self.signature.in_out::<T>("inOut", None)?;
        Ok(Kernel::new(
            #[inline(always)]
            move |fields| {
                update(
                    fields.mode,
                    fields.write(values)?,
                    [],
                    #[inline(always)]
                    |x, []| f(x),
                );
                Ok(())
            },
        ))
    }
}

/// The kernel of an operation that keeps every bit but the sign, in a NaN too.
fn sign_only<T: Element>(
    signature: &mut Signature,
    in_place: bool,
    f: impl Fn(T) -> T + Send + Sync + 'static,
) -> Checked<Kernel> {
    if in_place {
        let values = signature.in_out::<T>("inOut", None)?;
        return Ok(Kernel::new(
            #[inline(always)]
            move |fields| {
                for x in fields.write(values)? {
                    *x = f(*x);
                }
                Ok(())
            },
        ));
    }
    let x = signature.input::<T>("in", None)?;
    let out = signature.output::<T>("out", x.len())?;
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            for (out, &x) in fields.write(out)?.iter_mut().zip(fields.read(x)?) {
                *out = f(x);
            }
            Ok(())
        },
    ))
}

/// A kernel that maps one field to another.
pub(super) fn mapping<T: Stored, U: Stored>(
    signature: &mut Signature,
    [input, output]: [&str; 2],
    f: impl Fn(T::Wide) -> U::Wide + Send + Sync + 'static,
) -> Checked<Kernel> {
    let x = signature.input::<T>(input, None)?;
    let out = signature.output::<U>(output, x.len())?;
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            zip(
                fields.mode,
                [fields.read(x)?],
                fields.write(out)?,
                #[inline(always)]
                |[x]| f(x),
            );
            Ok(())
        },
    ))
}

fn is_finite<T: Stored<Wide = f32>>(signature: &mut Signature, in_place: bool) -> Checked<Kernel> {
    require!(
        !in_place,
        "IS_FINITE writes bool, so it has no in-place vertex, though TessellateIPU names one"
    );
    let declared = signature.dtype("out")?;
    require!(
        declared == DataType::Bool,
        "IS_FINITE writes bool, but field `out` is {declared}; TessellateIPU wrongly gives it the operand's type"
    );
    mapping::<T, Bool>(signature, ["in", "out"], |x| x.is_finite().into())
}

/// The slots of a worker whose share is this many elements.
pub(super) fn loop_slots(op: UnaryOp, dtype: DataType, share: usize, in_place: bool) -> usize {
    use {
        DataType::{Float16, Float32},
        UnaryOp::*,
    };
    let width = if dtype == Float16 { 4 } else { 2 };
    let [single, half, integer] = op.loops();
    let estimate = match (op, dtype) {
        (Abs, Float32 | Float16) if in_place => Part(5, width),
        (Neg, Float32 | Float16) if in_place => Whole(3, width),
        (Log, _) if in_place => Whole(if dtype == Float16 { 6 } else { 14 }, width),
        (Tanh, _) if in_place => Whole(if dtype == Float16 { 2 } else { 10 }, width),
        (Log1p, Float16) if in_place => Part(21, 4),
        (_, Float32) => single,
        (_, Float16) => half,
        _ => integer,
    };
    match estimate {
        Whole(slots, width) => slots * share.div_ceil(width),
        Part(slots, width) => slots * (share + width - 1) / width,
        Loop::None => 0,
    }
}

pub(super) fn cycles(op: UnaryOp, dtype: DataType, elements: usize, in_place: bool) -> usize {
    let slots = loop_slots(op, dtype, per_worker(elements), in_place);
    let setup = match op {
        _ if in_place => 55,
        UnaryOp::Exp => 33,
        _ => 17,
    };
    LAUNCH + 20 + SLOT * (setup + slots)
}
