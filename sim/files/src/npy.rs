//! The header of a `.npy` file, through npyz and with the checks that it leaves out.

use std::io::{self, Read, Write};

use npyz::{DType, Endianness, Field, NpyHeader, Order, WriterBuilder};
use quartile_core::DataType;
use quartile_core::fp8::Format;

use super::entry::{Entry, Layout, Stored};
use crate::error::ensure;
use crate::{Error, Result};

/// NumPy's own limits on a header and on rank.
const LONGEST_HEADER: usize = 10_000;
const MOST_AXES: usize = 64;
const SIGNATURE: &[u8] = b"\x93NUMPY";
/// npyz's parser takes time exponential in the nesting.
const DEEPEST_HEADER: i32 = 6;

const TYPE_CODES: [(DataType, &str); 14] = [
    (DataType::Bool, "b1"),
    (DataType::Int8, "i1"),
    (DataType::Uint8, "u1"),
    (DataType::Int16, "i2"),
    (DataType::Uint16, "u2"),
    (DataType::Int32, "i4"),
    (DataType::Uint32, "u4"),
    (DataType::Int64, "i8"),
    (DataType::Uint64, "u8"),
    (DataType::Float16, "f2"),
    (DataType::Float32, "f4"),
    (DataType::Float64, "f8"),
    (DataType::Complex64, "c8"),
    (DataType::Complex128, "c16"),
];

/// The header's bytes, of a length that has been checked.
fn header_bytes(input: &mut impl Read) -> Result<Vec<u8>> {
    let mut header = Vec::new();
    let mut read = |count: usize, header: &mut Vec<u8>| {
        let read = input
            .by_ref()
            .take(count as u64)
            .read_to_end(header)
            .map_err(Error::invalid)?;
        ensure!(
            read == count,
            "the file is truncated: it ends within the .npy header"
        );
        Ok(())
    };
    read(8, &mut header)?;
    ensure!(
        header.starts_with(SIGNATURE),
        "not a .npy file: it does not start with NumPy's signature"
    );
    read(if header[6] == 1 { 2 } else { 4 }, &mut header)?;
    let (text_start, length) = (
        header.len(),
        header[8..]
            .iter()
            .rev()
            .fold(0, |length, &byte| length << 8 | usize::from(byte)),
    );
    ensure!(
        length <= LONGEST_HEADER,
        "the .npy header claims {length} bytes; the limit is {LONGEST_HEADER}"
    );
    read(length, &mut header)?;

    let (mut depth, mut quote, mut escaped) = (0, None, false);
    for at in text_start..header.len() {
        let byte = header[at];
        match (quote, byte) {
            _ if escaped => escaped = false,
            (Some(_), b'\\') => escaped = true,
            (Some(open), _) => quote = Some(open).filter(|&open| open != byte),
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth -= 1,
            // Python 2 wrote `2L` and `u'name'`.
            (None, b'L') if header[at - 1].is_ascii_digit() => header[at] = b' ',
            (None, b'u') if matches!(header.get(at + 1), Some(b'\'' | b'"')) => header[at] = b' ',
            _ => {}
        }
        ensure!(
            depth <= DEEPEST_HEADER,
            "the .npy header nests more than {DEEPEST_HEADER} deep"
        );
    }
    // ml_dtypes writes this for e5m2, and npyz refuses it.
    if let Some(at) = header.windows(5).position(|text| text == b"'<f1'") {
        header[at..][..5].copy_from_slice(b"'|V1'");
    }
    Ok(header)
}

/// Reads the header of an array that takes `size` bytes in all, and returns the header's length too.
pub(super) fn read_header(
    name: &str,
    input: &mut impl Read,
    size: u64,
) -> Result<(Entry, Layout, u64)> {
    let bytes = header_bytes(input)?;
    check_lengths(&bytes)?;
    let header = NpyHeader::from_reader(&bytes[..]).map_err(|error| {
        Error::invalid(format!(
            "the .npy header is invalid: {}",
            error.to_string().lines().next().unwrap_or_default()
        ))
    })?;
    let dtype = header.dtype();
    let element = dtype.num_bytes().filter(|_| !dtype.uses_pickled_array());
    let element =
        element.ok_or_else(|| Error::invalid("the array holds pickled Python objects"))?;
    let shape: Vec<usize> = header.shape().iter().map(|&dim| dim as usize).collect();
    ensure!(
        shape.len() <= MOST_AXES,
        "the array has {} axes; the limit is {MOST_AXES}",
        shape.len()
    );
    let (promised, held) = (
        header.len().saturating_mul(element as u64),
        size.saturating_sub(bytes.len() as u64),
    );
    ensure!(
        promised <= held,
        "the file is truncated: its header promises {promised} bytes for shape {shape:?}, but it holds {held}"
    );
    ensure!(
        promised == held,
        "the file has {} bytes after its array",
        held - promised
    );

    let (stored, big_endian_word) = classify(dtype, element);
    let layout = Layout {
        big_endian_word,
        fortran_order: header.order() == Order::Fortran && shape.len() > 1,
    };
    Ok((
        Entry {
            name: name.into(),
            stored,
            shape,
            bytes: promised,
        },
        layout,
        bytes.len() as u64,
    ))
}

/// Reads a member of an archive. Like NumPy, it lets one be something other than an array of numbers.
pub(super) fn read_member(
    member: &str,
    input: &mut impl Read,
    size: u64,
) -> Result<(Entry, Layout, u64)> {
    /// Enough to have the start of `descr`, which NumPy writes first.
    const PEEK: u64 = 64;
    let name = member.strip_suffix(".npy").unwrap_or(member);
    let mut start = Vec::new();
    input
        .take(PEEK)
        .read_to_end(&mut start)
        .map_err(Error::invalid)?;
    read_header(name, &mut start.as_slice().chain(input), size).or_else(|error| {
        let stored = Stored::Opaque {
            member: member.into(),
            holds: unread_contents(&start).ok_or(error)?,
        };
        Ok((
            Entry {
                name: name.into(),
                stored,
                shape: Vec::new(),
                bytes: size,
            },
            Layout::default(),
            0,
        ))
    })
}

/// What a member holds, if its first bytes show that it is nothing to cast.
fn unread_contents(start: &[u8]) -> Option<&'static str> {
    if !start.starts_with(SIGNATURE) {
        return Some("something that is not an array");
    }
    let key = b"'descr': ";
    match &start[memchr::memmem::find(start, key)? + key.len()..] {
        [b'[', fields @ ..] if !fields.starts_with(b"('float8") => Some("records"),
        [b'\'', _, b'O', ..] => Some("pickled Python objects"),
        [b'\'', _, b'M' | b'm', ..] => Some("times"),
        [b'\'', _, b'U' | b'S', ..] => Some("text"),
        [b'\'', _, b'f', b'1', b'2' | b'6', ..] | [b'\'', _, b'c', b'2' | b'3', ..] => {
            Some("long doubles")
        }
        _ => None,
    }
}

/// Whether NumPy could open an array of this shape.
pub(super) fn check_shape(entry: &Entry, dtype: &DType) -> Result<()> {
    let Entry { name, shape, .. } = entry;
    ensure!(
        shape.len() <= MOST_AXES,
        "`{name}` has {} axes, and NumPy opens at most {MOST_AXES}",
        shape.len()
    );
    let mut lengths = shape
        .iter()
        .map(|&length| length.max(1))
        .chain(dtype.num_bytes());
    let span = lengths.try_fold(1_usize, usize::checked_mul);
    ensure!(
        span.is_some_and(|span| span < 1 << 59),
        "the shape of `{name}` is too large for NumPy, though it is empty"
    );
    Ok(())
}

/// npyz multiplies the lengths without checking, and evaluates sums. A header whose numbers all multiply
/// within 64 bits, with no signs between them, can overflow neither.
fn check_lengths(header: &[u8]) -> Result<()> {
    let text = &header[10..];
    let shape = text
        .windows(5)
        .position(|word| word == b"shape")
        .map_or(&[][..], |at| &text[at..]);
    let shape = shape.split(|&byte| byte == b')').next().unwrap_or_default();
    let lengths = shape.get(6..).unwrap_or_default();
    let plain = lengths
        .iter()
        .all(|byte| byte.is_ascii_digit() || b" :(,".contains(byte));
    ensure!(
        plain && text.windows(5).filter(|word| word == b"shape").count() == 1,
        "the .npy header has no plain `shape`"
    );
    let mut numbers = lengths
        .split(|byte| !byte.is_ascii_digit())
        .filter(|digits| !digits.is_empty());
    let span = numbers.try_fold(1_u64, |span, digits| {
        span.checked_mul(str::from_utf8(digits).ok()?.parse::<u64>().ok()?.max(1))
    });
    ensure!(
        span.is_some_and(|span| span < 1 << 59),
        "the shape in the .npy header is too large: its size overflows"
    );
    Ok(())
}

fn classify(dtype: DType, size: usize) -> (Stored, Option<usize>) {
    match &dtype {
        DType::Plain(ty) => {
            let code = &ty.to_string()[1..];
            let word = if code.starts_with('c') {
                size / 2
            } else {
                size
            };
            let swapped = (ty.endianness() == Endianness::Big && word > 1).then_some(word);
            match TYPE_CODES.iter().find(|(_, candidate)| *candidate == code) {
                Some(&(known, _)) => (Stored::Known(known), swapped),
                None if matches!(code, "V1" | "V2") => (Stored::Unlabelled(size), swapped),
                None => (Stored::OtherNumpy(dtype), None),
            }
        }
        DType::Record(fields) if size == 1 && fields.len() == 1 => {
            let fp8 = fields[0]
                .name
                .parse()
                .ok()
                .filter(|&known| Format::of(known).is_some());
            (fp8.map_or(Stored::OtherNumpy(dtype), Stored::Known), None)
        }
        _ => (Stored::OtherNumpy(dtype), None),
    }
}

/// The type to write, or `None` if NumPy has none.
pub(super) fn dtype(stored: &Stored) -> Option<DType> {
    let plain = |code: &str| {
        let order = if code.len() == 2 && code.ends_with('1') {
            '|'
        } else {
            '<'
        };
        format!("{order}{code}").parse().ok().map(DType::Plain)
    };
    match *stored {
        // popxl's way to label fp8, and ml_dtypes' way to save bfloat16.
        Stored::Known(fp8) if Format::of(fp8).is_some() => Some(DType::Record(vec![Field {
            name: fp8.numpy_name().into(),
            dtype: plain("u1")?,
        }])),
        Stored::Known(DataType::Bfloat16) => plain("V2"),
        Stored::Known(known) => plain(
            TYPE_CODES
                .iter()
                .find(|(candidate, _)| *candidate == known)?
                .1,
        ),
        Stored::Unlabelled(size) => plain(&format!("V{size}")),
        Stored::OtherNumpy(ref dtype) => Some(dtype.clone()),
        Stored::OtherSafetensors(_) | Stored::Opaque { .. } => None,
    }
}

pub(super) fn write_header(dtype: DType, shape: &[usize], output: impl Write) -> io::Result<()> {
    let shape: Vec<u64> = shape.iter().map(|&dim| dim as u64).collect();
    npyz::WriteOptions::new_header_only()
        .dtype(dtype)
        .shape(&shape)
        .writer(output)
        .write_header_only()
        .map(drop)
}
