//! Why data moves.

/// Why data moves when the program did not ask for it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// An operand is on the host or on another tile.
    Elsewhere,
    /// An operand is on the right tile, but not in one run.
    Strided,
    /// An operand does not start on the boundary that the vertex needs.
    Misaligned,
    /// A row that is to be updated in place is still needed, or is a constant.
    StillNeeded,
    /// A loop's initial value moves to where the body leaves its result.
    LoopEntry,
    /// A loop's result could not be written straight to where the next pass reads it.
    LoopCarry,
    /// A resident value's successor could not be written straight over it.
    ResidentUpdate,
    /// A branch's result could not be written straight to where the steps after the `switch` read it.
    BranchResult,
    /// A loop slices or stacks a value, and each tile must have its part of every slice.
    Stacked,
    /// An exchange moves aligned 32-bit words, and a vertex has to pick anything finer out of them.
    SubWord,
    /// An array operation wants an array cut into other blocks, or on other tiles.
    Layout,
    /// An array is broadcast, so many tiles need the same part of it.
    Broadcast,
    /// Each tile needs its block of an array with the edges of the neighbouring blocks.
    Halo,
    /// A matrix product hands out blocks of an operand, most of them to several tiles.
    Operand,
    /// Tiles hold partial results of one product, reduction or gather, which have to meet.
    Partials,
}

impl Cause {
    /// The one that a report spells in this way.
    pub(super) fn named(name: &str) -> Option<Self> {
        let name = serde::de::value::StrDeserializer::<serde::de::value::Error>::new(name);
        serde::Deserialize::deserialize(name).ok()
    }
}
