//! A program for `run` to weigh. Its features choose how much of the core it uses.

#![no_std]
#![no_main]

use core::hint::black_box;

use {cortex_m as _, defmt_semihosting as _};

#[cortex_m_rt::entry]
fn main() -> ! {
    defmt::println!("{=u8}", black_box(0));
    #[cfg(feature = "casts")]
    casts();
    #[cfg(feature = "equations")]
    equations();
    semihosting::process::exit(0)
}

/// Any format and mode, an automatic scale, and both directions.
#[cfg(feature = "casts")]
fn casts() {
    use quartile_core::fp8::{Encoder, Format};
    let (mut values, mut codes) = ([0.0_f32; 32], [0; 32]);
    let (values, codes) = black_box((&mut values[..], &mut codes[..]));
    let encoder = black_box(Encoder::new(Format::F143)).with_auto_scale(values);
    black_box(encoder.encode_slice(values, codes).is_ok());
    black_box(
        encoder
            .decoder()
            .map(|decoder| decoder.decode_slice(codes, values))
            .is_ok(),
    );
}

#[cfg(feature = "equations")]
fn equations() {
    use quartile_core::wire::{Buffers, Json, TileMapEquation};
    match TileMapEquation::read_json(black_box(b""), black_box(Buffers::default())) {
        Ok(equation) => defmt::println!("{}", equation.write_json(black_box(&mut [0; 64]))),
        Err(error) => defmt::println!("{}", defmt::Display2Format(&error)),
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    semihosting::process::exit(1)
}
