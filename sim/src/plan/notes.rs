//! What lowering notices about the steps, for the report and for the run.

use std::collections::{BTreeMap, BTreeSet};

use quartile_core::wire::IoType;
use rustc_hash::FxHashMap;

use crate::Device;
use crate::program::{Block, HostStep, Map, Op, Program, Step, StepId, ValueId};
use crate::vertex::Bound;
use crate::vertex::builtin::in_place_form;

#[derive(Debug, Default)]
pub(crate) struct Notes {
    pub warnings: BTreeMap<StepId, Vec<String>>,
    /// Those among them that are given only once.
    remarks: BTreeSet<String>,
    /// Why the real vertex of a step would refuse it.
    pub refusals: BTreeMap<StepId, Vec<String>>,
    /// The steps whose vertices have no cost.
    pub costless: BTreeSet<StepId>,
    /// For a loop that copies results home, how it could avoid that.
    pub advice: BTreeMap<StepId, String>,
    /// The first step that cannot be run, and why.
    pub unrunnable: Option<(StepId, String)>,
    pub reads_clock: bool,
    pub calls_host: bool,
}

impl Notes {
    pub(super) fn of_vertex(&mut self, program: &Program, step: StepId, map: &Map, device: Device) {
        let bound = &map.bound;
        if !bound.warnings.is_empty() {
            self.warnings.insert(step, bound.warnings.clone());
        }
        let refusals = refusals(bound, device);
        if !refusals.is_empty() {
            self.refusals.insert(step, refusals);
        }
        let vertex = &map.equation.vertex;
        let lacks_cost = !vertex.is_empty() && bound.lacks_cost(device);
        if lacks_cost {
            self.costless.insert(step);
        }
        let lacking = lacks_cost
            .then(|| format!("`{vertex}` has no `perf_estimate`, so it counts as 0 cycles"));
        let note = program
            .annotation(step)
            .and_then(|annotation| annotation.report_note.clone());
        for remark in bound.remarks.iter().cloned().chain(lacking).chain(note) {
            if self.remarks.insert(remark.clone()) {
                self.warnings.entry(step).or_default().push(remark);
            }
        }
        match &bound.kernel {
            Some(kernel) => self.reads_clock |= kernel.reads_clock,
            None if map.equation.vertex.is_empty() => {}
            None => {
                self.unrunnable
                    .get_or_insert_with(|| (step, bound.warnings.concat()));
            }
        }
    }

    pub(super) fn of_host_step(&mut self, step: StepId, host: &HostStep) {
        self.calls_host = true;
        if let Err(missing) = &host.function {
            let why = "Its code is not in a program file: only a program that embeds quartile, and registers it, can run this step. `quartile check` needs no code";
            self.unrunnable
                .get_or_insert_with(|| (step, format!("{missing}. {why}")));
        }
    }

    /// Looks for in-place forms that would spare a loop the copies of the results with these indices.
    pub(super) fn of_copies_home(
        &mut self,
        program: &Program,
        step: StepId,
        body: &Block,
        copied: &[usize],
    ) {
        const LISTED: usize = 3;
        if copied.is_empty() {
            return;
        }
        let makers = Makers::of(body);
        let suggestion = |&index: &usize| {
            let (maker, map) = makers.first_writer(body.outputs[index])?;
            let old = body.inputs[index];
            let reads_old_once_and_first =
                maker.inputs.iter().rposition(|&operand| operand == old) == Some(0);
            let is_last_use = makers.last_users.get(&old) == Some(&Some(maker.id));
            let form =
                in_place_form(&map.equation).filter(|_| reads_old_once_and_first && is_last_use)?;
            Some(format!("`{form}` at step {}", program.position(maker.id)))
        };
        let forms: Vec<_> = copied.iter().filter_map(suggestion).take(LISTED).collect();
        if !forms.is_empty() {
            self.advice.insert(
                step,
                format!(
                    "{} would write over the old value, with no copy",
                    forms.join(" and ")
                ),
            );
        }
    }
}

/// Each sentence, after its step.
pub(crate) fn listed(by_step: &BTreeMap<StepId, Vec<String>>, program: &Program) -> Vec<String> {
    let mut all = Vec::new();
    for (&step, sentences) in by_step {
        let step = program.step_info(step);
        all.extend(
            sentences
                .iter()
                .map(|sentence| format!("{step}: {sentence}")),
        );
    }
    all
}

fn refusals(bound: &Bound, device: Device) -> Vec<String> {
    let mut refusals = bound.refusals.clone();
    if bound.needs_fp8_unit && device != Device::C600 {
        refusals.push(format!("a {device} has no fp8 unit, so it could not run the real vertex; it is costed as on a c600"));
    }
    let (needed, interleaved) = (bound.interleaved_bytes, device.interleaved_bytes());
    if needed > interleaved {
        refusals.push(format!(
            "the real vertex needs {needed} bytes in interleaved memory, of which a {device} tile has {interleaved}"
        ));
    }
    refusals
}

/// Which vertex makes each value of a block, and which step uses it last.
struct Makers<'p> {
    /// With the index of the value among the step's results.
    makers: FxHashMap<ValueId, (&'p Step, &'p Map, usize)>,
    /// `None` for an output of the block.
    last_users: FxHashMap<ValueId, Option<StepId>>,
}

impl<'p> Makers<'p> {
    fn of(block: &'p Block) -> Self {
        let mut makers = FxHashMap::default();
        let mut last_users = FxHashMap::default();
        for step in &block.steps {
            last_users.extend(step.inputs.iter().map(|&operand| (operand, Some(step.id))));
            if let Op::Map(map) = &*step.op
                && !map.equation.vertex.is_empty()
            {
                makers.extend(
                    step.outputs
                        .iter()
                        .enumerate()
                        .map(|(index, &result)| (result, (step, map, index))),
                );
            }
        }
        last_users.extend(block.outputs.iter().map(|&output| (output, None)));
        Self { makers, last_users }
    }

    /// The vertex that made the rows of a value, before any updates in place.
    fn first_writer(&self, mut value: ValueId) -> Option<(&'p Step, &'p Map)> {
        loop {
            let &(step, map, index) = self.makers.get(&value)?;
            if map.equation.outputs[index].io != IoType::InOut {
                return Some((step, map));
            }
            value = step.inputs[index];
        }
    }
}
