//! Which tiles each value is on, as far as the tile lists alone can tell. A wrong guess makes for a poor order of
//! steps, and never for a wrong result.

use crate::program::{Block, Op, Program, Step, Tiles, ValueId};

/// A longer list is kept only as a set.
const MOST_ROWS: usize = 4096;

#[derive(Clone, Default)]
pub(super) struct Spread {
    /// None for a value on the host.
    pub tiles: Tiles,
    /// Whether there is one for each row of axis 0.
    pub by_row: bool,
}

impl Spread {
    pub fn rows(tiles: &Tiles) -> Self {
        Self {
            tiles: tiles.clone(),
            by_row: true,
        }
    }

    fn scattered(&self) -> Self {
        Self {
            tiles: self.tiles.clone(),
            by_row: false,
        }
    }

    /// Whether a row has to come from another tile, if row `source(t)` is wanted on `tiles[t]`.
    pub fn crosses_to(&self, tiles: &Tiles, source: impl Fn(usize) -> usize) -> bool {
        match self.by_row {
            true => tiles
                .iter()
                .enumerate()
                .any(|(row, tile)| self.tiles.get(source(row)) != Some(tile)),
            false => self.spreads_to(tiles),
        }
    }

    /// Whether anything has to come from another tile, if any of it may be wanted on any of these.
    pub fn spreads_to(&self, tiles: &Tiles) -> bool {
        let Some(first) = self.tiles.first() else {
            return false;
        };
        self.tiles
            .iter()
            .chain(tiles.iter())
            .any(|tile| tile != first)
    }

    /// Whether a vertex on these tiles is sure to need an exchange for it.
    pub fn is_elsewhere_than(&self, tiles: &Tiles) -> bool {
        self.by_row && self.tiles != *tiles
    }
}

/// That of each value, by its id.
pub(super) struct Spreads(Vec<Spread>);

impl std::ops::Index<ValueId> for Spreads {
    type Output = Spread;

    fn index(&self, id: ValueId) -> &Spread {
        &self.0[id.index()]
    }
}

impl Spreads {
    pub fn of(program: &Program) -> Self {
        let mut spreads = Self(vec![Spread::default(); program.value_ids().len()]);
        for resident in program.residents.iter() {
            if let Some(tiles) = &resident.tiles {
                spreads.set(program.main.inputs[resident.input], Spread::rows(tiles));
            }
        }
        spreads.block(program, &program.main);
        spreads
    }

    /// Returns the id of the value that it is for.
    pub fn push(&mut self, spread: Spread) -> ValueId {
        self.0.push(spread);
        ValueId::new(self.0.len() - 1)
    }

    fn set(&mut self, id: ValueId, spread: Spread) {
        self.0[id.index()] = spread;
    }

    fn copy(&mut self, ids: &[ValueId], sources: &[ValueId]) {
        for (&id, &source) in ids.iter().zip(sources) {
            self.set(id, self[source].clone());
        }
    }

    fn block(&mut self, program: &Program, block: &Block) {
        for step in &block.steps {
            match &*step.op {
                Op::Barrier { .. } | Op::Cast { .. } | Op::ToFp8 { .. } | Op::FromFp8 { .. } => {
                    self.copy(&step.outputs, &step.inputs)
                }
                Op::Repeat(_) | Op::While { .. } | Op::Switch { .. } => {
                    self.with_blocks(program, step)
                }
                _ => {
                    let spread = self.of_results(program, step);
                    step.outputs
                        .iter()
                        .for_each(|&id| self.set(id, spread.clone()));
                }
            }
        }
    }

    fn with_blocks(&mut self, program: &Program, step: &Step) {
        for block in step.op.blocks() {
            self.copy(
                &block.inputs,
                &step.inputs[step.inputs.len() - block.inputs.len()..],
            );
            if let Op::Repeat(repeat) = &*step.op {
                for &slice in &block.inputs[repeat.slices()] {
                    self.set(slice, self[slice].scattered());
                }
            }
            self.block(program, block);
            self.copy(&step.outputs, &block.outputs);
        }
        if let Op::Repeat(repeat) = &*step.op {
            for &stack in &step.outputs[repeat.carried..] {
                self.set(stack, self[stack].scattered());
            }
        }
    }

    fn of_results(&self, program: &Program, step: &Step) -> Spread {
        if let [tiles] = step.op.tile_lists() {
            return Spread::rows(tiles);
        }
        let Some(first) = step.inputs.first().map(|&id| &self[id]) else {
            return Spread::default();
        };
        match &*step.op {
            Op::Host(_) | Op::Link(_) | Op::StreamRows => Spread::default(),
            Op::Concatenate { axis } => self.joined(&step.inputs, *axis),
            Op::Slice {
                start,
                limit,
                strides,
            } if first.by_row => match first.tiles.get(start[0]..limit[0]) {
                Some(tiles) if tiles.len() == first.tiles.len() && strides[0] == 1 => first.clone(),
                Some(tiles) => Spread::rows(&tiles.iter().copied().step_by(strides[0]).collect()),
                None => first.scattered(),
            },
            Op::Reshape { .. } | Op::Bitcast { .. }
                if program.ty(step.outputs[0]).shape.first() == Some(&first.tiles.len()) =>
            {
                first.clone()
            }
            _ => first.scattered(),
        }
    }

    fn joined(&self, parts: &[ValueId], axis: usize) -> Spread {
        let mut tiles = Vec::new();
        let mut by_row = axis == 0;
        for part in parts.iter().map(|&id| &self[id]) {
            tiles.extend_from_slice(&part.tiles);
            by_row &= part.by_row && tiles.len() <= MOST_ROWS;
            if !by_row && tiles.len() > 2 * part.tiles.len().max(MOST_ROWS) {
                as_set(&mut tiles);
            }
        }
        if !by_row {
            as_set(&mut tiles);
        }
        Spread {
            tiles: tiles.into(),
            by_row,
        }
    }
}

fn as_set(tiles: &mut Vec<u16>) {
    tiles.sort();
    tiles.dedup();
}
