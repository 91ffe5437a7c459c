//! Memory for a kernel's own use on the host. To allocate and clear it anew would cost as much as a short vertex.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

/// A vector that lies across two of the host's cache lines takes twice as long to load.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

thread_local! {
    static SPARE: RefCell<Vec<Box<[CacheLine]>>> = const { RefCell::new(Vec::new()) };
}

/// At least so many lines.
fn borrow(needed: usize) -> Box<[CacheLine]> {
    match SPARE.with_borrow_mut(Vec::pop) {
        Some(lines) if lines.len() >= needed => lines,
        _ => bytemuck::zeroed_slice_box(needed),
    }
}

fn give_back(lines: Box<[CacheLine]>) {
    SPARE.with_borrow_mut(|spare| spare.push(lines));
}

/// A slice that its thread gets back when it is dropped. The size of `T` must divide a cache line.
pub(super) struct WorkSpace<T> {
    lines: Box<[CacheLine]>,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Pod> WorkSpace<T> {
    /// It holds whatever the last kernel on this thread left in it.
    #[inline(always)]
    pub fn new(length: usize) -> Self {
        let needed = (length * size_of::<T>()).div_ceil(size_of::<CacheLine>());
        Self {
            lines: borrow(needed),
            length,
            element: PhantomData,
        }
    }

    #[inline(always)]
    pub fn filled(length: usize, value: T) -> Self {
        let mut space = Self::new(length);
        space.fill(value);
        space
    }
}

impl<T: Pod> Deref for WorkSpace<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &cast_slice(&self.lines)[..self.length]
    }
}

impl<T: Pod> DerefMut for WorkSpace<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut cast_slice_mut(&mut self.lines)[..self.length]
    }
}

impl<T> Drop for WorkSpace<T> {
    fn drop(&mut self) {
        give_back(std::mem::take(&mut self.lines));
    }
}
