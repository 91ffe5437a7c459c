//! Python functions as host functions and as vertices.

use std::collections::BTreeMap;
use std::sync::Arc;

use pyo3::prelude::*;
use quartile_sim::vertex::{
    Fields, Footprint, In, Kernel, Out, Registry, Role, Signature, Vertex, VertexError,
};
use quartile_sim::{HostTensor, TensorType};

use crate::error::guarded;
use crate::tensor::{Lent, give};

/// A vertex's integer attributes, and its float ones.
type Attributes = (BTreeMap<String, i32>, BTreeMap<String, f32>);

fn call(
    function: &Py<PyAny>,
    operands: &[HostTensor],
    attributes: &Attributes,
) -> PyResult<Vec<HostTensor<'static>>> {
    Python::attach(|py| {
        let operands: Vec<_> = operands
            .iter()
            .map(|operand| give(py, operand.clone()))
            .collect();
        let results = function
            .bind(py)
            .call1((operands, &attributes.0, &attributes.1))?;
        let results: Vec<Lent> = results.extract()?;
        results
            .iter()
            .map(|result| Ok(result.tensor()?.into_owned()))
            .collect()
    })
}

pub fn add_host(registry: &mut Registry, name: &str, function: Py<PyAny>) -> PyResult<()> {
    guarded(|| {
        registry.register_host(name, move |operands| {
            Ok(call(&function, operands, &Attributes::default())?)
        })
    })
}

pub fn add_vertex(
    registry: &mut Registry,
    name: &str,
    function: Py<PyAny>,
    footprint: Footprint,
) -> PyResult<()> {
    guarded(|| registry.register(name, PythonVertex(Arc::new(function), footprint)))
}

/// It gets a copy of each input and in-out field, and returns each output and in-out field.
struct PythonVertex(Arc<Py<PyAny>>, Footprint);

enum Key {
    In(In<u8>),
    InOut(Out<u8>),
    Out(Out<u8>),
}

struct Field {
    name: String,
    ty: TensorType,
    key: Key,
}

impl Vertex for PythonVertex {
    fn bind(&self, signature: &mut Signature) -> Result<Kernel, VertexError> {
        let mut all = Vec::new();
        for field in signature.fields() {
            if field.has_rows {
                signature.rows(field.name)?;
            }
            let key = match field.role {
                Role::In => Key::In(signature.input_bytes(&field)?),
                Role::InOut => Key::InOut(signature.output_bytes(&field)?),
                Role::Out => Key::Out(signature.output_bytes(&field)?),
                // It takes up tile memory, but Python has its own.
                _ => {
                    signature.output_bytes(&field)?;
                    continue;
                }
            };
            all.push(Field {
                name: field.name.into(),
                ty: field.tensor_type.clone(),
                key,
            });
        }
        let mut attributes = Attributes::default();
        for name in signature.int_names() {
            attributes.0.insert(name.into(), signature.int(name)?);
        }
        for name in signature.float_names() {
            attributes.1.insert(name.into(), signature.float(name)?);
        }
        let function = self.0.clone();
        Ok(
            Kernel::new(move |fields| run(&function, &all, &attributes, fields))
                .with_footprint(self.1),
        )
    }
}

fn run(
    function: &Py<PyAny>,
    all: &[Field],
    attributes: &Attributes,
    fields: &mut Fields,
) -> Result<(), VertexError> {
    let mut operands = Vec::new();
    let mut targets = Vec::new();
    for field in all {
        let copy = |bytes: &[u8]| {
            HostTensor::from_bytes(field.ty.clone(), bytes.to_vec()).map_err(VertexError::new)
        };
        match field.key {
            Key::In(key) => operands.push(copy(fields.read(key)?)?),
            Key::Out(key) => targets.push((field, fields.write(key)?)),
            Key::InOut(key) => {
                let bytes = fields.write(key)?;
                operands.push(copy(bytes)?);
                targets.push((field, bytes));
            }
        }
    }
    let results = call(function, &operands, attributes).map_err(VertexError::new)?;
    if results.len() != targets.len() {
        let (given, wanted) = (results.len(), targets.len());
        return Err(VertexError::new(format!(
            "the function returned {given} arrays, not {wanted}"
        )));
    }
    for ((field, bytes), result) in targets.into_iter().zip(results) {
        if *result.tensor_type() != field.ty {
            let Field { name, ty, .. } = field;
            let given = result.tensor_type();
            return Err(VertexError::new(format!(
                "`{name}` is {ty}, but the function returned {given}"
            )));
        }
        bytes.copy_from_slice(result.bytes());
    }
    Ok(())
}
