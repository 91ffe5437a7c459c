//! The rules that a module keeps between any two passes.

use super::{Module, Node, Op, Region, Value, Values};
use crate::error::ensure;
use crate::{DataType, Error, Result, TensorType};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Undefined,
    InScope,
    OutOfScope,
}

struct Checker<'m> {
    values: &'m Values,
    states: Vec<State>,
}

impl Module {
    /// Checks that each value is defined once, is used only in its scope, and has the type that its node gives.
    pub fn check(&self) -> Result<()> {
        let states = vec![State::Undefined; self.values.count()];
        Checker {
            values: &self.values,
            states,
        }
        .region(&self.main)
    }
}

impl Checker<'_> {
    fn define(&mut self, values: &[Value]) -> Result<()> {
        for value in values {
            let before = std::mem::replace(&mut self.states[value.index()], State::InScope);
            ensure!(before == State::Undefined, "{value} is defined twice");
        }
        Ok(())
    }

    fn require(&self, values: &[Value]) -> Result<()> {
        for value in values {
            ensure!(
                self.states[value.index()] == State::InScope,
                "{value} is used out of its scope"
            );
        }
        Ok(())
    }

    fn region(&mut self, region: &Region) -> Result<()> {
        self.define(&region.inputs)?;
        for node in &region.nodes {
            self.node(node)
                .map_err(|error| error.within(format_args!("{}{}", node.op, node.origin.site)))?;
        }
        self.require(&region.outputs)?;
        let results = region.nodes.iter().flat_map(|node| &node.results);
        for value in region.inputs.iter().chain(results) {
            self.states[value.index()] = State::OutOfScope;
        }
        Ok(())
    }

    fn node(&mut self, node: &Node) -> Result<()> {
        self.require(&node.operands)?;
        for region in &node.regions {
            self.region(region)?;
        }
        self.expect(
            &node.results,
            &result_types(self.values, &node.op, &node.operands, &node.regions)?,
        )?;
        self.define(&node.results)
    }

    fn expect(&self, values: &[Value], types: &[TensorType]) -> Result<()> {
        expect(self.values, values, types)
    }
}

fn expect(table: &Values, values: &[Value], types: &[TensorType]) -> Result<()> {
    ensure!(
        values.len() == types.len(),
        "there are {} values, not {}",
        values.len(),
        types.len()
    );
    for (&value, expected) in values.iter().zip(types) {
        ensure!(
            table.ty(value) == expected,
            "{value} is {}, not {expected}",
            table.ty(value)
        );
    }
    Ok(())
}

/// The types of any node's results.
pub fn result_types(
    table: &Values,
    op: &Op,
    operands: &[Value],
    regions: &[Region],
) -> Result<Vec<TensorType>> {
    let types = |values: &[Value]| -> Vec<_> { table.types(values).into_iter().cloned().collect() };
    match (op, regions) {
        (Op::Repeat(repeat), [body])
            if repeat.carried <= operands.len().min(body.outputs.len()) =>
        {
            let (carried, stacks) = operands.split_at(repeat.carried);
            let (next, to_stack) = body.outputs.split_at(repeat.carried);
            let slices = stacks.iter().map(|&stack| table.ty(stack).row());
            let number = repeat
                .number_tiles
                .iter()
                .map(|tiles| TensorType::new(DataType::Int32, &[tiles.len()]));
            let inputs: Vec<_> = types(carried)
                .into_iter()
                .chain(slices)
                .chain(number)
                .collect();
            expect(table, &body.inputs, &inputs)?;
            expect(table, next, &types(carried))?;
            let stacked = to_stack
                .iter()
                .map(|&slice| table.ty(slice).stacked(repeat.count as usize));
            Ok(types(carried).into_iter().chain(stacked).collect())
        }
        (Op::While { .. }, [condition, body]) if condition.outputs.len() == 1 => {
            let carried = types(operands);
            for values in [&condition.inputs, &body.inputs, &body.outputs] {
                expect(table, values, &carried)?;
            }
            Ok(carried)
        }
        (Op::Switch, [first, ..]) if operands.len() == 1 => {
            let results = types(&first.outputs);
            for branch in regions {
                expect(table, &branch.inputs, &[])?;
                expect(table, &branch.outputs, &results)?;
            }
            Ok(results)
        }
        (_, []) => op.result_types(&table.types(operands)),
        _ => Err(Error::invalid("its regions do not suit it")),
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Origin, Repeat, View};
    use super::*;

    /// A loop that transposes a square twice.
    fn looping() -> Module {
        let mut values = Values::default();
        let [x, carried, next, last] =
            [(); 4].map(|()| values.add(TensorType::new(DataType::Int32, &[2, 2])));
        let region = |input, op, result, regions| Region {
            inputs: vec![input],
            nodes: vec![Node {
                op,
                operands: vec![input],
                results: vec![result],
                regions,
                origin: Origin::default(),
            }],
            outputs: vec![result],
        };
        let body = region(
            carried,
            Op::View(View::Transpose(vec![1, 0])),
            next,
            Vec::new(),
        );
        let repeat = Repeat {
            count: 2,
            carried: 1,
            ..Repeat::default()
        };
        Module {
            values,
            main: region(x, Op::Repeat(repeat), last, vec![body]),
            residents: Vec::new(),
        }
    }

    fn complaint(spoil: impl FnOnce(&mut Region)) -> String {
        let mut module = looping();
        spoil(&mut module.main);
        module.check().unwrap_err().to_string()
    }

    #[test]
    fn a_sound_module_passes_and_prints() {
        let module = looping();
        assert!(module.check().is_ok());
        assert!(
            module
                .to_string()
                .contains("    %2: int32[2, 2] = transpose [1, 0] (%1)\n  } -> (%2)"),
            "{module}"
        );
    }

    #[test]
    fn each_kind_of_mistake_is_found() {
        assert!(
            complaint(|main| main.outputs = vec![Value(2)]).contains("%2 is used out of its scope")
        );
        assert!(
            complaint(|main| main.nodes[0].results = vec![Value(0)])
                .contains("%0 is defined twice")
        );
        let flatten = |main: &mut Region| {
            main.nodes[0].regions[0].nodes[0].op = Op::View(View::Reshape(vec![4]))
        };
        assert!(complaint(flatten).contains("%2 is int32[2, 2], not int32[4]"));
    }
}
