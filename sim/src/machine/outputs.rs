//! What a run gives back.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use ndarray::ArrayD;

use super::host::Host;
use super::tile::{MOST_WARNINGS_OF_A_STEP, Tile};
use crate::plan::history::History;
use crate::suggestion::suggestion;
use crate::text::{counted, grouped};
use crate::{Error, HostTensor, Plan, Result, Scalar};

/// The outputs of a run, in the program's order, and its warnings. For the report of that run, pass them to
/// [`Plan::profile`].
#[derive(Clone, Debug, Eq)]
pub struct Outputs {
    tensors: Vec<(String, HostTensor<'static>)>,
    /// The indices of the tensors, in order of name.
    by_name: Vec<usize>,
    warnings: Vec<String>,
    /// That of each chip.
    pub(crate) histories: Vec<History>,
}

/// How the results came about makes no difference.
impl PartialEq for Outputs {
    fn eq(&self, other: &Self) -> bool {
        self.tensors == other.tensors && self.warnings == other.warnings
    }
}

/// A warning for each step whose gathers or scatters skipped rows.
fn skipped_rows(plan: &Plan, tiles: &[Tile]) -> Vec<String> {
    let mut by_step = BTreeMap::new();
    for (number, tile) in tiles.iter().enumerate() {
        for &(step, rows) in &tile.skipped {
            let (_first_tile, total) = by_step.entry(step).or_insert((number, 0));
            *total += rows as usize;
        }
    }
    let warning = |(step, (tile, rows))| {
        let step = plan.program.step_info(step);
        let rows = counted(rows, "row");
        format!(
            "{step} skipped {rows} with an index out of range, first on tile {tile}; the chip would leave stale bytes in a gather's result"
        )
    };
    by_step.into_iter().map(warning).collect()
}

/// What the vertices warned of, each thing once for each step.
fn vertex_warnings(plan: &Plan, tiles: &[Tile]) -> Vec<String> {
    let mut by_step = BTreeMap::<_, Vec<(usize, &String)>>::new();
    for (number, tile) in tiles.iter().enumerate() {
        for (&step, warnings) in &tile.warnings {
            let known = by_step.entry(step).or_default();
            for warning in warnings {
                if known.len() < MOST_WARNINGS_OF_A_STEP
                    && known.iter().all(|(_, other)| *other != warning)
                {
                    known.push((number, warning));
                }
            }
        }
    }
    let mut all = Vec::new();
    for (step, warnings) in by_step {
        let step = plan.program.step_info(step);
        all.extend(
            warnings
                .iter()
                .map(|(tile, warning)| format!("{step}, first on tile {tile}: {warning}")),
        );
    }
    all
}

/// One warning for all the values that were clipped, with the first lines that did it.
fn saturation(plan: &Plan, history: &History) -> Option<String> {
    const LISTED: usize = 5;
    let mut places = IndexMap::<String, u64>::new();
    for (program, part, values) in history.all_clipped(plan) {
        let line = program.site_of_part(part).source().map(String::from);
        let place = line.unwrap_or_else(|| program.step_info(part.step).to_string());
        *places.entry(place).or_default() += values;
    }
    let total = counted(places.values().sum::<u64>() as usize, "finite value");
    let mut listed: Vec<_> = places
        .iter()
        .take(LISTED)
        .map(|(place, &values)| format!("{} at {place}", grouped(values)))
        .collect();
    if places.len() > LISTED {
        listed.push("more that the report lists".into());
    }
    (!places.is_empty()).then(|| {
        format!(
            "{total} saturated, as on the chip, where a CPU would overflow to infinity or NaN: {}",
            listed.join(", ")
        )
    })
}

impl Outputs {
    pub(super) fn collect(
        plan: &Plan,
        mut host: Host,
        tiles: &[Tile],
        history: History,
    ) -> Result<Self> {
        let program = &plan.program;
        let mut warnings = skipped_rows(plan, tiles);
        warnings.extend(vertex_warnings(plan, tiles));
        warnings.extend(saturation(plan, &history));
        let (seen, unseen): (Vec<_>, _) = plan
            .kept
            .iter()
            .partition(|&&(_, row)| host.has_peeked(row));
        for &(id, _) in unseen {
            warnings.push(format!(
                "`{}` was not kept, as its block never ran",
                program.name(id)
            ));
        }
        let mut tensors = Vec::new();
        for &(id, row) in plan.outputs.iter().chain(seen) {
            let tensor = HostTensor::from_bytes(program.ty(id).clone(), host.take(row))?;
            tensors.push((program.name(id).to_owned(), tensor));
        }
        Ok(Self::new(tensors, warnings, vec![history]))
    }

    pub(crate) fn new(
        tensors: Vec<(String, HostTensor<'static>)>,
        warnings: Vec<String>,
        histories: Vec<History>,
    ) -> Self {
        let mut by_name: Vec<_> = (0..tensors.len()).collect();
        by_name.sort_by_key(|&index| &tensors[index].0);
        Self {
            tensors,
            by_name,
            warnings,
            histories,
        }
    }

    /// One output.
    pub fn get(&self, name: &str) -> Result<&HostTensor<'static>> {
        match self
            .by_name
            .binary_search_by_key(&name, |&index| &self.tensors[index].0)
        {
            Ok(rank) => Ok(&self.tensors[self.by_name[rank]].1),
            Err(_) => {
                let hint = suggestion(name, self.iter().map(|(name, _)| name));
                Err(Error::invalid(format!("there is no output `{name}`{hint}")))
            }
        }
    }

    /// One output, as an ndarray of its own element type.
    pub fn array<T: Scalar>(&self, name: &str) -> Result<ArrayD<T>> {
        self.get(name)?.to_array()
    }

    /// Every output and its name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &HostTensor<'static>)> {
        self.tensors
            .iter()
            .map(|(name, tensor)| (name.as_str(), tensor))
    }

    /// Moves every output out, with its name. What is left still gives the run's warnings and its report.
    pub fn take_all(&mut self) -> Vec<(String, HostTensor<'static>)> {
        self.by_name.clear();
        std::mem::take(&mut self.tensors)
    }

    /// What the chip would have passed over in silence, such as a gather of a row that is out of range.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
