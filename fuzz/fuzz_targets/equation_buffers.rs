//! With buffers of any size, an equation gives its exact text or an error that says how much is needed.

#![no_main]

libfuzzer_sys::fuzz_target!(|choices: &[u8]| {
    // The only error is too few bytes to choose with.
    let _ = quartile_tests::equations::check_generated(choices);
});
