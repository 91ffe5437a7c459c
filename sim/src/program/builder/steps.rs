//! A method for each step that has no blocks.

use std::sync::Arc;

use quartile_core::DataType;
use quartile_core::fp8::{Format, Overflow};

use super::{BuildErrorKind, Built, ProgramBuilder};
use crate::program::{HostStep, Map, Op, Tiles, ValueId, check_tile_constant, tile_list};
use crate::vertex::Equation;
use crate::{HostTensor, TensorType, limits};

impl ProgramBuilder {
    pub(super) fn tiles(
        &self,
        title: &str,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Built<Tiles> {
        tile_list(tiles).map_err(|error| self.refuse(BuildErrorKind::Parameters, title, error))
    }

    fn single(&mut self, op: Op, operands: &[ValueId]) -> Built<ValueId> {
        Ok(self.push(Arc::new(op), operands)?[0])
    }

    /// An array on the host that is part of the program.
    pub fn constant(&mut self, data: HostTensor) -> Built<ValueId> {
        self.single(Op::constant(data), &[])
    }

    /// A constant with row `t` of axis 0 on the `t`th tile.
    pub fn constant_sharded(
        &mut self,
        data: HostTensor,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Built<ValueId> {
        self.tile_constant(data, self.tiles("tile_constant_sharded", tiles)?, false)
    }

    /// A constant with a copy on each tile, along a new axis 0.
    pub fn constant_replicated(
        &mut self,
        data: HostTensor,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Built<ValueId> {
        self.tile_constant(data, self.tiles("tile_constant_replicated", tiles)?, true)
    }

    fn tile_constant(
        &mut self,
        data: HostTensor,
        tiles: Tiles,
        replicated: bool,
    ) -> Built<ValueId> {
        let checked = check_tile_constant(data.tensor_type());
        let op = Op::TileConstant {
            data: data.into_owned(),
            tiles,
            replicated,
        };
        checked.map_err(|error| self.refuse(BuildErrorKind::Parameters, op.name(), error))?;
        self.single(op, &[])
    }

    /// A copy with row `t` of axis 0 on the `t`th tile.
    pub fn put_sharded(
        &mut self,
        x: ValueId,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Built<ValueId> {
        let tiles = self.tiles("tile_put_sharded", tiles)?;
        self.single(
            Op::Put {
                tiles,
                replicated: false,
            },
            &[x],
        )
    }

    /// A whole copy on each tile, along a new axis 0.
    pub fn put_replicated(
        &mut self,
        x: ValueId,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Built<ValueId> {
        let tiles = self.tiles("tile_put_replicated", tiles)?;
        self.single(
            Op::Put {
                tiles,
                replicated: true,
            },
            &[x],
        )
    }

    /// Row `indices[t]` on the `t`th tile. Given `previous_tiles`, the tile of each row of `x`, a row that is
    /// there already is shared and not copied.
    pub fn gather(
        &mut self,
        x: ValueId,
        indices: &[usize],
        previous_tiles: Option<&[usize]>,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Built<ValueId> {
        const TITLE: &str = "tile_gather";
        let rows = self.tensor_type(x)?.shape.first().copied().unwrap_or(0);
        if rows > limits::PLAN_SIZE {
            return Err(self.refuse(
                BuildErrorKind::Limit,
                TITLE,
                format!("`{}` has too many rows", self.name(x)),
            ));
        }
        let previous_tiles = match previous_tiles {
            Some(tiles) => self
                .tiles(TITLE, tiles.iter().copied())?
                .iter()
                .map(|&tile| tile.into())
                .collect(),
            None => vec![-1; rows],
        };
        let narrow = |&index: &usize| {
            i32::try_from(index).map_err(|_| {
                self.refuse(
                    BuildErrorKind::Operands,
                    TITLE,
                    format!("index {index} is out of range"),
                )
            })
        };
        let indices = indices.iter().map(narrow).collect::<Built<_>>()?;
        let tiles = self.tiles(TITLE, tiles)?;
        self.single(
            Op::Gather {
                indices,
                previous_tiles,
                tiles,
            },
            &[x],
        )
    }

    /// These values, once the tiles of all of them are ready. Each comes with the tile of each of its rows.
    pub fn barrier(&mut self, operands: &[(ValueId, &[usize])]) -> Built<Vec<ValueId>> {
        let mut values = Vec::new();
        let mut operand_tiles = Vec::new();
        let mut dtype = DataType::Uint32;
        for &(value, tiles) in operands {
            dtype = self.tensor_type(value)?.dtype;
            values.push(value);
            operand_tiles.push(self.tiles("tile_data_barrier", tiles.iter().copied())?);
        }
        self.push(Arc::new(Op::barrier(operand_tiles, dtype)), &values)
    }

    /// Runs an equation on each of these tiles. A vertex that is not registered can be planned, but not run.
    pub fn tile_map(
        &mut self,
        equation: Equation,
        tiles: impl IntoIterator<Item = usize>,
        operands: &[ValueId],
    ) -> Built<Vec<ValueId>> {
        let tiles = self.tiles("tile_map", tiles)?;
        let map = Map::new(equation, tiles, &self.registry)
            .map_err(|error| self.refuse(BuildErrorKind::Parameters, "tile_map", error))?;
        self.push(Arc::new(Op::Map(map)), operands)
    }

    /// Calls a host function, whose results, of these types, are on the host. One that is not registered can be
    /// planned, but not run.
    pub fn host(
        &mut self,
        function: &str,
        operands: &[ValueId],
        results: &[TensorType],
    ) -> Built<Vec<ValueId>> {
        let step = HostStep::new(function, results.into(), &self.registry);
        self.push(Arc::new(Op::Host(step)), operands)
    }

    /// A view of `start:limit:stride` along each axis.
    pub fn slice(
        &mut self,
        x: ValueId,
        start: &[usize],
        limit: &[usize],
        strides: &[usize],
    ) -> Built<ValueId> {
        self.single(
            Op::Slice {
                start: start.into(),
                limit: limit.into(),
                strides: strides.into(),
            },
            &[x],
        )
    }

    /// A view of the same elements, in C order.
    pub fn reshape(&mut self, x: ValueId, shape: &[usize]) -> Built<ValueId> {
        self.single(
            Op::Reshape {
                shape: shape.into(),
            },
            &[x],
        )
    }

    /// A view whose axis `i` is axis `permutation[i]` of `x`.
    pub fn transpose(&mut self, x: ValueId, permutation: &[usize]) -> Built<ValueId> {
        self.single(
            Op::Transpose {
                permutation: permutation.into(),
            },
            &[x],
        )
    }

    /// A view of the parts, joined along an axis.
    pub fn concatenate(&mut self, parts: &[ValueId], axis: usize) -> Built<ValueId> {
        self.single(Op::Concatenate { axis }, parts)
    }

    /// A view in which axis `i` of `x` becomes axis `axes[i]`, and which repeats along the rest.
    pub fn broadcast(&mut self, x: ValueId, shape: &[usize], axes: &[usize]) -> Built<ValueId> {
        self.single(
            Op::Broadcast {
                shape: shape.into(),
                axes: axes.into(),
            },
            &[x],
        )
    }

    /// A view of the same bits as another type of the same width.
    pub fn bitcast(&mut self, x: ValueId, dtype: DataType) -> Built<ValueId> {
        self.single(Op::Bitcast { dtype }, &[x])
    }

    /// Converts the elements wherever they are.
    pub fn cast(&mut self, x: ValueId, dtype: DataType) -> Built<ValueId> {
        self.single(Op::Cast { dtype }, &[x])
    }

    /// Rounds `x` times 2^`log2_scale`, an `int32` scalar, to fp8.
    pub fn pow2scale_cast_to_fp8(
        &mut self,
        x: ValueId,
        log2_scale: ValueId,
        format: Format,
        overflow: Overflow,
    ) -> Built<ValueId> {
        self.single(
            Op::ToFp8 {
                dtype: format.data_type(),
                overflow,
            },
            &[x, log2_scale],
        )
    }

    /// An fp8 value times 2^`log2_scale`, as `float16` or `float32`.
    pub fn pow2scale_cast_from_fp8(
        &mut self,
        x: ValueId,
        log2_scale: ValueId,
        dtype: DataType,
    ) -> Built<ValueId> {
        self.single(Op::FromFp8 { dtype }, &[x, log2_scale])
    }
}
