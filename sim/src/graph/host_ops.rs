//! popxl's operations: variables, constants, streams and casts.

use std::sync::Arc;

use quartile_core::DataType;
use quartile_core::fp8::{Format, Overflow};

use super::state::refused;
use super::{Graph, Operation, Tensor};
use crate::error::ensure;
use crate::program::Op;
use crate::{HostTensor, IntoHost, Result, TensorType, ValueId};

/// Data that the host gives on each run.
#[derive(Clone, Copy, Debug)]
pub struct H2dStream<'g>(Tensor<'g>);

/// Data that the host gets from each run.
#[derive(Clone, Debug)]
pub struct D2hStream<'g> {
    graph: &'g Graph,
    name: String,
    ty: TensorType,
}

impl Graph {
    /// An input whose value is kept from run to run. For another type than the data's own, pass it through
    /// [`HostTensor::convert`] first.
    pub fn variable<'a>(&self, name: &str, data: impl IntoHost<'a>) -> Result<Tensor<'_>> {
        let value = HostTensor::new(data)?.into_owned();
        let mut state = self.state.borrow_mut();
        let node = state.input(name, value.tensor_type().clone())?;
        state.variables.push((name.into(), value));
        Ok(Tensor { graph: self, node })
    }

    /// Data that is part of the program. Put on tiles, it is loaded once and stays.
    #[track_caller]
    pub fn constant<'a>(&self, data: impl IntoHost<'a>) -> Result<Tensor<'_>> {
        self.apply(Op::constant(HostTensor::new(data)?), &[], None)
    }

    /// An input that each run must be given.
    pub fn h2d_stream(
        &self,
        name: &str,
        dtype: DataType,
        shape: &[usize],
    ) -> Result<H2dStream<'_>> {
        let node = self
            .state
            .borrow_mut()
            .input(name, TensorType::new(dtype, shape))?;
        Ok(H2dStream(Tensor { graph: self, node }))
    }

    /// This run's data from a stream. Every load of it, in a loop too, sees the same data.
    #[track_caller]
    pub fn host_load(&self, stream: H2dStream, name: &str) -> Result<Tensor<'_>> {
        self.state.borrow().check_free(name)?;
        let loaded = self.apply_as(
            Some("HostLoad"),
            name,
            Op::Reshape {
                shape: stream.0.shape(),
            },
            &[stream.0],
            None,
        )?;
        let state = &mut *self.state.borrow_mut();
        let buffer = state.derive(&format!("{name}_init"));
        state
            .tensors
            .insert(state.tensors.len() - 1, buffer.clone());
        let load = state.operations.len() - 1;
        state.operations[load].inputs.push(buffer.clone());
        state.operations.insert(
            load,
            Operation {
                kind: "Init",
                inputs: Vec::new(),
                outputs: vec![buffer],
            },
        );
        Ok(loaded)
    }

    /// An output, which [`Graph::host_store`] fills.
    pub fn d2h_stream(
        &self,
        name: &str,
        dtype: DataType,
        shape: &[usize],
    ) -> Result<D2hStream<'_>> {
        let ty = TensorType::new(dtype, shape);
        ty.check()?;
        self.state.borrow_mut().claim(name)?;
        Ok(D2hStream {
            graph: self,
            name: name.into(),
            ty,
        })
    }

    /// Makes a tensor the output of a stream: once, and outside any loop.
    #[track_caller]
    pub fn host_store(&self, stream: &D2hStream, tensor: Tensor) -> Result<()> {
        let D2hStream { graph, name, ty } = stream;
        ensure!(
            std::ptr::eq(*graph, self),
            "stream `{name}` belongs to another graph"
        );
        ensure!(
            tensor.tensor_type() == *ty,
            "stream `{name}` takes {ty}, not {tensor:?}"
        );
        let value = self.storable(tensor)?;
        let state = &mut *self.state.borrow_mut();
        ensure!(
            !state.stored.contains(name),
            "stream `{name}` has been stored to already"
        );
        // A reshape to the same shape gives the value the stream's name, and costs nothing.
        let renaming = Arc::new(Op::Reshape {
            shape: ty.shape.clone(),
        });
        state.note_caller();
        let output = state.builder.push(renaming, &[value]).map_err(refused)?[0];
        state.builder.set_name(output, name.clone());
        state.stored.insert(name.clone());
        state.outputs.push(output);
        state.list("HostStore", &[value], &[]);
        Ok(())
    }

    fn storable(&self, tensor: Tensor) -> Result<ValueId> {
        let values = self.values(&[tensor])?;
        let builder = &mut self.state.borrow_mut().builder;
        ensure!(
            !builder.is_nested(),
            "a store cannot be in the body of `repeat` or of any other block; return the value, and store it then"
        );
        Ok(builder.reach_all("store", &values).map_err(refused)?[0])
    }
}

impl<'g> Tensor<'g> {
    /// Makes this an output: a new stream, and a store to it.
    #[track_caller]
    pub fn store(self, name: &str) -> Result<()> {
        self.graph.storable(self)?;
        self.graph.host_store(
            &self.graph.d2h_stream(name, self.dtype(), &self.shape())?,
            self,
        )
    }

    /// Converts the elements wherever they are, as `Cast1D` does. fp8 has its own casts.
    #[track_caller]
    pub fn cast(self, dtype: DataType) -> Result<Self> {
        self.converted("Cast", Op::Cast { dtype }, &[self])
    }

    /// Rounds this times 2^`log2_scale`, an `int32` scalar in [−32, 32), to fp8.
    #[track_caller]
    pub fn pow2scale_cast_to_fp8(
        self,
        log2_scale: Self,
        format: Format,
        overflow: Overflow,
    ) -> Result<Self> {
        self.converted(
            "Pow2ScaleThenCast",
            Op::ToFp8 {
                dtype: format.data_type(),
                overflow,
            },
            &[self, log2_scale],
        )
    }

    /// This fp8 tensor times 2^`log2_scale`, as `float16` or `float32`.
    #[track_caller]
    pub fn pow2scale_cast_from_fp8(self, log2_scale: Self, dtype: DataType) -> Result<Self> {
        self.converted(
            "CastThenPow2Scale",
            Op::FromFp8 { dtype },
            &[self, log2_scale],
        )
    }

    /// The result's id starts with the operand's, as in popxl, unless a chain of casts has made that long.
    #[track_caller]
    fn converted(self, kind: &'static str, op: Op, operands: &[Self]) -> Result<Self> {
        const LONGEST_ID: usize = 256;
        let id = self.id();
        let stem = if id.len() < LONGEST_ID {
            format!("{id}/{kind}")
        } else {
            kind.into()
        };
        self.graph
            .apply_as(Some(kind), &stem, op, operands, self.placement())
    }
}
