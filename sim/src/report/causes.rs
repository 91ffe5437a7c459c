//! Why data moves unasked, and what would avoid it, in plain words.

use std::fmt::{self, Display, Formatter};

use super::{Cause, ImplicitMove};

/// What follows the name of the value.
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
            Self::Layout => "changes its layout",
            Self::Broadcast => "is sent to each tile that repeats it",
            Self::Halo => "is sent with its halo",
            Self::Operand => "is handed out to the tiles of a product",
            Self::Partials => "holds partial results, which are brought together",
        })
    }
}

impl ImplicitMove {
    /// What would avoid it: its `advice`, or else what holds for its cause.
    pub fn remedy(&self) -> &str {
        self.advice.as_deref().unwrap_or(match self.cause {
            Cause::Elsewhere => "run the step on the tiles that hold the value, or put it there once and reuse that",
            Cause::Strided => "lay the value out so that the step reads whole rows, with no transpose or stride",
            Cause::Misaligned => "slice at a multiple of 8 bytes, or of 16 for the matrix unit",
            Cause::StillNeeded => "read the old value before this step, or use a vertex that is not in place",
            Cause::LoopEntry => "make the first value on the tiles where the body leaves it, and do not use it again",
            Cause::LoopCarry => "update the carried value in place, and leave it on the same tiles",
            Cause::BranchResult => "have every branch make a new result, on the same tiles",
            Cause::Stacked => "put the stack on the tiles that use its slices, split along a later axis",
            Cause::SubWord => "move pieces that start and end on 4 bytes, or rearrange them on one tile first",
            Cause::ResidentUpdate => "update the resident value in place, after its last other use",
Cause::Layout => "use fewer transposes, slices and concatenations between the operations on it",
Cause::Broadcast => "apply the smaller array once, to a result that is already combined",
Cause::Halo => "do more steps of the stencil at once, or use a smaller one",
Cause::Operand => "use narrower operands; resident weights stay where they are if few rows meet them",
Cause::Partials => "sum over a shorter axis, or give the tiles more rows to share",
        })
    }
}
