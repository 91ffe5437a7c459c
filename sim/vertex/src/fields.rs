//! One vertex instance's access to tile memory. This is the only place that makes slices from raw pointers.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::{NonNull, slice_from_raw_parts_mut};

use bytemuck::Pod;

use super::{Mode, Role, Slot, VertexError};
use crate::device::WORKERS;
use crate::{Cancel, Element};

macro_rules! handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name<T> {
            slot: usize,
            len: usize,
            element: PhantomData<T>,
        }

        impl<T> $name<T> {
            pub(super) fn new((slot, len): (usize, usize)) -> Self {
                Self { slot, len, element: PhantomData }
            }

            /// The number of elements in the field.
            pub fn len(&self) -> usize {
                self.len
            }

            /// Whether the field has no elements.
            pub fn is_empty(&self) -> bool {
                self.len == 0
            }
        }
    };
}

handle! {
    /// The key to a field that a kernel reads.
    In
}

handle! {
    /// The key to a field that a kernel writes or updates.
    Out
}

/// The flags that end a run early.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Signals {
    pub cancel: Cancel,
    /// Set by a vertex that has passed its time limit, so that no other waits for its own.
    pub overdue: Cancel,
}

/// One tile's random state.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[doc(hidden)]
pub struct Draws {
    /// Each worker's random number generator.
    pub generators: Option<[[u64; 2]; WORKERS]>,
    /// How many values it has rounded stochastically.
    pub roundings: u64,
}

/// What a tile keeps from run to run, besides its memory. Few tiles have any of it, so it is made on demand.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct Kept {
    pub draws: Draws,
    /// The static data of each C++ vertex that has changed its own.
    #[cfg(feature = "codelets")]
    pub statics: std::collections::BTreeMap<super::codelets::Digest, Vec<u8>>,
}

/// What a tile keeps outside its memory.
#[derive(Clone, Debug, Default)]
#[doc(hidden)]
pub struct TileState {
    /// `None` for a stand-in on the host.
    pub number: Option<u16>,
    /// Kept only for programs that need it.
    pub clock: u64,
    /// The cycles that a metered vertex has reported since the machine last looked.
    pub metered: u64,
    /// What a C++ vertex has done since the machine last looked.
    pub counts: Option<Box<super::Counts>>,
    pub kept: Option<Box<Kept>>,
    /// What vertices have warned of since the machine last looked.
    pub warnings: Vec<String>,
    /// Rows that a gather or scatter has skipped since the machine last looked.
    pub skipped_rows: u64,
}

/// Where each slot of one vertex instance is in its tile.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Frame<'a> {
    slots: &'a [Slot],
    addresses: &'a [u32],
}

impl<'a> Frame<'a> {
    #[inline]
    pub fn new(slots: &'a [Slot], addresses: &'a [u32]) -> Self {
        Self { slots, addresses }
    }

    pub fn slots(&self) -> &'a [Slot] {
        self.slots
    }

    /// The slots with these roles, and their bytes.
    pub fn fields(&self, roles: &[Role]) -> impl Iterator<Item = (&'a Slot, Range<usize>)> {
        let slots = self
            .slots
            .iter()
            .zip(self.addresses)
            .filter(|(slot, _)| roles.contains(&slot.role));
        slots.map(|(slot, &address)| (slot, address as usize..address as usize + slot.bytes))
    }

    /// Whether no other slot covers any of this one's bytes.
    #[inline(always)]
    fn is_alone(&self, index: usize) -> bool {
        let start = self.addresses[index] as usize;
        let bytes = self.slots[index].bytes;
        let mut covering = 0;
        for (other, &address) in self.slots.iter().zip(self.addresses) {
            // Two ranges overlap if either starts in the other.
            let offset = start.wrapping_sub(address as usize);
            covering += usize::from(
                offset < other.bytes || (offset.wrapping_neg() < bytes && other.bytes > 0),
            );
        }
        covering == 1 || bytes == 0
    }
}

/// The fields of one vertex instance, and nothing else of the tile's memory.
#[derive(Debug)]
pub struct Fields<'a> {
    start: NonNull<u8>,
    size: usize,
    memory: PhantomData<&'a mut [u8]>,
    frame: &'a Frame<'a>,
    /// One bit for each slot that has not been handed out for writing.
    untaken: u64,
    #[doc(hidden)]
    pub mode: Mode<'a>,
    #[doc(hidden)]
    pub signals: &'a Signals,
    #[doc(hidden)]
    pub tile: &'a mut TileState,
}

impl<'a> Fields<'a> {
    #[inline]
    #[doc(hidden)]
    pub fn new(
        memory: &'a mut [u8],
        frame: &'a Frame<'a>,
        mode: Mode<'a>,
        signals: &'a Signals,
        tile: &'a mut TileState,
    ) -> Self {
        let size = memory.len();
        let start = NonNull::from(memory).cast();
        Self {
            start,
            size,
            memory: PhantomData,
            frame,
            untaken: u64::MAX,
            mode,
            signals,
            tile,
        }
    }

    /// The tile that this instance is on.
    pub fn tile(&self) -> usize {
        self.tile.number.unwrap_or(0).into()
    }

    /// Whether the run has been cancelled. A kernel that can take long should then return, with any error.
    pub fn is_cancelled(&self) -> bool {
        self.signals.cancel.is_cancelled()
    }

    /// Adds to the warnings of the run, which give the step and the first tile.
    pub fn warn(&mut self, warning: impl std::fmt::Display) {
        self.tile.warnings.push(warning.to_string());
    }

    /// The elements of an input.
    #[inline(always)]
    pub fn read<T: Element>(&self, field: In<T>) -> Result<&'a [T], VertexError> {
        let elements = self
            .locate(field.slot, field.len, false)
            .ok_or_else(misuse)?;
        // SAFETY: they are aligned and within memory that is borrowed for 'a, and any bytes are a valid `T`. It
        // is an `In` slot, and `write` hands out no bytes that any other slot covers.
        Ok(unsafe { &*elements })
    }

    /// The elements of an output, an in-out field or the scratch space. Each can be taken once.
    #[inline(always)]
    pub fn write<T: Element>(&mut self, field: Out<T>) -> Result<&'a mut [T], VertexError> {
        let elements = self
            .locate(field.slot, field.len, true)
            .ok_or_else(misuse)?;
        let bit = 1_u64.unbounded_shl(field.slot as u32) & self.untaken;
        if bit == 0 || !self.frame.is_alone(field.slot) {
            return Err(misuse());
        }
        self.untaken ^= bit;
        // SAFETY: they are aligned and within memory that is borrowed exclusively for 'a, and `T` is plain data.
        // No other slot covers any of them, and this one will not be given out again.
        Ok(unsafe { &mut *elements })
    }

    /// A slot's elements, if it is of this length and kind, is aligned, and is within the memory.
    #[inline(always)]
    fn locate<T: Pod>(&self, index: usize, len: usize, writable: bool) -> Option<*mut [T]> {
        let slot = self.frame.slots.get(index)?;
        let address = *self.frame.addresses.get(index)? as usize;
        let first = self.start.as_ptr().wrapping_add(address).cast::<T>();
        let is_within =
            slot.bytes <= self.size.checked_sub(address)? && slot.bytes / size_of::<T>() == len;
        (is_within && first.is_aligned() && writable == (slot.role != Role::In))
            .then(|| slice_from_raw_parts_mut(first, len))
    }
}

#[cold]
fn misuse() -> VertexError {
    VertexError::new("the vertex took an output twice, or used a handle from another equation")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn slot(role: Role) -> Slot {
        Slot {
            name: String::new(),
            role,
            dtype: crate::DataType::Uint8,
            bytes: 4,
            alignment: 1,
        }
    }

    #[test]
    fn bytes_that_are_shared_taken_or_outside_the_tile_are_never_handed_out() {
        let slots = [Role::In, Role::Out, Role::Out, Role::Out].map(slot);
        let mut memory = [0; 16];
        let mut tile = TileState::default();
        let frame = Frame::new(&slots, &[0, 3, 8, 13]);
        let signals = Signals::default();
        let mut fields = Fields::new(&mut memory, &frame, Mode::default(), &signals, &mut tile);
        let mut can_write = |slot| fields.write(Out::<u8>::new((slot, 4))).is_ok();
        assert_eq!(
            [0, 1, 2, 2, 3, 4].map(&mut can_write),
            [false, false, true, false, false, false]
        );
        assert!(
            fields.read(In::<u8>::new((0, 4))).is_ok()
                && fields.read(In::<u8>::new((2, 4))).is_err()
        );
    }
}
