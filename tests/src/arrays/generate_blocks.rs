//! Random loops and branches.

use ndarray::Axis;
use quartile_sim::DataType::Int32;
use quartile_sim::array::ArrayOp;
use quartile_sim::vertex::BinaryOp;

use super::generate::{Generator, Known, SMALL};
use super::{Block, Numbers, Op};

impl Generator<'_> {
    /// A block with these inputs and a few operations, and what is known of the outputs that `finish` then chooses.
    fn block(
        &mut self,
        inputs: Vec<(Numbers, Known)>,
        finish: impl FnOnce(&mut Self) -> Vec<usize>,
    ) -> (Block, Vec<Known>) {
        let (outer_steps, outer_values) = (std::mem::take(&mut self.steps), self.known.len());
        for (numbers, known) in inputs {
            self.numbers.push(numbers);
            self.known.push(known);
        }
        self.depth += 1;
        let count = self.below(4);
        self.operations(count);
        let outputs = finish(self);
        self.depth -= 1;
        let known = outputs
            .iter()
            .map(|&output| self.known[output].clone())
            .collect();
        self.numbers.truncate(outer_values);
        self.known.truncate(outer_values);
        (
            Block {
                steps: std::mem::replace(&mut self.steps, outer_steps),
                outputs,
            },
            known,
        )
    }

    fn as_carried(&self, x: usize) -> (Numbers, Known) {
        (
            self.numbers[x].clone(),
            Known {
                bound: SMALL,
                ..self.known[x]
            },
        )
    }

    fn next_values(&mut self, carried: &[usize]) -> Vec<usize> {
        carried
            .iter()
            .map(|&x| self.like(&self.shape_of(x), self.known[x].dtype))
            .collect()
    }

    fn some_with(&mut self, x: usize) -> Vec<usize> {
        let other = self.any();
        let count = 1 + self.below(2);
        [other, x][2 - count..]
            .iter()
            .map(|&x| self.small(x))
            .collect()
    }

    pub fn scan(&mut self, x: usize) -> usize {
        let stack = self.any();
        let length = self
            .shape_of(stack)
            .first()
            .copied()
            .filter(|length| (1..=8).contains(length));
        let count = length.unwrap_or_else(|| 1 + self.below(3));
        let mut operands = self.some_with(x);
        let carried = operands.clone();
        let mut inputs: Vec<_> = carried.iter().map(|&x| self.as_carried(x)).collect();
        if length.is_some() {
            operands.push(stack);
            inputs.push((
                self.numbers[stack].index_axis(Axis(0), 0).to_owned(),
                self.known[stack].clone(),
            ));
        }
        let (body, mut results) = self.block(inputs, |g| {
            let to_stack = g.any();
            let mut outputs = g.next_values(&carried);
            outputs.extend(
                (count * g.numbers[to_stack].len() <= g.size.most_elements).then_some(to_stack),
            );
            outputs
        });
        results
            .iter_mut()
            .for_each(|known| known.bound = known.bound.max(SMALL));
        let reverse = self.below(2) == 0;
        self.add(
            Op::Scan {
                count,
                carried: carried.len(),
                reverse,
                body,
            },
            &operands,
            &results,
        )
    }

    /// A `while` or a `switch`.
    pub fn choice(&mut self, x: usize) -> usize {
        let number = self.like(&[], Int32);
        let values = self.some_with(x);
        let results = |g: &Self, values: &[usize]| -> Vec<_> {
            values.iter().map(|&x| g.as_carried(x).1).collect()
        };
        if self.below(2) == 0 {
            let branches = (0..2 + self.below(2))
                .map(|_| self.block(Vec::new(), |g| g.next_values(&values)).0)
                .collect();
            return self.add(Op::Switch(branches), &[number], &results(self, &values));
        }
        let operands = [&[number], &values[..]].concat();
        let counter = self.known.len();
        let (body, _) = self.block(
            operands.iter().map(|&x| self.as_carried(x)).collect(),
            |g| {
                let next = g.next_values(&values);
                let one = g.number(1, Int32);
                let fewer = g.array(
                    ArrayOp::Binary { op: BinaryOp::Sub },
                    &[counter, one],
                    Int32,
                    SMALL,
                );
                [vec![fewer], next].concat()
            },
        );
        self.add(Op::While(body), &operands, &results(self, &operands))
    }
}
