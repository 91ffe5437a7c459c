//! Prints the time model's predictions beside counts from real chips.
//!
//! `cargo run --release -p quartile-tests --example hardware_counts`

use quartile_tests::hardware::{Measured, rows};

fn main() -> quartile_sim::Result<()> {
    println!("| Experiment | Hardware | Predicted | Difference |\n|---|--:|--:|--:|");
    for row in rows()? {
        let (prefix, measured) = match row.measured {
            Measured::Count(count, _) => ("", count),
            Measured::AtMost(bound) => ("≤ ", bound),
        };
        let (predicted, difference) = (
            (row.predicted * 1e3).round() / 1e3,
            100.0 * (row.predicted / measured - 1.0),
        );
        println!(
            "| {} | {prefix}{measured} | {predicted} | {difference:+.1}% |",
            row.name
        );
    }
    Ok(())
}
