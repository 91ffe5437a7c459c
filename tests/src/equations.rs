//! The core's equation JSON, held against serde_json.

use arbitrary::{Result, Unstructured};
use quartile_core::wire::*;
use quartile_core::{IpuType, Shape};
use serde_json::{Value, json};

/// The buffers in the order of [`read`]'s sizes.
const BUFFERS: [Buffer; 6] = [
    Buffer::Integers,
    Buffer::Fields,
    Buffer::Slices,
    Buffer::AttributesI32,
    Buffer::AttributesF32,
    Buffer::Text,
];

fn filled<T: Default>(length: usize) -> Vec<T> {
    std::iter::repeat_with(T::default).take(length).collect()
}

/// Reads an equation into buffers of these sizes, and returns what it writes back and what it holds.
fn read(json: &[u8], sizes: [usize; 6]) -> Result<(String, Value), ParseError> {
    let (mut integers, mut fields, mut slices) =
        (filled(sizes[0]), filled(sizes[1]), filled(sizes[2]));
    let (mut attributes_i32, mut attributes_f32, mut text) =
        (filled(sizes[3]), filled(sizes[4]), filled(sizes[5]));
    let buffers = Buffers {
        integers: &mut integers,
        fields: &mut fields,
        slices: &mut slices,
        attributes_i32: &mut attributes_i32,
        attributes_f32: &mut attributes_f32,
        text: &mut text,
        tile_lists: &mut [],
    };
    let equation = TileMapEquation::read_json(json, buffers)?;
    Ok((
        equation
            .write_json(&mut vec![0; equation.json_len()])
            .unwrap()
            .to_owned(),
        contents(&equation),
    ))
}

/// An equation's contents, taken from its fields and not through its `Serialize`.
fn contents(equation: &TileMapEquation) -> Value {
    let aval = |aval: &ShapedArray| json!({"dtype": aval.dtype.code(), "shape": *aval.shape});
    let field = |field: &VertexIoInfo| {
        let slices: Value = field
            .slices2d
            .iter()
            .map(|slice| json!({"begin": slice.begin, "end": slice.end}))
            .collect();
        let data = field
            .is_constant_input()
            .then(|| json!({"encoded_data": field.constant_data.encoded_data}));
        json!({"aval": aval(&field.aval), "constant_data": data, "iotype": field.iotype as u8, "is_scalar": field.is_scalar, "name": field.name, "slices2d": slices})
    };
    json!({
        "attributes_f32": equation.attributes_f32.iter().map(|a| json!({"name": a.name, "value": f64::from(a.value)})).collect::<Value>(),
        "attributes_i32": equation.attributes_i32.iter().map(|a| json!({"name": a.name, "value": a.value})).collect::<Value>(),
        "inputs_info": equation.inputs_info.iter().map(field).collect::<Value>(),
        "outputs_info": equation.outputs_info.iter().map(field).collect::<Value>(),
        "gp_filename": equation.gp_filename, "perf_estimate": equation.perf_estimate, "pname": equation.pname, "sync": equation.sync,
        "tiles": equation.tiles, "tmp_space_aval": aval(&equation.tmp_space_aval), "tmp_space_name": equation.tmp_space_name, "vname": equation.vname,
    })
}

/// Whether serde_json read the same values. It also keeps unknown keys, and reads `1.0` as a float.
fn agrees(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) => ours
            .iter()
            .all(|(key, ours)| theirs.get(key).is_some_and(|theirs| agrees(ours, theirs))),
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| agrees(a, b))
        }
        (Value::Null, Value::Object(data)) => {
            data.get("encoded_data").is_none_or(|text| text == "")
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() => {
            a.as_f64() == b.as_f64().map(|wide| f64::from(wide as f32))
        }
        (Value::Number(a), Value::Number(b)) if b.is_f64() => a.as_f64() == b.as_f64(),
        _ => ours == theirs,
    }
}

/// Asserts that what the core accepts has the values that serde_json finds, and survives a round trip; and that
/// what it calls invalid JSON is. Returns whether it was accepted.
pub fn check_text(json: &[u8]) -> bool {
    let sizes = [
        json.len() / 2,
        json.len() / 2,
        json.len() / 2,
        json.len() / 2,
        json.len() / 2,
        json.len(),
    ]
    .map(|size| size.min(2048));
    let theirs =
        serde_json::from_slice::<Value>(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json));
    match (read(json, sizes), theirs) {
        (Ok((written, ours)), theirs) => {
            match theirs {
                Ok(theirs) => assert!(agrees(&ours, &theirs), "{ours}\n{theirs}"),
                // A number under an unknown key is never converted, so its size does not matter.
                Err(error) => {
                    assert!(
                        error.to_string().starts_with("number out of range"),
                        "accepted despite {error}"
                    )
                }
            }
            assert_eq!(read(written.as_bytes(), sizes), Ok((written, ours)));
            true
        }
        (Err(error), theirs) => {
            assert!(error.offset <= json.len());
            assert!(
                theirs.is_err()
                    || !matches!(
                        error.kind,
                        ParseErrorKind::Syntax(_) | ParseErrorKind::NotUtf8
                    ),
                "{error}"
            );
            false
        }
    }
}

fn list<'a, T>(
    choices: &mut Unstructured<'a>,
    mut item: impl FnMut(&mut Unstructured<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    (0..choices.int_in_range(0..=4)?)
        .map(|_| item(choices))
        .collect()
}

fn aval(choices: &mut Unstructured) -> Result<ShapedArray> {
    let shape = Shape::new(&list(choices, |choices| choices.int_in_range(0..=40_000))?).unwrap();
    Ok(ShapedArray {
        dtype: IpuType::from_code(choices.int_in_range(1..=12)?).unwrap(),
        shape,
    })
}

/// Makes an equation from these bytes. Asserts that writing and reading it with buffers of any size gives the
/// exact text, or an error that says exactly how much is needed. Returns the text.
pub fn check_generated(bytes: &[u8]) -> Result<String> {
    let choices = &mut Unstructured::new(bytes);
    let (mut sizes, room): ([usize; 6], usize) = (
        choices
            .arbitrary::<[u8; 6]>()?
            .map(|size| usize::from(size % 12)),
        choices.int_in_range(0..=2000)?,
    );
    let slices = list(choices, |choices| {
        Ok(TensorSlice {
            begin: choices.arbitrary()?,
            end: choices.arbitrary()?,
        })
    })?;
    let fields = list(choices, |choices| {
        let (iotype, constant_data) = (
            *choices.choose(&[IoType::In, IoType::Out, IoType::InOut])?,
            Base64Data {
                encoded_data: choices.arbitrary()?,
            },
        );
        let slices2d = &slices[choices.int_in_range(0..=slices.len())?..];
        Ok(VertexIoInfo {
            aval: aval(choices)?,
            constant_data,
            iotype,
            is_scalar: choices.arbitrary()?,
            name: choices.arbitrary()?,
            slices2d,
        })
    })?;
    let (inputs_info, outputs_info) = fields.split_at(choices.int_in_range(0..=fields.len())?);
    let finite = |value: f32| if value.is_finite() { value } else { 0.1 };
    let equation = TileMapEquation {
        attributes_f32: &list(choices, |choices| {
            Ok(Attribute {
                name: choices.arbitrary()?,
                value: finite(choices.arbitrary()?),
            })
        })?,
        attributes_i32: &list(choices, |choices| {
            Ok(Attribute {
                name: choices.arbitrary()?,
                value: choices.arbitrary()?,
            })
        })?,
        gp_filename: choices.arbitrary()?,
        inputs_info,
        outputs_info,
        perf_estimate: choices.arbitrary()?,
        pname: choices.arbitrary()?,
        sync: choices.arbitrary()?,
        tiles: &list(choices, Unstructured::arbitrary)?,
        tmp_space_aval: aval(choices)?,
        tmp_space_name: choices.arbitrary()?,
        vname: choices.arbitrary()?,
    };

    let text = equation
        .write_json(&mut vec![0; equation.json_len()])
        .unwrap()
        .to_owned();
    // serde_json sorts keys and escapes as upstream does; only its floats are spelt otherwise.
    let expected = contents(&equation);
    assert_eq!(
        (serde_json::from_str::<Value>(&text).unwrap(), text.len()),
        (expected.clone(), equation.json_len())
    );
    if equation.attributes_f32.is_empty() {
        assert_eq!(text, expected.to_string());
    }
    let written = equation
        .write_json(&mut vec![0; room])
        .map(str::to_owned)
        .map_err(|error| error.needed);
    assert_eq!(
        written,
        if room >= text.len() {
            Ok(text.clone())
        } else {
            Err(text.len())
        }
    );

    let mut grown = Vec::new();
    while let Err(error) = read(text.as_bytes(), sizes) {
        let ParseErrorKind::BufferTooSmall { buffer, needed, .. } = error.kind else {
            panic!("{error}: {text}")
        };
        let index = BUFFERS
            .iter()
            .position(|&candidate| candidate == buffer)
            .unwrap();
        assert!(
            !grown.contains(&index),
            "{buffer} was not enough at the size that was asked for"
        );
        sizes[index] = needed;
        grown.push(index);
    }
    assert_eq!(read(text.as_bytes(), sizes), Ok((text.clone(), expected)));
    for index in grown {
        let mut less = sizes;
        less[index] -= 1;
        assert!(
            read(text.as_bytes(), less).is_err(),
            "more was asked for than is needed"
        );
    }
    Ok(text)
}
