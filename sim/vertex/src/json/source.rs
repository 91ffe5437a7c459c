//! The text of a program file: parsing parts of it, and pointing into it when they are wrong.

use std::fmt;

use quartile_core::wire::{Buffer, Buffers, Json, ParseError, ParseErrorKind, TensorSlice};
use serde::Deserialize;

use crate::{Error, Result};

/// The whole text, less any byte order mark.
#[derive(Clone, Copy)]
pub struct Source<'a>(&'a str);

impl<'a> Source<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let text = str::from_utf8(bytes).map_err(|error| {
            Error::invalid(format!(
                "the program is not UTF-8 text (see byte {}); save it as UTF-8",
                error.valid_up_to()
            ))
        })?;
        Ok(Self(text.strip_prefix('\u{feff}').unwrap_or(text)))
    }

    pub fn text(self) -> &'a str {
        self.0
    }

    /// An error at `offset` in `part`, with its line, its column and the text around it.
    fn error_at(self, part: &str, offset: usize, message: impl fmt::Display) -> Error {
        const CONTEXT: usize = 32;
        let offset = self
            .0
            .floor_char_boundary(part.as_ptr().addr() - self.0.as_ptr().addr() + offset);
        let (before, after) = self.0.split_at(offset);
        let line = before.matches('\n').count() + 1;
        let before = before.rsplit('\n').next().unwrap_or_default();
        let column = before.chars().count() + 1;
        let before =
            before[before.floor_char_boundary(before.len().saturating_sub(CONTEXT))..].trim_start();
        let after = after[..after.floor_char_boundary(CONTEXT)]
            .lines()
            .next()
            .unwrap_or_default();
        Error::invalid(format!(
            "{message}, at line {line}, column {column}: {before}<HERE>{after}"
        ))
    }

    /// Parses a part of the text that is not one of TessellateIPU's types.
    pub fn parse<T: Deserialize<'a>>(self, part: &'a str) -> Result<T> {
        serde_json::from_str(part).map_err(|error| {
            let line_start: usize = part
                .split_inclusive('\n')
                .take(error.line().saturating_sub(1))
                .map(str::len)
                .sum();
            let offset = (line_start + error.column()).saturating_sub(usize::from(!error.is_eof()));
            self.error_at(part, offset, without_position(&error))
        })
    }

    /// An error of serde_json's, at this offset into a part of the text.
    pub fn syntax_error(self, part: &'a str, offset: usize, error: &serde_json::Error) -> Error {
        self.error_at(part, offset, without_position(error))
    }

    /// Reads a part of the text with the core's reader, growing its buffers until they are enough.
    pub fn read<W: Wire, R>(
        self,
        part: &'a str,
        sizes: &mut Sizes,
        then: impl Fn(W::Of<'_>) -> Result<R>,
    ) -> Result<R> {
        loop {
            // These borrow from the other buffers, so they cannot outlive one reading.
            let mut fields = filled(sizes.fields);
            let mut tile_lists = filled(sizes.tile_lists);
            let mut attributes_i32 = filled(sizes.attributes);
            let mut attributes_f32 = filled(sizes.attributes);
            let buffers = Buffers {
                integers: &mut sizes.integers,
                fields: &mut fields,
                slices: &mut sizes.slices,
                attributes_i32: &mut attributes_i32,
                attributes_f32: &mut attributes_f32,
                tile_lists: &mut tile_lists,
                text: &mut sizes.text,
            };
            let error = match Json::read_json(part.as_bytes(), buffers) {
                Ok(value) => return then(value),
                Err(error) => error,
            };
            sizes
                .grow(error)
                .ok_or_else(|| self.error_at(part, error.offset, error))?;
        }
    }
}

/// serde_json counts lines from the start of the part that it was given, which would mislead.
fn without_position(error: &serde_json::Error) -> String {
    const LONGEST: usize = 200;
    let text = error.to_string();
    let suffix = format!(" at line {} column {}", error.line(), error.column());
    let message = text.strip_suffix(&suffix).unwrap_or(&text);
    message[..message.floor_char_boundary(LONGEST)].to_owned()
}

fn filled<T: Default>(length: usize) -> Vec<T> {
    std::iter::repeat_with(T::default).take(length).collect()
}

/// One of the core's types, apart from the lifetime of its buffers.
pub trait Wire {
    type Of<'a>: Json<'a>;
}

macro_rules! wire {
    ($($name:ident),*) => {$(
        impl Wire for quartile_core::wire::$name<'static> {
            type Of<'a> = quartile_core::wire::$name<'a>;
        }
    )*};
}

wire!(
    TileMapEquation,
    TileGatherParams,
    TileDataBarrierParams,
    TileConstantParams,
    TileList
);

/// The buffers that can be kept from one reading to the next, and the lengths of the others.
#[derive(Default)]
pub struct Sizes {
    integers: Vec<i32>,
    slices: Vec<TensorSlice>,
    text: Vec<u8>,
    fields: usize,
    attributes: usize,
    tile_lists: usize,
}

impl Sizes {
    /// Makes room if that is what the error asks for, unless it is far more than any step has.
    fn grow(&mut self, error: ParseError) -> Option<()> {
        const MOST_NAMED_ITEMS: usize = 4096;
        let ParseErrorKind::BufferTooSmall { buffer, needed, .. } = error.kind else {
            return None;
        };
        match buffer {
            Buffer::Integers => self.integers.resize(needed, 0),
            Buffer::Slices => self.slices.resize(needed, TensorSlice::default()),
            Buffer::Text => self.text.resize(needed, 0),
            _ if needed > MOST_NAMED_ITEMS => return None,
            Buffer::Fields => self.fields = needed,
            Buffer::AttributesI32 | Buffer::AttributesF32 => self.attributes = needed,
            Buffer::TileLists => self.tile_lists = needed,
            _ => return None,
        }
        Some(())
    }
}
