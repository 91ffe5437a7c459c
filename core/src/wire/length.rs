//! The length of a value's JSON. The `Serialize` that writes the value drives this counter, and scalars are
//! measured by writing them, so the length cannot drift from the text.

use serde::ser::{Impossible, Serialize, SerializeSeq, SerializeStruct, Serializer};
use serde_json_core::ser::Error;

pub(super) fn of(value: &(impl Serialize + ?Sized)) -> usize {
    value.serialize(Counter).unwrap_or(usize::MAX)
}

struct Counter;

/// A list or object: its opening bracket, and each member with the comma or bracket that follows it.
struct Members(usize);

impl Members {
    fn add(&mut self, length: usize) -> Result<(), Error> {
        self.0 = self.0.saturating_add(length).saturating_add(1);
        Ok(())
    }
}

fn scalar(value: impl Serialize) -> Result<usize, Error> {
    serde_json_core::to_slice(&value, &mut [0; 32])
}

macro_rules! scalars {
    ($($method:ident($type:ty))*) => {$(
        fn $method(self, value: $type) -> Result<usize, Error> {
            scalar(value)
        }
    )*};
}

/// The parts of serde's data model that no wire type uses.
macro_rules! unused {
    ($($method:ident $(<$generic:ident>)? ($($argument:ty),*) -> $output:ty;)*) => {$(
        fn $method $(<$generic: Serialize + ?Sized>)? (self, $(_: $argument),*) -> Result<$output, Error> {
            Err(Error::BufferFull)
        }
    )*};
}

type Never = Impossible<usize, Error>;
type Name = &'static str;

impl Serializer for Counter {
    type Ok = usize;
    type Error = Error;
    type SerializeSeq = Members;
    type SerializeStruct = Members;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStructVariant = Never;

    scalars! {
        serialize_bool(bool) serialize_f32(f32) serialize_f64(f64)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
    }

    fn serialize_str(self, text: &str) -> Result<usize, Error> {
        const QUOTES: usize = 2;
        text.chars().try_fold(QUOTES, |length, character| {
            Ok(length.saturating_add(scalar(&*character.encode_utf8(&mut [0; 4]))? - QUOTES))
        })
    }

    fn serialize_none(self) -> Result<usize, Error> {
        scalar(())
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Members, Error> {
        Ok(Members(1))
    }

    fn serialize_struct(self, _: Name, _: usize) -> Result<Members, Error> {
        Ok(Members(1))
    }

    fn collect_str<T: core::fmt::Display + ?Sized>(self, _: &T) -> Result<usize, Error> {
        Err(Error::BufferFull)
    }

    unused! {
        serialize_char(char) -> usize;
        serialize_bytes(&[u8]) -> usize;
        serialize_some<T>(&T) -> usize;
        serialize_unit() -> usize;
        serialize_unit_struct(Name) -> usize;
        serialize_unit_variant(Name, u32, Name) -> usize;
        serialize_newtype_struct<T>(Name, &T) -> usize;
        serialize_newtype_variant<T>(Name, u32, Name, &T) -> usize;
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(Name, usize) -> Never;
        serialize_tuple_variant(Name, u32, Name, usize) -> Never;
        serialize_map(Option<usize>) -> Never;
        serialize_struct_variant(Name, u32, Name, usize) -> Never;
    }
}

impl SerializeSeq for Members {
    type Ok = usize;
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, element: &T) -> Result<(), Error> {
        self.add(element.serialize(Counter)?)
    }

    fn end(self) -> Result<usize, Error> {
        Ok(self.0.max("[]".len()))
    }
}

impl SerializeStruct for Members {
    type Ok = usize;
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        key: Name,
        value: &T,
    ) -> Result<(), Error> {
        self.add(
            value
                .serialize(Counter)?
                .saturating_add(key.len() + r#""":"#.len()),
        )
    }

    fn end(self) -> Result<usize, Error> {
        Ok(self.0)
    }
}
