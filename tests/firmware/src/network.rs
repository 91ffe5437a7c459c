//! A small network that reads a seven-segment digit. The host compiles this too, to train it and compare the results.

pub const SEGMENTS: usize = 7;
pub const HIDDEN: usize = 24;
pub const DIGITS: usize = 10;

/// The light from each segment of a digit, as a poor sensor sees it.
pub fn reading(digit: usize, noise: &mut u32) -> [f32; SEGMENTS] {
    const LIT: [u8; DIGITS] = [0x3f, 0x06, 0x5b, 0x4f, 0x66, 0x6d, 0x7d, 0x07, 0x7f, 0x6f];
    core::array::from_fn(|segment| {
        *noise = noise.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        f32::from(LIT[digit] >> segment & 1) - 0.5
            + (f32::from((*noise >> 24) as u8) - 128.0) / 640.0
    })
}

pub fn likeliest(scores: &[f32; DIGITS]) -> usize {
    (0..DIGITS)
        .max_by(|&a, &b| scores[a].total_cmp(&scores[b]))
        .unwrap_or(0)
}
