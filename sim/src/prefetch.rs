//! A hint to the host's processor.

#![allow(unsafe_code)]

/// That of the host's processor.
pub(crate) const CACHE_LINE: usize = 64;

/// Asks for the bytes from an address to be brought into the cache, and does not wait for them.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn prefetch(address: usize, bytes: usize) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    for line in address / CACHE_LINE..(address + bytes).div_ceil(CACHE_LINE) {
        // SAFETY: every such processor has SSE, and a hint may name any address.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(line * CACHE_LINE)) }
    }
}

/// Stable Rust has no such hint for other processors.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn prefetch(_address: usize, _bytes: usize) {}
