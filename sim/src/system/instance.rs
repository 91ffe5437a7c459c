//! Running the chips of a system side by side.

use std::sync::Arc;

use super::System;
use crate::machine::LinkEnd;
use crate::{Error, HostTensor, Instance, Outputs, Result, RunOptions};

/// A [`System`] with chips of its own, each of which is an [`Instance`]. A run that fails on any leaves the resident
/// values of all as they were.
///
/// Replicas take an input that has their own type, which each then gets, or one with a further axis 0 for the chips.
/// Their outputs and resident values have that axis. A spread program takes and gives what it would on one chip.
#[derive(Debug)]
pub struct SystemInstance {
    system: Arc<System>,
    chips: Vec<Instance>,
}

type Inputs<'a> = Vec<(&'a str, HostTensor<'a>)>;

/// Says that a chip has left, however its run ends.
struct Leaving {
    end: LinkEnd,
    has_failed: bool,
}

impl Drop for Leaving {
    fn drop(&mut self) {
        self.end.leave(self.has_failed);
    }
}

impl SystemInstance {
    /// Fails if the system [cannot run](System::check_runnable).
    pub fn new(system: impl Into<Arc<System>>) -> Result<Self> {
        let system = system.into();
        system.check_runnable()?;
        let chips = system
            .plans
            .iter()
            .cloned()
            .map(Instance::new)
            .collect::<Result<_>>()?;
        Ok(Self { system, chips })
    }

    /// Runs with a tensor for each input that is not resident already.
    pub fn run(&mut self, inputs: &[(&str, HostTensor)], options: &RunOptions) -> Result<Outputs> {
        if let [only] = &mut self.chips[..] {
            return only
                .run_undoably(inputs, options)
                .map(|(outputs, _)| outputs);
        }
        let system = self.system.clone();
        let shares = (0..self.chips.len())
            .map(|chip| system.share_of(chip, inputs))
            .collect::<Result<Vec<_>>>()?;
        // The layers of a spread program take turns.
        let busy_chips = if system.is_spread() {
            1
        } else {
            self.chips.len()
        };
        let ends = LinkEnd::of_each(self.chips.len());
        let runs: Vec<_> = std::thread::scope(|scope| {
            let start = |((chip, inputs), end): ((_, _), LinkEnd)| {
                let (chip, inputs): (&mut Instance, &Inputs) = (chip, inputs);
                let (options, mut leaving) = (
                    options.for_chip(end.clone(), busy_chips),
                    Leaving {
                        end,
                        has_failed: true,
                    },
                );
                std::thread::Builder::new().spawn_scoped(scope, move || {
                    let leaving = &mut leaving;
                    chip.run_undoably(inputs, &options)
                        .inspect(|_| leaving.has_failed = false)
                })
            };
            let threads: Vec<_> = self
                .chips
                .iter_mut()
                .zip(&shares)
                .zip(ends)
                .map(start)
                .collect();
            let finish = |thread: std::io::Result<std::thread::ScopedJoinHandle<_>>| match thread {
                Ok(thread) => thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                Err(error) => Err(Error::invalid(format!(
                    "the host has no thread for a chip: {error}"
                ))),
            };
            threads.into_iter().map(finish).collect()
        });

        let has_failed = runs.iter().any(Result::is_err);
        let (mut outputs, mut errors) = (Vec::new(), Vec::new());
        for (chip, run) in runs.into_iter().enumerate() {
            match run {
                Ok((_, before)) if has_failed => self.chips[chip].restore(before),
                Ok((own, _)) => outputs.push(own),
                Err(error) => errors.push(system.on_chip(chip, error)),
            }
        }
        // A chip that waited for one that failed was only cancelled.
        match errors
            .into_iter()
            .min_by_key(|error| matches!(error, Error::Cancelled))
        {
            Some(error) => Err(error),
            None => system.joined(outputs),
        }
    }

    /// Fetches a resident value from its tiles.
    pub fn resident(&self, name: &str) -> Result<HostTensor<'static>> {
        let has = |chip: &&Instance, name: &str| {
            chip.plan().program().inputs().any(|(own, _)| own == name)
        };
        let fetch = |name: &str| {
            self.chips
                .iter()
                .find(|chip| has(chip, name))
                .unwrap_or(&self.chips[0])
                .resident(name)
        };
        let pieces: Vec<_> = self
            .system
            .pieces
            .iter()
            .filter(|piece| piece.whole == name)
            .collect();
        match self.system.program.inputs().find(|&(own, _)| own == name) {
            Some((_, ty)) if !pieces.is_empty() => {
                let bytes = pieces
                    .iter()
                    .map(|piece| Ok(fetch(&piece.name)?.into_bytes()))
                    .collect::<Result<Vec<_>>>()?;
                HostTensor::from_bytes(ty.clone(), bytes.concat())
            }
            _ if self.system.program.chips == 1 => fetch(name),
            _ => stacked(
                &self
                    .chips
                    .iter()
                    .map(|chip| chip.resident(name))
                    .collect::<Result<Vec<_>>>()?
                    .iter()
                    .collect::<Vec<_>>(),
            ),
        }
    }
}

fn stacked(parts: &[&HostTensor]) -> Result<HostTensor<'static>> {
    let bytes: Vec<_> = parts.iter().map(|part| part.bytes()).collect();
    HostTensor::from_bytes(parts[0].tensor_type().stacked(parts.len()), bytes.concat())
}

impl System {
    /// What one chip gets of a run's inputs.
    fn share_of<'a>(
        &'a self,
        chip: usize,
        inputs: &'a [(&'a str, HostTensor)],
    ) -> Result<Inputs<'a>> {
        let types: rustc_hash::FxHashMap<_, _> = self.program.inputs().collect();
        let own: rustc_hash::FxHashMap<_, _> = self.plans[chip].program().inputs().collect();
        let mut share = Vec::new();
        for &(name, ref tensor) in inputs {
            let (given, bytes) = (tensor.tensor_type(), tensor.bytes());
            match types.get(name) {
                Some(&ty) if !self.is_spread() && *given == ty.stacked(self.plans.len()) => {
                    share.push((
                        name,
                        HostTensor::from_bytes(
                            ty.clone(),
                            &bytes[chip * ty.bytes()..][..ty.bytes()],
                        )?,
                    ));
                }
                Some(&ty) if given == ty && !own.contains_key(name) => {
                    for piece in self.pieces.iter().filter(|piece| piece.whole == name) {
                        if let Some(&ty) = own.get(&*piece.name) {
                            share.push((
                                &*piece.name,
                                HostTensor::from_bytes(
                                    ty.clone(),
                                    &bytes[piece.first_byte..][..ty.bytes()],
                                )?,
                            ));
                        }
                    }
                }
                Some(&ty) if given != ty => {
                    return Err(Error::invalid(format!(
                        "input `{name}`: expected {ty}, found {given}"
                    )));
                }
                _ => share.push((name, HostTensor::from_bytes(given.clone(), bytes)?)),
            }
        }
        Ok(share)
    }

    fn joined(&self, mut chips: Vec<Outputs>) -> Result<Outputs> {
        let warnings = warnings_by_chip(&chips);
        let tensors = if self.is_spread() {
            let mut all: rustc_hash::FxHashMap<_, _> =
                chips.iter_mut().flat_map(Outputs::take_all).collect();
            self.program
                .outputs()
                .filter_map(|(name, _)| all.remove_entry(name))
                .collect()
        } else {
            let of_all = |name: &str| {
                stacked(
                    &chips
                        .iter()
                        .map(|own| own.get(name))
                        .collect::<Result<Vec<_>>>()?,
                )
            };
            chips[0]
                .iter()
                .map(|(name, _)| Ok((name.to_owned(), of_all(name)?)))
                .collect::<Result<_>>()?
        };
        Ok(Outputs::new(
            tensors,
            warnings,
            chips.into_iter().flat_map(|own| own.histories).collect(),
        ))
    }
}

/// Each distinct warning once, after all the chips that gave it.
fn warnings_by_chip(chips: &[Outputs]) -> Vec<String> {
    let mut distinct: Vec<(&String, Vec<String>)> = Vec::new();
    for (chip, outputs) in chips.iter().enumerate() {
        for warning in outputs.warnings() {
            match distinct.iter_mut().find(|(known, _)| *known == warning) {
                Some((_, givers)) => givers.push(chip.to_string()),
                None => distinct.push((warning, vec![chip.to_string()])),
            }
        }
    }
    let labelled = |(warning, givers): (&String, Vec<String>)| match &givers[..] {
        [chip] => format!("chip {chip}: {warning}"),
        _ if givers.len() == chips.len() => format!("each chip: {warning}"),
        _ => format!("each of chips {}: {warning}", givers.join(", ")),
    };
    distinct.into_iter().map(labelled).collect()
}
