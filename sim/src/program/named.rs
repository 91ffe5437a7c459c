//! Reading the settings of an array operation by their names.

use std::fmt::Debug;

use serde::de::{Deserialize, Deserializer, Error};

use crate::DataType;
use crate::fp8::{Format, Overflow};
use crate::vertex::{BinaryOp, ReduceOp, ScatterOp, UnaryOp};

pub(super) trait Named: Sized {
    fn named(name: &str) -> Option<Self>;
}

/// The one that Rust spells in this way.
fn among<T: Copy + Debug>(all: &[T], name: &str) -> Option<T> {
    all.iter().copied().find(|item| format!("{item:?}") == name)
}

macro_rules! named {
    ($($type:ty: |$name:ident| $find:expr;)*) => {$(
        impl Named for $type {
            fn named($name: &str) -> Option<Self> {
                $find
            }
        }
    )*};
}

named! {
    UnaryOp: |name| among(Self::ALL, name);
    BinaryOp: |name| among(Self::ALL, name);
    ReduceOp: |name| among(Self::ALL, name);
    ScatterOp: |name| among(&[Self::Replace, Self::Add, Self::Mul, Self::Min, Self::Max], name);
    Overflow: |name| among(&[Self::Nan, Self::Saturate], name);
    DataType: |name| name.parse().ok();
    Format: |name| Self::of(name.parse().ok()?);
}

fn find<T: Named, E: Error>(name: String) -> Result<T, E> {
    T::named(&name).ok_or_else(|| E::custom(format!("there is no `{name}`")))
}

pub(super) fn by_name<'de, T: Named, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    find(String::deserialize(deserializer)?)
}

pub(super) fn optionally_by_name<'de, T: Named, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    Option::deserialize(deserializer)?.map(find).transpose()
}
