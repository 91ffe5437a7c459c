//! Reading in place, through serde-json-core.
//!
//! Its deserializer cannot say where it is or what comes next, and its errors carry nothing. So a
//! [`Reader`] keeps a cursor in step with it, and holds the cause of a failure.

use core::{fmt, mem};

use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor,
};

use super::buffers::Stored;
use super::syntax::{Cursor, unescape, whole_number};
use super::{
    Attribute, Base64Data, Buffer, Buffers, IoType, ParseError, ParseErrorKind as Kind,
    ShapedArray, TensorSlice, TileConstantParams, TileDataBarrierParams, TileGatherParams,
    TileList, TileMapEquation, VertexIoInfo,
};
use crate::{IpuType, Shape};

pub(super) fn document<'a>(
    value: &mut impl Read<'a>,
    json: &'a [u8],
    buffers: Buffers<'a>,
) -> Result<(), ParseError> {
    let failure = |offset, kind| ParseError {
        offset,
        field: None,
        parent: None,
        kind,
    };
    let text = str::from_utf8(json).map_err(|error| failure(error.valid_up_to(), Kind::NotUtf8))?;
    let cursor = Cursor {
        text,
        at: if text.starts_with('\u{feff}') { 3 } else { 0 },
    };
    let mut checked = cursor;
    checked
        .document()
        .map_err(|kind| failure(checked.at, kind))?;

    let mut deserializer = serde_json_core::de::Deserializer::new(&json[cursor.at..], None);
    let mut reader = Reader {
        cursor,
        start: 0,
        keys: [None; 2],
        buffers,
        needed: [0; Buffer::COUNT],
        error: None,
    };
    let outcome = value.read(&mut reader, &mut deserializer);
    match (reader.error, outcome) {
        (None, Ok(())) => Ok(()),
        (None, Err(_)) => Err(reader.here(Kind::Syntax("a value"))),
        (Some(mut error), _) => {
            if let Kind::BufferTooSmall { buffer, needed } = &mut error.kind {
                *needed = reader.needed[*buffer as usize];
            }
            Err(error)
        }
    }
}

pub struct Reader<'a> {
    cursor: Cursor<'a>,
    /// Where the value being read starts.
    start: usize,
    /// The key of that value, and the key around it.
    keys: [Option<&'static str>; 2],
    buffers: Buffers<'a>,
    needed: [usize; Buffer::COUNT],
    error: Option<ParseError>,
}

impl<'a> Reader<'a> {
    fn here(&self, kind: Kind) -> ParseError {
        ParseError {
            offset: self.start,
            field: self.keys[0],
            parent: self.keys[1],
            kind,
        }
    }

    fn fail<E: de::Error>(&mut self, kind: Kind) -> E {
        self.error = Some(self.here(kind));
        E::custom("")
    }

    /// Moves to the next value and returns its first byte.
    fn next_value(&mut self) -> u8 {
        self.cursor.eat_while(|byte| {
            matches!(
                byte,
                b' ' | b'\t' | b'\r' | b'\n' | b',' | b':' | b']' | b'}'
            )
        });
        self.start = self.cursor.at;
        self.cursor.peek()
    }

    /// Moves into the list or object that must come next.
    fn open<E: de::Error>(&mut self, opener: u8, expected: &'static str) -> Result<(), E> {
        if self.next_value() != opener {
            return Err(self.fail(Kind::Expected(expected)));
        }
        self.cursor.at += 1;
        Ok(())
    }

    /// Moves past the number or literal at the cursor.
    fn word(&mut self) -> &'a str {
        self.cursor
            .eat_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.'));
        self.cursor.since(self.start)
    }

    /// Moves past a string that the deserializer has borrowed from the text.
    fn pass_string(&mut self, contents: &str) {
        self.cursor.at =
            contents.as_ptr().addr() - self.cursor.text.as_ptr().addr() + contents.len() + 1;
    }

    /// Claims the first `count` entries of `unused`. If there are too few, reading goes on, so that the
    /// error can give the total.
    fn claim<T: Stored<'a>>(&mut self, unused: &'a mut [T], count: usize) -> &'a mut [T] {
        self.needed[T::BUFFER as usize] += count;
        let Some((claimed, rest)) = unused.split_at_mut_checked(count) else {
            self.error = self.error.or(Some(self.here(Kind::BufferTooSmall {
                buffer: T::BUFFER,
                needed: 0,
            })));
            return &mut [];
        };
        *T::unused(&mut self.buffers) = rest;
        claimed
    }

    fn integer<T: TryFrom<i128>, D: Deserializer<'a>>(
        &mut self,
        input: D,
        range: &'static str,
    ) -> Result<T, D::Error> {
        if !matches!(self.next_value(), b'-' | b'0'..=b'9') {
            return Err(self.fail(Kind::Expected("an integer")));
        }
        let word = self.word();
        let value = if word.len() < 10 && word.bytes().all(|byte| byte.is_ascii_digit()) {
            u32::deserialize(input)?.into()
        } else {
            // The deserializer takes no `1.0` for an integer, and a float would round a large one.
            IgnoredAny::deserialize(input)?;
            whole_number(word).ok_or_else(|| self.fail(Kind::Fraction))?
        };
        T::try_from(value).map_err(|_| self.fail(Kind::OutOfRange(range)))
    }
}

/// Overwrites a value with the next one in the input.
pub trait Read<'a> {
    fn read<D: Deserializer<'a>>(
        &mut self,
        reader: &mut Reader<'a>,
        input: D,
    ) -> Result<(), D::Error>;
}

/// The place that a value is read into.
struct Place<'p, 'a, T>(&'p mut T, &'p mut Reader<'a>);

impl<'a, T: Read<'a>> DeserializeSeed<'a> for Place<'_, 'a, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, input: D) -> Result<(), D::Error> {
        self.0.read(self.1, input)
    }
}

macro_rules! read {
    ($($type:ty: |$reader:ident, $input:ident| $value:expr;)*) => {$(
        impl<'a> Read<'a> for $type {
            fn read<D: Deserializer<'a>>(&mut self, $reader: &mut Reader<'a>, $input: D) -> Result<(), D::Error> {
                *self = $value;
                Ok(())
            }
        }
    )*};
}

read! {
    i32: |reader, input| reader.integer(input, "int32")?;
    u64: |reader, input| reader.integer(input, "uint64")?;
    usize: |reader, input| reader.integer(input, "a length")?;
    IpuType: |reader, input| {
        const RANGE: &str = "a dtype code (1 to 12)";
        IpuType::from_code(reader.integer(input, RANGE)?).ok_or_else(|| reader.fail(Kind::OutOfRange(RANGE)))?
    };
    IoType: |reader, input| {
        const RANGE: &str = "an iotype (0 to 2)";
        let code: usize = reader.integer(input, RANGE)?;
        *[IoType::In, IoType::Out, IoType::InOut].get(code).ok_or_else(|| reader.fail(Kind::OutOfRange(RANGE)))?
    };
    bool: |reader, input| {
        if !matches!(reader.next_value(), b't' | b'f') {
            return Err(reader.fail(Kind::Expected("true or false")));
        }
        reader.word();
        bool::deserialize(input)?
    };
    f32: |reader, input| {
        match reader.next_value() {
            b'-' | b'0'..=b'9' => reader.word(),
            b'n' => return Err(reader.fail(Kind::NullFloat)),
            _ => return Err(reader.fail(Kind::Expected("a number"))),
        };
        // By way of `f64`, as upstream reads it.
        let value = f64::deserialize(input)? as f32;
        if value.is_infinite() {
            return Err(reader.fail(Kind::OutOfRange("float32")));
        }
        value
    };
    &'a str: |reader, input| {
        if reader.next_value() != b'"' {
            return Err(reader.fail(Kind::Expected("a string")));
        }
        let contents = <&str>::deserialize(input)?;
        reader.pass_string(contents);
        if contents.as_bytes().contains(&b'\\') {
            let unused = mem::take(&mut reader.buffers.text);
            let decoded = reader.claim(unused, unescape(contents).map(char::len_utf8).sum());
            let mut rest = &mut *decoded;
            for character in unescape(contents) {
                if let Some(slot) = rest.split_off_mut(..character.len_utf8()) {
                    character.encode_utf8(slot);
                }
            }
            str::from_utf8(decoded).unwrap_or_default()
        } else {
            contents
        }
    };
}

/// A value that is read from a JSON list.
trait List<'a> {
    fn fill<S: SeqAccess<'a>>(
        &mut self,
        reader: &mut Reader<'a>,
        elements: S,
    ) -> Result<(), S::Error>;
}

struct ListVisitor<'p, 'a, T>(Place<'p, 'a, T>);

impl<'a, T: List<'a>> Visitor<'a> for ListVisitor<'_, 'a, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<S: SeqAccess<'a>>(self, elements: S) -> Result<(), S::Error> {
        let Place(list, reader) = self.0;
        list.fill(reader, elements)
    }
}

fn read_list<'a, D: Deserializer<'a>>(
    list: &mut impl List<'a>,
    reader: &mut Reader<'a>,
    input: D,
) -> Result<(), D::Error> {
    reader.open(b'[', "a list")?;
    input.deserialize_seq(ListVisitor(Place(list, reader)))
}

impl<'a, T: Stored<'a> + Read<'a>> List<'a> for &'a [T] {
    fn fill<S: SeqAccess<'a>>(
        &mut self,
        reader: &mut Reader<'a>,
        mut elements: S,
    ) -> Result<(), S::Error> {
        let unused = mem::take(T::unused(&mut reader.buffers));
        let (mut count, mut overflow) = (0, T::default());
        while elements
            .next_element_seed(Place(
                unused.get_mut(count).unwrap_or(&mut overflow),
                reader,
            ))?
            .is_some()
        {
            count += 1;
        }
        *self = reader.claim(unused, count);
        Ok(())
    }
}

impl<'a, T: Stored<'a> + Read<'a>> Read<'a> for &'a [T] {
    fn read<D: Deserializer<'a>>(
        &mut self,
        reader: &mut Reader<'a>,
        input: D,
    ) -> Result<(), D::Error> {
        read_list(self, reader, input)
    }
}

impl<'a> Read<'a> for TileList<'a> {
    fn read<D: Deserializer<'a>>(
        &mut self,
        reader: &mut Reader<'a>,
        input: D,
    ) -> Result<(), D::Error> {
        self.0.read(reader, input)
    }
}

impl<'a> List<'a> for Shape {
    fn fill<S: SeqAccess<'a>>(
        &mut self,
        reader: &mut Reader<'a>,
        mut elements: S,
    ) -> Result<(), S::Error> {
        *self = Self::default();
        let mut dim = 0;
        while elements
            .next_element_seed(Place(&mut dim, reader))?
            .is_some()
        {
            self.push(dim)
                .map_err(|error| reader.fail(Kind::Shape(error)))?;
        }
        Ok(())
    }
}

impl<'a> Read<'a> for Shape {
    fn read<D: Deserializer<'a>>(
        &mut self,
        reader: &mut Reader<'a>,
        input: D,
    ) -> Result<(), D::Error> {
        read_list(self, reader, input)
    }
}

/// A value that is read from a JSON object.
trait Object<'a> {
    const KEYS: &'static [&'static str];
    const KEYS_ARE_OPTIONAL: bool = false;

    fn member<M: MapAccess<'a>>(
        &mut self,
        key: &str,
        reader: &mut Reader<'a>,
        members: &mut M,
    ) -> Result<(), M::Error>;
}

struct ObjectVisitor<'p, 'a, T>(Place<'p, 'a, T>);

fn key_index(keys: &[&str], escaped: &str) -> Option<usize> {
    let plain = keys.iter().position(|&key| key == escaped);
    plain.or_else(|| {
        keys.iter()
            .position(|key| key.chars().eq(unescape(escaped)))
    })
}

impl<'a, T: Object<'a>> Visitor<'a> for ObjectVisitor<'_, 'a, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut members: M) -> Result<(), M::Error> {
        let Place(object, reader) = self.0;
        let (start, outer_keys) = (reader.start, reader.keys);
        let mut seen = 0_u32;
        while let Some(key) = members.next_key::<&str>()? {
            reader.pass_string(key);
            if let Some(index) = key_index(T::KEYS, key) {
                seen |= 1 << index;
                reader.keys = [Some(T::KEYS[index]), outer_keys[0]];
                object.member(T::KEYS[index], reader, &mut members)?;
            } else {
                reader.next_value();
                reader.cursor.value().map_err(|kind| reader.fail(kind))?;
                members.next_value::<IgnoredAny>()?;
            }
        }
        reader.start = start;
        if let Some(&missing) = T::KEYS
            .get(seen.trailing_ones() as usize)
            .filter(|_| !T::KEYS_ARE_OPTIONAL)
        {
            reader.keys = [Some(missing), outer_keys[0]];
            return Err(reader.fail(Kind::Missing));
        }
        reader.keys = outer_keys;
        Ok(())
    }
}

macro_rules! objects {
    ($($type:ty { $($key:ident),* })*) => {$(
        impl<'a> Object<'a> for $type {
            const KEYS: &'static [&'static str] = &[$(stringify!($key)),*];

            fn member<M: MapAccess<'a>>(&mut self, key: &str, reader: &mut Reader<'a>, members: &mut M) -> Result<(), M::Error> {
                match key {
                    $(stringify!($key) => members.next_value_seed(Place(&mut self.$key, reader)),)*
                    _ => Ok(()),
                }
            }
        }

        impl<'a> Read<'a> for $type {
            fn read<D: Deserializer<'a>>(&mut self, reader: &mut Reader<'a>, input: D) -> Result<(), D::Error> {
                reader.open(b'{', "an object")?;
                input.deserialize_map(ObjectVisitor(Place(self, reader)))
            }
        }
    )*};
}

objects! {
    TensorSlice { begin, end }
    ShapedArray { dtype, shape }
    Attribute<'a, i32> { name, value }
    Attribute<'a, f32> { name, value }
    VertexIoInfo<'a> { aval, constant_data, iotype, is_scalar, name, slices2d }
    TileGatherParams<'a> { indices, previous_tiles, tiles }
    TileDataBarrierParams<'a> { inputs_tiles, max_tile, vname }
    TileConstantParams<'a> { aval, data, tiles }
    TileMapEquation<'a> {
        attributes_f32, attributes_i32, gp_filename, inputs_info, outputs_info, perf_estimate, pname, sync,
        tiles, tmp_space_aval, tmp_space_name, vname
    }
}

impl<'a> Object<'a> for Base64Data<'a> {
    const KEYS: &'static [&'static str] = &["encoded_data"];
    const KEYS_ARE_OPTIONAL: bool = true;

    fn member<M: MapAccess<'a>>(
        &mut self,
        _: &str,
        reader: &mut Reader<'a>,
        members: &mut M,
    ) -> Result<(), M::Error> {
        members.next_value_seed(Place(&mut self.encoded_data, reader))
    }
}

impl<'a> Read<'a> for Base64Data<'a> {
    fn read<D: Deserializer<'a>>(
        &mut self,
        reader: &mut Reader<'a>,
        input: D,
    ) -> Result<(), D::Error> {
        *self = Self::default();
        if reader.next_value() == b'n' {
            reader.word();
            return <()>::deserialize(input);
        }
        reader.open(b'{', "an object or null")?;
        input.deserialize_map(ObjectVisitor(Place(self, reader)))
    }
}
