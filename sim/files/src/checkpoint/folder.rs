//! Writing a model's folder: its shards, its index, its config, and its other files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::contents::Contents;
use super::input::Folder;
use super::outputs::Outputs;
use super::{Cast, CastSummary, compressed_tensors, config, shard};
use crate::error::ensure;
use crate::output_folder::OutputFolder;
use crate::{Error, Result};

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

/// Returns the files of the input that the output does without.
pub(super) fn write(
    cast: &Cast,
    folder: &Folder,
    shards: &[Outputs],
    output: &OutputFolder,
    summary: &mut CastSummary,
) -> Result<Vec<PathBuf>> {
    let texts = rewritten_files(cast, folder, shards);
    let contents = Contents::of(&folder.path, |path| output.is(path))?;
    summary.notices.extend(check_links(folder, &contents)?);
    let is_replaced = |path: &PathBuf| folder.shards.contains(path) || texts.contains_key(path);
    let others: Vec<_> = contents
        .files
        .iter()
        .filter(|path| !is_replaced(path))
        .cloned()
        .collect();
    for relative in &contents.folders {
        output.folder(relative)?;
    }

    for (number, (relative, outputs)) in folder.shards.iter().zip(shards).enumerate() {
        let file = output.file(relative)?;
        shard::write(cast, number, outputs, &file, summary)?;
        file.commit()?;
    }
    for (relative, text) in &texts {
        let Some(text) = text else { continue };
        let mut file = output.file(relative)?;
        file.write(text)?;
        file.commit()?;
    }
    for relative in others.iter().filter(|_| !output.replaces_original()) {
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
    let is_dropped = |path: &PathBuf| texts.get(path).is_some_and(Option::is_none);
    Ok(contents.files.into_iter().filter(is_dropped).collect())
}

/// Returns a notice for each link that leads out of the folder. The model cannot do without its config and its index.
fn check_links(folder: &Folder, contents: &Contents) -> Result<Vec<String>> {
    let index = folder
        .index
        .as_ref()
        .and_then(|index| index.path.file_name());
    for needed in index
        .map(Path::new)
        .into_iter()
        .chain([Path::new(config::FILE)])
    {
        ensure!(
            !contents.leads_out(needed),
            "{} is a link that leads out of the model's folder; put a copy of the file in its place",
            folder.path.join(needed).display()
        );
    }
    let notice = |link: &PathBuf| {
        let is_of_weights = folder.shards.iter().any(|shard| shard.starts_with(link));
        let fate = if is_of_weights {
            "only the weights there were read"
        } else {
            "it is not copied"
        };
        format!(
            "{} is a link that leads out of the model's folder, and {fate}",
            link.display()
        )
    };
    Ok(contents.links_out.iter().map(notice).collect())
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
