//! The way to and from the core's types, which borrow their data.

use base64::{Engine, engine::general_purpose::STANDARD};
use quartile_core::wire::{
    Attribute, Base64Data, Json, ShapedArray, TileMapEquation, VertexIoInfo,
};
use quartile_core::{DataType, IpuType, Shape};

use crate::{Equation, Field, Rows};
use crate::{Error, HostTensor, Result, TensorType};

pub fn from_wire(aval: &ShapedArray) -> Result<TensorType> {
    Ok(TensorType::new(
        DataType::try_from(aval.dtype).map_err(Error::invalid)?,
        &aval.shape,
    ))
}

pub fn to_wire(ty: &TensorType) -> Result<ShapedArray> {
    let dtype = IpuType::try_from(ty.dtype)
        .ok()
        .filter(|&dtype| dtype != IpuType::Quarter);
    let dtype = dtype.ok_or_else(|| {
        Error::invalid(format!(
            "an equation or tile constant cannot hold {}",
            ty.dtype
        ))
    })?;
    Ok(ShapedArray {
        dtype,
        shape: Shape::new(&ty.shape).map_err(Error::invalid)?,
    })
}

pub fn decode(ty: TensorType, encoded_data: &str) -> Result<HostTensor<'static>> {
    ty.check()?;
    let data = Base64Data { encoded_data };
    let mut bytes = vec![0; data.decoded_len()];
    data.decode(&mut bytes).map_err(Error::invalid)?;
    HostTensor::from_bytes(ty, bytes)
}

pub fn encode(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}

pub fn owned(equation: &TileMapEquation) -> Result<Equation> {
    let field = |info: &VertexIoInfo| {
        let ty = from_wire(&info.aval)?;
        let constant = info
            .is_constant_input()
            .then(|| decode(ty.clone(), info.constant_data.encoded_data))
            .transpose()?;
        let (constant, rows) = (
            constant.map(|data| data.bytes().to_vec()),
            Rows::Listed(info.slices2d.to_vec()),
        );
        Ok(Field {
            name: info.name.into(),
            io: info.iotype,
            ty,
            constant,
            is_scalar: info.is_scalar,
            rows,
        })
    };
    let fields = |infos: &[VertexIoInfo]| {
        let named = |info| {
            field(info).map_err(|error: Error| error.within(format!("field `{}`", info.name)))
        };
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
pub fn borrowed<R>(
    equation: &Equation,
    tiles: &[i32],
    then: impl FnOnce(&TileMapEquation) -> R,
) -> Result<R> {
    fn attributes<T: Copy>(list: &[(String, T)]) -> Vec<Attribute<'_, T>> {
        list.iter()
            .map(|(name, value)| Attribute {
                name,
                value: *value,
            })
            .collect()
    }
    let fields = || equation.inputs.iter().chain(&equation.outputs);
    let lists: Vec<(String, Vec<_>)> = fields()
        .map(|field| {
            (
                encode(field.constant.as_deref().unwrap_or_default()),
                field.slices().collect(),
            )
        })
        .collect();
    let infos = fields()
        .zip(&lists)
        .map(|(field, (encoded_data, slices2d))| {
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

pub fn json_of<'a>(value: &impl Json<'a>) -> Result<String> {
    value
        .write_json(&mut vec![0; value.json_len()])
        .map(str::to_owned)
        .map_err(Error::invalid)
}
