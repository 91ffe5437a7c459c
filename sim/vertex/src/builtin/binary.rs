//! `popops::BinaryOp1D`, its in-place form, and `quartile::BroadcastOp`, whose second operand is repeated.

use super::arrays::repeat::Repeats;
use super::elementary;
use super::prelude::*;
use super::work_space::WorkSpace;

const PREFIX: &str = "popops::expr::BinaryOpType::";

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "popops::BinaryOp1D",
        about,
        bind: |signature| bind(signature, Form::Plain),
    },
    Family {
        name: "popops::BinaryOp1DInPlace",
        about: || "The same, in place".into(),
        bind: |signature| bind(signature, Form::InPlace),
    },
    Family {
        name: "quartile::BroadcastOp",
        about: || {
            "A BinaryOp1D with a scalar, a row or a column; its MAXIMUM and MINIMUM pass NaN on"
                .into()
        },
        bind: |signature| {
            let repeats = Repeats::bind(signature)?;
            let is_swapped = signature.int("swapped")? != 0;
            bind(
                signature,
                Form::Broadcast {
                    repeats,
                    is_swapped,
                },
            )
        },
    },
];

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    InPlace,
    /// If the operands are swapped, `in2` is the first.
    Broadcast {
        repeats: Repeats,
        is_swapped: bool,
    },
}

fn about() -> String {
    format!(
        "out = OP(in1, in2), for OP in {}",
        BinaryOp::ALL
            .iter()
            .map(|op| op.name())
            .collect::<Vec<_>>()
            .join(", ")
    )
}

/// The vendor's estimate for a loop: slots for each started vector, and the elements in a vector.
type Loop = (usize, usize);

const NONE: Loop = (0, 1);

macro_rules! ops {
    ($($(#[$doc:meta])* $op:ident $name:literal $label:literal $loops:expr;)*) => {
        /// An elementwise operation on two operands of one type. Unless noted, it takes `f32`, `f16`, `i32` and
        /// `u32`. Integers wrap. Comparisons and shifts have no in-place form.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum BinaryOp {
            $($(#[$doc])* $op,)*
        }

        impl BinaryOp {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$op),*];

            pub(super) fn name(self) -> &'static str {
                match self { $(Self::$op => $name,)* }
            }

            #[doc(hidden)]
            pub fn label(self) -> &'static str {
                match self { $(Self::$op => $label,)* }
            }

            /// For `f32`, `f16`, `i32`, `u32` and bool.
            fn loops(self) -> [Loop; 5] {
                match self { $(Self::$op => $loops,)* }
            }
        }
    };
}

ops! {
    /// a + b.
    Add "ADD" "add" [(3, 2), (3, 4), (7, 1), (7, 1), NONE];
    /// a − b.
    Sub "SUBTRACT" "sub" [(3, 2), (3, 4), (7, 1), (7, 1), NONE];
    /// a · b.
    Mul "MULTIPLY" "mul" [(3, 2), (3, 4), (7, 1), (7, 1), NONE];
    /// a / b. Integers truncate, and division by zero sets every bit.
    Div "DIVIDE" "div" [(10, 2), (21, 4), (277, 1), (265, 1), NONE];
    /// The remainder, with the sign of a.
    Rem "REMAINDER" "rem" [(133, 2), (300, 4), (292, 1), (282, 1), NONE];
    /// The larger, passing over NaN.
    Max "MAXIMUM" "max" [(3, 2), (4, 4), (7, 1), (8, 1), NONE];
    /// The smaller, passing over NaN.
    Min "MINIMUM" "min" [(3, 2), (4, 4), (7, 1), (8, 1), NONE];
    /// a to the power b; not for `u32`. For `i32`, any negative power is 0.
    Pow "POWER" "pow" [(312, 1), (325, 1), (32, 1), NONE, NONE];
    /// The angle of the point (b, a); floats only.
    Atan2 "ATAN2" "atan2" [(272, 2), (578, 4), NONE, NONE, NONE];
    /// a = b; also for bool and 16-bit integers.
    Eq "EQUAL" "eq" [(14, 4), (9, 4), (22, 4), (22, 4), (6, 4)];
    /// a ≠ b; also for bool and 16-bit integers.
    Ne "NOT_EQUAL" "ne" [(20, 4), (11, 4), (22, 4), (22, 4), (5, 4)];
    /// a < b; also for bool.
    Lt "LESS_THAN" "lt" [(14, 4), (9, 4), (22, 4), (22, 4), (28, 4)];
    /// a ≤ b; also for bool.
    Le "LESS_THAN_EQUAL" "le" [(14, 4), (9, 4), (26, 4), (26, 4), (28, 4)];
    /// a > b; also for bool.
    Gt "GREATER_THAN" "gt" [(14, 4), (9, 4), (22, 4), (22, 4), (31, 4)];
    /// a ≥ b; also for bool.
    Ge "GREATER_THAN_EQUAL" "ge" [(14, 4), (9, 4), (26, 4), (26, 4), (28, 4)];
    /// a << b; integers only.
    ShiftLeft "SHIFT_LEFT" "shift_left" [NONE, NONE, (7, 1), (7, 1), NONE];
    /// a >> b, filling with zeros; integers only.
    ShiftRightLogical "SHIFT_RIGHT" "shift_right_logical" [NONE, NONE, (7, 1), (7, 1), NONE];
    /// a >> b, filling with the sign; `i32` only.
    ShiftRightArithmetic "SHIFT_RIGHT_SIGN_EXTEND" "shift_right_arithmetic" [NONE, NONE, (7, 1), NONE, NONE];
    /// The bits that both have; integers only.
    BitwiseAnd "BITWISE_AND" "bitwise_and" [NONE, NONE, (7, 1), (7, 1), NONE];
    /// The bits that either has; integers only.
    BitwiseOr "BITWISE_OR" "bitwise_or" [NONE, NONE, (7, 1), (7, 1), NONE];
    /// The bits that just one has; integers only.
    BitwiseXor "BITWISE_XOR" "bitwise_xor" [NONE, NONE, (7, 1), (7, 1), NONE];
    /// Whether both are true; bool only.
    LogicalAnd "LOGICAL_AND" "logical_and" [NONE, NONE, NONE, NONE, (5, 4)];
    /// Whether either is true; bool only.
    LogicalOr "LOGICAL_OR" "logical_or" [NONE, NONE, NONE, NONE, (5, 4)];
}

impl BinaryOp {
    #[doc(hidden)]
    pub fn compares(self) -> bool {
        matches!(
            self,
            Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge
        )
    }
}

#[doc(hidden)]
pub fn equation(op: BinaryOp, a: TensorType, b: TensorType, in_place: bool) -> Checked<Equation> {
    use BinaryOp::*;
    require!(
        a == b,
        "the operands are {a} and {b} on each tile; the vertex neither converts nor broadcasts"
    );
    let arguments = format!("<{PREFIX}{},{}>", op.name(), c_name(a.dtype));
    if in_place {
        let shifts = matches!(op, ShiftLeft | ShiftRightLogical | ShiftRightArithmetic);
        require!(!op.compares() && !shifts, "{op:?} has no in-place form");
        let equation = Equation::new(format!("popops::BinaryOp1DInPlace{arguments}"));
        return Ok(equation
            .label(&format!("{}_inplace", op.label()))
            .in_out("in1Out", a)
            .input("in2", b));
    }
    let out = if op.compares() {
        a.with_dtype(DataType::Bool)
    } else {
        a.clone()
    };
    let equation = Equation::new(format!("popops::BinaryOp1D{arguments}")).label(op.label());
    Ok(equation.input("in1", a).input("in2", b).output("out", out))
}

/// Something to do with an operation's function, which is compiled into it.
pub(super) trait BinaryLoop {
    type Made;

    fn of<T: Stored>(
        self,
        f: impl Fn(T::Wide, T::Wide) -> T::Wide + Send + Sync + 'static,
    ) -> Checked<Self::Made>;

    fn of_comparison<T: Stored>(
        self,
        f: impl Fn(T::Wide, T::Wide) -> Bool + Send + Sync + 'static,
    ) -> Checked<Self::Made>;
}

/// What a maximum or a minimum makes of NaN.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nan {
    PassedOver,
    PassedOn,
}

impl BinaryOp {
    /// Hands the operation's function on this type to a loop.
    #[inline(always)]
    #[expect(
        clippy::redundant_closure,
        reason = "only a closure can be made to inline, and so to vectorise"
    )]
    pub(super) fn with_function<L: BinaryLoop>(
        self,
        dtype: DataType,
        nan: Nan,
        each: L,
    ) -> Checked<L::Made> {
        use BinaryOp::*;
        macro_rules! function {
            ([$($type:ty),*], $f:expr) => { for_type!(dtype, T in [$($type),*] => each.of::<T>($f)) };
            ($f:expr) => { function!([f32, f16, i32, u32], $f) };
        }
        macro_rules! comparison {
            ($operator:tt $(, $more:ty)*) => {
                for_type!(dtype, T in [f32, f16, i32, u32, Bool $(, $more)*] => {
                    each.of_comparison::<T>(|a, b| (a $operator b).into())
                })
            };
        }
        match self {
            Add => function!(Arithmetic::plus),
            Sub => function!(Arithmetic::minus),
            Mul => function!(Arithmetic::times),
            Div => function!(Arithmetic::over),
            Rem => function!(Arithmetic::remainder),
            Max if nan == Nan::PassedOn => function!(Arithmetic::larger_or_nan),
            Min if nan == Nan::PassedOn => function!(Arithmetic::smaller_or_nan),
            Max => function!(Arithmetic::larger),
            Min => function!(Arithmetic::smaller),
            Pow if dtype == DataType::Int32 => {
                function!([i32], |base, power| u32::try_from(power)
                    .map_or(0, |power| base.wrapping_pow(power)))
            }
            Pow => function!(
                [f32, f16],
                #[inline(always)]
                |a, b| elementary::pow(a, b)
            ),
            Atan2 => function!(
                [f32, f16],
                #[inline(always)]
                |a, b| elementary::atan2(a, b)
            ),
            Eq => comparison!(==, i16, u16),
            Ne => comparison!(!=, i16, u16),
            Lt => comparison!(<),
            Le => comparison!(<=),
            Gt => comparison!(>),
            Ge => comparison!(>=),
            ShiftLeft => function!([i32, u32], |a, b| a.unbounded_shl(bits(b))),
            ShiftRightLogical => function!([i32, u32], |a, b| bytemuck::cast(
                bits(a).unbounded_shr(bits(b))
            )),
            ShiftRightArithmetic => function!([i32], |a, b| a.unbounded_shr(bits(b))),
            BitwiseAnd => function!([i32, u32], |a, b| a & b),
            BitwiseOr => function!([i32, u32], |a, b| a | b),
            BitwiseXor => function!([i32, u32], |a, b| a ^ b),
            LogicalAnd => function!([Bool], |a, b| (bool::from(a) & bool::from(b)).into()),
            LogicalOr => function!([Bool], |a, b| (bool::from(a) | bool::from(b)).into()),
        }
    }
}

/// The loop of the vertex, over the fields of this signature.
struct OverFields<'a, 's> {
    signature: &'a mut Signature<'s>,
    form: Form,
}

impl BinaryLoop for OverFields<'_, '_> {
    type Made = Kernel;

    fn of<T: Stored>(
        self,
        f: impl Fn(T::Wide, T::Wide) -> T::Wide + Send + Sync + 'static,
    ) -> Checked<Kernel> {
        kernel::<T>(self.signature, self.form, f)
    }

    fn of_comparison<T: Stored>(
        self,
        f: impl Fn(T::Wide, T::Wide) -> Bool + Send + Sync + 'static,
    ) -> Checked<Kernel> {
        into_output::<T, Bool>(self.signature, self.form, f)
    }
}

fn bind(signature: &mut Signature, form: Form) -> Checked<Kernel> {
    use BinaryOp::*;
    let in_place = form == Form::InPlace;
    let nan = match form {
        Form::Broadcast { .. } => Nan::PassedOn,
        Form::Plain | Form::InPlace => Nan::PassedOver,
    };
    let [op, dtype] = signature.template()?;
    let op = named(op, PREFIX, BinaryOp::ALL, BinaryOp::name)?;
    let dtype = parse_type(dtype)?;
    require!(
        !(in_place && op.compares()),
        "an in-place comparison is not modelled"
    );
    let kernel = op.with_function(dtype, nan, OverFields { signature, form })?;
    signature.align(&["in1", "in2", "out", "in1Out"]);
    let kernel = kernel.writing_everything();
    if let Form::Broadcast { repeats, .. } = form {
        let short = signature.shape("in2")?.iter().product();
        return Ok(kernel.with_cost(assumed(broadcast_cycles(op, dtype, short, repeats))));
    }
    let cycles = cycles(
        op,
        dtype,
        signature.shape("in2")?.iter().product(),
        in_place,
    );
    Ok(match (op, dtype) {
        (Add, DataType::Float32) if !in_place => kernel.with_cost(fitted(cycles)),
        (_, DataType::Int16 | DataType::Uint16) => kernel.with_cost(assumed(cycles)),
        // One instruction each, so they are costed as an integer sum, or as `Ne` of bools.
        (BitwiseAnd | BitwiseOr | BitwiseXor | LogicalAnd | LogicalOr, _) => {
            kernel.with_cost(assumed(cycles))
        }
        _ => kernel.with_cost(vendor(cycles)),
    })
}

#[inline(always)]
fn bits(word: impl Element) -> u32 {
    bytemuck::cast(word)
}

fn kernel<T: Stored>(
    signature: &mut Signature,
    form: Form,
    f: impl Fn(T::Wide, T::Wide) -> T::Wide + Send + Sync + 'static,
) -> Checked<Kernel> {
    if form != Form::InPlace {
        return into_output::<T, T>(signature, form, f);
    }
    let a = signature.in_out::<T>("in1Out", None)?;
    let b = signature.input::<T>("in2", a.len())?;
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            update(
                fields.mode,
                fields.write(a)?,
                [fields.read(b)?],
                #[inline(always)]
                |a, [b]| f(a, b),
            );
            Ok(())
        },
    ))
}

fn into_output<T: Stored, U: Stored>(
    signature: &mut Signature,
    form: Form,
    f: impl Fn(T::Wide, T::Wide) -> U::Wide + Send + Sync + 'static,
) -> Checked<Kernel> {
    let (repeats, is_swapped) = match form {
        Form::Broadcast {
            repeats,
            is_swapped,
        } => (repeats, is_swapped),
        _ => (Repeats::ONCE, false),
    };
    let long = signature.input::<T>("in1", None)?;
    let short = signature.input::<T>("in2", long.len() / repeats.length(1).max(1))?;
    require!(
        repeats.length(short.len()) == long.len(),
        "the repeats of `in2` do not make the {} elements of `in1`",
        long.len()
    );
    let out = signature.output::<U>("out", long.len())?;
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            let mut operands = [fields.read(long)?, fields.read(short)?];
            let mut repeated;
            if repeats != Repeats::ONCE {
                repeated = WorkSpace::new(long.len());
                repeats.fill(&mut repeated, operands[1]);
                operands[1] = &repeated;
            }
            if is_swapped {
                operands.reverse();
            }
            zip(
                fields.mode,
                operands,
                fields.write(out)?,
                #[inline(always)]
                |[a, b]| f(a, b),
            );
            Ok(())
        },
    ))
}

/// The plain form's loop, restarted for each run. To pass NaN on takes a comparison and a mask more.
fn broadcast_cycles(op: BinaryOp, dtype: DataType, short: usize, repeats: Repeats) -> usize {
    let elements = repeats.length(short);
    let nan_slots = match (op, dtype) {
        (BinaryOp::Max | BinaryOp::Min, DataType::Float32) => 2 * per_worker(elements).div_ceil(2),
        (BinaryOp::Max | BinaryOp::Min, DataType::Float16) => 2 * per_worker(elements).div_ceil(4),
        _ => 0,
    };
    cycles(op, dtype, elements, false) + SLOT * (repeats.restart_slots(short) + nan_slots)
}

/// The slots of a worker whose share is this many elements.
pub(super) fn loop_slots(op: BinaryOp, dtype: DataType, share: usize, in_place: bool) -> usize {
    let [single, half, signed, unsigned, boolean] = op.loops();
    let (slots, width) = match (op, dtype) {
        (BinaryOp::Max | BinaryOp::Min, DataType::Float32) if in_place => (4, 2),
        (BinaryOp::Div, DataType::Uint32) if in_place => (264, 1),
        (BinaryOp::Pow, DataType::Int32) if in_place => (34, 1),
        (_, DataType::Float32) => single,
        (_, DataType::Float16) => half,
        (_, DataType::Uint32) => unsigned,
        (_, DataType::Bool) => boolean,
        _ => signed,
    };
    slots * share.div_ceil(width)
}

fn cycles(op: BinaryOp, dtype: DataType, elements: usize, in_place: bool) -> usize {
    let setup = match dtype {
        _ if in_place => 58,
        DataType::Float32 => 29,
        _ => 26,
    };
    LAUNCH + 11 + SLOT * (setup + loop_slots(op, dtype, per_worker(elements), in_place))
}
