//! What an array file holds and where, apart from any open handle, so that many files and threads can share it.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use zip::{CompressionMethod, ZipArchive};

use super::data::Data;
use super::entry::{Container, Entry, Layout};
use super::safetensors::Notes;
use super::{npy, safetensors};
use crate::error::ensure;
use crate::{Error, Result};

/// Deflate cannot shrink data by more than about 1032 to 1.
const GREATEST_COMPRESSION: u64 = 1100;

/// An open file.
pub(super) enum Source {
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

/// The headers of a file, checked against its size.
pub(super) struct Catalogue {
    pub path: PathBuf,
    pub container: Container,
    pub entries: Vec<Entry>,
    pub notes: Notes,
    pub is_compressed: bool,
    pub size: u64,
    locations: Vec<Location>,
    /// The indices of the entries, in order of name.
    by_name: Vec<usize>,
}

impl Catalogue {
    pub fn read(path: &Path) -> Result<(Self, Source)> {
        let mut catalogue = Self {
            path: path.into(),
            container: Container::of(path)?,
            entries: Vec::new(),
            notes: None,
            is_compressed: false,
            size: path.metadata().map_err(Error::io(path))?.len(),
            locations: Vec::new(),
            by_name: Vec::new(),
        };
        let mut source = catalogue.open()?;
        let read = catalogue
            .read_headers(&mut source)
            .and_then(|()| catalogue.sort_names());
        read.map_err(|error| error.within(path.display()))?;
        Ok((catalogue, source))
    }

    pub fn open(&self) -> Result<Source> {
        let file = File::open(&self.path).map_err(Error::io(&self.path))?;
        if self.container != Container::Npz {
            return Ok(Source::Plain(file));
        }
        ZipArchive::new(BufReader::new(file))
            .map(Source::Zip)
            .map_err(|error| {
                Error::invalid(format!(
                    "{}: the file is truncated, or not a .npz archive: {error}",
                    self.path.display()
                ))
            })
    }

    fn add(&mut self, (entry, layout, offset): (Entry, Layout, u64), member: usize) {
        self.entries.push(entry);
        self.locations.push(Location {
            member,
            offset,
            layout,
        });
    }

    fn read_headers(&mut self, source: &mut Source) -> Result<()> {
        match source {
            Source::Plain(file) if self.container == Container::Npy => {
                let name = self.path.file_stem().unwrap_or_default().to_string_lossy();
                self.add(npy::read_header(&name, file, self.size)?, 0);
            }
            Source::Plain(file) => {
                let tensors;
                (tensors, self.notes) = safetensors::read_header(file, self.size)?;
                for (entry, offset) in tensors {
                    self.add((entry, Layout::default(), offset), 0);
                }
            }
            Source::Zip(archive) => {
                (0..archive.len()).try_for_each(|index| self.read_member(archive, index))?
            }
        }
        Ok(())
    }

    fn read_member(
        &mut self,
        archive: &mut ZipArchive<BufReader<File>>,
        index: usize,
    ) -> Result<()> {
        let mut member = archive.by_index(index).map_err(Error::invalid)?;
        let name = member.name().map_err(Error::invalid)?.into_owned();
        if member.is_dir() || name.starts_with("__MACOSX/") {
            return Ok(());
        }
        let size = member.size();
        let is_compressed = member.compression() != CompressionMethod::Stored;
        let growth = if is_compressed {
            GREATEST_COMPRESSION
        } else {
            1
        };
        let most = member
            .compressed_size()
            .min(self.size)
            .saturating_mul(growth);
        ensure!(
            size <= most,
            "`{name}` claims {size} bytes, more than the archive can hold"
        );
        self.is_compressed |= is_compressed;
        let header = npy::read_member(&name, &mut member, size);
        self.add(
            header.map_err(|error| error.within(format!("`{name}`")))?,
            index,
        );
        Ok(())
    }

    fn sort_names(&mut self) -> Result<()> {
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

    pub fn index_of(&self, name: &str) -> Option<usize> {
        let found = self
            .by_name
            .binary_search_by_key(&name, |&index| &self.entries[index].name);
        found.ok().map(|rank| self.by_name[rank])
    }

    /// `source` must be of this file.
    pub fn data<'a>(&'a self, source: &'a mut Source, index: usize) -> Result<Data<'a>> {
        let Location {
            member,
            offset,
            layout,
        } = self.locations[index];
        let entry = &self.entries[index];
        let input: io::Result<Box<dyn Read>> = match source {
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
