//! The host's half of `tests/firmware/run`.
//!
//! `results` prints what the firmware should. `inputs FILE` writes operands for the equation that the
//! firmware builds, and `verify FILE` checks what `quartile run` made of them.

#[path = "../firmware/src/work.rs"]
mod work;

use quartile_sim::HostTensor;
use quartile_sim::files::{ArrayFile, OutputFile, write_arrays};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [command] if command == "results" => {
            let mut text = [0; 1024];
            let results = work::run(&mut text).map_err(|error| format!("{error:?}"))?;
            println!("results: {results:?}\nequation: {}", results.equation);
        }
        [command, path] if command == "inputs" => {
            let a = HostTensor::new([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])?;
            let b = HostTensor::new([[2.0, 2.0, 2.0], [0.5, -1.0, 0.0]])?;
            let mut file = OutputFile::create(path)?;
            write_arrays(&mut file, [("in1", &a), ("in2", &b)])?;
            file.commit()?;
        }
        [command, path] if command == "verify" => {
            assert_eq!(
                ArrayFile::open(path)?.read("out")?,
                HostTensor::new([[2.0, 4.0, 6.0], [2.0, -5.0, 0.0]])?
            );
        }
        _ => return Err("usage: firmware_host results | inputs FILE | verify FILE".into()),
    }
    Ok(())
}
