//! The time model against counts from real chips.

use quartile_tests::hardware::{Measured, rows};

#[test]
fn every_prediction_is_within_its_tolerance() {
    let rows = rows().unwrap();
    assert_eq!(rows.len(), 28);
    rows.iter().for_each(|row| assert!(row.holds(), "{row:?}"));
}

#[test]
#[ignore = "needs QUARTILE_CORPUS"]
fn the_counts_are_the_published_ones() {
    let table =
        std::fs::read_to_string(quartile_tests::corpus("reference/measurements.tsv")).unwrap();
    for row in rows().unwrap() {
        let cells = table
            .lines()
            .map(|line| line.split('\t').collect::<Vec<_>>())
            .find(|cells| cells[0] == row.name)
            .unwrap();
        let (Measured::Count(ours, _) | Measured::AtMost(ours), published) =
            (row.measured, cells[3].parse::<f64>().unwrap());
        assert_eq!(
            ours,
            if cells[4] == "ns" {
                (published * 1.6).round()
            } else {
                published
            },
            "{}",
            row.name
        );
    }
}
