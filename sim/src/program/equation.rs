//! The rules that hold for every equation, whatever its vertex, and the way to and from the core's types.

use base64::{Engine, engine::general_purpose::STANDARD};
use quartile_core::wire::{self, Base64Data, IoType, ShapedArray, TileMapEquation, VertexIoInfo};
use quartile_core::{DataType, IpuType, Shape};

use crate::error::ensure;
use crate::vertex::{Equation, Field, Rows};
use crate::{Error, HostTensor, Result, TensorType, limits};

/// The most rows that a built equation may have in one field. No tile holds as many elements.
const MAX_ROWS: usize = 1 << 20;

pub(super) fn check(equation: &Equation) -> Result<()> {
    let Equation { inputs, outputs, .. } = equation;
    let has_scratch = equation.scratch.elements() > 0;
    let count = equation.fields().count() + usize::from(has_scratch);
    ensure!(count <= limits::FIELDS, "the equation has {count} fields; the limit is {}", limits::FIELDS);
    for (fields, wrong) in [(inputs, IoType::Out), (outputs, IoType::In)] {
        for field in fields {
            check_field(field, wrong).map_err(|error| error.within(format!("field `{}`", field.name)))?;
        }
    }
    equation
        .scratch
        .check()
        .and_then(|()| to_wire(&equation.scratch))
        .map_err(|error| error.within("the scratch space"))?;
    for (name, value) in &equation.floats {
        ensure!(value.is_finite(), "attribute `{name}` is {value}, which JSON would hold as null");
    }
    if equation.vertex.is_empty() {
        return check_reinterpretation(equation);
    }
    let mut names: Vec<&str> = equation
        .fields()
        .map(|field| &*field.name)
        .chain(has_scratch.then_some(&*equation.scratch_name))
        .collect();
    names.sort_unstable();
    if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(Error::invalid(format!("two fields are named `{}`", pair[0])));
    }
    for (fields, others) in [(inputs, outputs), (outputs, inputs)] {
        for (index, field) in fields.iter().enumerate().filter(|(_, field)| field.io == IoType::InOut) {
            let is_twin = |other: &Field| {
                other.io == field.io
                    && other.name == field.name
                    && other.ty == field.ty
                    && other.slices().eq(field.slices())
            };
            let leads = fields[..index].iter().all(|field| field.io == IoType::InOut);
            ensure!(
                leads && others.get(index).is_some_and(is_twin),
                "InOut field `{}` must be the same, {}, and come first in both lists",
                field.name,
                field.ty
            );
        }
    }
    Ok(())
}

fn check_field(field: &Field, wrong_io: IoType) -> Result<()> {
    let Field { ty, io, .. } = field;
    ty.check()?;
    to_wire(ty)?;
    ensure!(*io != wrong_io, "an {io:?} field is in the wrong list");
    ensure!(!field.is_scalar || ty.elements() == 1, "`is_scalar` needs one element, not {ty}");
    if let Some(bytes) = &field.constant {
        ensure!(*io == IoType::In, "only an In field can have constant data");
        ensure!(
            bytes.len() == ty.bytes(),
            "{ty} takes {} bytes, but the constant has {}",
            ty.bytes(),
            bytes.len()
        );
    }
    match &field.rows {
        Rows::Even(width) => {
            ensure!(ty.elements().checked_div(*width) <= Some(MAX_ROWS), "{ty} has more than {MAX_ROWS} rows")
        }
        Rows::Listed(slices) => {
            for wire::TensorSlice { begin, end } in slices {
                ensure!(
                    begin <= end && *end <= ty.elements() as u64,
                    "`slices2d` has {begin}..{end}, which is outside {ty}"
                );
            }
        }
    }
    Ok(())
}

fn check_reinterpretation(equation: &Equation) -> Result<()> {
    let (inputs, outputs) = (equation.inputs.len(), equation.outputs.len());
    ensure!(
        inputs == outputs,
        "with no vertex, each input is an output, but there are {inputs} and {outputs}"
    );
    ensure!(
        equation.ints.is_empty() && equation.floats.is_empty(),
        "with no vertex, attributes are not modelled"
    );
    for (input, output) in equation.inputs.iter().zip(&equation.outputs) {
        ensure!(
            input.ty.bytes() == output.ty.bytes(),
            "cannot read field `{}`, {}, as {}",
            input.name,
            input.ty,
            output.ty
        );
    }
    Ok(())
}

pub(super) fn from_wire(aval: &ShapedArray) -> Result<TensorType> {
    Ok(TensorType::new(DataType::try_from(aval.dtype).map_err(Error::invalid)?, &aval.shape))
}

pub(super) fn to_wire(ty: &TensorType) -> Result<ShapedArray> {
    let dtype = IpuType::try_from(ty.dtype).ok().filter(|&dtype| dtype != IpuType::Quarter);
    let dtype = dtype
        .ok_or_else(|| Error::invalid(format!("an equation or tile constant cannot hold {}", ty.dtype)))?;
    Ok(ShapedArray { dtype, shape: Shape::new(&ty.shape).map_err(Error::invalid)? })
}

/// A tile constant can be of the same types as a field.
pub(crate) fn check_tile_constant(ty: &TensorType) -> Result<()> {
    to_wire(ty).map(drop)
}

pub(super) fn decode(ty: TensorType, encoded_data: &str) -> Result<HostTensor<'static>> {
    ty.check()?;
    let data = Base64Data { encoded_data };
    let mut bytes = vec![0; data.decoded_len()];
    data.decode(&mut bytes).map_err(Error::invalid)?;
    HostTensor::from_bytes(ty, bytes)
}

pub(super) fn encode(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}

pub(super) fn owned(equation: &TileMapEquation) -> Result<Equation> {
    let field = |info: &VertexIoInfo| {
        let ty = from_wire(&info.aval)?;
        let constant = info
            .is_constant_input()
            .then(|| decode(ty.clone(), info.constant_data.encoded_data))
            .transpose()?;
        let (constant, rows) =
            (constant.map(|data| data.bytes().to_vec()), Rows::Listed(info.slices2d.to_vec()));
        Ok(Field { name: info.name.into(), io: info.iotype, ty, constant, is_scalar: info.is_scalar, rows })
    };
    let fields = |infos: &[VertexIoInfo]| {
        let named = |info| field(info).map_err(|error: Error| error.within(format!("field `{}`", info.name)));
        infos.iter().map(named).collect::<Result<_>>()
    };
    Ok(Equation {
        vertex: equation.vname.into(),
        label: equation.pname.into(),
        source_file: equation.gp_filename.into(),
        perf_estimate: equation.perf_estimate,
        sync: equation.sync,
        inputs: fields(equation.inputs_info)?,
        outputs: fields(equation.outputs_info)?,
        ints: equation
            .attributes_i32
            .iter()
            .map(|attribute| (attribute.name.into(), attribute.value))
            .collect(),
        floats: equation
            .attributes_f32
            .iter()
            .map(|attribute| (attribute.name.into(), attribute.value))
            .collect(),
        scratch_name: equation.tmp_space_name.into(),
        scratch: from_wire(&equation.tmp_space_aval)?,
    })
}

/// Lends the core's form of an equation to `then`.
pub(super) fn borrowed<R>(
    equation: &Equation,
    tiles: &[i32],
    then: impl FnOnce(&TileMapEquation) -> R,
) -> Result<R> {
    fn attributes<T: Copy>(list: &[(String, T)]) -> Vec<wire::Attribute<'_, T>> {
        list.iter().map(|(name, value)| wire::Attribute { name, value: *value }).collect()
    }
    let fields = || equation.inputs.iter().chain(&equation.outputs);
    let lists: Vec<(String, Vec<_>)> = fields()
        .map(|field| (encode(field.constant.as_deref().unwrap_or_default()), field.slices().collect()))
        .collect();
    let infos = fields().zip(&lists).map(|(field, (encoded_data, slices2d))| {
        let (aval, constant_data) = (to_wire(&field.ty)?, Base64Data { encoded_data });
        Ok(VertexIoInfo {
            aval,
            constant_data,
            iotype: field.io,
            is_scalar: field.is_scalar,
            name: &field.name,
            slices2d,
        })
    });
    let infos = infos.collect::<Result<Vec<_>>>()?;
    let (inputs_info, outputs_info) = infos.split_at(equation.inputs.len());
    Ok(then(&TileMapEquation {
        attributes_f32: &attributes(&equation.floats),
        attributes_i32: &attributes(&equation.ints),
        gp_filename: &equation.source_file,
        inputs_info,
        outputs_info,
        perf_estimate: equation.perf_estimate,
        pname: &equation.label,
        sync: equation.sync,
        tiles,
        tmp_space_aval: to_wire(&equation.scratch)?,
        tmp_space_name: &equation.scratch_name,
        vname: &equation.vertex,
    }))
}
