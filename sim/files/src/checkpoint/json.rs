//! A model's JSON files, as Python writes them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::ensure;
use crate::{Error, Result, limits};

/// Python writes these bare, which JSON does not allow. While they are here they are strings that start with NUL.
const NOT_FINITE: [&str; 3] = ["-Infinity", "Infinity", "NaN"];

fn disguised(word: &str) -> String {
    format!("\"\\u0000{word}\"")
}

fn as_strict_json(text: &str) -> String {
    let mut strict = String::with_capacity(text.len());
    let (mut in_string, mut escaped) = (false, false);
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        if !in_string && let Some(word) = NOT_FINITE.iter().find(|&word| rest.starts_with(word)) {
            strict += &disguised(word);
            rest = &rest[word.len()..];
            continue;
        }
        in_string ^= next == '"' && !escaped;
        escaped = next == '\\' && !escaped;
        strict.push(next);
        rest = &rest[next.len_utf8()..];
    }
    strict
}

/// The text of a file, as strict JSON would have it.
pub(super) fn read(path: &Path) -> Result<String> {
    ensure!(path.is_file(), "{} is not a file", path.display());
    let file = File::open(path).map_err(Error::io(path))?;
    let most = limits::MODEL_JSON_BYTES;
    ensure!(
        file.metadata().map_err(Error::io(path))?.len() <= most,
        "{} passes the limit of {most} bytes",
        path.display()
    );
    let text = std::io::read_to_string(file.take(most)).map_err(Error::io(path))?;
    Ok(as_strict_json(
        text.strip_prefix('\u{feff}').unwrap_or(&text),
    ))
}

pub(super) fn parse<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    serde_json::from_str(text)
        .map_err(|error| Error::invalid(format!("{}: {error}", path.display())))
}

pub(super) fn write(value: &impl Serialize) -> String {
    let strict = serde_json::to_string_pretty(value).unwrap_or_default() + "\n";
    NOT_FINITE
        .iter()
        .fold(strict, |text, word| text.replace(&disguised(word), word))
}
