//! The program builder, method for method.

use pyo3::prelude::*;
use quartile_sim::array::ArrayOp;
use quartile_sim::{BuildError, Error, ProgramBuilder, Scan, ValueId};

use crate::equation::Equation;
use crate::error::{detached, guarded, invalid};
use crate::plan::Program;
use crate::tensor::{Lent, Type, data_type, tensor_type, tensor_types};
use crate::{callbacks, codelets};

#[pyclass(frozen, from_py_object, module = "quartile._native")]
#[derive(Clone, Copy)]
pub struct Value(pub ValueId);

fn ids(values: &[Value]) -> Vec<ValueId> {
    values.iter().map(|value| value.0).collect()
}

fn values(ids: Vec<ValueId>) -> Vec<Value> {
    ids.into_iter().map(Value).collect()
}

#[pyclass(module = "quartile._native")]
pub struct Builder(ProgramBuilder);

impl Builder {
    fn one(
        &mut self,
        add: impl FnOnce(&mut ProgramBuilder) -> Result<ValueId, BuildError>,
    ) -> PyResult<Value> {
        guarded(|| add(&mut self.0)).map(Value)
    }

    fn many(
        &mut self,
        add: impl FnOnce(&mut ProgramBuilder) -> Result<Vec<ValueId>, BuildError>,
    ) -> PyResult<Vec<Value>> {
        guarded(|| add(&mut self.0)).map(values)
    }
}

#[pymethods]
impl Builder {
    #[new]
    fn new(codelets: codelets::Options) -> PyResult<Self> {
        Ok(Self(ProgramBuilder::new(codelets.registry()?)))
    }

    fn add_host(&mut self, name: &str, function: Py<PyAny>) -> PyResult<()> {
        callbacks::add_host(self.0.registry_mut(), name, function)
    }

    /// `footprint` is in JSON.
    fn add_vertex(&mut self, name: &str, function: Py<PyAny>, footprint: &str) -> PyResult<()> {
        let footprint = serde_json::from_str(footprint)
            .map_err(|error| invalid(format!("the footprint of `{name}`: {error}")))?;
        callbacks::add_vertex(self.0.registry_mut(), name, function, footprint)
    }

    fn has_vertex(&self, name: &str) -> bool {
        self.0.registry().has_vertex(name)
    }

    /// Why the equation's vertex could not run, if so. This is where its source is compiled.
    fn obstacle(&self, py: Python, equation: &Equation) -> PyResult<Option<String>> {
        let vertices = self.0.registry();
        detached(py, || equation.0.check(vertices))
    }

    fn set_site(&mut self, scope: Option<&str>, source: Option<&str>) {
        self.0.set_scope(scope);
        self.0.set_source(source);
    }

    fn input(&mut self, name: &str, ty: Type) -> PyResult<Value> {
        let ty = tensor_type(&ty)?;
        self.one(|builder| builder.input(name, ty))
    }

    fn set_chips(&mut self, chips: usize) -> PyResult<()> {
        guarded(|| self.0.set_chips(chips))
    }

    fn streamed_input(&mut self, name: &str, ty: Type) -> PyResult<Value> {
        let ty = tensor_type(&ty)?;
        self.one(|builder| builder.streamed_input(name, ty))
    }

    fn resident_array(&mut self, name: &str, ty: Type) -> PyResult<Value> {
        let ty = tensor_type(&ty)?;
        self.one(|builder| builder.resident_array(name, ty))
    }

    fn update(&mut self, resident: Value, next: Value) -> PyResult<()> {
        guarded(|| self.0.update(resident.0, next.0))
    }

    /// `op` is an `ArrayOp` in JSON. An error has only its cause, as the caller knows the operation by another name.
    fn array(&mut self, op: &str, operands: Vec<Value>) -> PyResult<Value> {
        guarded(|| {
            let added = self.0.array(ArrayOp::from_json(op)?, &ids(&operands));
            added
                .map(Value)
                .map_err(|error| Error::Invalid(error.message))
        })
    }

    fn bitcast(&mut self, x: Value, dtype: &str) -> PyResult<Value> {
        let dtype = data_type(dtype)?;
        self.one(|builder| builder.bitcast(x.0, dtype))
    }

    fn rename(&mut self, value: Value, name: &str) -> PyResult<()> {
        guarded(|| self.0.rename(value.0, name))
    }

    fn constant(&mut self, data: Lent) -> PyResult<Value> {
        let data = data.tensor()?;
        self.one(|builder| builder.constant(data))
    }

    fn tile_constant(
        &mut self,
        data: Lent,
        tiles: Vec<usize>,
        replicated: bool,
    ) -> PyResult<Value> {
        let data = data.tensor()?;
        self.one(|builder| match replicated {
            true => builder.constant_replicated(data, tiles),
            false => builder.constant_sharded(data, tiles),
        })
    }

    fn put(&mut self, x: Value, tiles: Vec<usize>, replicated: bool) -> PyResult<Value> {
        self.one(|builder| match replicated {
            true => builder.put_replicated(x.0, tiles),
            false => builder.put_sharded(x.0, tiles),
        })
    }

    fn gather(
        &mut self,
        x: Value,
        indices: Vec<usize>,
        previous_tiles: Option<Vec<usize>>,
        tiles: Vec<usize>,
    ) -> PyResult<Value> {
        self.one(|builder| builder.gather(x.0, &indices, previous_tiles.as_deref(), tiles))
    }

    fn barrier(&mut self, operands: Vec<Value>, tiles: Vec<Vec<usize>>) -> PyResult<Vec<Value>> {
        let pairs: Vec<_> = ids(&operands)
            .into_iter()
            .zip(tiles.iter().map(Vec::as_slice))
            .collect();
        self.many(|builder| builder.barrier(&pairs))
    }

    fn tile_map(
        &mut self,
        equation: &Equation,
        tiles: Vec<usize>,
        operands: Vec<Value>,
    ) -> PyResult<Vec<Value>> {
        self.many(|builder| builder.tile_map(equation.0.clone(), tiles, &ids(&operands)))
    }

    fn host(
        &mut self,
        function: &str,
        operands: Vec<Value>,
        results: Vec<Type>,
    ) -> PyResult<Vec<Value>> {
        let results = tensor_types(&results)?;
        self.many(|builder| builder.host(function, &ids(&operands), &results))
    }

    fn slice(
        &mut self,
        x: Value,
        start: Vec<usize>,
        limit: Vec<usize>,
        strides: Vec<usize>,
    ) -> PyResult<Value> {
        self.one(|builder| builder.slice(x.0, &start, &limit, &strides))
    }

    fn reshape(&mut self, x: Value, shape: Vec<usize>) -> PyResult<Value> {
        self.one(|builder| builder.reshape(x.0, &shape))
    }

    fn transpose(&mut self, x: Value, permutation: Vec<usize>) -> PyResult<Value> {
        self.one(|builder| builder.transpose(x.0, &permutation))
    }

    fn concatenate(&mut self, parts: Vec<Value>, axis: usize) -> PyResult<Value> {
        self.one(|builder| builder.concatenate(&ids(&parts), axis))
    }

    fn broadcast(&mut self, x: Value, shape: Vec<usize>, axes: Vec<usize>) -> PyResult<Value> {
        self.one(|builder| builder.broadcast(x.0, &shape, &axes))
    }

    fn cast(&mut self, x: Value, dtype: &str) -> PyResult<Value> {
        let dtype = data_type(dtype)?;
        self.one(|builder| builder.cast(x.0, dtype))
    }

    /// Returns the carried values, then the slices, and then the pass number if it has tiles.
    fn begin_scan(
        &mut self,
        count: u64,
        carried: Vec<Value>,
        stacks: Vec<Value>,
        reverse: bool,
        number_tiles: Vec<usize>,
    ) -> PyResult<Vec<Value>> {
        let mut scan = Scan::new(count, ids(&carried))
            .slicing(ids(&stacks))
            .reversed(reverse);
        if !number_tiles.is_empty() {
            scan = scan.numbered_on(number_tiles);
        }
        self.many(|builder| {
            let pass = builder.begin_scan(&scan)?;
            Ok(pass
                .carried
                .into_iter()
                .chain(pass.slices)
                .chain(pass.number)
                .collect())
        })
    }

    fn end_scan(&mut self, results: Vec<Value>) -> PyResult<Vec<Value>> {
        self.many(|builder| builder.end_repeat(&ids(&results)))
    }

    fn begin_while(&mut self, carried: Vec<Value>) -> PyResult<Vec<Value>> {
        self.many(|builder| builder.begin_while(&ids(&carried)))
    }

    fn begin_while_body(&mut self, predicate: Value) -> PyResult<Vec<Value>> {
        self.many(|builder| builder.begin_while_body(predicate.0))
    }

    fn end_while(&mut self, carried: Vec<Value>, is_counted: bool) -> PyResult<Vec<Value>> {
        self.many(|builder| match is_counted {
            true => builder.end_counted_while(&ids(&carried), 1),
            false => builder.end_while(&ids(&carried), 1),
        })
    }

    fn begin_switch(&mut self, index: Value) -> PyResult<()> {
        guarded(|| self.0.begin_switch(index.0))
    }

    fn next_branch(&mut self, results: Vec<Value>) -> PyResult<()> {
        guarded(|| self.0.next_branch(&ids(&results)))
    }

    fn end_switch(&mut self, results: Vec<Value>) -> PyResult<Vec<Value>> {
        self.many(|builder| builder.end_switch(&ids(&results)))
    }

    /// Leaves the builder empty.
    fn finish(&mut self, outputs: Vec<Value>) -> PyResult<Program> {
        guarded(|| std::mem::take(&mut self.0).finish(&ids(&outputs))).map(Program)
    }
}
