//! The rows on the host: inputs, constants, values that are brought back from tiles, and the results of
//! host steps.

use super::chip::Chip;
use crate::host::element_size;
use crate::plan::actions::{Action, HostCall, Outside, Store};
use crate::plan::costs::FREE;
use crate::plan::error::Planned;
use crate::plan::geometry::span::Span;
use crate::plan::geometry::view::View;
use crate::plan::rows::{Content, HOST, Owner, Port, RowId};
use crate::plan::value::Value;
use crate::plan::{PlanErrorKind, links};
use crate::program::{Op, Program, Role, Step, ValueId};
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

fn is_streamed_whole(chip: &Chip, spans: &[Span]) -> bool {
    let rows = chip.rows();
    matches!(spans, &[span] if chip.patterns.get(span).runs() == 1 && rows.port(&rows[span.row]) == Port::StreamingMemory)
}

/// A step that is done outside the chip. Its results are in new rows there.
pub(super) fn call(
    chip: &mut Chip,
    program: &Program,
    step: &Step,
    operands: &[Value],
) -> Planned<Vec<Value>> {
    let (outside, cost, port) = match &*step.op {
        // The host's own time is not counted.
        Op::Host(host) => (
            Outside::Function(host.function.clone().ok()),
            FREE,
            Port::Host,
        ),
        Op::Link(link) => {
            let chips = link.routes.sources.len();
            if matches!(link.role, Role::Replica) && chips != program.chips {
                return Err(PlanErrorKind::Chips(format!(
                    "it is for {chips} chips, but the program is for {}",
                    program.chips
                )));
            }
            let part_bytes = match &link.role {
                Role::Replica => program.ty(step.inputs[0]).row().bytes(),
                Role::Receiver(ty) => ty.bytes(),
                Role::Sender | Role::Bystander => 0,
            };
            // A step that goes from one chip to another is charged to the one that must wait for its data.
            let cost = if step.outputs.is_empty() {
                FREE
            } else {
                links::cost(chip.device, &link.routes, part_bytes)
            };
            (
                Outside::Link {
                    routes: link.routes.clone(),
                    part_bytes,
                },
                cost,
                Port::Link,
            )
        }
        _ => (Outside::Rows, FREE, Port::StreamingMemory),
    };
    let mut call = HostCall::new(step.id, outside, cost);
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
    if matches!(call.outside, Outside::Rows) && !is_streamed_whole(chip, &call.operands[0].1) {
        return Err(PlanErrorKind::Chips(
            "its table is not one run of streaming memory".into(),
        ));
    }
    let mut results = Vec::new();
    for &id in &step.outputs {
        let row = new_row(chip, id, Content::Blank, program.ty(id).bytes())?;
        chip.memory.set_port(row, port);
        call.results.push((id, row));
        results.push(value_in(row, program.ty(id)));
    }
    chip.actions.push(Action::HostCall(call));
    Ok(results)
}
