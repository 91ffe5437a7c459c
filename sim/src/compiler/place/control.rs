//! The walk through the user's loops and branches.

use super::array::Array;
use super::loops::{Looped, OpenLoop, Passed, Returned};
use super::uses::needs_placing;
use super::walk::Walk;
use crate::compiler::build::RegionKind;
use crate::compiler::ir::{Node, Region, Repeat, Value};
use crate::program::Cause;
use crate::{DataType, Result, TensorType};

impl Walk<'_> {
    /// `inner` is the value that stands for the array in a region.
    fn looped(&self, array: Array, inner: Value, is_hand_placed: bool) -> Looped {
        Looped {
            array,
            is_hand_placed,
            name: self.module.values.name(inner).cloned(),
        }
    }

    fn carried(&self, node: &Node, body: &Region, arrays: Vec<Array>) -> Vec<Looped> {
        let values = body.inputs.iter().zip(&node.results);
        arrays
            .into_iter()
            .zip(values)
            .map(|(array, (&inner, &result))| {
                self.looped(array, inner, self.uses.is_hand_placed(result))
            })
            .collect()
    }

    /// Places the nodes of a body, and returns its outputs.
    fn body(
        &mut self,
        node: &Node,
        body: &Region,
        open: &OpenLoop,
        inputs: Vec<Array>,
    ) -> Result<Vec<Array>> {
        for (passed, &next) in open.carried.iter().zip(&body.outputs) {
            if let Passed::Placed { inner, .. } | Passed::Entered { inner, .. } = passed {
                self.expect(next, inner);
            }
        }
        self.define(&body.inputs, inputs);
        let outputs = self.region(body)?;
        self.placer.b.origin = node.origin.clone();
        Ok(outputs)
    }

    pub fn repeat(
        &mut self,
        node: &Node,
        head: &Repeat,
        mut operands: Vec<Array>,
    ) -> Result<Vec<Array>> {
        let body = &node.regions[0];
        let has_arrays = needs_placing(node);
        let stacks = operands
            .split_off(head.carried)
            .into_iter()
            .zip(&body.inputs[head.carried..]);
        let stacks = stacks.map(|(stack, &slice)| {
            // A stack in streaming memory stays there, and each pass reads its slice.
            let is_hand_placed =
                !has_arrays || stack.is_hand_placed() || self.module.values.is_streamed(slice);
            self.looped(stack, slice, is_hand_placed)
        });
        let (carried, stacks) = (self.carried(node, body, operands), stacks.collect());
        let (mut open, mut inputs) =
            self.placer
                .begin_loop(head.count as usize, carried, stacks)?;
        if let Some(tiles) = &head.number_tiles {
            let number = self
                .placer
                .b
                .input(TensorType::new(DataType::Int32, &[tiles.len()]));
            self.name_like(&body.inputs[inputs.len()..], &[number]);
            open.number = Some(number);
            inputs.push(self.placer.hand_placed_rows(number, tiles)?);
        }
        let mut next = self.body(node, body, &open, inputs)?;
        let to_stack = next
            .split_off(head.carried)
            .into_iter()
            .zip(&node.results[head.carried..]);
        let to_stack = to_stack
            .map(|(slice, &stack)| self.looped(slice, stack, self.uses.is_hand_placed(stack)))
            .collect();
        self.placer.end_repeat(head.clone(), &open, next, to_stack)
    }

    pub fn repeat_while(&mut self, node: &Node, operands: Vec<Array>) -> Result<Vec<Array>> {
        let (condition, body) = (&node.regions[0], &node.regions[1]);
        // The body goes first, as it has more reason to choose the layouts.
        let (open, inputs) =
            self.placer
                .begin_loop(0, self.carried(node, body, operands), Vec::new())?;
        let next = self.body(node, body, &open, inputs)?;
        let closed = self.placer.close_loop(&open, 0, next, Vec::new())?;

        self.placer.b.open(RegionKind::Loop);
        let like_the_body = |(&input, returned)| {
            self.placer
                .input_like(self.placer.b.ty(input).clone(), returned)
        };
        let (inputs, arrays): (Vec<_>, _) = closed
            .body
            .inputs
            .iter()
            .zip(&closed.returned)
            .map(like_the_body)
            .unzip();
        self.define(&condition.inputs, arrays);
        let predicate = self.region(condition)?;
        let predicate = self.as_written(&condition.outputs, &predicate)?;
        let condition = self.placer.b.close(inputs, predicate);
        self.placer.b.origin = node.origin.clone();
        self.placer.end_control(
            node.op.clone(),
            &closed.operands,
            vec![condition, closed.body],
            closed.returned,
        )
    }

    /// The first branch chooses the layouts of the results.
    pub fn switch(&mut self, node: &Node, index: &Array) -> Result<Vec<Array>> {
        let index = self.as_written(&node.operands, std::slice::from_ref(index))?;
        let mut returned = Vec::new();
        let mut branches = Vec::new();
        for branch in &node.regions {
            self.placer.b.open(RegionKind::Branch);
            let results = self.region(branch)?;
            self.placer.b.origin = node.origin.clone();
            for (array, &result) in results.iter().zip(&node.results).skip(returned.len()) {
                returned.push(self.returned(array, result)?);
            }
            let mut outputs = Vec::new();
            for (array, returned) in results.iter().zip(&returned) {
                outputs.push(match returned {
                    Returned::AsItIs => self.placer.as_it_is(array)?,
                    Returned::Placed { layout, .. } => {
                        self.placer.rows(array, layout, Cause::BranchResult)?.rows
                    }
                });
            }
            branches.push(self.placer.b.close(Vec::new(), outputs));
        }
        self.placer
            .end_control(node.op.clone(), &index, branches, returned)
    }

    fn returned(&mut self, array: &Array, result: Value) -> Result<Returned> {
        if self.uses.is_hand_placed(result) || array.ty.elements() == 0 {
            return Ok(Returned::AsItIs);
        }
        Ok(Returned::Placed {
            layout: self.placer.natural_layout(array)?,
            shape: array.shape().into(),
        })
    }
}
