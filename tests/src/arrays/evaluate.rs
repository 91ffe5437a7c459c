//! What a program gives, worked out with ndarray on 64-bit integers.

use ndarray::{Axis, Dimension, IxDyn, Slice, Zip};
use quartile_sim::array::ArrayOp;
use quartile_sim::vertex::{BinaryOp, ReduceOp, ScatterOp, UnaryOp};

use super::{Block, Numbers, Op};

/// The outputs of a block that sees these values, to which its own inputs have been added.
pub fn block(block: &Block, mut values: Vec<Numbers>, inputs: &[Numbers]) -> Vec<Numbers> {
    for step in &block.steps {
        let operands: Vec<_> = step
            .operands
            .iter()
            .map(|&index| values[index].clone())
            .collect();
        let results = self::step(&step.op, operands, &values, inputs);
        values.extend(results);
    }
    block
        .outputs
        .iter()
        .map(|&index| values[index].clone())
        .collect()
}

pub fn step(
    op: &Op,
    mut operands: Vec<Numbers>,
    values: &[Numbers],
    inputs: &[Numbers],
) -> Vec<Numbers> {
    let inner = |body, own: &[Numbers]| block(body, [values, own].concat(), inputs);
    let result = match op {
        Op::Input(index) => inputs[*index].clone(),
        Op::Constant(numbers, _) => numbers.clone(),
        Op::Array(op) => array(op, &operands),
        Op::Windowed(windowed) => windowed.evaluate(&operands),
        Op::Slice(ranges) => {
            let slice = |[start, limit, stride]: [usize; 3]| {
                Slice::from(start..limit).step_by(stride as isize)
            };
            operands[0]
                .slice_each_axis(|axis| slice(ranges[axis.axis.0]))
                .to_owned()
        }
        Op::Reshape(shape) => reshaped(&operands[0], shape),
        Op::Transpose(permutation) => operands.remove(0).permuted_axes(permutation.clone()),
        Op::Concatenate(axis) => ndarray::concatenate(
            Axis(*axis),
            &operands.iter().map(|x| x.view()).collect::<Vec<_>>(),
        )
        .unwrap(),
        Op::Broadcast(shape) => broadcast(&operands[0], shape),
        Op::Put(_) => operands.remove(0),
        Op::Scan {
            count,
            carried,
            reverse,
            body,
        } => {
            let stacks = operands.split_off(*carried);
            let mut slices = vec![Vec::new(); *count];
            for pass in 0..*count {
                let index = if *reverse { count - 1 - pass } else { pass };
                operands.extend(
                    stacks
                        .iter()
                        .map(|stack| stack.index_axis(Axis(0), index).to_owned()),
                );
                operands = inner(body, &operands);
                slices[index] = operands.split_off(*carried);
            }
            let stack = |result: usize| {
                ndarray::stack(
                    Axis(0),
                    &slices
                        .iter()
                        .map(|pass| pass[result].view())
                        .collect::<Vec<_>>(),
                )
                .unwrap()
            };
            operands.extend((0..body.outputs.len() - carried).map(stack));
            return operands;
        }
        Op::While(body) => {
            while operands[0].sum() > 0 {
                operands = inner(body, &operands);
            }
            return operands;
        }
        Op::Switch(branches) => {
            return inner(
                &branches[operands[0].sum().clamp(0, branches.len() as i64 - 1) as usize],
                &[],
            );
        }
    };
    vec![result]
}

fn reshaped(x: &Numbers, shape: &[usize]) -> Numbers {
    Numbers::from_shape_vec(shape, x.iter().copied().collect()).unwrap()
}

fn broadcast(x: &Numbers, shape: &[usize]) -> Numbers {
    x.broadcast(shape).unwrap().to_owned()
}

fn binary(op: BinaryOp, a: i64, b: i64) -> i64 {
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Rem => a % b,
        BinaryOp::Min => a.min(b),
        BinaryOp::Max => a.max(b),
        BinaryOp::Lt => (a < b).into(),
        BinaryOp::Eq => (a == b).into(),
        other => unreachable!("the generator never makes {other:?}"),
    }
}

pub fn combined(op: ReduceOp, a: i64, b: i64) -> i64 {
    match op {
        ReduceOp::Sum => a + b,
        ReduceOp::Min => a.min(b),
        ReduceOp::Max => a.max(b),
        other => unreachable!("the generator never makes {other:?}"),
    }
}

/// The slices of a window that starts as near to `starts` as it can.
fn window(whole: &[usize], starts: &[Numbers], shape: &[usize], axis: usize) -> Slice {
    let start = starts[axis]
        .sum()
        .clamp(0, (whole[axis] - shape[axis]) as i64) as usize;
    Slice::from(start..start + shape[axis])
}

/// In the order of some keys along an axis.
fn reordered(x: &Numbers, keys: &[Numbers], axis: usize) -> Numbers {
    let mut sorted = x.clone();
    let mut key_lanes: Vec<_> = keys
        .iter()
        .map(|key| key.lanes(Axis(axis)).into_iter())
        .collect();
    for mut lane in sorted.lanes_mut(Axis(axis)) {
        let keys: Vec<_> = key_lanes.iter_mut().flat_map(Iterator::next).collect();
        let mut order = Vec::from_iter(0..lane.len());
        order.sort_by_cached_key(|&place| keys.iter().map(|key| key[place]).collect::<Vec<_>>());
        let in_order = lane.select(Axis(0), &order);
        lane.assign(&in_order);
    }
    sorted
}

/// An operation on each table of a batch, where a negative index does not count from the end but stands for this one.
fn in_batches(op: &ArrayOp, operands: &[Numbers], for_negative: i64) -> Numbers {
    let of_item = |item: usize| {
        let mut own: Vec<_> = operands
            .iter()
            .map(|x| x.index_axis(Axis(0), item).to_owned())
            .collect();
        own[1].mapv_inplace(|index| if index < 0 { for_negative } else { index });
        array(op, &own)
    };
    let items: Vec<_> = (0..operands[0].shape()[0]).map(of_item).collect();
    ndarray::stack(
        Axis(0),
        &items.iter().map(|item| item.view()).collect::<Vec<_>>(),
    )
    .unwrap()
}

fn array(op: &ArrayOp, operands: &[Numbers]) -> Numbers {
    let from_end = |index: i64| {
        if index < 0 {
            index + operands[0].shape()[0] as i64
        } else {
            index
        }
    };
    match (op, operands) {
        (ArrayOp::Unary { op: UnaryOp::Neg }, [x]) => -x,
        (ArrayOp::Unary { op: UnaryOp::Abs }, [x]) => x.mapv(i64::abs),
        (&ArrayOp::Binary { op }, [a, b]) => {
            let shape = (a + b).shape().to_vec();
            Zip::from(&broadcast(a, &shape))
                .and(&broadcast(b, &shape))
                .map_collect(|&a, &b| binary(op, a, b))
        }
        (ArrayOp::Select, [mask, yes, no]) => mask * yes + (1 - mask) * no,
        (ArrayOp::Cast { .. } | ArrayOp::Placed, [x]) => x.clone(),
        (&ArrayOp::Arange { length, .. }, []) => {
            Numbers::from_shape_fn(IxDyn(&[length]), |at| at[0] as i64)
        }
        (ArrayOp::Reduce { op, axes }, [x]) => axes.iter().rev().fold(x.clone(), |x, &axis| {
            x.map_axis(Axis(axis), |lane| {
                lane.iter()
                    .copied()
                    .reduce(|a, b| combined(*op, a, b))
                    .unwrap_or(0)
            })
        }),
        (&ArrayOp::Running { op, axis }, [x]) => {
            let mut x = x.clone();
            x.accumulate_axis_inplace(Axis(axis), |&before, own| *own = combined(op, before, *own));
            x
        }
        (&ArrayOp::Argmax { axis }, [x]) => x.map_axis(Axis(axis), |lane| {
            lane.iter()
                .position(|number| Some(number) == lane.iter().max())
                .unwrap() as i64
        }),
        (&ArrayOp::Sort { axis, keys, result }, _) => {
            reordered(&operands[result], &operands[..keys], axis)
        }
        (
            &ArrayOp::TopK {
                axis,
                k,
                gives_indices,
            },
            [x],
        ) => {
            let indices = Numbers::from_shape_fn(x.shape(), |at| at[axis] as i64);
            let sorted = reordered(if gives_indices { &indices } else { x }, &[-x], axis);
            sorted.slice_axis(Axis(axis), Slice::from(..k)).to_owned()
        }
        (ArrayOp::Reverse { axes }, [x]) => {
            let mut x = x.clone();
            axes.iter().for_each(|&axis| x.invert_axis(Axis(axis)));
            x
        }
        (
            &ArrayOp::Pad {
                axis,
                edges: [before, after],
                between,
            },
            [x, value],
        ) => {
            let (length, step) = (x.shape()[axis] as isize, between as isize + 1);
            let mut shape = x.shape().to_vec();
            shape[axis] = (before + (length * step - between as isize).max(0) + after) as usize;
            Numbers::from_shape_fn(shape, |mut at| {
                let spaced = at[axis] as isize - before;
                let is_own = spaced >= 0 && spaced % step == 0 && spaced / step < length;
                at[axis] = (spaced / step) as usize;
                if is_own { x[at] } else { value.sum() }
            })
        }
        (ArrayOp::Take, [table, indices]) => {
            let rows: Vec<_> = indices
                .iter()
                .map(|&index| from_end(index).clamp(0, table.shape()[0] as i64 - 1) as usize)
                .collect();
            reshaped(
                &table.select(Axis(0), &rows),
                &[indices.shape(), &table.shape()[1..]].concat(),
            )
        }
        (&ArrayOp::Scatter { op }, [table, indices, updates]) => {
            let mut table = table.clone();
            for (&index, update) in indices.iter().zip(updates.outer_iter()) {
                if let Some(mut row) = usize::try_from(from_end(index))
                    .ok()
                    .and_then(|row| table.outer_iter_mut().nth(row))
                {
                    row.zip_mut_with(&update, |old, &new| match op {
                        ScatterOp::Add => *old += new,
                        ScatterOp::Max => *old = new.max(*old),
                        _ => *old = new,
                    });
                }
            }
            table
        }
        (ArrayOp::TakeInBatches, _) => in_batches(&ArrayOp::Take, operands, 0),
        (&ArrayOp::ScatterInBatches { op }, _) => {
            in_batches(&ArrayOp::Scatter { op }, operands, i64::MAX)
        }
        (ArrayOp::DynamicSlice { shape }, [x, starts @ ..]) => x
            .slice_each_axis(|axis| window(x.shape(), starts, shape, axis.axis.0))
            .to_owned(),
        (ArrayOp::DynamicUpdateSlice, [x, update, starts @ ..]) => {
            let mut updated = x.clone();
            updated
                .slice_each_axis_mut(|axis| window(x.shape(), starts, update.shape(), axis.axis.0))
                .assign(update);
            updated
        }
        (ArrayOp::Matmul { .. }, [a, b]) => {
            let [a, b] = [a, b].map(|x| x.view().into_dimensionality::<ndarray::Ix3>().unwrap());
            let mut product = ndarray::Array3::zeros([a.shape()[0], a.shape()[1], b.shape()[2]]);
            for (batch, mut matrix) in product.outer_iter_mut().enumerate() {
                let [a, b] = [a, b].map(|x| {
                    x.index_axis(Axis(0), batch % x.raw_dim().slice()[0])
                        .mapv(|number| number as f64)
                });
                matrix.assign(&a.dot(&b).mapv(|number| number as i64));
            }
            product.into_dyn()
        }
        (other, _) => unreachable!("the generator never makes {other:?}"),
    }
}
