//! `poplin::ConvPartial1x1Out` over groups. The matrix unit holds one *panel* of weights at a time, and streams the
//! rows past it. One call covers several panels along the depth, which add up, and several along the columns.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
pub(super) mod host;
mod whole;

use quartile_core::fp8::Decoder;
use quartile_core::wire::TensorSlice;

use self::host::{LeftBlock, Results, Weights};
use super::matmul::{with_groups, worker_rows, worklists};
use super::prelude::*;
use super::work_space::WorkSpace;
use crate::{Cost, Origin, Rows};
use crate::{Device, Mode};

/// Either of Graphcore's fp8 formats, in a vertex's name.
pub(super) const FP8_NAME: &str = "quarter";

/// How the matrix unit is set up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(hidden)]
pub struct Form {
    pub operand: DataType,
    pub partial: DataType,
    /// The size of a panel.
    pub depth: usize,
    pub columns: usize,
    /// Whether it loads weights 128 bits at a time. Poplar's default does not.
    is_wide: bool,
}

/// The extent of one call.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Groups {
    pub rows: usize,
    pub in_depth: usize,
    pub in_columns: usize,
}

impl Form {
    /// The C600's. Its fields hold the codes as bytes, and a further byte for each gives its format and scale.
    pub const FP8: Self = Self {
        operand: DataType::Float8F143,
        partial: DataType::Float16,
        depth: 32,
        columns: 16,
        is_wide: false,
    };

    pub fn new(operand: DataType, partial: DataType) -> Checked<Self> {
        let (depth, columns) = match (operand, partial) {
            (DataType::Float8F143, DataType::Float16) => return Ok(Self::FP8),
            (DataType::Float32, DataType::Float32) => (8, 16),
            (DataType::Float16, DataType::Float32) => (16, 8),
            (DataType::Float16, DataType::Float16) => (16, 16),
            _ => {
                return Err(VertexError::new(format!(
                    "there is no product of {operand} with a {partial} result"
                )));
            }
        };
        Ok(Self {
            operand,
            partial,
            depth,
            columns,
            is_wide: false,
        })
    }

    pub fn takes_fp8(self) -> bool {
        self.operand == Self::FP8.operand
    }

    fn options(self) -> String {
        format!(
            "true,{},{},{},false",
            self.is_wide,
            self.columns,
            self.depth / 4
        )
    }

    fn out_stride(self) -> i32 {
        let for_type = if self.partial == DataType::Float32 {
            6
        } else {
            4
        };
        let for_units = if self.columns == 16 { 8 } else { 0 };
        self.columns as i32 - for_type - for_units
    }

    /// The first generation has only eight units, and so takes a panel of sixteen columns as two.
    pub(super) fn parts_of_panel(self, device: Device) -> usize {
        if device == Device::Gc2 {
            self.columns / 8
        } else {
            1
        }
    }

    /// The vendor's formula, which starts at three rows for each worker.
    pub fn cycles_on(self, device: Device, groups: Groups) -> usize {
        let rows = per_worker(groups.rows).max(3);
        let later = groups.in_depth - 1;
        let load = self.columns * if self.is_wide { 2 } else { 4 };
        let stream = |first: usize, next: usize| SLOT * (first + later * next);
        let (setup, column_group) = match self.operand {
            DataType::Float32 => (
                74 + 15 * later,
                groups.in_depth * (25 + load) + stream(24 + 16 * rows, 22 + 8 * rows),
            ),
            DataType::Float16 => (
                116 + 33 * later,
                groups.in_depth * (25 + load) + stream(18 + 4 * rows, 19 + 4 * rows),
            ),
            _ => (
                67,
                69 + groups.in_depth * (108 + load) + stream(27 + 4 * rows, 32 + 4 * rows),
            ),
        };
        setup + self.parts_of_panel(device) * groups.in_columns * column_group
    }

    /// The operands are `[in_depth, rows, depth]` and `[in_depth, in_columns, columns, depth]`, and the result is
    /// `[in_columns, rows, columns]`. For fp8, the metadata of each operand follows them.
    pub fn equation(self, groups: Groups) -> Checked<Equation> {
        let Groups {
            rows,
            in_depth,
            in_columns,
        } = groups;
        let Self {
            operand,
            partial,
            depth,
            columns,
            ..
        } = self;
        let (operand, operand_name) = match self.takes_fp8() {
            true => (DataType::Uint8, FP8_NAME),
            false => (operand, c_name(operand)),
        };
        let name = format!(
            "poplin::ConvPartial1x1Out<{operand_name},{},{}>",
            c_name(partial),
            self.options()
        );
        let mut equation = with_groups(
            Equation::new(name),
            [in_depth, in_columns],
            (self.out_stride(), 1),
            columns,
            depth,
        )?
        .input("in", TensorType::new(operand, &[in_depth, rows, depth]))
        .rows("in", rows * depth)
        .input(
            "weights",
            TensorType::new(operand, &[in_depth, in_columns, columns, depth]),
        )
        .output(
            "out",
            TensorType::new(partial, &[in_columns, rows, columns]),
        )
        .rows("out", rows * columns)
        .constant(
            "worklists",
            &[3 * WORKERS],
            &worklists(rows, (depth, operand), (columns, partial))?,
        );
        // The vertex takes the panels of each depth from the last column group to the first.
        let panels: Vec<_> = TensorSlice::rows(
            (in_depth * in_columns * columns * depth) as u64,
            (columns * depth) as u64,
        )
        .collect();
        let listed = panels
            .chunks(in_columns)
            .flat_map(|panels| panels.iter().rev().copied());
        equation.inputs[1].rows = Rows::Listed(listed.collect());
        for name in METADATA.into_iter().filter(|_| self.takes_fp8()) {
            equation = equation.input(name, TensorType::new(DataType::Uint8, &[1]));
        }
        Ok(equation)
    }
}

pub(super) const METADATA: [&str; 2] = ["inMetadata", "weightsMetadata"];

/// Where each row of a 2-D field starts. There must be `count` of them, each of `length` elements.
fn starts(
    signature: &mut Signature,
    name: &str,
    count: usize,
    length: usize,
) -> Checked<Vec<usize>> {
    let rows = signature.rows(name)?;
    require!(
        rows.len() == count && rows.iter().all(|row| row.len() == length),
        "by `numInGroups`, `numOutGroupsM1` and `worklists`, field `{name}` must have {count} rows of {length} elements"
    );
    Ok(rows.iter().map(|row| row.start).collect())
}

pub(super) fn bind(
    signature: &mut Signature,
    operand: DataType,
    partial: DataType,
    options: [&str; 5],
) -> Checked<Kernel> {
    let form = Form {
        is_wide: options[1] == "true",
        ..Form::new(operand, partial)?
    };
    require!(
        options.join(",") == form.options(),
        "these options are not modelled; for these types, {} are",
        form.options()
    );
    signature.fixed("numConvGroupsM1", 0)?;
    signature.fixed("outChansPerGroup", form.columns as i64)?;
    signature.fixed("inChansPerGroup", form.depth as i64)?;
    signature.fixed("transformedInStride", 1)?;
    signature.fixed("transformedOutStride", form.out_stride().into())?;
    let groups = Groups {
        rows: worker_rows(signature, (form.depth, operand), (form.columns, partial))?
            .iter()
            .sum(),
        in_depth: signature.short_count("numInGroups")?,
        in_columns: signature.short_count("numOutGroupsM1")? + 1,
    };
    require!(groups.in_depth > 0, "`numInGroups` is 0");
    signature.align(&["in", "weights"]);
    let interleaved: &[_] = if form.is_wide {
        &["weights", "out"]
    } else {
        &["out"]
    };
    signature.align_to(16, interleaved);
    signature.interleave(interleaved);

    let product = Product {
        form,
        rows: groups.rows,
        inputs: starts(signature, "in", groups.in_depth, groups.rows * form.depth)?,
        panels: starts(
            signature,
            "weights",
            groups.in_depth * groups.in_columns,
            form.columns * form.depth,
        )?,
        outputs: starts(
            signature,
            "out",
            groups.in_columns,
            groups.rows * form.columns,
        )?,
    };
    let length = groups.rows * form.columns;
    let are_in_order = product
        .outputs
        .iter()
        .enumerate()
        .all(|(row, &start)| start == row * length);
    let is_whole = are_in_order
        && signature.shape("out")?.iter().product::<usize>() == groups.in_columns * length;
    let kernel = match (operand, partial) {
        _ if form.takes_fp8() => fp8_kernel(signature, product),
        (DataType::Float32, _) => kernel::<f32, f32>(signature, product),
        (_, DataType::Float32) => kernel::<f16, f32>(signature, product),
        _ => kernel::<f16, f16>(signature, product),
    }?;
    let flops = 2 * groups.rows * groups.in_columns * form.columns * groups.in_depth * form.depth;
    let kernel = if is_whole {
        kernel.writing_everything()
    } else {
        kernel
    };
    Ok(kernel
        .with_flops(flops as u64, operand)
        .with_cost(move |device| {
            let has_unit =
                form.parts_of_panel(device) == 1 && (device == Device::C600 || !form.takes_fp8());
            let is_covered = has_unit && per_worker(groups.rows) >= 3;
            let origin = if is_covered {
                Origin::Vendor
            } else {
                Origin::Assumed
            };
            Cost::new(form.cycles_on(device, groups) as u64, origin)
        }))
}

/// A form, and where each row of its three fields starts.
struct Product {
    form: Form,
    rows: usize,
    inputs: Vec<usize>,
    panels: Vec<usize>,
    outputs: Vec<usize>,
}

impl Product {
    #[inline(always)]
    fn run<A: Stored<Wide = f32>, B: Stored<Wide = f32>>(
        &self,
        x: &[A],
        panels: &[A],
        out: &mut [B],
        mode: Mode,
    ) {
        let Form { depth, columns, .. } = self.form;
        let mut weights = Weights::new(self.form, self.inputs.len(), self.outputs.len(), mode);
        for (depth_group, starts) in self.panels.chunks_exact(self.outputs.len()).enumerate() {
            for (column_group, &start) in starts.iter().rev().enumerate() {
                let panel = &panels[start..][..columns * depth];
                weights.set_panel(depth_group, column_group, panel);
            }
        }
        weights.multiply(
            #[inline(always)]
            |LeftBlock {
                 rows,
                 height,
                 values,
             }| {
                for (&start, values) in self
                    .inputs
                    .iter()
                    .zip(values.chunks_exact_mut(height * depth))
                {
                    let part = &x[start..][rows.start * depth..rows.end * depth];
                    A::widen(part, &mut values[..part.len()], mode);
                }
            },
            Results {
                rows: self.rows,
                starts: &self.outputs,
                values: out,
            },
        );
    }
}

/// The values of fp8 codes, in the format and at the scale that a byte of metadata gives.
#[inline(always)]
pub(super) fn decoded(codes: &[u8], metadata: u8) -> Checked<WorkSpace<f32>> {
    let mut values = WorkSpace::new(codes.len());
    Decoder::from_metadata(metadata)
        .decode_slice(codes, &mut values)
        .map_err(VertexError::new)?;
    Ok(values)
}

/// Each code is exact in `f32` at any scale, and so is the product of two.
fn fp8_kernel(signature: &mut Signature, product: Product) -> Checked<Kernel> {
    let codes = [
        signature.input::<u8>("in", None)?,
        signature.input::<u8>("weights", None)?,
    ];
    let metadata = [
        signature.input::<u8>(METADATA[0], 1)?,
        signature.input::<u8>(METADATA[1], 1)?,
    ];
    let out = signature.output::<f16>("out", None)?;
    signature.needs_fp8_unit();
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            let side =
                |side: usize| decoded(fields.read(codes[side])?, fields.read(metadata[side])?[0]);
            let (x, weights) = (side(0)?, side(1)?);
            product.run::<f32, f16>(&x, &weights, fields.write(out)?, fields.mode);
            Ok(())
        },
    ))
}

fn kernel<A: Stored<Wide = f32>, B: Stored<Wide = f32>>(
    signature: &mut Signature,
    product: Product,
) -> Checked<Kernel> {
    let x = signature.input::<A>("in", None)?;
    let weights = signature.input::<A>("weights", None)?;
    let out = signature.output::<B>("out", None)?;
    Ok(Kernel::new(
        #[inline(always)]
        move |fields| {
            product.run(
                fields.read(x)?,
                fields.read(weights)?,
                fields.write(out)?,
                fields.mode,
            );
            Ok(())
        },
    ))
}
