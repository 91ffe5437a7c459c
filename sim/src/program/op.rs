//! The operations that a step can be.

use std::sync::Arc;

use quartile_core::DataType;
use quartile_core::fp8::Overflow;
use quartile_core::wire::IoType;

use super::{ArrayOp, Block, Link, Passes, ValueId};
use crate::vertex::{Bound, Equation, HostFunction, Registry};
use crate::{Device, Error, HostTensor, Result, TensorType};

/// One tile for each row or instance. Tiles may repeat.
pub(crate) type Tiles = Arc<[u16]>;

/// Checks that each tile exists on at least one device.
pub(crate) fn tile_list<T: Copy + TryInto<u16> + std::fmt::Display>(
    tiles: impl IntoIterator<Item = T>,
) -> Result<Tiles> {
    let most = Device::most_tiles();
    let check = |tile: T| {
        let known = tile
            .try_into()
            .ok()
            .filter(|&tile| usize::from(tile) < most);
        known.ok_or_else(|| {
            Error::invalid(format!(
                "tile {tile} does not exist: no device has tiles outside 0..={}",
                most - 1
            ))
        })
    };
    Ok(tiles
        .into_iter()
        .map(check)
        .collect::<Result<Vec<_>>>()?
        .into())
}

#[derive(Debug)]
pub(crate) enum Op {
    Put {
        tiles: Tiles,
        replicated: bool,
    },
    /// `previous_tiles` are −1 where a copy is forced.
    Gather {
        indices: Vec<i32>,
        previous_tiles: Vec<i32>,
        tiles: Tiles,
    },
    Barrier {
        operand_tiles: Vec<Tiles>,
        vertex: String,
    },
    TileConstant {
        data: HostTensor<'static>,
        tiles: Tiles,
        replicated: bool,
    },
    Map(Map),
    Constant(Arc<HostTensor<'static>>),
    Slice {
        start: Vec<usize>,
        limit: Vec<usize>,
        strides: Vec<usize>,
    },
    Reshape {
        shape: Vec<usize>,
    },
    Transpose {
        permutation: Vec<usize>,
    },
    Concatenate {
        axis: usize,
    },
    Broadcast {
        shape: Vec<usize>,
        axes: Vec<usize>,
    },
    Bitcast {
        dtype: DataType,
    },
    Cast {
        dtype: DataType,
    },
    ToFp8 {
        dtype: DataType,
        overflow: Overflow,
    },
    FromFp8 {
        dtype: DataType,
    },
    Host(HostStep),
    Link(Link),
    /// Of a table `[layers, rows, columns]` in streaming memory, the rows that `int32` indices name in each layer.
    StreamRows,
    Repeat(Repeat),
    /// The blocks are the condition and the body.
    While {
        blocks: [Block; 2],
        passes: Passes,
    },
    /// The first operand is the index, and the branches get the rest.
    Switch {
        branches: Vec<Block>,
    },
    /// The compiler replaces it before the program is planned or written.
    Array {
        op: ArrayOp,
        result: TensorType,
    },
}

/// A call of a function on the host.
#[derive(Debug)]
pub(crate) struct HostStep {
    pub name: String,
    /// Or why there is none, in which case the step can be planned but not run.
    pub function: Result<HostFunction, String>,
    pub results: Vec<TensorType>,
}

impl HostStep {
    pub fn new(name: &str, results: Vec<TensorType>, registry: &Registry) -> Self {
        Self {
            name: name.into(),
            function: registry.function(name),
            results,
        }
    }
}

/// A loop of a known number of passes. Its operands are those carried, those sliced and then those fixed; its
/// results are those carried and then those stacked.
#[derive(Clone, Debug, Default)]
pub(crate) struct Repeat {
    pub count: u64,
    /// Not zero only for the later part of a loop that a pass has cut in two.
    pub first_pass: u64,
    /// The other loops that a pass has joined to it.
    pub joined: Vec<super::StepId>,
    pub carried: usize,
    /// Operands of which each pass gets one index of axis 0.
    pub sliced: usize,
    /// Whether slices are taken, and results stacked, from the last index to the first.
    pub reverse: bool,
    pub pass_number: Option<PassNumber>,
    pub body: Block,
}

/// A value of a loop's body that is no input of it: the number of the pass, as an `int32` on each of some tiles.
#[derive(Clone, Debug)]
pub(crate) struct PassNumber {
    pub value: ValueId,
    pub tiles: Tiles,
}

impl Repeat {
    pub fn with_body(&self, body: Block) -> Self {
        Self {
            pass_number: self.pass_number.clone(),
            joined: self.joined.clone(),
            body,
            ..*self
        }
    }

    /// Whether it is a whole loop in which nothing depends on the number of the pass.
    pub fn only_carries(&self) -> bool {
        self.first_pass == 0
            && self.sliced == 0
            && self.stacked().is_empty()
            && self.pass_number.is_none()
    }

    /// The range of the sliced operands.
    pub fn slices(&self) -> std::ops::Range<usize> {
        self.carried..self.carried + self.sliced
    }

    /// The outputs of the body that are stacked.
    pub fn stacked(&self) -> &[ValueId] {
        &self.body.outputs[self.carried..]
    }
}

/// An equation that its vertex has accepted, and where it runs.
#[derive(Clone, Debug)]
pub(crate) struct Map {
    pub equation: Arc<Equation>,
    pub bound: Arc<Bound>,
    pub tiles: Tiles,
}

impl Map {
    pub fn new(equation: Equation, tiles: Tiles, registry: &Registry) -> Result<Self> {
        crate::vertex::json::equation::check(&equation)?;
        Ok(Self {
            bound: Arc::new(registry.bind(&equation)?),
            equation: Arc::new(equation),
            tiles,
        })
    }
}

impl Op {
    /// The `op` of each kind of step in a program file.
    pub const NAMES: [&str; 23] = [
        "tile_put_sharded",
        "tile_put_replicated",
        "tile_gather",
        "tile_data_barrier",
        "tile_constant_sharded",
        "tile_constant_replicated",
        "tile_map",
        "constant",
        "slice",
        "reshape",
        "transpose",
        "concatenate",
        "broadcast",
        "cast",
        "pow2scale_cast_to_fp8",
        "pow2scale_cast_from_fp8",
        "repeat",
        "while",
        "switch",
        "host",
        "bitcast",
        "link",
        "stream_rows",
    ];

    pub fn constant(data: HostTensor) -> Self {
        Self::Constant(Arc::new(data.into_owned()))
    }

    /// A barrier on operands as wide as `dtype`, with the vertex that TessellateIPU names for it.
    pub fn barrier(operand_tiles: Vec<Tiles>, dtype: DataType) -> Self {
        let word = match dtype.size() {
            Some(1) => "char",
            Some(2) => "short",
            _ => "int",
        };
        Self::Barrier {
            operand_tiles,
            vertex: format!("TileDataBarrierVertex<unsigned {word}>"),
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Put {
                replicated: false, ..
            } => "tile_put_sharded",
            Self::Put {
                replicated: true, ..
            } => "tile_put_replicated",
            Self::Gather { .. } => "tile_gather",
            Self::Barrier { .. } => "tile_data_barrier",
            Self::TileConstant {
                replicated: false, ..
            } => "tile_constant_sharded",
            Self::TileConstant {
                replicated: true, ..
            } => "tile_constant_replicated",
            Self::Map(_) => "tile_map",
            Self::Constant(_) => "constant",
            Self::Slice { .. } => "slice",
            Self::Reshape { .. } => "reshape",
            Self::Transpose { .. } => "transpose",
            Self::Concatenate { .. } => "concatenate",
            Self::Broadcast { .. } => "broadcast",
            Self::Cast { .. } => "cast",
            Self::ToFp8 { .. } => "pow2scale_cast_to_fp8",
            Self::FromFp8 { .. } => "pow2scale_cast_from_fp8",
            Self::Repeat(_) => "repeat",
            Self::While { .. } => "while",
            Self::Switch { .. } => "switch",
            Self::Host(_) => "host",
            Self::Link(_) => "link",
            Self::StreamRows => "stream_rows",
            Self::Bitcast { .. } => "bitcast",
            Self::Array { op, .. } => op.label(),
        }
    }

    /// The most telling name: an equation's label, or else its vertex.
    pub fn title(&self) -> &str {
        match self {
            Self::Map(Map { equation, .. }) if !equation.label.is_empty() => &equation.label,
            Self::Map(Map { equation, .. }) if !equation.vertex.is_empty() => &equation.vertex,
            Self::Host(host) => &host.name,
            _ => self.name(),
        }
    }

    /// The blocks of a step that has any.
    pub fn blocks(&self) -> &[Block] {
        match self {
            Self::Repeat(repeat) => std::slice::from_ref(&repeat.body),
            Self::While { blocks, .. } => blocks,
            Self::Switch { branches } => branches,
            _ => &[],
        }
    }

    /// How many of its leading operands become its leading results in the same memory.
    pub fn updated_in_place(&self) -> usize {
        let Self::Map(Map { equation, .. }) = self else {
            return 0;
        };
        let in_out = equation
            .inputs
            .iter()
            .take_while(|field| field.io == IoType::InOut);
        if equation.vertex.is_empty() {
            0
        } else {
            in_out.count()
        }
    }

    /// Whether its results come from outside the chip, and so are on no tile until they are put there.
    pub fn arrives(&self) -> bool {
        matches!(self, Self::Host(_) | Self::Link(_) | Self::StreamRows)
    }

    /// Whether it is a loop of no passes.
    pub fn is_skipped(&self) -> bool {
        matches!(self, Self::Repeat(Repeat { count: 0, .. }))
    }

    /// The tile lists that the step names itself.
    pub fn tile_lists(&self) -> &[Tiles] {
        match self {
            Self::Put { tiles, .. }
            | Self::Gather { tiles, .. }
            | Self::TileConstant { tiles, .. }
            | Self::Repeat(Repeat {
                pass_number: Some(PassNumber { tiles, .. }),
                ..
            })
            | Self::Map(Map { tiles, .. }) => std::slice::from_ref(tiles),
            Self::Barrier { operand_tiles, .. } => operand_tiles,
            _ => &[],
        }
    }
}
