//! One vertex instance's access to tile memory. This is the only place that makes slices from raw pointers.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;

use super::{Role, Slot, VertexError};
use crate::Element;
use crate::device::WORKERS;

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

/// Settings of a run that kernels obey.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mode {
    pub f16_overflow_is_nan: bool,
    /// Use no instructions beyond the target's baseline.
    pub portable: bool,
}

/// What a tile keeps outside its memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct TileState {
    /// Kept only for programs that read it.
    pub clock: u64,
    /// Each worker's random number generator.
    pub generators: [[u64; 2]; WORKERS],
    /// Rows that a gather or scatter has skipped since the machine last looked.
    pub skipped_rows: u64,
}

/// Where each slot of one vertex instance is in its tile.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Frame<'a> {
    slots: &'a [Slot],
    addresses: &'a [u32],
    /// Whether every slot that can be written is known to be clear of the others.
    is_apart: bool,
}

impl<'a> Frame<'a> {
    #[inline]
    pub fn new(slots: &'a [Slot], addresses: &'a [u32]) -> Self {
        Self { slots, addresses, is_apart: false }
    }

    /// Looks for overlaps now, so that no run has to.
    pub fn checked(self) -> Self {
        let mut slots = self.places().enumerate();
        let is_apart =
            slots.all(|(index, (slot, bytes))| slot.role == Role::In || self.is_alone(index, &bytes));
        Self { is_apart, ..self }
    }

    /// The slots with these roles, and their bytes.
    pub fn fields(&self, roles: &[Role]) -> impl Iterator<Item = (&'a Slot, Range<usize>)> {
        self.places().filter(|(slot, _)| roles.contains(&slot.role))
    }

    #[inline(always)]
    fn places(&self) -> impl Iterator<Item = (&'a Slot, Range<usize>)> + use<'a> {
        let starts = self.addresses.iter().map(|&address| address as usize);
        self.slots.iter().zip(starts).map(|(slot, start)| (slot, start..start.saturating_add(slot.bytes)))
    }

    /// Whether no slot but this one covers any of `bytes`.
    #[inline(always)]
    fn is_alone(&self, index: usize, bytes: &Range<usize>) -> bool {
        let is_clear = |other: Range<usize>| bytes.start.max(other.start) >= bytes.end.min(other.end);
        self.places().enumerate().all(|(number, (_, other))| number == index || is_clear(other))
    }
}

/// The fields of one vertex instance, and nothing else of the tile's memory.
#[derive(Debug)]
pub struct Fields<'a> {
    start: *mut u8,
    size: usize,
    memory: PhantomData<&'a mut [u8]>,
    frame: &'a Frame<'a>,
    /// One bit for each slot that has been handed out for writing.
    written: u64,
    pub(crate) mode: Mode,
    pub(crate) tile: &'a mut TileState,
}

impl<'a> Fields<'a> {
    #[inline]
    pub(crate) fn new(
        memory: &'a mut [u8],
        frame: &'a Frame<'a>,
        mode: Mode,
        tile: &'a mut TileState,
    ) -> Self {
        let (start, size) = (memory.as_mut_ptr(), memory.len());
        Self { start, size, memory: PhantomData, frame, written: 0, mode, tile }
    }

    /// The elements of an input.
    #[inline(always)]
    pub fn read<T: Element>(&self, field: In<T>) -> Result<&'a [T], VertexError> {
        let bytes = self.locate(field.slot, false).ok_or_else(misuse)?;
        // SAFETY: the range is within memory that is borrowed for 'a. It is an `In` slot, and `write` hands
        // out no bytes that any other slot covers.
        let bytes = unsafe { std::slice::from_raw_parts(self.start.add(bytes.start), bytes.len()) };
        bytemuck::try_cast_slice(bytes).ok().filter(|elements| elements.len() == field.len).ok_or_else(misuse)
    }

    /// The elements of an output, an in-out field or the scratch space. Each can be taken once.
    #[inline(always)]
    pub fn write<T: Element>(&mut self, field: Out<T>) -> Result<&'a mut [T], VertexError> {
        let bytes = self.take(field.slot).ok_or_else(misuse)?;
        // SAFETY: the range is within memory that is borrowed exclusively for 'a. `take` found that no other
        // slot covers any of it, and will not give this slot out again.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.start.add(bytes.start), bytes.len()) };
        bytemuck::try_cast_slice_mut(bytes)
            .ok()
            .filter(|elements| elements.len() == field.len)
            .ok_or_else(misuse)
    }

    #[inline(always)]
    fn locate(&self, index: usize, writable: bool) -> Option<Range<usize>> {
        let (slot, start) = (self.frame.slots.get(index)?, *self.frame.addresses.get(index)? as usize);
        let end = start.checked_add(slot.bytes)?;
        (end <= self.size && writable == (slot.role != Role::In)).then_some(start..end)
    }

    #[inline(always)]
    fn take(&mut self, index: usize) -> Option<Range<usize>> {
        let bytes = self.locate(index, true)?;
        let bit = 1_u64.checked_shl(index as u32).filter(|bit| self.written & bit == 0)?;
        self.written |= bit;
        (self.frame.is_apart || self.frame.is_alone(index, &bytes)).then_some(bytes)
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
        Slot { name: String::new(), role, dtype: crate::DataType::Uint8, bytes: 4, alignment: 1 }
    }

    #[test]
    fn bytes_that_are_shared_taken_or_outside_the_tile_are_never_handed_out() {
        let slots = [Role::In, Role::Out, Role::Out, Role::Out].map(slot);
        let (mut memory, mut tile, frame) =
            ([0; 16], TileState::default(), Frame::new(&slots, &[0, 3, 8, 13]));
        for frame in [frame, frame.checked()] {
            let mut fields = Fields::new(&mut memory, &frame, Mode::default(), &mut tile);
            let mut can_write = |slot| fields.write(Out::<u8>::new((slot, 4))).is_ok();
            assert_eq!([0, 1, 2, 2, 3, 4].map(&mut can_write), [false, false, true, false, false, false]);
            assert!(
                fields.read(In::<u8>::new((0, 4))).is_ok() && fields.read(In::<u8>::new((2, 4))).is_err()
            );
        }
    }
}
