//! Casting a file or a model's folder to or from fp8.
//!
//! The [`input`] is opened, and its [`names`] say which tensors are the scales of which. That gives a list of
//! [`jobs`]. Then each [`shard`] is written, a chunk of [`values`] at a time, and a [`loss`] that lacks the user's
//! [`consent`] ends the cast before the output has its name.

mod compressed_tensors;
mod config;
mod consent;
mod contents;
mod defaults;
mod encode;
mod families;
mod folder;
mod grid;
mod index;
mod input;
mod jobs;
mod json;
mod labels;
mod load;
mod loss;
mod markers;
mod names;
mod options;
mod outputs;
mod overwriting;
mod recode;
mod scaling;
mod selection;
mod shard;
mod summary;
mod sums;
mod values;
mod widen;

use std::path::Path;

use quartile_core::fp8::Format;

use self::input::Checkpoint;
use self::jobs::{Job, Jobs};
pub use self::load::{BlockScales, LoadedCheckpoint, LoadedTensor};
use self::options::Target;
pub use self::options::{CastLayout, FileCast, Scales};
use self::outputs::Outputs;
pub use self::summary::{CastSummary, CastTensor};
use super::OutputFile;
use super::access::Mode;
use super::entry::Container;
use super::output_folder::OutputFolder;
use crate::Result;
use crate::error::ensure;

/// All that is settled before anything is written.
struct Cast<'a> {
    options: &'a FileCast,
    target: Target,
    container: Container,
    checkpoint: &'a Checkpoint,
    jobs: Jobs,
}

impl Cast<'_> {
    fn target_of(&self, job: &Job) -> Target {
        // The new scale would be lost in a `.npy`, unless the caller has asked to be told it.
        let has_room = self.container != Container::Npy || self.options.keeps_codes;
        match Format::of(self.options.to) {
            Some(to) if job.keeps_values && has_room => Target::Recoded(to),
            _ => self.target,
        }
    }

    /// Nothing gets its name until all has been written.
    fn write(&self, entries: &[Outputs], input: &Path, output: &Path) -> Result<CastSummary> {
        let mut report = self
            .options
            .report
            .as_ref()
            .map(OutputFile::create)
            .transpose()?;
        let mut summary = CastSummary::new(self);
        let mut conclude = |summary: &mut CastSummary| {
            summary.conclude(self);
            report
                .iter_mut()
                .try_for_each(|report| report.write(summary.to_json()))
        };
        self.options.progress.start(shard::bytes_to_read(self));
        if let Some(folder) = &self.checkpoint.folder {
            let output = OutputFolder::create(output, input)?;
            let dropped = folder::write(self, folder, entries, &output, &mut summary)?;
            conclude(&mut summary)?;
            output.commit(&dropped)?;
        } else {
            let output = OutputFile::create_as(output, output.into(), Mode::no_wider_than(input))?;
            shard::write(self, 0, &entries[0], &output, &mut summary)?;
            conclude(&mut summary)?;
            output.commit()?;
        }
        report.into_iter().try_for_each(OutputFile::commit)?;
        Ok(summary)
    }
}

impl FileCast {
    /// Casts a file into another, or a model's folder into a new one, a chunk at a time. On failure, an existing
    /// output is as it was.
    pub fn run(&self, input: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<CastSummary> {
        let (input, output) = (input.as_ref(), output.as_ref());
        let container = if input.is_dir() {
            ensure!(
                Container::of(output).is_err(),
                "{} is a folder, so the output must be one too, not {}",
                input.display(),
                output.display()
            );
            Container::Safetensors
        } else {
            Container::of(output)?
        };
        ensure!(
            !self.compress || container == Container::Npz,
            "--compress is for a .npz, which {} is not",
            output.display()
        );
        let mut checkpoint = Checkpoint::open(input)?;
        overwriting::check(self, &checkpoint, output)?;
        let options = &self
            .with_defaults(&checkpoint, container)
            .map_err(|error| error.within(input.display()))?;
        let target = options.target()?;
        let jobs = labels::apply(self.from, &mut checkpoint)
            .and_then(|()| Jobs::new(options, &checkpoint));
        let jobs = jobs.map_err(|error| error.within(input.display()))?;
        let cast = Cast {
            options,
            target,
            container,
            checkpoint: &checkpoint,
            jobs,
        };
        let entries = outputs::of(&cast).map_err(|error| error.within(input.display()))?;

        cast.write(&entries, input, output)
    }
}
