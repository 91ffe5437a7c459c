//! The generator's steps that have blocks.

use arbitrary::Result;
use ndarray::ArrayD;

use super::generate::{Generator, MOST_RANK};
use super::{Arithmetic, Block, Op, Repeat, Type};

fn word() -> Type {
    Type {
        bits: 32,
        shape: vec![1],
    }
}

impl<'b> Generator<'_, 'b> {
    fn picks(&mut self, least: usize, most: usize) -> Result<Vec<usize>> {
        (0..self.choices.int_in_range(least..=most)?)
            .map(|_| self.pick())
            .collect()
    }

    fn inner(&mut self, inputs: &[Type]) -> Generator<'_, 'b> {
        Generator::new(self.choices, self.size, inputs.to_vec(), self.depth + 1)
    }

    /// Adds some steps, and ends the block with values of these types.
    fn ending_with(mut self, types: &[Type]) -> Result<Block> {
        self.steps(6)?;
        let outputs = types
            .iter()
            .map(|ty| self.of_type(ty))
            .collect::<Result<_>>()?;
        Ok(Block {
            outputs,
            ..self.block
        })
    }

    /// One number, on the host or on a tile.
    fn number(&mut self, value: usize) -> Result<usize> {
        let tiles = Some(self.tiles(1)?).filter(|tiles| tiles[0] != 0);
        let data = ArrayD::from_elem(&[1][..], value as u32);
        Ok(self.push(Op::Constant { data, tiles }, &[], vec![word()]))
    }

    pub fn repeat(&mut self) -> Result<()> {
        let count = *self.choices.choose(&[2, 3, 1, 4, 0])?;
        let most_elements = self.size.most_elements;
        let stack_of = |slice: &Type| {
            let shape = [&[count], &slice.shape[..]].concat();
            let is_small = shape.len() <= MOST_RANK
                && slice.shape.iter().product::<usize>() * count.max(1) <= most_elements;
            is_small.then_some(Type { shape, ..*slice })
        };
        let scans = usize::from(self.choices.arbitrary::<bool>()?);
        let mut operands = self.picks(1, 3)?;
        let mut inputs = self.types_of(&operands);
        let carried = operands.len();
        for like in self.picks(0, 2 * scans)? {
            let slice = self.block.types[like].clone();
            if let Some(stack) = stack_of(&slice) {
                operands.push(self.of_type(&stack)?);
                inputs.push(slice);
            }
        }
        let sliced = operands.len() - carried;
        let fixed = self.picks(0, 2)?;
        inputs.extend(self.types_of(&fixed));
        operands.extend(fixed);

        let number_rows = self.below(1 + 2 * scans)?;
        let number_tiles = (number_rows > 0)
            .then(|| self.tiles(number_rows))
            .transpose()?;
        let mut inner = self.inner(&inputs);
        if number_tiles.is_some() {
            inner.push(
                Op::PassNumber,
                &[],
                vec![Type {
                    bits: 32,
                    shape: vec![number_rows],
                }],
            );
        }
        let mut body = inner.ending_with(&inputs[..carried])?;
        let mut results = inputs[..carried].to_vec();
        for _ in 0..self.below(1 + 2 * scans)? {
            let value = self.below(body.types.len())?;
            if let Some(stack) = stack_of(&body.types[value]) {
                body.outputs.push(value);
                results.push(stack);
            }
        }
        let reverse = self.choices.arbitrary()?;
        self.push(
            Op::Repeat(Repeat {
                count,
                carried,
                sliced,
                reverse,
                number_tiles,
                body,
            }),
            &operands,
            results,
        );
        Ok(())
    }

    /// The first carried value counts down, so the loop ends.
    pub fn repeat_while(&mut self) -> Result<()> {
        let count = self.below(4)?;
        let mut operands = self.picks(1, 3)?;
        operands.insert(0, self.number(count)?);
        let types = self.types_of(&operands);
        let carried = 1 + self.below(types.len())?;
        let condition = Block {
            outputs: vec![0],
            ..self.inner(&types).ending_with(&[])?
        };

        let mut inner = self.inner(&types);
        let one = inner.number(1)?;
        let in_place = inner.choices.arbitrary()?;
        let tiles = inner.tiles(1)?;
        let fewer = inner.push(
            Op::Binary {
                arithmetic: Arithmetic::Subtract,
                in_place,
                tiles,
            },
            &[0, one],
            vec![word()],
        );
        let mut body = inner.ending_with(&types[1..carried])?;
        body.outputs.insert(0, fewer);
        self.push(
            Op::While { condition, body },
            &operands,
            types[..carried].to_vec(),
        );
        Ok(())
    }

    /// Inside a loop, the index is often its counter.
    pub fn switch(&mut self) -> Result<()> {
        let mut operands = self.picks(1, 3)?;
        let types = self.types_of(&operands);
        let results = types[..=self.below(types.len())?].to_vec();
        let index = match self.below(8)? {
            value @ 0..4 => self.number(value)?,
            _ => self.of_type(&word())?,
        };
        operands.insert(0, index);
        let branches = (0..=self.below(3)?)
            .map(|_| self.inner(&types).ending_with(&results))
            .collect::<Result<_>>()?;
        self.push(Op::Switch { branches }, &operands, results);
        Ok(())
    }
}
