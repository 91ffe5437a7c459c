//! Stopping a run from another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A flag that ends any run whose options have it, with
/// [`Error::Cancelled`](crate::Error::Cancelled). Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Asks runs to stop. They do within one loop pass, or one tile's work between two exchanges.
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Whether the two are clones of one flag.
    #[doc(hidden)]
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether [`Cancel::cancel`] has been called.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}
