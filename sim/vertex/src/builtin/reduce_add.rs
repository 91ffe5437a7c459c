//! `poplin::ReduceAdd`, which sums the partial results of a product all at once.

use super::prelude::*;

pub(super) const FAMILIES: &[Family] = &[Family {
    name: "poplin::ReduceAdd",
    about: || "out[i] = sum of partials[p][i], in float32".into(),
    bind,
}];

/// For `count` partials of `length` elements.
#[doc(hidden)]
pub fn equation(
    partial: DataType,
    out: DataType,
    count: usize,
    length: usize,
) -> Checked<Equation> {
    Ok(Equation::new(format!(
        "poplin::ReduceAdd<{},{},false,false>",
        c_name(out),
        c_name(partial)
    ))
    .label("sum_partials")
    .input("partials", TensorType::new(partial, &[count, length]))
    .rows("partials", length)
    .output("out", TensorType::new(out, &[length]))
    .int("numPartials", attribute(count)?)
    .int("numElems", attribute(length)?))
}

/// The vendor's formula.
#[doc(hidden)]
pub fn cycles(partial: DataType, count: usize, length: usize) -> usize {
    SLOT * (32 + loop_slots(partial, count, length))
}

/// The 8 slots for each vector of results are those of `half`; other types take from 6 to 9.
pub(super) fn loop_slots(partial: DataType, count: usize, length: usize) -> usize {
    let width = if partial == DataType::Float16 { 8 } else { 4 };
    (3 * count + 8) * length.div_ceil(WORKERS * width)
}

fn bind(signature: &mut Signature) -> Checked<Kernel> {
    let [out, partial, options @ ..] = signature.template::<4>()?;
    require!(
        options == ["false"; 2],
        "only the form with both options false is modelled"
    );
    let (out, partial) = (parse_type(out)?, parse_type(partial)?);
    let count = signature.short_count("numPartials")?;
    let length = signature.short_count("numElems")?;
    let rows = signature.rows("partials")?;
    require!(
        rows.len() == count && rows.iter().all(|row| row.len() == length),
        "field `partials` must have {count} rows of {length} elements"
    );
    let starts = rows.iter().map(|row| row.start).collect();
    let kernel = for_type!(partial, A in [f32, f16] => {
        for_type!(out, B in [f32, f16] => kernel::<A, B>(signature, starts, length))
    })?;
    signature.align(&["partials", "out"]);
    let cycles = cycles(partial, count, length);
    Ok(match (out, partial) {
        (DataType::Float16, DataType::Float16) => kernel.with_cost(vendor(cycles)),
        _ => kernel.with_cost(assumed(cycles)),
    })
}

fn kernel<A: Stored<Wide = f32>, B: Stored<Wide = f32>>(
    signature: &mut Signature,
    starts: Vec<usize>,
    length: usize,
) -> Checked<Kernel> {
    const BLOCK: usize = 256;
    let partials = signature.input::<A>("partials", None)?;
    let out = signature.output::<B>("out", length)?;
    let kernel = Kernel::new(
        #[inline(always)]
        move |fields| {
            let partials = fields.read(partials)?;
            let mode = fields.mode;
            let (mut buffer, mut out_buffer) = (A::EMPTY, B::EMPTY);
            for (index, out) in fields.write(out)?.chunks_mut(BLOCK).enumerate() {
                let sums = B::edit(out, &mut out_buffer);
                sums.fill(0.0);
                for start in &starts {
                    let terms = A::load(
                        &partials[start + index * BLOCK..][..sums.len()],
                        &mut buffer,
                        mode,
                    );
                    sums.iter_mut()
                        .zip(terms)
                        .for_each(|(sum, term)| *sum = (*sum + term).tidy());
                }
                B::store(out, &mut out_buffer, mode);
            }
            Ok(())
        },
    );
    Ok(kernel.writing_everything())
}
