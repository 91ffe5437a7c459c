//! The evaluator, and the page of a study. Products are named by their results, with their settings in JSON.

use pyo3::prelude::*;
use quartile_sim::array::{Product, study};
use quartile_sim::{Error, HostTensor, ValueId};

use crate::builder::Value;
use crate::error::detached;
use crate::plan::{Cancel, Program};
use crate::tensor::{Given, Lent, give};

type Products = Vec<(Value, String)>;

fn parsed(products: &Products) -> Result<Vec<(ValueId, Product)>, Error> {
    products
        .iter()
        .map(|(result, json)| Ok((result.0, Product::from_json(json)?)))
        .collect()
}

fn given<'py>(py: Python<'py>, tensors: Vec<HostTensor>) -> Vec<Given<'py>> {
    tensors.into_iter().map(|tensor| give(py, tensor)).collect()
}

#[pyclass(module = "quartile._native")]
pub struct Evaluator(study::Evaluator);

#[pymethods]
impl Evaluator {
    #[new]
    fn new(
        py: Python,
        program: &Program,
        device: &str,
        inputs: Vec<Lent>,
        cancel: &Cancel,
    ) -> PyResult<Self> {
        let inputs = inputs
            .iter()
            .map(Lent::tensor)
            .collect::<PyResult<Vec<_>>>()?;
        detached(py, || {
            study::Evaluator::new(&program.0, device.parse()?, &inputs, cancel.0.clone())
        })
        .map(Self)
    }

    fn reference<'py>(&self, py: Python<'py>, products: Products) -> PyResult<Vec<Given<'py>>> {
        Ok(given(
            py,
            detached(py, || self.0.reference(&parsed(&products)?))?,
        ))
    }

    fn outputs<'py>(&self, py: Python<'py>, products: Products) -> PyResult<Vec<Given<'py>>> {
        Ok(given(
            py,
            detached(py, || self.0.outputs(&parsed(&products)?))?,
        ))
    }

    fn remember<'py>(&mut self, py: Python<'py>, products: Products) -> PyResult<Vec<Given<'py>>> {
        Ok(given(
            py,
            detached(py, || self.0.remember(&parsed(&products)?))?,
        ))
    }

    /// As a list in JSON.
    fn operands(&self, py: Python, products: Products) -> PyResult<String> {
        detached(py, || {
            let operands = self.0.operands(&parsed(&products)?)?;
            serde_json::to_string(&operands).map_err(|error| Error::Bug(error.to_string()))
        })
    }

    fn held_bytes(&self, py: Python, products: Products) -> PyResult<usize> {
        detached(py, || self.0.held_bytes(&parsed(&products)?))
    }
}

#[pyfunction]
pub fn study_page(name: &str, json: &str) -> String {
    quartile_sim::report::study_page(name, json)
}

/// A user's text, with whatever could steer a terminal escaped.
#[pyfunction]
pub fn printable(text: &str) -> String {
    quartile_sim::printable(text)
}
