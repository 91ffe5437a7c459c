//! A report's verdict in words.

use super::{Estimate, OverheadKind, Report, Verdict};
use crate::text::{counted, duration, grouped, printable};

impl std::fmt::Display for Estimate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.low == self.high {
            true => f.write_str(&grouped(self.low)),
            false => write!(f, "{} to {}", grouped(self.low), grouped(self.high)),
        }
    }
}

impl OverheadKind {
    pub(super) fn words(self) -> &'static str {
        match self {
            Self::Stacks => "stacks",
            Self::VertexCode => "vertex code",
            Self::StaticData => "static data",
            Self::VertexStateAndControl => "vertex state and control code",
            Self::ExchangeCode => "exchange code",
            Self::Staging => "staging",
            Self::Banks => "room lost to banks",
        }
    }
}

impl Report {
    /// The first line of the summary.
    pub fn headline(&self) -> String {
        let mut line = match self.chips.len() {
            1 => format!(
                "{} on {}, using {}",
                self.verdict,
                self.device,
                counted(self.tiles.len(), "tile")
            ),
            chips => format!("{} on {chips} chips of {}", self.verdict, self.device),
        };
        if self.host.steps > 0 {
            line += &format!(
                ", with {} on the host",
                counted(self.host.steps as usize, "step")
            );
        }
        let mut reasons = Vec::new();
        if self.verdict >= Verdict::MayNotFit {
            reasons.push(self.shortfall());
        }
        reasons.extend(
            self.chips_needed
                .map(|chips| format!("about {chips} chips would hold it")),
        );
        if self.host.is_streaming && self.fits {
            reasons.push(self.streams());
        }
        if reasons.is_empty() {
            line
        } else {
            format!("{line}: {}", reasons.join("; "))
        }
    }

    fn streams(&self) -> String {
        let (bytes, time) = (
            grouped(self.host.bytes_to_tiles),
            duration(self.host.seconds),
        );
        let over_link =
            format!("{bytes} bytes are streamed over the host link in each call, for {time}");
        let read = self.streaming_memory;
        match read.bytes {
            0 => over_link,
            bytes => format!(
                "{over_link}, and {} from streaming memory, for {}",
                grouped(bytes),
                duration(read.cycles as f64 / self.device.clock_hz())
            ),
        }
    }

    /// By how much the worst tile overflows, and what fills it.
    pub(super) fn shortfall(&self) -> String {
        let memory = &self.memory;
        let over = |overhead: u64| {
            memory
                .worst_data_bytes
                .saturating_add(overhead)
                .saturating_sub(memory.tile_bytes)
        };
        let short = match (
            over(memory.overhead_bytes.low),
            over(memory.overhead_bytes.high),
        ) {
            (0, high) => format!("up to {}", grouped(high)),
            (low, high) => Estimate { low, high }.to_string(),
        };
        let of_chip = if self.chips.len() > 1 {
            format!(" of chip {}", memory.worst_chip)
        } else {
            String::new()
        };
        let largest = memory
            .overheads
            .iter()
            .max_by_key(|overhead| overhead.bytes.low);
        let blamed = memory.blamed_value.as_ref().map(|value| {
            let source = value.source.as_ref().map(|source| format!(" at {source}"));
            printable(&format!(
                ", led by {}{},",
                value.name,
                source.unwrap_or_default()
            ))
        });
        format!(
            "tile {}{of_chip} is {short} bytes short, with {} of data{} and {} of overheads, led by {}",
            memory.worst_tile,
            grouped(memory.worst_data_bytes),
            blamed.unwrap_or_default(),
            memory.overhead_bytes,
            largest.map_or("nothing", |overhead| overhead.kind.words())
        )
    }
}
