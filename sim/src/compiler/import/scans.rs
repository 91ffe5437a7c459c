//! Importing a `repeat`.
//!
//! A tile that has part of one slice of a stack must have that part of them all. So a long loop over small slices,
//! whose stacks would pile up on a few tiles, becomes a loop of loops over large ones.

use super::Importer;
use crate::compiler::build::RegionKind;
use crate::compiler::ir::{self, Op, Value};
use crate::program::{self, Block, Repeat, Step};
use crate::vertex::BinaryOp;
use crate::vertex::builtin::map::ElementOp;
use crate::{DataType, Result, TensorType};

/// With more passes, the smallest blocks of a stack would fill a tenth of a tile.
const MOST_PASSES: u64 = 4096;
const INNER_PASSES: usize = 1024;

/// The operands of some passes of a loop.
struct Passes {
    count: usize,
    carried: Vec<Value>,
    stacks: Vec<Value>,
    /// The number of the first, in the type of a pass number, if that is not 0.
    first: Option<Value>,
}

struct Scan<'s> {
    step: &'s Step,
    repeat: &'s Repeat,
    fixed: &'s [Value],
}

fn has_only_arrays(block: &Block) -> bool {
    let is_placed_by_hand =
        |op: &program::Op| !op.tile_lists().is_empty() && op.blocks().is_empty();
    block
        .steps
        .iter()
        .all(|step| !is_placed_by_hand(&step.op) && step.op.blocks().iter().all(has_only_arrays))
}

impl Importer<'_> {
    pub(super) fn repeat(
        &mut self,
        step: &Step,
        repeat: &Repeat,
        operands: &[Value],
    ) -> Result<Vec<Value>> {
        let (carried, stacks) = (
            operands[..repeat.carried].to_vec(),
            operands[repeat.slices()].to_vec(),
        );
        if repeat.count == 0 {
            let types = step.outputs[repeat.carried..]
                .iter()
                .map(|&stack| self.program.ty(stack));
            let empty_stacks = types.map(|ty| self.b.zeros(ty.dtype, &ty.shape));
            return carried.into_iter().map(Ok).chain(empty_stacks).collect();
        }
        let scan = Scan {
            step,
            repeat,
            fixed: &operands[repeat.slices().end..],
        };
        let passes = Passes {
            count: repeat.count as usize,
            carried,
            stacks,
            first: None,
        };
        let mut slices = repeat.body.inputs[repeat.slices()]
            .iter()
            .chain(repeat.stacked());
        let has_small_slices =
            slices.any(|&slice| self.program.ty(slice).elements() < INNER_PASSES);
        if repeat.count > MOST_PASSES && has_small_slices && has_only_arrays(&repeat.body) {
            return self.nested(&scan, passes);
        }
        self.plain(&scan, passes)
    }

    fn plain(&mut self, scan: &Scan, passes: Passes) -> Result<Vec<Value>> {
        let Repeat {
            body, pass_number, ..
        } = scan.repeat;
        self.b.open(RegionKind::Loop);
        let mut inputs = self.new_inputs(&body.inputs[..scan.repeat.slices().end]);
        self.mark_slices(&inputs[scan.repeat.carried..], &passes.stacks);
        let given = [&inputs, scan.fixed].concat();
        if let Some(number) = pass_number {
            let own = self.new_inputs(&[number.value])[0];
            let whole = passes.first.map_or(Ok(own), |first| {
                self.b
                    .apply(ElementOp::Binary(BinaryOp::Add), &[own, first])
            })?;
            self.define(&[number.value], &[whole])?;
            inputs.push(own);
        }
        let outputs = self.block(body, &given)?;
        self.end_scan(scan, passes, inputs, outputs)
    }

    fn mark_slices(&mut self, slices: &[Value], stacks: &[Value]) {
        for (&slice, &stack) in slices.iter().zip(stacks) {
            if self.b.is_steady(stack) {
                self.b.mark_steady(slice);
            }
            if self.b.values.is_streamed(stack) {
                self.b.values.mark_streamed(slice);
            }
        }
    }

    fn end_scan(
        &mut self,
        scan: &Scan,
        passes: Passes,
        inputs: Vec<Value>,
        outputs: Vec<Value>,
    ) -> Result<Vec<Value>> {
        let body = self.b.close(inputs, outputs);
        let head = ir::Repeat {
            count: passes.count as u64,
            carried: passes.carried.len(),
            reverse: scan.repeat.reverse,
            number_tiles: scan
                .repeat
                .pass_number
                .as_ref()
                .map(|number| number.tiles.clone()),
        };
        self.begin(scan.step);
        self.b.push(
            Op::Repeat(head),
            &[passes.carried, passes.stacks].concat(),
            vec![body],
        )
    }

    /// A loop of inner loops, and then one for the passes that are left.
    fn nested(
        &mut self,
        scan: &Scan,
        Passes {
            count,
            carried,
            stacks,
            ..
        }: Passes,
    ) -> Result<Vec<Value>> {
        let (rounds, left) = (count / INNER_PASSES, count % INNER_PASSES);
        let (in_rounds, in_rest) = if scan.repeat.reverse {
            (left..count, 0..left)
        } else {
            (0..count - left, count - left..count)
        };
        let mut by_round = Vec::new();
        for &stack in &stacks {
            let part = self.b.part(stack, 0, in_rounds.clone())?;
            by_round.push(self.b.reshape(
                part,
                &[&[rounds, INNER_PASSES], &self.b.shape(stack)[1..]].concat(),
            )?);
        }
        let mut results = self.rounds(
            scan,
            Passes {
                count: rounds,
                carried,
                stacks: by_round,
                first: None,
            },
        )?;
        let mut made = results.split_off(scan.repeat.carried);
        for stack in &mut made {
            *stack = self.b.reshape(
                *stack,
                &[&[count - left], &self.b.shape(*stack)[2..]].concat(),
            )?;
        }
        if left > 0 {
            let stacks = stacks
                .iter()
                .map(|&stack| self.b.part(stack, 0, in_rest.clone()))
                .collect::<Result<_>>()?;
            let first = scan
                .repeat
                .pass_number
                .as_ref()
                .map(|_| self.b.full(DataType::Int32, &[], (count - left) as f64))
                .transpose()?;
            results = self.plain(
                scan,
                Passes {
                    count: left,
                    carried: results,
                    stacks,
                    first,
                },
            )?;
            for (stack, rest) in made.iter_mut().zip(results.split_off(scan.repeat.carried)) {
                *stack = self.b.concatenate(
                    &if scan.repeat.reverse {
                        [rest, *stack]
                    } else {
                        [*stack, rest]
                    },
                    0,
                )?;
            }
        }
        Ok([results, made].concat())
    }

    fn rounds(&mut self, scan: &Scan, rounds: Passes) -> Result<Vec<Value>> {
        self.b.open(RegionKind::Loop);
        let carried: Vec<_> = rounds
            .carried
            .iter()
            .map(|&value| self.b.input(self.b.ty(value).clone()))
            .collect();
        let stacks: Vec<_> = rounds
            .stacks
            .iter()
            .map(|&stack| self.b.input(self.b.ty(stack).row()))
            .collect();
        self.mark_slices(&stacks, &rounds.stacks);
        let mut inputs = [&carried[..], &stacks].concat();
        let mut first = None;
        if let Some(number) = &scan.repeat.pass_number {
            let round = self
                .b
                .input(TensorType::new(DataType::Int32, &[number.tiles.len()]));
            let passes = self.b.full(DataType::Int32, &[], INNER_PASSES as f64)?;
            first = Some(
                self.b
                    .apply(ElementOp::Binary(BinaryOp::Mul), &[round, passes])?,
            );
            inputs.push(round);
        }
        let outputs = self.plain(
            scan,
            Passes {
                count: INNER_PASSES,
                carried,
                stacks,
                first,
            },
        )?;
        self.end_scan(scan, rounds, inputs, outputs)
    }
}
