//! What messages and reports call a step.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use indexmap::IndexSet;

use super::{Cause, Op, Program, Site, StepId, ValueId};

/// The step that an error is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StepInfo {
    /// Such as `16.0.8` inside two `repeat`s, `3.body.1` or `4.branch2.0`. Steps count from 0.
    pub position: String,
    /// Its operation and first result.
    pub title: String,
    /// Its scope and source line.
    pub site: Site,
}

impl fmt::Display for StepInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {} ({}{})", self.position, self.title, self.site)
    }
}

/// Which of its parent's blocks a step is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BlockName {
    /// The whole program, or the body of `repeat`.
    Only,
    Condition,
    Body,
    Branch(usize),
}

/// A step's place in the program.
#[derive(Clone, Copy, Debug)]
pub(super) struct Position {
    pub parent: Option<StepId>,
    pub block: BlockName,
    pub index: usize,
}

impl Position {
    pub fn text(self, labels: &[Label]) -> String {
        let Self {
            parent,
            block,
            index,
        } = self;
        let Some(parent) = parent else {
            return index.to_string();
        };
        let parent = labels[parent.index()].position.text(labels);
        match block {
            BlockName::Only => format!("{parent}.{index}"),
            BlockName::Condition => format!("{parent}.condition.{index}"),
            BlockName::Body => format!("{parent}.body.{index}"),
            BlockName::Branch(branch) => format!("{parent}.branch{branch}.{index}"),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Label {
    pub position: Position,
    pub site: Site,
    /// `None` until a step with blocks is complete.
    pub op: Option<Arc<Op>>,
    pub result: Option<ValueId>,
    pub annotation: Option<Box<Annotation>>,
}

/// What a front end knows about a step that its operation does not say.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Annotation {
    /// Those of all its instances together, less any that are spent on padding.
    pub useful_flops: Option<u64>,
    /// For the report's warnings, which give it once.
    pub report_note: Option<String>,
    /// For a put or a gather that the user did not write: why it is there.
    pub cause: Option<Cause>,
    /// For a fused vertex: the user's operations that its own parts are of, in their order.
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Part {
    pub operation: Cow<'static, str>,
    pub site: Site,
    /// How many of the vertex's own parts it covers.
    pub terms: usize,
    /// In proportion to its time.
    pub weight: u32,
}

/// A step, or the part with this number of a fused one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StepPart {
    pub step: StepId,
    pub term: Option<usize>,
}

impl Program {
    pub(crate) fn annotation(&self, step: StepId) -> Option<&Annotation> {
        self.labels.get(step.index())?.annotation.as_deref()
    }

    pub(crate) fn position(&self, step: StepId) -> String {
        match self.labels.get(step.index()) {
            Some(label) => label.position.text(&self.labels),
            None => "0".into(),
        }
    }

    /// What reports call a value: its name, without any suffix such as `%12` that only tells it from others.
    pub(crate) fn shown_name(&self, value: ValueId) -> Option<&str> {
        let name = self.name(value);
        let is_serial = |suffix: &str| suffix.ends_with(|last: char| last.is_ascii_digit());
        let stem = name
            .split_once('%')
            .filter(|(_, suffix)| is_serial(suffix))
            .map_or(name, |(stem, _)| stem);
        (!stem.is_empty()).then_some(stem)
    }

    /// What a step does, in the user's words where the compiler made it.
    fn operations<'p>(&'p self, step: StepId, op: &'p Op) -> Vec<&'p str> {
        match self.annotation(step) {
            Some(Annotation { cause: Some(_), .. }) => vec!["move"],
            Some(Annotation { parts, .. }) if !parts.is_empty() => {
                let mut operations: IndexSet<_> =
                    parts.iter().map(|part| &*part.operation).collect();
                if operations.len() > 1 {
                    operations.shift_remove("reshape");
                }
                operations.into_iter().collect()
            }
            _ => vec![op.title()],
        }
    }

    /// What the step does and its first result, such as `add -> v3`.
    pub(crate) fn title(&self, step: StepId) -> String {
        let Some(label) = self.labels.get(step.index()) else {
            return "no step".into();
        };
        const LISTED: usize = 4;
        let operations = label
            .op
            .as_ref()
            .map_or(vec!["abandoned"], |op| self.operations(step, op));
        let mut listed = operations[..operations.len().min(LISTED)].join(", ");
        if operations.len() > LISTED {
            listed += " and more";
        }
        match label.result.and_then(|result| self.shown_name(result)) {
            // A result that the user did not name is named after an operation.
            Some(name) if name.split('.').next() == Some(&listed) => name.to_owned(),
            Some(name) if !operations.contains(&name) => format!("{listed} -> {name}"),
            _ => listed,
        }
    }

    /// The vertex that a step runs, or else its kind, such as `tile_put_sharded`.
    pub(crate) fn vertex_name(&self, step: StepId) -> &str {
        match self
            .labels
            .get(step.index())
            .and_then(|label| label.op.as_deref())
        {
            Some(Op::Map(map)) if !map.equation.vertex.is_empty() => &map.equation.vertex,
            Some(op) => op.name(),
            None => "no step",
        }
    }

    /// The passes of a loop whose count is fixed, as the user wrote it.
    pub(crate) fn passes_of(&self, step: StepId) -> Option<u64> {
        match self.labels.get(step.index())?.op.as_deref()? {
            Op::Repeat(repeat) => Some(repeat.count),
            _ => None,
        }
    }

    /// The loops that a step is in, innermost first.
    pub(crate) fn loops_around(&self, step: StepId) -> impl Iterator<Item = StepId> {
        let position = |step: StepId| self.labels[step.index()].position;
        let outwards = std::iter::successors(Some(position(step)), move |inner| {
            inner.parent.map(position)
        });
        let in_loops = outwards.filter(|position| !matches!(position.block, BlockName::Branch(_)));
        in_loops.filter_map(|position| position.parent)
    }

    pub(crate) fn site(&self, step: StepId) -> Site {
        let label = self.labels.get(step.index());
        label.map(|label| label.site.clone()).unwrap_or_default()
    }

    pub(crate) fn parts(&self, step: StepId) -> &[Part] {
        self.annotation(step)
            .map_or(&[], |annotation| &annotation.parts)
    }

    pub(crate) fn site_of_part(&self, StepPart { step, term }: StepPart) -> Site {
        let mut end = 0_usize;
        let has_term = |part: &&Part| {
            end = end.saturating_add(part.terms);
            term.is_some_and(|term| term < end)
        };
        self.parts(step)
            .iter()
            .find(has_term)
            .map_or_else(|| self.site(step), |part| part.site.clone())
    }

    /// Such as `step 2.1 (add -> v3)`, with no site.
    pub(crate) fn describe(&self, step: StepId) -> String {
        format!("step {} ({})", self.position(step), self.title(step))
    }

    pub(crate) fn step_info(&self, step: StepId) -> StepInfo {
        StepInfo {
            position: self.position(step),
            title: self.title(step),
            site: self.site(step),
        }
    }
}
