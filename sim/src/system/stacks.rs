//! Cutting a scan over layers into shorter ones, so that its stacks of weights can be shared among chips.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::TensorType;
use crate::program::{Op, PartInput, Program, Repeat, Step, ValueId};

/// With so many loops for each chip, the shares can be nearly equal.
const LOOPS_EACH: usize = 4;

/// A resident input that is some rows of one that the user gives.
#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub name: String,
    pub whole: String,
    pub first_byte: usize,
}

struct Splitter<'p> {
    program: &'p Program,
    inputs: Vec<PartInput>,
    steps: Vec<Step>,
    added: Vec<(String, TensorType)>,
    pieces: Vec<Piece>,
    /// The inputs that give way to their pieces: those that are resident, not updated, and used just once.
    divisible: FxHashMap<ValueId, PartInput>,
}

pub(super) fn split_loops(program: &Program, chips: usize) -> (Program, Vec<Piece>) {
    let mut uses = FxHashMap::<ValueId, usize>::default();
    for &value in program
        .main
        .steps
        .iter()
        .flat_map(|step| &step.inputs)
        .chain(&program.main.outputs)
    {
        *uses.entry(value).or_default() += 1;
    }
    let inputs = program.part_inputs();
    let is_divisible = |input: &&PartInput| {
        uses.get(&input.id) == Some(&1)
            && input
                .resident
                .as_ref()
                .is_some_and(|resident| resident.tiles.is_none() && resident.next.is_none())
    };
    let divisible = inputs
        .iter()
        .filter(is_divisible)
        .map(|input| (input.id, input.clone()))
        .collect();
    let mut splitter = Splitter {
        program,
        inputs,
        steps: Vec::new(),
        added: Vec::new(),
        pieces: Vec::new(),
        divisible,
    };
    for step in &program.main.steps {
        match &*step.op {
            Op::Repeat(repeat)
                if repeat.pass_number.is_none()
                    && step.inputs[repeat.slices()]
                        .iter()
                        .any(|stack| splitter.divisible.contains_key(stack)) =>
            {
                splitter.split(
                    step,
                    repeat,
                    (LOOPS_EACH * chips).min(repeat.count as usize),
                );
            }
            _ => splitter.steps.push(step.clone()),
        }
    }
    let Splitter {
        inputs,
        steps,
        added,
        pieces,
        ..
    } = splitter;
    (
        program.rewritten(Default::default(), added).part(
            &inputs,
            steps,
            program.output_ids().into(),
        ),
        pieces,
    )
}

impl Splitter<'_> {
    /// A new value like another, but with only some indices of axis 0 if those are given.
    fn like(&mut self, value: ValueId, rows: Option<&Range<usize>>) -> ValueId {
        let (id, ty) = (
            ValueId::new(self.program.value_ids().len() + self.added.len()),
            self.program.ty(value),
        );
        let ty = rows.map_or(ty.clone(), |rows| ty.row().stacked(rows.len()));
        self.added.push((
            format!("{}%part{}", self.program.name(value), id.index()),
            ty,
        ));
        id
    }

    fn push(&mut self, step: &Step, op: Op, inputs: Vec<ValueId>, outputs: Vec<ValueId>) {
        self.steps.push(Step {
            id: step.id,
            op: Arc::new(op),
            inputs,
            outputs,
        });
    }

    fn rows_of(&mut self, step: &Step, stack: ValueId, rows: &Range<usize>) -> ValueId {
        let (id, ty) = (self.like(stack, Some(rows)), self.program.ty(stack));
        if let Some(whole) = self.divisible.get(&stack) {
            self.inputs.retain(|input| input.id != stack);
            self.inputs.push(PartInput {
                id,
                ..whole.clone()
            });
            let name = self.added[self.added.len() - 1].0.clone();
            self.pieces.push(Piece {
                name,
                whole: self.program.name(stack).into(),
                first_byte: rows.start * ty.row().bytes(),
            });
            self.pieces.sort_by_key(|piece| piece.first_byte);
            return id;
        }
        let (mut start, mut limit) = (vec![0; ty.shape.len()], ty.shape.clone());
        (start[0], limit[0]) = (rows.start, rows.end);
        self.push(
            step,
            Op::Slice {
                start,
                limit,
                strides: vec![1; ty.shape.len()],
            },
            vec![stack],
            vec![id],
        );
        id
    }

    fn split(&mut self, step: &Step, repeat: &Repeat, loops: usize) {
        let count = repeat.count as usize;
        let (last_carried, stacked) = step.outputs.split_at(repeat.carried);
        let mut carried = step.inputs[..repeat.carried].to_vec();
        let mut made = vec![Vec::new(); stacked.len()];
        for number in 0..loops {
            let index = if repeat.reverse {
                loops - 1 - number
            } else {
                number
            };
            let rows = index * count / loops..(index + 1) * count / loops;
            let stacks: Vec<_> = step.inputs[repeat.slices()]
                .iter()
                .map(|&stack| self.rows_of(step, stack, &rows))
                .collect();
            let inputs = [&carried, &stacks, &step.inputs[repeat.slices().end..]].concat();
            carried = last_carried
                .iter()
                .map(|&value| {
                    if number + 1 == loops {
                        value
                    } else {
                        self.like(value, None)
                    }
                })
                .collect();
            let mut outputs = carried.clone();
            for (&stack, parts) in stacked.iter().zip(&mut made) {
                outputs.push(self.like(stack, Some(&rows)));
                parts.insert(
                    if repeat.reverse { 0 } else { number },
                    outputs[outputs.len() - 1],
                );
            }
            self.push(
                step,
                Op::Repeat(Repeat {
                    count: rows.len() as u64,
                    ..repeat.clone()
                }),
                inputs,
                outputs,
            );
        }
        for (&stack, parts) in stacked.iter().zip(made) {
            self.push(step, Op::Concatenate { axis: 0 }, parts, vec![stack]);
        }
    }
}
