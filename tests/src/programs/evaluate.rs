//! Whole arrays, one step at a time, every result a fresh copy.

use ndarray::{ArrayD, Axis, Slice, Zip};

use super::{Arithmetic, Block, Op, Repeat, Type};

type Arrays = Vec<ArrayD<u32>>;

/// Every value of a block, from its inputs.
pub(super) fn values(block: &Block, mut values: Arrays, pass: usize) -> Arrays {
    for step in &block.steps {
        let mut operands: Arrays = step
            .operands
            .iter()
            .map(|&operand| values[operand].clone())
            .collect();
        let result = &block.types[step.results[0]];
        match &step.op {
            Op::Barrier { .. } => values.extend(operands),
            Op::Host => {
                let flipped = operands.iter().zip(&step.results);
                values.extend(flipped.map(|(x, &result)| {
                    x.mapv(|value| value ^ u32::MAX >> (32 - block.types[result].bits))
                }));
            }
            Op::PassNumber => values.push(ArrayD::from_elem(&result.shape[..], pass as u32)),
            Op::Repeat(repeat) => values.extend(scan(repeat, operands)),
            Op::While { condition, body } => {
                while outputs(condition, operands.clone(), 0)[0].sum() != 0 {
                    let results = outputs(body, operands.clone(), 0);
                    operands.splice(..results.len(), results);
                }
                values.extend(operands.drain(..body.outputs.len()));
            }
            Op::Switch { branches } => {
                let index = (operands.remove(0).sum() as usize).min(branches.len() - 1);
                values.extend(outputs(&branches[index], operands, 0));
            }
            op => {
                let from_bits = step
                    .operands
                    .first()
                    .map_or(32, |&operand| block.types[operand].bits);
                values.push(single(op, &operands, from_bits, result));
            }
        }
    }
    values
}

fn outputs(block: &Block, inputs: Arrays, pass: usize) -> Arrays {
    let values = values(block, inputs, pass);
    block
        .outputs
        .iter()
        .map(|&output| values[output].clone())
        .collect()
}

fn scan(repeat: &Repeat, mut operands: Arrays) -> Arrays {
    let Repeat {
        count,
        carried,
        ref body,
        ..
    } = *repeat;
    let empty_stack =
        |&output: &usize| ArrayD::zeros([&[count], &body.types[output].shape[..]].concat());
    let mut stacks: Arrays = body.outputs[carried..].iter().map(empty_stack).collect();
    for pass in 0..count {
        let index = if repeat.reverse {
            count - 1 - pass
        } else {
            pass
        };
        let mut inputs = operands.clone();
        for stack in &mut inputs[carried..][..repeat.sliced] {
            stack.index_axis_inplace(Axis(0), index);
        }
        let mut results = outputs(body, inputs, pass);
        for (stack, slice) in stacks.iter_mut().zip(results.split_off(carried)) {
            stack.index_axis_mut(Axis(0), index).assign(&slice);
        }
        operands.splice(..carried, results);
    }
    operands.splice(carried.., stacks);
    operands
}

fn single(
    op: &Op,
    operands: &[ArrayD<u32>],
    from_bits: u32,
    Type { bits, shape }: &Type,
) -> ArrayD<u32> {
    let shaped = |elements: Vec<u32>| ArrayD::from_shape_vec(&shape[..], elements).unwrap();
    let x = match op {
        Op::Constant { data, .. } => return data.clone(),
        _ => &operands[0],
    };
    match op {
        Op::Put { .. } => x.broadcast(&shape[..]).unwrap().to_owned(),
        Op::Gather { indices, .. } => x.select(Axis(0), indices),
        Op::Slice { ranges } => {
            let range =
                |[start, limit, step]: [usize; 3]| Slice::from(start..limit).step_by(step as isize);
            x.slice_each_axis(|axis| range(ranges[axis.axis.index()]))
                .to_owned()
        }
        Op::Reshape => shaped(x.iter().copied().collect()),
        Op::Transpose { permutation } => x.clone().permuted_axes(&permutation[..]),
        Op::Concatenate { axis } => ndarray::concatenate(
            Axis(*axis),
            &operands.iter().map(|part| part.view()).collect::<Vec<_>>(),
        )
        .unwrap(),
        Op::Broadcast { axes } => ArrayD::from_shape_fn(&shape[..], |index| {
            x[&axes
                .iter()
                .zip(x.shape())
                .map(|(&axis, length)| index[axis] % length)
                .collect::<Vec<_>>()[..]]
        }),
        Op::Cast => x.mapv(|value| value & u32::MAX >> (32 - bits)),
        Op::Binary { arithmetic, .. } => {
            Zip::from(x)
                .and(&operands[1])
                .map_collect(|&a, &b| match arithmetic {
                    Arithmetic::Add => a.wrapping_add(b),
                    Arithmetic::Subtract => a.wrapping_sub(b),
                    Arithmetic::Multiply => a.wrapping_mul(b),
                })
        }
        Op::ScaledAdd { .. } => ArrayD::from_shape_fn(&shape[..], |index| {
            x[&index].wrapping_add(operands[1][&index].wrapping_mul(operands[2][[index[0]]]))
        }),
        Op::Successor { .. } => x.mapv(|value| value.wrapping_add(1)),
        Op::Square { .. } => x.mapv(|value| value.wrapping_mul(value)),
        Op::RowMaximum { .. } => shaped(
            x.outer_iter()
                .map(|row| row.iter().copied().max().unwrap_or(0))
                .collect(),
        ),
        Op::Reinterpret { .. } => {
            let bytes: Vec<u8> = x
                .iter()
                .flat_map(|value| value.to_le_bytes().into_iter().take(from_bits as usize / 8))
                .collect();
            shaped(
                bytes
                    .chunks(*bits as usize / 8)
                    .map(|word| {
                        word.iter()
                            .rev()
                            .fold(0, |value, &byte| value << 8 | u32::from(byte))
                    })
                    .collect(),
            )
        }
        _ => {
            unreachable!("{op:?} is dealt with by the caller")
        }
    }
}
