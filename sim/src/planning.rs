//! From a program to its plan, through each stage: the compiler, the passes, the planner and the verifier.

use crate::error::ensure;
use crate::plan::find_kept;
use crate::{
    Device, Plan, PlanError, PlanErrorKind, PlanOptions, Program, Result, ValueId, compiler, passes,
};

impl Plan {
    /// Plans a program.
    pub fn new(program: &Program, device: Device) -> Result<Self> {
        Ok(Self::with_options(program, &PlanOptions::new(device))?)
    }

    /// Plans a program, with an error that says which kind of thing was wrong and at which step.
    pub fn with_options(program: &Program, options: &PlanOptions) -> Result<Self, PlanError> {
        check_machine(program, options.device)
            .map_err(|error| PlanErrorKind::Chips(error.to_string()))?;
        let kept = &find_kept(program, &options.keep)?;
        let compile = |may_set_up| {
            let target = compiler::Target {
                device: options.device,
                most_tiles: options.array_tiles,
                kept,
                may_set_up,
                cancel: &options.cancel,
            };
            compiler::compile(program, target).map_err(PlanErrorKind::of_compiler)
        };
        let mut compiled = compile(true)?;
        let for_set_up = PlanOptions {
            keep: Vec::new(),
            ..options.clone()
        };
        let set_ups = compiled
            .set_ups
            .iter()
            .map(|set_up| Self::of_steps(&set_up.program, &for_set_up));
        let mut set_ups = set_ups.collect::<Result<Vec<_>, _>>()?;
        // What does not fit is left in the program, where its report can say why.
        if program.has_arrays() && !set_ups.iter().all(Self::holds_data) {
            compiled = compile(false)?;
            set_ups.clear();
        }
        Ok(Self {
            set_ups,
            ..Self::of_steps(&compiled, options)?
        })
    }

    /// Plans a program that has no array operations.
    fn of_steps(program: &Program, options: &PlanOptions) -> Result<Self, PlanError> {
        let keep = find_kept(program, &options.keep)?;
        let plan_of = |program: &Program| Self::verified(program, options, &keep);
        let plan = match passes::rewrite(program) {
            None => plan_of(program)?,
            Some(rewritten) => match side_by_side(|| plan_of(program), || plan_of(&rewritten)) {
                (Err(error), _) => return Err(error),
                (_, Err(error))
                    if matches!(error.kind, PlanErrorKind::Bug(_) | PlanErrorKind::Cancelled) =>
                {
                    return Err(error);
                }
                (Ok(plan), Ok(other)) if other.is_better_than(&plan) => Self {
                    program: rewritten.as_written(program),
                    ..other
                },
                // One that passes a limit is merely no better.
                (Ok(plan), _) => plan,
            },
        };
        if !options.report_only {
            plan.check_each_host_value()?;
        }
        Ok(plan)
    }

    fn is_better_than(&self, other: &Self) -> bool {
        self.holds_data() && (!other.holds_data() || self.cycles(None) < other.cycles(None))
    }

    /// Plans the steps in the order in which they stand. A build with debug assertions then checks the plan.
    fn verified(
        program: &Program,
        options: &PlanOptions,
        keep: &[ValueId],
    ) -> Result<Self, PlanError> {
        let plan = Self::in_order(program, options, keep)?;
        if cfg!(debug_assertions) {
            plan.verify()
                .map_err(|violation| PlanErrorKind::Bug(violation.cause()))?;
        }
        Ok(plan)
    }
}

fn check_machine(program: &Program, device: Device) -> Result<()> {
    device.check_chips(program.chips)?;
    let streamed: u64 = program
        .streamed
        .iter()
        .map(|&input| program.input_type(input).bytes() as u64)
        .sum();
    let most = device.streaming_bytes();
    ensure!(
        most > 0 || program.streamed.is_empty(),
        "a {device} has no streaming memory; the machines of gc200 and bow have"
    );
    ensure!(
        streamed <= most,
        "{streamed} bytes are streamed, but the streaming memory of a {device} has {most}"
    );
    Ok(())
}

/// Does two jobs on two threads, or one after the other if the host has no thread to spare.
fn side_by_side<T: Send>(first: impl FnOnce() -> T, second: impl Fn() -> T + Sync) -> (T, T) {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, &second);
        let first = first();
        let second = match thread {
            Ok(thread) => thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => second(),
        };
        (first, second)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DataType, Graph, TensorType};

    /// Fills of this many floats on tile 0, one after another.
    fn filling(elements: usize, fills: usize) -> Result<Plan> {
        let graph = Graph::new();
        for _ in 0..fills {
            graph.fill(TensorType::new(DataType::Float32, &[elements]), 0, [0])?;
        }
        Plan::new(&graph.program()?, Device::Gc200)
    }

    #[test]
    fn a_plan_that_fits_beats_a_quicker_one_that_does_not() -> Result<()> {
        let slow = filling(100_000, 4)?;
        let quick = filling(100_000, 1)?;
        let overflowing = filling(200_000, 1)?;
        assert!(slow.fits() && !overflowing.fits());
        assert!(overflowing.cycles(None) < slow.cycles(None));

        assert!(slow.is_better_than(&overflowing) && !overflowing.is_better_than(&slow));
        assert!(quick.is_better_than(&slow) && !slow.is_better_than(&quick));
        Ok(())
    }
}
