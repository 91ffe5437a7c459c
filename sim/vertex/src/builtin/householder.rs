//! The vertices of QR and Hessenberg reduction. The two differ only in where an index comes from: QR has it
//! as an attribute, and Hessenberg as a field.

use super::prelude::*;
use super::workers::{Offsets, with_offsets};
use crate::{Fields, In};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "DotProduct1dVertex",
        about: || "Twelve partial sums of a dot product".into(),
        bind: bind_dot,
    },
    Family {
        name: "QRCorrectionVectorVertex",
        about: || "The Householder vector that clears a column below `col_idx`".into(),
        bind: |signature| {
            Index::attribute(signature, "col_idx").and_then(|pivot| bind_vector(signature, pivot))
        },
    },
    Family {
        name: "HessenbergCorrectionVectorVertex",
        about: || "The Householder vector that clears a column below the field `cidx`".into(),
        bind: |signature| {
            Index::field(signature, "cidx").and_then(|pivot| bind_vector(signature, pivot))
        },
    },
    Family {
        name: "QRHouseholderRowUpdateVertex",
        about: || "x[start_idx..] -= scale1 * scale2 * v".into(),
        bind: |signature| {
            Index::attribute(signature, "start_idx").and_then(|start| bind_update(signature, start))
        },
    },
    Family {
        name: "HessenbergHouseholderRowUpdateVertex",
        about: || "x[start_idx_..] -= scale1 * scale2 * v, with the start in a field".into(),
        bind: |signature| {
            Index::field(signature, "start_idx_").and_then(|start| bind_update(signature, start))
        },
    },
];

/// Where an equation gets its index.
#[doc(hidden)]
pub enum IndexFrom {
    Attribute(usize),
    Operand(TensorType),
}

fn start(vertex: &str, label: &str, hessenberg: bool) -> Equation {
    let file = if hessenberg {
        "tile_hessenberg_vertex.cpp"
    } else {
        "tile_qr_vertex.cpp"
    };
    Equation::new(vertex)
        .label(label)
        .source_file(file)
        .perf_estimate(1000)
}

#[doc(hidden)]
pub fn dot_equation(x: TensorType, y: TensorType) -> Checked<Equation> {
    let equation = start("DotProduct1dVertex", "dot_product1d", false)
        .output("partials", x.with_shape(&[2 * WORKERS]));
    with_offsets(equation.input("x", x.clone()).input("y", y), x.elements())
}

#[doc(hidden)]
pub fn vector_equation(
    column: TensorType,
    signs: TensorType,
    pivot: IndexFrom,
) -> Checked<Equation> {
    let with_fields = |equation: Equation| {
        equation
            .input("Rcol", column.clone())
            .input("sdiag", signs)
            .output("v", column.clone())
            .output("vrescale", column.with_shape(&[1]))
    };
    Ok(match pivot {
        IndexFrom::Attribute(pivot) => with_fields(start(
            "QRCorrectionVectorVertex",
            "qr_correction_vector",
            false,
        ))
        .int("col_idx", attribute(pivot)?),
        IndexFrom::Operand(pivot) => with_fields(start(
            "HessenbergCorrectionVectorVertex",
            "hessenberg_correction_vector",
            true,
        ))
        .input("cidx", pivot),
    })
}

#[doc(hidden)]
pub fn update_equation(
    [x, v, scale1, scale2]: [TensorType; 4],
    first: IndexFrom,
) -> Checked<Equation> {
    let length = v.elements();
    let with_fields = |equation: Equation| {
        equation
            .in_out("x", x)
            .input("v", v)
            .input("scale1", scale1)
            .input("scale2", scale2)
    };
    let equation = match first {
        IndexFrom::Attribute(first) => with_fields(start(
            "QRHouseholderRowUpdateVertex",
            "qr_householder_row_update",
            false,
        ))
        .int("start_idx", attribute(first)?),
        IndexFrom::Operand(first) => with_fields(start(
            "HessenbergHouseholderRowUpdateVertex",
            "hessenberg_householder_row_update",
            true,
        ))
        .input("start_idx_", first),
    };
    with_offsets(equation, length)
}

#[derive(Clone, Copy)]
struct Index {
    name: &'static str,
    source: Source,
}

#[derive(Clone, Copy)]
enum Source {
    Known(i32),
    Field(In<i32>),
}

impl Index {
    fn attribute(signature: &mut Signature, name: &'static str) -> Checked<Self> {
        Ok(Self {
            name,
            source: Source::Known(signature.int(name)?),
        })
    }

    fn field(signature: &mut Signature, name: &'static str) -> Checked<Self> {
        signature.align(&["Rcol", "sdiag"]);
        Ok(Self {
            name,
            source: Source::Field(signature.input(name, 1)?),
        })
    }

    /// Checks that `value` is below `limit` and a multiple of `step`.
    #[inline(always)]
    fn check(self, value: i32, limit: usize, step: usize) -> Checked<usize> {
        #[cold]
        fn out_of_range(name: &str, value: i32, limit: usize, step: usize) -> VertexError {
            let kind = if step == 2 {
                "an even index"
            } else {
                "an index"
            };
            VertexError::new(format!(
                "`{name}` is {value}, which is out of range: it must be {kind} in 0..{limit}"
            ))
        }
        let index = usize::try_from(value)
            .ok()
            .filter(|&index| index < limit && index % step == 0);
        index.ok_or_else(|| out_of_range(self.name, value, limit, step))
    }

    /// Refuses a bad attribute before anything runs.
    fn check_early(self, limit: usize, step: usize) -> Checked<()> {
        match self.source {
            Source::Known(value) => self.check(value, limit, step).map(drop),
            Source::Field(_) => Ok(()),
        }
    }

    #[inline(always)]
    fn get(self, fields: &Fields, limit: usize, step: usize) -> Checked<usize> {
        match self.source {
            Source::Known(value) => self.check(value, limit, step),
            Source::Field(field) => self.check(fields.read(field)?[0], limit, step),
        }
    }
}

fn bind_dot(signature: &mut Signature) -> Checked<Kernel> {
    let [] = signature.template()?;
    let x = signature.input::<f32>("x", None)?;
    let y = signature.input::<f32>("y", x.len())?;
    let partials = signature.output::<f32>("partials", 2 * WORKERS)?;
    let offsets = Offsets::bind(signature, x.len())?;
    signature.align(&["x", "y"]);
    let turns = offsets.most_pairs();
    let kernel = Kernel::new(
        #[inline(always)]
        move |fields| {
            let x = fields.read(x)?.as_chunks::<2>().0;
            let y = fields.read(y)?.as_chunks::<2>().0;
            let y = &y[..x.len()];
            let ends = offsets.0.map(|end| end.min(x.len()));
            // The workers take turns, as on the chip, so that no sum waits for the one before it.
            let mut sums = [[0.0; 2]; WORKERS];
            for turn in 0..turns {
                for (worker, [a, b]) in sums.iter_mut().enumerate() {
                    let pair = ends[worker] + turn;
                    if pair < ends[worker + 1] {
                        (*a, *b) = (*a + x[pair][0] * y[pair][0], *b + x[pair][1] * y[pair][1]);
                    }
                }
            }
            fields
                .write(partials)?
                .copy_from_slice(sums.map(|sums| sums.map(f32::tidy)).as_flattened());
            Ok(())
        },
    );
    // A worker finds its range and its pointers, clears its sums and stores them in 16 slots. A pair is two loads.
    let cycles = LAUNCH + SLOT * 16 + offsets.cycles(2);
    Ok(kernel.writing_everything().with_cost(assumed(cycles)))
}

fn bind_vector(signature: &mut Signature, pivot: Index) -> Checked<Kernel> {
    let [] = signature.template()?;
    let column = signature.input::<f32>("Rcol", None)?;
    let length = column.len();
    require!(
        length % 2 == 0,
        "the vertex works on pairs, but `Rcol` has {length} elements"
    );
    pivot.check_early(length, 1)?;
    let signs = signature.input::<f32>("sdiag", length)?;
    let v = signature.output::<f32>("v", length)?;
    let rescale = signature.output::<f32>("vrescale", 1)?;
    let kernel = Kernel::new(move |fields| {
        let k = pivot.get(fields, length, 1)?;
        let column = fields.read(column)?;
        let v = fields.write(v)?;
        let head = column[k];
        // The chip's order: pairs are dealt to the workers in turn, and each keeps two sums.
        let mut lanes = [0.0; 2 * WORKERS];
        for round in column[k.next_multiple_of(2)..].chunks(2 * WORKERS) {
            lanes
                .iter_mut()
                .zip(round)
                .for_each(|(sum, x)| *sum += x * x);
        }
        let mut sums: [f32; WORKERS] =
            std::array::from_fn(|worker| lanes[2 * worker] + lanes[2 * worker + 1]);
        if k % 2 == 1 {
            sums[0] += head * head;
        }
        let squares = sums.iter().fold(0.0, |total, sum| total + sum);
        let new_head = head - squares.sqrt() * fields.read(signs)?[k];
        v[..k].fill(0.0);
        v[k..].copy_from_slice(&column[k..]);
        v[k] = new_head.tidy();
        fields.write(rescale)?[0] = (2.0 / (squares - head * head + new_head * new_head)).tidy();
        Ok(())
    });
    // A worker sets out in 16 slots, and a pair is a load, a sum and a store. One worker then loads and adds the six
    // sums in 12 slots, takes a root in 5, mends the head and its square in 14, and divides and stores in 7.
    let slots = 16 + 3 * per_worker(length / 2) + 12 + 5 + 14 + 7;
    Ok(kernel.with_cost(assumed(LAUNCH + SLOT * slots)))
}

fn bind_update(signature: &mut Signature, start: Index) -> Checked<Kernel> {
    let [] = signature.template()?;
    let x = signature.in_out::<f32>("x", None)?;
    let v = signature.input::<f32>("v", None)?;
    let scale1 = signature.input::<f32>("scale1", 1)?;
    let scale2 = signature.input::<f32>("scale2", 1)?;
    require!(
        v.len() <= x.len(),
        "`v` has {} elements, more than the {} of `x`",
        v.len(),
        x.len()
    );
    let limit = x.len() - v.len() + 1;
    start.check_early(limit, 2)?;
    if let Source::Known(_) = start.source {
        signature.short_count(start.name)?;
    }
    let offsets = Offsets::bind(signature, v.len())?;
    signature.align(&["x", "v"]);
    let kernel = Kernel::new(
        #[inline(always)]
        move |fields| {
            let factor = -fields.read(scale1)?[0] * fields.read(scale2)?[0];
            let start = start.get(fields, limit, 2)?;
            update(
                fields.mode,
                &mut fields.write(x)?[start..][..v.len()],
                [fields.read(v)?],
                |x, [v]| x + factor * v,
            );
            Ok(())
        },
    );
    // Two slots for each pair, and a fixed cost calibrated on the QR vertex's one hardware count.
    let kernel = kernel.writing_everything();
    let cycles = 374 + offsets.cycles(2);
    Ok(if matches!(start.source, Source::Known(_)) {
        kernel.with_cost(fitted(cycles))
    } else {
        kernel.with_cost(assumed(cycles))
    })
}
