//! An equation on its own: its JSON, and the rules that hold whatever its vertex.

use quartile_core::wire::{IoType, TensorSlice, TileMapEquation};

use super::source::{Sizes, Source};
use super::wire::{self, json_of, to_wire};
use crate::error::ensure;
use crate::{Equation, Field, Registry, Rows};
use crate::{Error, Result, TensorType, limits};

/// The most rows that a built equation may have in one field. No tile holds as many elements.
const MAX_ROWS: usize = 1 << 20;

impl Equation {
    /// Reads TessellateIPU's JSON for an equation, and passes over its tiles.
    pub fn from_json(json: &str) -> Result<Self> {
        let source = Source::new(json.as_bytes())?;
        source.read::<TileMapEquation, _>(source.text(), &mut Sizes::default(), |read| {
            wire::owned(&read)
        })
    }

    /// TessellateIPU's JSON for the equation, with no tiles.
    pub fn to_json(&self) -> Result<String> {
        check(self)?;
        wire::borrowed(self, &[], |equation| json_of(equation))?
    }

    /// Fails if a program with these vertices would refuse the equation. If one could plan it but not run it, this
    /// returns the reason.
    pub fn check(&self, vertices: &Registry) -> Result<Option<String>> {
        check(self)?;
        let bound = vertices.bind(self)?;
        Ok((bound.kernel.is_none() && !self.vertex.is_empty()).then(|| bound.warnings.concat()))
    }
}

pub fn check(equation: &Equation) -> Result<()> {
    let Equation {
        inputs, outputs, ..
    } = equation;
    let has_scratch = equation.scratch.elements() > 0;
    let count = equation.fields().count() + usize::from(has_scratch);
    ensure!(
        count <= limits::FIELDS,
        "the equation has {count} fields; the limit is {}",
        limits::FIELDS
    );
    for (fields, wrong) in [(inputs, IoType::Out), (outputs, IoType::In)] {
        for field in fields {
            check_field(field, wrong)
                .map_err(|error| error.within(format!("field `{}`", field.name)))?;
        }
    }
    equation
        .scratch
        .check()
        .and_then(|()| to_wire(&equation.scratch))
        .map_err(|error| error.within("the scratch space"))?;
    for (name, value) in &equation.floats {
        ensure!(
            value.is_finite(),
            "attribute `{name}` is {value}, which JSON would hold as null"
        );
    }
    if equation.vertex.is_empty() {
        return check_reinterpretation(equation);
    }
    let mut names: Vec<&str> = equation
        .fields()
        .map(|field| &*field.name)
        .chain(has_scratch.then_some(&*equation.scratch_name))
        .collect();
    names.sort_unstable();
    if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(Error::invalid(format!(
            "two fields are named `{}`",
            pair[0]
        )));
    }
    for (fields, others) in [(inputs, outputs), (outputs, inputs)] {
        for (index, field) in fields
            .iter()
            .enumerate()
            .filter(|(_, field)| field.io == IoType::InOut)
        {
            let is_twin = |other: &Field| {
                other.io == field.io
                    && other.name == field.name
                    && other.ty == field.ty
                    && other.slices().eq(field.slices())
            };
            let leads = fields[..index]
                .iter()
                .all(|field| field.io == IoType::InOut);
            ensure!(
                leads && others.get(index).is_some_and(is_twin),
                "InOut field `{}` must be the same, {}, and come first in both lists",
                field.name,
                field.ty
            );
        }
    }
    Ok(())
}

fn check_field(field: &Field, wrong_io: IoType) -> Result<()> {
    let Field { ty, io, .. } = field;
    ty.check()?;
    to_wire(ty)?;
    ensure!(*io != wrong_io, "an {io:?} field is in the wrong list");
    ensure!(
        !field.is_scalar || ty.elements() == 1,
        "`is_scalar` needs one element, not {ty}"
    );
    if let Some(bytes) = &field.constant {
        ensure!(*io == IoType::In, "only an In field can have constant data");
        ensure!(
            bytes.len() == ty.bytes(),
            "{ty} takes {} bytes, but the constant has {}",
            ty.bytes(),
            bytes.len()
        );
    }
    match &field.rows {
        Rows::Even(width) => {
            ensure!(
                ty.elements().checked_div(*width) <= Some(MAX_ROWS),
                "{ty} has more than {MAX_ROWS} rows"
            )
        }
        Rows::Listed(slices) => {
            for TensorSlice { begin, end } in slices {
                ensure!(
                    begin <= end && *end <= ty.elements() as u64,
                    "`slices2d` has {begin}..{end}, which is outside {ty}"
                );
            }
        }
    }
    Ok(())
}

fn check_reinterpretation(equation: &Equation) -> Result<()> {
    let (inputs, outputs) = (equation.inputs.len(), equation.outputs.len());
    ensure!(
        inputs == outputs,
        "with no vertex, each input is an output, but there are {inputs} and {outputs}"
    );
    ensure!(
        equation.ints.is_empty() && equation.floats.is_empty(),
        "with no vertex, attributes are not modelled"
    );
    for (input, output) in equation.inputs.iter().zip(&equation.outputs) {
        ensure!(
            input.ty.bytes() == output.ty.bytes(),
            "cannot read field `{}`, {}, as {}",
            input.name,
            input.ty,
            output.ty
        );
    }
    Ok(())
}

/// A tile constant can be of the same types as a field.
pub fn check_tile_constant(ty: &TensorType) -> Result<()> {
    to_wire(ty).map(drop)
}
