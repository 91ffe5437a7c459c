//! What a cast of a file did, and its table.

use std::fmt;

use quartile_core::DataType;
use quartile_core::fp8::{Counts, Format, Log2Scale, Overflow};

use crate::text::{counted, grouped, printable};

/// The result of [`FileCast::run`](super::FileCast::run). `Display` gives a table for people.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CastSummary {
    /// Each tensor, other than scales.
    pub tensors: Vec<CastTensor>,
    /// What the user should know: values that were lost, and scales that were assumed.
    pub notices: Vec<String>,
    /// The size of the input file.
    pub bytes_before: u64,
    /// The size of the output file.
    pub bytes_after: u64,
    /// The scale of fp8 that was written to a `.npy`, which has no room for it.
    pub unrecorded_scale: Option<Log2Scale>,
}

/// What a cast did to one tensor.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CastTensor {
    /// Its name.
    pub name: String,
    /// Its shape.
    pub shape: Vec<usize>,
    /// What it was multiplied by, or `None` if it is no float and was copied.
    pub log2_scale: Option<Log2Scale>,
    /// Over the values that are finite before and after. Infinite for an exact cast, and `None` for zeros.
    pub signal_to_noise_db: Option<f64>,
    /// The values that were lost.
    pub counts: Counts,
}

impl CastSummary {
    pub(super) fn note_losses(&mut self, to: DataType, overflow: Overflow) {
        let lost: Vec<_> = self
            .tensors
            .iter()
            .filter(|tensor| tensor.counts.overflowed > 0)
            .collect();
        let (became, remedy) = match Format::of(to) {
            Some(_) if overflow == Overflow::Saturate => return,
            Some(format) => (
                if format == Format::E5M2 {
                    "infinite"
                } else {
                    "NaN"
                },
                "; try --log2-scale auto or --overflow saturate",
            ),
            None => ("infinite", ""),
        };
        if let Some(first) = lost.first() {
            let values = counted(
                lost.iter()
                    .map(|tensor| tensor.counts.overflowed as usize)
                    .sum(),
                "finite value",
            );
            self.notices.push(format!(
                "{values} overflowed and became {became}, first in `{}`{remedy}",
                first.name
            ));
        }
    }
}

impl fmt::Display for CastSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WIDEST_COLUMN: usize = 80;
        let row = |tensor: &CastTensor| {
            let (name, shape) = (printable(&tensor.name), format!("{:?}", tensor.shape));
            let ratio = match tensor.signal_to_noise_db {
                Some(f64::INFINITY) => "exact".into(),
                ratio => ratio.map_or("-".into(), |ratio| format!("{ratio:.1}")),
            };
            match tensor.log2_scale {
                Some(scale) => [
                    name,
                    shape,
                    format!("2^{scale}"),
                    ratio,
                    grouped(tensor.counts.overflowed),
                    grouped(tensor.counts.zeroed),
                ],
                None => [
                    name,
                    shape,
                    "copied".into(),
                    "-".into(),
                    "-".into(),
                    "-".into(),
                ],
            }
        };
        let heading = [
            "tensor",
            "shape",
            "scale",
            "SNR (dB)",
            "overflowed",
            "zeroed",
        ]
        .map(String::from);
        let rows: Vec<_> = [heading]
            .into_iter()
            .chain(self.tensors.iter().map(row))
            .collect();
        let widths: [usize; 6] = std::array::from_fn(|column| {
            rows.iter()
                .map(|row| row[column].chars().count())
                .max()
                .unwrap_or(0)
                .min(WIDEST_COLUMN)
        });
        for row in &rows {
            write!(f, "{:1$}  {2:3$}", row[0], widths[0], row[1], widths[1])?;
            row.iter()
                .zip(widths)
                .skip(2)
                .try_for_each(|(cell, width)| write!(f, "  {cell:>width$}"))?;
            writeln!(f)?;
        }
        writeln!(
            f,
            "{} bytes before, {} after",
            grouped(self.bytes_before),
            grouped(self.bytes_after)
        )?;
        match self.unrecorded_scale.map(|scale| -scale.get()) {
            Some(32) => writeln!(
                f,
                "A .npy has no room for the scale, and 32 is out of range. Decode with 31, then double."
            ),
            Some(undo) => writeln!(
                f,
                "A .npy has no room for the scale. Decode it with --log2-scale {undo}"
            ),
            None => Ok(()),
        }
    }
}
