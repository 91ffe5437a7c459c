//! Writing array files, a chunk at a time.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::PathBuf;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::entry::{Container, Entry};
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
    let mut writer = Writer::new(file, container, entries, &None, false)?;
    for tensor in tensors {
        writer.begin()?;
        writer.write(tensor.bytes())?;
    }
    writer.finish()
}

enum Sink {
    Npy(BufWriter<File>, Vec<npyz::DType>),
    Npz(
        Box<ZipWriter<BufWriter<File>>>,
        Vec<npyz::DType>,
        CompressionMethod,
    ),
    Safetensors(BufWriter<File>, Vec<u64>),
}

/// Takes the data of each entry in turn.
pub(super) struct Writer {
    path: PathBuf,
    sink: Sink,
    entries: Vec<Entry>,
    next: usize,
}

impl Writer {
    pub fn new(
        output: &OutputFile,
        container: Container,
        entries: Vec<Entry>,
        notes: &Notes,
        compress: bool,
    ) -> Result<Self> {
        let path = output.path().to_owned();
        let unwritable = |entry: &Entry| {
            Error::invalid(format!(
                "{}: this kind of file cannot hold `{}`, which is {}",
                path.display(),
                entry.name,
                entry.stored
            ))
        };
        let numpy_types = || {
            entries
                .iter()
                .map(|entry| npy::dtype(&entry.stored).ok_or_else(|| unwritable(entry)))
                .collect::<Result<_>>()
        };
        let mut file = BufWriter::new(output.handle()?);
        let sink = match container {
            Container::Npy => {
                ensure!(
                    entries.len() == 1,
                    "{}: a .npy holds one array, not {}; use .npz or .safetensors",
                    path.display(),
                    entries.len()
                );
                Sink::Npy(file, numpy_types()?)
            }
            Container::Npz => {
                let (dtypes, method) = (
                    numpy_types()?,
                    if compress {
                        CompressionMethod::Deflated
                    } else {
                        CompressionMethod::Stored
                    },
                );
                Sink::Npz(Box::new(ZipWriter::new(file)), dtypes, method)
            }
            Container::Safetensors => {
                let dtypes = entries.iter().map(|entry| {
                    safetensors::dtype(&entry.stored).ok_or_else(|| unwritable(entry))
                });
                let (header, starts) =
                    safetensors::header(&entries, &dtypes.collect::<Result<Vec<_>>>()?, notes)?;
                file.write_all(&header).map_err(Error::io(&path))?;
                Sink::Safetensors(file, starts)
            }
        };
        Ok(Self {
            path,
            sink,
            entries,
            next: 0,
        })
    }

    /// Starts the next entry.
    pub fn begin(&mut self) -> Result<()> {
        let (index, entry) = (self.next, &self.entries[self.next]);
        self.next += 1;
        let begun = match &mut self.sink {
            Sink::Npy(file, dtypes) => npy::write_header(dtypes[index].clone(), &entry.shape, file),
            Sink::Npz(archive, dtypes, method) => {
                ensure!(
                    entry.name.len() < 60_000 && !entry.name.contains('\0'),
                    "a .npz cannot hold the name `{}`",
                    entry.name
                );
                let options = SimpleFileOptions::default()
                    .compression_method(*method)
                    .large_file(entry.bytes >= 1 << 31);
                let started = archive
                    .start_file(format!("{}.npy", entry.name), options)
                    .map_err(io::Error::from);
                started
                    .and_then(|()| npy::write_header(dtypes[index].clone(), &entry.shape, archive))
            }
            Sink::Safetensors(file, starts) => file.seek(SeekFrom::Start(starts[index])).map(drop),
        };
        begun.map_err(Error::io(&self.path))
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let written = match &mut self.sink {
            Sink::Npy(file, _) | Sink::Safetensors(file, _) => file.write_all(bytes),
            Sink::Npz(archive, ..) => archive.write_all(bytes),
        };
        written.map_err(Error::io(&self.path))
    }

    pub fn finish(self) -> Result<()> {
        let file = match self.sink {
            Sink::Npy(file, _) | Sink::Safetensors(file, _) => Ok(file),
            Sink::Npz(archive, ..) => archive.finish().map_err(io::Error::from),
        };
        file.and_then(|mut file| file.flush())
            .map_err(Error::io(&self.path))
    }
}
