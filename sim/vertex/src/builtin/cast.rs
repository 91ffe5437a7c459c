//! `popops::Cast1D`.

use super::prelude::*;
use super::unary::mapping;

pub(super) const FAMILIES: &[Family] = &[Family {
    name: "popops::Cast1D",
    about: || "Converts between any two of the nine element types".into(),
    bind,
}];

#[doc(hidden)]
pub fn equation(x: TensorType, to: DataType) -> Checked<Equation> {
    let spelling = |dtype| {
        if dtype == DataType::Int8 {
            "char".into()
        } else {
            c_name(dtype).replace(' ', "_")
        }
    };
    let equation = Equation::new(format!(
        "popops::Cast1D<{},{}>",
        spelling(x.dtype),
        spelling(to)
    ));
    let equation = equation
        .label("convert_element_type")
        .int("numElems", attribute(x.elements())?);
    Ok(equation.output("dst", x.with_dtype(to)).input("src", x))
}

/// Rust's `as` has the right meaning: integers wrap, and floats truncate, saturate and take NaN to zero.
pub(super) trait Convert<T> {
    fn convert(self) -> T;
}

macro_rules! conversions {
    ($($from:ty),*) => {$(
        conversions!($from => i8, u8, i16, u16, i32, u32, f32);

        impl Convert<Bool> for $from {
            #[inline(always)]
            fn convert(self) -> Bool {
                (self != 0 as $from).into()
            }
        }
    )*};
    ($from:ty => $($to:ty),*) => {$(
        impl Convert<$to> for $from {
            #[inline(always)]
            fn convert(self) -> $to {
                self as $to
            }
        }
    )*};
}

conversions!(i8, u8, i16, u16, i32, u32, f32);

impl<T> Convert<T> for Bool
where
    u8: Convert<T>,
{
    #[inline(always)]
    fn convert(self) -> T {
        u8::from(bool::from(self)).convert()
    }
}

#[doc(hidden)]
pub fn bind(signature: &mut Signature) -> Checked<Kernel> {
    let [from, to] = signature.template()?;
    let (from, to) = (parse_type(from)?, parse_type(to)?);
    let kernel = for_type!(from, A in [Bool, i8, u8, i16, u16, i32, u32, f16, f32] => {
        for_type!(to, B in [Bool, i8, u8, i16, u16, i32, u32, f16, f32] => {
            mapping::<A, B>(signature, ["src", "dst"], Convert::convert)
        })
    })?;
    let elements: usize = signature.shape("src")?.iter().product();
    signature.fixed("numElems", elements as i64)?;
    if matches!(
        (from, to),
        (DataType::Float32, DataType::Float16) | (DataType::Float16, DataType::Float32)
    ) {
        signature.align(&["src", "dst"]);
    }
    Ok(kernel
        .writing_everything()
        .with_cost(vendor(cycles(loop_slots(from, to, per_worker(elements))))))
}

pub(super) fn cycles(loop_slots: usize) -> usize {
    LAUNCH + 12 + SLOT * (18 + loop_slots)
}

/// The vendor's estimate for a worker that converts `share` elements.
pub(super) fn loop_slots(from: DataType, to: DataType, share: usize) -> usize {
    use DataType::*;
    let (vectors, rest) = (share / 4, share % 4);
    let vector_loop = |setup, each| {
        if vectors > 0 {
            setup + each * vectors
        } else {
            0
        }
    };
    match (from, to) {
        (Float32, Float16) => 21 + 2 * vectors + 2 * rest.count_ones() as usize,
        (Float16, Float32) => 20 + share / 2 + 2 * (share % 2),
        (Uint8, Float16) => 4 + vector_loop(5, 9) + [2, 12, 14, 22][rest],
        (Float16, Int8 | Uint8) => 8 + vector_loop(3, 16) + [2, 14, 21, 29][rest],
        _ => 19 + 2 * share,
    }
}
