//! The input of a cast: one file, or the shards of a model, as one set of tensors.

use std::collections::{BTreeMap, BTreeSet, hash_map};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::config::{self, Config};
use super::index::{self, Index};
use super::names;
use crate::catalogue::{Catalogue, Source};
use crate::data::Data;
use crate::entry::{Container, Entry};
use crate::error::ensure;
use crate::host::is_fp8;
use crate::{Error, Result};

const SINGLE_FILE: &str = "model.safetensors";
const USUAL_INDEX: &str = "model.safetensors.index.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct TensorId {
    pub shard: usize,
    pub index: usize,
}

pub(super) struct Folder {
    pub path: PathBuf,
    /// The path of each shard within it.
    pub shards: Vec<PathBuf>,
    pub index: Option<Index>,
    /// Whether these are the files that transformers would look for.
    pub is_as_transformers_loads: bool,
}

pub(super) struct Checkpoint {
    /// If the input is one file, it is the first, and any others are read only for its scales.
    pub shards: Vec<Catalogue>,
    pub folder: Option<Folder>,
    pub config: Config,
    /// Whether it is a shard whose index is missing, so that its scales might be in another.
    pub is_stray_shard: bool,
    /// The index and the configs beside an input that is one file.
    pub described_by: Vec<PathBuf>,
    by_name: BTreeMap<String, TensorId>,
}

/// The names in a folder that end so, in order.
fn names_ending(folder: &Path, suffix: &str) -> Result<Vec<String>> {
    let entries = folder.read_dir().map_err(Error::io(folder))?.flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names
        .filter(|name| name.ends_with(suffix) && !name.starts_with("._"))
        .collect();
    names.sort();
    Ok(names)
}

fn open_shard(folder: &Path, shard: &Path, index: Option<&Index>) -> Result<Catalogue> {
    let path = folder.join(shard);
    if let Some(index) = index {
        ensure!(
            path.exists(),
            "{} names the shard `{}`, which is missing",
            index.path.display(),
            shard.display()
        );
    }
    ensure!(path.is_file(), "{} is not a file", path.display());
    Ok(Catalogue::read(&path)?.0)
}

impl Folder {
    fn find(path: &Path, config: &Config) -> Result<Self> {
        let named = config.get(config::WEIGHTS).and_then(Value::as_str);
        let weights = match named {
            Some(name) => check_named_weights(path, name).map(|()| name.to_owned())?,
            None => usual_weights(path)?,
        };
        if !weights.ends_with(index::SUFFIX) {
            return Ok(Self {
                path: path.into(),
                shards: vec![weights.into()],
                index: None,
                is_as_transformers_loads: named.is_some() || path.join(SINGLE_FILE).exists(),
            });
        }
        let index = Index::read(&path.join(&weights))?;
        let shards: BTreeSet<_> = index.shards.values().cloned().collect();
        ensure!(
            !shards.is_empty(),
            "{} names no tensors",
            index.path.display()
        );
        ensure!(
            named.is_some()
                || !path.join(SINGLE_FILE).exists()
                || shards.contains(Path::new(SINGLE_FILE)),
            "{} has both {SINGLE_FILE} and an index of other files; remove whichever is stale",
            path.display()
        );
        Ok(Self {
            path: path.into(),
            shards: shards.into_iter().collect(),
            index: Some(index),
            is_as_transformers_loads: named.is_some() || weights == USUAL_INDEX,
        })
    }
}

fn check_named_weights(folder: &Path, name: &str) -> Result<()> {
    let is_safetensors = name.ends_with(".safetensors") || name.ends_with(index::SUFFIX);
    let is_beside_it = Path::new(name).file_name().is_some_and(|file| file == name);
    ensure!(
        is_safetensors && is_beside_it && folder.join(name).is_file(),
        "the config's `{}` is `{name}`, which is not a .safetensors file or an index in {}",
        config::WEIGHTS,
        folder.display()
    );
    Ok(())
}

/// The usual names win. Failing those, the folder must have one index, or one file of tensors.
fn usual_weights(folder: &Path) -> Result<String> {
    let shown = folder.display();
    let indexes = names_ending(folder, index::SUFFIX)?;
    let files = names_ending(folder, ".safetensors")?;
    match (&indexes[..], &files[..]) {
        _ if indexes.iter().any(|index| index == USUAL_INDEX) => Ok(USUAL_INDEX.into()),
        _ if files.iter().any(|file| file == SINGLE_FILE) => Ok(SINGLE_FILE.into()),
        ([only], _) | ([], [only]) => Ok(only.clone()),
        ([], []) => Err(Error::invalid(format!(
            "{shown} has no .safetensors file; name the folder that has the model's own"
        ))),
        _ => Err(Error::invalid(format!(
            "{shown} has neither {SINGLE_FILE} nor {USUAL_INDEX}, and several files that could be the model; cast each by itself"
        ))),
    }
}

impl Checkpoint {
    pub fn open(path: &Path) -> Result<Self> {
        if path.is_dir() {
            Self::of_folder(path)
        } else {
            Self::of_file(path)
        }
    }

    fn new(shards: Vec<Catalogue>, config: Config) -> Result<Self> {
        let mut by_name = BTreeMap::new();
        for (shard, catalogue) in shards.iter().enumerate() {
            for (index, Entry { name, .. }) in catalogue.entries.iter().enumerate() {
                if let Some(first) = by_name.insert(name.clone(), TensorId { shard, index }) {
                    let [first, second] =
                        [first.shard, shard].map(|shard| shards[shard].path.display());
                    return Err(Error::invalid(format!(
                        "`{name}` is in both {first} and {second}"
                    )));
                }
            }
        }
        Ok(Self {
            shards,
            folder: None,
            config,
            is_stray_shard: false,
            described_by: Vec::new(),
            by_name,
        })
    }

    fn of_folder(path: &Path) -> Result<Self> {
        let config = Config::read(path)?;
        let folder = Folder::find(path, &config)?;
        let shards = folder
            .shards
            .iter()
            .map(|shard| open_shard(&folder.path, shard, folder.index.as_ref()));
        let checkpoint = Self::new(shards.collect::<Result<_>>()?, config)?;
        if let Some(index) = &folder.index {
            for (name, shard) in &index.shards {
                let is_there = checkpoint
                    .find(name)
                    .is_some_and(|id| folder.shards[id.shard] == *shard);
                ensure!(
                    is_there,
                    "{} says that `{name}` is in `{}`, but it is not",
                    index.path.display(),
                    shard.display()
                );
            }
        }
        let is_stray_shard = folder.index.is_none() && is_named_as_a_shard(&folder.shards[0]);
        Ok(Self {
            folder: Some(folder),
            is_stray_shard,
            ..checkpoint
        })
    }

    /// A shard alone can look unscaled. The index and the config beside it tell.
    fn of_file(path: &Path) -> Result<Self> {
        let (catalogue, _) = Catalogue::read(path)?;
        let codes = catalogue
            .entries
            .iter()
            .filter(|entry| entry.dtype().is_some_and(is_fp8));
        let modules: BTreeSet<_> = codes
            .map(|entry| names::module(&entry.name).to_owned())
            .collect();
        if catalogue.container != Container::Safetensors || modules.is_empty() {
            return Self::new(vec![catalogue], Config::default());
        }
        let folder = path
            .parent()
            .filter(|folder| *folder != Path::new(""))
            .unwrap_or(Path::new("."));
        let file = Path::new(path.file_name().unwrap_or_default());
        let index = index_naming(folder, file)?;

        let mut neighbours = BTreeSet::new();
        for (name, shard) in index.iter().flat_map(|index| &index.shards) {
            if shard != file && modules.contains(names::module(name)) && names::could_be_scale(name)
            {
                neighbours.insert(shard);
            }
        }
        let neighbours = neighbours
            .into_iter()
            .map(|shard| open_shard(folder, shard, index.as_ref()));
        let shards = [Ok(catalogue)]
            .into_iter()
            .chain(neighbours)
            .collect::<Result<_>>()?;
        let is_of_model =
            index.is_some() || file == Path::new(SINGLE_FILE) || is_named_as_a_shard(file);
        let config = if is_of_model {
            Config::read(folder)?
        } else {
            Config::default()
        };
        let configs = [config::FILE, config::QUANTISATION_FILE].map(|name| folder.join(name));
        let index_path = index.iter().map(|index| index.path.clone());
        Ok(Self {
            described_by: index_path
                .chain(configs.into_iter().filter(|_| is_of_model))
                .collect(),
            is_stray_shard: index.is_none() && is_named_as_a_shard(file),
            ..Self::new(shards, config)?
        })
    }

    /// The shards that are cast.
    pub fn written(&self) -> &[Catalogue] {
        &self.shards[..self.folder.as_ref().map_or(1, |folder| folder.shards.len())]
    }

    /// Theirs, in the order of the files.
    pub fn tensors(&self) -> impl Iterator<Item = (TensorId, &Entry)> {
        self.written()
            .iter()
            .enumerate()
            .flat_map(|(shard, catalogue)| {
                catalogue
                    .entries
                    .iter()
                    .enumerate()
                    .map(move |(index, entry)| (TensorId { shard, index }, entry))
            })
    }

    pub fn find(&self, name: &str) -> Option<TensorId> {
        self.by_name.get(name).copied()
    }

    pub fn entry(&self, id: TensorId) -> &Entry {
        &self.shards[id.shard].entries[id.index]
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader {
            checkpoint: self,
            open: FxHashMap::default(),
        }
    }
}

/// As `model-00001-of-00002.safetensors` is.
fn is_named_as_a_shard(file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    stem.rsplit_once("-of-")
        .is_some_and(|(_, count)| count.parse::<u32>().is_ok_and(|count| count > 1))
}

/// Only the index that shares the start of a file's name can be its own.
fn index_naming(folder: &Path, file: &Path) -> Result<Option<Index>> {
    for name in names_ending(folder, index::SUFFIX).unwrap_or_default() {
        let is_related = file
            .to_string_lossy()
            .starts_with(name.trim_end_matches(index::SUFFIX));
        match Index::read(&folder.join(&name)) {
            Ok(index) if index.shards.values().any(|shard| shard == file) => {
                return Ok(Some(index));
            }
            Err(error) if is_related => return Err(error),
            _ => {}
        }
    }
    Ok(None)
}

/// One thread's open files.
pub(super) struct Reader<'a> {
    checkpoint: &'a Checkpoint,
    open: FxHashMap<usize, Source>,
}

impl Reader<'_> {
    pub fn data(&mut self, id: TensorId) -> Result<Data<'_>> {
        // A model can have more shards than a process may have open files.
        const MOST_OPEN: usize = 4;
        if self.open.len() >= MOST_OPEN && !self.open.contains_key(&id.shard) {
            self.open.clear();
        }
        let catalogue = &self.checkpoint.shards[id.shard];
        let source = match self.open.entry(id.shard) {
            hash_map::Entry::Occupied(open) => open.into_mut(),
            hash_map::Entry::Vacant(closed) => closed.insert(catalogue.open()?),
        };
        catalogue.data(source, id.index)
    }

    pub fn whole(&mut self, id: TensorId) -> Result<Vec<u8>> {
        self.data(id)?.whole()
    }
}
