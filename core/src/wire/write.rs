//! Writing through serde-json-core, in the form that TessellateIPU prints.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::{Base64Data, IoType};
use crate::IpuType;

/// The text, or `None` if it does not fit.
pub(super) fn document<'b>(value: &impl Serialize, buffer: &'b mut [u8]) -> Option<&'b str> {
    let length = serde_json_core::to_slice(value, buffer).ok()?;
    let text = buffer.get_mut(..length)?;
    lower_case_escapes(text);
    str::from_utf8(text).ok()
}

/// serde-json-core writes `\u001F` where upstream has `\u001f`.
fn lower_case_escapes(text: &mut [u8]) {
    let mut bytes = text.iter_mut();
    while let Some(byte) = bytes.next() {
        if *byte == b'\\' && bytes.next().is_some_and(|escape| *escape == b'u') {
            bytes.by_ref().take(4).for_each(u8::make_ascii_lowercase);
        }
    }
}

/// The value of an attribute.
pub trait Printed {
    fn print<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
}

impl Printed for i32 {
    fn print<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_i32(*self)
    }
}

impl Printed for f32 {
    /// Upstream widens first, so 0.1 is `0.10000000149011612`.
    fn print<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(f64::from(*self))
    }
}

impl Serialize for IpuType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_i32(self.code().into())
    }
}

impl Serialize for IoType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_i32(*self as i32)
    }
}

impl Serialize for Base64Data<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.is_empty() {
            return serializer.serialize_none();
        }
        let mut object = serializer.serialize_struct("Base64Data", 1)?;
        object.serialize_field("encoded_data", self.encoded_data)?;
        object.end()
    }
}
