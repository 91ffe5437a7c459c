//! A count that a long job advances and another thread watches.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// How far a long job has got. Clones share one count.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<[AtomicU64; 2]>);

impl Progress {
    /// The part that is done, from 0 to 1.
    pub fn fraction(&self) -> f64 {
        let [done, total] = [0, 1].map(|index| self.0[index].load(Relaxed) as f64);
        (done / total.max(1.0)).min(1.0)
    }

    #[doc(hidden)]
    pub fn start(&self, total: u64) {
        self.0[0].store(0, Relaxed);
        self.0[1].store(total, Relaxed);
    }

    #[doc(hidden)]
    pub fn advance(&self, amount: u64) {
        self.0[0].fetch_add(amount, Relaxed);
    }
}
