//! Keeping a cast's outputs off its inputs, and off each other.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::FileCast;
use super::input::Checkpoint;
use crate::check_outputs;
use crate::error::ensure;
use crate::{Error, Result};

fn files_read(checkpoint: &Checkpoint) -> Vec<PathBuf> {
    let shards = checkpoint.shards.iter().map(|shard| shard.path.clone());
    let in_folder = checkpoint
        .folder
        .iter()
        .flat_map(|folder| WalkDir::new(&folder.path));
    let in_folder = in_folder.flatten().map(walkdir::DirEntry::into_path);
    let beside = checkpoint.described_by.iter().cloned();
    shards
        .chain(beside)
        .chain(in_folder)
        .filter(|path| path.is_file())
        .collect()
}

pub(super) fn check(options: &FileCast, checkpoint: &Checkpoint, output: &Path) -> Result<()> {
    let mut outputs = vec![("the output", output)];
    outputs.extend(options.report.as_deref().map(|path| ("--report", path)));
    let mut inputs = Vec::new();
    if !options.overwrites {
        inputs = files_read(checkpoint);
        inputs.extend(checkpoint.folder.iter().map(|folder| folder.path.clone()));
    }
    let inputs: Vec<_> = inputs
        .iter()
        .map(|path| ("an input", path.as_path()))
        .collect();
    check_outputs(&outputs, &inputs)?;

    if let Some(report) = &options.report {
        let absolute = |path| std::path::absolute(path).map_err(Error::io(path));
        ensure!(
            !absolute(report.as_path())?.starts_with(absolute(output)?),
            "--report must be outside the output folder, which appears whole"
        );
    }
    Ok(())
}
