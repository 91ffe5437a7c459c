//! A report in words. `{}` is a few lines; `{:#}` adds the fullest tiles, costliest steps and implicit moves.

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};

use super::{Cause, Report};
use crate::text::{counted, grouped, printable};

impl Display for Cause {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Elsewhere => "is on the host or another tile",
            Self::Strided => "is not contiguous",
            Self::Misaligned => "is not aligned for the vertex",
            Self::StillNeeded => "is updated in place but still needed",
            Self::LoopEntry => "moves to its home in the loop",
            Self::LoopCarry => "moves home after each pass",
            Self::BranchResult => "moves to where every branch leaves its result",
            Self::Stacked => "must have all its slices on the same tiles",
            Self::SubWord => "is finer than the 32-bit words that an exchange moves",
            Self::ResidentUpdate => "moves over the resident value that it replaces",
        })
    }
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}

fn duration(seconds: f64) -> String {
    let (unit, size) = [("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)]
        .into_iter()
        .find(|&(_, size)| seconds >= size)
        .unwrap_or(("ns", 1e-9));
    format!("{:.2} {unit}", seconds / size)
}

/// A phrase to put after a step's name. It may be empty.
fn site(scope: &Option<String>, source: &Option<String>) -> String {
    let scope = scope.iter().map(|scope| format!(" in {scope}"));
    let source = source.iter().map(|source| format!(" at {source}"));
    printable(&scope.chain(source).collect::<String>())
}

/// The first few items by a key, from the largest down.
fn largest<T>(items: &[T], count: usize, key: impl Fn(&T) -> u64) -> Vec<&T> {
    let mut sorted: Vec<_> = items.iter().filter(|item| key(item) > 0).collect();
    sorted.sort_by_key(|item| Reverse(key(item)));
    sorted.truncate(count);
    sorted
}

/// A count, which may have saturated.
fn at_least(count: u64) -> String {
    let prefix = if count == u64::MAX { "at least " } else { "" };
    format!("{prefix}{}", grouped(count))
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.verdict(f)?;
        self.time(f)?;
        self.host_link(f)?;
        if f.alternate() {
            self.details(f)
        } else {
            Ok(())
        }
    }
}

impl Report {
    fn verdict(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self {
            memory,
            exchange,
            device,
            ..
        } = self;
        let verdict = if self.fits { "Fits" } else { "Does not fit" };
        let tiles = counted(self.tiles.len(), "tile");
        writeln!(
            f,
            "{verdict} on {device}, using {tiles} (code, stack and exchange tables are not counted)"
        )?;

        let peak = grouped(memory.peak_bytes);
        let size = grouped(memory.tile_bytes);
        let share = percent(memory.peak_bytes, memory.tile_bytes);
        writeln!(
            f,
            "  memory    {peak} of {size} bytes ({share}) on tile {}, the fullest",
            memory.peak_tile
        )?;

        if memory.resident_bytes > 0 {
            writeln!(
                f,
                "            {} bytes are resident, over all tiles, and are sent once",
                grouped(memory.resident_bytes)
            )?;
        }

        let sent = at_least(exchange.bytes_sent);
        let received = at_least(exchange.bytes_received);
        let exchanges = counted(exchange.count as usize, "exchange");
        writeln!(
            f,
            "  exchange  {sent} bytes sent and {received} received, in {exchanges}"
        )
    }

    fn time(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const LISTED_ASSUMPTIONS: usize = 3;
        let cycles = &self.cycles;
        let total = at_least(cycles.total);
        let gigahertz = self.device.clock_hz() / 1e9;
        writeln!(
            f,
            "  time      {total} cycles, or {} at {gigahertz} GHz",
            duration(cycles.seconds)
        )?;
        let [compute, exchanging, waiting] = [cycles.compute, cycles.exchange, cycles.waiting]
            .map(|part| percent(part, cycles.total));
        writeln!(
            f,
            "            {compute} compute, {exchanging} exchange and {waiting} waiting on tile {}, the busiest",
            cycles.busiest_tile
        )?;

        if self.flops.total > 0 {
            let share = 100.0 * self.flops.share_of_peak;
            writeln!(
                f,
                "  products  {} FLOP, at {share:.1}% of the peak",
                at_least(self.flops.total)
            )?;
        }

        for assumption in cycles.assumptions.iter().take(LISTED_ASSUMPTIONS) {
            writeln!(f, "  assumes   {}", printable(assumption))?;
        }
        if let more @ 1.. = cycles.assumptions.len().saturating_sub(LISTED_ASSUMPTIONS) {
            writeln!(
                f,
                "            and {more} more, which the JSON report lists"
            )?;
        }

        let origins = largest(&cycles.origins, usize::MAX, |share| {
            (100.0 * share.share).round() as u64
        });
        let origins: Vec<_> = origins
            .iter()
            .map(|share| format!("{:.0}% {}", 100.0 * share.share, share.origin))
            .collect();
        if !origins.is_empty() {
            writeln!(f, "  evidence  {}", origins.join(", "))?;
        }
        Ok(())
    }

    fn host_link(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let host = &self.host;
        let to = at_least(host.bytes_to_tiles);
        let back = at_least(host.bytes_from_tiles);
        writeln!(
            f,
            "  host      {to} bytes to the tiles and {back} back, in {} on the link",
            duration(host.seconds)
        )?;
        if host.steps > 0 {
            writeln!(
                f,
                "            {} on the host, whose time is not counted",
                counted(host.steps as usize, "step")
            )?;
        }
        if host.seconds > self.cycles.seconds {
            writeln!(
                f,
                "  warning   the link takes longer than the chip, and is not in the time above"
            )?;
        }
        Ok(())
    }

    fn details(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const LISTED: usize = 5;
        const LISTED_MOVES: usize = 40;
        let tiles = largest(&self.tiles, LISTED, |tile| tile.peak_bytes);
        if !tiles.is_empty() {
            writeln!(f, "\nFullest tiles, in bytes")?;
            tiles.iter().try_for_each(|tile| {
                writeln!(f, "  {:>13}  tile {}", grouped(tile.peak_bytes), tile.tile)
            })?;
            writeln!(
                f,
                "\nLargest values on tile {} at step {}, in bytes",
                self.memory.peak_tile, self.memory.peak_step
            )?;
        }
        for row in self.memory.live_at_peak.iter().take(LISTED) {
            writeln!(
                f,
                "  {:>13}  {}{}",
                grouped(row.bytes),
                printable(&row.name),
                match (row.constant, row.resident) {
                    (true, _) => ", a constant",
                    (_, true) => ", resident",
                    _ => "",
                }
            )?;
        }
        let steps = largest(&self.steps, LISTED, |step| step.cycles);
        if !steps.is_empty() {
            writeln!(f, "\nCostliest steps, in cycles")?;
        }
        for step in steps {
            let cycles = grouped(step.cycles);
            let runs = counted(step.runs as usize, "run");
            writeln!(
                f,
                "  {cycles:>13}  step {} ({}{}), {runs}, {}",
                step.step,
                printable(&step.title),
                site(&step.scope, &step.source),
                step.origin
            )?;
        }
        writeln!(
            f,
            "\nMoves that the program did not ask for: {}",
            self.implicit_moves.len()
        )?;
        for moved in largest(&self.implicit_moves, LISTED_MOVES, |moved| {
            moved.cycles.saturating_add(1)
        }) {
            let kind = if moved.exchanged { "exchange" } else { "copy" };
            let cycles = grouped(moved.cycles);
            let bytes = grouped(moved.bytes);
            writeln!(
                f,
                "  step {}{}: {kind} of {bytes} bytes in {cycles} cycles, as `{}` {}",
                moved.step,
                site(&moved.scope, &moved.source),
                printable(&moved.value),
                moved.cause
            )?;
            if let Some(advice) = &moved.advice {
                writeln!(f, "    {advice}")?;
            }
        }
        match self.implicit_moves.len().saturating_sub(LISTED_MOVES) {
            0 => Ok(()),
            more => writeln!(f, "  and {more} cheaper ones, which the JSON report lists"),
        }
    }
}
