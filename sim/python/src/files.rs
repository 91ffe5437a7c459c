//! Writing files as the command does.

use std::path::PathBuf;

use pyo3::prelude::*;
use quartile_sim::files::{self, OutputFile};

use crate::error::detached;

#[pyfunction]
pub fn write_file(py: Python, path: PathBuf, text: &str) -> PyResult<()> {
    detached(py, || {
        let mut file = OutputFile::create(path)?;
        file.write(text)?;
        file.commit()
    })
}

type Named = Vec<(String, PathBuf)>;

#[pyfunction]
pub fn check_outputs(py: Python, outputs: Named, kept: Named) -> PyResult<()> {
    let [outputs, kept]: [Vec<_>; 2] = [&outputs, &kept].map(|paths| {
        paths
            .iter()
            .map(|(name, path)| (&**name, &**path))
            .collect()
    });
    detached(py, || files::check_outputs(&outputs, &kept))
}

#[pyfunction]
pub fn cpp_files_read() -> Vec<PathBuf> {
    quartile_sim::vertex::codelets::files_read()
}
