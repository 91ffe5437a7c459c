//! Rust data becoming host tensors, as with popxl's `to_numpy`.

use quartile_sim::fp8::{F8F143, F8F152};
use quartile_sim::half::{bf16, f16};
use quartile_sim::ndarray::{Array2, array, s};
use quartile_sim::{Conversion, DataType, HostTensor, IntoHost, Scalar};

use crate::{Test, assert_fails};

fn converted<'a>(data: impl IntoHost<'a>, dtype: DataType) -> quartile_sim::Result<HostTensor<'a>> {
    HostTensor::convert(data, Conversion::default().dtype(dtype))
}

#[test]
fn arrays_lists_and_scalars_narrow_to_32_bits_unless_told_not_to() -> Test {
    assert_eq!(
        HostTensor::new(array![0.5_f64, 2.0])?.to_vec::<f32>()?,
        [0.5, 2.0]
    );
    assert_eq!(HostTensor::new(&[7_u64][..])?.to_vec::<u32>()?, [7]);
    assert_eq!(
        HostTensor::new(vec![vec![1_i64, 2], vec![-3, 4]])?.to_array::<i32>()?,
        array![[1, 2], [-3, 4]].into_dyn()
    );
    for (scalar, dtype) in [
        (HostTensor::new(0.0)?, DataType::Float32),
        (HostTensor::new(0)?, DataType::Int32),
        (HostTensor::new(false)?, DataType::Bool),
    ] {
        assert_eq!((scalar.dtype(), scalar.shape().len()), (dtype, 0));
    }
    assert_eq!(
        HostTensor::convert([0.1_f64], Conversion::default().keep_64_bits())?.to_vec::<f64>()?,
        [0.1]
    );
    assert_fails(
        HostTensor::new([1_i64, 1 << 31]),
        &["element 1", "2147483648", "int32"],
    );
    assert_fails(
        HostTensor::new(vec![vec![1], vec![2, 3], vec![]]),
        &["ragged"],
    );
    assert_fails(HostTensor::new(1)?.to_vec::<f32>(), &["int32", "float32"]);
    Ok(())
}

#[test]
fn an_explicit_type_wins_and_rounds_once() -> Test {
    assert_eq!(
        converted([1.5_f32], DataType::Float64)?.to_vec::<f64>()?,
        [1.5]
    );
    assert_eq!(
        HostTensor::convert(
            [1.5_f64],
            Conversion::default()
                .keep_64_bits()
                .dtype(DataType::Float32)
        )?
        .dtype(),
        DataType::Float32
    );
    assert_eq!(
        converted(1, DataType::Float16)?.to_vec::<f16>()?,
        [f16::ONE]
    );
    assert_eq!(
        converted(1.0 + 2_f64.powi(-11) + 2_f64.powi(-40), DataType::Float16)?.bytes(),
        [0x01, 0x3c]
    );
    assert_eq!(
        converted(1.0 + 2_f64.powi(-8) + 2_f64.powi(-40), DataType::Bfloat16)?.bytes(),
        [0x81, 0x3f]
    );
    assert_eq!(
        converted([65519.999999, f64::INFINITY], DataType::Float16)?.to_vec::<f16>()?,
        [f16::MAX, f16::INFINITY]
    );
    assert_eq!(
        converted([0.0_f32, 1.0, 2.0, 3.0], DataType::Float8F143)?.bytes(),
        [0, 0x40, 0x48, 0x4c]
    );
    assert_eq!(
        converted(array![1.0_f64, 3.0], DataType::Float8F152)?.bytes(),
        [0x40, 0x46]
    );
    assert_eq!(
        converted(0.1, DataType::Float8F143)?.to_vec::<F8F143>()?[0].to_f32(),
        0.1015625
    );
    assert_eq!(
        converted([F8F143::NAN, F8F143::MAX], DataType::Float8F143)?.bytes(),
        [0x80, 0x7f]
    );
    assert_fails(converted(f32::NAN, DataType::Int8), &["NaN", "int8"]);
    Ok(())
}

#[test]
fn data_is_borrowed_unless_a_copy_is_asked_for_or_needed() -> Test {
    fn shares<T: Scalar>(one: T) -> quartile_sim::Result<[bool; 2]> {
        let array = Array2::from_elem((2, 2), one);
        let shares = |conversion| {
            HostTensor::convert(&array, conversion)
                .map(|tensor| tensor.bytes().as_ptr() == array.as_ptr().cast())
        };
        Ok([
            shares(Conversion::default())?,
            shares(Conversion::default().copy())?,
        ])
    }
    let narrow = [
        shares(true)?,
        shares(1_u8)?,
        shares(1_i8)?,
        shares(1_u16)?,
        shares(1_i16)?,
        shares(1_u32)?,
        shares(1_i32)?,
    ];
    let floats = [
        shares(f16::ONE)?,
        shares(bf16::ONE)?,
        shares(1_f32)?,
        shares(F8F143::ONE)?,
        shares(F8F152::ONE)?,
    ];
    assert!(
        narrow
            .iter()
            .chain(&floats)
            .all(|&shares| shares == [true, false])
    );
    assert_eq!(
        [shares(1_u64)?, shares(1_i64)?, shares(1_f64)?],
        [[false; 2]; 3]
    );
    let nested = [[1, 2], [3, 4]];
    assert_eq!(
        HostTensor::new(&nested[..])?.bytes().as_ptr(),
        nested.as_ptr().cast()
    );
    Ok(())
}

#[test]
fn any_layout_comes_out_in_c_order() -> Test {
    let array = array![[1, 2, 3], [4, 5, 6]];
    assert_eq!(
        HostTensor::new(array.t())?,
        HostTensor::new([[1, 4], [2, 5], [3, 6]])?
    );
    assert_eq!(
        HostTensor::new(array.slice(s![..;-1, ..;2]))?,
        HostTensor::new([[4, 6], [1, 3]])?
    );
    assert_eq!(
        HostTensor::new(array![7].broadcast((2, 1)).unwrap())?,
        HostTensor::new([[7], [7]])?
    );
    assert_eq!(HostTensor::new(Vec::<[u8; 3]>::new())?.shape(), [0, 3]);
    Ok(())
}

#[test]
fn a_finite_number_never_narrows_to_infinity() -> Test {
    let narrowed =
        |value: f64, dtype| HostTensor::convert([value], Conversion::default().dtype(dtype));
    for (dtype, largest, too_large) in [
        (DataType::Float32, 3.402_823_5e38, 3.402_823_6e38),
        (DataType::Bfloat16, 3.39e38, 3.4e38),
        (DataType::Float16, 65519.0, 65520.0),
    ] {
        narrowed(largest, dtype)?;
        narrowed(f64::INFINITY, dtype)?;
        let error = narrowed(-too_large, dtype).unwrap_err();
        assert!(error.to_string().contains("does not fit"), "{error}");
    }
    Ok(())
}
