//! A plan on a chip of its own, which remembers from run to run.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::inputs::InputNames;
use super::memory::Arena;
use super::{Outputs, RunOptions, runner, set_up};
use crate::error::ensure;
use crate::plan::history::History;
use crate::{Conversion, Error, HostTensor, IntoHost, Plan, Result};

/// What an instance has of one input.
enum Held {
    Nothing,
    /// To be sent on every run that is not given another.
    OnHost(HostTensor<'static>),
    OnTiles,
}

/// A [`Plan`] with tiles of its own. Resident values and the state of the random generators stay on them from one
/// run to the next. A run that fails or is cancelled leaves both as they were when it began.
///
/// ```
/// use quartile_sim::{Graph, Session, vertex::BinaryOp};
///
/// let graph = Graph::new();
/// let count = graph.resident("count", [0], [0])?;
/// let one = graph.constant_sharded([1], [0])?;
/// graph.update(count, count.binary_in_place(BinaryOp::Add, one)?)?;
///
/// let mut instance = Session::new(&graph)?.into_instance()?;
/// for _ in 0..3 {
///     instance.run([])?;
/// }
/// assert_eq!(instance.resident("count")?.to_vec::<i32>()?, [3]);
/// # Ok::<(), quartile_sim::Error>(())
/// ```
pub struct Instance {
    plan: Arc<Plan>,
    names: InputNames,
    arena: Arena,
    held: Vec<Held>,
    /// For each input, its index among the resident values if it is one.
    resident_indices: Vec<Option<usize>>,
    /// The bytes of resident values that have been sent since the last run.
    bytes_sent: u64,
    /// The resident values that the set-ups take, by their inputs. The tiles may have nothing of them.
    sources: BTreeMap<usize, Arc<[u8]>>,
    /// The runs of the set-ups, unless a source has been given since.
    set_ups: Option<Vec<History>>,
}

impl Instance {
    /// Fails if the plan [cannot run](Plan::check_runnable). Several instances can share one plan.
    pub fn new(plan: impl Into<Arc<Plan>>) -> Result<Self> {
        let plan = plan.into();
        plan.check_runnable()?;
        let mut resident_indices = vec![None; plan.program.main.inputs.len()];
        for (index, resident) in plan.program.residents.iter().enumerate() {
            resident_indices[resident.input] = Some(index);
        }
        Ok(Self {
            names: InputNames::of(&plan.program),
            arena: Arena::new(&plan)?,
            held: resident_indices.iter().map(|_| Held::Nothing).collect(),
            resident_indices,
            bytes_sent: 0,
            sources: plan
                .program
                .set_ups
                .iter()
                .flat_map(|set_up| &set_up.sources)
                .map(|&input| (input, Arc::default()))
                .collect(),
            set_ups: None,
            plan,
        })
    }

    /// The plan.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Gives an input a value for the runs that follow, converted to its type. A resident one is sent to its tiles
    /// now, and any other on every run.
    pub fn set<'a>(&mut self, name: &str, data: impl IntoHost<'a>) -> Result<()> {
        let input = self.names.index(name)?;
        let program = &self.plan.program;
        let ty = program.input_type(input);
        let value = HostTensor::convert(data, Conversion::default().dtype(ty.dtype))?;
        ensure!(
            value.tensor_type() == ty,
            "input `{name}`: expected {ty}, found {}",
            value.tensor_type()
        );
        if self.resident_indices[input].is_some() {
            self.send(input, value.bytes());
        } else {
            self.held[input] = Held::OnHost(value.into_owned());
        }
        Ok(())
    }

    /// Puts an input on its tiles, if it is resident.
    fn send(&mut self, input: usize, bytes: &[u8]) {
        if let Some(index) = self.resident_indices[input] {
            let rows = self.plan.program.residents[index].packed(bytes);
            self.arena.set_resident(&self.plan, index, &rows);
            self.held[input] = Held::OnTiles;
            self.bytes_sent += rows.len() as u64;
        }
        if let Some(source) = self.sources.get_mut(&input) {
            *source = bytes.into();
            self.set_ups = None;
        }
    }

    /// Fetches a resident value from its tiles.
    pub fn resident(&self, name: &str) -> Result<HostTensor<'static>> {
        let input = self.names.index(name)?;
        let index = self.resident_indices[input]
            .ok_or_else(|| Error::invalid(format!("input `{name}` is not resident")))?;
        ensure!(
            matches!(self.held[input], Held::OnTiles),
            "`{name}` has not been given a value yet"
        );
        let program = &self.plan.program;
        let bytes = match (self.sources.get(&input), program.packing(input)) {
            (Some(source), _) => source.to_vec(),
            (None, Some(packing)) => packing.unpack(&self.arena.resident(&self.plan, index)),
            (None, None) => self.arena.resident(&self.plan, index),
        };
        HostTensor::from_bytes(program.input_type(input).clone(), bytes)
    }

    /// Runs with a tensor for each input that has no value yet. One for a resident input replaces its value.
    pub fn run<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = (&'a str, HostTensor<'a>)>,
    ) -> Result<Outputs> {
        self.run_with(inputs, &RunOptions::default())
    }

    /// As [`Instance::run`], with options.
    pub fn run_with<'a>(
        &mut self,
        inputs: impl IntoIterator<Item = (&'a str, HostTensor<'a>)>,
        options: &RunOptions,
    ) -> Result<Outputs> {
        self.run_undoably(&inputs.into_iter().collect::<Vec<_>>(), options)
            .map(|(outputs, _)| outputs)
    }

    /// It also gives what would [restore](Self::restore) it.
    pub(crate) fn run_undoably(
        &mut self,
        inputs: &[(&str, HostTensor)],
        options: &RunOptions,
    ) -> Result<(Outputs, Before)> {
        let is_held = |input: usize| !matches!(self.held[input], Held::Nothing);
        let given = self.names.arrange(&self.plan.program, inputs, is_held)?;
        let before = self.before_run(&given);
        match self.send_and_run(&given, options) {
            Ok(outputs) => {
                self.bytes_sent = 0;
                Ok((outputs, before))
            }
            Err(error) => {
                self.restore(before);
                Err(error)
            }
        }
    }

    fn send_and_run(&mut self, given: &[Option<&[u8]>], options: &RunOptions) -> Result<Outputs> {
        for (input, bytes) in given.iter().enumerate() {
            if let Some(bytes) = bytes {
                self.send(input, bytes);
            }
        }
        let set_ups = match &self.set_ups {
            Some(histories) => histories.clone(),
            None => self.set_up(options)?,
        };
        let bytes = given
            .iter()
            .zip(&self.held)
            .map(|(given, held)| match (given, held) {
                (Some(bytes), _) => bytes,
                (None, Held::OnHost(tensor)) => tensor.bytes(),
                (None, _) => &[][..],
            });
        let bytes: Vec<_> = bytes.collect();
        let history = History::new(&self.plan, self.bytes_sent, set_ups);
        runner::run(&self.plan, &mut self.arena, &bytes, history, options)
    }

    fn set_up(&mut self, options: &RunOptions) -> Result<Vec<History>> {
        let derived = set_up::derive(
            &self.plan.program,
            &self.plan.set_ups,
            |input| &self.sources[&input],
            options,
        )?;
        for (input, value) in (self.plan.program.given_inputs()..).zip(&derived.values) {
            self.send(input, value.bytes());
        }
        self.set_ups = Some(derived.histories.clone());
        Ok(derived.histories)
    }

    fn before_run(&self, given: &[Option<&[u8]>]) -> Before {
        let mut residents = Vec::new();
        for (index, resident) in self.plan.program.residents.iter().enumerate() {
            if resident.next.is_some() || given[resident.input].is_some() {
                let has_value = matches!(self.held[resident.input], Held::OnTiles);
                residents.push((
                    index,
                    has_value.then(|| self.arena.resident(&self.plan, index)),
                ));
            }
        }
        Before {
            residents,
            bytes_sent: self.bytes_sent,
            sources: self.sources.clone(),
        }
    }

    pub(crate) fn restore(&mut self, before: Before) {
        for (index, bytes) in before.residents {
            match bytes {
                Some(bytes) => self.arena.set_resident(&self.plan, index, &bytes),
                None => self.held[self.plan.program.residents[index].input] = Held::Nothing,
            }
        }
        self.bytes_sent = before.bytes_sent;
        // A set-up that the run made for its own sources is of no use to the next.
        if before
            .sources
            .iter()
            .any(|(input, source)| !Arc::ptr_eq(source, &self.sources[input]))
        {
            self.set_ups = None;
        }
        self.sources = before.sources;
    }
}

/// What a failed run must put back.
pub(crate) struct Before {
    /// The index of each resident value that the run may change, and its bytes if it has any.
    residents: Vec<(usize, Option<Vec<u8>>)>,
    sources: BTreeMap<usize, Arc<[u8]>>,
    bytes_sent: u64,
}

impl fmt::Debug for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Instance")
            .field("device", &self.plan.device)
            .finish_non_exhaustive()
    }
}
