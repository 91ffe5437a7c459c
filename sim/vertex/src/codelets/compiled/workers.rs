//! The warnings of [`Checks::All`](crate::codelets::Checks::All), which come from running a call again.

use super::layout::{Layout, Placed};
use super::sandbox::{Sandbox, Start};
use super::unit::Unit;
use super::watch;
use crate::Role;
use crate::text::counted;

/// The outcome of one call.
pub(super) struct Outcome {
    /// The memory of the sandbox from the call's words up, with its [marks](watch).
    memory: Vec<u8>,
}

fn elements(placed: &Placed) -> impl Iterator<Item = std::ops::Range<usize>> {
    let size = placed.field.element_bytes;
    placed
        .bytes
        .clone()
        .step_by(size)
        .map(move |start| start..start + size)
}

fn any_of(writers: &[u8]) -> u8 {
    writers.iter().fold(0, |all, writers| all | writers)
}

impl Outcome {
    pub fn of(sandbox: &Sandbox, layout: &Layout) -> Self {
        Self {
            memory: sandbox.memory()[layout.call..watch::end(layout)].to_vec(),
        }
    }

    fn at(&self, layout: &Layout, bytes: std::ops::Range<usize>) -> &[u8] {
        &self.memory[bytes.start - layout.call..bytes.end - layout.call]
    }

    /// For each element of a field, a bit for each worker that was seen to write it.
    fn writers(&self, layout: &Layout, placed: &Placed) -> Vec<u8> {
        let marks = self.at(layout, watch::marks(layout, placed.bytes.clone()));
        marks
            .chunks_exact(placed.field.element_bytes)
            .map(any_of)
            .collect()
    }

    /// The indices of a field's elements that are not the same in another outcome.
    fn differences(&self, other: &Self, layout: &Layout, placed: &Placed) -> Vec<usize> {
        let differs = |bytes: &std::ops::Range<usize>| {
            self.at(layout, bytes.clone()) != other.at(layout, bytes.clone())
        };
        if !differs(&placed.bytes) {
            return Vec::new();
        }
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

fn results(layout: &Layout) -> impl Iterator<Item = &Placed> {
    layout
        .fields
        .iter()
        .filter(|placed| matches!(placed.field.role, Role::Out | Role::InOut))
}

/// An element of an output that was never written, or was read first, changes with what it held before.
fn unwritten(
    start: Start,
    first: &Outcome,
    again: &mut impl FnMut(Start) -> Option<Outcome>,
) -> Vec<String> {
    let layout = start.layout;
    let is_output = |placed: &Placed| placed.field.role == Role::Out;
    if !layout.fields.iter().any(is_output) {
        return Vec::new();
    }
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
        return vec!["it can fail for what its outputs hold before it writes them".into()];
    };
    let mut warnings = Vec::new();
    for placed in results(layout).filter(|placed| is_output(placed)) {
        let name = &placed.field.name;
        let differences = first.differences(&other, layout, placed);
        if differences.is_empty() {
            continue;
        }
        let writers = first.writers(layout, placed);
        let (unwritten, read): (Vec<_>, _) = differences
            .into_iter()
            .partition(|&index| writers[index] == 0);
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
    for placed in results(layout) {
        let field = &placed.field;
        let name = &field.name;
        let writers = outcome.writers(layout, placed);
        let in_a_word = 4 / field.element_bytes;
        let mut words = writers.chunks(in_a_word).map(any_of).enumerate();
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
    results(layout).find_map(|placed| {
        let index = *first.differences(other, layout, placed).first()?;
        Some(format!(
            "element {index} of `{}` changes with the order of the workers",
            placed.field.name
        ))
    })
}
