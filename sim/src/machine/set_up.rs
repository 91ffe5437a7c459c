//! Running the programs that make a plan's further resident values.

use super::RunOptions;
use crate::plan::history::History;
use crate::{HostTensor, Plan, Progress, Result};

#[derive(Default)]
pub(crate) struct Derived {
    /// One for each input that the user does not give.
    pub values: Vec<HostTensor<'static>>,
    pub histories: Vec<History>,
}

/// `bytes_of` gives an input of the main program, by its index.
pub(crate) fn derive<'a>(
    main: &crate::Program,
    plans: &[Plan],
    bytes_of: impl Fn(usize) -> &'a [u8],
    options: &RunOptions,
) -> Result<Derived> {
    let options = RunOptions {
        progress: Progress::default(),
        ..options.clone()
    };
    let mut derived = Derived::default();
    for (set_up, plan) in main.set_ups.iter().zip(plans) {
        let mut inputs = Vec::new();
        for ((name, ty), &source) in plan.program.inputs().zip(&set_up.sources) {
            inputs.push((name, HostTensor::from_bytes(ty.clone(), bytes_of(source))?));
        }
        let mut outputs = plan.run(&inputs, &options)?;
        derived
            .values
            .extend(outputs.take_all().into_iter().map(|(_, value)| value));
        derived.histories.extend(outputs.histories);
    }
    Ok(derived)
}
