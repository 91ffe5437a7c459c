//! What a run gives back.

use ndarray::ArrayD;

use crate::suggestion::suggestion;
use crate::{Error, HostTensor, Result, Scalar};

/// The outputs of a run, in the program's order, and its warnings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outputs {
    pub(super) tensors: Vec<(String, HostTensor<'static>)>,
    pub(super) warnings: Vec<String>,
}

impl Outputs {
    /// One output.
    pub fn get(&self, name: &str) -> Result<&HostTensor<'static>> {
        let found = self
            .iter()
            .find(|(candidate, _)| *candidate == name)
            .map(|(_, tensor)| tensor);
        found.ok_or_else(|| {
            Error::invalid(format!(
                "there is no output `{name}`{}",
                suggestion(name, self.iter().map(|(name, _)| name))
            ))
        })
    }

    /// One output, as an ndarray of its own element type.
    pub fn array<T: Scalar>(&self, name: &str) -> Result<ArrayD<T>> {
        self.get(name)?.to_array()
    }

    /// Every output and its name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &HostTensor<'static>)> {
        self.tensors
            .iter()
            .map(|(name, tensor)| (name.as_str(), tensor))
    }

    /// What the chip would have passed over in silence, such as a gather of a row that is out of range.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
