//! The rules of each operation: what operands it takes, and the types of its results.

use quartile_core::DataType;
use quartile_core::fp8::Format;

use super::{Op, Value, check_blocks};
use crate::error::ensure;
use crate::host::element_size;
use crate::text::counted;
use crate::{Error, Result, TensorType};

fn exactly<'a, const N: usize>(operands: &[&'a Value]) -> Result<[&'a Value; N]> {
    operands.try_into().map_err(|_| {
        Error::invalid(format!(
            "takes {}, not {}",
            counted(N, "operand"),
            operands.len()
        ))
    })
}

pub(super) fn one_row_each(name: &str, ty: &TensorType, tiles: usize) -> Result<()> {
    ensure!(
        ty.shape.first() == Some(&tiles),
        "`{name}` is {ty}, but axis 0 must have one row for each of {}",
        counted(tiles, "tile")
    );
    Ok(())
}

impl Op {
    /// The types of the results of an operation that has no blocks.
    pub fn result_types(&self, operands: &[&TensorType]) -> Result<Vec<TensorType>> {
        let unnamed = |&ty: &&TensorType| Value {
            name: "operand".into(),
            ty: ty.clone(),
        };
        let operands: Vec<_> = operands.iter().map(unnamed).collect();
        result_types(self, &operands.iter().collect::<Vec<_>>(), &[])
    }
}

/// `values` holds the values of its blocks.
pub(super) fn result_types(
    op: &Op,
    operands: &[&Value],
    values: &[Value],
) -> Result<Vec<TensorType>> {
    let only = || exactly(operands).map(|[x]| x);
    let ty = match op {
        Op::Put {
            tiles,
            replicated: true,
        } => only()?.ty.stacked(tiles.len()),
        Op::Put { tiles, .. } => {
            only().and_then(|x| one_row_each(&x.name, &x.ty, tiles.len()).map(|()| x.ty.clone()))?
        }
        Op::Gather {
            indices,
            previous_tiles,
            tiles,
        } => gather(only()?, indices, previous_tiles.len(), tiles.len())?,
        Op::TileConstant {
            data,
            tiles,
            replicated,
        } => {
            let [] = exactly(operands)?;
            let ty = if *replicated {
                data.tensor_type().stacked(tiles.len())
            } else {
                data.tensor_type().clone()
            };
            one_row_each("data", &ty, tiles.len())?;
            ty
        }
        Op::Constant(data) => exactly(operands).map(|[]| data.tensor_type().clone())?,
        Op::Slice {
            start,
            limit,
            strides,
        } => slice(only()?, start, limit, strides)?,
        Op::Reshape { shape } => {
            let Value { name, ty } = only()?;
            ensure!(
                ty.with_shape(shape).elements() == ty.elements(),
                "cannot reshape `{name}`, {ty}, to {shape:?}"
            );
            ty.with_shape(shape)
        }
        Op::Transpose { permutation } => {
            let Value { name, ty } = only()?;
            let rank = ty.shape.len();
            let valid =
                permutation.len() == rank && (0..rank).all(|axis| permutation.contains(&axis));
            ensure!(
                valid,
                "{permutation:?} is not a permutation of the axes of `{name}`, {ty}"
            );
            ty.with_shape(
                &permutation
                    .iter()
                    .map(|&axis| ty.shape[axis])
                    .collect::<Vec<_>>(),
            )
        }
        Op::Concatenate { axis } => concatenate(operands, *axis)?,
        Op::Broadcast { shape, axes } => broadcast(only()?, shape, axes)?,
        Op::Bitcast { dtype } => {
            let Value { name, ty } = only()?;
            ensure!(
                dtype.size() == ty.dtype.size(),
                "cannot read `{name}`, {ty}, as {dtype}, which has another width"
            );
            ty.with_dtype(*dtype)
        }
        Op::Cast { dtype } => {
            let Value { ty, .. } = only()?;
            let uses_fp8 = Format::of(*dtype).or(Format::of(ty.dtype)).is_some();
            ensure!(
                !uses_fp8,
                "cannot cast {} to {dtype}: fp8 needs pow2scale_cast_to_fp8 or pow2scale_cast_from_fp8",
                ty.dtype
            );
            ty.with_dtype(*dtype)
        }
        Op::ToFp8 { dtype, .. } | Op::FromFp8 { dtype } => {
            fp8_cast(exactly(operands)?, *dtype, matches!(op, Op::ToFp8 { .. }))?
        }
        Op::Barrier { operand_tiles, .. } => {
            let lists = operand_tiles.len();
            ensure!(
                !operands.is_empty() && operands.len() == lists,
                "has {} but {}",
                counted(operands.len(), "operand"),
                counted(lists, "tile list")
            );
            for (Value { name, ty }, tiles) in operands.iter().copied().zip(operand_tiles) {
                one_row_each(name, ty, tiles.len())?;
                ensure!(
                    ty.dtype != DataType::Bool,
                    "`{name}` is bool, which a barrier does not take"
                );
                let first = operands[0].ty.dtype;
                ensure!(
                    element_size(ty.dtype) == element_size(first),
                    "`{name}` is {}, not as wide as {first}",
                    ty.dtype
                );
            }
            return Ok(operands.iter().map(|operand| operand.ty.clone()).collect());
        }
        Op::Map(map) => {
            let fields = map.equation.operands().count();
            let instances = map.tiles.len();
            ensure!(
                operands.len() == fields,
                "the equation takes {}, not {}",
                counted(fields, "operand"),
                operands.len()
            );
            for (Value { name, ty }, field) in operands.iter().copied().zip(map.equation.operands())
            {
                let fits = ty.dtype == field.ty.dtype
                    && ty.shape.split_first() == Some((&instances, &field.ty.shape));
                ensure!(
                    fits,
                    "`{name}` is {ty}, but field `{}` needs {}",
                    field.name,
                    field.ty.stacked(instances)
                );
            }
            return Ok(map
                .equation
                .outputs
                .iter()
                .map(|field| field.ty.stacked(instances))
                .collect());
        }
        Op::Array { result, .. } => result.clone(),
        Op::Host(host) => return Ok(host.results.clone()),
        Op::Link(link) => {
            return link.result_types(
                &operands
                    .iter()
                    .map(|operand| &operand.ty)
                    .collect::<Vec<_>>(),
            );
        }
        Op::StreamRows => {
            let [table, indices] = exactly(operands)?.map(|operand| &operand.ty);
            match (table.shape(), indices.shape(), indices.dtype) {
                (&[layers, rows, columns], &[count], crate::DataType::Int32) if rows > 0 => {
                    table.with_shape(&[layers, count, columns])
                }
                _ => {
                    return Err(crate::Error::invalid(format!(
                        "{indices} cannot name rows of {table}"
                    )));
                }
            }
        }
        Op::Repeat(repeat) => return check_blocks::repeat(operands, repeat, values),
        Op::While {
            blocks: [condition, body],
            passes,
        } => {
            let mut used = condition
                .steps
                .iter()
                .flat_map(|step| &step.inputs)
                .chain(&condition.outputs);
            let carried = condition
                .inputs
                .get(..body.outputs.len())
                .unwrap_or_default();
            ensure!(
                !passes.is_counted || !used.any(|value| carried.contains(value)),
                "the number of passes cannot depend on a carried value"
            );
            check_blocks::decider("predicate", &values[condition.outputs[0].index()])?;
            return check_blocks::carried(operands, &body.outputs, values);
        }
        Op::Switch { branches } => return check_blocks::switch(operands, branches, values),
    };
    Ok(vec![ty])
}

fn gather(
    Value { name, ty }: &Value,
    indices: &[i32],
    rows: usize,
    tiles: usize,
) -> Result<TensorType> {
    one_row_each(name, ty, rows).map_err(|error| error.within("`previous_tiles`"))?;
    ensure!(
        indices.len() == tiles,
        "has {} indices for {}",
        indices.len(),
        counted(tiles, "tile")
    );
    for &index in indices {
        ensure!(
            usize::try_from(index).is_ok_and(|index| index < rows),
            "index {index} is out of range: `{name}` has {}",
            counted(rows, "row")
        );
    }
    Ok(ty.row().stacked(tiles))
}

fn slice(
    Value { name, ty }: &Value,
    start: &[usize],
    limit: &[usize],
    strides: &[usize],
) -> Result<TensorType> {
    let rank = ty.shape.len();
    ensure!(
        [start, limit, strides]
            .iter()
            .all(|list| list.len() == rank),
        "`start`, `limit` and `strides` need an entry for each axis of `{name}`, {ty}"
    );
    let length = |axis: usize| {
        let start = start[axis];
        let limit = limit[axis];
        let stride = strides[axis];
        ensure!(
            start <= limit && limit <= ty.shape[axis],
            "{start}:{limit} is out of range for axis {axis} of `{name}`, {ty}"
        );
        ensure!(stride > 0, "the stride of axis {axis} is 0");
        Ok((limit - start).div_ceil(stride))
    };
    Ok(TensorType {
        dtype: ty.dtype,
        shape: (0..rank).map(length).collect::<Result<_>>()?,
    })
}

fn concatenate(operands: &[&Value], axis: usize) -> Result<TensorType> {
    let Some(first) = operands.first() else {
        return Err(Error::invalid("takes at least one operand"));
    };
    ensure!(
        axis < first.ty.shape.len(),
        "`{}`, {}, has no axis {axis}",
        first.name,
        first.ty
    );
    let mut joined = first.ty.clone();
    for Value { name, ty } in &operands[1..] {
        let agrees = |other| other == axis || ty.shape[other] == joined.shape[other];
        let matches = ty.dtype == joined.dtype
            && ty.shape.len() == joined.shape.len()
            && (0..ty.shape.len()).all(agrees);
        ensure!(
            matches,
            "cannot join `{name}`, {ty}, to `{}`, {}, along axis {axis}",
            first.name,
            first.ty
        );
        joined.shape[axis] = joined.shape[axis].saturating_add(ty.shape[axis]);
    }
    Ok(joined)
}

fn broadcast(Value { name, ty }: &Value, shape: &[usize], axes: &[usize]) -> Result<TensorType> {
    let fits = |(index, (&axis, &length)): (usize, (&usize, &usize))| {
        !axes[..index].contains(&axis)
            && shape
                .get(axis)
                .is_some_and(|&target| length == target || length == 1)
    };
    let valid = axes.len() == ty.shape.len() && axes.iter().zip(&ty.shape).enumerate().all(fits);
    ensure!(
        valid,
        "cannot broadcast `{name}`, {ty}, to {shape:?} along the axes {axes:?}"
    );
    Ok(ty.with_shape(shape))
}

fn fp8_cast([x, scale]: [&Value; 2], to: DataType, encodes: bool) -> Result<TensorType> {
    let (wide, narrow) = if encodes {
        (x.ty.dtype, to)
    } else {
        (to, x.ty.dtype)
    };
    let cast = || format!("cannot cast `{}` from {} to {to}", x.name, x.ty.dtype);
    ensure!(
        matches!(wide, DataType::Float16 | DataType::Float32),
        "{}: {wide} should be float16 or float32",
        cast()
    );
    ensure!(
        Format::of(narrow).is_some(),
        "{}: {narrow} should be an fp8 type",
        cast()
    );
    ensure!(
        scale.ty.dtype == DataType::Int32 && scale.ty.elements() == 1,
        "the scale `{}` should be an int32 scalar, not {}",
        scale.name,
        scale.ty
    );
    Ok(x.ty.with_dtype(to))
}
