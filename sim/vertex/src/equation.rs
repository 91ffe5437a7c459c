//! An equation that owns its data, and the way to build one.

use quartile_core::DataType;
use quartile_core::wire::{IoType, TensorSlice};

use crate::{Element, TensorType};

/// One field of an [`Equation`].
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Field {
    pub name: String,
    pub io: IoType,
    /// The type on one tile.
    pub ty: TensorType,
    pub constant: Option<Vec<u8>>,
    pub is_scalar: bool,
    pub rows: Rows,
}

/// The rows of a 2-D field.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub enum Rows {
    /// Consecutive rows of this width, or none for width 0.
    Even(usize),
    Listed(Vec<TensorSlice>),
}

impl Field {
    /// The rows; none for a flat field.
    pub fn slices(&self) -> impl Iterator<Item = TensorSlice> {
        let (width, listed) = match &self.rows {
            Rows::Even(width) => (*width, &[][..]),
            Rows::Listed(slices) => (0, &slices[..]),
        };
        TensorSlice::rows(self.ty.elements() as u64, width as u64).chain(listed.iter().copied())
    }
}

/// A vertex's name, fields and attributes: TessellateIPU's `TileMapEquation`, less the tiles.
///
/// Types are those on one tile. Operands bind in order to the inputs that are not constants, and results
/// follow the outputs. An in-out field is in both lists.
#[derive(Clone, Debug)]
#[must_use]
pub struct Equation {
    #[doc(hidden)]
    pub vertex: String,
    #[doc(hidden)]
    pub label: String,
    #[doc(hidden)]
    pub source_file: String,
    #[doc(hidden)]
    pub perf_estimate: u64,
    #[doc(hidden)]
    pub sync: bool,
    #[doc(hidden)]
    pub inputs: Vec<Field>,
    #[doc(hidden)]
    pub outputs: Vec<Field>,
    #[doc(hidden)]
    pub ints: Vec<(String, i32)>,
    #[doc(hidden)]
    pub floats: Vec<(String, f32)>,
    #[doc(hidden)]
    pub scratch_name: String,
    #[doc(hidden)]
    pub scratch: TensorType,
}

fn field(name: &str, io: IoType, ty: TensorType) -> Field {
    Field {
        name: name.into(),
        io,
        ty,
        constant: None,
        is_scalar: false,
        rows: Rows::Even(0),
    }
}

impl Equation {
    /// An equation with no fields yet.
    pub fn new(vertex: impl Into<String>) -> Self {
        Self {
            vertex: vertex.into(),
            label: String::new(),
            source_file: String::new(),
            perf_estimate: 0,
            sync: false,
            inputs: Vec::new(),
            outputs: Vec::new(),
            ints: Vec::new(),
            floats: Vec::new(),
            scratch_name: String::new(),
            scratch: TensorType::new(DataType::Uint8, &[0]),
        }
    }

    /// Adds a field that the vertex reads.
    pub fn input(mut self, name: &str, ty: TensorType) -> Self {
        self.inputs.push(field(name, IoType::In, ty));
        self
    }

    /// Adds a field that the vertex writes.
    pub fn output(mut self, name: &str, ty: TensorType) -> Self {
        self.outputs.push(field(name, IoType::Out, ty));
        self
    }

    /// Adds a field that the vertex updates. These come before all other fields.
    pub fn in_out(mut self, name: &str, ty: TensorType) -> Self {
        self.inputs.push(field(name, IoType::InOut, ty.clone()));
        self.outputs.push(field(name, IoType::InOut, ty));
        self
    }

    /// Adds an input that holds the same elements on every tile, and takes no operand.
    pub fn constant<T: Element>(mut self, name: &str, shape: &[usize], elements: &[T]) -> Self {
        let constant = Some(bytemuck::cast_slice(elements).to_vec());
        self.inputs.push(Field {
            constant,
            ..field(name, IoType::In, TensorType::new(T::DTYPE, shape))
        });
        self
    }

    /// Gives each instance scratch space.
    pub fn scratch(self, name: &str, ty: TensorType) -> Self {
        Self {
            scratch_name: name.into(),
            scratch: ty,
            ..self
        }
    }

    /// Makes the field of this name 2-D, with rows of `width` elements.
    pub fn rows(mut self, name: &str, width: usize) -> Self {
        self.fields_named(name)
            .for_each(|field| field.rows = Rows::Even(width));
        self
    }

    /// Marks the field of this name as one element and not a vector.
    pub fn scalar(mut self, name: &str) -> Self {
        self.fields_named(name)
            .for_each(|field| field.is_scalar = true);
        self
    }

    /// Adds an integer attribute.
    pub fn int(mut self, name: &str, value: i32) -> Self {
        self.ints.push((name.into(), value));
        self
    }

    /// Adds a float attribute.
    pub fn float(mut self, name: &str, value: f32) -> Self {
        self.floats.push((name.into(), value));
        self
    }

    /// Sets the name that reports show: TessellateIPU's `pname`.
    pub fn label(self, label: &str) -> Self {
        Self {
            label: label.into(),
            ..self
        }
    }

    /// Names the vertex's C++ source: TessellateIPU's `gp_filename`. See [`codelets`](super::codelets).
    pub fn source_file(self, file: &str) -> Self {
        Self {
            source_file: file.into(),
            ..self
        }
    }

    /// Sets the cycles to assume if the vertex gives no cost of its own.
    pub fn perf_estimate(self, cycles: u64) -> Self {
        Self {
            perf_estimate: cycles,
            ..self
        }
    }

    /// Makes the tiles wait for each other before they start.
    pub fn sync(self, sync: bool) -> Self {
        Self { sync, ..self }
    }

    /// The vertex's whole name. It is empty if the outputs are the inputs' bytes, read as other types.
    pub fn vertex(&self) -> &str {
        &self.vertex
    }

    /// The type of each operand on one tile.
    pub fn operand_types(&self) -> impl Iterator<Item = &TensorType> {
        self.operands().map(|field| &field.ty)
    }

    /// The type of each result on one tile.
    pub fn result_types(&self) -> impl Iterator<Item = &TensorType> {
        self.outputs.iter().map(|field| &field.ty)
    }

    fn fields_named(&mut self, name: &str) -> impl Iterator<Item = &mut Field> {
        self.inputs
            .iter_mut()
            .chain(&mut self.outputs)
            .filter(move |field| field.name == name)
    }

    /// The inputs that take an operand.
    #[doc(hidden)]
    pub fn operands(&self) -> impl Iterator<Item = &Field> {
        self.inputs.iter().filter(|field| field.constant.is_none())
    }

    /// Each field once: the inputs, then the outputs that are not also inputs.
    #[doc(hidden)]
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.inputs
            .iter()
            .chain(self.outputs.iter().filter(|field| field.io == IoType::Out))
    }
}
