//! A strict check of JSON syntax.
//!
//! serde-json-core accepts some invalid JSON, recurses without limit, rejects surrogate pairs and reports no
//! position. So only text that has passed here is read.

use super::ParseErrorKind;

/// How deep lists and objects may nest, in unknown keys too. An equation needs five levels.
pub const MAX_DEPTH: u32 = 16;

/// A position in a text.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub(super) text: &'a str,
    pub(super) at: usize,
}

type Checked<T = ()> = Result<T, ParseErrorKind>;

fn expect(found: bool, expected: &'static str) -> Checked {
    if found {
        Ok(())
    } else {
        Err(ParseErrorKind::Syntax(expected))
    }
}

impl<'a> Cursor<'a> {
    /// The next byte, or 0 at the end.
    pub(super) fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    pub(super) fn eat(&mut self, byte: u8) -> bool {
        if self.peek() == byte {
            self.at += 1;
            return true;
        }
        false
    }

    /// Moves past a run of bytes, and says whether there were any.
    pub(super) fn eat_while(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let start = self.at;
        while wanted(self.peek()) {
            self.at += 1;
        }
        self.at > start
    }

    fn space(&mut self) {
        self.eat_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n'));
    }

    pub(super) fn since(&self, start: usize) -> &'a str {
        self.text.get(start..self.at).unwrap_or_default()
    }

    /// Checks that the rest of the text is one value. On failure the cursor is at the fault.
    pub(super) fn document(&mut self) -> Checked {
        self.value()?;
        self.space();
        expect(self.at == self.text.len(), "the end of the text")
    }

    /// Moves past one value, without recursion.
    pub(super) fn value(&mut self) -> Checked {
        // One bit for each open container: set for an object.
        let (mut objects, mut depth) = (0_u32, 0);
        loop {
            self.space();
            let mut complete = true;
            match self.peek() {
                opener @ (b'[' | b'{') => {
                    if depth == MAX_DEPTH {
                        return Err(ParseErrorKind::TooDeep);
                    }
                    self.at += 1;
                    self.space();
                    if !self.eat(if opener == b'{' { b'}' } else { b']' }) {
                        (objects, depth, complete) =
                            (objects << 1 | u32::from(opener == b'{'), depth + 1, false);
                    }
                }
                b'"' => self.string()?,
                b'-' | b'0'..=b'9' => self.number()?,
                _ => self.literal()?,
            }
            while complete {
                if depth == 0 {
                    return Ok(());
                }
                self.space();
                if self.eat(b',') {
                    break;
                }
                let (closer, expected) = if objects & 1 == 1 {
                    (b'}', "`,` or `}`")
                } else {
                    (b']', "`,` or `]`")
                };
                expect(self.eat(closer), expected)?;
                (objects, depth, complete) = (objects >> 1, depth - 1, true);
            }
            if objects & 1 == 1 {
                self.space();
                expect(self.peek() == b'"', "a key in double quotes")?;
                self.string()?;
                self.space();
                expect(self.eat(b':'), "`:`")?;
            }
        }
    }

    fn literal(&mut self) -> Checked {
        let rest = self.text.as_bytes().get(self.at..).unwrap_or_default();
        let word = ["true", "false", "null"]
            .into_iter()
            .find(|word| rest.starts_with(word.as_bytes()));
        self.at += word.ok_or(ParseErrorKind::Syntax("a value"))?.len();
        Ok(())
    }

    fn digits(&mut self) -> Checked {
        expect(self.eat_while(|byte| byte.is_ascii_digit()), "a digit")
    }

    fn number(&mut self) -> Checked {
        self.eat(b'-');
        if !self.eat(b'0') {
            self.digits()?;
        }
        if self.eat(b'.') {
            self.digits()?;
        }
        if self.eat(b'e') || self.eat(b'E') {
            let _signed = self.eat(b'+') || self.eat(b'-');
            self.digits()?;
        }
        Ok(())
    }

    fn string(&mut self) -> Checked {
        self.at += 1;
        loop {
            self.eat_while(|byte| byte >= b' ' && byte != b'"' && byte != b'\\');
            if !self.eat(b'\\') {
                return expect(self.eat(b'"'), "a closing quote");
            }
            self.escape()?;
        }
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> Checked<char> {
        if self.eat(b'u') {
            let first = self.hex()?;
            let paired = (0xd800..0xdc00).contains(&first) && self.eat(b'\\') && self.eat(b'u');
            let second = if paired { self.hex()? } else { 0 };
            let decoded = char::decode_utf16([first, second])
                .next()
                .and_then(Result::ok);
            return decoded.ok_or(ParseErrorKind::Syntax("a whole surrogate pair"));
        }
        let character = match self.peek() {
            literal @ (b'"' | b'\\' | b'/') => char::from(literal),
            b'b' => '\x08',
            b'f' => '\x0c',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            _ => return Err(ParseErrorKind::Syntax("an escape")),
        };
        self.at += 1;
        Ok(character)
    }

    fn hex(&mut self) -> Checked<u16> {
        (0..4).try_fold(0, |unit, _| {
            let digit = char::from(self.peek())
                .to_digit(16)
                .ok_or(ParseErrorKind::Syntax("a hex digit"))?;
            self.at += 1;
            Ok(unit << 4 | digit as u16)
        })
    }
}

/// The characters that the checked contents of a string stand for.
pub(super) fn unescape(text: &str) -> impl Iterator<Item = char> + Clone {
    let mut cursor = Cursor { text, at: 0 };
    core::iter::from_fn(move || {
        let character = text.get(cursor.at..)?.chars().next()?;
        cursor.at += character.len_utf8();
        if character == '\\' {
            cursor.escape().ok()
        } else {
            Some(character)
        }
    })
}
