//! A generated program must plan, verify, and agree with the evaluator in two runs.

use arbitrary::Unstructured;
use quartile_sim::{Conversion, DataType, Device, HostTensor, Instance, Plan, PlanOptions, Result};

use super::{Numbers, Program, Size, evaluate, generate, record};

/// How far a program got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It agreed with the evaluator.
    Agreed,
    /// It was planned and verified, but is too large for its tiles.
    DidNotFit,
}

/// Panics if the program that these bytes stand for is compiled wrongly.
pub fn check_generated(bytes: &[u8], size: &Size) -> Outcome {
    let mut choices = Unstructured::new(bytes);
    let device = *choices
        .choose(&[Device::Gc200, Device::C600])
        .unwrap_or(&Device::Gc200);
    let tiles = *choices.choose(size.tiles).unwrap_or(&1);
    let program = generate::program(choices, size);
    let options = PlanOptions::new(device).array_tiles(tiles.try_into().unwrap());
    let outcome = check(&program, &options)
        .unwrap_or_else(|error| panic!("{error}\non {tiles} tiles of a {device}"));
    let has_room = program.bytes <= tiles * device.tile_bytes() as usize;
    assert!(
        outcome == Outcome::Agreed || !has_room,
        "{} bytes do not fit on {tiles} tiles",
        program.bytes
    );
    outcome
}

fn assert_same(what: &str, found: &HostTensor, expected: &Numbers) -> Result<()> {
    let as_floats = match found.dtype() {
        DataType::Bool => found.to_vec::<bool>()?.into_iter().map(f32::from).collect(),
        _ => HostTensor::convert(found, Conversion::default().dtype(DataType::Float32))?
            .to_vec::<f32>()?,
    };
    assert_eq!(found.shape(), expected.shape(), "{what}");
    let wrong = as_floats
        .iter()
        .zip(expected)
        .enumerate()
        .find(|&(_, (&found, &expected))| found != expected as f32);
    assert_eq!(
        wrong,
        None,
        "{what}, {}, as its place, what was found and what was expected",
        found.tensor_type()
    );
    Ok(())
}

fn check(program: &Program, options: &PlanOptions) -> Result<Outcome> {
    let plan = Plan::with_options(&record::program(program)?, options)?;
    assert_eq!(plan.verify(), Ok(()));
    assert_eq!(plan.refusals(), Vec::<String>::new());
    if !plan.fits() {
        return Ok(Outcome::DidNotFit);
    }
    let mut instance = Instance::new(plan)?;
    let mut inputs: Vec<_> = program
        .inputs
        .iter()
        .map(|input| input.numbers.clone())
        .collect();
    for (index, input) in program.inputs.iter().enumerate() {
        instance.set(
            &format!("in{index}"),
            record::tensor(&input.numbers, input.dtype)?,
        )?;
    }
    for run in 0..2 {
        let outputs = instance.run([])?;
        let mut expected = evaluate::block(&program.main, Vec::new(), &inputs);
        for (&input, next) in program
            .updated
            .iter()
            .zip(expected.split_off(expected.len() - program.updated.len()))
        {
            inputs[input] = next;
        }
        for (index, expected) in expected.iter().enumerate() {
            assert_same(
                &format!("output {index} of run {run}"),
                outputs.get(&format!("out{index}"))?,
                expected,
            )?;
        }
        for index in (0..inputs.len()).filter(|&index| program.inputs[index].is_resident) {
            assert_same(
                &format!("input {index} after run {run}"),
                &instance.resident(&format!("in{index}"))?,
                &inputs[index],
            )?;
        }
    }
    Ok(Outcome::Agreed)
}
