//! The right to keep rows alive, which ends when it is dropped.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::plan::geometry::places::Places;
use crate::plan::rows::RowId;

/// Where leases leave their rows when they end, until [`Memory`](super::Memory) next looks.
pub(super) type Returns = Rc<RefCell<Vec<Range<RowId>>>>;

#[must_use = "the rows die when their last lease is dropped"]
pub(in crate::plan) struct Lease {
    pub(super) ranges: SmallVec<[Range<RowId>; 1]>,
    pub(super) returns: Returns,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.returns.borrow_mut().extend(self.ranges.drain(..));
    }
}

/// Places, and a lease on their rows.
pub(in crate::plan) struct Leased {
    pub places: Places,
    pub lease: Lease,
}
