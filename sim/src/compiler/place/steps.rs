//! Adding steps of a tile program.

use std::sync::Arc;

use super::Placer;
use super::array::Blocks;
use super::chip::Layout;
use super::cut::Cut;
use crate::compiler::ir::{Op, Step, Value};
use crate::host::is_fp8;
use crate::program::{self, Annotation, Cause, Part, Tiles};
use crate::vertex::Equation;
use crate::{DataType, HostTensor, Result, TensorType};

/// An equation cannot hold fp8, so a vertex takes its codes as bytes.
pub fn as_field(dtype: DataType) -> DataType {
    if is_fp8(dtype) {
        DataType::Uint8
    } else {
        dtype
    }
}

impl Placer {
    pub fn step(
        &mut self,
        op: program::Op,
        operands: &[Value],
        annotation: Annotation,
    ) -> Result<Value> {
        Ok(self.step_with_results(op, operands, annotation)?[0])
    }

    fn step_with_results(
        &mut self,
        op: program::Op,
        operands: &[Value],
        annotation: Annotation,
    ) -> Result<Vec<Value>> {
        let annotation = (annotation != Annotation::default()).then(|| Arc::new(annotation));
        self.b.push(
            Op::Step(Step {
                op: Arc::new(op),
                annotation,
            }),
            operands,
            Vec::new(),
        )
    }

    /// Runs a vertex whose one result is of this type.
    pub fn run(
        &mut self,
        equation: Equation,
        tiles: &Tiles,
        operands: &[Value],
        result: DataType,
        annotation: Annotation,
    ) -> Result<Value> {
        Ok(self.run_with_results(equation, tiles, operands, &[result], annotation)?[0])
    }

    pub fn run_with_results(
        &mut self,
        equation: Equation,
        tiles: &Tiles,
        operands: &[Value],
        types: &[DataType],
        annotation: Annotation,
    ) -> Result<Vec<Value>> {
        let mut fields = Vec::new();
        for (&operand, field) in operands.iter().zip(equation.operands()) {
            let operand = self.b.bitcast(operand, as_field(self.b.dtype(operand)))?;
            fields.push(
                self.b
                    .reshape(operand, &field.ty.stacked(tiles.len()).shape)?,
            );
        }
        let map = program::Map::new(equation, tiles.clone(), &self.registry)?;
        let results = self.step_with_results(program::Op::Map(map), &fields, annotation)?;
        let flat = |(rows, &dtype)| {
            let rows = self
                .b
                .reshape(rows, &[tiles.len(), self.b.elements(rows) / tiles.len()])?;
            self.b.bitcast(rows, dtype)
        };
        results.into_iter().zip(types).map(flat).collect()
    }

    /// A constant of 32-bit numbers, equally many on each tile.
    pub fn numbers_on(
        &mut self,
        tiles: &Tiles,
        dtype: DataType,
        numbers: &[usize],
    ) -> Result<Value> {
        let bytes: Vec<_> = numbers
            .iter()
            .flat_map(|&number| (number as u32).to_le_bytes())
            .collect();
        let data = HostTensor::from_bytes(
            TensorType::new(dtype, &[tiles.len(), numbers.len() / tiles.len()]),
            bytes,
        )?;
        self.step(
            program::Op::TileConstant {
                data,
                tiles: tiles.clone(),
                replicated: false,
            },
            &[],
            Annotation::default(),
        )
    }

    /// Gives each tile a copy of the row that `indices` names for it. One that several want is sent once.
    pub fn hand_out(
        &mut self,
        rows: Value,
        indices: &[usize],
        tiles: &Tiles,
        cause: Option<Cause>,
    ) -> Result<Value> {
        let count = self.b.ty(rows).shape[0];
        let tiles = tiles.clone();
        let op = if indices.iter().copied().eq(0..count) {
            program::Op::Put {
                tiles,
                replicated: false,
            }
        } else {
            let indices = indices.iter().map(|&index| index as i32).collect();
            program::Op::Gather {
                indices,
                previous_tiles: vec![-1; count],
                tiles,
            }
        };
        // Only what comes from the host needs no cause. Reports call that a load.
        let load = || Part {
            operation: "load".into(),
            site: self.b.origin.site.clone(),
            terms: 1,
            weight: 1,
        };
        let parts = Vec::from_iter(cause.is_none().then(load));
        self.step(
            op,
            &[rows],
            Annotation {
                cause,
                parts,
                ..Annotation::default()
            },
        )
    }

    /// Copies a value into a layout.
    pub fn put(&mut self, x: Value, layout: &Layout, cause: Option<Cause>) -> Result<Value> {
        let cut = layout.cut.canonical();
        let rows = self.in_rows(x, &cut)?;
        self.hand_out(rows, &distinct_blocks(&cut), &layout.tiles, cause)
    }

    /// Counts new rows as filling their tiles.
    pub fn blocks(&self, rows: Value, layout: &Layout) -> Blocks {
        Blocks {
            rows,
            layout: layout.with_cut(layout.cut.canonical()),
            partials: None,
            are_totals: false,
            peaks: None,
            has_zero_padding: false,
            is_writable: true,
            origin: self.b.origin.clone(),
            _lease: self
                .chip
                .lease(&layout.tiles, self.b.ty(rows).row().bytes()),
        }
    }
}

/// For each block, its number among those that are not copies.
fn distinct_blocks(cut: &Cut) -> Vec<usize> {
    let later = |place: usize| {
        cut.outer[place + 1..]
            .iter()
            .filter(|digit| digit.stride > 0)
            .map(|digit| digit.length)
            .product()
    };
    cut.by_block(|place, digit| if digit.stride > 0 { later(place) } else { 0 })
}
