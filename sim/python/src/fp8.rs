//! The fp8 casts, on arrays in C order. The 16-bit floats cross as `uint16`, .

use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ORDER, PY_ARRAY_API};
use numpy::prelude::*;
use numpy::{PyArrayDescr, PyArrayDyn, PyReadonlyArrayDyn, PyReadwriteArrayDyn, PyUntypedArray};
use pyo3::prelude::*;
use quartile_core::DataType;
use quartile_core::fp8::{Decoder, Encoder, Format, Log2Scale, Overflow};
use quartile_sim::half::{bf16, f16};

use crate::error::invalid;
use crate::tensor::data_type;

/// Evaluates an expression with `$Float` as the type that `$dtype` names, and `$Stored` as the one that it crosses as.
macro_rules! for_float {
    ($dtype:expr, $Float:ident, $Stored:ident => $body:expr) => {
        for_float!(@ $dtype, $Float, $Stored, $body, Float32 f32 f32, Float64 f64 f64, Float16 f16 u16, Bfloat16 bf16 u16)
    };
    (@ $dtype:expr, $Float:ident, $Stored:ident, $body:expr, $($name:ident $float:ident $stored:ident),*) => {
        match data_type($dtype)? {
            $(DataType::$name => {
                type $Float = $float;
                type $Stored = $stored;
                $body
            })*
            other => Err(invalid(format!("{other} is not a float type of 16 bits or more"))),
        }
    };
}

fn format(name: &str) -> PyResult<Format> {
    Format::of(data_type(name)?).ok_or_else(|| invalid(format!("{name} is not an fp8 format")))
}

fn encoder(name: &str, saturate: bool) -> PyResult<Encoder> {
    let overflow = if saturate {
        Overflow::Saturate
    } else {
        Overflow::Nan
    };
    Ok(Encoder::new(format(name)?).with_overflow(overflow))
}

/// A new array in C order, with the shape of `like` and elements of one byte, which `fill` must write.
#[allow(
    unsafe_code,
    reason = "NumPy's own `empty` and `view` would add a tenth to the time of 64K values"
)]
fn filled<'py>(
    like: &Bound<'py, PyUntypedArray>,
    dtype: &Bound<'py, PyArrayDescr>,
    fill: impl FnOnce(&mut [u8]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyAny>> {
    if dtype.itemsize() != 1 {
        return Err(invalid(format!("{dtype} is not an fp8 format")));
    }
    let py = like.py();
    // SAFETY: both pointers are of live objects, and NumPy takes over the new reference to the type. It returns a
    // new reference, or null with an exception set.
    let array = unsafe {
        let dtype = dtype.clone().into_dtype_ptr();
        let array = PY_ARRAY_API.PyArray_NewLikeArray(
            py,
            like.as_array_ptr(),
            NPY_ORDER::NPY_CORDER,
            dtype,
            0,
        );
        Bound::from_owned_ptr_or_err(py, array)?
    };
    let data = array.cast::<PyUntypedArray>()?.as_array_ptr();
    // SAFETY: the array has one byte for each element of `like`, side by side, at an address that is never null.
    // Nothing else refers to it yet, and `fill` only writes.
    fill(unsafe {
        std::slice::from_raw_parts_mut((*_PyArray_GET_ITEM_DATA(data)).data.cast(), like.len())
    })?;
    Ok(array)
}

/// Returns `None` unless `values` is an aligned array of this `dtype` in C order.
#[pyfunction]
pub fn encode<'py>(
    values: &Bound<'py, PyAny>,
    dtype: &str,
    format: &str,
    codes: &Bound<'py, PyArrayDescr>,
    log2_scale: i32,
    saturate: bool,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let py = values.py();
    let encoder =
        encoder(format, saturate)?.with_scale(Log2Scale::new(log2_scale).map_err(invalid)?);
    for_float!(dtype, Float, Stored => {
        let array = values.cast::<PyArrayDyn<Stored>>().ok();
        let Some(array) = array.filter(|array| array.is_c_contiguous() && array.is_aligned()) else {
            return Ok(None);
        };
        let borrowed = array.try_readonly()?;
        let values: &[Float] = bytemuck::cast_slice(borrowed.as_slice()?);
        let encode = |codes: &mut [u8]| py.detach(|| encoder.encode_slice(values, codes)).map_err(invalid);
        filled(array.as_untyped(), codes, encode).map(Some)
    })
}

#[pyfunction]
pub fn decode(
    codes: PyReadonlyArrayDyn<u8>,
    format: &str,
    values: &Bound<PyAny>,
    dtype: &str,
    log2_scale: i32,
) -> PyResult<()> {
    let py = values.py();
    let decoder = Decoder::new(self::format(format)?)
        .with_scale(Log2Scale::new(log2_scale).map_err(invalid)?);
    let codes = codes.as_slice()?;
    for_float!(dtype, Float, Stored => {
        let mut values: PyReadwriteArrayDyn<Stored> = values.extract()?;
        let values: &mut [Float] = bytemuck::cast_slice_mut(values.as_slice_mut()?);
        py.detach(|| decoder.decode_slice(codes, values)).map_err(invalid)
    })
}

#[pyfunction]
pub fn auto_scale(
    values: &Bound<PyAny>,
    dtype: &str,
    format: &str,
    saturate: bool,
) -> PyResult<i32> {
    let py = values.py();
    let encoder = encoder(format, saturate)?;
    for_float!(dtype, Float, Stored => {
        let values: PyReadonlyArrayDyn<Stored> = values.extract()?;
        let values: &[Float] = bytemuck::cast_slice(values.as_slice()?);
        Ok(py.detach(|| encoder.with_auto_scale(values).scale().get()))
    })
}
