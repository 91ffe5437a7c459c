//! Matching the tensors that a run is given to its program's inputs.

use rustc_hash::FxHashMap;

use crate::error::ensure;
use crate::suggestion::suggestion;
use crate::{Error, HostTensor, Program, Result};

/// The index of each input, by its name.
#[derive(Debug)]
pub(super) struct InputNames(FxHashMap<String, usize>);

impl InputNames {
    pub fn of(program: &Program) -> Self {
        Self(
            program
                .inputs()
                .enumerate()
                .map(|(index, (name, _))| (name.into(), index))
                .collect(),
        )
    }

    pub fn index(&self, name: &str) -> Result<usize> {
        self.0.get(name).copied().ok_or_else(|| {
            let hint = suggestion(name, self.0.keys().map(String::as_str));
            Error::invalid(format!("the program has no input `{name}`{hint}"))
        })
    }

    /// The bytes that were given for each input. One may be left out only if `is_optional` says so of its index.
    pub fn arrange<'a>(
        &self,
        program: &Program,
        given: &'a [(&str, HostTensor)],
        is_optional: impl Fn(usize) -> bool,
    ) -> Result<Vec<Option<&'a [u8]>>> {
        let mut tensors = vec![None; program.main.inputs.len()];
        for (name, tensor) in given {
            let earlier = tensors[self.index(name)?].replace(tensor);
            ensure!(earlier.is_none(), "input `{name}` is given twice");
        }
        for (index, (name, ty)) in program.inputs().enumerate() {
            match tensors[index] {
                Some(tensor) => ensure!(
                    tensor.tensor_type() == ty,
                    "input `{name}`: expected {ty}, found {}",
                    tensor.tensor_type()
                ),
                None => ensure!(
                    is_optional(index),
                    "input `{name}` is missing: expected {ty}"
                ),
            }
        }
        Ok(tensors
            .into_iter()
            .map(|tensor| tensor.map(HostTensor::bytes))
            .collect())
    }
}
