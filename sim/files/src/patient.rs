//! A file that holds its errors back.
//!
//! An unfinished `ZipWriter` finishes its archive as it is dropped, and prints to standard error if that fails. So it
//! gets a file that never fails, and the caller asks what happened.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::sync::mpsc::{self, Receiver, Sender};

pub(super) struct PatientFile {
    /// `None` after a failure.
    file: Option<BufWriter<File>>,
    position: u64,
    end: u64,
    failure: Sender<io::Error>,
}

pub(super) struct Failure(Receiver<io::Error>);

impl Failure {
    pub fn check(&self) -> io::Result<()> {
        self.0.try_recv().map_or(Ok(()), Err)
    }
}

impl PatientFile {
    /// The file must be empty.
    pub fn new(file: BufWriter<File>) -> (Self, Failure) {
        let (failure, receiver) = mpsc::channel();
        let patient = Self {
            file: Some(file),
            position: 0,
            end: 0,
            failure,
        };
        (patient, Failure(receiver))
    }

    fn attempt(&mut self, action: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        if let Some(Err(error)) = self.file.as_mut().map(action) {
            self.file = None;
            // If nobody listens, the output has been given up already.
            let _ = self.failure.send(error);
        }
    }
}

impl Write for PatientFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|file| file.write_all(bytes));
        self.position += bytes.len() as u64;
        self.end = self.end.max(self.position);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(Write::flush);
        Ok(())
    }
}

impl Seek for PatientFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(offset) => self.position.saturating_add_signed(offset),
            SeekFrom::End(offset) => self.end.saturating_add_signed(offset),
        };
        if position != self.position {
            self.attempt(|file| file.seek(SeekFrom::Start(position)).map(drop));
        }
        self.position = position;
        Ok(position)
    }
}
