//! The storage that a caller lends to the reader.

use core::fmt;

use super::{Attribute, TensorSlice, VertexIoInfo};

/// Where a parsed value keeps its lists. Leave out those that the input does not need with
/// `..Buffers::default()`. Each holds the total over the whole value.
#[derive(Debug, Default)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Buffers<'a> {
    /// Tiles and gather indices.
    pub integers: &'a mut [i32],
    /// Input and output fields; an `InOut` field counts twice.
    pub fields: &'a mut [VertexIoInfo<'a>],
    /// The rows of 2-D fields.
    pub slices: &'a mut [TensorSlice],
    /// Integer attributes.
    pub attributes_i32: &'a mut [Attribute<'a, i32>],
    /// Float attributes.
    pub attributes_f32: &'a mut [Attribute<'a, f32>],
    /// One entry for each operand of a barrier.
    pub tile_lists: &'a mut [&'a [i32]],
    /// The decoded bytes of strings that hold escapes.
    pub text: &'a mut [u8],
}

/// Names one of the [`Buffers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[allow(missing_docs, reason = "each variant is named after its field")]
#[non_exhaustive]
pub enum Buffer {
    Integers,
    Fields,
    Slices,
    AttributesI32,
    AttributesF32,
    TileLists,
    Text,
}

impl Buffer {
    pub(super) const COUNT: usize = Self::Text as usize + 1;
}

impl fmt::Display for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: [&str; Buffer::COUNT] = [
            "integers",
            "fields",
            "slices",
            "attributes_i32",
            "attributes_f32",
            "tile_lists",
            "text",
        ];
        f.write_str(NAMES[*self as usize])
    }
}

/// A list element, and the buffer that holds its kind.
pub trait Stored<'a>: Default + 'a {
    const BUFFER: Buffer;

    fn unused<'b>(buffers: &'b mut Buffers<'a>) -> &'b mut &'a mut [Self];
}

macro_rules! stored {
    ($($element:ty => $field:ident, $buffer:ident;)*) => {$(
        impl<'a> Stored<'a> for $element {
            const BUFFER: Buffer = Buffer::$buffer;

            fn unused<'b>(buffers: &'b mut Buffers<'a>) -> &'b mut &'a mut [Self] {
                &mut buffers.$field
            }
        }
    )*};
}

stored! {
    i32 => integers, Integers;
    VertexIoInfo<'a> => fields, Fields;
    TensorSlice => slices, Slices;
    Attribute<'a, i32> => attributes_i32, AttributesI32;
    Attribute<'a, f32> => attributes_f32, AttributesF32;
    &'a [i32] => tile_lists, TileLists;
    u8 => text, Text;
}
