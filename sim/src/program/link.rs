//! The step in which bytes cross between chips, and the collectives that are made of it.

use std::sync::Arc;

use serde::Deserialize;

use super::named::by_name;
use crate::error::ensure;
use crate::vertex::ReduceOp;
use crate::{Error, Result, TensorType};

/// A chip, and an index along axis 0 of its operand.
pub(crate) type Source = (usize, usize);

/// For each chip, where each index along axis 0 of its result comes from. One that comes from nowhere is zeros.
#[derive(Debug)]
pub(crate) struct Routes {
    pub sources: Vec<Vec<Option<Source>>>,
}

/// All chips take it at once.
#[derive(Debug)]
pub(crate) struct Link {
    pub routes: Arc<Routes>,
    pub role: Role,
}

#[derive(Debug)]
pub(crate) enum Role {
    /// Every chip has this very step, with one operand and one result.
    Replica,
    /// The chips have programs of their own, and one whole value goes from one to another.
    Sender,
    Receiver(TensorType),
    Bystander,
}

impl Routes {
    /// Each chip that sends a part, with the one that gets it.
    pub fn flows(&self) -> impl Iterator<Item = (usize, usize)> {
        let of_chip = |(to, sources): (usize, &Vec<Option<Source>>)| {
            sources
                .iter()
                .flatten()
                .map(move |&(from, _)| (from, to))
                .collect::<Vec<_>>()
        };
        self.sources.iter().enumerate().flat_map(of_chip)
    }

    /// Whether any part leaves its chip. If not, the chips need not meet.
    pub fn cross(&self) -> bool {
        self.flows().any(|(from, to)| from != to)
    }
}

impl Link {
    pub fn of_replicas(sources: Vec<Vec<Option<Source>>>) -> Self {
        Self {
            routes: Arc::new(Routes { sources }),
            role: Role::Replica,
        }
    }

    pub fn result_types(&self, operands: &[&TensorType]) -> Result<Vec<TensorType>> {
        let sources = &self.routes.sources;
        match (&self.role, operands) {
            (Role::Replica, [x]) if !x.shape.is_empty() && x.elements() > 0 => {
                let parts = sources.first().map_or(0, Vec::len);
                ensure!(
                    parts > 0 && sources.iter().all(|own| own.len() == parts),
                    "`sources` must list equally many parts for each chip"
                );
                for &(chip, part) in sources.iter().flatten().flatten() {
                    ensure!(
                        chip < sources.len() && part < x.shape[0],
                        "there is no part {part} of {x} on chip {chip}, of {}",
                        sources.len()
                    );
                }
                Ok(vec![x.row().stacked(parts)])
            }
            (Role::Sender, [_]) | (Role::Bystander, []) => Ok(Vec::new()),
            (Role::Receiver(ty), []) => Ok(vec![ty.clone()]),
            _ => Err(Error::invalid(
                "takes one operand, which has an axis and is not empty",
            )),
        }
    }
}

/// What the chips of a group do together. A chip's *place* is its index in its group.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Collective {
    /// Each gets the elementwise fold of all their arrays, and all get the same bits.
    AllReduce {
        /// The fold.
        #[serde(deserialize_with = "by_name")]
        op: ReduceOp,
    },
    /// Each gets all their arrays, along a new axis 0.
    AllGather,
    /// Axis 0 has an index for each place. Each gets the fold of the parts that have its own.
    ReduceScatter {
        /// The fold.
        #[serde(deserialize_with = "by_name")]
        op: ReduceOp,
    },
    /// Axis 0 has an index for each place. Each sends part `i` to place `i`, where it lands at the sender's index.
    AllToAll,
    /// An array goes from the first place of each pair to the second. A chip that gets none has zeros.
    Permute {
        /// No place is the second of two.
        pairs: Vec<(usize, usize)>,
    },
    /// Axis 0 has an index for each place. Each keeps its own part, and nothing crosses a link.
    OwnPart,
}

impl Collective {
    pub(crate) fn label(&self) -> &'static str {
        match self {
            Self::AllReduce { .. } => "all_reduce",
            Self::AllGather => "all_gather",
            Self::ReduceScatter { .. } => "reduce_scatter",
            Self::AllToAll => "all_to_all",
            Self::Permute { .. } => "permute",
            Self::OwnPart => "own_part",
        }
    }
}
