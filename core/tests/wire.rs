//! The wire format's exact text, and what its reader takes and refuses.

use quartile_core::wire::*;
use quartile_core::{IpuType, Shape};

fn lend<T: Default>(length: usize) -> &'static mut [T] {
    Vec::from_iter((0..length).map(|_| T::default())).leak()
}

fn buffers() -> Buffers<'static> {
    Buffers {
        integers: lend(8),
        fields: lend(8),
        slices: lend(8),
        attributes_i32: lend(8),
        attributes_f32: lend(8),
        tile_lists: lend(8),
        text: lend(64),
    }
}

fn read<T: Json<'static>>(text: &str) -> Result<T, ParseError> {
    T::read_json(text.to_owned().leak().as_bytes(), buffers())
}

/// Also checks the length, and that one byte less is too little.
fn write<'a>(value: &impl Json<'a>) -> String {
    let mut buffer = vec![0; value.json_len()];
    assert_eq!(
        value.write_json(&mut buffer[1..]).unwrap_err().needed,
        value.json_len()
    );
    assert_eq!(
        value.write_json(&mut buffer).unwrap().len(),
        value.json_len()
    );
    String::from_utf8(buffer).unwrap()
}

fn field(name: &'static str, iotype: IoType) -> VertexIoInfo<'static> {
    VertexIoInfo::new(name, iotype, IpuType::Half, Shape::new(&[4, 2]).unwrap())
}

const FIELD: &str = r#"{"aval":{"dtype":11,"shape":[4,2]},"constant_data":null,"iotype":2,"is_scalar":false,"name":"acc","slices2d":[]}"#;

#[test]
fn small_types_print_as_upstream_and_read_back() {
    let slice = TensorSlice {
        begin: 3,
        end: u64::MAX,
    };
    assert_eq!(write(&slice), r#"{"begin":3,"end":18446744073709551615}"#);
    assert_eq!(read(&write(&slice)), Ok(slice));
    assert_eq!(write(&field("acc", IoType::InOut)), FIELD);
    assert_eq!(
        write(&Attribute {
            name: "a",
            value: 0.1_f32
        }),
        r#"{"name":"a","value":0.10000000149011612}"#
    );
    assert_eq!(
        write(&Attribute {
            name: "a",
            value: f32::NAN
        }),
        r#"{"name":"a","value":null}"#
    );
    assert_eq!(
        write(&Attribute {
            name: "\x1f\\uAB/é\n",
            value: -1
        }),
        r#"{"name":"\u001f\\uAB/é\n","value":-1}"#
    );
    assert_eq!(
        read::<TileList>("[3, 4, 5]").unwrap().to_string(),
        "[3, 4, 5]"
    );

    let barrier = TileDataBarrierParams {
        vname: "wait",
        inputs_tiles: &[&[2], &[], &[6, 9]],
        max_tile: 9,
    };
    assert_eq!(
        write(&barrier),
        r#"{"inputs_tiles":[[2],[],[6,9]],"max_tile":9,"vname":"wait"}"#
    );
    assert_eq!(
        read::<TileDataBarrierParams>(&write(&barrier))
            .unwrap()
            .inputs_tiles,
        barrier.inputs_tiles
    );
    let gather = r#"{"indices":[1,0],"previous_tiles":[-1,-1],"tiles":[7,8]}"#;
    assert_eq!(write(&read::<TileGatherParams>(gather).unwrap()), gather);
    let constant = r#"{"aval":{"dtype":3,"shape":[2]},"data":{"encoded_data":"AQI="},"tiles":[5]}"#;
    assert_eq!(
        write(&read::<TileConstantParams>(constant).unwrap()),
        constant
    );
}

#[test]
fn fields_compare_by_name_direction_and_type_only() {
    let plain = field("x", IoType::In);
    let data = Base64Data {
        encoded_data: "not checked",
    };
    let dressed = VertexIoInfo {
        constant_data: data,
        is_scalar: true,
        ..plain.clone()
    };
    assert!(
        plain == dressed && plain != field("y", IoType::In) && plain != field("x", IoType::Out)
    );
    assert!(dressed.is_constant_input() && !plain.is_constant_input());
    assert_eq!(plain.constant_data.encoded_data, "");
    assert_eq!(
        read::<VertexIoInfo>(&write(&dressed))
            .unwrap()
            .constant_data,
        data
    );
    assert_eq!(
        Attribute {
            name: "a",
            value: 0.0
        },
        Attribute {
            name: "a",
            value: -0.0
        }
    );
    assert_ne!(
        Attribute {
            name: "a",
            value: f32::NAN
        },
        Attribute {
            name: "a",
            value: f32::NAN
        }
    );
}

#[test]
fn an_equation_has_upstreams_defaults_and_counts_its_fields() {
    let empty = concat!(
        r#"{"attributes_f32":[],"attributes_i32":[],"gp_filename":"","inputs_info":[],"outputs_info":[],"#,
        r#""perf_estimate":0,"pname":"","sync":false,"tiles":[],"tmp_space_aval":{"dtype":3,"shape":[0]},"#,
        r#""tmp_space_name":"","vname":""}"#
    );
    assert_eq!(write(&TileMapEquation::default()), empty);
    let rows: Vec<_> = TensorSlice::rows(8, 3).collect();
    assert_eq!(
        rows,
        [
            TensorSlice { begin: 0, end: 3 },
            TensorSlice { begin: 3, end: 6 }
        ]
    );
    let equation = TileMapEquation {
        vname: "Scale",
        tiles: &[4, 4],
        inputs_info: &[
            field("acc", IoType::InOut),
            VertexIoInfo {
                slices2d: &rows,
                ..field("x", IoType::In)
            },
        ],
        outputs_info: &[
            field("acc", IoType::InOut),
            field("y", IoType::Out),
            field("z", IoType::Out),
        ],
        attributes_i32: &[Attribute {
            name: "n",
            value: 8,
        }],
        attributes_f32: &[Attribute {
            name: "by",
            value: 2.5,
        }],
        ..Default::default()
    };
    let back: TileMapEquation = read(&write(&equation)).unwrap();
    assert_eq!(
        (
            back.num_inputs(),
            back.num_outputs(),
            back.num_inouts(),
            back.use_tmp_space()
        ),
        (2, 3, 1, false)
    );
    assert_eq!(
        (back.vname, back.tiles, back.inputs_info[1].slices2d),
        ("Scale", &[4, 4][..], &rows[..])
    );
    assert_eq!(
        (back.attributes_i32, back.attributes_f32),
        (equation.attributes_i32, equation.attributes_f32)
    );
}

#[test]
fn the_reader_takes_json_as_other_tools_write_it() {
    let text = "\u{feff} {\r\n\t\"slices2d\": [ {\"x\": [1, {\"y\": \"\\ud83d\\ude00]\"}], \"end\": 1.5e1, \"begin\": 10.0, \"z\": {}},
        {\"begin\": -0, \"end\": 9007199254740993.00} ], \"name\": \"old\", \"n\\u0061me\": \"a\\n\\ud83d\\ude00\",
        \"is_scalar\": true, \"iotype\": 100e-2, \"constant_data\": {}, \"aval\": {\"shape\": [2.0], \"dtype\": 12} } ";
    let field: VertexIoInfo = read(text).unwrap();
    assert_eq!(
        field,
        VertexIoInfo::new(
            "a\n😀",
            IoType::Out,
            IpuType::Float,
            Shape::new(&[2]).unwrap()
        )
    );
    assert_eq!(
        field.slices2d,
        [
            TensorSlice { begin: 10, end: 15 },
            TensorSlice {
                begin: 0,
                end: (1 << 53) + 1
            }
        ]
    );
    assert!(field.is_scalar && !field.is_constant_input());
}

#[test]
fn errors_name_the_field_and_the_cause() {
    for (from, to, message) in [
        (
            "[4,2]",
            "[4,-1]",
            "`shape` in `aval`: the number is out of range for a length",
        ),
        (
            "[4,2]",
            "[4,2.5]",
            "`shape` in `aval`: expected an integer, found a fraction",
        ),
        (
            "[4,2]",
            "[1,1,1,1,1,1,1,1,1]",
            "`shape` in `aval`: the shape has more than 8 axes",
        ),
        (
            "11",
            "268",
            "`dtype` in `aval`: the number is out of range for a dtype code (1 to 12)",
        ),
        ("11", "true", "`dtype` in `aval`: expected an integer"),
        ("false", "0", "`is_scalar`: expected true or false"),
        (r#""iotype":2,"#, "", "`iotype`: the key is missing"),
        ("[]", "null", "`slices2d`: expected a list"),
        ("null", "7", "`constant_data`: expected an object or null"),
    ] {
        assert_eq!(
            read::<VertexIoInfo>(&FIELD.replace(from, to))
                .unwrap_err()
                .to_string(),
            message
        );
    }
    assert_eq!(
        read::<VertexIoInfo>(&FIELD.replace("11", "13"))
            .unwrap_err()
            .offset,
        17
    );
    let float = |value: &str| {
        read::<Attribute<f32>>(&format!(r#"{{"name":"","value":{value}}}"#))
            .unwrap_err()
            .kind
    };
    assert_eq!(
        [float("null"), float("1e39")],
        [
            ParseErrorKind::NullFloat,
            ParseErrorKind::OutOfRange("float32")
        ]
    );
    assert_eq!(
        read::<TileList>("[2147483648]").unwrap_err().kind,
        ParseErrorKind::OutOfRange("int32")
    );
}

#[test]
fn invalid_json_is_refused_even_in_an_unknown_key() {
    let with = |extra: &str| read::<TensorSlice>(&format!(r#"{{"begin":0,"end":1,"x":{extra}}}"#));
    let invalid = [
        "not json",
        "[,1]",
        "[1 2]",
        "[1,]",
        "+1",
        ".5",
        "1.",
        "01",
        "NaN",
        "\"\n\"",
        r#""\u+041""#,
    ];
    for extra in invalid
        .into_iter()
        .chain([r#""\ud800""#, r#""\udc00""#, "1} {", "{1:2}", "/**/1"])
    {
        assert!(
            matches!(with(extra).unwrap_err().kind, ParseErrorKind::Syntax(_)),
            "{extra}"
        );
    }
    let nested = |depth: u32| "[".repeat(depth as usize) + &"]".repeat(depth as usize);
    assert!(with(&nested(MAX_DEPTH - 1)).is_ok());
    assert_eq!(
        with(&nested(MAX_DEPTH)).unwrap_err().kind,
        ParseErrorKind::TooDeep
    );
    assert_eq!(
        with(&nested(1_000_000)).unwrap_err().kind,
        ParseErrorKind::TooDeep
    );
    assert_eq!(
        TileList::read_json(b"[\xff]", buffers()).unwrap_err().kind,
        ParseErrorKind::NotUtf8
    );
}

#[test]
fn a_short_buffer_is_named_with_the_total_that_it_needs() {
    let text = r#"{"indices":[0,1,2,3],"previous_tiles":[0,1,2,3,4],"tiles":[0,1,2,3]}"#;
    let error = read::<TileGatherParams>(text).unwrap_err();
    assert_eq!(
        error.to_string(),
        "`previous_tiles`: the `integers` buffer needs 13 entries"
    );
    assert!(
        TileGatherParams::read_json(
            text.as_bytes(),
            Buffers {
                integers: lend(13),
                ..buffers()
            }
        )
        .is_ok()
    );
}

#[test]
fn base64_round_trips_and_is_checked_on_decoding() {
    let (mut text, mut bytes) = ([0; 8], [0; 4]);
    let data = Base64Data::encode(&[0, 0, 128, 63], &mut text).unwrap();
    assert_eq!((data.encoded_data, data.decoded_len()), ("AACAPw==", 4));
    assert_eq!(data.decode(&mut bytes), Ok(&[0, 0, 128, 63][..]));
    assert!(
        matches!(data.decode(&mut bytes[..3]), Err(Base64Error::BufferTooSmall(short)) if short.needed == 4)
    );
    assert_eq!(
        Base64Data {
            encoded_data: "AACAPw"
        }
        .decode(&mut bytes),
        Err(Base64Error::Invalid)
    );
    assert_eq!(
        Base64Data::encode(&[0; 7], &mut [0; 8]).unwrap_err().needed,
        12
    );
}
