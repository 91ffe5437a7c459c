//! The objects of the wire format. Fields are declared in the order in which they are printed.
//!
//! TessellateIPU fixes these fields, so the structs are open to struct literals and `..Default::default()`.

use serde::Serialize;

use super::Base64Data;
use crate::{IpuType, Shape};

/// One row of a 2-D field: a range of elements of the flat field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TensorSlice {
    /// The first element.
    pub begin: u64,
    /// One past the last element.
    pub end: u64,
}

impl TensorSlice {
    /// Cuts `elements` into rows of `width`, dropping any remainder. Width 0 is a flat field, with no rows.
    pub fn rows(elements: u64, width: u64) -> impl Iterator<Item = Self> {
        let count = elements.checked_div(width).unwrap_or(0);
        (0..count).map(move |row| Self {
            begin: row * width,
            end: (row + 1) * width,
        })
    }
}

/// An element type and a shape.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct ShapedArray {
    /// The element type.
    pub dtype: IpuType,
    /// The shape; no axes means one element.
    pub shape: Shape,
}

/// A named number that a vertex is configured with. `T` is `i32` or `f32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[serde(bound = "T: super::write::Printed")]
pub struct Attribute<'a, T> {
    /// The name of the vertex's member.
    pub name: &'a str,
    /// Its value.
    #[serde(serialize_with = "super::write::Printed::print")]
    pub value: T,
}

/// What a vertex does with a field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum IoType {
    /// Reads it.
    #[default]
    In = 0,
    /// Writes it.
    Out = 1,
    /// Updates it in place.
    InOut = 2,
}

/// One field of a vertex.
///
/// As upstream, `==` compares only the name, the direction, the element type and the shape.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct VertexIoInfo<'a> {
    /// The field's type and shape on one tile.
    pub aval: ShapedArray,
    /// One tile's bytes, if this input is a constant and takes no operand.
    pub constant_data: Base64Data<'a>,
    /// The direction.
    pub iotype: IoType,
    /// Whether the vertex sees one element and not a vector. Overrides `slices2d`.
    pub is_scalar: bool,
    /// The name of the vertex's member.
    pub name: &'a str,
    /// The rows of a 2-D field; none for a flat one.
    pub slices2d: &'a [TensorSlice],
}

impl<'a> VertexIoInfo<'a> {
    /// A flat field with no constant data.
    pub fn new(name: &'a str, iotype: IoType, dtype: IpuType, shape: Shape) -> Self {
        Self {
            name,
            iotype,
            aval: ShapedArray { dtype, shape },
            ..Self::default()
        }
    }

    /// Whether the field carries its own data.
    pub fn is_constant_input(&self) -> bool {
        !self.constant_data.is_empty()
    }
}

impl PartialEq for VertexIoInfo<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.iotype == other.iotype && self.aval == other.aval
    }
}

/// A vertex to run once on each of a list of tiles.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TileMapEquation<'a> {
    /// The float attributes.
    pub attributes_f32: &'a [Attribute<'a, f32>],
    /// The integer attributes.
    pub attributes_i32: &'a [Attribute<'a, i32>],
    /// The source file of a custom vertex.
    pub gp_filename: &'a str,
    /// The `In` and `InOut` fields.
    pub inputs_info: &'a [VertexIoInfo<'a>],
    /// The `InOut` and `Out` fields.
    pub outputs_info: &'a [VertexIoInfo<'a>],
    /// The author's estimate in cycles, or 0.
    pub perf_estimate: u64,
    /// The primitive's name, which is only a label.
    pub pname: &'a str,
    /// Whether the tiles wait for each other first.
    pub sync: bool,
    /// The tile of each instance.
    pub tiles: &'a [i32],
    /// Scratch space for each instance, if it has elements.
    pub tmp_space_aval: ShapedArray,
    /// The field that the scratch space connects to.
    pub tmp_space_name: &'a str,
    /// The vertex's name. An empty one reinterprets the inputs as the outputs.
    pub vname: &'a str,
}

impl Default for TileMapEquation<'_> {
    fn default() -> Self {
        Self {
            attributes_f32: &[],
            attributes_i32: &[],
            gp_filename: "",
            inputs_info: &[],
            outputs_info: &[],
            perf_estimate: 0,
            pname: "",
            sync: false,
            tiles: &[],
            tmp_space_aval: ShapedArray {
                dtype: IpuType::UnsignedChar,
                shape: Shape::empty_vector(),
            },
            tmp_space_name: "",
            vname: "",
        }
    }
}

impl TileMapEquation<'_> {
    /// The number of input fields, constants and `InOut` ones included.
    pub fn num_inputs(&self) -> usize {
        self.inputs_info.len()
    }

    /// The number of output fields, `InOut` ones included.
    pub fn num_outputs(&self) -> usize {
        self.outputs_info.len()
    }

    /// The number of fields that are updated in place.
    pub fn num_inouts(&self) -> usize {
        self.inputs_info
            .iter()
            .filter(|field| field.iotype == IoType::InOut)
            .count()
    }

    /// Whether the vertex gets scratch space.
    pub fn use_tmp_space(&self) -> bool {
        self.tmp_space_aval.shape.nelms() > 0
    }
}

/// The parameters of `tile_gather`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TileGatherParams<'a> {
    /// The source row of each result row.
    pub indices: &'a [i32],
    /// The tile of each source row; all −1 if it is unplaced or a copy is forced.
    pub previous_tiles: &'a [i32],
    /// The tile of each result row.
    pub tiles: &'a [i32],
}

/// The parameters of `tile_data_barrier`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TileDataBarrierParams<'a> {
    /// The tiles of each operand.
    pub inputs_tiles: &'a [&'a [i32]],
    /// The largest of those tiles.
    pub max_tile: i32,
    /// The barrier vertex's name.
    pub vname: &'a str,
}

/// The parameters of `tile_constant_sharded` and `tile_constant_replicated`.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TileConstantParams<'a> {
    /// The type and shape: with the tile axis if sharded, without it if replicated.
    pub aval: ShapedArray,
    /// The bytes, little-endian and in C order.
    pub data: Base64Data<'a>,
    /// The tile of each row or copy.
    pub tiles: &'a [i32],
}

/// The bare list that `tile_put_sharded` and `tile_put_replicated` pass upstream. `Display` prints it as they
/// do, with a space after each comma.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[serde(transparent)]
pub struct TileList<'a>(pub &'a [i32]);

impl core::fmt::Display for TileList<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "{:?}", self.0)
    }
}
