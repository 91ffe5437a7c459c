//! Writing a model's folder: its shards, its index, its config, and its other files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::checkpoint::Folder;
use super::outputs::Outputs;
use super::{Cast, CastSummary, compressed_tensors, config, shard};
use crate::error::ensure;
use crate::files::output::OutputFolder;
use crate::{Error, Result};

/// These describe the old files, and can hold a second copy of them.
const LEFT_BEHIND: [&str; 2] = [".git", ".cache"];
const OF_WEIGHTS: [&str; 8] = [
    "safetensors",
    "bin",
    "pt",
    "pth",
    "onnx",
    "gguf",
    "h5",
    "msgpack",
];

pub(super) fn write(
    cast: &Cast,
    folder: &Folder,
    shards: &[Outputs],
    output: &OutputFolder,
    summary: &mut CastSummary,
) -> Result<()> {
    let texts = rewritten_files(cast, folder, shards);
    let replaced = folder
        .shards
        .iter()
        .chain(texts.keys())
        .map(PathBuf::as_path)
        .collect();
    // First, as a link that leads nowhere should not waste a long cast.
    let others = other_files(&folder.path, &replaced, output)?;

    for (number, (relative, outputs)) in folder.shards.iter().zip(shards).enumerate() {
        let file = output.file(relative)?;
        shard::write(cast, number, outputs, &file, summary)?;
        file.commit()?;
    }
    for (relative, text) in texts {
        let Some(text) = text else { continue };
        let mut file = output.file(&relative)?;
        file.write(text)?;
        file.commit()?;
    }
    for relative in &others {
        if cast.options.cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let path = folder.path.join(relative);
        let mut source = File::open(&path).map_err(Error::io(&path))?;
        let file = output.file(relative)?;
        io::copy(&mut source, &mut file.handle()?).map_err(Error::io(file.path()))?;
        file.commit()?;
    }

    let has_weights = |path: &&PathBuf| {
        path.extension()
            .is_some_and(|found| OF_WEIGHTS.iter().any(|known| found == *known))
    };
    if let Some(first) = others.iter().find(has_weights) {
        summary.notices.push(format!(
            "{} and any other weights beside the model's own are copied, not cast",
            first.display()
        ));
    }
    Ok(())
}

/// The new text of each file that changes, or `None` for one that goes.
fn rewritten_files(
    cast: &Cast,
    folder: &Folder,
    shards: &[Outputs],
) -> BTreeMap<PathBuf, Option<String>> {
    let mut texts = BTreeMap::new();
    if let Some(index) = &folder.index {
        let entries = || {
            shards
                .iter()
                .zip(&folder.shards)
                .flat_map(|(outputs, shard)| {
                    outputs.entries.iter().map(move |entry| (entry, shard))
                })
        };
        let map = entries()
            .map(|(entry, shard)| (entry.name.as_str(), shard.as_path()))
            .collect();
        let text = index.rewritten(map, entries().map(|(entry, _)| entry.bytes).sum());
        texts.insert(
            index.path.file_name().unwrap_or_default().into(),
            Some(text),
        );
    }
    let old = &cast.checkpoint.config;
    let new = (cast.jobs.strategy)
        .map(|strategy| compressed_tensors::config(cast.checkpoint, &cast.jobs, strategy));
    if new.is_some() || (old.is_quantised() && cast.jobs.ends_quantisation()) {
        texts.insert(config::FILE.into(), old.rewritten(new));
        texts.insert(config::QUANTISATION_FILE.into(), None);
    }
    if cast.jobs.ends_quantisation() {
        texts.extend(config::QUANTO_FILES.map(|file| (file.into(), None)));
    }
    texts
}

/// Makes the folders, and returns the files to copy. Links are followed, as those in a download cache must be.
fn other_files(
    folder: &Path,
    replaced: &BTreeSet<&Path>,
    output: &OutputFolder,
) -> Result<Vec<PathBuf>> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        !LEFT_BEHIND.iter().any(|name| entry.file_name() == *name) && !output.is(entry.path())
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder)
        .min_depth(1)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_wanted)
    {
        let entry = entry.map_err(Error::invalid)?;
        let relative = entry.path().strip_prefix(folder).map_err(Error::invalid)?;
        if entry.file_type().is_dir() {
            output.folder(relative)?;
        } else if !replaced.contains(relative) {
            ensure!(
                entry.file_type().is_file(),
                "{} is neither a file nor a folder",
                entry.path().display()
            );
            files.push(relative.into());
        }
    }
    Ok(files)
}
