//! A report in words. `{}` is a few lines; `{:#}` adds the [`details`].

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};

use super::{Chip, Report, details};
use crate::text::{counted, duration, grouped, percent, printable};

/// A count, which may have stopped at its limit.
fn at_least(count: u64) -> String {
    let prefix = if count == u64::MAX { "at least " } else { "" };
    format!("{prefix}{}", grouped(count))
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.verdict(f)?;
        self.time(f)?;
        self.other_chips(f)?;
        self.host_link(f)?;
        self.saturation(f)?;
        if f.alternate() {
            details::write(self, f)
        } else {
            Ok(())
        }
    }
}

impl Report {
    fn verdict(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self {
            memory, exchange, ..
        } = self;
        writeln!(f, "{}", self.headline())?;
        if let Some(first) = self.refused.first() {
            writeln!(
                f,
                "  refused   a real chip would not run {}",
                printable(first)
            )?;
        }

        let peak = grouped(memory.peak_bytes);
        let size = grouped(memory.tile_bytes);
        let share = percent(memory.peak_bytes, memory.tile_bytes);
        writeln!(
            f,
            "  memory    {peak} of {size} bytes ({share}) on tile {}, the fullest",
            memory.peak_tile
        )?;

        if memory.overhead_bytes.high > 0 {
            writeln!(
                f,
                "            {} more for code, stacks and exchange tables on tile {}, the worst",
                memory.overhead_bytes, memory.worst_tile
            )?;
        }
        if let Some(step) = &memory.overflow_step {
            writeln!(f, "            room first runs out at step {step}")?;
        }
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

        if self.set_up_cycles > 0 {
            let cycles = grouped(self.set_up_cycles);
            writeln!(
                f,
                "  set-up    {cycles} cycles more, once, for work on constants and resident arrays alone"
            )?;
        }

        if self.tiles.len() > 1 {
            let balance = 100.0 * cycles.balance;
            writeln!(
                f,
                "  balance   the average tile in use computes {balance:.0}% as long as the busiest"
            )?;
        }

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

        let mut origins = cycles.origins.clone();
        origins.retain(|origin| origin.share >= 0.005);
        origins.sort_by_key(|origin| Reverse(origin.cycles));
        let origins: Vec<_> = origins
            .iter()
            .map(|share| format!("{:.0}% {}", 100.0 * share.share, share.origin))
            .collect();
        if !origins.is_empty() {
            writeln!(f, "  evidence  {}", origins.join(", "))?;
        }
        Ok(())
    }

    fn other_chips(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (read, links, total) = (self.streaming_memory, self.links, self.cycles.total);
        if read.bytes > 0 {
            writeln!(
                f,
                "  streamed  {} bytes from streaming memory, in {} of the time",
                grouped(read.bytes),
                percent(read.cycles, total)
            )?;
        }
        if self.chips.len() == 1 {
            return Ok(());
        }
        writeln!(
            f,
            "  links     {} bytes between chips, in {} of the time",
            grouped(links.bytes),
            percent(links.cycles, total)
        )?;
        if self.chips.iter().any(|chip| chip.waiting_cycles > 0) {
            writeln!(
                f,
                "            the others wait longest for chip {}",
                links.slowest_chip
            )?;
        }
        writeln!(
            f,
            "  chips     the tiles above are those of chip {}",
            self.memory.worst_chip
        )?;
        for alike in self
            .chips
            .chunk_by(|a, b| Chip { chip: b.chip, ..*a } == *b)
        {
            let (first, last) = (alike[0], alike[alike.len() - 1].chip);
            let numbers = if alike.len() == 1 {
                last.to_string()
            } else {
                format!("{} to {last}", first.chip)
            };
            writeln!(
                f,
                "            {numbers}: {}, with {} bytes of data on the fullest tile; {} cycles, and {} of waiting",
                first.verdict.to_string().to_lowercase(),
                grouped(first.peak_bytes),
                grouped(first.cycles),
                grouped(first.waiting_cycles)
            )?;
        }
        Ok(())
    }

    fn saturation(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some(first) = self.saturated.first() else {
            return Ok(());
        };
        let line = first
            .source
            .as_ref()
            .map(|source| format!(" ({})", printable(source)));
        writeln!(
            f,
            "  values    {} saturated, first in step {}{}",
            grouped(self.saturated.iter().map(|step| step.count).sum()),
            first.step,
            line.unwrap_or_default()
        )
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
        let mostly = if host.seconds > self.cycles.seconds {
            ", most of it on the host link"
        } else {
            ""
        };
        writeln!(
            f,
            "  in all    {} for a call{mostly}",
            duration(self.seconds)
        )?;
        Ok(())
    }
}
