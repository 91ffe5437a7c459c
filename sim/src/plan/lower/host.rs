//! The rows on the host: inputs, constants, values that are brought back from tiles, and the results of
//! host steps.

use super::chip::Chip;
use crate::host::element_size;
use crate::plan::actions::{Action, HostCall, Store};
use crate::plan::error::Planned;
use crate::plan::geometry::span::Span;
use crate::plan::geometry::view::View;
use crate::plan::rows::{Content, HOST, Owner, RowId};
use crate::plan::value::Value;
use crate::program::{HostStep, Program, Step, ValueId};
use crate::{HostTensor, TensorType};

/// A row that lasts for the whole run.
pub(super) fn new_row(
    chip: &mut Chip,
    id: ValueId,
    content: Content,
    bytes: usize,
) -> Planned<RowId> {
    let row = chip
        .memory
        .allocate(Owner::Value(id), content, bytes, &[HOST])?;
    Ok(row.places.first_row())
}

/// The value that fills a row.
pub(super) fn value_in(row: RowId, ty: &TensorType) -> Value {
    Value::new(
        View::of_row(row, ty.elements(), element_size(ty.dtype)),
        None,
    )
}

pub(super) fn constant(chip: &mut Chip, id: ValueId, data: &HostTensor) -> Planned<Value> {
    let content = Content::Constant(chip.constants.intern(data.bytes()));
    let row = new_row(chip, id, content, data.bytes().len())?;
    Ok(value_in(row, data.tensor_type()))
}

/// A whole view, ready for the host to read.
#[derive(Default)]
pub(super) struct Collected {
    pub spans: Vec<Span>,
    pub bytes_from_tiles: u64,
}

/// The spans of a whole view of this many elements, of `size` bytes.
pub(super) fn spans(
    chip: &mut Chip,
    view: &View,
    elements: usize,
    size: usize,
) -> Planned<Vec<Span>> {
    if elements == 0 {
        return Ok(Vec::new());
    }
    Ok(chip.split(view, 1, elements, size)?.spans(0).to_vec())
}

pub(super) fn collect(
    chip: &mut Chip,
    view: &View,
    elements: usize,
    size: usize,
) -> Planned<Collected> {
    chip.await_view(view);
    let spans = spans(chip, view, elements, size)?;
    let on_tiles = spans
        .iter()
        .filter(|span| chip.rows()[span.row].tile != HOST);
    let patterns = on_tiles.map(|&span| chip.patterns.get(span));
    let bytes_from_tiles = patterns
        .map(|pattern| (pattern.run * pattern.runs()) as u64)
        .sum();
    Ok(Collected {
        spans,
        bytes_from_tiles,
    })
}

/// Fills a row on the host from a view with elements of `size` bytes.
pub(super) fn store(chip: &mut Chip, view: &View, size: usize, row: RowId) -> Planned<()> {
    let elements = chip.rows().buffer(row).bytes as usize / size;
    let Collected {
        spans,
        bytes_from_tiles,
    } = collect(chip, view, elements, size)?;
    chip.actions.push(Action::Store(Store {
        step: chip.step,
        spans,
        row,
        bytes_from_tiles,
        is_peek: false,
    }));
    Ok(())
}

/// Copies a value into a new row on the host.
pub(super) fn save(chip: &mut Chip, value: &Value, id: ValueId, ty: &TensorType) -> Planned<RowId> {
    let row = new_row(chip, id, Content::Blank, ty.bytes())?;
    store(chip, &*value.view()?, element_size(ty.dtype), row)?;
    Ok(row)
}

pub(super) fn call(
    chip: &mut Chip,
    program: &Program,
    step: &Step,
    host: &HostStep,
    operands: &[Value],
) -> Planned<Vec<Value>> {
    let mut call = HostCall {
        step: step.id,
        function: host.function.clone().ok(),
        operands: Vec::new(),
        results: Vec::new(),
        bytes_from_tiles: 0,
    };
    for (&id, operand) in step.inputs.iter().zip(operands) {
        let ty = program.ty(id);
        let collected = collect(
            chip,
            &*operand.view()?,
            ty.elements(),
            element_size(ty.dtype),
        )?;
        call.operands.push((id, collected.spans));
        call.bytes_from_tiles = call
            .bytes_from_tiles
            .saturating_add(collected.bytes_from_tiles);
    }
    let mut results = Vec::new();
    for &id in &step.outputs {
        let row = new_row(chip, id, Content::Blank, program.ty(id).bytes())?;
        call.results.push((id, row));
        results.push(value_in(row, program.ty(id)));
    }
    chip.actions.push(Action::HostCall(call));
    Ok(results)
}
