//! Reading array files, whole or a chunk at a time.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use zip::{CompressionMethod, ZipArchive};

use super::data::Data;
use super::entry::{Container, Entry, Layout};
use super::safetensors::Notes;
use super::{npy, safetensors};
use crate::error::ensure;
use crate::suggestion::suggestion;
use crate::{Error, HostTensor, Result, TensorType};

/// Deflate cannot shrink data by more than about 1032 to 1.
const GREATEST_COMPRESSION: u64 = 1100;

enum Source {
    Plain(File),
    Zip(ZipArchive<BufReader<File>>),
}

/// Where an array's data is: from `offset` in the file, or in a member of the archive.
#[derive(Clone, Copy)]
struct Location {
    member: usize,
    offset: u64,
    layout: Layout,
}

/// An open `.npy`, `.npz` or `.safetensors` file whose headers have been checked against its size.
///
/// Fortran order and big-endian data read as plain arrays. A `.npy` has one array, named after the file.
pub struct ArrayFile {
    path: PathBuf,
    source: Source,
    locations: Vec<Location>,
    /// The indices of the entries, in order of name.
    by_name: Vec<usize>,
    pub(super) container: Container,
    pub(super) entries: Vec<Entry>,
    pub(super) notes: Notes,
    pub(super) is_compressed: bool,
    pub(super) size: u64,
}

impl ArrayFile {
    /// Reads the headers. The extension says what kind of file it is.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let container = Container::of(path)?;
        let file = File::open(path).map_err(Error::io(path))?;
        let size = file.metadata().map_err(Error::io(path))?.len();
        let source = match container {
            Container::Npz => {
                Source::Zip(ZipArchive::new(BufReader::new(file)).map_err(|error| {
                    Error::invalid(format!(
                        "{}: the file is truncated, or not a .npz archive: {error}",
                        path.display()
                    ))
                })?)
            }
            _ => Source::Plain(file),
        };
        let mut opened = Self {
            path: path.into(),
            source,
            locations: Vec::new(),
            by_name: Vec::new(),
            container,
            entries: Vec::new(),
            notes: None,
            is_compressed: false,
            size,
        };
        opened
            .read_headers()
            .map_err(|error| error.within(path.display()))?;
        Ok(opened)
    }

    fn read_headers(&mut self) -> Result<()> {
        let mut found = |(entry, layout, offset), member| {
            self.entries.push(entry);
            self.locations.push(Location {
                member,
                offset,
                layout,
            });
        };
        match &mut self.source {
            Source::Plain(file) if self.container == Container::Npy => {
                found(
                    npy::read_header(
                        &self.path.file_stem().unwrap_or_default().to_string_lossy(),
                        file,
                        self.size,
                    )?,
                    0,
                );
            }
            Source::Plain(file) => {
                let tensors;
                (tensors, self.notes) = safetensors::read_header(file, self.size)?;
                tensors
                    .into_iter()
                    .for_each(|(entry, offset)| found((entry, Layout::default(), offset), 0));
            }
            Source::Zip(archive) => {
                for index in 0..archive.len() {
                    let mut member = archive.by_index(index).map_err(Error::invalid)?;
                    let name = member.name().map_err(Error::invalid)?.into_owned();
                    let size = member.size();
                    if member.is_dir() || name.starts_with("__MACOSX/") {
                        continue;
                    }
                    let is_compressed = member.compression() != CompressionMethod::Stored;
                    let most =
                        member
                            .compressed_size()
                            .min(self.size)
                            .saturating_mul(if is_compressed {
                                GREATEST_COMPRESSION
                            } else {
                                1
                            });
                    ensure!(
                        size <= most,
                        "`{name}` claims {size} bytes, more than the archive can hold"
                    );
                    self.is_compressed |= is_compressed;
                    let header = npy::read_header(
                        name.strip_suffix(".npy").unwrap_or(&name),
                        &mut member,
                        size,
                    );
                    found(
                        header.map_err(|error| error.within(format!("`{name}`")))?,
                        index,
                    );
                }
            }
        }
        let name = |index: usize| &self.entries[index].name;
        self.by_name = (0..self.entries.len()).collect();
        self.by_name.sort_unstable_by_key(|&index| name(index));
        for pair in self.by_name.windows(2) {
            ensure!(
                name(pair[0]) != name(pair[1]),
                "two arrays are named `{}`",
                name(pair[0])
            );
        }
        Ok(())
    }

    /// The name of each array, in the file's order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| entry.name.as_str())
    }

    /// Whether it has an array of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.index_of(name).is_some()
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        let found = self
            .by_name
            .binary_search_by_key(&name, |&index| &self.entries[index].name);
        found.ok().map(|rank| self.by_name[rank])
    }

    fn find(&self, name: &str) -> Result<(usize, TensorType)> {
        let path = self.path.display();
        let index = self.index_of(name).ok_or_else(|| {
            Error::invalid(format!(
                "{path} has no array `{name}`{}",
                suggestion(name, self.names())
            ))
        })?;
        let Entry { stored, shape, .. } = &self.entries[index];
        let dtype = self.entries[index].dtype().ok_or_else(|| {
            Error::invalid(format!(
                "{path}: `{name}` holds {stored}, not numbers of a known type"
            ))
        })?;
        Ok((index, TensorType::new(dtype, shape)))
    }

    /// An array's type, from its header.
    pub fn tensor_type(&self, name: &str) -> Result<TensorType> {
        Ok(self.find(name)?.1)
    }

    /// Reads an array.
    pub fn read(&mut self, name: &str) -> Result<HostTensor<'static>> {
        let (index, ty) = self.find(name)?;
        HostTensor::from_bytes(ty, self.data(index)?.whole()?)
    }

    pub(super) fn data(&mut self, index: usize) -> Result<Data<'_>> {
        let Location {
            member,
            offset,
            layout,
        } = self.locations[index];
        let entry = &self.entries[index];
        let input: io::Result<Box<dyn Read>> = match &mut self.source {
            Source::Plain(file) => file
                .seek(SeekFrom::Start(offset))
                .map(|_| Box::new(file.take(entry.bytes)) as _),
            Source::Zip(archive) => {
                archive
                    .by_index(member)
                    .map_err(io::Error::from)
                    .and_then(|mut member| {
                        io::copy(&mut member.by_ref().take(offset), &mut io::sink())?;
                        Ok(Box::new(member) as _)
                    })
            }
        };
        Data::new(
            input.map_err(Error::io(&self.path))?,
            entry,
            layout,
            &self.path,
        )
    }
}
