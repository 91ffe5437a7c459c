//! What a run gives back.

use ndarray::ArrayD;

use crate::suggestion::suggestion;
use crate::{Error, HostTensor, Result, Scalar};

/// The outputs of a run, in the program's order, and its warnings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outputs {
    tensors: Vec<(String, HostTensor<'static>)>,
    /// The indices of the tensors, in order of name.
    by_name: Vec<usize>,
    warnings: Vec<String>,
}

impl Outputs {
    pub(super) fn new(tensors: Vec<(String, HostTensor<'static>)>, warnings: Vec<String>) -> Self {
        let mut by_name: Vec<_> = (0..tensors.len()).collect();
        by_name.sort_by_key(|&index| &tensors[index].0);
        Self {
            tensors,
            by_name,
            warnings,
        }
    }

    /// One output.
    pub fn get(&self, name: &str) -> Result<&HostTensor<'static>> {
        match self
            .by_name
            .binary_search_by_key(&name, |&index| &self.tensors[index].0)
        {
            Ok(rank) => Ok(&self.tensors[self.by_name[rank]].1),
            Err(_) => {
                let hint = suggestion(name, self.iter().map(|(name, _)| name));
                Err(Error::invalid(format!("there is no output `{name}`{hint}")))
            }
        }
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
