//! The vertices of Jacobi's eigenvalue method.
//!
//! A column here is a header of two words and then its entries. The first word holds the column's index as
//! the bits of a `u32`, and the second is padding.

use std::cell::Cell;

use super::prelude::*;
use super::rotation::{self, rotate, rotate_rows};
use super::workers::{Offsets, with_offsets};
use crate::{Fields, In, Out};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "JacobiSymSchur2",
        about: || "The rotation that clears one off-diagonal entry".into(),
        bind: bind_schur,
    },
    Family {
        name: "JacobiUpdateFirstStep",
        about: || "Finds that rotation and applies it to two columns".into(),
        bind: bind_first,
    },
    Family {
        name: "JacobiUpdateSecondStep",
        about: || "Applies every other pair's rotation to two columns".into(),
        bind: bind_second,
    },
    Family {
        name: "JacobiUpdateEigenvectors",
        about: || "Rotates two columns of the eigenvectors".into(),
        bind: bind_vectors,
    },
];

#[doc(hidden)]
pub const HEADER: usize = 2;

/// Slots to find a rotation: two roots of 5 and two divisions of 3, 14 other float operations, and the loads of three
/// entries and stores of two results.
const SCHUR_SLOTS: usize = 2 * 5 + 2 * 3 + 14 + 3 + 2;
/// Slots to load the pointers and the two indices.
const SCHUR_ENTRY_SLOTS: usize = 5;
/// Slots to work out and store the four entries where the two columns cross.
const CROSSING_SLOTS: usize = 18;
/// Slots to read, order and copy the two headers.
const HEADER_SLOTS: usize = 12;

fn start(vertex: &str, label: &str) -> Equation {
    Equation::new(vertex)
        .label(label)
        .source_file("tile_jacobi_vertex.cpp")
        .perf_estimate(200)
}

fn pair(dtype: DataType) -> TensorType {
    TensorType::new(dtype, &[2])
}

fn entries(column: &TensorType) -> usize {
    column.elements().saturating_sub(HEADER)
}

#[doc(hidden)]
pub fn schur_equation(pq: TensorType, p: TensorType, q: TensorType) -> Equation {
    let equation = start("JacobiSymSchur2", "jacobi_sym_schur2")
        .input("pq", pq)
        .input("pcol", p)
        .input("qcol", q);
    equation.output("cs", pair(DataType::Float32))
}

fn with_columns(equation: Equation, [p, q]: [TensorType; 2], names: [&str; 4]) -> Equation {
    equation
        .input(names[0], p.clone())
        .input(names[1], q.clone())
        .output(names[2], p)
        .output(names[3], q)
}

const MATRIX_FIELDS: [&str; 4] = ["pcol", "qcol", "pcol_updated", "qcol_updated"];
const VECTOR_FIELDS: [&str; 4] = ["vpcol", "vqcol", "vpcol_out", "vqcol_out"];

#[doc(hidden)]
pub fn first_equation(columns: [TensorType; 2]) -> Checked<Equation> {
    let equation = start("JacobiUpdateFirstStep", "jacobi_update_first_step");
    let equation = equation
        .output("rotset_sorted", pair(DataType::Uint32))
        .output("cs", pair(DataType::Float32));
    let size = entries(&columns[0]);
    with_offsets(with_columns(equation, columns, MATRIX_FIELDS), size)
}

#[doc(hidden)]
pub fn second_equation(
    [rotations, pairs, own]: [TensorType; 3],
    columns: [TensorType; 2],
) -> Checked<Equation> {
    let size = entries(&columns[0]);
    require!(
        (4..=2 * usize::from(u16::MAX)).contains(&size),
        "the columns need from 4 to 131070 entries, not {size}"
    );
    // Each worker takes an even number of rotations, so the last may overlap the one before it.
    let share = size.div_ceil(4 * WORKERS);
    let full_workers = size / (4 * share);
    let last_share = (size - 4 * share * full_workers).div_ceil(4);
    let table = (0..WORKERS).flat_map(|worker| match worker.cmp(&full_workers) {
        std::cmp::Ordering::Less => [2 * share * worker, share],
        std::cmp::Ordering::Equal => [size / 2 - 2 * last_share, last_share],
        std::cmp::Ordering::Greater => [0, 0],
    });
    let equation =
        start("JacobiUpdateSecondStep", "jacobi_update_second_step").in_out("cs_arr", rotations);
    let equation = with_columns(
        equation
            .input("rotset_sorted_arr", pairs)
            .input("rotset_idx_ignored", own),
        columns,
        MATRIX_FIELDS,
    );
    Ok(equation.constant(
        "worker_offsets_sizes",
        &[WORKERS, 2],
        &table.map(|entry| entry as u16).collect::<Vec<_>>(),
    ))
}

#[doc(hidden)]
pub fn vectors_equation(cs: TensorType, columns: [TensorType; 2]) -> Checked<Equation> {
    let equation = start("JacobiUpdateEigenvectors", "jacobi_update_eigenvectors");
    let size = entries(&columns[0]);
    with_offsets(
        with_columns(equation.input("cs", cs), columns, VECTOR_FIELDS),
        size,
    )
}

/// The cosine and sine that clear `apq` in a symmetric 2×2 matrix.
#[inline(always)]
fn schur(app: f32, aqq: f32, apq: f32) -> [f32; 2] {
    let off = 2.0 * apq;
    let gap = aqq - app;
    if off * off > gap * gap * 1e-12 {
        let radius = (off * off + gap * gap).sqrt();
        let tan = off
            / if gap >= 0.0 {
                gap + radius
            } else {
                gap - radius
            };
        let cos = 1.0 / (1.0 + tan * tan).sqrt();
        return [cos.tidy(), (tan * cos).tidy()];
    }
    [1.0, 0.0]
}

#[cold]
fn out_of_range(source: &str, index: usize, limit: usize) -> VertexError {
    VertexError::new(format!(
        "index {index} from {source} is out of range: it must be below {limit}"
    ))
}

#[inline(always)]
fn below(limit: usize, index: u32, source: &str) -> Checked<usize> {
    if (index as usize) < limit {
        Ok(index as usize)
    } else {
        Err(out_of_range(source, index as usize, limit))
    }
}

/// A column's index, its entries, and the place for its new entries.
struct Column<'a> {
    index: u32,
    old: &'a [f32],
    new: &'a mut [f32],
}

impl<'a> Column<'a> {
    #[inline(always)]
    fn new(old: &'a [f32], new: &'a mut [f32]) -> Self {
        new[..HEADER].copy_from_slice(&[old[0], 0.0]);
        Self {
            index: old[0].to_bits(),
            old: &old[HEADER..],
            new: &mut new[HEADER..],
        }
    }
}

/// Two input columns and their outputs.
#[derive(Clone, Copy)]
struct Columns {
    fields: [(In<f32>, Out<f32>); 2],
    size: usize,
}

impl Columns {
    fn bind(signature: &mut Signature, names: [&str; 4]) -> Checked<Self> {
        let [] = signature.template()?;
        let p = signature.input(names[0], None)?;
        let length = p.len();
        require!(
            length > HEADER && length % 2 == 0,
            "`{}` needs a header and pairs of entries, not {length} words",
            names[0]
        );
        let fields = [
            (p, signature.output(names[2], length)?),
            (
                signature.input(names[1], length)?,
                signature.output(names[3], length)?,
            ),
        ];
        signature.align(&names);
        signature.align(&["cs", "cs_arr", "rotset_sorted_arr"]);
        Ok(Self {
            fields,
            size: length - HEADER,
        })
    }

    /// Copies the headers, and puts the column with the smaller index first.
    #[inline(always)]
    fn open<'a>(self, fields: &mut Fields<'a>) -> Checked<[Column<'a>; 2]> {
        let [(old_p, new_p), (old_q, new_q)] = self.fields;
        let p = Column::new(fields.read(old_p)?, fields.write(new_p)?);
        let q = Column::new(fields.read(old_q)?, fields.write(new_q)?);
        Ok(if p.index <= q.index { [p, q] } else { [q, p] })
    }
}

fn bind_schur(signature: &mut Signature) -> Checked<Kernel> {
    let [] = signature.template()?;
    let pq = signature.input::<u32>("pq", 2)?;
    let pcol = signature.input::<f32>("pcol", None)?;
    let qcol = signature.input::<f32>("qcol", pcol.len())?;
    let cs = signature.output::<f32>("cs", 2)?;
    signature.align(&["pq", "pcol", "qcol"]);
    let kernel = Kernel::new(move |fields| {
        let pq = fields.read(pq)?;
        let pcol = fields.read(pcol)?;
        let qcol = fields.read(qcol)?;
        let p = below(pcol.len(), pq[0], "`pq`")?;
        let q = below(pcol.len(), pq[1], "`pq`")?;
        fields
            .write(cs)?
            .copy_from_slice(&schur(pcol[p], qcol[q], pcol[q]));
        Ok(())
    });
    Ok(kernel
        .writing_everything()
        .with_cost(assumed(LAUNCH + SLOT * (SCHUR_ENTRY_SLOTS + SCHUR_SLOTS))))
}

fn bind_first(signature: &mut Signature) -> Checked<Kernel> {
    let columns = Columns::bind(signature, MATRIX_FIELDS)?;
    let indices = signature.output::<u32>("rotset_sorted", 2)?;
    let rotation = signature.output::<f32>("cs", 2)?;
    let offsets = Offsets::bind(signature, columns.size)?;
    let kernel = Kernel::new(
        #[inline(always)]
        move |fields| {
            let [low, high] = columns.open(fields)?;
            let i = low.index as usize;
            let j = below(columns.size, high.index, "the header of `pcol` or `qcol`")?;
            let aii = low.old[i];
            let ajj = high.old[j];
            let aij = low.old[j];
            let [c, s] = schur(aii, ajj, aij);
            rotate_rows([c, s], [low.old, high.old], [&mut *low.new, &mut *high.new]);
            low.new[i] = (c * c * aii - 2.0 * s * c * aij + s * s * ajj).tidy();
            high.new[j] = (s * s * aii + 2.0 * s * c * aij + c * c * ajj).tidy();
            (low.new[j], high.new[i]) = (0.0, 0.0);
            fields
                .write(indices)?
                .copy_from_slice(&[low.index, high.index]);
            fields.write(rotation)?.copy_from_slice(&[c, s]);
            Ok(())
        },
    );
    let cycles = rotation::cycles(offsets) + SLOT * (HEADER_SLOTS + SCHUR_SLOTS + CROSSING_SLOTS);
    Ok(kernel.writing_everything().with_cost(assumed(cycles)))
}

fn bind_vectors(signature: &mut Signature) -> Checked<Kernel> {
    let columns = Columns::bind(signature, VECTOR_FIELDS)?;
    let cs = signature.input::<f32>("cs", 2)?;
    let offsets = Offsets::bind(signature, columns.size)?;
    let kernel = Kernel::new(
        #[inline(always)]
        move |fields| {
            let cs = fields.read(cs)?;
            let [low, high] = columns.open(fields)?;
            rotate_rows([cs[0], cs[1]], [low.old, high.old], [low.new, high.new]);
            Ok(())
        },
    );
    Ok(kernel
        .writing_everything()
        .with_cost(assumed(rotation::cycles(offsets) + SLOT * HEADER_SLOTS)))
}

/// Checks that the workers cover every rotation and no more, and gives the most that any one takes.
fn busiest_worker(signature: &mut Signature, rotations: usize) -> Checked<usize> {
    let table = signature.constant::<u16>("worker_offsets_sizes", 2 * WORKERS)?;
    let range = |row: &[u16]| {
        (
            usize::from(row[0]),
            usize::from(row[0]) + 2 * usize::from(row[1]),
        )
    };
    let mut ranges: Vec<_> = table
        .chunks(2)
        .map(range)
        .filter(|(first, end)| first < end)
        .collect();
    ranges.sort_unstable();
    let covered = ranges.iter().try_fold(0, |covered, &(first, end)| {
        (first <= covered).then_some(end.max(covered))
    });
    require!(
        covered == Some(rotations),
        "`worker_offsets_sizes` is {table:?}, which does not cover exactly {rotations} rotations"
    );
    Ok(ranges
        .iter()
        .map(|(first, end)| end - first)
        .max()
        .unwrap_or(0))
}

/// Keeps old and new entries from lying exactly 4 KiB apart, where a processor takes each load to depend on a store.
const STAGGER: usize = 40;

thread_local! {
    /// Room for the old and new entries of two columns side by side, where one load or store serves both.
    static ENTRIES: Cell<Vec<[f32; 2]>> = const { Cell::new(Vec::new()) };
}

fn bind_second(signature: &mut Signature) -> Checked<Kernel> {
    let columns = Columns::bind(signature, MATRIX_FIELDS)?;
    let size = columns.size;
    let rotations = signature.in_out::<f32>("cs_arr", size)?;
    let pairs = signature.input::<u32>("rotset_sorted_arr", size + 2)?;
    let own = signature.input::<u32>("rotset_idx_ignored", 1)?;
    let busiest = busiest_worker(signature, size / 2)?;
    let kernel = Kernel::new(
        #[inline(always)]
        move |fields| {
            let rotations = fields.write(rotations)?.as_chunks_mut().0;
            rotations[below(size / 2, fields.read(own)?[0], "`rotset_idx_ignored`")?] = [1.0, 0.0];
            let [p, q] = columns.open(fields)?;
            let mut entries = ENTRIES.take();
            entries.resize(2 * size + STAGGER, [0.0; 2]);
            let (old, new) = entries.split_at_mut(size + STAGGER);
            let old = &mut old[..size];
            for (old, (&p, &q)) in old.iter_mut().zip(p.old.iter().zip(q.old)) {
                *old = [p, q];
            }
            let new = &mut new[..size];
            new.fill([0.0; 2]);
            for (&cs, &[k, l]) in rotations.iter().zip(fields.read(pairs)?.as_chunks().0) {
                let k = below(size, k, "`rotset_sorted_arr`")?;
                let l = below(size, l, "`rotset_sorted_arr`")?;
                let p = rotate(cs, old[k][0], old[l][0]);
                let q = rotate(cs, old[k][1], old[l][1]);
                (new[k], new[l]) = ([p.0, q.0], [p.1, q.1]);
            }
            for ((p, q), new) in p.new.iter_mut().zip(q.new).zip(new) {
                (*p, *q) = (new[0].tidy(), new[1].tidy());
            }
            ENTRIES.set(entries);
            Ok(())
        },
    );
    // Each rotation loads its angle and two indices, and loads and stores four entries one at a time.
    Ok(kernel
        .writing_everything()
        .with_cost(assumed(359 + SLOT * (HEADER_SLOTS + 11 * busiest))))
}
