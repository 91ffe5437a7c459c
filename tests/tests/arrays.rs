//! Generated programs of arrays, held to a plain evaluator. `QUARTILE_PROGRAMS=FIRST..END` tries other ones.

use std::ops::Range;

use quartile_tests::arrays::{Outcome, Size, check_generated};
use quartile_tests::noise;

/// The numbers of those that do not fit.
fn unfitting(size: &Size, count: u64) -> Vec<u64> {
    let asked = std::env::var("QUARTILE_PROGRAMS").ok();
    let range = |text: String| {
        text.split_once("..")
            .map(|(first, end)| first.parse().unwrap()..end.parse().unwrap())
    };
    let numbers: Range<u64> = asked.and_then(range).unwrap_or(
        0..if cfg!(debug_assertions) {
            count
        } else {
            10 * count
        },
    );
    let outcome = |number| {
        let outcome = std::panic::catch_unwind(|| check_generated(&noise(number, 600), size));
        outcome
            .inspect_err(|_| eprintln!("that was program {number}"))
            .ok()
    };
    let outcomes: Vec<_> = numbers.map(|number| (number, outcome(number))).collect();
    assert!(
        outcomes.iter().all(|(_, outcome)| outcome.is_some()),
        "some programs failed"
    );
    outcomes
        .into_iter()
        .filter(|&(_, outcome)| outcome == Some(Outcome::DidNotFit))
        .map(|(number, _)| number)
        .collect()
}

#[test]
fn small_programs_fit_and_agree() {
    assert_eq!(unfitting(&Size::SMALL, 300), [0; 0]);
}

#[test]
fn large_programs_fit_and_agree() {
    assert_eq!(unfitting(&Size::LARGE, 6), [0; 0]);
}

#[test]
fn programs_on_crowded_tiles_agree_where_they_fit() {
    unfitting(&Size::CROWDED, 10);
}
