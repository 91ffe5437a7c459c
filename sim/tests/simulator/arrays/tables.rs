use quartile_sim::ndarray::{Axis, Slice, arr0};
use quartile_sim::vertex::ScatterOp;
use quartile_sim::{DataType, Graph, Session};

use super::{Pair, for_each_shape, held};
use crate::Test;

#[test]
fn indices_out_of_range_are_clamped_in_a_gather_and_dropped_in_a_scatter() -> Test {
    for_each_shape(5, |trial, shape, dtype| {
        let Some(&length @ 1..) = shape.first() else {
            return Ok(());
        };
        let Pair(table, numbers) = trial.draw(shape, dtype, -9..9)?;
        let reach = length as i32 * 3 / 2 + 1;
        for count in [0, 1, 37, if numbers.len() < 6000 { 701 } else { 2 }] {
            let Pair(indices, given) = trial.draw(&[count], DataType::Int32, -reach..reach)?;
            let rows: Vec<f32> = given
                .iter()
                .map(|&index| {
                    if index < 0.0 {
                        index + length as f32
                    } else {
                        index
                    }
                })
                .collect();
            let nearest: Vec<_> = rows
                .iter()
                .map(|&row| (row as usize).min(length - 1))
                .collect();
            let picked = numbers.select(Axis(0), &nearest);
            let what = |name| format!("{name} of {count} in {shape:?} {dtype}");

            let Pair(updates, new) = trial.draw(picked.shape(), dtype, -3..3)?;
            let (mut added, mut replaced) = (numbers.clone(), numbers.clone());
            for (&row, new) in rows
                .iter()
                .zip(new.outer_iter())
                .filter(|(row, _)| (0.0..length as f32).contains(row))
            {
                added
                    .index_axis_mut(Axis(0), row as usize)
                    .scaled_add(1.0, &new);
                replaced.index_axis_mut(Axis(0), row as usize).assign(&new);
            }
            trial.expect(what("take"), table.take(indices)?, picked)?;
            trial.expect(
                what("add"),
                table.scatter(ScatterOp::Add, indices, updates)?,
                added.mapv(|x| held(x, dtype)),
            )?;
            trial.expect(
                what("set"),
                table.scatter(ScatterOp::Replace, indices, updates)?,
                replaced,
            )?;
        }
        Ok(())
    })
}

#[test]
fn a_dynamic_box_is_moved_back_inside() -> Test {
    for_each_shape(6, |trial, shape, dtype| {
        let Pair(array, mut numbers) = trial.draw(shape, dtype, -99..99)?;
        let sizes: Vec<_> = shape
            .iter()
            .map(|&length| length - trial.below(length.max(1)))
            .collect();
        let mut starts = Vec::new();
        let mut slices = Vec::new();
        for (&length, &size) in shape.iter().zip(&sizes) {
            let start = trial.below(length + 3) as f32 - 2.0;
            starts.push(trial.given(arr0(start).into_dyn(), DataType::Int32)?.0);
            let first = (start as usize).min(length - size);
            slices.push(Slice::from(first..first + size));
        }
        let mut window = numbers.slice_each_axis_mut(|axis| slices[axis.axis.index()]);
        trial.expect(
            format!("{sizes:?} of {shape:?}"),
            array.dynamic_slice(&starts, &sizes)?,
            window.to_owned(),
        )?;
        let Pair(update, new) = trial.draw(&sizes, dtype, 100..120)?;
        window.assign(&new);
        trial.expect(
            format!("{sizes:?} into {shape:?}"),
            array.dynamic_update_slice(update, &starts)?,
            numbers,
        )
    })
}

#[test]
fn a_table_of_150_megabytes_stays_spread_and_arrives_once() -> Test {
    let graph = Graph::new();
    let table = crate::unsent(&graph, &[50_257, 768])?.array();
    let indices = crate::unsent(&graph, &[8, 128])?
        .array()
        .cast(DataType::Int32)?;
    let rows = table.take(indices)?;
    table
        .scatter(ScatterOp::Add, indices, rows)?
        .store("table")?;
    let report = Session::new(&graph)?.report();
    let bytes = 50_257 * 768 * 4;
    assert!(
        report.fits && report.memory.peak_bytes < 3 * bytes / 1472,
        "{report:#}"
    );
    assert!(
        (bytes..bytes + bytes / 100).contains(&report.host.bytes_to_tiles),
        "{report:#}"
    );
    assert!(report.exchange.bytes_sent < bytes / 2, "{report:#}");
    Ok(())
}
