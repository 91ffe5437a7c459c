//! What one action reads and writes, and the rules that can be checked from it alone.

use rustc_hash::FxHashSet;

use super::{Rule, Verified};
use crate::Plan;
use crate::plan::actions::{Action, Decision, IterationWork, Launch, PerIteration, Store, While};
use crate::plan::geometry::span::Span;
use crate::plan::rows::{Guest, HOST, RowId};
use crate::plan::transfer::Transfer;
use crate::program::StepId;
use crate::vertex::Role;

pub(super) struct Effects<'p> {
    plan: &'p Plan,
    pub step: StepId,
    pub reads: Vec<RowId>,
    /// Rows that it fills completely.
    pub writes: Vec<RowId>,
    /// Whether all is read before anything is written, so that the two may share bytes.
    pub reads_first: bool,
}

impl<'p> Effects<'p> {
    /// Those of the action itself, and not of any blocks in it.
    pub fn of(plan: &'p Plan, action: &Action) -> Verified<Self> {
        let mut effects = Self::none(plan, step_of(action));
        match action {
            Action::Launch(launch) => effects.launch(launch)?,
            Action::Copy(copy) => effects.transfer(&copy.transfer, false)?,
            Action::Exchange(exchange) => effects.transfer(&exchange.transfer, true)?,
            Action::Store(store) => effects.store(store)?,
            Action::PerIteration(per_iteration) => effects.per_iteration(per_iteration)?,
            Action::HostCast(cast) => {
                for (spans, slot) in cast.inputs.iter().zip(&cast.bound.slots) {
                    effects.read_message(spans, slot.bytes)?;
                }
                effects.write(cast.row, cast.bound.slots[cast.inputs.len()].bytes)?;
            }
            Action::HostCall(call) => {
                for (id, spans) in &call.operands {
                    effects.read_message(spans, plan.program.ty(*id).bytes())?;
                }
                for &(id, row) in &call.results {
                    effects.write(row, plan.program.ty(id).bytes())?;
                }
            }
            Action::Adopt { guests, .. } => effects.adopt(guests)?,
            Action::Switch(switch) => effects.decision(&switch.decision)?,
            Action::Sync { .. } | Action::Loop(_) | Action::While(_) => {}
        }
        Ok(effects)
    }

    /// Those of the test between a loop's condition and its body.
    pub fn of_test(plan: &'p Plan, repeat: &While) -> Verified<Self> {
        let mut effects = Self::none(plan, repeat.step);
        effects.decision(&repeat.decision)?;
        Ok(effects)
    }

    fn none(plan: &'p Plan, step: StepId) -> Self {
        Self {
            plan,
            step,
            reads: Vec::new(),
            writes: Vec::new(),
            reads_first: false,
        }
    }

    fn decision(&mut self, decision: &Decision) -> Verified {
        let (row, byte) = decision.place;
        self.require(
            self.plan.rows[row].tile != HOST,
            Rule::OwnTile,
            row,
            "decides for the tiles",
        )?;
        self.read(row, byte + decision.dtype.size().unwrap_or(0))
    }

    fn require(&self, holds: bool, rule: Rule, row: RowId, problem: &str) -> Verified {
        if holds {
            return Ok(());
        }
        Err(self.plan.violation(
            rule,
            self.step,
            format!("{} {problem}", self.plan.row_text(row)),
        ))
    }

    /// Reads a row up to this byte.
    fn read(&mut self, row: RowId, end: usize) -> Verified {
        let is_within = end as u64 <= self.plan.rows.buffer(row).bytes;
        self.reads.push(row);
        self.require(
            is_within,
            Rule::WrittenBeforeRead,
            row,
            "is read past its end",
        )
    }

    fn write(&mut self, row: RowId, bytes: usize) -> Verified {
        let size = self.plan.rows.buffer(row).bytes;
        self.writes.push(row);
        self.require(
            bytes as u64 <= size,
            Rule::NoOverlap,
            row,
            "is written past its end",
        )?;
        self.require(
            bytes as u64 == size,
            Rule::WrittenBeforeRead,
            row,
            "is only partly written",
        )?;
        self.require(
            !self.plan.rows.is_constant(row),
            Rule::NoOverlap,
            row,
            "is a constant, but is written",
        )
    }

    fn launch(&mut self, launch: &Launch) -> Verified {
        let rows = &self.plan.rows;
        let mut updated = FxHashSet::default();
        for (slot, places) in launch.bound.slots.iter().zip(&launch.places) {
            if slot.bytes > 0 && places.iter().count() != launch.tiles.len() {
                let message = format!(
                    "field `{}` does not have one place for each instance",
                    slot.name
                );
                return Err(self.plan.violation(Rule::OwnTile, self.step, message));
            }
            for ((row, byte), &tile) in places.iter().zip(launch.tiles.iter()) {
                self.require(
                    rows[row].tile == tile,
                    Rule::OwnTile,
                    row,
                    "is a field on another tile",
                )?;
                let is_aligned = (rows[row].address as usize + byte).is_multiple_of(slot.alignment);
                self.require(
                    is_aligned || !self.plan.has_addresses(tile),
                    Rule::Aligned,
                    row,
                    "is a misaligned field",
                )?;
                // In-out fields come first, so this sees every other use of their rows.
                self.require(
                    !updated.contains(&row),
                    Rule::NoOverlap,
                    row,
                    "is updated in place while another field has it",
                )?;
                match slot.role {
                    Role::In => self.read(row, byte + slot.bytes)?,
                    Role::InOut => {
                        updated.insert(row);
                        self.require(
                            !rows.is_constant(row),
                            Rule::NoOverlap,
                            row,
                            "is a constant, but is updated",
                        )?;
                        self.read(row, byte + slot.bytes)?;
                    }
                    // An output, or scratch space.
                    _ => {
                        self.require(
                            byte == 0,
                            Rule::WrittenBeforeRead,
                            row,
                            "is only partly written",
                        )?;
                        self.write(row, slot.bytes)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Reads spans, and returns how many bytes they have.
    fn read_spans(&mut self, spans: &[Span]) -> Verified<usize> {
        let mut total = 0;
        for span in spans {
            let pattern = &self.plan.patterns[span.pattern as usize];
            let mut bytes = pattern.run;
            let mut end = span.byte + pattern.run;
            // Each row that is reached so far, and the end of what is read there.
            let mut reached = vec![(span.row, 0)];
            for dim in &pattern.dims {
                bytes *= dim.len;
                if dim.row == 0 {
                    end += (dim.len - 1) * dim.byte;
                } else {
                    let along = |(row, byte): (RowId, usize)| {
                        (0..dim.len)
                            .map(move |i| (row + (i * dim.row) as RowId, byte + i * dim.byte))
                    };
                    reached = reached.into_iter().flat_map(along).collect();
                }
            }
            for (row, byte) in reached {
                self.read(row, byte + end)?;
            }
            total += bytes;
        }
        Ok(total)
    }

    fn read_message(&mut self, spans: &[Span], bytes: usize) -> Verified {
        let found = self.read_spans(spans)?;
        if found == bytes {
            return Ok(());
        }
        let message = format!("a message of {bytes} bytes is made from {found}");
        Err(self
            .plan
            .violation(Rule::WrittenBeforeRead, self.step, message))
    }

    fn transfer(&mut self, transfer: &Transfer, is_exchange: bool) -> Verified {
        let rows = &self.plan.rows;
        for (message, deliveries) in transfer.by_message() {
            let first_source = self.reads.len();
            self.read_message(transfer.spans_of(message), message.bytes)?;
            for target in deliveries.iter().flat_map(|delivery| delivery.rows.clone()) {
                self.write(target, message.bytes)?;
                for &source in self.reads[first_source..]
                    .iter()
                    .take_while(|_| !is_exchange)
                {
                    let is_near = [HOST, rows[target].tile].contains(&rows[source].tile);
                    self.require(
                        is_near,
                        Rule::OwnTile,
                        source,
                        "reaches another tile with no exchange",
                    )?;
                }
            }
        }
        self.reads_first = transfer.is_simultaneous;
        let targets: FxHashSet<_> = self.writes.iter().collect();
        for source in self.reads.iter().filter(|_| !self.reads_first) {
            self.require(
                !targets.contains(source),
                Rule::TransferFinished,
                *source,
                "is read by the transfer that fills it",
            )?;
        }
        Ok(())
    }

    fn store(&mut self, store: &Store) -> Verified {
        let bytes = self.read_spans(&store.spans)?;
        self.require(
            self.plan.rows[store.row].tile == HOST,
            Rule::OwnTile,
            store.row,
            "is filled with no exchange",
        )?;
        if store.is_peek {
            Ok(())
        } else {
            self.write(store.row, bytes)
        }
    }

    /// A stack that is put to is written by its loop as a whole, and so is not among the rows here.
    fn per_iteration(&mut self, per_iteration: &PerIteration) -> Verified {
        let rows = &self.plan.rows;
        let bytes = per_iteration.bytes;
        for ((row, byte), &tile) in per_iteration.places.iter().zip(per_iteration.tiles.iter()) {
            self.require(
                rows[row].tile == tile,
                Rule::OwnTile,
                row,
                "is a slice on another tile",
            )?;
            match per_iteration.work {
                IterationWork::Put(_) => self.read(row, byte + bytes)?,
                IterationWork::Take(_) | IterationWork::Number => self.write(row, byte + bytes)?,
            }
        }
        let Some(stack) = per_iteration.stack() else {
            return Ok(());
        };
        let all = stack.count as usize * bytes;
        for ((row, byte), &tile) in stack.places.iter().zip(per_iteration.tiles.iter()) {
            self.require(
                rows[row].tile == tile,
                Rule::OwnTile,
                row,
                "is a stack on another tile",
            )?;
            match per_iteration.work {
                IterationWork::Take(_) => self.read(row, byte + all)?,
                _ => {
                    let is_filled = byte == 0 && rows.buffer(row).bytes == all as u64;
                    self.require(
                        is_filled,
                        Rule::WrittenBeforeRead,
                        row,
                        "is not filled exactly by its slices",
                    )?;
                }
            }
        }
        Ok(())
    }

    fn adopt(&mut self, guests: &[Guest]) -> Verified {
        let rows = &self.plan.rows;
        self.reads_first = true;
        for &Guest { row, home } in guests {
            let is_there =
                (rows[row].tile, rows[row].address) == (rows[home].tile, rows[home].address);
            self.require(
                is_there,
                Rule::WrittenBeforeRead,
                home,
                "adopts a result that is elsewhere",
            )?;
            self.reads.push(row);
            self.write(home, rows.buffer(row).bytes as usize)?;
        }
        Ok(())
    }
}

pub(super) fn step_of(action: &Action) -> StepId {
    match action {
        Action::Launch(launch) => launch.step,
        Action::Copy(copy) => copy.account.step,
        Action::Exchange(exchange) => exchange
            .accounts
            .first()
            .map(|account| account.step)
            .unwrap_or_default(),
        Action::Sync { step, .. } | Action::Adopt { step, .. } => *step,
        Action::Store(store) => store.step,
        Action::PerIteration(per_iteration) => per_iteration.step,
        Action::HostCast(cast) => cast.step,
        Action::HostCall(call) => call.step,
        Action::Loop(repeat) => repeat.step,
        Action::While(repeat) => repeat.step,
        Action::Switch(switch) => switch.step,
    }
}
