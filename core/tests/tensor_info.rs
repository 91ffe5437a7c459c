//! Data types, shapes and tensor info.

use quartile_core::{
    DataType, DataTypeError, IpuType, Shape, ShapeError, TensorInfo, TensorInfoError,
};

fn shape(dims: &[usize]) -> Shape {
    Shape::new(dims).unwrap()
}

#[test]
fn every_type_has_both_names_and_its_size() {
    let table = "UINT8 uint8 1, INT8 int8 1, UINT16 uint16 2, INT16 int16 2, INT32 int32 4, INT64 int64 8, \
        UINT32 uint32 4, UINT64 uint64 8, BOOL bool 1, FLOAT float32 4, FLOAT16 float16 2, BFLOAT16 bfloat16 2, \
        DOUBLE float64 8, COMPLEX64 complex64 8, COMPLEX128 complex128 16, STRING string -, UNDEFINED undefined -, \
        FLOAT8_143 float8_143 1, FLOAT8_152 float8_152 1, FLOAT8_E4M3FN float8_e4m3fn 1, FLOAT8_E5M2 float8_e5m2 1";
    assert_eq!(DataType::ALL.len(), 21);
    for (&dtype, row) in DataType::ALL.iter().zip(table.split(", ")) {
        let size = dtype.size().map_or("-".to_owned(), |size| size.to_string());
        assert_eq!(format!("{} {dtype} {size}", dtype.name()), row);
        assert_eq!(
            (dtype.name().parse(), dtype.numpy_name().parse()),
            (Ok(dtype), Ok(dtype))
        );
    }
    assert_eq!("float".parse::<DataType>(), Err(DataTypeError::UnknownName));
}

#[test]
fn ipu_types_convert_where_there_is_one_answer() {
    let names = [
        "bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "", "", "", "float16",
        "float32",
    ];
    for (code, name) in (1..).zip(names) {
        let ipu = IpuType::from_code(code).unwrap();
        assert_eq!(
            (ipu.code(), DataType::try_from(ipu).ok()),
            (code, name.parse().ok())
        );
        if let Ok(dtype) = name.parse::<DataType>() {
            assert_eq!(
                (IpuType::try_from(dtype), dtype.size()),
                (Ok(ipu), Some(ipu.size()))
            );
        }
    }
    assert_eq!(
        [IpuType::from_code(0), IpuType::from_code(13)],
        [None, None]
    );
    assert_eq!(
        (
            IpuType::Long.size(),
            IpuType::try_from(DataType::Float8F152)
        ),
        (4, Ok(IpuType::Quarter))
    );
    assert!(IpuType::try_from(DataType::Float64).is_err());
}

#[test]
fn shape_text_reads_and_prints() {
    for (text, dims) in [("(5,5)", &[5, 5][..]), ("(7)", &[7]), ("()", &[])] {
        assert_eq!(
            (text.parse(), shape(dims).to_string()),
            (Ok(shape(dims)), text.to_owned())
        );
    }
    assert_eq!(" ( 4 , 5, ) ".parse(), Ok(shape(&[4, 5])));
    for text in ["", "4,5", "(4,,5)", "(,)", "(-1)", "(+1)", "(4 5)", "(4.0)"] {
        assert_eq!(text.parse::<Shape>(), Err(ShapeError::Syntax), "{text}");
    }
    assert_eq!(
        "(1,1,1,1,1,1,1,1,1)".parse::<Shape>(),
        Err(ShapeError::TooManyAxes)
    );
    assert_eq!(
        "(99999999999999999999)".parse::<Shape>(),
        Err(ShapeError::Overflow)
    );
}

#[test]
fn info_answers_from_its_parts() {
    let info = TensorInfo::parse("FLOAT16", "(2,3,4)").unwrap();
    assert_eq!(
        info,
        TensorInfo::new("FLOAT16".parse().unwrap(), shape(&[2, 3, 4]))
    );
    assert_eq!(
        (info.data_type().name(), info.data_type().numpy_name()),
        ("FLOAT16", "float16")
    );
    assert_eq!((info.rank(), info.nelms(), info.nbytes()), (3, 24, Ok(48)));
    assert_eq!(
        [0, 1, 2, 3].map(|axis| info.dim(axis)),
        [Some(2), Some(3), Some(4), None]
    );
    assert_eq!(info.meta_shape().rank(), 0);
    assert_eq!(TensorInfo::new(DataType::Int8, shape(&[])).nbytes(), Ok(1));
}

#[test]
fn setters_change_one_part_and_equality_sees_each() {
    let original = TensorInfo::new(DataType::Float32, shape(&[2, 3])).with_meta_shape(shape(&[6]));
    let mut info = original.clone();
    assert_eq!(info, original);
    assert_ne!(*info.clone().set_data_type(DataType::Int8), original);
    assert_ne!(*info.clone().set_shape(shape(&[3, 2])), original);
    assert_ne!(*info.clone().set_meta_shape(shape(&[1, 6])), original);
    info.set_data_type(DataType::Int8).set_shape(shape(&[5, 6]));
    assert_eq!(
        (info.data_type(), &**info.shape(), &**info.meta_shape()),
        (DataType::Int8, &[5, 6][..], &[6][..])
    );
    assert_eq!(**info.set_meta_shape(shape(&[3, 4])).meta_shape(), [3, 4]);
}

#[test]
fn strides_are_numpys() {
    let strides = |dtype, dims: &[usize]| {
        TensorInfo::new(dtype, shape(dims))
            .strides()
            .unwrap()
            .to_vec()
    };
    assert_eq!(strides(DataType::Float32, &[2, 4, 1, 3]), [48, 12, 12, 4]);
    assert_eq!(strides(DataType::Int16, &[1000, 2]), [4, 2]);
    assert_eq!(strides(DataType::Bool, &[5]), [1]);
    assert!(strides(DataType::Uint32, &[]).is_empty());
}

#[test]
fn sizes_never_wrap() {
    let half = 1 << (usize::BITS / 2);
    assert_eq!(Shape::new(&[half, half]), Err(ShapeError::Overflow));
    assert_eq!(Shape::new(&[half, 0, half]), Err(ShapeError::Overflow));
    let info = TensorInfo::new(DataType::Float32, shape(&[half, half / 4]));
    assert_eq!(info.nbytes(), Err(ShapeError::Overflow.into()));
    assert!(info.strides().is_err());
    let text = TensorInfo::new(DataType::String, shape(&[1]));
    assert_eq!(
        text.nbytes(),
        Err(TensorInfoError::Unsized(DataType::String))
    );
}
