//! Programs that are made from some of another's steps.

use std::sync::Arc;

use super::{Block, Program, Resident, ValueId};

/// An input of such a program.
#[derive(Clone)]
pub(crate) struct PartInput {
    pub id: ValueId,
    pub resident: Option<Resident>,
    pub is_streamed: bool,
}

impl Program {
    pub(crate) fn part_inputs(&self) -> Vec<PartInput> {
        let input = |(index, &id): (usize, &ValueId)| PartInput {
            id,
            resident: self
                .residents
                .iter()
                .find(|resident| resident.input == index)
                .cloned(),
            is_streamed: self.streamed.contains(&index),
        };
        self.main.inputs.iter().enumerate().map(input).collect()
    }

    /// One with the same values, but other inputs, steps and outputs. The inputs are in the order of their ids.
    pub(crate) fn part(
        &self,
        inputs: &[PartInput],
        steps: Vec<super::Step>,
        mut outputs: Vec<ValueId>,
    ) -> Self {
        let renumbered = |(input, own): (usize, &PartInput)| {
            Some(Resident {
                input,
                ..own.resident.clone()?
            })
        };
        let residents: Arc<[_]> = inputs.iter().enumerate().filter_map(renumbered).collect();
        let output_count = outputs.len();
        outputs.extend(residents.iter().filter_map(|resident| resident.next));
        Self {
            main: Arc::new(Block {
                inputs: inputs.iter().map(|input| input.id).collect(),
                steps,
                outputs,
            }),
            output_count,
            residents,
            streamed: (0..inputs.len())
                .filter(|&index| inputs[index].is_streamed)
                .collect(),
            ..self.clone()
        }
    }
}
