//! Shape text, sizes and strides are what 128-bit arithmetic says, or an error. They never wrap.

#![no_main]

use quartile_core::{DataType, MAX_RANK, Shape, TensorInfo};

fn product(dims: &[usize], factor: usize) -> u128 {
    dims.iter().fold(factor as u128, |product, &dim| {
        product.saturating_mul(dim as u128)
    })
}

fn check(dtype: DataType, dims: &[usize]) {
    let nonzero: Vec<usize> = dims.iter().map(|&dim| dim.max(1)).collect();
    let fits = |size: usize| product(&nonzero, size) <= isize::MAX as u128;
    let text = format!(
        "({})",
        dims.iter()
            .map(usize::to_string)
            .collect::<Vec<_>>()
            .join(",")
    );
    assert_eq!(Shape::new(dims).is_ok(), dims.len() <= MAX_RANK && fits(1));
    assert_eq!(Shape::new(dims), text.parse());
    let Ok(shape) = Shape::new(dims) else { return };
    assert_eq!(
        (shape.to_string(), shape.nelms() as u128),
        (text, product(dims, 1))
    );

    let (info, size) = (
        TensorInfo::new(dtype, shape),
        dtype.size().filter(|&size| fits(size)),
    );
    assert_eq!(
        info.nbytes().ok().map(|bytes| bytes as u128),
        size.map(|size| product(dims, size))
    );
    let strides = size.map(|size| {
        (1..=dims.len())
            .map(|axis| product(&nonzero[axis..], size))
            .collect::<Vec<_>>()
    });
    assert_eq!(
        info.strides()
            .ok()
            .map(|strides| strides.iter().map(|&stride| stride as u128).collect()),
        strides
    );
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, rest)) = data.split_first() else {
        return;
    };
    let dtype = DataType::ALL[usize::from(choice) % DataType::ALL.len()];
    // Each pair of bytes is a length near a power of two.
    check(
        dtype,
        &rest
            .as_chunks()
            .0
            .iter()
            .map(|&[power, offset]| {
                (1_usize << (power % 64)).wrapping_add_signed(isize::from(offset as i8 / 32))
            })
            .collect::<Vec<_>>(),
    );
    if let Ok(text) = str::from_utf8(rest)
        && let Ok(shape) = text.parse::<Shape>()
    {
        let numbers = text
            .split(|c: char| !c.is_ascii_digit())
            .filter(|digits| !digits.is_empty());
        assert_eq!(
            *shape,
            numbers
                .map(|digits| digits.parse().unwrap())
                .collect::<Vec<usize>>()
        );
        check(dtype, &shape);
    }
});
