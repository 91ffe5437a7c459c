//! The time model against counts from real chips.

use quartile_tests::hardware::{Kind, NOT_REBUILT, rows, tables};

#[test]
fn the_fits_hold_and_the_manual_has_every_row() {
    let rows = rows().unwrap();
    for row in &rows {
        let tolerance = match row.kind {
            Kind::Calibrated => 0.0,
            Kind::Fitted if row.name.starts_with("mk1") => 0.15,
            Kind::Fitted => 0.03,
            Kind::Unfitted if row.name == "qr-bow-512" => 0.1,
            Kind::Unfitted if row.name.starts_with("matmul") && row.measured > 5e4 => 0.15,
            Kind::Unfitted | Kind::Bound => continue,
        };
        assert!(row.error().abs() <= tolerance, "{row:?}");
    }
    let manual = include_str!("../../docs/hardware.md");
    for table in tables(&rows) {
        assert!(manual.contains(&table), "docs/hardware.md lacks\n{table}");
    }
}

#[test]
#[ignore = "needs QUARTILE_CORPUS"]
fn the_counts_are_the_published_ones_and_none_is_left_out() {
    let mut rows = rows().unwrap();
    for file in [
        "reference/measurements.tsv",
        "reference/measurements-more.tsv",
    ] {
        let table = std::fs::read_to_string(quartile_tests::corpus(file)).unwrap();
        for line in table.lines().skip(1) {
            let cells: Vec<_> = line.split('\t').collect();
            let (name, value, unit) = (cells[0], cells[3].parse::<f64>().unwrap(), cells[4]);
            let Some(index) = rows.iter().position(|row| row.name == name) else {
                let mut excused = NOT_REBUILT.iter().flat_map(|(starts, _)| *starts);
                assert!(
                    excused.any(|start| name.starts_with(start)),
                    "{name} is left out"
                );
                continue;
            };
            let cycles = if unit == "ns" {
                (value * 1.6).round()
            } else {
                value
            };
            assert_eq!(rows.swap_remove(index).measured, cycles, "{name}");
        }
    }
    assert!(rows.is_empty(), "{rows:?} are not published");
}
