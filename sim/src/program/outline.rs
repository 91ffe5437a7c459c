//! A deserializer for the outer layers of a program, which passes over each step's `params` without reading them.
//!
//! Those are most of a file and often repeat, and their own readers check them. serde_json's `RawValue` would
//! check them twice more, which takes longer than running a program such as an unrolled QR. Only lists and
//! objects are followed here; every string and number is still read by serde_json.

use serde::Deserialize;
use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeSeed, Deserializer, Error as _, MapAccess, SeqAccess, Visitor};
use serde_json::de::StrRead;
use serde_json::{Error, Result};

use crate::vertex::json::source::Source;

/// The text of a value. Its brackets match, but it may be invalid in any other way.
#[derive(Clone, Copy, Deserialize)]
pub(super) struct Unread<'a>(pub &'a str);

/// Reads a whole text. A failure comes with the offset of the token that was last looked at.
fn read<'a, T: Deserialize<'a>>(text: &'a str) -> std::result::Result<T, (usize, Error)> {
    let mut outline = Outline {
        rest: text,
        token: text,
    };
    let value = T::deserialize(&mut outline).and_then(|value| match outline.peek() {
        None => Ok(value),
        Some(_) => Err(Error::custom("trailing characters")),
    });
    value.map_err(|error| (text.len() - outline.token.len(), error))
}

struct Outline<'a> {
    rest: &'a str,
    /// The text from the start of the latest token.
    token: &'a str,
}

/// Parses a part of a source that holds steps, and leaves their `params` unread.
pub(super) fn parse<'a, T: Deserialize<'a>>(source: Source<'a>, part: &'a str) -> crate::Result<T> {
    read(part).map_err(|(offset, error)| source.syntax_error(part, offset, &error))
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// The length of the value that `text` starts with, going by its quotes and brackets alone.
fn extent(text: &[u8]) -> Option<usize> {
    match text.first()? {
        b'"' => string_extent(text),
        b'[' => nested_extent(text, *b"[]"),
        b'{' => nested_extent(text, *b"{}"),
        _ => Some(
            text.iter()
                .take_while(|&&byte| !is_space(byte) && !b",]}".contains(&byte))
                .count(),
        ),
    }
}

fn string_extent(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    while *text.get(at)? != b'"' {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    Some(at + 1)
}

/// Quotes are far more common than brackets, so they are only counted.
fn nested_extent(text: &[u8], [opener, closer]: [u8; 2]) -> Option<usize> {
    let mut at = 1;
    let mut depth = 1_usize;
    let mut quotes = 0;
    while depth > 0 {
        let rest = text.get(at..)?;
        let found = memchr::memchr3(opener, closer, b'\\', rest)?;
        quotes += memchr::memchr_iter(b'"', &rest[..found]).count();
        at += found + 1;
        match rest[found] {
            b'\\' => at += 1,
            _ if quotes % 2 == 1 => {}
            bracket if bracket == opener => depth += 1,
            _ => depth -= 1,
        }
    }
    Some(at)
}

impl<'a> Outline<'a> {
    /// Moves to the next token, and returns its first byte.
    fn peek(&mut self) -> Option<u8> {
        self.rest = &self.rest[self.rest.bytes().take_while(|&byte| is_space(byte)).count()..];
        self.token = self.rest;
        self.rest.bytes().next()
    }

    fn pass(&mut self, punctuation: u8) -> Result<()> {
        if self.peek() != Some(punctuation) {
            return Err(Error::custom(format!(
                "expected `{}`",
                char::from(punctuation)
            )));
        }
        self.rest = &self.rest[1..];
        Ok(())
    }

    fn pass_value(&mut self) -> Result<&'a str> {
        self.peek();
        let length =
            extent(self.rest.as_bytes()).ok_or_else(|| Error::custom("the text ends too soon"))?;
        let value;
        (value, self.rest) = self.rest.split_at(length);
        Ok(value)
    }

    /// Has serde_json read the next value.
    fn delegate<T>(
        &mut self,
        read: impl FnOnce(&mut serde_json::Deserializer<StrRead<'a>>) -> Result<T>,
    ) -> Result<T> {
        let mut json = serde_json::Deserializer::from_str(self.pass_value()?);
        let value = read(&mut json)?;
        json.end().map(|()| value)
    }

    fn within<T>(
        &mut self,
        [opener, closer]: [u8; 2],
        visit: impl FnOnce(Items<'_, 'a>) -> Result<T>,
    ) -> Result<T> {
        self.pass(opener)?;
        let value = visit(Items {
            outline: self,
            closer,
            started: false,
        })?;
        self.pass(closer).map(|()| value)
    }
}

impl<'a> Deserializer<'a> for &mut Outline<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.peek() {
            Some(b'{') => self.within(*b"{}", |members| visitor.visit_map(members)),
            Some(b'[') => self.within(*b"[]", |elements| visitor.visit_seq(elements)),
            _ => self.delegate(|json| json.deserialize_any(visitor)),
        }
    }

    /// serde_json does this without recursion, so unknown keys may nest to any depth.
    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        self.delegate(|json| json.deserialize_ignored_any(visitor))
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.peek() {
            Some(b'n') => self.delegate(|json| json.deserialize_option(visitor)),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.delegate(|json| json.deserialize_enum(name, variants, visitor))
    }

    /// [`Unread`] is the only such type in an outline.
    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(BorrowedStrDeserializer::new(self.pass_value()?))
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>> bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct identifier
    }
}

/// The elements of a list, or the members of an object.
struct Items<'o, 'a> {
    outline: &'o mut Outline<'a>,
    closer: u8,
    started: bool,
}

impl Items<'_, '_> {
    /// Moves to the next item, if there is one.
    fn advance(&mut self) -> Result<bool> {
        let has_more = self.outline.peek() != Some(self.closer);
        if has_more && std::mem::replace(&mut self.started, true) {
            self.outline.pass(b',')?;
        }
        Ok(has_more)
    }
}

impl<'a> SeqAccess<'a> for Items<'_, 'a> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.advance()?
            .then(|| seed.deserialize(&mut *self.outline))
            .transpose()
    }
}

impl<'a> MapAccess<'a> for Items<'_, 'a> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.advance()?
            .then(|| self.outline.delegate(|json| seed.deserialize(json)))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value> {
        self.outline.pass(b':')?;
        seed.deserialize(&mut *self.outline)
    }
}
