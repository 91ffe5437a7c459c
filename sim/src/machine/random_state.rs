//! The random state of a chip, apart from any one program.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::vertex::{Draws, Kept};

/// The generators of every tile of one chip, and how far their stochastic rounding has got. Runs whose
/// [options](crate::RunOptions::random_state) have it go on from one another, whatever their programs. Clones share one state.
#[derive(Clone, Debug, Default)]
pub struct RandomState(Arc<Mutex<ByTile>>);

/// Only the tiles that have drawn or been seeded.
pub(super) type ByTile = BTreeMap<usize, Draws>;

impl RandomState {
    fn lock(&self) -> MutexGuard<'_, ByTile> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives it to the tiles at the start of a run, and returns what it was.
    pub(super) fn lend<'t>(
        &self,
        tiles: impl Iterator<Item = &'t mut Option<Box<Kept>>>,
    ) -> ByTile {
        let lent = self.lock().clone();
        for (number, kept) in tiles.enumerate() {
            match (lent.get(&number), kept) {
                (Some(&draws), kept) => kept.get_or_insert_default().draws = draws,
                (None, Some(kept)) => kept.draws = Draws::default(),
                (None, None) => {}
            }
        }
        lent
    }

    /// Takes back only what the run changed, as a host step may have run another program in the meantime.
    pub(super) fn take_back(&self, lent: &ByTile, tiles: &[Option<Box<Kept>>]) {
        let mut state = self.lock();
        for (number, kept) in tiles.iter().enumerate() {
            let before = lent.get(&number).copied().unwrap_or_default();
            if let Some(kept) = kept.as_ref().filter(|kept| kept.draws != before) {
                state.insert(number, kept.draws);
            }
        }
    }
}
