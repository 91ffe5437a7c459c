//! Runs a generated program, and holds its results and its reports to what they should be.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ThreadId};

use arbitrary::Unstructured;
use ndarray::ArrayD;
use quartile_sim::report::Group;
use quartile_sim::vertex::{Kernel, Registry, Signature, Vertex, VertexError};
use quartile_sim::{
    Conversion, Device, HostTensor, Instance, Outputs, Plan, PlanOptions, Program, Report, Result,
    RunOptions,
};

use super::generate::{self, Size};
use super::{Generated, evaluate, print};

/// How far a program got into the simulator.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reached {
    /// It fitted, and so was run.
    pub ran: bool,
    /// Some of it ran on another thread.
    pub threads: bool,
}

/// Adds one to each element, in as many cycles as the low byte of the first.
struct Successor {
    caller: ThreadId,
    left_caller: Arc<AtomicBool>,
}

impl Vertex for Successor {
    fn bind(&self, signature: &mut Signature) -> Result<Kernel, VertexError> {
        let x = signature.input::<u32>("x", None)?;
        let y = signature.output::<u32>("y", x.len())?;
        let caller = self.caller;
        let left_caller = self.left_caller.clone();
        Ok(Kernel::metered(move |fields| {
            left_caller.fetch_or(thread::current().id() != caller, Ordering::Relaxed);
            let x = fields.read(x)?;
            for (y, x) in fields.write(y)?.iter_mut().zip(x) {
                *y = x.wrapping_add(1);
            }
            Ok(x.first().map_or(0, |first| u64::from(first % 256)))
        }))
    }
}

fn registry(left_caller: &Arc<AtomicBool>) -> Result<Registry> {
    let mut registry = Registry::default();
    registry.register(
        "Successor",
        Successor {
            caller: thread::current().id(),
            left_caller: left_caller.clone(),
        },
    )?;
    registry.register_host("flip", |operands| {
        let flip = |x: &HostTensor| {
            HostTensor::from_bytes(
                x.tensor_type().clone(),
                x.bytes().iter().map(|byte| !byte).collect::<Vec<_>>(),
            )
        };
        Ok(operands.iter().map(flip).collect::<Result<_>>()?)
    })?;
    Ok(registry)
}

/// Makes a small program from these bytes, and asserts that the simulator gives what the plain evaluator does.
pub fn check_generated(bytes: &[u8]) {
    check_sized(bytes, &Size::SMALL);
}

/// Checks a generated program of any size.
pub fn check_sized(bytes: &[u8], size: &'static Size) -> Reached {
    let Ok(generated) = generate::program(&mut Unstructured::new(bytes), size) else {
        return Reached::default();
    };
    let json = print::program(&generated).to_string();
    check(&generated, size.device, &json).unwrap_or_else(|error| panic!("{error}\n{json}"))
}

fn check(
    generated: &Generated,
    device: Device,
    json: &str,
) -> Result<Reached, Box<dyn std::error::Error>> {
    let left_caller = Arc::default();
    let registry = registry(&left_caller)?;
    // What is planned has been through the writer too.
    let program = Program::from_json(Program::from_json(json, &registry)?.to_json()?, &registry)?;
    let plan = Plan::with_options(
        &program,
        &PlanOptions::new(device).keep(&print::name(generated.kept)),
    )?;
    plan.verify()?;
    let report = plan.report();
    check_sums(&report, json);
    let plain = Plan::new(&program, device)?.report();
    assert_eq!(
        (report.memory.peak_bytes, report.cycles.total),
        (plain.memory.peak_bytes, plain.cycles.total),
        "keeping v{} changed {json}",
        generated.kept
    );
    if !report.fits {
        return Ok(Reached::default());
    }
    check_runs(generated, Instance::new(plan)?, json)?;
    Ok(Reached {
        ran: true,
        threads: left_caller.load(Ordering::Relaxed),
    })
}

fn check_runs(generated: &Generated, mut instance: Instance, json: &str) -> Result<()> {
    let Generated {
        main, residents, ..
    } = generated;
    let tensor = |value: usize, array: &ArrayD<u32>| {
        let dtype = format!("uint{}", main.types[value].bits).parse().unwrap();
        HostTensor::convert(array, Conversion::default().dtype(dtype)).map(HostTensor::into_owned)
    };
    let names: Vec<_> = (0..main.inputs).map(print::name).collect();
    let mut inputs: Vec<_> = (0..main.inputs)
        .map(|input| generate::data(&main.types[input], input as u32))
        .collect();
    let options = RunOptions::default()
        .poison(generated.poison)
        .threads(NonZeroUsize::new(3).unwrap());

    // A second run finds the resident values, and whatever else the first left in memory.
    for run in 0..2 {
        let is_given =
            |input: &usize| run == 0 || residents.iter().all(|resident| resident.input != *input);
        let given = (0..main.inputs)
            .filter(is_given)
            .map(|input| Ok((&*names[input], tensor(input, &inputs[input])?)));
        let outputs = instance.run_with(given.collect::<Result<Vec<_>>>()?, &options)?;
        let expected = evaluate::values(main, inputs.clone(), 0);
        for &value in main.outputs.iter().chain([&generated.kept]) {
            assert!(
                *outputs.get(&print::name(value))? == tensor(value, &expected[value])?,
                "v{value} in run {run} of {json}"
            );
        }
        check_profile(generated, instance.plan(), &outputs, json)?;
        for resident in residents {
            let input = resident.input;
            inputs[input] = expected[resident.becomes.unwrap_or(input)].clone();
            assert!(
                instance.resident(&names[input])? == tensor(input, &inputs[input])?,
                "v{input} after run {run} of {json}"
            );
        }
    }
    Ok(())
}

/// The report of a run is worked out afterwards from counts, and the counter as the run goes. They must agree.
fn check_profile(generated: &Generated, plan: &Plan, outputs: &Outputs, json: &str) -> Result<()> {
    const READ_CYCLES: u64 = 45;
    let report = plan.profile(outputs)?.report();
    check_sums(&report, json);
    let moves_afterwards = generated
        .residents
        .iter()
        .any(|resident| resident.becomes.is_some());
    if generated.reads_clock && !moves_afterwards {
        let clock = outputs.get(print::CLOCK)?.to_vec::<u32>()?[0];
        assert_eq!(
            u64::from(clock) + READ_CYCLES,
            report.cycles.total,
            "{json}"
        );
    }
    Ok(())
}

fn check_sums(
    Report {
        cycles,
        exchange,
        memory,
        groups,
        ..
    }: &Report,
    json: &str,
) {
    assert_eq!(
        cycles.compute + cycles.exchange + cycles.waiting,
        cycles.total,
        "{json}"
    );
    assert!(exchange.bytes_sent <= exchange.bytes_received, "{json}");
    let live: u64 = memory
        .live_at_peak
        .iter()
        .map(|row| row.bytes.next_multiple_of(8))
        .sum();
    assert_eq!(live, memory.peak_bytes, "{json}");
    let values = memory.values_at_peak.iter().map(|value| value.bytes);
    assert_eq!(values.sum::<u64>(), memory.peak_bytes, "{json}");
    for groups in [&groups.by_vertex, &groups.by_scope, &groups.by_source] {
        let sum = |count: fn(&Group) -> u64| groups.iter().map(count).sum::<u64>();
        assert_eq!(sum(|group| group.cycles), cycles.total, "{json}");
        assert_eq!(sum(|group| group.bytes_sent), exchange.bytes_sent, "{json}");
    }
}
