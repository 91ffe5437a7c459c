//! Convolutions. One whose windows do not overlap is a matrix product.

use super::contraction::{Contraction, Operands, suits_unit};
use super::windows::{slide, tiled};
use crate::compiler::build::Builder;
use crate::compiler::ir::{Slide, Value};
use crate::compiler::shapes::elements;
use crate::error::ensure;
use crate::program::Convolution;
use crate::vertex::builtin::windows::Sweep;
use crate::{Device, Result};

pub fn convolve(
    b: &mut Builder,
    [x, kernel]: [Value; 2],
    convolution: &Convolution,
    device: Device,
) -> Result<Value> {
    let contraction = Contraction::new(b, [x, kernel], convolution.product, device)?;
    let [mut x, kernel] = in_groups(b, [x, kernel], convolution)?;
    let mut slides = vec![Slide::batch(b.ty(x).shape[0])];
    for (axis, &window) in (1..).zip(&convolution.windows) {
        let (own, used) = slide(b, x, axis, window)?;
        slides.push(own);
        x = used;
    }
    let channels = elements(&b.ty(kernel).shape[slides.len()..][..2]);
    let shape: Vec<_> = slides
        .iter()
        .map(|slide| slide.outputs)
        .chain([channels])
        .collect();
    if shape.contains(&0) || b.elements(x) == 0 {
        return b.zeros(contraction.result, &shape);
    }
    let is_tiling = slides
        .iter()
        .zip(b.shape(x))
        .all(|(slide, length)| slide.is_tiling(length));
    let result = if is_tiling && suits_unit(b.ty(kernel)) {
        as_product(b, [x, kernel], &slides, contraction)?
    } else {
        contraction.apply(b, Operands::new([x, kernel], &slides))?
    };
    b.reshape(result, &shape)
}

/// The operands as `[batch, field.., groups, inputs]` and `[1, taps.., groups, outputs, inputs]`.
fn in_groups(
    b: &mut Builder,
    [x, kernel]: [Value; 2],
    convolution: &Convolution,
) -> Result<[Value; 2]> {
    let &Convolution {
        ref windows,
        feature_groups,
        batch_groups,
        ..
    } = convolution;
    let (array, weights, rank) = (b.ty(x).clone(), b.ty(kernel).clone(), windows.len());
    ensure!(
        rank < Sweep::MOST_AXES,
        "a field has at most {} axes",
        Sweep::MOST_AXES - 1
    );
    ensure!(
        array.shape.len() == rank + 2 && weights.shape.len() == rank + 2,
        "with {rank} windows, {array} and the kernel, {weights}, should have {} axes",
        rank + 2
    );
    let (batch, field, channels) = (
        array.shape[0],
        &array.shape[1..=rank],
        array.shape[rank + 1],
    );
    let (taps, inputs, outputs) = (
        &weights.shape[..rank],
        weights.shape[rank],
        weights.shape[rank + 1],
    );
    ensure!(
        windows.iter().map(|window| &window.taps).eq(taps),
        "the kernel, {weights}, does not have the taps of the windows"
    );
    ensure!(
        feature_groups.min(batch_groups) == 1,
        "there may be feature groups or batch groups, and at least one"
    );
    let groups = feature_groups.max(batch_groups);
    ensure!(
        inputs.checked_mul(feature_groups) == Some(channels),
        "{array} has {channels} channels, but the kernel, {weights}, takes {inputs} in each of {feature_groups} groups"
    );
    ensure!(
        outputs.is_multiple_of(groups) && batch.is_multiple_of(batch_groups),
        "{groups} groups do not divide the kernel's {outputs} outputs, or the batch"
    );

    let x = b.reshape(
        x,
        &[&[batch_groups, batch / batch_groups], field, &[channels]].concat(),
    )?;
    let x = b.transpose(x, &(1..rank + 2).chain([0, rank + 2]).collect::<Vec<_>>())?;
    let x = b.reshape(
        x,
        &[&[batch / batch_groups], field, &[groups, inputs]].concat(),
    )?;
    let kernel = b.transpose(
        kernel,
        &(0..rank).chain([rank + 1, rank]).collect::<Vec<_>>(),
    )?;
    let kernel = b.reshape(
        kernel,
        &[&[1], taps, &[groups, outputs / groups, inputs]].concat(),
    )?;
    Ok([x, kernel])
}

/// Each window is a row, and its taps and inputs are the depth. The result is `[windows, groups, outputs]`.
fn as_product(
    b: &mut Builder,
    [x, kernel]: [Value; 2],
    slides: &[Slide],
    contraction: Contraction,
) -> Result<Value> {
    let rank = slides.len();
    let shape = b.shape(kernel);
    let (groups, outputs, depth) = (
        shape[rank],
        shape[rank + 1],
        elements(&shape[..rank]) * shape[rank + 2],
    );
    let x = tiled(b, x, slides)?;
    let (windows, taps) = ((0..2 * rank).step_by(2), (1..2 * rank).step_by(2));
    let order: Vec<_> = [2 * rank]
        .into_iter()
        .chain(windows)
        .chain(taps)
        .chain([2 * rank + 1])
        .collect();
    let x = b.transpose(x, &order)?;
    let rows = b.reshape(x, &[groups, b.elements(x) / (groups * depth), depth])?;
    let order: Vec<_> = [rank, rank + 1]
        .into_iter()
        .chain(0..rank)
        .chain([rank + 2])
        .collect();
    let kernel = b.transpose(kernel, &order)?;
    let columns = b.reshape(kernel, &[groups, outputs, depth])?;
    let product = contraction.apply(b, Operands::new([rows, columns], &[]))?;
    b.transpose(product, &[1, 0, 2])
}
