//! What a node does, and the types of its results.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Fused, Ring, View, Windowed};
use crate::compiler::shapes::with_length;
use crate::error::ensure;
use crate::program::{self, Annotation, Passes, Tiles};
use crate::vertex::builtin::arrays::fold::Reducer;
use crate::vertex::builtin::arrays::sort::Key;
use crate::vertex::builtin::panels::Form;
use crate::{DataType, Error, HostTensor, Result, TensorType};

/// No operand or result is empty, but for those of views, steps and nodes with regions.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Constant(Constant),
    View(View),
    Map(Arc<Fused>),
    /// The `int32` numbers from 0.
    Iota {
        length: usize,
    },
    Reverse {
        axes: Vec<usize>,
    },
    /// The running result along one axis of a matrix.
    Running {
        reducer: Reducer,
        axis: usize,
    },
    Product(Product),
    Windowed(Arc<Windowed>),
    /// Of a table `[layers, rows, columns]`, the rows that `int32` indices name: one vector for all layers, or
    /// one for each. They must be in range.
    Take,
    /// Such a table with updates in those rows, which replace them or are folded in. Rows out of range are passed over.
    Scatter(Option<Reducer>),
    /// Of `uint32` records `[words, rows, length]`, the first `kept` of each row in order. No two have equal keys.
    Sort {
        keys: Vec<Key>,
        kept: usize,
    },
    /// Its operand, on tiles. No pass looks through it.
    Placed,
    /// Its operand, under a name that the user will ask for.
    Named(Arc<str>),
    /// Its first operand, which is one side of a product. The others are that as it would be rounded, and the
    /// `float32` that each of those is then to be multiplied by. Only the evaluator takes it.
    Probe(Probe),
    /// All chips must come to it, so it stays in its order.
    Ring(Arc<Ring>),
    Step(Step),
    /// Its operands are those carried and then those sliced.
    Repeat(Repeat),
    /// Its operands are those carried.
    While {
        passes: Passes,
    },
    /// Its operand is the index.
    Switch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constant(pub Arc<HostTensor<'static>>);

/// `left·rightᵀ` on the matrix unit, for `[batch, rows, depth]` and `[batch, columns, depth]`. The fp8 unit also
/// takes a byte of metadata for each. Any other takes an fp8 `right` with its `int32` scale, and each tile decodes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    pub form: Form,
    pub result: DataType,
    /// The only tiles that it may use.
    pub tiles: Option<Tiles>,
    /// For the report's warnings.
    pub note: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Probe {
    /// The number that the product was given to be observed by.
    pub product: usize,
    pub side: usize,
    pub is_weight: bool,
}

/// A step of a tile program, which the user or the placer chose. It stays as it is, and in its order.
#[derive(Clone, Debug)]
pub struct Step {
    pub op: Arc<program::Op>,
    pub annotation: Option<Arc<Annotation>>,
}

/// The body's inputs are the carried values, the slices and any pass number. Its outputs are those carried and then
/// those to stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Repeat {
    pub count: u64,
    pub carried: usize,
    pub reverse: bool,
    /// The tiles that are given the number of the pass.
    pub number_tiles: Option<Tiles>,
}

impl Hash for Constant {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Weights are large, and differ from their first bytes on.
        const HASHED_BYTES: usize = 4096;
        let bytes = self.0.bytes();
        (
            self.0.tensor_type(),
            &bytes[..bytes.len().min(HASHED_BYTES)],
        )
            .hash(state);
    }
}

impl PartialEq for Step {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.op, &other.op)
    }
}

impl Eq for Step {}

impl Hash for Step {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.op).hash(state);
    }
}

impl Op {
    /// Whether it has one result, which is all that it is for and depends on its operands alone. Such a node may be
    /// shared, moved or dropped.
    pub fn is_pure(&self) -> bool {
        !matches!(
            self,
            Self::Named(_)
                | Self::Probe(_)
                | Self::Ring(_)
                | Self::Step(_)
                | Self::Repeat(_)
                | Self::While { .. }
                | Self::Switch
        )
    }

    /// Whether it is work on tiles that the placer chooses.
    pub fn needs_placing(&self) -> bool {
        match self {
            Self::Constant(_) | Self::View(_) => false,
            Self::Ring(_) => true,
            _ => self.is_pure(),
        }
    }

    /// For an operation that has no regions.
    pub fn result_types(&self, operands: &[&TensorType]) -> Result<Vec<TensorType>> {
        let ty = match (self, operands) {
            (Self::View(view), _) => return view.step().result_types(operands),
            (Self::Step(step), _) => return step.op.result_types(operands),
            (Self::Constant(constant), []) => constant.0.tensor_type().clone(),
            (Self::Map(fused), _) => fused.result_type(operands)?,
            (Self::Iota { length }, []) => TensorType::new(DataType::Int32, &[*length]),
            (Self::Reverse { .. } | Self::Running { .. } | Self::Placed | Self::Named(_), &[x]) => {
                x.clone()
            }
            (Self::Probe(_), &[x, _, _]) => x.clone(),
            (Self::Product(product), [left, right, ..]) => product.result_type(left, right)?,
            (Self::Windowed(windowed), [_, ..]) => windowed.result_type(operands)?,
            (&Self::Sort { kept, .. }, [records]) if records.shape.len() == 3 => {
                records.with_shape(&with_length(&records.shape, 2, kept))
            }
            (Self::Ring(ring), [x]) => ring.result_type(x),
            (Self::Take, [table, indices]) => taken_type(table, indices)?,
            (Self::Scatter(_), &[table, indices, updates]) => {
                ensure!(
                    *updates == taken_type(table, indices)?,
                    "{updates} are not rows of {table}"
                );
                table.clone()
            }
            _ => {
                return Err(Error::invalid(format!(
                    "`{self}` does not take {} operands",
                    operands.len()
                )));
            }
        };
        Ok(vec![ty])
    }
}

impl Product {
    fn result_type(&self, left: &TensorType, right: &TensorType) -> Result<TensorType> {
        match (left.shape(), right.shape()) {
            (&[batch, rows, depth], &[right_batch, columns, right_depth])
                if (batch, depth) == (right_batch, right_depth) =>
            {
                Ok(TensorType::new(self.result, &[batch, rows, columns]))
            }
            _ => Err(Error::invalid(format!("cannot multiply {left} by {right}"))),
        }
    }
}

fn taken_type(table: &TensorType, indices: &TensorType) -> Result<TensorType> {
    match (table.shape(), indices.shape(), indices.dtype) {
        (&[layers, _, columns], &[ref lists @ .., count], DataType::Int32)
            if lists.is_empty() || lists == [layers] =>
        {
            Ok(table.with_shape(&[layers, count, columns]))
        }
        _ => Err(Error::invalid(format!(
            "{indices} cannot name rows of {table}"
        ))),
    }
}
