//! The `quartile` command.

mod allocator;
mod args;
mod cast;
mod codelets;
mod compare;
mod demo;
mod inputs;
mod listing;
mod model;
mod overwrite;
mod progress;
mod signals;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use quartile_sim::files::{OutputFile, write_arrays};
use quartile_sim::vertex::Registry;
use quartile_sim::{Error, PlanOptions, Program, Result, RunOptions, System, SystemInstance};

use args::{Check, Cli, Command, Run};
use model::{Overflow, Reports, program_name};
use progress::with_progress;
use terminal::{print, warn};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

fn main() -> ExitCode {
    let command = Cli::parse().command;
    signals::watch();
    execute(command).unwrap_or_else(|error| {
        match &error {
            Error::Fault(fault) if fault.kind == quartile_sim::FaultKind::OutOfMemory => {
                terminal::error_in_lines(fault)
            }
            other => terminal::error(other),
        }
        ExitCode::from(if matches!(error, Error::Fault(_)) {
            1
        } else {
            2
        })
    })
}

fn execute(command: Command) -> Result<ExitCode> {
    let done = match command {
        Command::Compare(args) => return compare::run(&args),
        Command::Check(args) => return check(&args),
        Command::Run(args) => run(&args),
        Command::Cast(args) => cast::run(&args),
        Command::Demo(args) => demo::run(&args),
        Command::Vertices => print(
            Registry::default()
                .list()
                .map(|(name, about)| format!("{name}\n    {about}\n"))
                .collect::<String>(),
        ),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "quartile", &mut script);
            print(String::from_utf8_lossy(&script))
        }
    };
    done.map(|()| ExitCode::SUCCESS)
}

fn run(args: &Run) -> Result<()> {
    let rounding_seed = args.rounding.seed(args.seed)?;
    let program = Program::load(&args.program, &args.codelets.registry()?)?;
    let mut outputs = args.model.outputs();
    outputs.extend(args.out.as_deref().map(|path| ("--out", path)));
    let mut read = inputs::paths(args);
    read.push(("the program", &args.program));
    args.model.overwrite.check(&outputs, &read)?;

    // The inputs are read while the plan is made. A fault of the program is reported before one of theirs.
    let options = args
        .keep
        .iter()
        .fold(PlanOptions::new(args.model.device), |options, name| {
            options.keep(name)
        });
    let (system, inputs) = both(
        || System::new(&program, &options),
        || inputs::read(&program, args),
    );
    let system = std::sync::Arc::new(system?);
    if let Err(error @ Error::Invalid(_)) = system.check_runnable() {
        return Err(error);
    }
    let reports = Reports::open(
        &system,
        program_name(&args.program),
        &args.model,
        Overflow::Briefly,
    )?;
    let inputs = inputs?;
    let mut out = args.out.as_ref().map(OutputFile::create).transpose()?;

    let options = RunOptions::default()
        .portable(args.portable)
        .poison(args.poison)
        .stop_at_non_finite(args.stop_at_nan)
        .f16_overflow_is_nan(args.f16_overflow == args::Mode::Nan);
    let options = rounding_seed
        .into_iter()
        .fold(options, RunOptions::stochastic_rounding);
    let options = args.threads.into_iter().fold(options, RunOptions::threads);
    let options = args
        .max_passes
        .into_iter()
        .fold(options, RunOptions::max_passes);
    let mut instance = SystemInstance::new(system.clone())?;
    let outputs = with_progress(|progress| instance.run(&inputs, &options.progress(progress)))?;
    outputs.warnings().iter().for_each(warn);
    out.iter_mut()
        .try_for_each(|out| write_arrays(out, outputs.iter()))?;
    let report = reports.commit(system.profile(&outputs)?, out)?;
    // The process is about to end, which is quicker than taking these apart.
    std::mem::forget((inputs, instance, system));
    print(format!(
        "{report}{}",
        listing::outputs(&outputs, args.out.as_deref())
    ))
}

/// Does two jobs at once, or one after the other if no thread can be started.
fn both<A, B: Send>(first: impl FnOnce() -> A, second: impl Fn() -> B + Sync) -> (A, B) {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, &second);
        (
            first(),
            thread
                .ok()
                .and_then(|thread| thread.join().ok())
                .unwrap_or_else(&second),
        )
    })
}

fn check(args: &Check) -> Result<ExitCode> {
    let program = Program::load(&args.program, &args.codelets.registry()?)?;
    let read = [("the program", args.program.as_path())];
    args.model.overwrite.check(&args.model.outputs(), &read)?;
    let system = System::new(
        &program,
        &PlanOptions::new(args.model.device).report_only(true),
    )?;
    let report = Reports::open(
        &system,
        program_name(&args.program),
        &args.model,
        Overflow::InDetail,
    )?
    .commit((&system).into(), None)?;
    print(format!("{report:#}"))?;
    if let Some(why) = &report.out_of_memory {
        terminal::error_in_lines(why);
        return Ok(ExitCode::FAILURE);
    }
    let Some(first) = report.refused.first() else {
        return Ok(ExitCode::SUCCESS);
    };
    terminal::error(format!("a real chip would not run {first}"));
    Ok(ExitCode::FAILURE)
}
