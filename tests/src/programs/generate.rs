//! Turns any bytes into a valid program. It uses few tiles and reuses recent values, so that rows collide.

use arbitrary::{Result, Unstructured};
use ndarray::ArrayD;
use quartile_sim::Device;

use super::{Arithmetic, Block, Generated, Op, Resident, Step, Type};

pub(super) const MOST_RANK: usize = 4;

/// How large a program's values are, and how many tiles they are on.
#[derive(Debug)]
pub struct Size {
    pub(super) device: Device,
    pub(super) most_elements: usize,
    /// The lengths that each axis of an input may have.
    lengths: &'static [&'static [usize]],
    least_rank: usize,
    tiles: usize,
    /// The machine has one route between near tiles, and another between far ones.
    spacing: usize,
}

impl Size {
    /// A few elements on a few tiles, so that rows collide.
    pub const SMALL: Self = Self {
        device: Device::Gc2,
        most_elements: 240,
        lengths: &[[4, 2, 3, 6, 1, 4].as_slice(); 3],
        least_rank: 1,
        tiles: 5,
        spacing: 7,
    };
    /// Enough for threads, and for the paths that the machine keeps for long rows and many tiles.
    pub const LARGE: Self = Self {
        device: Device::Gc200,
        most_elements: 200_000,
        lengths: &[&[48, 96], &[1024, 600]],
        least_rank: 2,
        tiles: 48,
        spacing: 3,
    };
}

/// Elements that differ from each other, and from those of another seed.
pub(super) fn data(ty: &Type, seed: u32) -> ArrayD<u32> {
    let mut random = fastrand::Rng::with_seed(seed.into());
    ArrayD::from_shape_simple_fn(&ty.shape[..], || (random.u32(..) >> (32 - ty.bits)) | 1)
}

pub(super) fn program(choices: &mut Unstructured, size: &'static Size) -> Result<Generated> {
    let reads_clock = choices.arbitrary()?;
    let poison = choices.arbitrary()?;
    let inputs = (0..choices.int_in_range(1..=3)?)
        .map(|_| fresh_type(choices, size))
        .collect::<Result<_>>()?;
    let mut generator = Generator::new(choices, size, inputs, 0);
    generator.steps(24)?;
    let residents = generator.residents()?;
    let kept = generator.pick()?;
    let mut outputs = (0..generator.choices.int_in_range(1..=5)?)
        .map(|_| generator.pick())
        .collect::<Result<Vec<_>>>()?;
    outputs.sort_unstable();
    outputs.dedup();
    // Threads start when they are first wanted, so it is the last vertex that can tell whether they did.
    let tiles = generator.tiles(generator.block.types[0].shape[0])?;
    generator.push(Op::Successor { tiles }, &[0], generator.types_of(&[0]));
    let main = Block {
        outputs,
        ..generator.block
    };
    Ok(Generated {
        main,
        residents,
        kept,
        reads_clock,
        poison,
    })
}

fn fresh_type(choices: &mut Unstructured, size: &Size) -> Result<Type> {
    let rank = choices.int_in_range(size.least_rank..=size.lengths.len())?;
    let shape = size.lengths[..rank]
        .iter()
        .map(|lengths| choices.choose(lengths).copied())
        .collect::<Result<_>>()?;
    Ok(Type { bits: 32, shape })
}

pub(super) struct Generator<'a, 'b> {
    pub choices: &'a mut Unstructured<'b>,
    pub size: &'static Size,
    pub block: Block,
    pub depth: usize,
}

impl<'a, 'b> Generator<'a, 'b> {
    pub fn new(
        choices: &'a mut Unstructured<'b>,
        size: &'static Size,
        types: Vec<Type>,
        depth: usize,
    ) -> Self {
        let block = Block {
            inputs: types.len(),
            types,
            ..Block::default()
        };
        Self {
            choices,
            size,
            block,
            depth,
        }
    }

    pub fn below(&mut self, limit: usize) -> Result<usize> {
        self.choices.int_in_range(0..=limit - 1)
    }

    fn residents(&mut self) -> Result<Vec<Resident>> {
        let mut residents = Vec::new();
        for input in 0..self.block.inputs {
            let ty = self.block.types[input].clone();
            let becomes = match self.below(8)? {
                0..=4 => continue,
                5 => None,
                _ => Some(self.of_type(&ty)?),
            };
            residents.push(Resident {
                input,
                tiles: self.tiles(ty.shape[0])?,
                becomes,
            });
        }
        Ok(residents)
    }

    pub fn pick(&mut self) -> Result<usize> {
        let count = self.block.types.len();
        let reach = if self.choices.arbitrary()? {
            count
        } else {
            count.min(3)
        };
        Ok(count - 1 - self.below(reach)?)
    }

    /// Usually the same list for the same length, so that operands are often in place already. A list that is
    /// apart from all of those lets steps change places.
    pub fn tiles(&mut self, rows: usize) -> Result<Vec<i32>> {
        let Size { tiles, spacing, .. } = *self.size;
        let style = self.below(10)?;
        let mut random = fastrand::Rng::with_seed(self.choices.arbitrary::<u8>()?.into());
        let tile = |row| match style {
            5 => (row + 1) % tiles,
            6 => row / 2 % tiles,
            7 => random.usize(..tiles),
            8 | 9 => tiles + (row + style) % 2,
            _ => row % tiles,
        };
        Ok((0..rows)
            .map(tile)
            .map(|tile| (spacing * tile) as i32)
            .collect())
    }

    pub fn push(&mut self, op: Op, operands: &[usize], types: Vec<Type>) -> usize {
        let first = self.block.types.len();
        self.block.steps.push(Step {
            op,
            operands: operands.to_vec(),
            results: (first..first + types.len()).collect(),
        });
        self.block.types.extend(types);
        first
    }

    fn view(&mut self, op: Op, x: usize, shape: Vec<usize>) -> usize {
        self.push(
            op,
            &[x],
            vec![Type {
                shape,
                ..self.block.types[x]
            }],
        )
    }

    /// Some value of this type: one that exists, or one made from another by views and a cast.
    pub fn of_type(&mut self, ty: &Type) -> Result<usize> {
        let matching: Vec<_> = (0..self.block.types.len())
            .rev()
            .filter(|&value| self.block.types[value] == *ty)
            .collect();
        if !matching.is_empty() && self.below(8)? < 7 {
            return self.choices.choose(&matching).copied();
        }
        let mut x = self.pick()?;
        let wanted = ty.shape.iter().product::<usize>();
        let held: usize = self.block.types[x].shape.iter().product();
        if held == 0 {
            return Ok(self.push(
                Op::Constant {
                    data: data(ty, 9),
                    tiles: None,
                },
                &[],
                vec![ty.clone()],
            ));
        }
        x = self.view(Op::Reshape, x, vec![held]);
        let copies = wanted.div_ceil(held).max(1);
        x = self.view(Op::Broadcast { axes: vec![1] }, x, vec![copies, held]);
        x = self.view(Op::Reshape, x, vec![copies * held]);
        let start = self.below(copies * held - wanted + 1)?;
        x = self.view(
            Op::Slice {
                ranges: vec![[start, start + wanted, 1]],
            },
            x,
            vec![wanted],
        );
        x = self.view(Op::Reshape, x, ty.shape.clone());
        Ok(if self.block.types[x].bits == ty.bits {
            x
        } else {
            self.push(Op::Cast, &[x], vec![ty.clone()])
        })
    }

    pub fn steps(&mut self, most: usize) -> Result<()> {
        (0..=self.below(most)?).try_for_each(|_| self.step())
    }

    fn step(&mut self) -> Result<()> {
        let x = self.pick()?;
        let ty = self.block.types[x].clone();
        match self.below(32)? {
            0..=11 => self.vertex(x, ty),
            12..=17 => self.placement(x, ty),
            18..=20 if self.depth < 3 => self.repeat(),
            21 if self.depth < 3 => self.repeat_while(),
            22 if self.depth < 3 => self.switch(),
            23 => self.host(),
            _ => self.rearrangement(x, ty),
        }
    }

    fn vertex(&mut self, mut x: usize, mut ty: Type) -> Result<()> {
        let rows = ty.shape[0];
        let tiles = self.tiles(ty.shape[0])?;
        let kind = self.below(11)?;
        if kind == 9 {
            let row_bits = ty.shape[1..].iter().product::<usize>() * ty.bits as usize;
            let bits = Some(8 << self.below(3)?)
                .filter(|&bits| row_bits.is_multiple_of(bits as usize) && row_bits <= 512)
                .unwrap_or(ty.bits);
            self.push(
                Op::Reinterpret { tiles },
                &[x],
                vec![Type {
                    bits,
                    shape: vec![rows, row_bits / bits as usize],
                }],
            );
            return Ok(());
        }
        if ty.bits != 32 {
            ty.bits = 32;
            x = self.push(Op::Cast, &[x], vec![ty.clone()]);
        }
        let per_row = Type {
            bits: 32,
            shape: vec![rows],
        };
        let (op, operands, result) = match kind {
            6 => (
                Op::ScaledAdd { tiles },
                vec![x, self.of_type(&ty)?, self.of_type(&per_row)?],
                ty,
            ),
            7 => (Op::Square { tiles }, vec![x], ty),
            10 => (Op::Successor { tiles }, vec![x], ty),
            8 => (Op::RowMaximum { tiles }, vec![x], per_row),
            _ => {
                let arithmetic =
                    [Arithmetic::Add, Arithmetic::Subtract, Arithmetic::Multiply][kind / 2];
                (
                    Op::Binary {
                        arithmetic,
                        in_place: kind % 2 == 0,
                        tiles,
                    },
                    vec![x, self.of_type(&ty)?],
                    ty,
                )
            }
        };
        self.push(op, &operands, vec![result]);
        Ok(())
    }

    fn placement(&mut self, x: usize, ty: Type) -> Result<()> {
        let rows = ty.shape[0];
        let count = 1 + self.below(4)?;
        let elements = ty.shape.iter().product::<usize>();
        let row_elements = ty.shape[1..].iter().product::<usize>();
        match self.below(6)? {
            1 if elements * count <= self.size.most_elements && ty.shape.len() < MOST_RANK => {
                let op = Op::Put {
                    tiles: self.tiles(count)?,
                    replicated: true,
                };
                self.view(op, x, [&[count], &ty.shape[..]].concat());
            }
            2 | 3 if rows > 0 => {
                let count = if count * row_elements <= self.size.most_elements
                    && self.choices.arbitrary()?
                {
                    count
                } else {
                    rows
                };
                let indices = (0..count)
                    .map(|_| self.below(rows))
                    .collect::<Result<_>>()?;
                let previous = if self.below(4)? == 3 {
                    vec![-1; rows]
                } else {
                    self.tiles(rows)?
                };
                let op = Op::Gather {
                    indices,
                    previous,
                    tiles: self.tiles(count)?,
                };
                self.view(op, x, [&[count], &ty.shape[1..]].concat());
            }
            4 => {
                let other = self.of_type(&ty)?;
                let tiles = vec![self.tiles(rows)?, self.tiles(rows)?];
                self.push(Op::Barrier { tiles }, &[x, other], vec![ty.clone(), ty]);
            }
            5 => {
                let tiles = if self.choices.arbitrary()? {
                    Some(self.tiles(rows)?)
                } else {
                    None
                };
                self.push(
                    Op::Constant {
                        data: data(&ty, count as u32),
                        tiles,
                    },
                    &[],
                    vec![ty],
                );
            }
            _ => {
                let op = Op::Put {
                    tiles: self.tiles(rows)?,
                    replicated: false,
                };
                self.view(op, x, ty.shape);
            }
        }
        Ok(())
    }

    fn rearrangement(&mut self, x: usize, ty: Type) -> Result<()> {
        let rank = ty.shape.len();
        let elements = ty.shape.iter().product::<usize>();
        let axis = self.below(rank)?;
        let mut shape = ty.shape.clone();
        match self.below(6)? {
            0 => {
                let mut ranges: Vec<_> = shape.iter().map(|&length| [0, length, 1]).collect();
                let start = self.below(shape[axis].max(1))?;
                let limit = shape[axis]
                    - self.below((shape[axis] - start).max(1) + usize::from(start == 5))?;
                let step = 1 + self.below(3)?;
                (ranges[axis], shape[axis]) =
                    ([start, limit, step], (limit - start).div_ceil(step));
                self.view(Op::Slice { ranges }, x, shape);
            }
            1 if elements > 0 => {
                let rows = *self.choices.choose(
                    &(1..=elements.min(24))
                        .filter(|rows| elements % rows == 0)
                        .collect::<Vec<_>>(),
                )?;
                self.view(Op::Reshape, x, vec![rows, elements / rows]);
            }
            2 if 2 * elements <= self.size.most_elements && shape[axis] < 50 => {
                let other = self.of_type(&ty)?;
                shape[axis] *= 2;
                self.push(
                    Op::Concatenate { axis },
                    &[x, other],
                    vec![Type { shape, ..ty }],
                );
            }
            3 if 3 * elements <= self.size.most_elements && rank < MOST_RANK => {
                let new_axis = self.below(rank + 1)?;
                shape.insert(new_axis, 3);
                self.view(
                    Op::Broadcast {
                        axes: (0..=rank).filter(|&axis| axis != new_axis).collect(),
                    },
                    x,
                    shape,
                );
            }
            4 => {
                let bits = 8 << self.below(3)?;
                self.push(Op::Cast, &[x], vec![Type { bits, shape }]);
            }
            _ => {
                let mut permutation: Vec<_> = (0..rank).collect();
                permutation.swap(axis, self.below(rank)?);
                permutation.rotate_left(self.below(rank)?);
                let shape = permutation.iter().map(|&axis| shape[axis]).collect();
                self.view(Op::Transpose { permutation }, x, shape);
            }
        }
        Ok(())
    }

    fn host(&mut self) -> Result<()> {
        let operands = (0..=self.below(2)?)
            .map(|_| self.pick())
            .collect::<Result<Vec<_>>>()?;
        self.push(Op::Host, &operands, self.types_of(&operands));
        Ok(())
    }

    pub fn types_of(&self, values: &[usize]) -> Vec<Type> {
        values
            .iter()
            .map(|&value| self.block.types[value].clone())
            .collect()
    }
}
