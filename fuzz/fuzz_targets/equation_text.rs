//! Whatever the core's reader accepts has the values that serde_json finds, and writes and reads back equal.

#![no_main]

libfuzzer_sys::fuzz_target!(|json: &[u8]| {
    quartile_tests::equations::check_text(json);
});
