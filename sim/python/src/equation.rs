//! Equations, from a built-in primitive or from JSON.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use pyo3::prelude::*;
use quartile_sim::vertex::{self, Primitive, Registry};

use crate::error::guarded;
use crate::tensor::{Type, python_type, tensor_type, tensor_types};

static BUILT_IN: LazyLock<Registry> = LazyLock::new(Registry::default);

#[derive(FromPyObject)]
enum Number {
    Int(i32),
    Float(f32),
}

#[pyclass(frozen, module = "quartile._native")]
pub struct Equation(pub vertex::Equation);

#[pymethods]
impl Equation {
    #[staticmethod]
    fn primitive(
        name: &str,
        operands: Vec<Type>,
        result: Option<Type>,
        numbers: BTreeMap<String, Number>,
    ) -> PyResult<Self> {
        let mut primitive = Primitive::new(name);
        if let Some(result) = result {
            primitive = primitive.result(tensor_type(&result)?);
        }
        for (name, number) in numbers {
            primitive = match number {
                Number::Int(value) => primitive.int(&name, value),
                Number::Float(value) => primitive.float(&name, value),
            };
        }
        let operands = tensor_types(&operands)?;
        guarded(|| primitive.equation(&operands)).map(Self)
    }

    #[staticmethod]
    fn from_json(json: &str) -> PyResult<Self> {
        guarded(|| vertex::Equation::from_json(json)).map(Self)
    }

    fn to_json(&self) -> PyResult<String> {
        guarded(|| self.0.to_json())
    }

    fn synced(&self) -> Self {
        Self(self.0.clone().sync(true))
    }

    fn check(&self) -> PyResult<()> {
        guarded(|| self.0.check(&BUILT_IN)).map(drop)
    }

    #[getter]
    fn vertex(&self) -> &str {
        self.0.vertex()
    }

    #[getter]
    fn operand_types(&self) -> Vec<Type> {
        self.0.operand_types().map(python_type).collect()
    }

    #[getter]
    fn result_types(&self) -> Vec<Type> {
        self.0.result_types().map(python_type).collect()
    }
}
