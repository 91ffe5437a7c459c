//! References and properties, written apart from the code that they check. The tests feed them seeded input,
//! and the fuzz targets feed them libFuzzer's.

pub mod arrays;
pub mod blocks;
pub mod equations;
pub mod fp8;
pub mod hardware;
pub mod programs;

use std::path::PathBuf;

/// A path in the folder of outside test data that `QUARTILE_CORPUS` names.
pub fn corpus(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("QUARTILE_CORPUS").expect("set QUARTILE_CORPUS")).join(path)
}

/// Seeded bytes, to stand in for a fuzzer's input.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// The code in the manual is compiled and run.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/library.md")]
#[doc = include_str!("../../docs/arrays.md")]
#[doc = include_str!("../../docs/fp8.md")]
#[doc = include_str!("../../docs/embedding.md")]
struct Manual;
