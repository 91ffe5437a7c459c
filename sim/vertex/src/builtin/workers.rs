//! The `worker_offsets` table, which deals pairs of elements out to the six workers.

use super::prelude::*;

pub(super) fn with_offsets(equation: Equation, length: usize) -> Checked<Equation> {
    require!(
        length >= 2 && length.is_multiple_of(2),
        "the vertex works on pairs, but the length is {length}"
    );
    let pairs = u16::try_from(length / 2)
        .map_err(|_| VertexError::new(format!("{length} elements overflow the 16-bit offsets")))?;
    let share = pairs.div_ceil(WORKERS as u16);
    let offsets: [u16; WORKERS + 1] =
        std::array::from_fn(|worker| share.saturating_mul(worker as u16).min(pairs));
    Ok(equation.constant("worker_offsets", &[WORKERS + 1], &offsets))
}

/// The pair at which each worker starts, and then the number of pairs.
#[derive(Clone, Copy)]
pub(super) struct Offsets(pub [usize; WORKERS + 1]);

impl Offsets {
    /// Checks that the table covers `length` elements exactly once.
    pub fn bind(signature: &mut Signature, length: usize) -> Checked<Self> {
        let table = signature.constant::<u16>("worker_offsets", WORKERS + 1)?;
        require!(
            table[0] == 0 && table.is_sorted() && 2 * usize::from(table[WORKERS]) == length,
            "`worker_offsets` is {table:?}, which is not modelled: it must rise from 0 to half of the length, {length}"
        );
        Ok(Self(std::array::from_fn(|worker| table[worker].into())))
    }

    /// The pairs of the busiest worker.
    pub fn most_pairs(self) -> usize {
        self.0
            .windows(2)
            .map(|ends| ends[1] - ends[0])
            .max()
            .unwrap_or(0)
    }

    /// The cycles that it takes at this many slots for each pair.
    pub fn cycles(self, slots_per_pair: usize) -> usize {
        SLOT * slots_per_pair * self.most_pairs()
    }
}
