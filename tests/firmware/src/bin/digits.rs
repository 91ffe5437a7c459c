//! Runs a network whose weights `quartile cast` rounded to fp8. They stay in flash, and `build.rs` puts them there.

#![no_std]
#![no_main]

#[path = "../network.rs"]
mod network;

use quartile_core::fp8::{Format, Matrix, MatrixError, Scales};
use semihosting::process::exit;
use {cortex_m as _, defmt_semihosting as _};

use self::network::{DIGITS, HIDDEN, SEGMENTS, likeliest, reading};

include!(concat!(env!("OUT_DIR"), "/weights.rs"));

fn scores(light: &[f32; SEGMENTS]) -> Result<[f32; DIGITS], MatrixError> {
    let first = Matrix::new(
        Format::E4M3Fn,
        &FIRST,
        [HIDDEN, SEGMENTS],
        Scales::Rows(&FIRST_SCALE),
    )?;
    let second = Matrix::new(
        Format::E4M3Fn,
        &SECOND,
        [DIGITS, HIDDEN],
        Scales::Rows(&SECOND_SCALE),
    )?;
    let (mut hidden, mut scores) = ([0.0; HIDDEN], [0.0; DIGITS]);
    first.multiply(light, &mut hidden)?;
    second.multiply(&hidden.map(|sum| sum.max(0.0)), &mut scores)?;
    Ok(scores)
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let mut noise = 7;
    for digit in 0..DIGITS {
        let scores = defmt::unwrap!(scores(&reading(digit, &mut noise)));
        defmt::println!(
            "digit: {=usize} {}",
            likeliest(&scores),
            scores.map(f32::to_bits)
        );
    }
    exit(0)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit(1)
}
