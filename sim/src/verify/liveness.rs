//! Walks the actions backwards. A row is live from a write to the last read that sees it, on any path.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::effects::Effects;
use super::{Rule, Verified};
use crate::Plan;
use crate::plan::actions::{self, Action, IterationWork, Loop, PerIteration};
use crate::plan::rows::{Content, HOST, RowId};
use crate::program::StepId;

/// Rows, each with a step that will read it.
type Readers = FxHashMap<RowId, StepId>;

/// The most that each tile is seen to need at once.
pub(super) fn check(plan: &Plan) -> Verified<Vec<u64>> {
    let mut live = Live {
        plan,
        readers: Readers::default(),
        by_address: BTreeMap::new(),
        bytes: vec![0; plan.tiles.len()],
        most: vec![0; plan.tiles.len()],
    };
    let end = plan.rows.ticks.last().copied().unwrap_or_default();
    let outputs = plan.outputs.iter().map(|&(_, row)| row);
    // Constants and resident values must be there for the next run too.
    let residents = plan
        .residents
        .iter()
        .flat_map(|places| places.iter().map(|(row, _)| row));
    for row in outputs
        .chain(plan.rows.constants.iter().copied())
        .chain(residents)
    {
        live.insert(row, end)?;
    }
    live.block(&plan.actions)?;

    let is_unwritten =
        |&(&row, _): &(&RowId, &StepId)| plan.rows.buffer(row).content == Content::Blank;
    let Some((&row, &step)) = live.readers.iter().filter(is_unwritten).min() else {
        return Ok(live.most);
    };
    let delivers = |action: &Action| match action {
        Action::Exchange(exchange) => exchange.transfer.targets().any(|(_, target)| target == row),
        _ => false,
    };
    let (rule, problem) = match actions::flattened(&plan.actions).any(delivers) {
        true => (Rule::TransferFinished, "is read before it has arrived"),
        false => (Rule::WrittenBeforeRead, "is read before it is written"),
    };
    Err(plan.violation(rule, step, format!("{} {problem}", plan.row_text(row))))
}

/// Makes the rows that are needed after some actions those that are needed before them. A loop's first pass needs
/// all that any pass needs from before it, so one look at its body is enough.
fn needed_before(plan: &Plan, actions: &[Action], needed: &mut Readers) -> Verified {
    for action in actions.iter().rev() {
        match action {
            Action::Loop(repeat) => {
                for row in stacks_filled(repeat) {
                    needed.remove(&row);
                }
                needed_before(plan, &repeat.body, needed)?;
            }
            Action::While(repeat) => {
                let [condition, body] = &repeat.blocks;
                // The body may not run, so what it writes is still needed from before it.
                needed.extend(needed_by(plan, body)?);
                needed.insert(repeat.decision.place.0, repeat.step);
                needed_before(plan, condition, needed)?;
            }
            Action::Switch(switch) => {
                let after = std::mem::take(needed);
                for branch in &switch.branches {
                    let mut before = after.clone();
                    needed_before(plan, branch, &mut before)?;
                    needed.extend(before);
                }
            }
            _ => {}
        }
        let effects = Effects::of(plan, action)?;
        for row in &effects.writes {
            needed.remove(row);
        }
        needed.extend(effects.reads.iter().map(|&row| (row, effects.step)));
    }
    Ok(())
}

/// The rows that a loop fills with one slice in each of its passes.
fn stacks_filled(repeat: &Loop) -> impl Iterator<Item = RowId> {
    let stacks = repeat.body.iter().filter_map(|action| match action {
        Action::PerIteration(PerIteration {
            work: IterationWork::Put(stack),
            ..
        }) if stack.count == repeat.count => Some(stack),
        _ => None,
    });
    stacks.flat_map(|stack| stack.places.iter().map(|(row, _)| row))
}

/// The rows that actions read before they write them.
fn needed_by(plan: &Plan, actions: &[Action]) -> Verified<Readers> {
    let mut needed = Readers::default();
    needed_before(plan, actions, &mut needed)?;
    Ok(needed)
}

struct Live<'p> {
    plan: &'p Plan,
    readers: Readers,
    /// Those on tiles, by tile and address.
    by_address: BTreeMap<(u16, u32), RowId>,
    /// Their size on each tile, now and at most.
    bytes: Vec<u64>,
    most: Vec<u64>,
}

impl Live<'_> {
    fn block(&mut self, actions: &[Action]) -> Verified {
        for action in actions.iter().rev() {
            match action {
                Action::Loop(repeat) => self.repeat(repeat)?,
                Action::While(repeat) => {
                    let [condition, body] = &repeat.blocks;
                    let at_exit = self.readers.clone();
                    self.insert_all(needed_by(self.plan, std::slice::from_ref(action))?)?;
                    self.block(body)?;
                    self.insert_all(at_exit)?;
                    self.effects(&Effects::of_test(self.plan, repeat)?)?;
                    self.block(condition)?;
                }
                Action::Switch(switch) => self.any_of(&switch.branches)?,
                _ => {}
            }
            self.effects(&Effects::of(self.plan, action)?)?;
        }
        Ok(())
    }

    fn repeat(&mut self, repeat: &Loop) -> Verified {
        let next_pass = needed_by(self.plan, &repeat.body)?;
        let stacks: Vec<_> = stacks_filled(repeat)
            .filter(|row| !next_pass.contains_key(row))
            .collect();
        self.insert_all(next_pass)?;
        stacks
            .iter()
            .try_for_each(|&row| self.insert(row, repeat.step))?;
        self.block(&repeat.body)?;
        stacks.iter().for_each(|&row| self.remove(row));
        Ok(())
    }

    /// Each branch starts from what is live after them all. Before them, what any of them needs is.
    fn any_of(&mut self, branches: &[Vec<Action>]) -> Verified {
        let after = self.readers.clone();
        let mut before = Readers::default();
        for branch in branches {
            self.insert_all(after.clone())?;
            self.block(branch)?;
            let needed = self.readers.clone();
            needed.keys().for_each(|&row| self.remove(row));
            before.extend(needed);
        }
        self.insert_all(before)
    }

    fn insert_all(&mut self, rows: Readers) -> Verified {
        rows.into_iter()
            .try_for_each(|(row, step)| self.insert(row, step))
    }

    fn effects(&mut self, effects: &Effects) -> Verified {
        // A row takes its place when it is written, even if nothing reads it.
        let alongside = if effects.reads_first {
            &[][..]
        } else {
            &effects.reads
        };
        for &row in effects.writes.iter().chain(alongside) {
            self.insert(row, effects.step)?;
        }
        for &row in &effects.writes {
            self.remove(row);
        }
        effects
            .reads
            .iter()
            .try_for_each(|&row| self.insert(row, effects.step))
    }

    fn insert(&mut self, row: RowId, step: StepId) -> Verified {
        let rows = &self.plan.rows;
        let tile = rows[row].tile;
        if self.readers.insert(row, step).is_some() || tile == HOST {
            return Ok(());
        }
        let size = rows.buffer(row).bytes;
        let index = usize::from(tile);
        self.bytes[index] = self.bytes[index].wrapping_add(size);
        self.most[index] = self.most[index].max(self.bytes[index]);
        if !self.plan.has_addresses(tile) {
            return Ok(());
        }

        // Live rows are apart, so only the last that starts before this one's end can reach into it.
        let start = rows[row].address;
        let end = (u64::from(start) + size).min(u32::MAX.into()) as u32;
        let below = self.by_address.range((tile, 0)..(tile, end)).next_back();
        if let Some((&(_, address), &other)) = below
            && u64::from(address) + rows.buffer(other).bytes > u64::from(start)
        {
            let message = format!(
                "{} overlaps {}, and both are live",
                self.plan.row_text(row),
                self.plan.row_text(other)
            );
            return Err(self.plan.violation(Rule::NoOverlap, step, message));
        }
        self.by_address.insert((tile, start), row);
        Ok(())
    }

    fn remove(&mut self, row: RowId) {
        let rows = &self.plan.rows;
        let tile = rows[row].tile;
        if self.readers.remove(&row).is_some() && tile != HOST {
            let bytes = &mut self.bytes[usize::from(tile)];
            *bytes = bytes.wrapping_sub(rows.buffer(row).bytes);
            self.by_address.remove(&(tile, rows[row].address));
        }
    }
}
