//! `quartile::Lookup` and `quartile::Update`, on one tile's block of a table that is spread over many.
//!
//! Each tile sees every index, and takes those from its `first` row on. An index of another tile is no mistake here,
//! as it is for `popops::MultiSlice`.

use super::super::prelude::*;
use super::fold::{Reducer, with_reducer};
use super::{for_any_type, vectors};
use crate::{In, Mode};

pub(in super::super) const FAMILIES: &[Family] = &[
    Family {
        name: "quartile::Lookup",
        about: || "out[k] = table[indices[k] - first], or zeros if there is no such row".into(),
        bind: bind_lookup,
    },
    Family {
        name: "quartile::Update",
        about: || "Replaces table[indices[k] - first] by updates[k], or folds that in".into(),
        bind: bind_update,
    },
];

/// One tile's work: its block of the table, and the indices that it sees.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Share {
    pub dtype: DataType,
    /// The block is so many matrices, one after another, and an index names a row of each.
    pub layers: usize,
    pub block: [usize; 2],
    pub indices: usize,
    /// Whether each layer has so many indices of its own.
    pub is_batched: bool,
}

impl Share {
    /// How many indices the tile is given.
    pub fn all_indices(self) -> usize {
        if self.is_batched {
            self.layers * self.indices
        } else {
            self.indices
        }
    }

    fn table(self) -> TensorType {
        TensorType::new(self.dtype, &[self.layers * self.block[0] * self.block[1]])
    }

    fn picked(self) -> TensorType {
        TensorType::new(self.dtype, &[self.layers * self.indices * self.block[1]])
    }

    fn indexing(self, equation: Equation) -> Checked<Equation> {
        let equation = if self.layers > 1 {
            equation.int("layers", attribute(self.layers)?)
        } else {
            equation
        };
        let equation = if self.is_batched {
            equation.int("batched", 1)
        } else {
            equation
        };
        Ok(equation
            .input(
                "indices",
                TensorType::new(DataType::Int32, &[self.all_indices()]),
            )
            .input("first", TensorType::new(DataType::Int32, &[1]))
            .int("columns", attribute(self.block[1])?))
    }

    /// The operands are the table, the indices and the number of the first row.
    pub fn lookup_equation(self) -> Checked<Equation> {
        let equation = Equation::new(format!("quartile::Lookup<{}>", c_name(self.dtype)));
        self.indexing(
            equation
                .label("gather")
                .input("table", self.table())
                .output("out", self.picked()),
        )
    }

    /// The operands are those of a lookup, and then the updates. With no reducer, the last of equal indices wins.
    pub fn update_equation(self, fold: Option<Reducer>) -> Checked<Equation> {
        let name = format!(
            "quartile::Update<{},{}>",
            fold.map_or("replace", Reducer::name),
            c_name(self.dtype)
        );
        let equation = Equation::new(name)
            .label("scatter")
            .in_out("table", self.table());
        Ok(self.indexing(equation)?.input("updates", self.picked()))
    }

    /// The slots are those of `popops::MultiSlice`, and the workers share the indices.
    pub fn lookup_cycles(self) -> usize {
        let each = 19 + 2 * vectors(self.block[1], self.dtype);
        LAUNCH + SLOT * (30 + per_worker(self.layers * self.indices) * each)
    }

    /// Those of `popops::MultiUpdateOp`. Indices may be equal, so every worker takes them all, and part of each row.
    /// Layers that have their own indices can be shared out instead.
    pub fn update_cycles(self) -> usize {
        let mut each_index = self.layers * (8 + 3 * per_worker(self.block[1]));
        if self.is_batched {
            each_index = each_index.min(per_worker(self.layers) * (8 + 3 * self.block[1]));
        }
        LAUNCH + SLOT * (32 + self.indices * each_index)
    }
}

#[derive(Clone, Copy)]
struct Indexing {
    share: Share,
    indices: In<i32>,
    first: In<i32>,
}

impl Indexing {
    fn bind(signature: &mut Signature, dtype: DataType) -> Checked<Self> {
        let columns = signature.count("columns")?;
        let elements: usize = signature.shape("table")?.iter().product();
        let has_layers = signature.int_names().any(|name| name == "layers");
        let layers = if has_layers {
            signature.count("layers")?
        } else {
            1
        };
        require!(
            columns > 0 && elements.is_multiple_of(columns),
            "attribute `columns` is {columns}, which does not divide the {elements} elements of `table`"
        );
        let rows = elements / columns;
        require!(
            layers > 0 && rows.is_multiple_of(layers),
            "attribute `layers` is {layers}, which does not divide the {rows} rows of `table`"
        );
        let indices = signature.input("indices", None)?;
        let is_batched =
            signature.int_names().any(|name| name == "batched") && signature.count("batched")? > 0;
        let lists = if is_batched { layers } else { 1 };
        require!(
            indices.len().is_multiple_of(lists),
            "{lists} layers cannot share {} indices",
            indices.len()
        );
        Ok(Self {
            share: Share {
                dtype,
                layers,
                block: [rows / layers, columns],
                indices: indices.len() / lists,
                is_batched,
            },
            indices,
            first: signature.input("first", 1)?,
        })
    }

    /// For each layer and then each index, where that row starts in the block, if it is there.
    #[inline(always)]
    fn starts(self, indices: &[i32], first: i32) -> impl Iterator<Item = Option<usize>> {
        let [rows, columns] = self.share.block;
        let start = move |layer: usize, index: i32| {
            let row = index.wrapping_sub(first).cast_unsigned() as usize;
            (row < rows).then(|| (layer * rows + row) * columns)
        };
        let Share {
            layers,
            indices: count,
            is_batched,
            ..
        } = self.share;
        let of_layer =
            move |layer: usize| &indices[if is_batched { layer * count } else { 0 }..][..count];
        (0..layers).flat_map(move |layer| {
            of_layer(layer)
                .iter()
                .map(move |&index| start(layer, index))
        })
    }
}

fn bind_lookup(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype] = signature.template()?;
    let dtype = parse_type(dtype)?;
    let indexing = Indexing::bind(signature, dtype)?;
    let columns = indexing.share.block[1];
    let kernel = for_any_type!(dtype, T => {
        let table = signature.input::<T>("table", None)?;
        let out = signature.output::<T>("out", indexing.share.picked().elements())?;
        Ok(Kernel::new(move |fields| {
            let table = fields.read(table)?;
            let first = fields.read(indexing.first)?[0];
            let out = fields.write(out)?;
            bytemuck::fill_zeroes(out);
            for (row, start) in out.chunks_exact_mut(columns).zip(indexing.starts(fields.read(indexing.indices)?, first)) {
                if let Some(start) = start {
                    row.copy_from_slice(&table[start..][..columns]);
                }
            }
            Ok(())
        }))
    })?;
    Ok(kernel
        .writing_everything()
        .with_cost(assumed(indexing.share.lookup_cycles())))
}

fn bind_update(signature: &mut Signature) -> Checked<Kernel> {
    let [fold, dtype] = signature.template()?;
    let dtype = parse_type(dtype)?;
    let indexing = Indexing::bind(signature, dtype)?;
    let kernel = if fold == "replace" {
        for_any_type!(dtype, T => updating::<T>(signature, indexing, |_, new, _| new))
    } else {
        let fold = named(fold, "", Reducer::ALL, Reducer::name)?;
        for_type!(dtype, T in [f32, f16, i32, u32] => with_reducer!(fold, <T as Stored>::Wide, |f, _| folding::<T>(signature, indexing, f)))
    }?;
    Ok(kernel.with_cost(assumed(indexing.share.update_cycles())))
}

fn folding<T: Stored>(
    signature: &mut Signature,
    indexing: Indexing,
    f: impl Fn(T::Wide, T::Wide) -> T::Wide + Send + Sync + 'static,
) -> Checked<Kernel> {
    updating(signature, indexing, move |old: T, new: T, mode| {
        T::narrow(f(old.to_wide(), new.to_wide()), mode)
    })
}

fn updating<T: Element>(
    signature: &mut Signature,
    indexing: Indexing,
    combine: impl Fn(T, T, Mode) -> T + Send + Sync + 'static,
) -> Checked<Kernel> {
    let columns = indexing.share.block[1];
    let table = signature.in_out::<T>("table", None)?;
    let updates = signature.input::<T>("updates", indexing.share.picked().elements())?;
    Ok(Kernel::new(move |fields| {
        let table = fields.write(table)?;
        let first = fields.read(indexing.first)?[0];
        let starts = indexing.starts(fields.read(indexing.indices)?, first);
        for (row, start) in fields.read(updates)?.chunks_exact(columns).zip(starts) {
            let Some(start) = start else {
                continue;
            };
            for (old, &new) in table[start..].iter_mut().zip(row) {
                *old = combine(*old, new, fields.mode);
            }
        }
        Ok(())
    }))
}
