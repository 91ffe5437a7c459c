//! TessellateIPU's equations as JSON.
//!
//! Every type borrows its strings and lists. To write one, point it at your own data. To read one, lend
//! [`Buffers`]: you decide how much fits, and an error says how much was needed.
//!
//! ```
//! use quartile_core::wire::{Buffers, Json, TileDataBarrierParams};
//!
//! let text = r#"{"inputs_tiles":[[0,1],[7]],"max_tile":7,"vname":"barrier"}"#;
//! let (mut integers, mut tile_lists) = ([0; 8], [&[][..]; 2]);
//! let buffers = Buffers { integers: &mut integers, tile_lists: &mut tile_lists, ..Buffers::default() };
//! let params = TileDataBarrierParams::read_json(text.as_bytes(), buffers)?;
//! assert_eq!(params.inputs_tiles[1], [7]);
//!
//! let mut out = [0; 64];
//! assert_eq!(params.json_len(), text.len());
//! assert_eq!(params.write_json(&mut out)?, text);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod base64_data;
mod buffers;
mod error;
mod numbers;
mod read;
mod serializer;
mod syntax;
mod types;
mod write;

pub use base64_data::{Base64Data, Base64Error};
pub use buffers::{Buffer, Buffers};
pub use error::{BufferTooSmall, ParseError, ParseErrorKind};
pub use syntax::MAX_DEPTH;
pub use types::{
    Attribute, IoType, ShapedArray, TensorSlice, TileConstantParams, TileDataBarrierParams,
    TileGatherParams, TileList, TileMapEquation, VertexIoInfo,
};

/// A type of the wire format.
pub trait Json<'a>: serde::Serialize + Default + read::Read<'a> {
    /// Reads one value. Strings without escapes are borrowed from `json`; all else goes into `buffers`.
    ///
    /// Keys may come in any order, unknown ones are skipped, and the last of two equal keys wins. A byte order
    /// mark is allowed, and so is `1.0` for an integer. A number that would wrap or lose a fraction is refused.
    fn read_json(json: &'a [u8], buffers: Buffers<'a>) -> Result<Self, ParseError> {
        let mut value = Self::default();
        read::document(&mut value, json, buffers)?;
        Ok(value)
    }

    /// The number of bytes that [`Json::write_json`] writes.
    fn json_len(&self) -> usize {
        serializer::write(self, &mut [])
    }

    /// Writes the text that TessellateIPU prints, and returns the filled part of `buffer`.
    ///
    /// A float may be spelt differently, but has the same value. As upstream, one that is not finite is
    /// written as `null`, which cannot be read back.
    fn write_json<'b>(&self, buffer: &'b mut [u8]) -> Result<&'b str, BufferTooSmall> {
        let needed = serializer::write(self, buffer);
        let text = buffer
            .get(..needed)
            .and_then(|text| str::from_utf8(text).ok());
        text.ok_or(BufferTooSmall { needed })
    }
}

impl Json<'_> for TensorSlice {}
impl Json<'_> for ShapedArray {}
impl<'a> Json<'a> for Attribute<'a, i32> {}
impl<'a> Json<'a> for Attribute<'a, f32> {}
impl<'a> Json<'a> for Base64Data<'a> {}
impl<'a> Json<'a> for VertexIoInfo<'a> {}
impl<'a> Json<'a> for TileMapEquation<'a> {}
impl<'a> Json<'a> for TileGatherParams<'a> {}
impl<'a> Json<'a> for TileDataBarrierParams<'a> {}
impl<'a> Json<'a> for TileConstantParams<'a> {}
impl<'a> Json<'a> for TileList<'a> {}
