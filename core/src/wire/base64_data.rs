//! Constant data, which travels as base64.

use core::fmt;

use base64::{DecodeSliceError, Engine, engine::general_purpose::STANDARD};

use super::BufferTooSmall;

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
        let too_small = BufferTooSmall {
            needed: bytes.len().div_ceil(3) * 4,
        };
        let length = STANDARD
            .encode_slice(bytes, buffer)
            .map_err(|_| too_small)?;
        Ok(Self {
            encoded_data: str::from_utf8(&buffer[..length]).unwrap_or_default(),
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
        match STANDARD.decode_slice(self.encoded_data, buffer) {
            Ok(length) => Ok(&buffer[..length]),
            Err(DecodeSliceError::OutputSliceTooSmall) if buffer.len() < self.decoded_len() => {
                Err(Base64Error::BufferTooSmall(BufferTooSmall {
                    needed: self.decoded_len(),
                }))
            }
            Err(_) => Err(Base64Error::Invalid),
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
