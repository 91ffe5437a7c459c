//! Running results, scatters that fold, and sorting.

use std::cmp::Ordering;

use super::data::Data;
use super::views::row_starts;
use crate::compiler::shapes::around;
use crate::vertex::builtin::arrays::fold::Reducer;
use crate::vertex::builtin::arrays::sort::Key;
use crate::{DataType, Result, TensorType};

/// A reducer for the [lanes](Data::lanes) of a type.
#[derive(Clone, Copy)]
pub struct Fold(pub Reducer, pub DataType);

impl Fold {
    pub fn identity(self) -> u32 {
        let identity = self.0.identity_for(self.1);
        match self.1 {
            DataType::Int32 => identity as i32 as u32,
            DataType::Uint32 => identity as u32,
            _ => (identity as f32).to_bits(),
        }
    }

    /// There is none if either is NaN.
    pub fn compare(self, a: u32, b: u32) -> Option<Ordering> {
        match self.1 {
            DataType::Int32 => Some((a as i32).cmp(&(b as i32))),
            DataType::Uint32 => Some(a.cmp(&b)),
            _ => f32::from_bits(a).partial_cmp(&f32::from_bits(b)),
        }
    }

    pub fn of(self, a: u32, b: u32) -> u32 {
        let is_integer = matches!(self.1, DataType::Int32 | DataType::Uint32);
        match (self.0, self.compare(a, b)) {
            (Reducer::Sum, _) if is_integer => a.wrapping_add(b),
            (Reducer::Product, _) if is_integer => a.wrapping_mul(b),
            (Reducer::Bits, _) => a | b,
            (Reducer::Parity, _) => a ^ b,
            (Reducer::Sum, _) | (_, None) => (f32::from_bits(a) + f32::from_bits(b)).to_bits(),
            (Reducer::Product, _) => (f32::from_bits(a) * f32::from_bits(b)).to_bits(),
            (Reducer::Min, Some(Ordering::Less)) | (Reducer::Max, Some(Ordering::Greater)) => a,
            (Reducer::Min | Reducer::Max, _) => b,
        }
    }
}

pub fn running(reducer: Reducer, x: &Data, axis: usize) -> Result<Data> {
    let [_, length, after] = around(&x.ty.shape, axis);
    let mut lanes = x.lanes()?.into_owned();
    for run in lanes.chunks_exact_mut(length * after) {
        for index in after..run.len() {
            run[index] = Fold(reducer, x.ty.dtype).of(run[index - after], run[index]);
        }
    }
    Ok(Data::of_lanes(x.ty.clone(), lanes))
}

pub fn scatter(reducer: Reducer, table: &Data, indices: &Data, updates: &Data) -> Result<Data> {
    let mut lanes = table.lanes()?.into_owned();
    for (row, start) in updates
        .lanes()?
        .chunks_exact(table.ty.shape[2])
        .zip(row_starts(&table.ty, indices))
    {
        let Some(start) = start else { continue };
        for (total, &update) in lanes[start..].iter_mut().zip(row) {
            *total = Fold(reducer, table.ty.dtype).of(*total, update);
        }
    }
    Ok(Data::of_lanes(table.ty.clone(), lanes))
}

/// Of records `[words, rows, length]`, as many of each row as the result has.
pub fn sort(keys: &[Key], records: &Data, ty: TensorType) -> Data {
    let (rows, length, kept) = (ty.shape[1], records.ty.shape[2], ty.shape[2]);
    let planes: Vec<&[u32]> = records.elements().chunks_exact(rows * length).collect();
    let compare = |&a: &usize, &b: &usize| {
        let mut orders = keys
            .iter()
            .zip(&planes)
            .map(|(key, plane)| key.compare(plane[a], plane[b]));
        orders
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    };
    Data::filled(ty, |sorted: &mut [u32]| {
        for row in 0..rows {
            let mut order = Vec::from_iter(row * length..(row + 1) * length);
            order.sort_by(compare);
            for (sorted, plane) in sorted.chunks_exact_mut(rows * kept).zip(&planes) {
                for (word, &place) in sorted[row * kept..][..kept].iter_mut().zip(&order) {
                    *word = plane[place];
                }
            }
        }
    })
}
