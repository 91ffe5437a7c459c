//! What a cast did, as a table and as JSON.

use std::collections::BTreeMap;
use std::fmt;

use quartile_core::fp8::{Counts, Format, Log2Scale};
use serde_json::json;

use super::Cast;
use super::jobs::Job;
use super::loss::Loss;
use super::recode::twin;
use crate::entry::Container;
use crate::host::is_fp8;
use crate::text::{counted, grouped, percent, printable};

/// The result of [`FileCast::run`](super::FileCast::run). `Display` gives a table for people, with the worst first.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CastSummary {
    /// Each tensor in the order of the input, other than the scales that were applied or made.
    pub tensors: Vec<CastTensor>,
    /// What the user should know: values that were lost, and scales that were assumed.
    pub notices: Vec<String>,
    /// The size of the input file, or of a model's shards.
    pub bytes_before: u64,
    /// The size of the output file, or of the shards of the output model.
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
    /// What it was multiplied by, apart from the scales of any blocks, or `None` if it was copied.
    pub log2_scale: Option<Log2Scale>,
    /// The size along each axis of the blocks that have a scale of their own, if it has any.
    pub block: Option<Vec<usize>>,
    /// Over the values that are finite before and after. Infinite if those are exact, and `None` for zeros.
    pub signal_to_noise_db: Option<f64>,
    /// Whether every value is what it was, infinities included.
    pub is_exact: bool,
    /// The values that were lost.
    pub counts: Counts,
    pub(super) loss: Loss,
}

impl CastTensor {
    pub(super) fn copied(name: &str, shape: &[usize]) -> Self {
        Self {
            name: name.into(),
            shape: shape.into(),
            log2_scale: None,
            block: None,
            signal_to_noise_db: None,
            is_exact: true,
            counts: Counts::default(),
            loss: Loss::default(),
        }
    }

    fn row(&self) -> [String; 6] {
        let scale = match (&self.block, self.log2_scale) {
            (Some(block), _) => format!("by {block:?}"),
            (None, scale) => format!("2^{}", scale.unwrap_or_default()),
        };
        let ratio = match self.signal_to_noise_db {
            Some(_) if self.is_exact => "exact".into(),
            Some(ratio) if ratio.is_finite() => format!("{ratio:.1}"),
            _ => "-".into(),
        };
        [
            printable(&self.name),
            format!("{:?}", self.shape),
            scale,
            ratio,
            grouped(self.counts.overflowed),
            grouped(self.counts.zeroed),
        ]
    }
}

impl CastSummary {
    pub(super) fn new(cast: &Cast) -> Self {
        let mut notices = cast.jobs.notices.clone();
        let has_notes = cast.checkpoint.shards[0]
            .notes
            .as_ref()
            .is_some_and(|notes| !notes.is_empty());
        if has_notes && cast.container != Container::Safetensors {
            notices.push(
                "a NumPy file has no place for the safetensors metadata, which is left out".into(),
            );
        }
        Self {
            tensors: Vec::new(),
            notices,
            bytes_before: 0,
            bytes_after: 0,
            unrecorded_scale: None,
        }
    }

    pub(super) fn conclude(&mut self, cast: &Cast) {
        let to = cast.options.to;
        if cast.container == Container::Npy && is_fp8(to) {
            self.unrecorded_scale = self.tensors.first().and_then(|tensor| tensor.log2_scale);
        }
        let is_rounded_again = |(job, tensor): &(&Job, &CastTensor)| {
            let from = job.from.and_then(Format::of);
            let is_kin = |from: Format| from.data_type() == to || twin(from).data_type() == to;
            from.is_some_and(is_kin) && tensor.loss.changes_finite_values()
        };
        let mut jobs = cast.jobs.list.iter().zip(&self.tensors);
        if let Some((job, _)) = jobs.find(is_rounded_again) {
            self.notices.push(format!("`{}` was fp8 already, and was rounded again; with no scale option it keeps its values", job.name));
        }

        self.note(
            |loss| loss.spoiled,
            "finite value",
            "became NaN or infinite",
        );
        self.note(
            |loss| loss.infinities_to_nan,
            "infinite value",
            "became NaN",
        );
        self.note(
            |loss| loss.infinities_clipped,
            "infinite value",
            "became finite",
        );
    }

    fn note(&mut self, count: impl Fn(Loss) -> u64, noun: &str, fate: &str) {
        if let Some(first) = self.tensors.iter().find(|tensor| count(tensor.loss) > 0) {
            let total: u64 = self.tensors.iter().map(|tensor| count(tensor.loss)).sum();
            self.notices.push(format!(
                "{} {fate}, first in `{}`",
                counted(total as usize, noun),
                first.name
            ));
        }
    }

    /// Those that were cast: first any with overflow, and then by their signal-to-noise ratio.
    fn worst_first(&self) -> Vec<&CastTensor> {
        let mut cast: Vec<_> = self
            .tensors
            .iter()
            .filter(|tensor| tensor.log2_scale.is_some())
            .collect();
        let ratio = |tensor: &CastTensor| tensor.signal_to_noise_db.unwrap_or(f64::INFINITY);
        let is_whole =
            |tensor: &CastTensor| tensor.counts.overflowed + tensor.loss.infinities_to_nan == 0;
        cast.sort_by(|a, b| {
            is_whole(a)
                .cmp(&is_whole(b))
                .then(ratio(a).total_cmp(&ratio(b)))
        });
        cast
    }

    fn copied(&self) -> impl Iterator<Item = &str> {
        self.tensors
            .iter()
            .filter(|tensor| tensor.log2_scale.is_none())
            .map(|tensor| tensor.name.as_str())
    }

    /// The summary as indented JSON, with every tensor that was cast, worst first. JSON has no infinity, so an exact
    /// cast has no ratio, and says that it is `exact`.
    pub fn to_json(&self) -> String {
        let tensor = |tensor: &CastTensor| {
            json!({
                "name": tensor.name,
                "shape": tensor.shape,
                "log2_scale": tensor.log2_scale.map(Log2Scale::get),
                "block": tensor.block,
                "signal_to_noise_db": tensor.signal_to_noise_db,
                "exact": tensor.is_exact,
                "overflowed": tensor.counts.overflowed,
                "zeroed": tensor.counts.zeroed,
                "nan": tensor.counts.nan,
                "infinite": tensor.counts.infinite,
            })
        };
        let summary = json!({
            "format": 1,
            "bytes_before": self.bytes_before,
            "bytes_after": self.bytes_after,
            "tensors": self.worst_first().into_iter().map(tensor).collect::<Vec<_>>(),
            "copied": self.copied().collect::<Vec<_>>(),
            "notices": self.notices,
        });
        format!("{summary:#}\n")
    }

    fn table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const WIDEST_COLUMN: usize = 80;
        let tensors = self.worst_first();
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
            .chain(tensors.iter().take(LISTED).map(|tensor| tensor.row()))
            .collect();
        let width = |column: usize| {
            rows.iter()
                .map(|row| row[column].chars().count())
                .max()
                .unwrap_or(0)
                .min(WIDEST_COLUMN)
        };
        for row in &rows {
            write!(f, "{:1$}  {2:3$}", row[0], width(0), row[1], width(1))?;
            (2..row.len())
                .try_for_each(|column| write!(f, "  {:>1$}", row[column], width(column)))?;
            writeln!(f)?;
        }
        more(tensors.len(), "that are no worse", f)
    }

    /// The tensors of all the layers are one line.
    fn list_copied(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut kinds = BTreeMap::<String, Vec<&str>>::new();
        for name in self.copied() {
            let parts = name.split('.').map(|part| {
                if part.parse::<u64>().is_ok() {
                    "*"
                } else {
                    part
                }
            });
            kinds
                .entry(parts.collect::<Vec<_>>().join("."))
                .or_default()
                .push(name);
        }
        for (kind, names) in kinds.iter().take(LISTED) {
            match names[..] {
                [only] => writeln!(f, "copied: {}", printable(only))?,
                _ => writeln!(
                    f,
                    "copied: {} ({})",
                    printable(kind),
                    counted(names.len(), "tensor")
                )?,
            }
        }
        more(kinds.len(), "kinds that were copied", f)
    }
}

const LISTED: usize = 20;

fn more(count: usize, what: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    match count.saturating_sub(LISTED) {
        0 => Ok(()),
        more => writeln!(
            f,
            "and {} more {what}, which the JSON summary lists",
            grouped(more as u64)
        ),
    }
}

impl fmt::Display for CastSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.table(f)?;
        self.list_copied(f)?;
        let share = percent(self.bytes_after, self.bytes_before);
        writeln!(
            f,
            "{} bytes before, {} after ({share})",
            grouped(self.bytes_before),
            grouped(self.bytes_after)
        )?;
        match self.unrecorded_scale.map(|scale| -scale.get()) {
            Some(32) => writeln!(
                f,
                "A .npy has no room for the scale, and 32 is out of range. Decode with 31, then double."
            ),
            Some(0) | None => Ok(()),
            Some(undo) => writeln!(
                f,
                "A .npy has no room for the scale. Decode it with --log2-scale {undo}"
            ),
        }
    }
}
