//! Casts, strides and equations, all in fixed buffers. The host compiles this too, to compare the results.

#![allow(dead_code, reason = "the fields are read through `Debug`")]

use quartile_core::fp8::{Counts, Encoder, Format};
use quartile_core::wire::{Buffers, IoType, Json, ParseError, TileMapEquation, VertexIoInfo};
use quartile_core::{DataType, IpuType, Shape, Strides, TensorInfo};

const NEGATION: &str = r#"{"vname": "popops::UnaryOp1D<popops::expr::UnaryOpType::NEGATE,float>", "pname": "n\u00e9g",
  "tiles": [3, 1471.0], "sync": false, "perf_estimate": 0, "gp_filename": "", "attributes_i32": [], "attributes_f32": [],
  "inputs_info": [{"name": "in", "iotype": 0, "aval": {"dtype": 12, "shape": [3]},
                   "constant_data": null, "is_scalar": false, "slices2d": []}],
  "outputs_info": [{"name": "out", "iotype": 1, "aval": {"dtype": 12, "shape": [3]},
                    "constant_data": null, "is_scalar": false, "slices2d": []}],
  "tmp_space_name": "", "tmp_space_aval": {"dtype": 3, "shape": [0]}}"#;

#[derive(Debug)]
pub struct Results<'a> {
    pub encoder: Encoder,
    pub codes: [u8; 48],
    pub counts: Counts,
    pub decoded: [f32; 48],
    pub strides: Strides,
    /// Whether a size past `isize::MAX` is refused, however wide that is.
    pub overflow_is_refused: bool,
    pub equation: &'a str,
}

#[derive(Debug)]
pub enum Error {
    Parse(ParseError),
    Other(&'static str),
}

fn at<E>(place: &'static str) -> impl Fn(E) -> Error {
    move |_| Error::Other(place)
}

pub fn run(text: &mut [u8]) -> Result<Results<'_>, Error> {
    let samples: [f32; 48] = core::array::from_fn(|i| (i as f32 - 20.0) * (i * i) as f32 / 7e4);
    let encoder = Encoder::new(Format::F143).with_auto_scale(&samples);
    let (mut codes, mut decoded) = ([0; 48], [0.0; 48]);
    let counts = encoder
        .encode_slice_counting(&samples, &mut codes)
        .map_err(at("encode"))?;
    encoder
        .decoder()
        .map_err(at("scale"))?
        .decode_slice(&codes, &mut decoded)
        .map_err(at("decode"))?;

    let strides = TensorInfo::parse("FLOAT", "(2,4,1,3)")
        .and_then(|info| info.strides())
        .map_err(at("strides"))?;
    let huge = Shape::new(&[usize::MAX / 4]).map_err(at("shape"))?;
    let overflow_is_refused = TensorInfo::new(DataType::Float32, huge).nbytes().is_err();

    let (mut integers, mut fields, mut escaped) = ([0; 4], <[VertexIoInfo; 2]>::default(), [0; 8]);
    let buffers = Buffers {
        integers: &mut integers,
        fields: &mut fields,
        text: &mut escaped,
        ..Buffers::default()
    };
    let negation =
        TileMapEquation::read_json(NEGATION.as_bytes(), buffers).map_err(Error::Parse)?;

    // A product on the same tiles, of the same shape.
    let field = |name, iotype| {
        VertexIoInfo::new(
            name,
            iotype,
            IpuType::Float,
            negation.inputs_info[0].aval.shape.clone(),
        )
    };
    let product = TileMapEquation {
        vname: "popops::BinaryOp1D<popops::expr::BinaryOpType::MULTIPLY,float>",
        pname: "mul",
        tiles: negation.tiles,
        inputs_info: &[field("in1", IoType::In), field("in2", IoType::In)],
        outputs_info: &[field("out", IoType::Out)],
        ..TileMapEquation::default()
    };
    let equation = product.write_json(text).map_err(at("write"))?;
    Ok(Results {
        encoder,
        codes,
        counts,
        decoded,
        strides,
        overflow_is_refused,
        equation,
    })
}
