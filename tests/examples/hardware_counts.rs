//! Prints the time model's predictions beside counts from real chips.
//!
//! `cargo run --release -p quartile-tests --example hardware_counts`

use quartile_tests::hardware::{rows, tables};

fn main() -> quartile_sim::Result<()> {
    print!("{}", tables(&rows()?).join("\n"));
    Ok(())
}
