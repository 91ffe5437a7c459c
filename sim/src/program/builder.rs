//! The only way to make a [`Program`]: one checked step at a time.

use std::sync::Arc;

use super::{Block, Label, Op, Program, Step, StepId, Value, ValueId, check, position};
use crate::error::ensure;
use crate::{Error, Result, TensorType, limits};

pub(super) fn check_steps(count: usize) -> Result<()> {
    ensure!(
        count <= limits::STEPS,
        "the program passes the limit of {} steps",
        limits::STEPS
    );
    Ok(())
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Builder {
    pub values: Vec<Value>,
    labels: Vec<Label>,
    main: Block,
    /// The bodies being built, outermost first, each with the id that its step will have.
    loops: Vec<(StepId, Block)>,
}

impl Builder {
    /// The number of loops that are open.
    pub fn depth(&self) -> usize {
        self.loops.len()
    }

    pub fn inputs(&self) -> &[ValueId] {
        &self.main.inputs
    }

    fn block(&mut self, depth: usize) -> &mut Block {
        depth
            .checked_sub(1)
            .map_or(&mut self.main, |index| &mut self.loops[index].1)
    }

    /// Where the next step will be.
    pub fn position(&self) -> String {
        let (parent, block) = self
            .loops
            .last()
            .map_or((None, &self.main), |(id, block)| (Some(*id), block));
        position(&self.labels, parent, block.steps.len())
    }

    /// Adds an input to the program, at depth 0, or to an open loop's body.
    pub fn input(&mut self, depth: usize, name: String, ty: TensorType) -> Result<ValueId> {
        ty.check()
            .map_err(|error| error.within(format!("`{name}`")))?;
        let id = self.values.len();
        self.values.push(Value { name, ty });
        self.block(depth).inputs.push(id);
        Ok(id)
    }

    fn label(&mut self) -> Result<StepId> {
        check_steps(self.labels.len() + 1)?;
        let (parent, index) = (
            self.loops.last().map(|(id, _)| *id),
            self.block(self.depth()).steps.len(),
        );
        self.labels.push(Label {
            parent,
            index,
            op: None,
            result: None,
        });
        Ok(self.labels.len() - 1)
    }

    /// Adds a step, whose results have no names yet. A step that is refused changes nothing.
    pub fn push(&mut self, op: Arc<Op>, inputs: Vec<ValueId>) -> Result<Vec<ValueId>> {
        let types = self.result_types(&op, &inputs)?;
        let id = self.label()?;
        Ok(self.append(
            Step {
                id,
                op,
                inputs,
                outputs: Vec::new(),
            },
            types,
        ))
    }

    fn result_types(&self, op: &Op, inputs: &[ValueId]) -> Result<Vec<TensorType>> {
        let operands: Vec<_> = inputs.iter().map(|&id| &self.values[id]).collect();
        let types = check::result_types(op, &operands, &self.values)?;
        types.iter().try_for_each(TensorType::check)?;
        Ok(types)
    }

    fn append(&mut self, step: Step, types: Vec<TensorType>) -> Vec<ValueId> {
        let outputs: Vec<_> = (self.values.len()..).take(types.len()).collect();
        self.values.extend(types.into_iter().map(|ty| Value {
            name: String::new(),
            ty,
        }));
        let label = &mut self.labels[step.id];
        (label.op, label.result) = (Some(step.op.clone()), outputs.first().copied());
        self.block(self.depth()).steps.push(Step {
            outputs: outputs.clone(),
            ..step
        });
        outputs
    }

    /// Opens a loop's body, and returns the id that its step will have.
    pub fn begin_loop(&mut self) -> Result<StepId> {
        ensure!(
            self.depth() < limits::LOOP_DEPTH,
            "`repeat` nests more than {} deep",
            limits::LOOP_DEPTH
        );
        let id = self.label()?;
        self.loops.push((id, Block::default()));
        Ok(id)
    }

    /// Closes the innermost loop, or drops it if it is refused.
    pub fn end_loop(
        &mut self,
        count: u64,
        inputs: Vec<ValueId>,
        results: Vec<ValueId>,
    ) -> Result<Vec<ValueId>> {
        let (id, body) = self
            .loops
            .pop()
            .ok_or_else(|| Error::invalid("no loop is open"))?;
        let op = Arc::new(Op::Repeat {
            count,
            body: Block {
                outputs: results,
                ..body
            },
        });
        let types = self.result_types(&op, &inputs)?;
        Ok(self.append(
            Step {
                id,
                op,
                inputs,
                outputs: Vec::new(),
            },
            types,
        ))
    }

    pub fn abandon_loop(&mut self) {
        self.loops.pop();
    }

    pub fn finish(self, outputs: Vec<ValueId>) -> Program {
        let main = Arc::new(Block {
            outputs,
            ..self.main
        });
        Program {
            values: self.values.into(),
            labels: self.labels.into(),
            main,
            is_bare: false,
        }
    }
}
