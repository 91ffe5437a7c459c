//! Counts the instructions of the slice calls. Under QEMU's `-icount shift=0`, each takes a nanosecond of the board's time.

#![no_std]
#![no_main]

use core::hint::black_box;

use cortex_m::peripheral::{SYST, syst::SystClkSource};
use defmt_semihosting as _;
use quartile_core::float8::F8E4M3;
use quartile_core::fp8::{Decoder, Encoder, Format, Matrix, Overflow, Scales};

const VALUES: usize = 1024;
/// The board's clock is 25 MHz.
const INSTRUCTIONS_IN_A_TICK: usize = 40;

/// Prints the tenths of an instruction for each value. With a call for each instruction of a tick, a tick is one.
fn count(name: &str, call: &mut dyn FnMut()) {
    let start = SYST::get_current();
    for _ in 0..INSTRUCTIONS_IN_A_TICK {
        black_box(&mut *call)();
    }
    let instructions = start.wrapping_sub(SYST::get_current()) as usize & 0xff_ffff;
    defmt::println!(
        "count: {=usize} {=str}",
        (10 * instructions).div_ceil(VALUES),
        name
    );
}

/// Roughly normal, as weights are, with a deviation of 0.58.
fn samples() -> [f32; VALUES] {
    let mut state = 1_u32;
    let mut uniform = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 8) as f32 / 16_777_216.0 - 0.5
    };
    core::array::from_fn(|_| uniform() + uniform() + uniform() + uniform())
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let mut timer = defmt::unwrap!(cortex_m::Peripherals::take()).SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(0xff_ffff);
    timer.clear_current();
    timer.enable_counter();

    let (mut values, mut codes, mut outputs) = (samples(), [0; VALUES], [0.0; VALUES]);
    let (values, codes, outputs) = black_box((&mut values[..], &mut codes[..], &mut outputs[..]));
    let (encoder, decoder) =
        black_box((Encoder::new(Format::E4M3Fn), Decoder::new(Format::E4M3Fn)));
    let tiny = values.iter().zip(&mut *outputs);
    tiny.for_each(|(value, output)| *output = value / 200.0);
    count("encode_subnormals", &mut || {
        _ = black_box(encoder.encode_slice(black_box(outputs), codes))
    });
    count("encode", &mut || {
        _ = black_box(encoder.encode_slice(black_box(values), codes))
    });
    count("decode", &mut || {
        _ = black_box(decoder.decode_slice(black_box(codes), outputs))
    });
    for (name, overflow) in [
        ("automatic_scale", Overflow::Nan),
        ("automatic_scale_saturating", Overflow::Saturate),
    ] {
        count(name, &mut || {
            _ = black_box(
                encoder
                    .with_overflow(overflow)
                    .with_auto_scale(black_box(values)),
            )
        });
    }
    count("dot", &mut || {
        _ = black_box(decoder.dot(black_box(codes), values))
    });
    let matrix = defmt::unwrap!(Matrix::new(
        Format::E4M3Fn,
        codes,
        [16, 64],
        Scales::Rows(&[0.5; 16])
    ));
    count("matrix_times_vector", &mut || {
        _ = black_box(black_box(matrix).multiply(&values[..64], &mut outputs[..16]))
    });

    count("float8_encode", &mut || {
        for (code, &value) in codes.iter_mut().zip(black_box(&*values)) {
            *code = F8E4M3::from_f32(value).to_bits();
        }
    });
    count("float8_decode", &mut || {
        for (output, &code) in outputs.iter_mut().zip(black_box(&*codes)) {
            *output = F8E4M3::from_bits(code).to_f32();
        }
    });
    semihosting::process::exit(0)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    semihosting::process::exit(1)
}
