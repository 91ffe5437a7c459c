//! The command's allocator, which ends the process cleanly when the host has no more memory.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::io::{self, Write};

use mimalloc::MiMalloc;
use quartile_sim::files::OutputFile;

/// Planning makes many small allocations, at which mimalloc is quicker than the system's allocator.
pub struct Allocator;

#[inline]
fn or_exit(allocated: *mut u8, bytes: usize) -> *mut u8 {
    if allocated.is_null() {
        exit(bytes);
    }
    allocated
}

/// Rust would abort. Nothing here allocates.
#[cold]
fn exit(bytes: usize) -> ! {
    let _ = writeln!(
        io::stderr(),
        "error: the host lacks the memory for this: it refused {bytes} more bytes"
    );
    OutputFile::discard_all_and_end(|| (), 2)
}

// SAFETY: each call goes to mimalloc as it is, and only a failure is treated differently. Exiting does not unwind.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the ones that mimalloc asks for.
        or_exit(unsafe { MiMalloc.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        or_exit(unsafe { MiMalloc.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as for `alloc`; the block came from mimalloc.
        or_exit(unsafe { MiMalloc.realloc(block, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as for `realloc`.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}
