//! JSON text into a buffer, in the form that TessellateIPU prints. It counts on when the buffer is full, so the same
//! code gives the length.
//!
//! serde-json-core's own serializer has bounds checks that no compiler can remove, which would leave a panic in firmware.

use core::fmt::{self, Error, Write};
use core::slice::IterMut;

use serde::ser::{Impossible, Serialize, SerializeSeq, SerializeStruct, Serializer};

/// Writes as much as fits, and returns the length of the whole text.
pub(super) fn write(value: &(impl Serialize + ?Sized), buffer: &mut [u8]) -> usize {
    let mut text = Text {
        unused: buffer.iter_mut(),
        length: 0,
    };
    value
        .serialize(&mut text)
        .map_or(usize::MAX, |()| text.length)
}

struct Text<'b> {
    unused: IterMut<'b, u8>,
    length: usize,
}

impl Text<'_> {
    #[inline(never)]
    fn put(&mut self, bytes: &[u8]) {
        self.length = self.length.saturating_add(bytes.len());
        bytes
            .iter()
            .zip(&mut self.unused)
            .for_each(|(&byte, slot)| *slot = byte);
    }
}

impl Write for Text<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.put(text.as_bytes());
        Ok(())
    }
}

/// An open list or object.
struct Members<'t, 'b> {
    text: &'t mut Text<'b>,
    is_empty: bool,
}

impl<'t, 'b> Members<'t, 'b> {
    fn open(text: &'t mut Text<'b>, opener: u8) -> Result<Self, Error> {
        text.put(&[opener]);
        Ok(Self {
            text,
            is_empty: true,
        })
    }

    /// Writes all that comes before a member's value.
    #[inline(never)]
    fn begin(&mut self, key: Option<&str>) -> &mut Text<'b> {
        if !core::mem::take(&mut self.is_empty) {
            self.text.put(b",");
        }
        for part in key.iter().flat_map(|key| ["\"", key, "\":"]) {
            self.text.put(part.as_bytes());
        }
        self.text
    }
}

macro_rules! displayed {
    ($($method:ident($type:ty))*) => {$(
        fn $method(self, value: $type) -> fmt::Result {
            write!(self, "{value}")
        }
    )*};
}

/// The parts of serde's data model that no wire type uses.
macro_rules! unused {
    ($($method:ident $(<$generic:ident>)? ($($argument:ty),*) -> $output:ty;)*) => {$(
        fn $method $(<$generic: Serialize + ?Sized>)? (self, $(_: $argument),*) -> Result<$output, Error> {
            Err(Error)
        }
    )*};
}

type Never = Impossible<(), Error>;
type Name = &'static str;

impl<'t, 'b> Serializer for &'t mut Text<'b> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Members<'t, 'b>;
    type SerializeStruct = Members<'t, 'b>;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeMap = Never;
    type SerializeStructVariant = Never;

    displayed! {
        serialize_bool(bool)
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
    }

    fn serialize_f64(self, value: f64) -> fmt::Result {
        if !value.is_finite() {
            return self.serialize_none();
        }
        self.write_str(ryu::Buffer::new().format_finite(value))
    }

    fn serialize_str(self, text: &str) -> fmt::Result {
        self.put(b"\"");
        for byte in text.bytes() {
            match byte {
                b'"' | b'\\' => self.put(&[b'\\', byte]),
                0x08 => self.put(br"\b"),
                b'\t' => self.put(br"\t"),
                b'\n' => self.put(br"\n"),
                0x0c => self.put(br"\f"),
                b'\r' => self.put(br"\r"),
                ..b' ' => write!(self, r"\u{byte:04x}")?,
                _ => self.put(&[byte]),
            }
        }
        self.write_str("\"")
    }

    fn serialize_none(self) -> fmt::Result {
        self.write_str("null")
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Members<'t, 'b>, Error> {
        Members::open(self, b'[')
    }

    fn serialize_struct(self, _: Name, _: usize) -> Result<Members<'t, 'b>, Error> {
        Members::open(self, b'{')
    }

    fn collect_str<T: fmt::Display + ?Sized>(self, _: &T) -> fmt::Result {
        Err(Error)
    }

    unused! {
        serialize_f32(f32) -> ();
        serialize_char(char) -> ();
        serialize_bytes(&[u8]) -> ();
        serialize_some<T>(&T) -> ();
        serialize_unit() -> ();
        serialize_unit_struct(Name) -> ();
        serialize_unit_variant(Name, u32, Name) -> ();
        serialize_newtype_struct<T>(Name, &T) -> ();
        serialize_newtype_variant<T>(Name, u32, Name, &T) -> ();
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(Name, usize) -> Never;
        serialize_tuple_variant(Name, u32, Name, usize) -> Never;
        serialize_map(Option<usize>) -> Never;
        serialize_struct_variant(Name, u32, Name, usize) -> Never;
    }
}

impl SerializeSeq for Members<'_, '_> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, element: &T) -> fmt::Result {
        element.serialize(self.begin(None))
    }

    fn end(self) -> fmt::Result {
        self.text.write_str("]")
    }
}

impl SerializeStruct for Members<'_, '_> {
    type Ok = ();
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, key: Name, value: &T) -> fmt::Result {
        value.serialize(self.begin(Some(key)))
    }

    fn end(self) -> fmt::Result {
        self.text.write_str("}")
    }
}
