//! `quartile::Reduce` and `quartile::Running`, along either axis of a block.

use super::super::BinaryOp;
use super::super::lanes::widened;
use super::super::prelude::*;
use super::super::reduce::in_lanes;
use super::super::work_space::WorkSpace;
use super::super::{ReduceOp, ScatterOp};
use super::{for_any_type, vectors};
use crate::Mode;

pub(in super::super) const FAMILIES: &[Family] = &[
    Family {
        name: "quartile::Reduce",
        about: || "Folds the first `count` rows or columns of a block; on six workers".into(),
        bind: bind_reduce,
    },
    Family {
        name: "quartile::Running",
        about: || "The running result down the columns of a block, or along its rows".into(),
        bind: bind_running,
    },
];

/// How two elements become one. Unlike PopLibs' own, `Min` and `Max` pass NaN on, as NumPy's do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub enum Reducer {
    Sum,
    Product,
    Min,
    Max,
    /// The bits that either has, whatever the type.
    Bits,
    /// The bits that just one of them has.
    Parity,
}

impl Reducer {
    pub(in super::super) const ALL: &[Self] = &[
        Self::Sum,
        Self::Product,
        Self::Min,
        Self::Max,
        Self::Bits,
        Self::Parity,
    ];

    /// Bools are folded as the integers 0 and 1.
    pub fn of(op: ReduceOp) -> Self {
        match op {
            ReduceOp::Sum => Self::Sum,
            ReduceOp::Product => Self::Product,
            ReduceOp::Min | ReduceOp::And => Self::Min,
            ReduceOp::Max | ReduceOp::Or => Self::Max,
            ReduceOp::Xor => Self::Parity,
        }
    }

    /// `None` for a scatter that replaces.
    pub fn of_scatter(op: ScatterOp) -> Option<Self> {
        match op {
            ScatterOp::Replace => None,
            ScatterOp::Add => Some(Self::Sum),
            ScatterOp::Mul => Some(Self::Product),
            ScatterOp::Min => Some(Self::Min),
            ScatterOp::Max => Some(Self::Max),
        }
    }

    /// What leaves any value of this type as it is.
    pub fn identity_for(self, dtype: DataType) -> f64 {
        let [lowest, highest] = match dtype {
            DataType::Bool => [0.0, 1.0],
            DataType::Int32 => [i32::MIN, i32::MAX].map(f64::from),
            DataType::Uint32 => [0, u32::MAX].map(f64::from),
            DataType::Int16 => [i16::MIN, i16::MAX].map(f64::from),
            DataType::Uint16 => [0, u16::MAX].map(f64::from),
            DataType::Int8 => [i8::MIN, i8::MAX].map(f64::from),
            DataType::Uint8 => [0, u8::MAX].map(f64::from),
            _ => [f64::NEG_INFINITY, f64::INFINITY],
        };
        match self {
            Self::Sum | Self::Bits | Self::Parity => 0.0,
            Self::Product => 1.0,
            Self::Min => highest,
            Self::Max => lowest,
        }
    }

    /// The operation that combines two values as this does.
    pub fn binary_op(self) -> BinaryOp {
        match self {
            Self::Sum => BinaryOp::Add,
            Self::Product => BinaryOp::Mul,
            Self::Min => BinaryOp::Min,
            Self::Max => BinaryOp::Max,
            Self::Bits => BinaryOp::BitwiseOr,
            Self::Parity => BinaryOp::BitwiseXor,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Product => "product",
            Self::Min => "min",
            Self::Max => "max",
            Self::Bits => "merge",
            Self::Parity => "xor",
        }
    }

    /// The slots for one vector of floats, or for one integer. To pass NaN on takes a comparison and a mask more.
    pub(super) fn slots(self, dtype: DataType) -> usize {
        match (self, dtype) {
            (Self::Min | Self::Max, DataType::Float32 | DataType::Float16) => 3,
            (_, DataType::Float32 | DataType::Float16) => 1,
            _ => 2,
        }
    }

    /// The slots to take in this many elements.
    pub(in super::super) fn loop_slots(self, dtype: DataType, elements: usize) -> usize {
        let is_scalar = self != Self::Bits && matches!(dtype, DataType::Int32 | DataType::Uint32);
        self.slots(dtype)
            * if is_scalar {
                elements
            } else {
                vectors(elements, dtype)
            }
    }
}

/// Evaluates an expression with `$f` as a fold's function on two values, and `$start` as its identity.
macro_rules! with_reducer {
    ($fold:expr, $wide:ty, |$f:ident, $start:pat_param| $body:expr) => {{
        macro_rules! with {
            ($function:ident, $identity:ident) => {{
                let ($f, $start) = (<$wide>::$function, <$wide>::$identity);
                $body
            }};
        }
        match $fold {
            Reducer::Sum => with!(plus, ZERO),
            Reducer::Product => with!(times, ONE),
            Reducer::Min => with!(smaller_or_nan, HIGHEST),
            Reducer::Max => with!(larger_or_nan, LOWEST),
            Reducer::Bits | Reducer::Parity => {
                Err(VertexError::new("this vertex cannot fold bits"))
            }
        }
    }};
}

pub(in super::super) use with_reducer;

/// A matrix on one tile, and the axis to work along.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Block {
    pub shape: [usize; 2],
    pub axis: usize,
}

impl Block {
    fn elements(self) -> usize {
        self.shape[0] * self.shape[1]
    }

    fn length(self) -> usize {
        self.shape[self.axis]
    }

    fn results(self) -> usize {
        self.shape[1 - self.axis]
    }

    fn equation(self, name: String, dtype: DataType) -> Checked<Equation> {
        Ok(Equation::new(name)
            .input("in", TensorType::new(dtype, &[self.elements()]))
            .int("rows", attribute(self.shape[0])?)
            .int("columns", attribute(self.shape[1])?)
            .int("axis", attribute(self.axis)?))
    }

    fn bind(signature: &mut Signature) -> Checked<Self> {
        let shape = [signature.count("rows")?, signature.count("columns")?];
        let axis = signature.count("axis")?;
        require!(axis < 2, "attribute `axis` is {axis}, not 0 or 1");
        require!(!shape.contains(&0), "the block is empty");
        Ok(Self { shape, axis })
    }
}

#[doc(hidden)]
pub fn running_equation(fold: Reducer, block: Block, dtype: DataType) -> Checked<Equation> {
    let name = format!("quartile::Running<{},{}>", fold.name(), c_name(dtype));
    Ok(block
        .equation(name, dtype)?
        .label(&format!("running_{}", fold.name()))
        .output("out", TensorType::new(dtype, &[block.elements()])))
}

/// Its second operand is `count`, a `uint32[1]`: what lies past that along the axis is padding.
fn bind_reduce(signature: &mut Signature) -> Checked<Kernel> {
    let [fold, from, to] = signature.template()?;
    let fold = named(fold, "", Reducer::ALL, Reducer::name)?;
    let (from, to) = (parse_type(from)?, parse_type(to)?);
    let block = Block::bind(signature)?;
    let kernel = match (fold, from) {
        (Reducer::Bits, _) => for_any_type!(to, T => merging::<T>(signature, block)),
        (_, DataType::Float16) => for_type!(to, U in [f32, f16] => {
            with_reducer!(fold, f32, |f, start| reducing::<f16, U>(signature, block, start, f))
        }),
        _ => for_type!(to, T in [f32, i32, u32] => {
            with_reducer!(fold, T, |f, start| reducing::<T, T>(signature, block, start, f))
        }),
    }?;
    signature.align(&["in", "out"]);
    let cycles = LAUNCH + SLOT * (17 + reduce_slots(fold, from, block));
    Ok(kernel.writing_everything().with_cost(assumed(cycles)))
}

/// Each result takes 12 slots to start and finish, as in `popops::ContinuousReduce`.
fn reduce_slots(fold: Reducer, dtype: DataType, block: Block) -> usize {
    const EACH: usize = 12;
    let [rows, columns] = block.shape;
    if block.axis == 0 {
        return EACH + rows * (2 + fold.loop_slots(dtype, per_worker(columns)));
    }
    let a_row_each = per_worker(rows) * (EACH + fold.loop_slots(dtype, columns));
    let sharing_rows = rows * (2 * EACH + WORKERS + fold.loop_slots(dtype, per_worker(columns)));
    a_row_each.min(sharing_rows)
}

fn counted(count: &[u32], block: Block) -> Checked<usize> {
    let count = count[0] as usize;
    require!(
        count <= block.length(),
        "`count` is {count}, but the axis has only {}",
        block.length()
    );
    Ok(count)
}

fn reducing<T: Stored, U: Stored<Wide = T::Wide>>(
    signature: &mut Signature,
    block: Block,
    start: T::Wide,
    f: impl Fn(T::Wide, T::Wide) -> T::Wide + Send + Sync + 'static,
) -> Checked<Kernel> {
    let x = signature.input::<T>("in", block.elements())?;
    let count = signature.input::<u32>("count", 1)?;
    let out = signature.output::<U>("out", block.results())?;
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            let mode: Mode = fields.mode;
            let count = counted(fields.read(count)?, block)?;
            let x = fields.read(x)?;
            let columns = block.shape[1];
            let mut totals = WorkSpace::filled(block.results(), start);
            if block.axis == 0 {
                for row in widened(&x[..count * columns], mode).chunks_exact(columns) {
                    for (total, &x) in totals.iter_mut().zip(row) {
                        *total = f(*total, x);
                    }
                }
            } else {
                for (total, row) in totals.iter_mut().zip(x.chunks_exact(columns)) {
                    *total = in_lanes(&row[..count], mode, start, &f);
                }
            }
            Stored::narrow_all(fields.write(out)?, &totals, mode);
            Ok(())
        },
    ))
}

fn merging<T: Element>(signature: &mut Signature, block: Block) -> Checked<Kernel> {
    require!(block.axis == 0, "only rows can be merged");
    let x = signature.input::<T>("in", block.elements())?;
    let count = signature.input::<u32>("count", 1)?;
    let out = signature.output::<T>("out", block.results())?;
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            let count = counted(fields.read(count)?, block)?;
            let x: &[u8] = bytemuck::cast_slice(fields.read(x)?);
            let out: &mut [u8] = bytemuck::cast_slice_mut(fields.write(out)?);
            out.fill(0);
            for row in x.chunks_exact(out.len()).take(count) {
                out.iter_mut().zip(row).for_each(|(out, byte)| *out |= byte);
            }
            Ok(())
        },
    ))
}

fn bind_running(signature: &mut Signature) -> Checked<Kernel> {
    let [fold, dtype] = signature.template()?;
    let fold = named(fold, "", Reducer::ALL, Reducer::name)?;
    let dtype = parse_type(dtype)?;
    let block = Block::bind(signature)?;
    let kernel = for_type!(dtype, T in [f32, i32, u32] => with_reducer!(fold, T, |f, start| running::<T>(signature, block, start, f)))?;
    // Each result waits for the one before, so workers share only the other axis, and store one element at a time.
    let slots = 17 + per_worker(block.results()) * (8 + block.length() * (1 + fold.slots(dtype)));
    Ok(kernel
        .writing_everything()
        .with_cost(assumed(LAUNCH + SLOT * slots)))
}

fn running<T: Wide>(
    signature: &mut Signature,
    block: Block,
    start: T,
    f: impl Fn(T, T) -> T + Send + Sync + 'static,
) -> Checked<Kernel> {
    let x = signature.input::<T>("in", block.elements())?;
    let out = signature.output::<T>("out", block.elements())?;
    Ok(Kernel::new(move |fields| {
        let columns = block.shape[1];
        let mut totals = WorkSpace::filled(block.results(), start);
        let rows = fields
            .write(out)?
            .chunks_exact_mut(columns)
            .zip(fields.read(x)?.chunks_exact(columns));
        for (row, (out, x)) in rows.enumerate() {
            for (column, (out, &x)) in out.iter_mut().zip(x).enumerate() {
                let total = &mut totals[if block.axis == 0 { column } else { row }];
                *total = f(*total, x).tidy();
                *out = *total;
            }
        }
        Ok(())
    }))
}
