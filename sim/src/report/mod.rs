//! What a plan says about memory, exchange and time. The types here are also the JSON of `--report`.

mod causes;
mod chips;
mod compare;
mod counted;
mod critical;
mod details;
mod figures;
mod groups;
mod loads;
mod markup;
mod memory;
mod page;
mod profile;
mod summary;
mod tally;
mod timeline;
mod trace;
mod verdict;

use serde::Serialize;

pub use self::compare::{Change, Comparison, Figure, GroupChange, GroupChanges};
pub use self::counted::{Amount, CountedVertex};
pub use self::page::study_page;
pub use self::profile::Profile;
pub use self::trace::Trace;
use crate::Device;
pub use crate::plan::{Estimate, OverheadKind, Verdict};
pub use crate::program::Cause;
use crate::vertex::Origin;

/// The figures of a [`Plan`](crate::Plan). `Display` gives a summary for people.
///
/// Counts cover the whole run, loops included, and stop at `u64::MAX`, with a warning.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The version of this layout: 1.
    pub format: u32,
    /// The device.
    pub device: Device,
    /// Whether a real chip could hold the program, with its code, stacks and exchange tables.
    pub verdict: Verdict,
    /// False only if that is [`Verdict::DoesNotFit`].
    pub fits: bool,
    /// The time of a whole call: that of the chip, and that of the host link.
    pub seconds: f64,
    /// Why it does not fit.
    pub out_of_memory: Option<String>,
    /// Each step that a real chip would refuse to run, and why. These are among the `warnings` too.
    pub refused: Vec<String>,
    /// Tile memory.
    pub memory: Memory,
    /// Bytes between different tiles.
    pub exchange: Exchange,
    /// Bytes to and from the host, which take no cycles.
    pub host: Host,
    /// What is read from the machine's DRAM.
    pub streaming_memory: StreamingMemory,
    /// Bytes between chips.
    pub links: Links,
    /// Each chip's memory and time. With several, `memory`, `steps`, `implicit_moves` and `tiles` are the worst one's, and the
    /// rest is of them all.
    pub chips: Vec<Chip>,
    /// If it does not fit: about how many chips would hold it, were it spread by layers. There are none if that would not help.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chips_needed: Option<usize>,
    /// Time.
    pub cycles: Cycles,
    /// Those of the work on constants and resident arrays alone. It is done when they are given, and not in each run.
    #[serde(skip_serializing_if = "is_zero")]
    pub set_up_cycles: u64,
    /// The arithmetic of matrix products.
    pub flops: Flops,
    /// Where the time went.
    pub groups: Groups,
    /// Each step that takes time or moves data, in program order.
    pub steps: Vec<Step>,
    /// For a run, what each C++ vertex did.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub counted: Vec<CountedVertex>,
    /// Each copy and exchange that the program did not ask for.
    pub implicit_moves: Vec<ImplicitMove>,
    /// For a run, each step that clipped finite values to the largest of `float16` or of an fp8 format.
    pub saturated: Vec<Saturation>,
    /// Unknown vertices, sizes that a real vertex would refuse, and counts that are too large to give.
    pub warnings: Vec<String>,
    /// Each tile that holds data or works, in order of number.
    pub tiles: Vec<Tile>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// The fullest tile.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Memory {
    /// The most that any one tile holds at once, with each row padded to 8 bytes.
    pub peak_bytes: u64,
    /// The first tile that does.
    pub peak_tile: u16,
    /// The position of the step at which it does.
    pub peak_step: String,
    /// The size of a tile.
    pub tile_bytes: u64,
    /// The chip that these figures are of.
    pub worst_chip: usize,
    /// The tile that the verdict is of.
    pub worst_tile: u16,
    /// Its data at their peak.
    pub worst_data_bytes: u64,
    /// What it holds besides.
    pub overhead_bytes: Estimate,
    /// The same, by kind.
    pub overheads: Vec<Overhead>,
    /// Resident values, over all tiles.
    pub resident_bytes: u64,
    /// What that tile holds then, largest first.
    pub live_at_peak: Vec<Allocation>,
    /// What the tile holds at its peak, with each value's rows together, largest first.
    pub values_at_peak: Vec<HeldValue>,
    /// What that tile needs beyond `peak_bytes`, for gaps between its values.
    pub gap_bytes: u64,
    /// The position of the first step whose result finds no room, on the tile that `out_of_memory` names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub overflow_step: Option<String>,
    /// The value that does most to fill that tile or, if none overflows, the worst tile.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blamed_value: Option<HeldValue>,
}

/// One kind of thing that a tile holds besides data.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Overhead {
    /// Which.
    pub kind: OverheadKind,
    /// Its bytes.
    #[serde(flatten)]
    pub bytes: Estimate,
    /// The evidence for them.
    pub origin: Origin,
}

/// All the rows of one value in a tile's memory.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HeldValue {
    /// As in [`Allocation`].
    pub name: String,
    /// The position of the step that made it or, if it is resident, that first uses it.
    pub step: String,
    /// That step's `FILE:LINE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// How many of its rows are there.
    pub rows: u64,
    /// Their size, with padding, so that a tile's values add up to its peak.
    pub bytes: u64,
    /// Whether it is loaded once and stays.
    pub constant: bool,
    /// Whether it stays from run to run.
    pub resident: bool,
}

/// One row of a value in a tile's memory.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Allocation {
    /// The value that it was made for. An update in place keeps the first name.
    pub name: String,
    /// The `FILE:LINE` of the step that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Its offset in the tile.
    pub address: u32,
    /// Its size, without padding.
    pub bytes: u64,
    /// Whether it is loaded once and stays.
    pub constant: bool,
    /// Whether it stays from run to run.
    pub resident: bool,
}

/// Traffic between tiles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Exchange {
    /// A broadcast is sent once.
    pub bytes_sent: u64,
    /// A broadcast is received by each listener.
    pub bytes_received: u64,
    /// How many times the whole chip exchanges.
    pub count: u64,
}

/// Traffic with the host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Host {
    /// Bytes that tiles get from the host, other than constants. Resident values count only in the report of a run
    /// that sent them.
    pub bytes_to_tiles: u64,
    /// Bytes that the host gets from tiles.
    pub bytes_from_tiles: u64,
    /// Bytes of constants, over all tiles.
    pub constant_bytes: u64,
    /// Whether the inputs are more than the chip could hold at once, so that they must come as they are needed.
    pub is_streaming: bool,
    /// The time that the bytes to and from the tiles take on the link, which is not in [`Cycles::seconds`].
    pub seconds: f64,
    /// How many steps compute on the host: `host` steps, and casts of data that is there.
    pub steps: u64,
}

/// Reads from streaming memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StreamingMemory {
    /// Their size.
    pub bytes: u64,
    /// The wait for them, which is in [`Cycles::total`].
    pub cycles: u64,
}

/// Traffic between chips.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Links {
    /// Those that all chips receive.
    pub bytes: u64,
    /// Those of the steps on the links, which are in [`Cycles::total`].
    pub cycles: u64,
    /// Their share of that, from 0 to 1.
    pub share: f64,
    /// The first chip with the most cycles of its own, and so the one that the others wait for longest.
    pub slowest_chip: usize,
}

/// One chip's totals.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Chip {
    /// Its number.
    pub chip: usize,
    /// Its own verdict.
    pub verdict: Verdict,
    /// The most data that one of its tiles holds at once.
    pub peak_bytes: u64,
    /// What its worst tile holds besides.
    pub overhead_bytes: Estimate,
    /// Over all its tiles.
    pub resident_bytes: u64,
    /// Those of its own work, with the steps on the links that bring it data.
    pub cycles: u64,
    /// The rest of the run, in which it waits for other chips or has finished.
    pub waiting_cycles: u64,
}

/// The length of the run, and how the busiest tile spends it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cycles {
    /// When the last tile finishes: `compute + exchange + waiting`.
    pub total: u64,
    /// The total, in seconds at the device's clock.
    pub seconds: f64,
    /// False if the total rests on any of the `assumptions`, leaves out steps on the host, or is only a lower bound.
    pub exact: bool,
    /// The numbers of passes, branches and costs that only a run can know, the vertices with no cost, and what was taken for each.
    pub assumptions: Vec<String>,
    /// The first tile with the most `compute`.
    pub busiest_tile: u16,
    /// Its vertices, copies and syncs.
    pub compute: u64,
    /// All exchanges.
    pub exchange: u64,
    /// The rest, in which it waits for other tiles.
    pub waiting: u64,
    /// The mean `compute` of the tiles in use, over the busiest one's: 1 if they are evenly loaded.
    pub balance: f64,
    /// `compute + exchange`, by the evidence for it.
    pub origins: Vec<OriginShare>,
}

/// The floating-point operations of matrix products, which is what a chip's peak counts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Flops {
    /// Two for each multiplication, padding left out.
    pub total: u64,
    /// The time that they would take with every tile at the peak for their operands' type, over that of the run.
    pub share_of_peak: f64,
}

/// The cycles that rest on one kind of evidence.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct OriginShare {
    /// The evidence.
    pub origin: Origin,
    /// The cycles.
    pub cycles: u64,
    /// Their share, from 0 to 1.
    pub share: f64,
}

/// The steps, gathered in three ways. Each list is costliest first, and its cycles add up to [`Cycles::total`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Groups {
    /// By [`Step::vertex`].
    pub by_vertex: Vec<Group>,
    /// By whole scope: `a` does not include `a/b`. Steps that have none are in `(no scope)`.
    pub by_scope: Vec<Group>,
    /// Each scope with all those within it, so this list alone does not add up. A scope comes before its parts.
    pub scope_totals: Vec<Group>,
    /// By `FILE:LINE`. Steps that have none are in `(no source)`.
    pub by_source: Vec<Group>,
}

/// The sums of some steps.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// What they have in common.
    pub name: String,
    /// How often they run.
    pub runs: u64,
    /// Their cycles on the critical path.
    pub cycles: u64,
    /// Bytes sent to other tiles.
    pub bytes_sent: u64,
    /// As in [`Flops::total`].
    pub flops: u64,
}

/// What one step costs.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// Its position, such as `16.0.8` inside two loops. Steps count from 0.
    pub step: String,
    /// Its operation and first result.
    pub title: String,
    /// The vertex that it runs, or else its kind, such as `tile_put_sharded`.
    pub vertex: String,
    /// Its scope, such as `layer3/attention`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// The `FILE:LINE` that wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// How often it runs.
    pub runs: u64,
    /// On its busiest tile, with its share of exchanges. Steps on different tiles overlap.
    pub cycles: u64,
    /// Those on the critical path, which is the chain of work that the total waits for.
    pub critical_cycles: u64,
    /// Those of its vertices, copies and syncs, summed over the tiles.
    pub tile_cycles: u64,
    /// As in [`Flops::total`].
    pub flops: u64,
    /// The evidence for the largest part of `cycles`.
    pub origin: Origin,
    /// Bytes sent to other tiles.
    pub bytes_sent: u64,
    /// Bytes received from other tiles.
    pub bytes_received: u64,
    /// Bytes copied within tiles.
    pub bytes_copied: u64,
    /// If it is a vertex that the compiler of arrays made: the operations in it. The groups count each by itself.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
}

/// One of the user's operations in a fused vertex.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Part {
    /// Such as `exp`.
    pub operation: String,
    /// Its scope.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// The `FILE:LINE` that wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Its share of the vertex's time, from 0 to 1.
    pub share: f64,
}

/// The finite values that one step clipped, in its results and its partial sums.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Saturation {
    /// The step's position.
    pub step: String,
    /// Its scope.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// The `FILE:LINE` that wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// How many.
    pub count: u64,
}

/// Data that moves although no step says so.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ImplicitMove {
    /// The position of the step that needs it.
    pub step: String,
    /// That step's scope.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// The `FILE:LINE` that wrote that step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The value. A loop's results move together, under the name of the first.
    pub value: String,
    /// Why it moves.
    pub cause: Cause,
    /// Whether it goes between tiles, and not within one or from the host.
    pub exchanged: bool,
    /// Bytes written.
    pub bytes: u64,
    /// On its busiest tile, or its share of an exchange.
    pub cycles: u64,
    /// What would avoid it, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
}

/// One tile's totals.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tile {
    /// Its number.
    pub tile: u16,
    /// The most that it holds at once.
    pub peak_bytes: u64,
    /// What it holds besides data.
    pub overhead_bytes: Estimate,
    /// Its vertices, copies and syncs.
    pub compute_cycles: u64,
}

impl Report {
    /// The report as indented JSON.
    pub fn to_json(&self) -> String {
        // Nothing here can fail to serialise: there are no maps and no custom serialisers.
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }
}
