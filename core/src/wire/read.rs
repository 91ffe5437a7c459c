//! Reading in place, from a text whose syntax has been checked.
//!
//! serde-json-core reads the plain integers and the literals. Its strings and floats come with bounds checks that no
//! compiler can remove, and its errors have no position, so a [`Reader`] walks the text itself.

use core::mem;

use serde::Deserialize;

use super::buffers::Stored;
use super::numbers::{single, whole_number};
use super::syntax::{Cursor, unescape};
use super::{
    Attribute, Base64Data, Buffer, Buffers, IoType, ParseError, ParseErrorKind as Kind,
    ShapedArray, TensorSlice, TileConstantParams, TileDataBarrierParams, TileGatherParams,
    TileList, TileMapEquation, VertexIoInfo,
};
use crate::{IpuType, Shape};

/// The [`Reader`] knows where a failure is.
type Outcome<T = ()> = Result<T, Kind>;

pub(super) fn document<'a>(
    value: &mut dyn Read<'a>,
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

    let mut reader = Reader {
        cursor,
        start: 0,
        keys: [None; 2],
        buffers,
        needed: [0; Buffer::COUNT],
        shortage: None,
    };
    value.read(&mut reader).map_err(|kind| reader.here(kind))?;
    let Some(mut error) = reader.shortage else {
        return Ok(());
    };
    if let Kind::BufferTooSmall { buffer, needed } = &mut error.kind {
        *needed = reader
            .needed
            .get(*buffer as usize)
            .copied()
            .unwrap_or_default();
    }
    Err(error)
}

pub struct Reader<'a> {
    cursor: Cursor<'a>,
    /// Where the value being read starts.
    start: usize,
    /// The key of that value, and the key around it.
    keys: [Option<&'static str>; 2],
    buffers: Buffers<'a>,
    needed: [usize; Buffer::COUNT],
    /// The first buffer that ran out.
    shortage: Option<ParseError>,
}

fn scalar<'a, T: Deserialize<'a>>(word: &'a str) -> Option<T> {
    let mut deserializer = serde_json_core::de::Deserializer::new(word.as_bytes(), None);
    let value = T::deserialize(&mut deserializer).ok()?;
    deserializer.end().is_ok().then_some(value)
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

    fn pass_separators(&mut self) {
        self.cursor
            .eat_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b',' | b':'));
    }

    /// Moves to the next value and returns its first byte.
    fn next_value(&mut self) -> u8 {
        self.pass_separators();
        self.start = self.cursor.at;
        self.cursor.peek()
    }

    /// Moves into the list or object that must come next.
    fn open(&mut self, opener: u8, expected: &'static str) -> Outcome {
        self.next_value();
        if self.cursor.eat(opener) {
            Ok(())
        } else {
            Err(Kind::Expected(expected))
        }
    }

    /// Moves to the next member of the open list or object, or else out of that.
    fn has_more(&mut self) -> bool {
        self.pass_separators();
        !(self.cursor.eat(b']') || self.cursor.eat(b'}'))
    }

    /// Moves past the next value, and returns its text.
    fn word(&mut self) -> Outcome<&'a str> {
        self.next_value();
        self.cursor.value()?;
        Ok(self.cursor.since(self.start))
    }

    fn number(&mut self, expected: &'static str) -> Outcome<&'a str> {
        match self.next_value() {
            b'-' | b'0'..=b'9' => self.word(),
            _ => Err(Kind::Expected(expected)),
        }
    }

    /// The contents of the string at the cursor, with their escapes.
    fn string(&mut self) -> Outcome<&'a str> {
        let inside = self.cursor.at + 1;
        self.cursor.value()?;
        Ok(self
            .cursor
            .since(inside)
            .strip_suffix('"')
            .unwrap_or_default())
    }

    /// Claims the first `count` entries of `unused`. If there are too few, reading goes on, so that the
    /// error can give the total.
    fn claim<T: Stored<'a>>(&mut self, unused: &'a mut [T], count: usize) -> &'a mut [T] {
        self.needed[T::BUFFER as usize] += count;
        let Some((claimed, rest)) = unused.split_at_mut_checked(count) else {
            self.shortage = self.shortage.or(Some(self.here(Kind::BufferTooSmall {
                buffer: T::BUFFER,
                needed: 0,
            })));
            return &mut [];
        };
        *T::unused(&mut self.buffers) = rest;
        claimed
    }

    fn integer<T: TryFrom<i128>>(&mut self, range: &'static str) -> Outcome<T> {
        let word = self.number("an integer")?;
        // The deserializer takes no `1.0` for an integer, and a float would round a large one.
        let value = scalar::<i32>(word)
            .map(i128::from)
            .or_else(|| whole_number(word));
        T::try_from(value.ok_or(Kind::Fraction)?).map_err(|_| Kind::OutOfRange(range))
    }

    /// Reads the rest of an open object. The first `required` of its members must be there.
    fn members(
        &mut self,
        members: &mut [(&'static str, &mut dyn Read<'a>)],
        required: usize,
    ) -> Outcome {
        let (start, outer_keys) = (self.start, self.keys);
        let mut seen = 0_u32;
        while self.has_more() {
            let written = self.string()?;
            let is_it = |key: &str| {
                key == written
                    || written.as_bytes().contains(&b'\\') && key.chars().eq(unescape(written))
            };
            match members
                .iter_mut()
                .enumerate()
                .find(|(_, (key, _))| is_it(key))
            {
                Some((index, (key, member))) => {
                    seen |= 1 << index;
                    self.keys = [Some(key), outer_keys[0]];
                    member.read(self)?;
                }
                None => _ = self.word()?,
            }
        }
        self.start = start;
        let first_unseen = seen.trailing_ones() as usize;
        if let Some((missing, _)) = members
            .get(first_unseen)
            .filter(|_| first_unseen < required)
        {
            self.keys = [Some(missing), outer_keys[0]];
            return Err(Kind::Missing);
        }
        self.keys = outer_keys;
        Ok(())
    }
}

/// Overwrites a value with the next one in the input.
pub trait Read<'a> {
    fn read(&mut self, reader: &mut Reader<'a>) -> Outcome;
}

macro_rules! read {
    ($($type:ty: |$reader:ident| $value:expr;)*) => {$(
        impl<'a> Read<'a> for $type {
            fn read(&mut self, $reader: &mut Reader<'a>) -> Outcome {
                *self = $value;
                Ok(())
            }
        }
    )*};
}

read! {
    i32: |reader| reader.integer("int32")?;
    u64: |reader| reader.integer("uint64")?;
    usize: |reader| reader.integer("a length")?;
    bool: |reader| scalar(reader.word()?).ok_or(Kind::Expected("true or false"))?;
    IpuType: |reader| {
        const RANGE: &str = "a dtype code (1 to 12)";
        IpuType::from_code(reader.integer(RANGE)?).ok_or(Kind::OutOfRange(RANGE))?
    };
    IoType: |reader| {
        const RANGE: &str = "an iotype (0 to 2)";
        let code: usize = reader.integer(RANGE)?;
        *[IoType::In, IoType::Out, IoType::InOut].get(code).ok_or(Kind::OutOfRange(RANGE))?
    };
    f32: |reader| {
        if reader.next_value() == b'n' {
            return Err(Kind::NullFloat);
        }
        single(reader.number("a number")?).ok_or(Kind::OutOfRange("float32"))?
    };
    &'a str: |reader| {
        if reader.next_value() != b'"' {
            return Err(Kind::Expected("a string"));
        }
        let contents = reader.string()?;
        if contents.as_bytes().contains(&b'\\') {
            let unused = mem::take(&mut reader.buffers.text);
            let decoded = reader.claim(unused, unescape(contents).map(char::len_utf8).sum());
            let mut slots = decoded.iter_mut();
            for character in unescape(contents) {
                character.encode_utf8(&mut [0; 4]).bytes().zip(&mut slots).for_each(|(byte, slot)| *slot = byte);
            }
            str::from_utf8(decoded).unwrap_or_default()
        } else {
            contents
        }
    };
    Shape: |reader| {
        reader.open(b'[', "a list")?;
        let mut shape = Shape::default();
        while reader.has_more() {
            shape.push(reader.integer("a length")?).map_err(Kind::Shape)?;
        }
        shape
    };
    Base64Data<'a>: |reader| {
        let mut data = Base64Data::default();
        if reader.next_value() == b'n' {
            reader.word()?;
        } else {
            reader.open(b'{', "an object or null")?;
            reader.members(&mut [("encoded_data", &mut data.encoded_data)], 0)?;
        }
        data
    };
}

impl<'a, T: Stored<'a> + Read<'a>> Read<'a> for &'a [T] {
    fn read(&mut self, reader: &mut Reader<'a>) -> Outcome {
        reader.open(b'[', "a list")?;
        let unused = mem::take(T::unused(&mut reader.buffers));
        let (mut count, mut overflow) = (0, T::default());
        while reader.has_more() {
            unused
                .get_mut(count)
                .unwrap_or(&mut overflow)
                .read(reader)?;
            count += 1;
        }
        *self = reader.claim(unused, count);
        Ok(())
    }
}

impl<'a> Read<'a> for TileList<'a> {
    fn read(&mut self, reader: &mut Reader<'a>) -> Outcome {
        self.0.read(reader)
    }
}

macro_rules! objects {
    ($($type:ty { $($key:ident),* })*) => {$(
        impl<'a> Read<'a> for $type {
            fn read(&mut self, reader: &mut Reader<'a>) -> Outcome {
                reader.open(b'{', "an object")?;
                reader.members(&mut [$((stringify!($key), &mut self.$key)),*], usize::MAX)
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
