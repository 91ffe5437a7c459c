//! The core's numbers, strings and base64, beside the standard library's and the usual crates'.

use base64::{Engine, engine::general_purpose::STANDARD};
use quartile_core::wire::{Attribute, Base64Data, Buffers, Json};

#[track_caller]
fn check_float(number: &str) {
    let json = format!(r#"{{"name":"","value":{number}}}"#);
    let got = Attribute::<f32>::read_json(json.as_bytes(), Buffers::default());
    let expected = Some(number.parse::<f64>().unwrap() as f32).filter(|value| value.is_finite());
    assert_eq!(
        got.ok().map(|attribute| attribute.value.to_bits()),
        expected.map(f32::to_bits),
        "{number}"
    );
}

#[test]
fn a_float_is_rounded_to_f64_and_then_to_f32() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..3000 {
        let below = [0, 1, f32::MAX.to_bits() - 1]
            .get(round)
            .copied()
            .unwrap_or_else(|| random.u32(..f32::MAX.to_bits()));
        let tie = f64::from(f32::from_bits(below)).midpoint(f32::from_bits(below + 1).into());
        for value in [tie, tie.next_up(), -tie.next_down()] {
            check_float(&format!("{value:.0$e}", random.usize(..200)));
            check_float(&format!("{value}"));
        }
        // These lie between a tie and the next `f64`, where the first rounding decides the second.
        let digits = format!("{tie:.17e}");
        check_float(&digits.replace('e', &format!("{}e", random.u32(..))));
    }
    let long = "0".repeat(500);
    for number in [
        "-0",
        "0e999999999999999999999",
        "1e-999999999999999999999",
        "1E+39",
        "3.4028235677973362e38",
        "3.4028235677973366e38",
    ] {
        check_float(number);
    }
    check_float(&format!("0.{long}15e501"));
    check_float(&format!("15{long}e-501"));
}

#[test]
fn every_character_is_written_as_serde_json_writes_it() {
    let name: String = ('\0'..='\u{100}').chain(['😀']).collect();
    let attribute = Attribute {
        name: &name,
        value: i32::MIN,
    };
    assert_eq!(
        attribute.write_json(&mut [0; 1000]).unwrap(),
        serde_json::to_string(&attribute).unwrap()
    );
}

#[test]
fn base64_takes_and_refuses_what_the_crate_does() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..20_000 {
        let bytes: Vec<_> = (0..random.usize(..8)).map(|_| random.u8(..)).collect();
        let mut text = Base64Data::encode(&bytes, &mut [0; 12])
            .unwrap()
            .encoded_data
            .to_owned();
        assert_eq!(text, STANDARD.encode(&bytes));
        let at = random.usize(..=text.len());
        let end = (at + random.usize(..3)).min(text.len());
        text.replace_range(
            at..end,
            random.choice(["", "=", "==", "A", "/", "-", "é"]).unwrap(),
        );
        let decoded = Base64Data {
            encoded_data: &text,
        }
        .decode(&mut [0; 12])
        .map(<[u8]>::to_vec);
        assert_eq!(decoded.ok(), STANDARD.decode(&text).ok(), "{text}");
    }
}
