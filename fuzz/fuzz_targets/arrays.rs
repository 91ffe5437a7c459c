//! Programs of array operations must compile, verify, and agree with a plain evaluator.

#![no_main]

use quartile_tests::arrays::{Size, check_generated};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check_generated(bytes, &Size::SMALL);
});
