//! Steps and moves that belong together.

use std::cmp::Reverse;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::{Group, Groups, ImplicitMove, Step};

pub(super) const NO_SCOPE: &str = "(no scope)";
pub(super) const NO_SOURCE: &str = "(no source)";

pub(super) fn sum(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

/// Items with equal keys, of which there is at least one.
pub(super) struct Alike<'a, T> {
    pub first: &'a T,
    pub all: Vec<&'a T>,
}

impl<T> Alike<'_, T> {
    pub fn sum(&self, count: impl Fn(&T) -> u64) -> u64 {
        sum(self.all.iter().map(|item| count(item)))
    }

    /// What all the items say, if they agree.
    pub fn common(&self, text: impl Fn(&T) -> &Option<String>) -> Option<&str> {
        let agree = self.all.iter().all(|item| text(item) == text(self.first));
        text(self.first).as_deref().filter(|_| agree)
    }
}

/// Costliest first, and then in order of first appearance.
fn gather<'a, T, K: Hash + Eq>(
    items: &'a [T],
    key: impl Fn(&'a T) -> K,
    cycles: impl Fn(&T) -> u64,
) -> Vec<Alike<'a, T>> {
    let mut indices = FxHashMap::default();
    let mut gathered: Vec<Alike<T>> = Vec::new();
    for item in items {
        let index = *indices.entry(key(item)).or_insert(gathered.len());
        match gathered.get_mut(index) {
            Some(alike) => alike.all.push(item),
            None => gathered.push(Alike {
                first: item,
                all: vec![item],
            }),
        }
    }
    gathered.sort_by_cached_key(|alike| Reverse(alike.sum(&cycles)));
    gathered
}

/// The copies of a step that an unrolled loop leaves: the same vertex and line, at the same cost.
pub(super) fn identical_steps(steps: &[Step]) -> Vec<Alike<'_, Step>> {
    gather(
        steps,
        |step| {
            (
                &step.vertex,
                &step.source,
                step.cycles,
                step.runs,
                step.bytes_sent,
            )
        },
        |step| step.cycles,
    )
}

pub(super) fn identical_moves(moves: &[ImplicitMove]) -> Vec<Alike<'_, ImplicitMove>> {
    gather(
        moves,
        |moved| {
            (
                &moved.source,
                moved.cause,
                moved.exchanged,
                moved.bytes,
                &moved.advice,
            )
        },
        |moved| moved.cycles,
    )
}

pub(super) fn of(steps: &[Step]) -> Groups {
    Groups {
        by_vertex: by(steps, |step| &step.vertex),
        by_scope: by(steps, |step| step.scope.as_deref().unwrap_or(NO_SCOPE)),
        by_source: by(steps, |step| step.source.as_deref().unwrap_or(NO_SOURCE)),
    }
}

fn by(steps: &[Step], name: fn(&Step) -> &str) -> Vec<Group> {
    let group = |steps: Alike<Step>| Group {
        name: name(steps.first).into(),
        runs: steps.sum(|step| step.runs),
        cycles: steps.sum(|step| step.critical_cycles),
        bytes_sent: steps.sum(|step| step.bytes_sent),
        flops: steps.sum(|step| step.flops),
    };
    gather(steps, name, |step| step.critical_cycles)
        .into_iter()
        .map(group)
        .collect()
}
