//! Times the fp8 casts, the float8 crate and loops that only move the same bytes. `peers.py` runs this in turns
//! with the Python libraries.
//!
//! Takes a number of values, and prints a name and 10^9 values a second on each line.

use std::hint::black_box;
use std::time::{Duration, Instant};

use quartile_core::float8::F8E4M3;
use quartile_core::fp8::{
    Backend, BlockCast, BlockScale, Decoder, Encoder, Float, Format, Log2Scale, Overflow,
    Stochastic,
};
use quartile_core::half::{bf16, f16};

/// For row and MX scales. The number of values must be a multiple of it.
const COLUMNS: usize = 1024;

/// The best of as many calls as fit in a short time, and at least three.
fn time(name: &str, values: usize, mut call: impl FnMut()) {
    let (start, mut best, mut calls) = (Instant::now(), Duration::MAX, 0);
    while calls < 3 || start.elapsed() < Duration::from_millis(100) {
        let before = Instant::now();
        call();
        (best, calls) = (best.min(before.elapsed()), calls + 1);
    }
    println!("{name}\t{}", values as f64 / best.as_secs_f64() / 1e9);
}

fn both_ways<F: Float>(name: &str, backend: Backend, values: &mut [F], codes: &mut [u8]) {
    let (encoder, decoder) = (Encoder::new(Format::F143), Decoder::new(Format::F143));
    time(&format!("encode\t{name}"), codes.len(), || {
        backend
            .encode(encoder, black_box(values), black_box(codes))
            .unwrap()
    });
    time(&format!("decode\t{name}"), codes.len(), || {
        backend
            .decode(decoder, black_box(codes), black_box(values))
            .unwrap()
    });
}

fn main() {
    let count = std::env::args()
        .find_map(|argument| argument.parse().ok())
        .unwrap_or(1 << 16);
    let mut random = fastrand::Rng::with_seed(1);
    let mut normal = || (0..4).map(|_| random.f32() - 0.5).sum::<f32>() * 3_f32.sqrt();
    let (singles, mut codes): (Vec<f32>, _) =
        ((0..count).map(|_| normal()).collect(), vec![0_u8; count]);

    let mut scratch = singles.clone();
    both_ways(
        "quartile, f32",
        Backend::fastest(),
        &mut scratch,
        &mut codes,
    );
    // Each byte written depends on four read, with no more arithmetic than it takes to keep the loads.
    time("encode\tmoving the bytes only", count, || {
        let words = bytemuck::cast_slice::<f32, [[u64; 4]; 4]>(black_box(&scratch));
        for (out, [a, b, c, d]) in black_box(&mut codes)
            .as_chunks_mut::<32>()
            .0
            .iter_mut()
            .zip(words)
        {
            *out = bytemuck::cast(std::array::from_fn::<u64, 4, _>(|lane| {
                a[lane] ^ b[lane] ^ c[lane] ^ d[lane]
            }));
        }
    });
    time("decode\tmoving the bytes only", count, || {
        let words = bytemuck::cast_slice_mut::<f32, [[u8; 32]; 4]>(black_box(&mut scratch));
        words
            .iter_mut()
            .zip(black_box(&codes).as_chunks().0)
            .for_each(|(out, &bytes)| *out = [bytes; 4]);
    });
    both_ways(
        "quartile, f16",
        Backend::fastest(),
        &mut singles
            .iter()
            .map(|&x| f16::from_f32(x))
            .collect::<Vec<_>>(),
        &mut codes,
    );
    both_ways(
        "quartile, bf16",
        Backend::fastest(),
        &mut singles
            .iter()
            .map(|&x| bf16::from_f32(x))
            .collect::<Vec<_>>(),
        &mut codes,
    );
    for slower in Backend::available().filter(|&backend| backend != Backend::fastest()) {
        scratch.copy_from_slice(&singles);
        both_ways(
            &format!("quartile, f32, {slower}"),
            slower,
            &mut scratch,
            &mut codes,
        );
    }
    let saturating = Encoder::new(Format::F143).with_overflow(Overflow::Saturate);
    time("encode\tquartile, f32, saturating", count, || {
        saturating
            .encode_slice(black_box(&singles), black_box(&mut codes))
            .unwrap()
    });

    let halves: Vec<_> = singles.iter().map(|&x| f16::from_f32(x / 50.0)).collect();
    let scaled = Encoder::new(Format::F143).with_scale(Log2Scale::new(10).unwrap());
    time("encode\tquartile, small f16 at scale 10", count, || {
        scaled
            .encode_slice(black_box(&halves), black_box(&mut codes))
            .unwrap()
    });

    let mut scales = vec![BlockScale::ONE; count];
    for (name, cast) in [
        ("row", BlockCast::rows(Format::E4M3Fn)),
        ("MX", BlockCast::mx(Format::E4M3Fn)),
    ] {
        let [down, across] = cast.grid(count / COLUMNS, COLUMNS);
        time(&format!("encode\tquartile, {name} scales"), count, || {
            cast.encode(
                black_box(&singles),
                COLUMNS,
                black_box(&mut codes),
                &mut scales[..down * across],
            )
            .unwrap()
        });
    }
    time("encode\tquartile, stochastic", count, || {
        Stochastic::new(1)
            .encode_slice(saturating, black_box(&singles), black_box(&mut codes))
            .unwrap()
    });

    // The crate has no float8_143, so it gets the nearest format.
    time("encode\tfloat8 crate (E4M3)", count, || {
        black_box(&mut codes)
            .iter_mut()
            .zip(&singles)
            .for_each(|(code, &x)| *code = F8E4M3::from_f32(x).to_bits());
    });
    time("decode\tfloat8 crate (E4M3)", count, || {
        black_box(&mut scratch)
            .iter_mut()
            .zip(&codes)
            .for_each(|(x, &code)| *x = F8E4M3::from_bits(code).to_f32());
    });
}
