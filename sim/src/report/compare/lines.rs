//! Which source line of one report is which of the other, although lines were added or removed above it.

use std::collections::{BTreeMap, BTreeSet};

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::Change;
use super::stored::Stored;

/// The time to align a file grows with the square of its lines.
const MOST_LINES: usize = 5000;

/// A report has no source text, so a line is known by the operations on it.
type Lines<'r> = BTreeMap<u32, BTreeSet<&'r str>>;

fn files(report: &Stored) -> BTreeMap<&str, Lines<'_>> {
    let mut files = BTreeMap::<_, Lines>::new();
    for (source, operation) in report.operations_by_source() {
        if let Some((file, line)) = source.rsplit_once(':')
            && let Ok(line) = line.parse()
        {
            files
                .entry(file)
                .or_default()
                .entry(line)
                .or_default()
                .insert(operation);
        }
    }
    files
}

/// The earlier and later number of each line that is in both. There are none if lines match as well by their numbers.
fn aligned(before: &Lines, after: &Lines) -> Vec<(u32, u32)> {
    let [old, new] = [before, after].map(|lines| Vec::from_iter(lines.values()));
    let [old_numbers, new_numbers] =
        [before, after].map(|lines| Vec::from_iter(lines.keys().copied()));
    let (mut pairs, mut alike) = (Vec::new(), 0);
    for operation in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (tag, old_range, new_range) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            alike += old_range.len();
        }
        // As many lines as before, between two that match, are taken to have been edited.
        if old_range.len() == new_range.len() {
            pairs.extend(
                old_range
                    .zip(new_range)
                    .map(|(old, new)| (old_numbers[old], new_numbers[new])),
            );
        }
    }
    let alike_by_number = before
        .iter()
        .filter(|&(number, line)| after.get(number) == Some(line))
        .count();
    if alike > alike_by_number {
        pairs
    } else {
        Vec::new()
    }
}

/// What a comparison calls each `FILE:LINE` of each report, where that is not simply so.
pub(super) fn renamed(reports: &Change<Stored>) -> Change<BTreeMap<String, String>> {
    let files = reports.map(files);
    let mut names = Change {
        before: BTreeMap::new(),
        after: BTreeMap::new(),
    };
    for (file, before) in &files.before {
        let after = files
            .after
            .get(file)
            .filter(|after| before.len().max(after.len()) <= MOST_LINES);
        let pairs = after.map_or(Vec::new(), |after| aligned(before, after));
        if pairs.is_empty() {
            continue;
        }
        for old in before.keys() {
            names
                .before
                .insert(format!("{file}:{old}"), format!("{file}:{old} (removed)"));
        }
        for (old, new) in pairs {
            let name = if old == new {
                format!("{file}:{new}")
            } else {
                format!("{file}:{new} (was {old})")
            };
            names.before.insert(format!("{file}:{old}"), name.clone());
            names.after.insert(format!("{file}:{new}"), name);
        }
    }
    names
}
