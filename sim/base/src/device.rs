//! The chips that can be modelled.

use std::{fmt, str::FromStr};

use crate::suggestion::suggestion;
use crate::{DataType, Error};

/// Hardware threads on each tile.
#[doc(hidden)]
pub const WORKERS: usize = 6;

/// A model of IPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Device {
    /// The first generation: 1216 tiles of 256 KiB at 1.6 GHz.
    Gc2,
    /// The second generation: 1472 tiles of 624 KiB at 1.33 GHz.
    #[default]
    Gc200,
    /// A GC200 at 1.85 GHz.
    Bow,
    /// 1472 tiles of 624 KiB at 1.5 GHz, with fp8 in hardware.
    C600,
}

impl Device {
    /// Every device.
    pub const ALL: &[Self] = &[Self::Gc2, Self::Gc200, Self::Bow, Self::C600];

    /// The name that `--device` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Gc2 => "gc2",
            Self::Gc200 => "gc200",
            Self::Bow => "bow",
            Self::C600 => "c600",
        }
    }

    /// The number of tiles.
    pub const fn tiles(self) -> usize {
        match self {
            Self::Gc2 => 1216,
            Self::Gc200 | Self::Bow | Self::C600 => 1472,
        }
    }

    /// The number of tiles on the largest.
    #[doc(hidden)]
    pub fn most_tiles() -> usize {
        Self::ALL
            .iter()
            .map(|device| device.tiles())
            .max()
            .unwrap_or(0)
    }

    /// The most of them that one machine links.
    pub const fn most_chips(self) -> usize {
        match self {
            Self::Gc2 => 16,
            Self::Gc200 | Self::Bow => 64,
            Self::C600 => 8,
        }
    }

    /// Fails unless a machine has so many of them.
    #[doc(hidden)]
    pub fn check_chips(self, chips: usize) -> Result<(), Error> {
        let most = self.most_chips();
        crate::ensure!(
            chips.is_power_of_two() && chips <= most,
            "no machine has {chips} chips of {self}: it has a power of two, up to {most}"
        );
        Ok(())
    }

    /// The DRAM of its machine, which the tiles can only copy from.
    pub const fn streaming_bytes(self) -> u64 {
        match self {
            Self::Gc200 | Self::Bow => 256 << 30,
            Self::Gc2 | Self::C600 => 0,
        }
    }

    /// The memory of each tile.
    pub const fn tile_bytes(self) -> u64 {
        match self {
            Self::Gc2 => 256 * 1024,
            Self::Gc200 | Self::Bow | Self::C600 => 624 * 1024,
        }
    }

    /// The part of each tile's memory that is interleaved, and so can be read 128 bits at a time.
    #[doc(hidden)]
    pub const fn interleaved_bytes(self) -> u64 {
        match self {
            Self::Gc2 => 128 * 1024,
            Self::Gc200 | Self::Bow | Self::C600 => 416 * 1024,
        }
    }

    /// The most floating-point operations that a tile's matrix unit does in a cycle, on operands of this type.
    #[doc(hidden)]
    pub fn peak_flops(self, operands: DataType) -> u64 {
        let of_float32 = if self == Self::Gc2 { 16 } else { 32 };
        match operands.size() {
            Some(1) if self == Self::C600 => 8 * of_float32,
            Some(1 | 2) => 4 * of_float32,
            _ => of_float32,
        }
    }

    /// Tile cycles in a second.
    pub const fn clock_hz(self) -> f64 {
        match self {
            Self::Gc2 => 1.6e9,
            Self::Gc200 => 1.33e9,
            Self::Bow => 1.85e9,
            Self::C600 => 1.5e9,
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let names = || Self::ALL.iter().map(|device| device.name());
        Self::ALL
            .iter()
            .copied()
            .find(|device| device.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                let all = names().collect::<Vec<_>>().join(", ");
                Error::invalid(format!(
                    "unknown device `{name}` (there are {all}){}",
                    suggestion(name, names())
                ))
            })
    }
}
