//! Exact casts to and from 8-bit floats, with a power-of-two scale.
//!
//! Both directions multiply by 2^scale and round the exact product once, to nearest with ties to even.
//! A round trip therefore needs opposite scales, which [`Encoder::decoder`] works out.
//!
//! ```
//! use quartile_core::fp8::{Encoder, Format, Overflow};
//!
//! let weights = [0.0123_f32, -0.5, 0.031, 0.25];
//! let encoder = Encoder::new(Format::F143).with_overflow(Overflow::Saturate).with_auto_scale(&weights);
//! let mut codes = [0; 4];
//! let counts = encoder.encode_slice_counting(&weights, &mut codes)?;
//! assert_eq!((counts.overflowed, counts.zeroed), (0, 0));
//!
//! let mut back = [0.0_f32; 4];
//! encoder.decoder()?.decode_slice(&codes, &mut back)?;
//! assert_eq!(back, [0.0126953125, -0.5, 0.03125, 0.25]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod auto_scale;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx2_f16;
#[cfg(target_arch = "x86_64")]
mod avx2_mx;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod backend;
mod block_scale;
mod blocks;
mod decoder;
mod encoder;
mod float;
mod format;
mod lanes16;
mod mx;
#[cfg(all(
    target_arch = "aarch64",
    target_feature = "neon",
    target_endian = "little"
))]
mod neon;
mod outline;
mod peak;
mod portable;
mod product;
mod scalar;
mod scale;
mod stochastic;
mod value;

pub use auto_scale::ScaleSearch;
pub use backend::{Backend, LengthMismatch};
pub use block_scale::BlockScale;
pub use blocks::{BlockCast, BlockError};
pub use decoder::Decoder;
pub use encoder::{Counts, Encoder, Overflow};
pub use float::Float;
pub use format::Format;
pub use product::{Matrix, MatrixError, Scales};
pub use scale::{Log2Scale, ScaleError};
pub use stochastic::Stochastic;
pub use value::{F8F143, F8F152, Fp8};
