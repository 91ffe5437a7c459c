//! Several chips, as a layer above [`Plan`]. Either all share one plan, or a program is [spread] over them, and each has
//! a plan for its own layers.

mod instance;
mod owners;
mod spread;
mod stacks;

use std::sync::Arc;

pub use self::instance::SystemInstance;
use self::stacks::Piece;
use crate::error::ensure;
use crate::{Error, Fault, Plan, PlanError, PlanErrorKind, PlanOptions, Program, Result};

/// A program laid out on one chip or more.
///
/// ```
/// use quartile_sim::array::Collective;
/// use quartile_sim::{DataType, Graph, HostTensor, PlanOptions, RunOptions, System, SystemInstance, vertex::ReduceOp};
///
/// let graph = Graph::new();
/// graph.set_chips(4)?;
/// let x = graph.host_load(graph.h2d_stream("x", DataType::Int32, &[])?, "own")?.array();
/// x.collective(Collective::AllReduce { op: ReduceOp::Sum }, &[vec![0, 1], vec![2, 3]])?.store("sum")?;
///
/// let mut instance = SystemInstance::new(System::new(&graph.program()?, &PlanOptions::default())?)?;
/// let outputs = instance.run(&[("x", HostTensor::new([1, 2, 30, 40])?)], &RunOptions::default())?;
/// assert_eq!(outputs.get("sum")?.to_vec::<i32>()?, [3, 3, 70, 70]);
/// # Ok::<(), quartile_sim::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct System {
    program: Program,
    /// That of each chip.
    pub(crate) plans: Vec<Arc<Plan>>,
    /// The inputs of the chips that are only part of one of the program's.
    pieces: Vec<Piece>,
}

impl System {
    /// A program for [several chips](Program::chips) is planned once, and any other is spread over as many as the
    /// [options](PlanOptions::chips) name.
    pub fn new(program: &Program, options: &PlanOptions) -> Result<Self, PlanError> {
        let chips = options.chips.unwrap_or(program.chips);
        let check = || {
            ensure!(
                [1, chips].contains(&program.chips),
                "the program is for {} chips, and not for {chips}",
                program.chips
            );
            ensure!(
                chips == program.chips || options.keep.is_empty(),
                "no value can be kept of a program that is spread"
            );
            options.device.check_chips(chips)
        };
        check().map_err(|error| PlanErrorKind::Chips(error.to_string()))?;
        let plan = |program: &Program| Plan::with_options(program, options).map(Arc::new);
        let (plans, pieces) = if chips == program.chips {
            (vec![plan(program)?; chips], Vec::new())
        } else {
            let (split, pieces) = stacks::split_loops(program, chips);
            (
                spread::spread(&split, chips)
                    .iter()
                    .map(plan)
                    .collect::<Result<_, _>>()?,
                pieces,
            )
        };
        Ok(Self {
            program: program.clone(),
            plans,
            pieces,
        })
    }

    /// The plan of each chip. Replicas have the same one.
    pub fn plans(&self) -> &[Arc<Plan>] {
        &self.plans
    }

    /// Whether the chips have plans of their own.
    pub fn is_spread(&self) -> bool {
        self.plans.len() > self.program.chips
    }

    /// Each plan once, with the first chip that has it.
    pub fn distinct_plans(&self) -> impl Iterator<Item = (usize, &Plan)> {
        let count = if self.is_spread() {
            self.plans.len()
        } else {
            1
        };
        self.plans[..count].iter().map(Arc::as_ref).enumerate()
    }

    /// As [`Plan::out_of_memory`], for the first chip that cannot hold its data.
    pub fn out_of_memory(&self) -> Option<Fault> {
        let (chip, mut fault) = self
            .distinct_plans()
            .find_map(|(chip, plan)| Some((chip, plan.out_of_memory()?)))?;
        fault.chip = (self.plans.len() > 1).then_some(chip);
        Some(fault)
    }

    /// As [`Plan::check_runnable`]. It also fails if the host could not hold all the chips' data.
    pub fn check_runnable(&self) -> Result<()> {
        self.distinct_plans().try_for_each(|(chip, plan)| {
            plan.check_runnable()
                .map_err(|error| self.on_chip(chip, error))
        })?;
        if self.plans.len() > 1 {
            let needed: u64 = self
                .plans
                .iter()
                .flat_map(|plan| &plan.tiles)
                .map(|tile| tile.extent)
                .sum();
            let most = host_memory_bytes();
            ensure!(
                needed <= most,
                "the tiles of {} chips hold {needed} bytes, and this host has only {most} to simulate them in",
                self.plans.len()
            );
        }
        Ok(())
    }

    fn on_chip(&self, chip: usize, error: Error) -> Error {
        match error {
            Error::Fault(mut fault) if self.plans.len() > 1 => {
                fault.chip = Some(chip);
                Error::Fault(fault)
            }
            other => other,
        }
    }
}

/// All that this process could have, or no limit if that cannot be found.
fn host_memory_bytes() -> u64 {
    let Ok(mut host) = sysinfo::System::new() else {
        return u64::MAX;
    };
    host.refresh_memory();
    match host
        .cgroup_limits()
        .map_or(host.total_memory(), |limits| limits.total_memory)
    {
        0 => u64::MAX,
        bytes => bytes,
    }
}
