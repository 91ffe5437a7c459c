//! Constant data, which travels as base64. The `base64` crate would leave bounds checks, and so a panic, in firmware.

use core::fmt;

use super::BufferTooSmall;

const DIGITS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// The inverse of [`DIGITS`]. Other bytes have 64.
const VALUES: [u8; 256] = {
    let mut values = [64; 256];
    let mut value = 0;
    while value < DIGITS.len() {
        values[DIGITS[value] as usize] = value as u8;
        value += 1;
    }
    values
};

/// Bytes as standard padded base64. Empty data is written as `null`.
///
/// As upstream, the text is kept as it came; [`Base64Data::decode`] checks it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Base64Data<'a> {
    /// The base64 text.
    pub encoded_data: &'a str,
}

impl<'a> Base64Data<'a> {
    /// Encodes `bytes` into `buffer`.
    pub fn encode(bytes: &[u8], buffer: &'a mut [u8]) -> Result<Self, BufferTooSmall> {
        let needed = bytes.len().div_ceil(3) * 4;
        let text = buffer.get_mut(..needed).ok_or(BufferTooSmall { needed })?;
        for (group, digits) in bytes.chunks(3).zip(text.as_chunks_mut::<4>().0) {
            let byte = |index| group.get(index).copied().unwrap_or(0);
            let bits = u32::from_be_bytes([0, byte(0), byte(1), byte(2)]) as usize;
            for (index, digit) in digits.iter_mut().enumerate() {
                *digit = if index <= group.len() {
                    DIGITS[bits >> (18 - 6 * index) & 63]
                } else {
                    b'='
                };
            }
        }
        Ok(Self {
            encoded_data: str::from_utf8(text).unwrap_or_default(),
        })
    }

    /// Whether there is no data.
    pub fn is_empty(&self) -> bool {
        self.encoded_data.is_empty()
    }

    /// The number of bytes that valid text decodes to.
    pub fn decoded_len(&self) -> usize {
        let digits = self.encoded_data.trim_end_matches('=').len();
        digits / 4 * 3 + digits % 4 * 3 / 4
    }

    /// Decodes into `buffer`, and returns the filled part.
    pub fn decode<'b>(&self, buffer: &'b mut [u8]) -> Result<&'b [u8], Base64Error> {
        let (text, needed) = (self.encoded_data, self.decoded_len());
        let digits = text.trim_end_matches('=');
        if !text.len().is_multiple_of(4) || text.len() - digits.len() > 2 {
            return Err(Base64Error::Invalid);
        }
        let bytes = buffer
            .get_mut(..needed)
            .ok_or(Base64Error::BufferTooSmall(BufferTooSmall { needed }))?;
        let mut slots = bytes.iter_mut();
        let (mut bits, mut pending) = (0_u32, 0);
        for digit in digits.bytes() {
            let value @ ..64 = VALUES[usize::from(digit)] else {
                return Err(Base64Error::Invalid);
            };
            (bits, pending) = (bits << 6 | u32::from(value), pending + 6);
            if pending >= 8
                && let Some(slot) = slots.next()
            {
                pending -= 8;
                *slot = (bits >> pending) as u8;
            }
        }
        // The last digit's spare bits must be zero, so that no two texts give the same bytes.
        if bits & ((1 << pending) - 1) == 0 {
            Ok(bytes)
        } else {
            Err(Base64Error::Invalid)
        }
    }
}

/// Why constant data could not be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Base64Error {
    /// The text is not standard padded base64.
    Invalid,
    /// The bytes do not fit.
    BufferTooSmall(BufferTooSmall),
}

impl fmt::Display for Base64Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid => f.write_str("the data is not standard padded base64"),
            Self::BufferTooSmall(error) => error.fmt(f),
        }
    }
}

impl core::error::Error for Base64Error {}
