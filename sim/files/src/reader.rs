//! Reading the arrays of a file by name.

use std::path::Path;

use super::catalogue::{Catalogue, Source};
use super::entry::Entry;
use crate::suggestion::suggestion;
use crate::{Error, HostTensor, Result, TensorType};

/// An open `.npy`, `.npz` or `.safetensors` file whose headers have been checked against its size.
///
/// Fortran order and big-endian data read as plain arrays. A `.npy` has one array, named after the file.
pub struct ArrayFile {
    catalogue: Catalogue,
    source: Source,
}

impl ArrayFile {
    /// Reads the headers. The extension says what kind of file it is.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (catalogue, source) = Catalogue::read(path.as_ref())?;
        Ok(Self { catalogue, source })
    }

    /// The name of each array, in the file's order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.catalogue
            .entries
            .iter()
            .map(|entry| entry.name.as_str())
    }

    /// Whether it has an array of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.catalogue.index_of(name).is_some()
    }

    fn find(&self, name: &str) -> Result<(usize, TensorType)> {
        let path = self.catalogue.path.display();
        let index = self.catalogue.index_of(name).ok_or_else(|| {
            Error::invalid(format!(
                "{path} has no array `{name}`{}",
                suggestion(name, self.names())
            ))
        })?;
        let Entry { stored, shape, .. } = &self.catalogue.entries[index];
        let dtype = self.catalogue.entries[index].dtype().ok_or_else(|| {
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
        HostTensor::from_bytes(ty, self.catalogue.data(&mut self.source, index)?.whole()?)
    }
}
