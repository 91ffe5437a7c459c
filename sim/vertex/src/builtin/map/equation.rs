//! A [`Map`] as an equation. The name holds the expressions, and attributes hold the loops. One that is absent is 0.

use super::super::arrays::fold::Reducer;
use super::super::prelude::*;
use super::run::{Instance, Runner};
use super::{Access, Expression, Loop, Map, Reduction};
use crate::host::is_fp8;
use crate::{Cost, Origin, Role};

const LIMITS: &str = "limits";
const PEAK: &str = "peak";

/// An equation cannot hold fp8, so its codes are bytes there.
fn as_field(ty: &TensorType) -> TensorType {
    ty.with_dtype(if is_fp8(ty.dtype) {
        DataType::Uint8
    } else {
        ty.dtype
    })
}

impl Map {
    /// Its operands are the fields and then, if any axis is padded, the limits as `uint32`.
    pub fn equation(&self, label: &str) -> Checked<Equation> {
        let reducing = self
            .reduction
            .as_ref()
            .map(|Reduction { reducer, finish }| format!(" | {} | {finish}", reducer.name()));
        let mut equation = Equation::new(format!(
            "quartile::Map<{}{}>",
            self.body,
            reducing.unwrap_or_default()
        ))
        .label(label);
        for (number, field) in self.fields.iter().enumerate() {
            let add = if self.is_in_place && number == 0 {
                Equation::in_out
            } else {
                Equation::input
            };
            equation = add(equation, &format!("field{number}"), as_field(field));
        }
        if !self.padded_axes.is_empty() {
            equation = equation.input(
                LIMITS,
                TensorType::new(DataType::Uint32, &[self.padded_axes.len()]),
            );
        }
        if !self.is_in_place {
            equation = equation.output("out", as_field(&self.result_type()?));
        }
        if self.gives_peak {
            equation = equation.output(PEAK, TensorType::new(DataType::Float32, &[1]));
        }
        for (name, value) in self
            .attributes()
            .into_iter()
            .filter(|&(_, value)| value != 0)
        {
            let value = i32::try_from(value).map_err(|_| {
                VertexError::new(format!("{value} elements are too many for one tile"))
            })?;
            equation = equation.int(&name, value);
        }
        Ok(equation)
    }

    fn attributes(&self) -> Vec<(String, isize)> {
        let mut attributes = Vec::new();
        for (level, each) in self.loops.iter().enumerate() {
            attributes.push((format!("length{level}"), each.length as isize));
            attributes.push((format!("reduced{level}"), each.is_reduced.into()));
        }
        let mut add_strides = |stem: String, strides: &[isize]| {
            attributes.extend(
                strides
                    .iter()
                    .enumerate()
                    .map(|(level, &stride)| (format!("{stem}Stride{level}"), stride)),
            );
        };
        for (input, access) in self.inputs.iter().enumerate() {
            add_strides(format!("in{input}"), &access.strides);
        }
        for (axis, strides) in self.padded_axes.iter().enumerate() {
            add_strides(format!("limit{axis}"), strides);
        }
        for (input, access) in self.inputs.iter().enumerate() {
            attributes.push((format!("in{input}Field"), access.field as isize));
            attributes.push((format!("in{input}Offset"), access.offset as isize));
            attributes.push((
                format!("in{input}Partials"),
                access.partials.unwrap_or(0) as isize,
            ));
        }
        attributes
    }
}

fn parse_name(name: &str) -> Checked<(Expression, Option<Reduction>)> {
    let inner = name
        .split_once('<')
        .and_then(|(_, rest)| rest.strip_suffix('>'))
        .unwrap_or_default();
    match inner.split('|').map(str::trim).collect::<Vec<_>>()[..] {
        [body] => Ok((body.parse()?, None)),
        [body, reducer, finish] => {
            let reduction = Reduction {
                reducer: named(reducer, "", Reducer::ALL, Reducer::name)?,
                finish: finish.parse()?,
            };
            Ok((body.parse()?, Some(reduction)))
        }
        _ => Err(VertexError::new(
            "the name should hold an expression, or `body | reducer | finish`",
        )),
    }
}

fn has(signature: &Signature, attribute: &str) -> bool {
    signature.int_names().any(|name| name == attribute)
}

fn count_or_zero(signature: &mut Signature, name: &str) -> Checked<usize> {
    if has(signature, name) {
        signature.count(name)
    } else {
        Ok(0)
    }
}

fn read_strides(signature: &mut Signature, stem: &str, loops: usize) -> Checked<Vec<isize>> {
    let stride = |level| {
        let name = format!("{stem}Stride{level}");
        Ok(if has(signature, &name) {
            signature.int(&name)? as isize
        } else {
            0
        })
    };
    (0..loops).map(stride).collect()
}

fn read_loops(signature: &mut Signature) -> Checked<Vec<Loop>> {
    let mut loops = Vec::new();
    while loops.len() <= Map::MOST_LOOPS
        && let length @ 1.. = count_or_zero(signature, &format!("length{}", loops.len()))?
    {
        let is_reduced = count_or_zero(signature, &format!("reduced{}", loops.len()))? != 0;
        loops.push(Loop { length, is_reduced });
    }
    Ok(loops)
}

fn read(signature: &mut Signature) -> Checked<Map> {
    let (body, reduction) = parse_name(signature.name())?;
    let loops = read_loops(signature)?;
    let declared = signature.fields();
    let find = |name: &str| declared.iter().find(|field| field.name == name);
    let flat = |ty: &TensorType| ty.with_shape(&[ty.elements()]);
    let mut fields: Vec<_> = (0..)
        .map_while(|number| find(&format!("field{number}")))
        .map(|field| flat(field.tensor_type))
        .collect();

    let input_count = body
        .inputs()
        .map(|(input, _)| input.saturating_add(1))
        .max()
        .unwrap_or(0);
    require!(
        input_count <= Expression::MOST_TERMS,
        "the inputs must be numbered from 0"
    );
    let mut inputs = Vec::new();
    for input in 0..input_count {
        inputs.push(Access {
            field: count_or_zero(signature, &format!("in{input}Field"))?,
            offset: count_or_zero(signature, &format!("in{input}Offset"))?,
            strides: read_strides(signature, &format!("in{input}"), loops.len())?,
            partials: Some(count_or_zero(signature, &format!("in{input}Partials"))?)
                .filter(|&count| count > 0),
        });
    }
    for (input, dtype) in body.inputs().filter(|&(_, dtype)| is_fp8(dtype)) {
        if let Some(codes) = fields
            .get_mut(inputs[input].field)
            .filter(|field| field.dtype == DataType::Uint8)
        {
            codes.dtype = dtype;
        }
    }

    let axes = find(LIMITS).map_or(0, |limits| limits.tensor_type.elements());
    require!(axes <= crate::limits::FIELDS, "there are too many limits");
    let padded_axes = (0..axes)
        .map(|axis| read_strides(signature, &format!("limit{axis}"), loops.len()))
        .collect::<Checked<Vec<_>>>()?;
    require!(
        padded_axes.iter().flatten().all(|&stride| stride >= 0),
        "a limit's stride is negative"
    );
    let is_in_place = find("field0").is_some_and(|field| field.role == Role::InOut);
    Ok(Map {
        body,
        reduction,
        loops,
        fields,
        inputs,
        padded_axes,
        is_in_place,
        gives_peak: find(PEAK).is_some(),
    })
}

pub(super) fn bind(signature: &mut Signature) -> Checked<Kernel> {
    let map = read(signature)?;
    let runner = Runner::new(map.clone())?;
    let declared = signature.fields();
    let find = |name: &str| {
        let field = declared.iter().find(|field| field.name == name);
        field.ok_or_else(|| VertexError::new(format!("field `{name}` is missing")))
    };
    let out = find(if map.is_in_place { "field0" } else { "out" })?;
    let expected = as_field(&map.result_type()?);
    require!(
        *out.tensor_type == expected,
        "field `{}` should be {expected}, not {}",
        out.name,
        out.tensor_type
    );
    let out = signature.output_bytes(out)?;
    let mut handles = Vec::new();
    for number in 0..map.fields.len() {
        let is_overwritten = map.is_in_place && number == 0;
        handles.push(if is_overwritten {
            None
        } else {
            Some(signature.input_bytes(find(&format!("field{number}"))?)?)
        });
    }
    let limits = match map.padded_axes.len() {
        0 => None,
        axes => Some(signature.input::<u32>(LIMITS, axes)?),
    };
    let peak = map
        .gives_peak
        .then(|| signature.output::<f32>(PEAK, 1))
        .transpose()?;
    let vectors = declared
        .iter()
        .filter(|field| field.tensor_type.bytes() >= 8);
    signature.align(&vectors.map(|field| field.name).collect::<Vec<_>>());

    let kernel = Kernel::new(
        #[inline(always)]
        move |fields| {
            let mut read = [&[][..]; crate::limits::FIELDS];
            for (bytes, handle) in read.iter_mut().zip(&handles) {
                *bytes = handle.map_or(Ok(&[][..]), |handle| fields.read(handle))?;
            }
            let found = runner.run(Instance {
                fields: &read,
                limits: limits.map_or(Ok(&[][..]), |limits| fields.read(limits))?,
                result: fields.write(out)?,
                mode: fields.mode,
                cancel: &fields.signals.cancel,
            })?;
            if let Some(peak) = peak {
                fields.write(peak)?[0] = found;
            }
            Ok(())
        },
    );
    Ok(kernel
        .writing_everything()
        .with_cost(move |device| Cost::new(map.cycles(device) as u64, Origin::Assumed)))
}
