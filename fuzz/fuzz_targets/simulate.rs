//! On generated valid programs, the simulator equals a plain untiled evaluator. This guards the planner's
//! reuse of memory.

#![no_main]

libfuzzer_sys::fuzz_target!(|choices: &[u8]| quartile_tests::programs::check_generated(choices));
