//! References and properties, written apart from the code that they check. The tests feed them seeded input,
//! and the fuzz targets feed them libFuzzer's.

pub mod fp8;

use std::path::PathBuf;

/// A path in the folder of outside test data that `QUARTILE_CORPUS` names.
pub fn corpus(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("QUARTILE_CORPUS").expect("set QUARTILE_CORPUS")).join(path)
}
