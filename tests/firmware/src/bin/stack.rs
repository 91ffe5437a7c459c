//! Measures the stack of each kind of core call, by painting the free stack and seeing how much is scuffed.

#![no_std]
#![no_main]

use core::hint::black_box;

use defmt_semihosting as _;
use quartile_core::TensorInfo;
use quartile_core::fp8::{Decoder, Encoder, Format};
use quartile_core::half::f16;
use quartile_core::wire::*;

/// The deepest input that is accepted: an unknown key, in the innermost object, nested to the limit. It also
/// has escapes, and a float with enough digits to need the slow path of the parser.
const DEEPEST: &str = r#"{"vname":"v","pname":"\ud83d\ude00","tiles":[1.0],"sync":true,"perf_estimate":1e3,"gp_filename":"",
"attributes_i32":[{"name":"n","value":1}],"outputs_info":[],"tmp_space_name":"","tmp_space_aval":{"dtype":3,"shape":[0]},
"attributes_f32":[{"name":"x","value":1.00000000000000011102230246251565404236316680908203125000000000000000001}],
"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":"z"}}}}}}}}}}}}}}},
"inputs_info":[{"name":"in","iotype":0,"aval":{"dtype":12,"shape":[3]},"constant_data":{"encoded_data":"AAAA"},"is_scalar":false,
"slices2d":[{"begin":0,"end":3,"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":{"a":"z"}}}}}}}}}}},"b":[[[[[[[[[[[1]]]]]]]]]]]}]}]}"#;

const PAINT: u32 = 0xa5c3_e187;
const PAINTED_WORDS: usize = 4096;

#[inline(never)]
fn measure(name: &str, call: &mut dyn FnMut() -> bool) {
    let top = cortex_m::register::msp::read() as *mut u32;
    for word in 1..=PAINTED_WORDS {
        // SAFETY: this is RAM below the stack pointer. Nothing lives there, and no interrupt is enabled.
        unsafe { top.sub(word).write_volatile(PAINT) };
    }
    let succeeded = black_box(call)();
    // SAFETY: the same words, which the call has finished with.
    let deepest = (1..=PAINTED_WORDS)
        .rev()
        .find(|&word| unsafe { top.sub(word).read_volatile() } != PAINT);
    defmt::assert!(succeeded, "{=str} failed", name);
    defmt::println!("stack: {=usize} {=str}", 4 * deepest.unwrap_or(0), name);
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let (mut singles, mut halves, mut codes) = ([0.3_f32; 300], [f16::ONE; 300], [0; 300]);
    let (encoder, decoder) = black_box((Encoder::new(Format::F143), Decoder::new(Format::F143)));
    measure("automatic scale", &mut || {
        encoder
            .with_auto_scale(black_box(&singles))
            .decoder()
            .is_ok()
    });
    measure("encode", &mut || {
        encoder
            .encode_slice_counting(black_box(&singles), black_box(&mut codes))
            .is_ok()
    });
    measure("decode to f32", &mut || {
        decoder
            .decode_slice(black_box(&codes), black_box(&mut singles))
            .is_ok()
    });
    measure("decode to f16", &mut || {
        decoder
            .decode_slice(black_box(&codes), black_box(&mut halves))
            .is_ok()
    });
    measure("tensor info", &mut || {
        TensorInfo::parse("FLOAT", black_box("(1,2,3,4,5,6,7,8)"))
            .is_ok_and(|info| black_box(info.strides()).is_ok())
    });

    let (mut integers, mut fields, mut slices, mut text) = (
        [0; 1],
        [VertexIoInfo::default()],
        [TensorSlice::default()],
        [0; 4],
    );
    let (mut attributes_i32, mut attributes_f32) = ([Attribute::default()], [Attribute::default()]);
    let mut buffers = Buffers {
        integers: &mut integers,
        fields: &mut fields,
        slices: &mut slices,
        attributes_i32: &mut attributes_i32,
        attributes_f32: &mut attributes_f32,
        tile_lists: &mut [],
        text: &mut text,
    };
    let (mut equation, mut out) = (TileMapEquation::default(), [0; 1024]);
    measure("read an equation", &mut || {
        TileMapEquation::read_json(black_box(DEEPEST.as_bytes()), core::mem::take(&mut buffers))
            .map(|read| equation = read)
            .is_ok()
    });
    measure("write an equation", &mut || {
        equation.json_len() > 0 && equation.write_json(black_box(&mut out)).is_ok()
    });
    measure("base64", &mut || {
        equation.inputs_info[0]
            .constant_data
            .decode(black_box(&mut out))
            .is_ok()
    });
    semihosting::process::exit(0)
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    semihosting::process::exit(1)
}
