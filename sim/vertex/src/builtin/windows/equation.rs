//! A [`Sweep`] as an equation. The name holds the method, and attributes hold the lengths.

use super::super::arrays::fold::{Reducer, with_reducer};
use super::super::lanes::widened;
use super::super::panels::{FP8_NAME, Form, METADATA, decoded};
use super::super::prelude::*;
use super::taps::Taps;
use super::unit::OnUnit;
use super::{Axis, Limits, Method, Sweep, direct, pool};
use crate::{Fields, In, Out};

const LIMITS_EACH_AXIS: usize = size_of::<Limits>() / size_of::<u32>();
/// This keeps every count of cycles within 64 bits, and is far beyond what fits on a tile.
const MOST_TERMS: usize = 1 << 48;

impl Sweep {
    /// Its operands are the input, any weights or choices, the [`Limits`] of each axis, and for fp8 the metadata of the
    /// input and of the weights.
    pub fn equation(&self) -> Checked<Equation> {
        let method = self.method;
        let (operand, operand_name) = match method.takes_fp8() {
            true => (DataType::Uint8, FP8_NAME),
            false => (method.operand_type(), c_name(method.operand_type())),
        };
        let partial = c_name(method.result_type());
        let (name, label) = match method {
            Method::Unit(_) => (
                format!("Convolution<unit,{operand_name},{partial}>"),
                "convolution",
            ),
            Method::Direct { .. } => (
                format!("Convolution<direct,{operand_name},{partial}>"),
                "direct_convolution",
            ),
            Method::Fold(reducer, _) => (
                format!("Pool<fold,{},{operand_name}>", reducer.name()),
                "pool",
            ),
            Method::Choose(reducer, _) => (
                format!("Pool<choose,{},{operand_name}>", reducer.name()),
                "pool_choice",
            ),
            Method::Route(_) => (format!("Pool<route,sum,{operand_name}>"), "pool_gradient"),
        };
        let flat = |dtype, elements| TensorType::new(dtype, &[elements]);
        let mut equation = Equation::new(format!("quartile::{name}"))
            .label(label)
            .input("in", flat(operand, self.input_elements()));
        if method.has_weights() {
            equation = equation.input("weights", flat(operand, self.weight_elements()));
        } else if let Method::Route(_) = method {
            equation = equation.input("choices", flat(DataType::Int32, self.input_elements()));
        }
        equation = equation.input(
            "limits",
            flat(DataType::Uint32, LIMITS_EACH_AXIS * self.axes.len()),
        );
        for name in METADATA.into_iter().filter(|_| method.takes_fp8()) {
            equation = equation.input(name, flat(DataType::Uint8, 1));
        }
        for (name, count) in self.attributes() {
            equation = equation.int(&name, attribute(count)?);
        }
        Ok(equation.output("out", flat(method.result_type(), self.result_elements())))
    }

    fn attributes(&self) -> Vec<(String, usize)> {
        let mut attributes = vec![("groups".into(), self.groups)];
        if self.method.has_weights() {
            attributes.extend([
                ("inputs".into(), self.inputs),
                ("outputs".into(), self.outputs),
            ]);
        }
        for (number, axis) in self.axes.iter().enumerate() {
            let Axis {
                length,
                outputs,
                taps,
                stride,
                dilation,
                spacing,
                before,
            } = *axis;
            let counts = [
                ("length", length),
                ("outputs", outputs),
                ("taps", taps),
                ("stride", stride),
                ("dilation", dilation),
                ("spacing", spacing),
                ("before", before),
            ];
            attributes.extend(counts.map(|(stem, count)| (format!("{stem}{number}"), count)));
        }
        attributes
    }

    fn read(signature: &mut Signature, method: Method) -> Checked<Self> {
        let count = signature.shape("limits")?.iter().product::<usize>() / LIMITS_EACH_AXIS;
        require!(
            count <= Self::MOST_AXES,
            "there are more than {} axes",
            Self::MOST_AXES
        );
        let axes = (0..count)
            .map(|number| read_axis(signature, number))
            .collect::<Checked<_>>()?;
        let mut channels = |name| {
            if method.has_weights() {
                positive(signature, name)
            } else {
                Ok(1)
            }
        };
        let (inputs, outputs) = (channels("inputs")?, channels("outputs")?);
        require!(
            inputs.is_multiple_of(method.input_block(inputs))
                && outputs.is_multiple_of(method.output_block()),
            "the channels are not whole blocks"
        );
        let sweep = Self {
            method,
            axes,
            groups: positive(signature, "groups")?,
            inputs,
            outputs,
        };
        require!(
            sweep.weight_elements().saturating_mul(sweep.positions()) <= MOST_TERMS,
            "the windows have more than 2^48 terms"
        );
        Ok(sweep)
    }
}

fn positive(signature: &mut Signature, name: &str) -> Checked<usize> {
    let count = signature.count(name)?;
    require!(count > 0, "attribute `{name}` is 0");
    Ok(count)
}

fn read_axis(signature: &mut Signature, number: usize) -> Checked<Axis> {
    let before = signature.count(&format!("before{number}"))?;
    let mut read = |stem: &str| positive(signature, &format!("{stem}{number}"));
    Ok(Axis {
        length: read("length")?,
        outputs: read("outputs")?,
        taps: read("taps")?,
        stride: read("stride")?,
        dilation: read("dilation")?,
        spacing: read("spacing")?,
        before,
    })
}

/// The fields that every method has.
struct Handles<A, B> {
    sweep: Sweep,
    x: In<A>,
    limits: In<u32>,
    out: Out<B>,
}

impl<A: Element, B: Element> Handles<A, B> {
    fn bind(signature: &mut Signature, sweep: &Sweep) -> Checked<Self> {
        Ok(Self {
            sweep: sweep.clone(),
            x: signature.input("in", sweep.input_elements())?,
            limits: signature.input("limits", LIMITS_EACH_AXIS * sweep.axes.len())?,
            out: signature.output("out", sweep.result_elements())?,
        })
    }

    #[inline(always)]
    fn taps<'a>(&'a self, fields: &Fields<'a>) -> Checked<Taps<'a>> {
        Ok(Taps::new(
            &self.sweep.axes,
            bytemuck::cast_slice(fields.read(self.limits)?),
        ))
    }
}

pub(super) fn bind_convolution(signature: &mut Signature) -> Checked<Kernel> {
    let [method, operand, partial] = signature.template()?;
    let operand = if operand == FP8_NAME {
        Form::FP8.operand
    } else {
        parse_type(operand)?
    };
    let partial = parse_type(partial)?;
    let method = match method {
        "unit" => Method::Unit(Form::new(operand, partial)?),
        "direct" => Method::Direct { operand, partial },
        _ => {
            return Err(VertexError::new(format!(
                "the method is `{method}`, not `unit` or `direct`"
            )));
        }
    };
    let sweep = Sweep::read(signature, method)?;
    let kernel = match (method, operand) {
        (Method::Unit(form), _) if form.takes_fp8() => on_fp8_unit(signature, &sweep),
        (Method::Unit(form), DataType::Float32) => on_unit::<f32, f32>(signature, &sweep, form),
        (Method::Unit(form), _) => {
            for_type!(partial, B in [f16, f32] => on_unit::<f16, B>(signature, &sweep, form))
        }
        (_, DataType::Float16) => {
            for_type!(partial, B in [f16, f32] => directly::<f16, B>(signature, &sweep))
        }
        _ => for_type!(partial, T in [f32, i32, u32] => directly::<T, T>(signature, &sweep)),
    }?;
    signature.align(&["weights"]);
    if let Method::Unit(_) = method {
        signature.interleave(&["out"]);
    }
    let flops = 2 * sweep.weight_elements() * sweep.reached();
    let is_float = !matches!(operand, DataType::Int32 | DataType::Uint32);
    let kernel = if is_float {
        kernel.with_flops(flops as u64, operand)
    } else {
        kernel
    };
    Ok(finished(signature, kernel, sweep))
}

fn finished(signature: &mut Signature, kernel: Kernel, sweep: Sweep) -> Kernel {
    signature.align(&["in", "out"]);
    kernel
        .writing_everything()
        .with_cost(move |device| sweep.cost(device))
}

fn on_unit<A: Stored<Wide = f32>, B: Stored<Wide = f32>>(
    signature: &mut Signature,
    sweep: &Sweep,
    form: Form,
) -> Checked<Kernel> {
    let handles = Handles::<A, B>::bind(signature, sweep)?;
    let weights = signature.input::<A>("weights", sweep.weight_elements())?;
    let unit = OnUnit::new(sweep, form);
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            let (x, weights) = (
                widened(fields.read(handles.x)?, fields.mode),
                widened(fields.read(weights)?, fields.mode),
            );
            unit.run(
                &x,
                &weights,
                &mut handles.taps(fields)?,
                fields.write(handles.out)?,
                fields.mode,
            );
            Ok(())
        },
    ))
}

fn on_fp8_unit(signature: &mut Signature, sweep: &Sweep) -> Checked<Kernel> {
    let handles = Handles::<u8, f16>::bind(signature, sweep)?;
    let codes = [
        handles.x,
        signature.input("weights", sweep.weight_elements())?,
    ];
    let metadata = [
        signature.input::<u8>(METADATA[0], 1)?,
        signature.input(METADATA[1], 1)?,
    ];
    signature.needs_fp8_unit();
    let unit = OnUnit::new(sweep, Form::FP8);
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            let side =
                |side: usize| decoded(fields.read(codes[side])?, fields.read(metadata[side])?[0]);
            let (x, weights) = (side(0)?, side(1)?);
            unit.run(
                &x,
                &weights,
                &mut handles.taps(fields)?,
                fields.write(handles.out)?,
                fields.mode,
            );
            Ok(())
        },
    ))
}

fn directly<A: Stored, B: Stored<Wide = A::Wide>>(
    signature: &mut Signature,
    sweep: &Sweep,
) -> Checked<Kernel>
where
    A::Wide: Arithmetic,
{
    let handles = Handles::<A, B>::bind(signature, sweep)?;
    let weights = signature.input::<A>("weights", sweep.weight_elements())?;
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            let (x, weights) = (
                widened(fields.read(handles.x)?, fields.mode),
                widened(fields.read(weights)?, fields.mode),
            );
            direct::run(
                &handles.sweep,
                [&x, &weights],
                &mut handles.taps(fields)?,
                fields.write(handles.out)?,
                fields.mode,
            );
            Ok(())
        },
    ))
}

pub(super) fn bind_pool(signature: &mut Signature) -> Checked<Kernel> {
    let [method, reducer, dtype] = signature.template()?;
    let (reducer, dtype) = (
        named(reducer, "", Reducer::ALL, Reducer::name)?,
        parse_type(dtype)?,
    );
    let method = match (method, reducer) {
        ("fold", _) => Method::Fold(reducer, dtype),
        ("choose", Reducer::Max | Reducer::Min) => Method::Choose(reducer, dtype),
        ("route", Reducer::Sum) => Method::Route(dtype),
        _ => {
            return Err(VertexError::new(format!(
                "there is no method `{method}` with `{}`",
                reducer.name()
            )));
        }
    };
    let sweep = Sweep::read(signature, method)?;
    let kernel = for_type!(dtype, T in [f32, f16, i32, u32] => match method {
        Method::Choose(..) => choosing::<T>(signature, &sweep, reducer),
        Method::Route(_) => routing::<T>(signature, &sweep),
        _ => with_reducer!(reducer, <T as Stored>::Wide, |f, start| folding::<T>(signature, &sweep, start, f)),
    })?;
    Ok(finished(signature, kernel, sweep))
}

fn folding<T: Stored>(
    signature: &mut Signature,
    sweep: &Sweep,
    start: T::Wide,
    f: impl Fn(T::Wide, T::Wide) -> T::Wide + Send + Sync + 'static,
) -> Checked<Kernel> {
    let handles = Handles::<T, T>::bind(signature, sweep)?;
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            let x = widened(fields.read(handles.x)?, fields.mode);
            let totals = pool::fold(&handles.sweep, &x, &mut handles.taps(fields)?, start, &f);
            Stored::narrow_all(fields.write(handles.out)?, &totals, fields.mode);
            Ok(())
        },
    ))
}

fn choosing<T: Stored<Wide: Arithmetic>>(
    signature: &mut Signature,
    sweep: &Sweep,
    reducer: Reducer,
) -> Checked<Kernel> {
    let handles = Handles::<T, i32>::bind(signature, sweep)?;
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            let x = widened(fields.read(handles.x)?, fields.mode);
            pool::choose(
                &handles.sweep,
                reducer,
                &x,
                &mut handles.taps(fields)?,
                fields.write(handles.out)?,
            );
            Ok(())
        },
    ))
}

fn routing<T: Stored<Wide: Arithmetic>>(
    signature: &mut Signature,
    sweep: &Sweep,
) -> Checked<Kernel> {
    let handles = Handles::<T, T>::bind(signature, sweep)?;
    let choices = signature.input::<i32>("choices", sweep.input_elements())?;
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            let values = widened(fields.read(handles.x)?, fields.mode);
            let sums = pool::route(
                &handles.sweep,
                &values,
                fields.read(choices)?,
                &mut handles.taps(fields)?,
            );
            Stored::narrow_all(fields.write(handles.out)?, &sums, fields.mode);
            Ok(())
        },
    ))
}
