//! Products as TessellateIPU emits them: `poplin::ConvPartial1x1Out` on one group, and
//! `poplin::ConvPartialHorizontalMac`. [`super::panels`] has the first in groups.

use super::prelude::*;
use crate::Device;

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "poplin::ConvPartial1x1Out",
        about: || "out[i][m] = sum of in[i][k] * weights[m][k]".into(),
        bind: bind_product,
    },
    Family {
        name: "poplin::ConvPartialHorizontalMac",
        about: || "The dot product of two vectors".into(),
        bind: bind_dot,
    },
];

/// How the matrix unit is set up for a pair of operand and result types.
#[derive(Clone, Copy)]
struct Unit {
    /// The length of the axis that is summed over.
    depth: usize,
    /// Result columns computed at once.
    units: usize,
    load_width: usize,
    /// What `transformedOutStride` falls short of the number of columns.
    stride_bias: i32,
}

impl Unit {
    fn new(operand: DataType, result: DataType) -> Checked<Self> {
        use DataType::{Float16, Float32};
        match (operand, result) {
            (Float32, Float32) => Ok(Self {
                depth: 8,
                units: 8,
                load_width: 2,
                stride_bias: 6,
            }),
            (Float16, Float32) => Ok(Self {
                depth: 16,
                units: 8,
                load_width: 4,
                stride_bias: 6,
            }),
            (Float16, Float16) => Ok(Self {
                depth: 16,
                units: 16,
                load_width: 4,
                stride_bias: 12,
            }),
            _ => Err(VertexError::new(format!(
                "there is no product of {operand} with a {result} result"
            ))),
        }
    }

    fn options(self) -> String {
        format!("true,true,{},{},false", self.units, self.load_width)
    }
}

/// Worklist offsets count 8-byte units.
fn units_in_row(columns: usize, dtype: DataType) -> usize {
    columns * crate::host::element_size(dtype) / 8
}

/// The length of a row of a field, and its type.
type Row = (usize, DataType);

/// For each worker: where its results start, its count of rows less three, and where its operand starts.
pub(super) fn worklists(rows: usize, operand: Row, result: Row) -> Checked<Vec<u16>> {
    let mut worklists = Vec::new();
    let mut first = 0;
    for worker in 0..WORKERS {
        let count = rows / WORKERS + usize::from(worker < rows % WORKERS);
        let offset = |(length, dtype): Row| {
            u16::try_from(first * units_in_row(length, dtype)).map_err(|_| {
                VertexError::new(format!(
                    "{rows} rows of {} results overflow the 16-bit worklist",
                    result.0
                ))
            })
        };
        worklists.extend([
            offset(result)?,
            (count as u16).wrapping_sub(3),
            offset(operand)?,
        ]);
        first += count;
    }
    Ok(worklists)
}

/// Each worker's count of rows. They must take all the rows between them, in order.
pub(super) fn worker_rows(
    signature: &mut Signature,
    operand: Row,
    result: Row,
) -> Checked<Vec<usize>> {
    let mut counts = Vec::new();
    let mut rows = 0;
    for (worker, entry) in signature
        .constant::<u16>("worklists", 3 * WORKERS)?
        .chunks(3)
        .enumerate()
    {
        let count = usize::from(entry[1].wrapping_add(3));
        let expected = [result, operand].map(|(length, dtype)| rows * units_in_row(length, dtype));
        let in_place = count == 0 || expected == [entry[0], entry[2]].map(usize::from);
        require!(
            in_place,
            "`worklists` is not modelled: worker {worker} does not start at row {rows}"
        );
        counts.push(count);
        rows += count;
    }
    Ok(counts)
}

pub(super) fn with_groups(
    equation: Equation,
    [in_depth, in_columns]: [usize; 2],
    strides: (i32, i32),
    columns: usize,
    depth: usize,
) -> Checked<Equation> {
    let equation = equation
        .label("dot_general")
        .int("numConvGroupsM1", 0)
        .int("numOutGroupsM1", attribute(in_columns)? - 1)
        .int("numInGroups", attribute(in_depth)?);
    let equation = equation
        .int("transformedOutStride", strides.0)
        .int("transformedInStride", strides.1);
    Ok(equation
        .int("outChansPerGroup", attribute(columns)?)
        .int("inChansPerGroup", attribute(depth)?))
}

/// A 2-D field of one row.
fn whole(equation: Equation, name: &str, ty: &TensorType) -> Equation {
    equation.rows(name, ty.elements())
}

fn with_operands(
    equation: Equation,
    x: TensorType,
    weights: TensorType,
    out: TensorType,
) -> Equation {
    let equation = equation
        .input("in", x.clone())
        .input("weights", weights.clone())
        .output("out", out.clone());
    whole(
        whole(whole(equation, "in", &x), "weights", &weights),
        "out",
        &out,
    )
}

#[doc(hidden)]
pub fn product_equation(x: TensorType, weights: TensorType, result: DataType) -> Checked<Equation> {
    let unit = Unit::new(x.dtype, result)?;
    let (&[rows, depth], &[columns, weight_depth]) = (&x.shape[..], &weights.shape[..]) else {
        return Err(VertexError::new(format!(
            "the matrix unit needs two matrices on each tile, not {x} and {weights}"
        )));
    };
    require!(
        depth == unit.depth && weight_depth == depth,
        "{x} and {weights} must both have {} columns",
        unit.depth
    );
    let worklists = worklists(rows, (depth, x.dtype), (columns, result))?;
    let equation = Equation::new(format!(
        "poplin::ConvPartial1x1Out<{},{},{}>",
        c_name(x.dtype),
        c_name(result),
        unit.options()
    ));
    let equation = with_groups(
        equation,
        [1, 1],
        (attribute(columns)? - unit.stride_bias, 1),
        columns,
        depth,
    )?;
    Ok(with_operands(
        equation,
        x,
        weights,
        TensorType::new(result, &[rows, columns]),
    )
    .constant("worklists", &[18], &worklists))
}

#[doc(hidden)]
pub fn dot_equation(x: TensorType, weights: TensorType, result: DataType) -> Checked<Equation> {
    require!(
        x.shape.len() == 1 && x == weights,
        "a dot product needs two equal vectors on each tile, not {x} and {weights}"
    );
    let equation = Equation::new(format!(
        "poplin::ConvPartialHorizontalMac<{},{},true>",
        c_name(x.dtype),
        c_name(result)
    ));
    let equation = with_groups(equation, [1, 1], (0, 0), 1, x.elements())?
        .int("kernelSizeM1", 0)
        .int("zerosInfo", 1);
    let equation = with_operands(equation, x, weights, TensorType::new(result, &[]));
    Ok(equation
        .constant::<u16>("worklists", &[3], &[0, 1, 0])
        .rows("worklists", 3))
}

fn single_group(signature: &mut Signature) -> Checked<()> {
    for (name, value) in [
        ("numConvGroupsM1", 0),
        ("numOutGroupsM1", 0),
        ("numInGroups", 1),
    ] {
        signature.fixed(name, value)?;
    }
    ["in", "weights", "out"]
        .into_iter()
        .try_for_each(|name| signature.one_row(name))
}

fn bind_product(signature: &mut Signature) -> Checked<Kernel> {
    let [operand, result, options @ ..] = signature.template::<7>()?;
    let result = parse_type(result)?;
    if operand == super::panels::FP8_NAME {
        return super::panels::bind(signature, super::panels::Form::FP8.operand, result, options);
    }
    let operand = parse_type(operand)?;
    let unit = Unit::new(operand, result)?;
    let groups = [
        signature.int("numInGroups")?,
        signature.int("numOutGroupsM1")?,
    ];
    if groups != [1, 0] || options.join(",") != unit.options() {
        return super::panels::bind(signature, operand, result, options);
    }
    single_group(signature)?;
    let columns = signature.count("outChansPerGroup")?;
    require!(
        columns > 0 && columns % 8 == 0,
        "`outChansPerGroup`, the rows of the weights, is {columns}: not a multiple of 8"
    );
    warn_of_columns(signature, unit, columns, result);
    signature.fixed("inChansPerGroup", unit.depth as i64)?;
    signature.fixed("transformedInStride", 1)?;
    signature.fixed(
        "transformedOutStride",
        columns as i64 - i64::from(unit.stride_bias),
    )?;
    signature.align(&["in"]);
    signature.align_to(16, &["weights", "out"]);
    signature.interleave(&["weights", "out"]);

    let counts = worker_rows(signature, (unit.depth, operand), (columns, result))?;
    let rows: usize = counts.iter().sum();
    let covered = signature.shape("in")?.iter().product::<usize>() == rows * unit.depth;
    require!(
        covered,
        "`worklists` covers {rows} rows of {}, but `in` has shape {:?}",
        unit.depth,
        signature.shape("in")?
    );
    let kernel = match (operand, result) {
        (DataType::Float32, _) => product::<f32, f32, 8>(signature, rows, columns),
        (_, DataType::Float32) => product::<f16, f32, 16>(signature, rows, columns),
        _ => product::<f16, f16, 16>(signature, rows, columns),
    }?;
    let kernel = kernel.with_flops((2 * rows * columns * unit.depth) as u64, operand);
    Ok(kernel.writing_everything().with_cost(move |device| {
        // The first generation has only eight units.
        let units = if device == Device::Gc2 { 8 } else { unit.units };
        let cycles = product_cycles(operand, &counts, columns.div_ceil(units), units);
        if result == DataType::Float16 {
            fitted(cycles)(device)
        } else {
            vendor(cycles)(device)
        }
    }))
}

fn warn_of_columns(signature: &mut Signature, unit: Unit, columns: usize, result: DataType) {
    let what = format!("`outChansPerGroup`, the rows of the weights, is {columns}");
    if !columns.is_multiple_of(unit.units) {
        signature.refuse_on_chip(format!(
            "{what}, but the real vertex takes a multiple of {}",
            unit.units
        ));
    }
    // The stride from one row of results to the next is 10 signed bits, in units of 8 bytes.
    let most = 512 * 8 / crate::host::element_size(result);
    if columns > most {
        signature.refuse_on_chip(format!("{what}, but the real vertex takes at most {most}"));
    }
}

fn product<A: Stored<Wide = f32>, B: Stored<Wide = f32>, const DEPTH: usize>(
    signature: &mut Signature,
    rows: usize,
    columns: usize,
) -> Checked<Kernel> {
    let x = signature.input::<A>("in", rows * DEPTH)?;
    let weights = signature.input::<A>("weights", columns * DEPTH)?;
    let out = signature.output::<B>("out", rows * columns)?;
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            let x = fields.read(x)?;
            let weights = fields.read(weights)?;
            let out = fields.write(out)?;
            let mode = fields.mode;
            let mut buffer = A::EMPTY;
            let mut out_buffer = B::EMPTY;
            // Eight columns at a time, transposed so that each sum still runs in order of k.
            for (group, weights) in weights.chunks_exact(8 * DEPTH).enumerate() {
                let weights = A::load(weights, &mut buffer, mode);
                let panel: [[f32; 8]; DEPTH] =
                    std::array::from_fn(|k| std::array::from_fn(|m| weights[m * DEPTH + k]));
                for (x, out) in x.chunks_exact(DEPTH).zip(out.chunks_exact_mut(columns)) {
                    let mut sums = [0.0; 8];
                    for (&x, weights) in A::load(x, &mut buffer, mode).iter().zip(&panel) {
                        sums = std::array::from_fn(|m| sums[m] + x * weights[m]);
                    }
                    let out = &mut out[8 * group..][..8];
                    B::edit(out, &mut out_buffer).copy_from_slice(&sums.map(f32::tidy));
                    B::store(out, &mut out_buffer, mode);
                }
            }
            Ok(())
        },
    ))
}

fn product_cycles(
    operand: DataType,
    worker_rows: &[usize],
    column_groups: usize,
    units: usize,
) -> usize {
    /// What the hardware counts exceed the vendor's formula by.
    const FITTED_LAUNCH: usize = 35;
    let (setup, few_rows, base, each) = match operand {
        DataType::Float16 => (134, [14, 25, 34], 18, 4),
        _ => (92, [24, 53, 56], 24, 12),
    };
    let slots = || {
        worker_rows
            .iter()
            .map(|&rows| few_rows.get(rows).copied().unwrap_or(base + each * rows))
    };
    let workers = (SLOT * slots().max().unwrap_or(0)).max(SLOT * slots().min().unwrap_or(0) + 14);
    let weight_load = 2 * units;
    FITTED_LAUNCH + setup + column_groups * (7 + weight_load + workers)
}

fn bind_dot(signature: &mut Signature) -> Checked<Kernel> {
    let [operand, result, limited] = signature.template()?;
    require!(
        limited == "true",
        "only the variant with 16-bit worklists is modelled"
    );
    let operand = parse_type(operand)?;
    let result = parse_type(result)?;
    let unit = Unit::new(operand, result)?;
    single_group(signature)?;
    let fixed = [
        ("transformedOutStride", 0),
        ("transformedInStride", 0),
        ("outChansPerGroup", 1),
        ("kernelSizeM1", 0),
        ("zerosInfo", 1),
    ];
    fixed
        .into_iter()
        .try_for_each(|(name, value)| signature.fixed(name, value))?;
    let length = signature.short_count("inChansPerGroup")?;
    if result == DataType::Float16 {
        signature.refuse_on_chip(
            "the real vertex makes `half` results two at a time, so it cannot make just one",
        );
    }
    require!(
        length % 2 == 0,
        "`inChansPerGroup`, the length of the vectors, is {length}: not even"
    );
    signature.one_row("worklists")?;
    let worklist = signature.constant::<u16>("worklists", 3)?;
    require!(
        worklist == [0, 1, 0],
        "`worklists` is {worklist:?}, but only [0, 1, 0] is modelled"
    );
    signature.align(&["in", "weights", "out"]);
    let kernel = match (operand, result) {
        (DataType::Float32, _) => dot::<f32, f32>(signature, length),
        (_, DataType::Float32) => dot::<f16, f32>(signature, length),
        _ => dot::<f16, f16>(signature, length),
    }?;
    let kernel = kernel.with_flops(2 * length as u64, operand);
    // One worker has the one product, and loads 64 bits of each operand in a slot.
    let cycles = LAUNCH + 92 + SLOT * (40 + length.div_ceil(unit.load_width));
    Ok(kernel.writing_everything().with_cost(assumed(cycles)))
}

fn dot<A: Stored<Wide = f32>, B: Stored<Wide = f32>>(
    signature: &mut Signature,
    length: usize,
) -> Checked<Kernel> {
    let x = signature.input::<A>("in", length)?;
    let weights = signature.input::<A>("weights", length)?;
    let out = signature.output::<B>("out", 1)?;
    Ok(Kernel::new(move |fields| {
        let pairs = fields.read(x)?.iter().zip(fields.read(weights)?);
        let sum = pairs.fold(0.0, |sum, (x, weight)| sum + x.to_wide() * weight.to_wide());
        fields.write(out)?[0] = B::narrow(sum, fields.mode);
        Ok(())
    }))
}
