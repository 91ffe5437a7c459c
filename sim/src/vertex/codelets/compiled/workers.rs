//! The warnings of [`Checks::All`](crate::vertex::codelets::Checks::All), which come from running a call again.

use super::layout::{Layout, Placed};
use super::sandbox::{Sandbox, Start};
use super::unit::Unit;
use crate::text::counted;
use crate::vertex::Role;

/// The outcome of one call.
pub(super) struct Outcome {
    /// The memory of the sandbox from the call's words up.
    memory: Vec<u8>,
    /// For each field and each of its elements, a bit for each worker that was seen to write it.
    writers: Vec<Vec<u8>>,
}

fn elements(placed: &Placed) -> impl Iterator<Item = std::ops::Range<usize>> {
    let size = placed.field.element_bytes;
    placed
        .bytes
        .clone()
        .step_by(size)
        .map(move |start| start..start + size)
}

impl Outcome {
    pub fn of(sandbox: &mut Sandbox, layout: &Layout) -> Self {
        let watch = &sandbox.context().watch;
        let of_field = |placed| {
            elements(placed)
                .map(|bytes| watch.writers(layout, bytes))
                .collect()
        };
        Self {
            writers: layout.fields.iter().map(of_field).collect(),
            memory: sandbox.memory()[layout.call..layout.end].to_vec(),
        }
    }

    /// The indices of a field's elements that are not the same in another outcome.
    fn differences(&self, other: &Self, layout: &Layout, placed: &Placed) -> Vec<usize> {
        let differs = |bytes: &std::ops::Range<usize>| {
            let bytes = bytes.start - layout.call..bytes.end - layout.call;
            self.memory[bytes.clone()] != other.memory[bytes]
        };
        elements(placed)
            .enumerate()
            .filter(|(_, bytes)| differs(bytes))
            .map(|(index, _)| index)
            .collect()
    }
}

/// `again` makes the call anew from another start, and gives nothing if that fails.
pub(super) fn warnings(
    unit: &Unit,
    is_multi: bool,
    start: Start,
    first: &Outcome,
    mut again: impl FnMut(Start) -> Option<Outcome>,
) -> Vec<String> {
    let mut warnings = unwritten(start, first, &mut again);
    if is_multi {
        warnings.extend(shared_words(start.layout, first));
        // Workers that wait for one another may hang or go wrong in the other order, and do neither on the chip.
        if !unit.facts.has_volatile {
            let other = again(Start {
                is_ascending: true,
                ..start
            });
            warnings.extend(other.and_then(|other| order(start.layout, first, &other)));
        }
    }
    warnings
}

fn results(layout: &Layout) -> impl Iterator<Item = (usize, &Placed)> {
    layout
        .fields
        .iter()
        .enumerate()
        .filter(|(_, placed)| matches!(placed.field.role, Role::Out | Role::InOut))
}

/// An element of an output that was never written, or was read first, changes with what it held before.
fn unwritten(
    start: Start,
    first: &Outcome,
    again: &mut impl FnMut(Start) -> Option<Outcome>,
) -> Vec<String> {
    let layout = start.layout;
    let is_output = |placed: &Placed| placed.field.role == Role::Out;
    let changed = |(placed, bytes): (&Placed, &&[u8])| {
        let change = if is_output(placed) { 0x41 } else { 0 };
        bytes.iter().map(|byte| byte ^ change).collect()
    };
    let fields: Vec<Vec<u8>> = layout
        .fields
        .iter()
        .zip(start.fields)
        .map(changed)
        .collect();
    let fields: Vec<_> = fields.iter().map(Vec::as_slice).collect();
    let Some(other) = again(Start {
        fields: &fields,
        ..start
    }) else {
        return vec![
            "it fails if its outputs do not start as zeros, and on the chip they do not".into(),
        ];
    };
    let mut warnings = Vec::new();
    for (number, placed) in results(layout).filter(|(_, placed)| is_output(placed)) {
        let name = &placed.field.name;
        let differences = first.differences(&other, layout, placed);
        let (unwritten, read): (Vec<_>, _) = differences
            .into_iter()
            .partition(|&index| first.writers[number][index] == 0);
        if let Some(index) = unwritten.first() {
            let count = counted(unwritten.len(), "element");
            warnings.push(format!(
                "{count} of output `{name}` left unwritten, from index {index}"
            ));
        }
        if let Some(index) = read.first() {
            warnings.push(format!(
                "element {index} of `{name}` depends on what an output held before it was written"
            ));
        }
    }
    warnings
}

/// The chip stores less than a word by reading and writing all of it.
fn shared_words(layout: &Layout, outcome: &Outcome) -> Vec<String> {
    let mut warnings = Vec::new();
    let pair = |writers: u8| {
        format!(
            "workers {} and {}",
            writers.trailing_zeros(),
            writers.ilog2()
        )
    };
    for (number, Placed { field, .. }) in results(layout) {
        let name = &field.name;
        let writers = &outcome.writers[number];
        let in_a_word = 4 / field.element_bytes;
        let mut words = writers
            .chunks(in_a_word)
            .map(|word| word.iter().fold(0, |all, writers| all | writers))
            .enumerate();
        if let Some(index) = writers.iter().position(|writers| writers.count_ones() > 1) {
            warnings.push(format!(
                "{} both write element {index} of `{name}`",
                pair(writers[index])
            ));
        } else if let Some((word, writers)) = words.find(|(_, writers)| writers.count_ones() > 1) {
            let index = word * in_a_word;
            warnings.push(format!("{} both write the 32-bit word at element {index} of `{name}`, so the chip may lose a write", pair(writers)));
        }
    }
    warnings
}

fn order(layout: &Layout, first: &Outcome, other: &Outcome) -> Option<String> {
    results(layout).find_map(|(_, placed)| {
        let index = *first.differences(other, layout, placed).first()?;
        Some(format!(
            "element {index} of `{}` changes with the order of the workers",
            placed.field.name
        ))
    })
}
