//! Makes a Rust array of each tensor in `digits.safetensors`, which `quartile cast` wrote.

use std::error::Error;
use std::fmt::Write as _;
use std::path::Path;

use safetensors::{Dtype, SafeTensors};

const WEIGHTS: &str = "digits.safetensors";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={WEIGHTS}");
    let file = std::fs::read(WEIGHTS)?;
    let mut source = String::new();
    for (name, tensor) in SafeTensors::deserialize(&file)?.iter() {
        let (name, bytes) = (name.to_uppercase(), tensor.data());
        if tensor.dtype() == Dtype::F32 {
            let scales: Vec<_> = bytes
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(f32::from_le_bytes)
                .collect();
            writeln!(
                source,
                "static {name}: [f32; {}] = {scales:?};",
                scales.len()
            )?;
        } else {
            writeln!(source, "static {name}: [u8; {}] = {bytes:?};", bytes.len())?;
        }
    }
    Ok(std::fs::write(
        Path::new(&std::env::var("OUT_DIR")?).join("weights.rs"),
        source,
    )?)
}
