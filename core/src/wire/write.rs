//! The values that TessellateIPU prints in a form of its own.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::{Base64Data, IoType};
use crate::IpuType;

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
