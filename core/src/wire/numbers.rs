//! The exact values of JSON numbers whose syntax has been checked.

/// A number as its digits, and the place of the point among them.
struct Decimal<'a> {
    text: &'a [u8],
    /// It may be before the first digit, or beyond the last.
    whole_digits: i64,
}

impl<'a> Decimal<'a> {
    fn of(number: &'a str) -> Self {
        let mut parts = number.as_bytes().split(|byte| byte | 0x20 == b'e');
        let (text, exponent) = (
            parts.next().unwrap_or_default(),
            parts.next().unwrap_or_default(),
        );
        let push_digit =
            |value: i64, digit| value.saturating_mul(10).saturating_add(i64::from(digit));
        let shift = digits(exponent).fold(0, push_digit);
        let before_point = text.split(|&byte| byte == b'.').next().unwrap_or_default();
        let shift = if exponent.starts_with(b"-") {
            -shift
        } else {
            shift
        };
        Self {
            text,
            whole_digits: shift.saturating_add(digits(before_point).count() as i64),
        }
    }

    /// The digits before the point, with any zeros that the exponent adds. Forty of those make all but 0 too large.
    fn whole_part(&self) -> impl Iterator<Item = u32> {
        let padded = digits(self.text).chain(core::iter::repeat_n(0, 40));
        padded.take(self.whole_digits.clamp(0, isize::MAX as i64) as usize)
    }

    /// The digits after the point, from the last. Seventy leading zeros make anything too small.
    fn fraction_backwards(&self) -> impl Iterator<Item = u32> {
        let padded = digits(self.text).rev().chain(core::iter::repeat_n(0, 70));
        let length = (digits(self.text).count() as i64).saturating_sub(self.whole_digits);
        padded.take(length.clamp(0, isize::MAX as i64) as usize)
    }
}

fn digits(text: &[u8]) -> impl DoubleEndedIterator<Item = u32> {
    text.iter()
        .filter(|byte| byte.is_ascii_digit())
        .map(|digit| u32::from(digit - b'0'))
}

/// The value, if it is whole. One beyond 64 bits comes back as ±`i128::MAX`.
pub(super) fn whole_number(number: &str) -> Option<i128> {
    let decimal = Decimal::of(number);
    if decimal.fraction_backwards().any(|digit| digit != 0) {
        return None;
    }
    let magnitude = decimal.whole_part().try_fold(0_u64, |value, digit| {
        value.checked_mul(10)?.checked_add(digit.into())
    });
    let magnitude = magnitude.map_or(i128::MAX, i128::from);
    Some(if number.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

/// The value rounded to `f64` and then to `f32`, as upstream reads it, or `None` if that is infinite.
///
/// This works in fixed point, which covers the range of `f32` in 48 bytes. `str::parse` takes 16 KB of flash.
pub(super) fn single(number: &str) -> Option<f32> {
    let decimal = Decimal::of(number);
    // Each has its least significant word first.
    let (mut whole, mut fraction) = ([0_u32; 5], [0_u32; 7]);
    for digit in decimal.whole_part() {
        let mut carry = u64::from(digit);
        for word in &mut whole {
            carry += 10 * u64::from(*word);
            (*word, carry) = (carry as u32, carry >> 32);
        }
        if carry > 0 {
            return None;
        }
    }
    let mut is_inexact = false;
    for digit in decimal.fraction_backwards() {
        let mut remainder = u64::from(digit);
        for word in fraction.iter_mut().rev() {
            let dividend = remainder << 32 | u64::from(*word);
            (*word, remainder) = ((dividend / 10) as u32, dividend % 10);
        }
        is_inexact |= remainder != 0;
    }

    // The leading words have more bits than an `f64`, so a 1 at their end can stand for all that follows.
    let (mut leading, mut exponent) = (0_u128, -32 * fraction.len() as i64);
    for &word in whole.iter().rev().chain(fraction.iter().rev()) {
        if leading >> 64 == 0 {
            leading = leading << 32 | u128::from(word);
        } else {
            is_inexact |= word != 0;
            exponent += 32;
        }
    }
    let unit = f64::from_bits(((1023 + exponent) as u64) << 52);
    let magnitude = ((leading | u128::from(is_inexact)) as f64 * unit) as f32;
    magnitude.is_finite().then_some(if number.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}
