//! fp8 by table and search, with none of the bit tricks that the core uses.

use quartile_core::fp8::{
    Backend, Decoder, Encoder, Float, Format, Log2Scale, Overflow, Stochastic,
};

/// Both overflow modes.
pub const MODES: [Overflow; 2] = [Overflow::Nan, Overflow::Saturate];

/// Every encoder: 4 formats, 2 modes and 64 scales.
pub fn encoders() -> impl Iterator<Item = Encoder> {
    let modes = Format::ALL
        .iter()
        .flat_map(|&format| MODES.map(|mode| Encoder::new(format).with_overflow(mode)));
    modes.flat_map(|encoder| Log2Scale::all().map(move |scale| encoder.with_scale(scale)))
}

/// One format at one scale, as the list of its magnitudes.
pub struct Reference {
    encoder: Encoder,
    /// The input that each finite code stands for, and then the first that is too large.
    pub magnitudes: Vec<f64>,
}

impl Reference {
    /// Builds the list from the format's definition.
    pub fn new(encoder: Encoder) -> Self {
        let (steps, bias, finite_codes) = match encoder.format() {
            Format::F143 => (8, 8, 128),
            Format::F152 => (4, 16, 128),
            Format::E4M3Fn => (8, 7, 127),
            Format::E5M2 => (4, 15, 124),
            other => panic!("no reference for {other}"),
        };
        let magnitude = |code: i32| {
            let fraction = f64::from(code % steps) / f64::from(steps);
            let value = if code < steps {
                2.0 * fraction
            } else {
                1.0 + fraction
            };
            value * 2_f64.powi(code / steps - bias - encoder.scale().get())
        };
        Self {
            encoder,
            magnitudes: (0..=finite_codes).map(magnitude).collect(),
        }
    }

    /// The index of the nearest magnitude, or of the even one in a tie.
    pub fn nearest(&self, magnitude: f64) -> usize {
        let above = self
            .magnitudes
            .partition_point(|&entry| entry < magnitude)
            .clamp(1, self.magnitudes.len() - 1);
        let halfway = (self.magnitudes[above - 1] + self.magnitudes[above]) / 2.0;
        if magnitude > halfway || (magnitude == halfway && above % 2 == 0) {
            above
        } else {
            above - 1
        }
    }

    /// Whether a finite value rounds to more than the largest.
    pub fn overflows(&self, value: f64) -> bool {
        value.is_finite() && self.nearest(value.abs()) == self.magnitudes.len() - 1
    }

    /// The code for a value.
    pub fn encode(&self, value: f64) -> u8 {
        let sign = if value.is_sign_negative() { 0x80 } else { 0 };
        let saturate = self.encoder.overflow() == Overflow::Saturate;
        let beyond = value.is_infinite() || self.overflows(value);
        match self.encoder.format() {
            Format::E4M3Fn if value.is_nan() => sign | 0x7f,
            Format::E4M3Fn if beyond => sign | if saturate { 0x7e } else { 0x7f },
            Format::E5M2 if value.is_nan() => sign | 0x7e,
            Format::E5M2 if beyond => sign | if saturate { 0x7b } else { 0x7c },
            Format::E4M3Fn | Format::E5M2 => sign | self.nearest(value.abs()) as u8,
            _ if !value.is_finite() || (beyond && !saturate) => 0x80,
            _ if beyond => sign | 0x7f,
            _ if self.nearest(value.abs()) == 0 => 0,
            _ => sign | self.nearest(value.abs()) as u8,
        }
    }

    /// The input that a code stands for.
    pub fn value(&self, code: u8) -> f64 {
        let index = usize::from(code & 0x7f);
        let magnitude = match (self.encoder.format(), code) {
            (Format::F143 | Format::F152, 0x80) => return f64::NAN,
            (Format::E5M2, 0x7c | 0xfc) => f64::INFINITY,
            _ if index + 1 >= self.magnitudes.len() => f64::NAN,
            _ => self.magnitudes[index],
        };
        magnitude.copysign(if code < 0x80 { 1.0 } else { -1.0 })
    }
}

/// Asserts that the scalar cast and every back end encode and count as the reference does.
/// `exact` holds the same values as `values`.
pub fn check_encoding<F: Float>(encoder: Encoder, values: &[F], exact: &[f64]) {
    let reference = Reference::new(encoder);
    let expected: Vec<u8> = exact.iter().map(|&value| reference.encode(value)).collect();
    let compare = |codes: &[u8], path: &dyn std::fmt::Display| {
        if let Some(i) = (0..codes.len()).find(|&i| codes[i] != expected[i]) {
            panic!(
                "{path}, {encoder:?}: {:e} gave {:#04x}, not {:#04x}",
                exact[i], codes[i], expected[i]
            );
        }
    };
    compare(
        &values
            .iter()
            .map(|&value| encoder.encode(value))
            .collect::<Vec<_>>(),
        &"scalar",
    );

    let count =
        |wanted: &dyn Fn(f64) -> bool| exact.iter().filter(|&&value| wanted(value)).count() as u64;
    let top = reference.magnitudes[reference.magnitudes.len() - 2];
    let expected_counts = [
        count(&|value| value.abs() > top && reference.overflows(value)),
        count(&|value| value != 0.0 && value.abs() <= reference.magnitudes[1] / 2.0),
        count(&f64::is_nan),
        count(&f64::is_infinite),
    ];
    for backend in Backend::available() {
        let mut codes = vec![0xaa; values.len()];
        let counts = backend
            .encode_counting(encoder, values, &mut codes)
            .unwrap();
        compare(&codes, &backend);
        assert_eq!(
            [
                counts.overflowed,
                counts.zeroed,
                counts.nan,
                counts.infinite
            ],
            expected_counts,
            "{encoder:?}"
        );
    }
}

/// Asserts that every back end decodes to the same bits as the scalar cast.
pub fn check_decoding<F: Float>(decoder: Decoder, codes: &[u8]) {
    let expected: Vec<F> = codes.iter().map(|&code| decoder.decode(code)).collect();
    for backend in Backend::available() {
        let mut values = vec![decoder.decode::<F>(0x55); codes.len()];
        backend.decode(decoder, codes, &mut values).unwrap();
        assert_eq!(
            bytemuck::cast_slice::<F, u8>(&values),
            bytemuck::cast_slice::<F, u8>(&expected),
            "{backend}, {decoder:?}"
        );
    }
}

/// Asserts that stochastic rounding gives one of each value's two neighbours, and the same bits in any two pieces.
pub fn check_stochastic(encoder: Encoder, seed: u64, values: &[f64]) {
    let reference = Reference::new(encoder);
    let finite = &reference.magnitudes[..reference.magnitudes.len() - 1];
    let mut codes = vec![0; values.len()];
    Stochastic::new(seed)
        .encode_slice(encoder, values, &mut codes)
        .unwrap();
    for (&value, &code) in values.iter().zip(&codes) {
        let below = finite.iter().rfind(|&&magnitude| magnitude <= value.abs());
        let above = finite.iter().find(|&&magnitude| magnitude >= value.abs());
        let allowed = match (below, above) {
            (Some(below), Some(above)) => [below.copysign(value), above.copysign(value)],
            _ => [value; 2],
        };
        assert!(
            allowed.map(|value| reference.encode(value)).contains(&code),
            "{encoder:?}: {value:e} gave {code:#04x}"
        );
    }

    let cut = seed as usize % (values.len() + 1);
    let mut later = vec![0; values.len() - cut];
    Stochastic::new(seed)
        .skip(cut as u64)
        .encode_slice(encoder, &values[cut..], &mut later)
        .unwrap();
    assert_eq!(later, codes[cut..]);
}

/// Asserts that the automatic scale is as good as the best of all 63, tried one by one.
pub fn check_auto_scale(format: Format, overflow: Overflow, values: &[f32]) {
    let encoder = Encoder::new(format).with_overflow(overflow);
    // Infinite where a finite value is lost.
    let error_at = |scale: i32| {
        let reference = Reference::new(encoder.with_scale(Log2Scale::new(scale).unwrap()));
        let finite = values
            .iter()
            .filter(|value| value.is_finite())
            .map(|&value| f64::from(value));
        let error: f64 = finite
            .map(|value| (value - reference.value(reference.encode(value))).powi(2))
            .sum();
        if error.is_nan() { f64::INFINITY } else { error }
    };
    let chosen = encoder.with_auto_scale(values).scale().get();
    let least = (-31..=31).map(error_at).fold(f64::INFINITY, f64::min);
    assert!((-31..=31).contains(&chosen));
    assert!(
        error_at(chosen) <= least * (1.0 + 1e-9),
        "{encoder:?} chose {chosen} for {values:?}"
    );
}
