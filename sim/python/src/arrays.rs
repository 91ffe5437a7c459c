//! The array operations, method for method. An operation is named as Rust names it, such as `Add`.

use std::fmt::Debug;

use pyo3::prelude::*;
use quartile_sim::array::{self, Placer, Product};
use quartile_sim::vertex::{BinaryOp, ReduceOp, ScatterOp, UnaryOp};
use quartile_sim::{Result, ValueId};

use crate::builder::{Builder, Value, ids};
use crate::error::{guarded, invalid, raised};
use crate::tensor::{Type, data_type, python_type, tensor_type};

fn operation<T: Copy + Debug>(all: &[T], name: &str) -> PyResult<T> {
    let found = all.iter().find(|op| format!("{op:?}") == name);
    found
        .copied()
        .ok_or_else(|| invalid(format!("unknown operation `{name}`")))
}

#[pyclass(module = "quartile._native")]
pub struct Arrays {
    builder: Py<Builder>,
    placer: Placer,
    /// What the values of the next operations are called.
    #[pyo3(set)]
    name: String,
}

impl Arrays {
    fn add<T>(&mut self, steps: impl FnOnce(&mut array::Arrays) -> Result<T>) -> PyResult<T> {
        Python::attach(|py| {
            let mut builder = self.builder.try_borrow_mut(py)?;
            guarded(|| steps(&mut self.placer.on(&mut builder.0, &self.name)))
        })
    }

    fn one(
        &mut self,
        steps: impl FnOnce(&mut array::Arrays) -> Result<ValueId>,
    ) -> PyResult<Value> {
        self.add(steps).map(Value)
    }
}

#[pymethods]
impl Arrays {
    #[new]
    fn new(builder: Py<Builder>, device: &str, working_share: f64) -> PyResult<Self> {
        Ok(Self {
            builder,
            placer: Placer::new(device.parse().map_err(raised)?).working_share(working_share),
            name: String::new(),
        })
    }

    fn placed(&mut self, x: Value) -> PyResult<Value> {
        self.one(|arrays| arrays.placed(x.0))
    }

    fn placed_stack(&mut self, x: Value) -> PyResult<Value> {
        self.one(|arrays| arrays.placed_stack(x.0))
    }

    fn resident(&mut self, name: &str, ty: Type) -> PyResult<(Value, Type)> {
        let ty = tensor_type(&ty)?;
        let (array, input) = self.add(|arrays| arrays.resident(name, &ty))?;
        Ok((Value(array), python_type(&input)))
    }

    fn update(&mut self, resident: Value, next: Value) -> PyResult<()> {
        self.add(|arrays| arrays.update(resident.0, next.0))
    }

    fn cast(&mut self, x: Value, dtype: &str) -> PyResult<Value> {
        let dtype = data_type(dtype)?;
        self.one(|arrays| arrays.cast(x.0, dtype))
    }

    fn bitcast(&mut self, x: Value, dtype: &str) -> PyResult<Value> {
        let dtype = data_type(dtype)?;
        self.one(|arrays| arrays.bitcast(x.0, dtype))
    }

    fn unary(&mut self, op: &str, x: Value) -> PyResult<Value> {
        let op = operation(UnaryOp::ALL, op)?;
        self.one(|arrays| arrays.unary(op, x.0))
    }

    fn erfc(&mut self, x: Value) -> PyResult<Value> {
        self.one(|arrays| arrays.erfc(x.0))
    }

    fn round_to_bfloat16(&mut self, x: Value) -> PyResult<Value> {
        self.one(|arrays| arrays.round_to_bfloat16(x.0))
    }

    fn binary(&mut self, op: &str, a: Value, b: Value) -> PyResult<Value> {
        let op = operation(BinaryOp::ALL, op)?;
        self.one(|arrays| arrays.binary(op, a.0, b.0))
    }

    fn select(&mut self, mask: Value, yes: Value, no: Value) -> PyResult<Value> {
        self.one(|arrays| arrays.select(mask.0, yes.0, no.0))
    }

    fn reduce(&mut self, op: &str, x: Value, axes: Vec<usize>) -> PyResult<Value> {
        let op = operation(ReduceOp::ALL, op)?;
        self.one(|arrays| arrays.reduce(op, x.0, &axes))
    }

    fn running(&mut self, op: &str, x: Value, axis: usize) -> PyResult<Value> {
        let op = operation(ReduceOp::ALL, op)?;
        self.one(|arrays| arrays.running(op, x.0, axis))
    }

    fn argmax(&mut self, x: Value, axis: usize) -> PyResult<Value> {
        self.one(|arrays| arrays.argmax(x.0, axis))
    }

    fn argmin(&mut self, x: Value, axis: usize) -> PyResult<Value> {
        self.one(|arrays| arrays.argmin(x.0, axis))
    }

    fn reverse(&mut self, x: Value, axis: usize) -> PyResult<Value> {
        self.one(|arrays| arrays.reverse(x.0, axis))
    }

    fn pad(
        &mut self,
        x: Value,
        value: Value,
        axis: usize,
        edges: [isize; 2],
        between: usize,
    ) -> PyResult<Value> {
        self.one(|arrays| arrays.pad(x.0, value.0, axis, edges, between))
    }

    fn take(&mut self, table: Value, indices: Value) -> PyResult<Value> {
        self.one(|arrays| arrays.take(table.0, indices.0))
    }

    fn scatter(
        &mut self,
        op: &str,
        table: Value,
        indices: Value,
        updates: Value,
    ) -> PyResult<Value> {
        use ScatterOp::*;
        let op = operation(&[Replace, Add, Mul, Min, Max], op)?;
        self.one(|arrays| arrays.scatter(op, table.0, indices.0, updates.0))
    }

    fn dynamic_slice(
        &mut self,
        x: Value,
        starts: Vec<Value>,
        shape: Vec<usize>,
    ) -> PyResult<Value> {
        self.one(|arrays| arrays.dynamic_slice(x.0, &ids(&starts), &shape))
    }

    fn dynamic_update_slice(
        &mut self,
        x: Value,
        update: Value,
        starts: Vec<Value>,
    ) -> PyResult<Value> {
        self.one(|arrays| arrays.dynamic_update_slice(x.0, update.0, &ids(&starts)))
    }

    fn matmul(
        &mut self,
        a: Value,
        b: Value,
        result: &str,
        has_half_partials: bool,
        rounding: Option<&str>,
    ) -> PyResult<Value> {
        let mut product = Product::default()
            .result(data_type(result)?)
            .half_partials(has_half_partials);
        if let Some(narrow) = rounding {
            product = product.rounding_to(data_type(narrow)?);
        }
        self.one(|arrays| arrays.matmul(a.0, b.0, product))
    }
}
