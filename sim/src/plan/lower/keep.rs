//! Values that the user wants to see besides the outputs. Looking at one changes nothing else in the plan.

use rustc_hash::FxHashMap;

use super::chip::Chip;
use super::host;
use crate::host::element_size;
use crate::plan::PlanErrorKind;
use crate::plan::actions::{Action, Store};
use crate::plan::error::Planned;
use crate::plan::rows::{Content, RowId};
use crate::plan::value::Value;
use crate::program::{Program, ValueId};
use crate::suggestion::suggestion;

pub(super) struct Keep {
    /// In the order in which they were asked for.
    wanted: Vec<ValueId>,
    /// The host row of each, once it has been defined.
    rows: FxHashMap<ValueId, Option<RowId>>,
}

impl Keep {
    pub fn new(wanted: &[ValueId]) -> Self {
        Self {
            wanted: wanted.into(),
            rows: wanted.iter().map(|&id| (id, None)).collect(),
        }
    }

    /// Copies a value that has just been defined, if it is wanted. Rows that are on their way are copied when they
    /// arrive, so that no exchange comes early.
    pub fn peek(
        &mut self,
        chip: &mut Chip,
        program: &Program,
        id: ValueId,
        value: &Value,
    ) -> Planned<()> {
        let Some(row) = self.rows.get_mut(&id) else {
            return Ok(());
        };
        let ty = program.ty(id);
        let row = match *row {
            Some(row) => row,
            None => *row.insert(host::new_row(chip, id, Content::Blank, ty.bytes())?),
        };
        let mut spans = host::spans(chip, &*value.view()?, ty.elements(), element_size(ty.dtype))?;
        if !chip.exchange.is_idle() {
            spans = spans
                .into_iter()
                .flat_map(|span| chip.patterns.by_row(span))
                .collect();
        }
        let (later, now): (Vec<_>, _) = spans
            .into_iter()
            .partition(|span| chip.is_arriving(span.row..span.row + 1));
        let step = chip.step;
        let peek = |spans| {
            Action::Store(Store {
                step,
                spans,
                row,
                bytes_from_tiles: 0,
                is_peek: true,
            })
        };
        chip.actions.push(peek(now));
        if !later.is_empty() {
            chip.exchange.then(peek(later));
        }
        Ok(())
    }

    pub fn finish(&self, program: &Program) -> Planned<Vec<(ValueId, RowId)>> {
        let with_row = |&id: &ValueId| match self.rows[&id] {
            Some(row) => Ok((id, row)),
            None => Err(PlanErrorKind::Keep(format!(
                "cannot keep `{}`: its loop runs no times",
                program.name(id)
            ))),
        };
        self.wanted.iter().map(with_row).collect()
    }
}

/// The values with these names that are not outputs already, each once.
pub(crate) fn find_all(program: &Program, names: &[String]) -> Planned<Vec<ValueId>> {
    let mut wanted = Vec::new();
    for name in names {
        let id = find(program, name)?;
        if program.outputs().all(|(output, _)| output != name) && !wanted.contains(&id) {
            wanted.push(id);
        }
    }
    Ok(wanted)
}

/// The value with a name. One outside any block hides those within.
fn find(program: &Program, name: &str) -> Planned<ValueId> {
    let has_name = |&id: &ValueId| program.name(id) == name;
    let results = program.main.steps.iter().flat_map(|step| &step.outputs);
    if let Some(outermost) = program
        .main
        .inputs
        .iter()
        .chain(results)
        .copied()
        .find(has_name)
    {
        return Ok(outermost);
    }
    let mut named = program.value_ids().filter(has_name);
    let problem = match (named.next(), named.next()) {
        (Some(only), None) => return Ok(only),
        (Some(_), Some(_)) => "several blocks have a value of that name".into(),
        (None, _) => {
            let hint = suggestion(name, program.value_ids().map(|id| program.name(id)));
            format!("there is no such value{hint}")
        }
    };
    Err(PlanErrorKind::Keep(format!(
        "cannot keep `{name}`: {problem}"
    )))
}
