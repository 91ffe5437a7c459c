//! Gathers and scatters within a tile: `popops::MultiSlice` and the `MultiUpdate` vertices.

use super::prelude::*;
use crate::{In, TileState};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "popops::MultiSlice",
        about: || "subT[k] = baseT[offsets[k]]".into(),
        bind: bind_slice,
    },
    Family {
        name: "popops::MultiUpdate",
        about: || "baseT[offsets[k]] = subT[k]".into(),
        bind: bind_update,
    },
    Family {
        name: "popops::MultiUpdateOp",
        about: || "The same, combining with MUL, MAX or MIN".into(),
        bind: bind_combine,
    },
    Family {
        name: "popops::ScaledMultiUpdateOp",
        about: || "baseT[offsets[k]] += scale * subT[k]".into(),
        bind: bind_add,
    },
];

/// What a scatter does with the element that is already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ScatterOp {
    /// Replaces it; the last of equal indices wins.
    Replace,
    /// Adds to it.
    Add,
    /// Multiplies it.
    Mul,
    /// Keeps the larger.
    Max,
    /// Keeps the smaller.
    Min,
}

fn index_count(indices: &TensorType) -> Checked<usize> {
    match indices.shape[..] {
        [count, 1] => Ok(count),
        _ => Err(VertexError::new(format!(
            "the indices must be uint32[K, 1] on each tile, not {indices}"
        ))),
    }
}

fn with_extent(
    equation: Equation,
    elements: usize,
    worker_share: usize,
    region: usize,
) -> Checked<Equation> {
    let equation = equation
        .int("baseOffset", 0)
        .int("numBaseElements", attribute(elements)?);
    Ok(equation
        .int("maxElementsPerWorker", attribute(worker_share)?)
        .int("regionSize", attribute(region)?))
}

#[doc(hidden)]
pub fn gather_equation(base: TensorType, indices: TensorType) -> Checked<Equation> {
    require!(
        !base.shape.is_empty(),
        "a gather needs at least one axis on each tile"
    );
    let equation =
        Equation::new(format!("popops::MultiSlice<{}>", c_name(base.dtype))).label("gather");
    let equation = with_extent(
        equation,
        base.elements(),
        base.elements(),
        base.row().elements(),
    )?;
    let rows = base.row().stacked(index_count(&indices)?);
    Ok(equation
        .int("splitSingleRegion", 0)
        .input("baseT", base)
        .input("offsets", indices)
        .output("subT", rows))
}

#[doc(hidden)]
pub fn scatter_equation(
    op: ScatterOp,
    base: TensorType,
    indices: TensorType,
    updates: TensorType,
) -> Checked<Equation> {
    require!(
        base.shape.len() == 1,
        "a scatter needs a vector on each tile, not {base}"
    );
    index_count(&indices)?;
    let (dtype, name) = (base.dtype, c_name(base.dtype));
    let combining =
        |op: &str| format!("popops::MultiUpdateOp<{name},false,popops::Operation::{op}>");
    let (vertex, label) = match op {
        ScatterOp::Replace => (format!("popops::MultiUpdate<{name}>"), "scatter"),
        ScatterOp::Add => (
            format!("popops::ScaledMultiUpdateOp<{name},{name},false,popops::Operation::ADD>"),
            "scatter-add",
        ),
        ScatterOp::Mul => (combining("MUL"), "scatter-mul"),
        ScatterOp::Max => (combining("MAX"), "scatter-max"),
        ScatterOp::Min => (combining("MIN"), "scatter-min"),
    };
    let equation = with_extent(
        Equation::new(vertex).label(label),
        base.elements(),
        per_worker(base.elements()),
        1,
    )?;
    let equation = equation
        .int("indicesAreSorted", 0)
        .in_out("baseT", base)
        .input("offsets", indices)
        .input("subT", updates);
    match op {
        ScatterOp::Replace => Ok(equation.int("splitSingleRegion", 0)),
        ScatterOp::Add => for_type!(combinable(dtype)?, T in [f32, i32, u32] => {
            Ok(equation.constant("scale", &[], &[T::ONE]).scalar("scale"))
        }),
        _ => Ok(equation),
    }
}

/// Which row of `baseT` each offset names.
#[derive(Clone, Copy)]
struct Indexing {
    offsets: In<u32>,
    first: u32,
    rows: usize,
    region: usize,
    worker_share: usize,
}

impl Indexing {
    fn bind(signature: &mut Signature, base_elements: usize) -> Checked<Self> {
        let region = signature.short_count("regionSize")?;
        require!(
            region > 0 && base_elements.is_multiple_of(region),
            "attribute `regionSize` is {region}, which does not divide the {base_elements} elements of `baseT`"
        );
        Ok(Self {
            offsets: signature.input("offsets", None)?,
            first: signature.int("baseOffset")?.cast_unsigned(),
            // TessellateIPU gives a gather's elements here and not its rows, so the field is the real bound.
            rows: signature
                .count("numBaseElements")?
                .min(base_elements / region),
            region,
            worker_share: signature.count("maxElementsPerWorker")?,
        })
    }

    fn moved_elements(self) -> usize {
        self.offsets.len().saturating_mul(self.region)
    }

    /// Calls `visit` with the start of each row in `baseT` and in `subT`, and counts the rows out of range.
    #[inline(always)]
    fn for_each(self, offsets: &[u32], tile: &mut TileState, mut visit: impl FnMut(usize, usize)) {
        for (k, offset) in offsets.iter().enumerate() {
            match offset.wrapping_sub(self.first) as usize {
                row if row < self.rows => visit(row * self.region, k * self.region),
                _ => tile.skipped_rows += 1,
            }
        }
    }

    /// The vendor's worst case, in which one worker handles every index.
    fn copying_cycles(self, setup: usize, dtype: DataType) -> usize {
        let (slots, width) = if dtype.size() == Some(1) {
            (3, 4)
        } else {
            (2, 2)
        };
        LAUNCH + SLOT * (setup + self.offsets.len() * (19 + slots * self.region.div_ceil(width)))
    }

    fn combining_cycles(self, setup: usize) -> usize {
        LAUNCH + SLOT * (setup + self.offsets.len() * (8 + 3 * self.region))
    }
}

fn bind_slice(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype] = signature.template()?;
    let dtype = parse_type(dtype)?;
    signature.fixed("splitSingleRegion", 0)?;
    for_type!(dtype, T in [f32, f16, i32, u32, Bool, i8, u8] => {
        let base = signature.input::<T>("baseT", None)?;
        let indexing = Indexing::bind(signature, base.len())?;
        let (count, reach) = (indexing.offsets.len(), WORKERS * indexing.worker_share);
        require!(count <= reach, "`maxElementsPerWorker` lets the vertex handle only the first {reach} of {count} offsets");
        let rows = signature.output::<T>("subT", indexing.moved_elements())?;
        let kernel = Kernel::new(move |fields| {
            let (base, rows, region) = (fields.read(base)?, fields.write(rows)?, indexing.region);
            indexing.for_each(fields.read(indexing.offsets)?, fields.tile, |from, to| match region {
                1 => rows[to] = base[from],
                _ => rows[to..][..region].copy_from_slice(&base[from..][..region]),
            });
            Ok(())
        });
        Ok(kernel.with_cost(vendor(indexing.copying_cycles(30, dtype))))
    })
}

/// A scatter that sets each element to `combine(old, new, scale)`.
fn scatter<T: Element>(
    signature: &mut Signature,
    scale: Option<In<T>>,
    combine: impl Fn(T, T, T) -> T + Send + Sync + 'static,
) -> Checked<(Kernel, Indexing)> {
    signature.fixed("indicesAreSorted", 0)?;
    let base = signature.in_out::<T>("baseT", None)?;
    let indexing = Indexing::bind(signature, base.len())?;
    let (rows, reach) = (indexing.rows, WORKERS * indexing.worker_share);
    require!(
        rows <= reach,
        "`maxElementsPerWorker` lets the vertex update only the first {reach} of {rows} rows"
    );
    let updates = signature.input::<T>("subT", indexing.moved_elements())?;
    let kernel = Kernel::new(move |fields| {
        let (base, updates) = (fields.write(base)?, fields.read(updates)?);
        let scale = scale.map_or(Ok(T::zeroed()), |scale| Ok(fields.read(scale)?[0]))?;
        indexing.for_each(fields.read(indexing.offsets)?, fields.tile, |to, from| {
            for (old, &new) in base[to..][..indexing.region]
                .iter_mut()
                .zip(&updates[from..])
            {
                *old = combine(*old, new, scale);
            }
        });
        Ok(())
    });
    Ok((kernel, indexing))
}

fn bind_update(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype] = signature.template()?;
    let dtype = parse_type(dtype)?;
    signature.fixed("splitSingleRegion", 0)?;
    let (kernel, indexing) = for_type!(dtype, T in [f32, f16, i32, u32, Bool, i8, u8] => scatter::<T>(signature, None, |_, new, _| new))?;
    Ok(kernel.with_cost(vendor(indexing.copying_cycles(29, dtype))))
}

fn combinable(dtype: DataType) -> Checked<DataType> {
    require!(
        dtype != DataType::Float16,
        "the float16 variant rounds `regionSize` 1 down to 0, and so would do nothing"
    );
    Ok(dtype)
}

fn bind_combine(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype, subword_writes, op] = signature.template()?;
    require!(
        subword_writes == "false",
        "the variant with subword writes is not modelled"
    );
    signature.align(&["baseT", "subT"]);
    let (kernel, indexing) = for_type!(combinable(parse_type(dtype)?)?, T in [f32, i32, u32] => {
        match named(op, "popops::Operation::", &["MUL", "MAX", "MIN"], |name| name)? {
            "MUL" => scatter::<T>(signature, None, |old, new, _| old.times(new).tidy()),
            "MAX" => scatter::<T>(signature, None, |old, new, _| old.larger(new)),
            _ => scatter::<T>(signature, None, |old, new, _| old.smaller(new)),
        }
    })?;
    Ok(kernel.with_cost(vendor(indexing.combining_cycles(32))))
}

fn bind_add(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype, scale_type, subword_writes, op] = signature.template()?;
    require!(
        dtype == scale_type && subword_writes == "false",
        "mixed types and subword writes are not modelled"
    );
    named(op, "popops::Operation::", &["ADD"], |name| name)?;
    signature.align(&["baseT", "subT"]);
    let (kernel, indexing) = for_type!(combinable(parse_type(dtype)?)?, T in [f32, i32, u32] => {
        let scale = signature.input::<T>("scale", 1)?;
        scatter(signature, Some(scale), |old, new, scale| old.plus(scale.times(new)).tidy())
    })?;
    Ok(kernel.with_cost(vendor(indexing.combining_cycles(38))))
}
