//! A generated program as the simulator's.

use quartile_sim::array::ArrayOp;
use quartile_sim::half::f16;
use quartile_sim::vertex::BinaryOp;
use quartile_sim::{DataType, HostTensor, ProgramBuilder, Result, Scan, TensorType, ValueId};

use super::{Block, Numbers, Op, Program};

pub fn tensor(numbers: &Numbers, dtype: DataType) -> Result<HostTensor<'static>> {
    Ok(match dtype {
        DataType::Float32 => HostTensor::new(numbers.mapv(|number| number as f32))?.into_owned(),
        DataType::Float16 => {
            HostTensor::new(numbers.mapv(|number| f16::from_f32(number as f32)))?.into_owned()
        }
        DataType::Int32 => HostTensor::new(numbers.mapv(|number| number as i32))?.into_owned(),
        DataType::Int8 => HostTensor::new(numbers.mapv(|number| number as i8))?.into_owned(),
        _ => HostTensor::new(numbers.mapv(|number| number != 0))?.into_owned(),
    })
}

struct Recorder {
    builder: ProgramBuilder,
    inputs: Vec<ValueId>,
}

/// Its inputs are `in0`, `in1` and so on, and its outputs `out0` and so on.
pub fn program(program: &Program) -> Result<quartile_sim::Program> {
    let mut recorder = Recorder {
        builder: ProgramBuilder::default(),
        inputs: Vec::new(),
    };
    for (index, input) in program.inputs.iter().enumerate() {
        let (name, ty) = (
            format!("in{index}"),
            TensorType::new(input.dtype, input.numbers.shape()),
        );
        let builder = &mut recorder.builder;
        recorder.inputs.push(if input.is_resident {
            builder.resident_array(&name, ty)?
        } else {
            builder.input(&name, ty)?
        });
    }
    let mut results = recorder.block(&program.main, Vec::new())?;
    let Recorder {
        mut builder,
        inputs,
    } = recorder;
    for (&input, next) in program
        .updated
        .iter()
        .zip(results.split_off(results.len() - program.updated.len()))
    {
        builder.update(inputs[input], next)?;
    }
    for (index, result) in results.iter_mut().enumerate() {
        let shape = builder.tensor_type(*result)?.shape().to_vec();
        *result = builder.reshape(*result, &shape)?;
        builder.rename(*result, &format!("out{index}"))?;
    }
    Ok(builder.finish(&results)?)
}

impl Recorder {
    fn block(&mut self, block: &Block, mut values: Vec<ValueId>) -> Result<Vec<ValueId>> {
        for step in &block.steps {
            let operands: Vec<_> = step.operands.iter().map(|&index| values[index]).collect();
            let results = self.step(&step.op, &operands, &values)?;
            values.extend(results);
        }
        Ok(block.outputs.iter().map(|&index| values[index]).collect())
    }

    fn step(&mut self, op: &Op, operands: &[ValueId], values: &[ValueId]) -> Result<Vec<ValueId>> {
        let builder = &mut self.builder;
        let own_shape = |builder: &ProgramBuilder| {
            builder
                .tensor_type(operands[0])
                .map(|ty| ty.shape().to_vec())
        };
        let result = match op {
            Op::Input(index) => self.inputs[*index],
            Op::Constant(numbers, dtype) => builder.constant(tensor(numbers, *dtype)?)?,
            Op::Array(op) => builder.array(op.clone(), operands)?,
            Op::Windowed(windowed) => builder.array(windowed.array_op(), operands)?,
            Op::Slice(ranges) => {
                let [start, limit, strides] = [0, 1, 2]
                    .map(|part| ranges.iter().map(|range| range[part]).collect::<Vec<_>>());
                builder.slice(operands[0], &start, &limit, &strides)?
            }
            Op::Reshape(shape) => builder.reshape(operands[0], shape)?,
            Op::Transpose(permutation) => builder.transpose(operands[0], permutation)?,
            Op::Concatenate(axis) => builder.concatenate(operands, *axis)?,
            Op::Broadcast(shape) => {
                builder.broadcast(operands[0], shape, &Vec::from_iter(1..shape.len()))?
            }
            Op::Put(first) => {
                builder.put_sharded(operands[0], *first..first + own_shape(builder)?[0])?
            }
            Op::Scan {
                count,
                carried,
                reverse,
                body,
            } => {
                let (carried, stacks) = operands.split_at(*carried);
                let pass = builder.begin_scan(
                    &Scan::new(*count as u64, carried.to_vec())
                        .slicing(stacks.to_vec())
                        .reversed(*reverse),
                )?;
                let results = self.block(body, [values, &pass.carried, &pass.slices].concat())?;
                return Ok(self.builder.end_repeat(&results)?);
            }
            Op::While(body) => {
                let counter = builder.begin_while(operands)?[0];
                let zero = builder.constant(HostTensor::new(0)?)?;
                let goes_on =
                    builder.array(ArrayOp::Binary { op: BinaryOp::Gt }, &[counter, zero])?;
                let carried = builder.begin_while_body(goes_on)?;
                let results = self.block(body, [values, &carried].concat())?;
                return Ok(self.builder.end_while(&results, 1)?);
            }
            Op::Switch(branches) => {
                builder.begin_switch(operands[0])?;
                let mut results = self.block(&branches[0], values.into())?;
                for branch in &branches[1..] {
                    self.builder.next_branch(&results)?;
                    results = self.block(branch, values.into())?;
                }
                return Ok(self.builder.end_switch(&results)?);
            }
        };
        Ok(vec![result])
    }
}
