//! Memory for a kernel's own use on the host. To allocate and clear it anew would cost as much as a short vertex.

use std::cell::RefCell;

use bytemuck::Pod;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u32>>> = const { RefCell::new(Vec::new()) };
}

/// Words that hold whatever the last kernel on this thread left in them.
pub(super) struct WorkSpace {
    words: Vec<u32>,
    length: usize,
}

impl WorkSpace {
    pub fn new(length: usize) -> Self {
        let mut words = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
        words.resize(words.len().max(length), 0);
        Self { words, length }
    }

    /// `T` must be as wide as a word.
    #[inline(always)]
    pub fn as_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.words[..self.length])
    }
}

impl Drop for WorkSpace {
    fn drop(&mut self) {
        SPARE.with_borrow_mut(|spare| spare.push(std::mem::take(&mut self.words)));
    }
}
