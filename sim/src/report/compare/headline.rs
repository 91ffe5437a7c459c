//! The first line of a comparison, which starts with the worst news.

use super::{Change, Comparison};
use crate::report::Verdict;

/// A whole call that is slower by less than this is not worth a sentence of its own.
const NOTABLE_SLOWING: f64 = 1.1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mood {
    Bad,
    Doubtful,
    Good,
}

pub(super) struct Headline {
    pub text: String,
    pub mood: Mood,
}

/// Such as `is 12.5% slower` or `is 380 times as slow`, if the time changed.
fn speed(Change { before, after }: Change<f64>) -> Option<String> {
    let (adjective, ratio) = if after > before {
        ("slow", after / before)
    } else {
        ("fast", before / after)
    };
    Some(match ratio {
        _ if before == after => return None,
        f64::INFINITY => format!("is {adjective}er"),
        10.0.. => format!("is {ratio:.0} times as {adjective}"),
        2.0.. => format!("is {ratio:.1} times as {adjective}"),
        _ => format!("is {:.1}% {adjective}er", 100.0 * (ratio - 1.0)),
    })
}

impl Comparison {
    fn fitting(&self) -> (Mood, String) {
        use Verdict::{DoesNotFit, Fits};
        let Change { before, after } = self.verdict;
        match (before, after) {
            (Fits, Fits) => (Mood::Good, "Both fit".into()),
            (Fits, DoesNotFit) => (Mood::Bad, "It no longer fits".into()),
            (DoesNotFit, Fits) => (Mood::Good, "It now fits".into()),
            (DoesNotFit, DoesNotFit) => (Mood::Bad, "Neither fits".into()),
            _ => {
                let mood = match after {
                    Fits => Mood::Good,
                    DoesNotFit => Mood::Bad,
                    _ => Mood::Doubtful,
                };
                (mood, format!("Before: {before}. After: {after}"))
            }
        }
    }

    fn timing(&self) -> Vec<(Mood, String)> {
        if let Some(steps) = self.new_host_steps() {
            return vec![(
                Mood::Bad,
                format!("The times cannot be compared, as {steps}"),
            )];
        }
        let is_slower = self.chip_seconds.after > self.chip_seconds.before;
        let mood = if is_slower { Mood::Bad } else { Mood::Good };
        let mut sentences = Vec::from_iter(
            speed(self.chip_seconds).map(|speed| (mood, format!("On the chip it {speed}"))),
        );
        // The first reports had no time for the link.
        let has_link = self.seconds.before > self.chip_seconds.before;
        if has_link && !is_slower && self.seconds.after > NOTABLE_SLOWING * self.seconds.before {
            sentences.extend(
                speed(self.seconds)
                    .map(|speed| (Mood::Bad, format!("With the host link, a call {speed}"))),
            );
        }
        sentences
    }

    pub(super) fn headline(&self) -> Headline {
        let mut sentences = self.timing();
        let place = if self.new_host_steps().is_some() {
            sentences.len()
        } else {
            0
        };
        sentences.insert(place, self.fitting());
        sentences.sort_by_key(|&(mood, _)| mood);
        let mood = sentences[0].0;
        let texts: Vec<_> = sentences.into_iter().map(|(_, text)| text).collect();
        Headline {
            text: texts.join(". "),
            mood,
        }
    }
}
