//! Integers in JSON that may be written as `4.0`.

use serde::de::{self, Deserialize, Deserializer};

#[derive(Clone, Copy)]
pub struct Whole<T>(pub T);

impl<'de, T: TryFrom<i128>> Deserialize<'de> for Whole<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        deserialize(input).map(Self)
    }
}

pub fn deserialize<'de, T: TryFrom<i128>, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
    let number = serde_json::Number::deserialize(input)?;
    // Above 2^53, a float no longer says which integer was meant.
    let exact = |float: &f64| float.fract() == 0.0 && float.abs() < 2_f64.powi(53);
    let value = number
        .as_i128()
        .or_else(|| number.as_f64().filter(exact).map(|float| float as i128));
    let value = value
        .ok_or_else(|| de::Error::custom(format!("expected an exact integer, found {number}")))?;
    value
        .try_into()
        .map_err(|_| de::Error::custom(format!("{number} is negative or too large")))
}
