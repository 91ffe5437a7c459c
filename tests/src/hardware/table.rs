//! The experiments as the tables of docs/hardware.md.

use super::{Kind, NOT_REBUILT, Row, orders};

/// One Markdown table for each kind of row, one of the counts that are not rebuilt, and one on the order of messages.
pub fn tables(rows: &[Row]) -> Vec<String> {
    let table = |kind: Kind| {
        let heading = match kind {
            Kind::Bound => "| Experiment | Hardware is at most | Predicted | |",
            _ => "| Experiment | Hardware | Predicted | Error |",
        };
        let lines: String = rows
            .iter()
            .filter(|row| row.kind == kind)
            .map(line)
            .collect();
        format!("{heading}\n|---|--:|--:|--:|\n{lines}")
    };
    let mut tables =
        Vec::from([Kind::Unfitted, Kind::Fitted, Kind::Calibrated, Kind::Bound].map(table));
    let reason = |(names, why): &(&[&str], &str)| format!("| {}… | {why} |\n", names.join("…, "));
    let reasons: String = NOT_REBUILT.iter().map(reason).collect();
    tables.push(format!("| Experiments | Why not |\n|---|---|\n{reasons}"));
    tables.push(orders::table());
    tables
}

fn line(row: &Row) -> String {
    let verdict = match row.kind {
        Kind::Bound if row.predicted <= row.measured => "under it".into(),
        Kind::Bound => "**over it**".into(),
        _ => format!("{:+.1}%", 100.0 * row.error()),
    };
    let predicted = (row.predicted * 1e3).round() / 1e3;
    format!(
        "| {} | {} | {predicted} | {verdict} |\n",
        row.name, row.measured
    )
}
