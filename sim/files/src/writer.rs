//! Writing array files, a chunk at a time.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::entry::{Container, Entry, Stored};
use super::patient::{Failure, PatientFile};
use super::safetensors::Notes;
use super::{OutputFile, npy, safetensors};
use crate::error::ensure;
use crate::{Error, HostTensor, Result};

/// Writes named arrays. The extension chooses `.npy`, for one array, or `.safetensors`; any other name gets
/// a `.npz` archive.
pub fn write_arrays<'a, 'b: 'a>(
    file: &mut OutputFile,
    arrays: impl IntoIterator<Item = (&'a str, &'a HostTensor<'b>)>,
) -> Result<()> {
    let (entries, tensors): (Vec<_>, Vec<_>) = arrays
        .into_iter()
        .map(|(name, tensor)| (Entry::known(name, tensor.dtype(), tensor.shape()), tensor))
        .unzip();
    let container = Container::of(file.path()).unwrap_or(Container::Npz);
    let mut writer = Writer::new(file, container, &entries, &None, false)?;
    for (index, tensor) in tensors.into_iter().enumerate() {
        writer.begin(index)?;
        writer.write(tensor.bytes())?;
    }
    writer.finish()
}

/// The kernel takes half as long over a file in writes of this size as in those of 32 KiB.
const BUFFER: usize = 1 << 20;

/// Finding room for a large file all at once is quicker. If that fails, so may the writes, which will say why.
#[cfg(target_os = "linux")]
fn reserve(file: &File, bytes: u64) {
    if bytes > BUFFER as u64 {
        let _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, bytes);
    }
}

#[cfg(not(target_os = "linux"))]
fn reserve(_: &File, _: u64) {}

enum Sink {
    Npy(BufWriter<File>),
    Npz(Box<ZipWriter<PatientFile>>, CompressionMethod, Failure),
    /// With where each entry starts.
    Safetensors(BufWriter<File>, Vec<u64>),
}

/// Takes the data of each entry in turn.
pub(super) struct Writer<'a> {
    output: &'a OutputFile,
    entries: &'a [Entry],
    sink: Sink,
}

fn unwritable(entry: &Entry) -> Error {
    Error::invalid(format!(
        "this kind of file cannot hold `{}`, which is {}",
        entry.name, entry.stored
    ))
}

fn numpy_type(entry: &Entry) -> Result<npyz::DType> {
    let dtype = npy::dtype(&entry.stored).ok_or_else(|| unwritable(entry))?;
    npy::check_shape(entry, &dtype)?;
    Ok(dtype)
}

fn check_member(entry: &Entry) -> Result<()> {
    ensure!(
        entry.name.len() < 60_000 && !entry.name.contains('\0'),
        "a .npz cannot hold the name `{}`",
        entry.name
    );
    match entry.stored {
        Stored::Opaque { .. } => Ok(()),
        _ => numpy_type(entry).map(drop),
    }
}

impl Sink {
    fn new(
        output: &OutputFile,
        container: Container,
        entries: &[Entry],
        notes: &Notes,
        compress: bool,
    ) -> Result<Self> {
        let mut file = BufWriter::with_capacity(BUFFER, output.handle()?);
        Ok(match (container, entries) {
            (Container::Npy, [entry]) => numpy_type(entry).map(|_| Self::Npy(file))?,
            (Container::Npy, _) => {
                return Err(Error::invalid(format!(
                    "a .npy holds one array, not {}; use .npz or .safetensors",
                    entries.len()
                )));
            }
            (Container::Npz, _) => {
                entries.iter().try_for_each(check_member)?;
                let method = if compress {
                    CompressionMethod::Deflated
                } else {
                    CompressionMethod::Stored
                };
                let (file, failure) = PatientFile::new(file);
                Self::Npz(Box::new(ZipWriter::new(file)), method, failure)
            }
            (Container::Safetensors, _) => {
                let dtypes = entries.iter().map(|entry| {
                    safetensors::dtype(&entry.stored).ok_or_else(|| unwritable(entry))
                });
                let (header, starts) =
                    safetensors::header(entries, &dtypes.collect::<Result<Vec<_>>>()?, notes)?;
                let data: u64 = entries.iter().map(|entry| entry.bytes).sum();
                reserve(file.get_ref(), header.len() as u64 + data);
                file.write_all(&header).map_err(Error::io(output.path()))?;
                Self::Safetensors(file, starts)
            }
        })
    }
}

impl<'a> Writer<'a> {
    /// Fails at once if the file could not hold the entries.
    pub fn new(
        output: &'a OutputFile,
        container: Container,
        entries: &'a [Entry],
        notes: &Notes,
        compress: bool,
    ) -> Result<Self> {
        let sink = Sink::new(output, container, entries, notes, compress)
            .map_err(|error| error.within(output.path().display()))?;
        Ok(Self {
            output,
            entries,
            sink,
        })
    }

    /// A writer for another thread, if this kind of file can take its entries in any order.
    pub fn fork(&self) -> Option<Self> {
        let Sink::Safetensors(_, starts) = &self.sink else {
            return None;
        };
        let sink = Sink::Safetensors(
            BufWriter::with_capacity(BUFFER, self.output.reopen().ok()?),
            starts.clone(),
        );
        Some(Self { sink, ..*self })
    }

    /// Starts an entry.
    pub fn begin(&mut self, index: usize) -> Result<()> {
        let entry = &self.entries[index];
        let begun = match &mut self.sink {
            Sink::Npy(file) => npy::write_header(numpy_type(entry)?, &entry.shape, file),
            Sink::Npz(archive, method, _) => {
                let options = SimpleFileOptions::default()
                    .compression_method(*method)
                    .large_file(entry.bytes >= 1 << 31);
                if let Stored::Opaque { member, .. } = &entry.stored {
                    archive.start_file(member, options).map_err(io::Error::from)
                } else {
                    let dtype = numpy_type(entry)?;
                    let started = archive
                        .start_file(format!("{}.npy", entry.name), options)
                        .map_err(io::Error::from);
                    started.and_then(|()| npy::write_header(dtype, &entry.shape, archive))
                }
            }
            Sink::Safetensors(file, starts) => file.seek(SeekFrom::Start(starts[index])).map(drop),
        };
        begun.map_err(Error::io(self.output.path()))
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = match &mut self.sink {
            Sink::Npy(file) | Sink::Safetensors(file, _) => file.write_all(bytes),
            Sink::Npz(archive, _, failure) => {
                archive.write_all(bytes).and_then(|()| failure.check())
            }
        };
        written.map_err(Error::io(self.output.path()))
    }

    pub fn finish(self) -> Result<()> {
        let finished = match self.sink {
            Sink::Npy(mut file) | Sink::Safetensors(mut file, _) => file.flush(),
            Sink::Npz(archive, _, failure) => {
                let file = archive.finish().map_err(io::Error::from);
                file.and_then(|mut file| file.flush())
                    .and_then(|()| failure.check())
            }
        };
        finished.map_err(Error::io(self.output.path()))
    }
}
