//! The comparison of two reports.

use std::path::PathBuf;

use pyo3::prelude::*;
use quartile_sim::report::{self, Figure};

use crate::error::detached;

#[pyclass(frozen, module = "quartile._native")]
pub struct Comparison(report::Comparison);

#[pymethods]
impl Comparison {
    /// Each report is a name and its JSON.
    #[new]
    fn new(py: Python, before: (String, String), after: (String, String)) -> PyResult<Self> {
        detached(py, || {
            report::Comparison::of_json([(&before.0, &before.1), (&after.0, &after.1)])
        })
        .map(Self)
    }

    #[staticmethod]
    fn read(py: Python, path: PathBuf) -> PyResult<String> {
        detached(py, || report::Comparison::read(path))
    }

    fn text(&self) -> String {
        self.0.to_string()
    }

    fn json(&self) -> String {
        self.0.to_json()
    }

    fn html(&self) -> String {
        self.0.html()
    }

    fn regressions(
        &self,
        cycles: Option<f64>,
        memory: Option<f64>,
        exchange: Option<f64>,
    ) -> Vec<String> {
        let given = [
            (Figure::Cycles, cycles),
            (Figure::Memory, memory),
            (Figure::Exchange, exchange),
        ];
        let limits: Vec<_> = given
            .into_iter()
            .filter_map(|(figure, percent)| Some((figure, percent?)))
            .collect();
        self.0.regressions(&limits)
    }
}
