//! Steps and moves that belong together.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::hash::Hash;

use indexmap::IndexMap;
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

/// A step, or one operation's part of a fused one.
struct Charge<'s> {
    vertex: Cow<'s, str>,
    scope: Option<&'s str>,
    source: Option<&'s str>,
    runs: u64,
    cycles: u64,
    bytes_sent: u64,
    flops: u64,
}

fn charges(step: &Step) -> Vec<Charge<'_>> {
    let mut left = Charge {
        vertex: step.vertex.as_str().into(),
        scope: step.scope.as_deref(),
        source: step.source.as_deref(),
        runs: step.runs,
        cycles: step.critical_cycles,
        bytes_sent: step.bytes_sent,
        flops: step.flops,
    };
    let family = step.vertex.split('<').next().unwrap_or_default();
    let mut charges = Vec::new();
    // The last part takes what is left, so that the sums are exact.
    for part in &step.parts {
        let cycles = ((step.critical_cycles as f64 * part.share) as u64).min(left.cycles);
        left.cycles -= cycles;
        charges.push(Charge {
            vertex: format!("{family}: {}", part.operation).into(),
            scope: part.scope.as_deref(),
            source: part.source.as_deref(),
            runs: step.runs,
            cycles,
            bytes_sent: 0,
            flops: 0,
        });
    }
    match charges.last_mut() {
        Some(last) => {
            last.cycles += left.cycles;
            last.bytes_sent = left.bytes_sent;
            last.flops = left.flops;
        }
        None => charges.push(left),
    }
    charges
}

pub(super) fn of(steps: &[Step]) -> Groups {
    let charges: Vec<_> = steps.iter().flat_map(charges).collect();
    let by_scope = by(&charges, |charge| charge.scope.unwrap_or(NO_SCOPE));
    Groups {
        scope_totals: scope_totals(&by_scope),
        by_vertex: by(&charges, |charge| &charge.vertex),
        by_scope,
        by_source: by(&charges, |charge| charge.source.unwrap_or(NO_SOURCE)),
    }
}

/// `a`, `a/b` and `a/b/c` for the last of those. Levels that are absurdly deep are skipped, as each repeats the name.
pub(super) fn enclosing_scopes(scope: &str) -> impl Iterator<Item = &str> {
    const DEEPEST: usize = 32;
    let outer = scope
        .match_indices('/')
        .take(DEEPEST)
        .map(|(end, _)| &scope[..end]);
    outer.chain([scope])
}

pub(super) fn scope_totals(by_scope: &[Group]) -> Vec<Group> {
    merged(
        by_scope
            .iter()
            .flat_map(|group| enclosing_scopes(&group.name).map(move |scope| (scope, group))),
    )
}

/// The sum of the groups under each name, costliest first.
pub(super) fn merged<'g>(all: impl Iterator<Item = (&'g str, &'g Group)>) -> Vec<Group> {
    let mut by_name = IndexMap::<&str, Group>::new();
    for (name, group) in all {
        let add = |total: &mut Group| {
            total.runs = total.runs.saturating_add(group.runs);
            total.cycles = total.cycles.saturating_add(group.cycles);
            total.bytes_sent = total.bytes_sent.saturating_add(group.bytes_sent);
            total.flops = total.flops.saturating_add(group.flops);
        };
        by_name
            .entry(name)
            .and_modify(add)
            .or_insert_with(|| Group {
                name: name.into(),
                ..*group
            });
    }
    let mut groups: Vec<_> = by_name.into_values().collect();
    groups.sort_by_key(|group| Reverse(group.cycles));
    groups
}

fn by<'s>(charges: &'s [Charge<'s>], name: fn(&'s Charge<'s>) -> &'s str) -> Vec<Group> {
    let group = |alike: Alike<'s, Charge<'s>>| Group {
        name: name(alike.first).into(),
        runs: alike.sum(|charge| charge.runs),
        cycles: alike.sum(|charge| charge.cycles),
        bytes_sent: alike.sum(|charge| charge.bytes_sent),
        flops: alike.sum(|charge| charge.flops),
    };
    gather(charges, name, |charge| charge.cycles)
        .into_iter()
        .map(group)
        .collect()
}
