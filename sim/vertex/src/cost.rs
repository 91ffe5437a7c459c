//! Cycle counts that say where they come from.

/// The evidence behind a [`Cost`].
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// A formula fitted to counts from this kind of chip, or calibrated on one.
    Fitted,
    /// Graphcore's own estimate, which no hardware count has checked.
    Vendor,
    /// Counted from the loop, or taken from a similar vertex or another chip.
    Assumed,
    /// The equation's `perf_estimate`, for a vertex with no model.
    PerfEstimate,
    /// What a C++ vertex did in the run, priced by the slots that each kind of instruction takes.
    Counted,
}

impl Origin {
    #[doc(hidden)]
    pub const ALL: [Self; 5] = [
        Self::Fitted,
        Self::Vendor,
        Self::Assumed,
        Self::PerfEstimate,
        Self::Counted,
    ];
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Fitted => "fitted to hardware",
            Self::Vendor => "vendor formula",
            Self::Assumed => "assumed",
            Self::PerfEstimate => "perf_estimate",
            Self::Counted => "counted in the run",
        })
    }
}

/// How long something takes on a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    #[doc(hidden)]
    pub cycles: u64,
    #[doc(hidden)]
    pub origin: Origin,
}

impl Cost {
    /// A count of tile cycles and its evidence.
    pub const fn new(cycles: u64, origin: Origin) -> Self {
        Self { cycles, origin }
    }
}

/// What a program file keeps of the cost of a user's vertex, so that it can be checked without the code.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(expecting = "a vertex's cost")]
#[doc(hidden)]
pub struct SavedCost {
    /// By the name of the device.
    pub devices: std::collections::BTreeMap<String, SavedCount>,
    #[serde(default)]
    pub depends_on_data: bool,
    #[serde(default, skip_serializing_if = "crate::Footprint::is_empty")]
    pub footprint: crate::Footprint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(expecting = "cycles and their origin")]
#[doc(hidden)]
pub struct SavedCount {
    #[serde(deserialize_with = "crate::whole::deserialize")]
    pub cycles: u64,
    pub origin: Origin,
}
