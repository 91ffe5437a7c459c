//! Programs, their plans, runs and reports. Whatever can take long lets other Python threads run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;
use quartile_sim::{
    self as sim, Device, HostTensor, Outputs, PlanOptions, RunOptions, System, SystemInstance,
    TensorType, report,
};

use crate::error::{detached, invalid, raised};
use crate::tensor::{Given, Lent, Type, give, python_type};
use crate::{callbacks, codelets};

/// A device's number of tiles, the bytes on each, and its clock in Hz.
#[pyfunction]
pub fn device(name: &str) -> PyResult<(usize, u64, f64)> {
    let device: Device = name.parse().map_err(raised)?;
    Ok((device.tiles(), device.tile_bytes(), device.clock_hz()))
}

#[pyfunction]
pub fn check_chips(device: &str, chips: usize) -> PyResult<()> {
    device
        .parse()
        .and_then(|device: Device| device.check_chips(chips))
        .map_err(raised)
}

#[pyclass(frozen, module = "quartile._native")]
pub struct Program(pub sim::Program);

fn named_tensors<'a>(arrays: &'a [(String, Lent)]) -> PyResult<Vec<(&'a str, HostTensor<'a>)>> {
    arrays
        .iter()
        .map(|(name, array)| Ok((name.as_str(), array.tensor()?)))
        .collect()
}

fn save(
    py: Python,
    program: &sim::Program,
    folder: PathBuf,
    inputs: &[(String, Lent)],
) -> PyResult<()> {
    let tensors = named_tensors(inputs)?;
    detached(py, || {
        program.save(folder, tensors.iter().map(|(name, tensor)| (*name, tensor)))
    })
}

fn named_type((name, ty): (&str, &TensorType)) -> (String, Type) {
    (name.into(), python_type(ty))
}

#[pymethods]
impl Program {
    #[staticmethod]
    fn load(
        py: Python,
        path: PathBuf,
        vertices: BTreeMap<String, Py<PyAny>>,
        host_functions: BTreeMap<String, Py<PyAny>>,
        codelets: codelets::Options,
    ) -> PyResult<Self> {
        let mut registry = codelets.registry()?;
        for (name, function) in vertices {
            callbacks::add_vertex(&mut registry, &name, function, Default::default())?;
        }
        for (name, function) in host_functions {
            callbacks::add_host(&mut registry, &name, function)?;
        }
        detached(py, || sim::Program::load(path, &registry)).map(Self)
    }

    fn inputs(&self) -> Vec<(String, Type)> {
        self.0.inputs().map(named_type).collect()
    }

    fn outputs(&self) -> Vec<(String, Type)> {
        self.0.outputs().map(named_type).collect()
    }

    fn save(&self, py: Python, folder: PathBuf, inputs: Vec<(String, Lent)>) -> PyResult<()> {
        save(py, &self.0, folder, &inputs)
    }

    fn chips(&self) -> usize {
        self.0.chips()
    }

    fn plan(&self, py: Python, device: &str, chips: usize, cancel: &Cancel) -> PyResult<Plan> {
        let system = detached(py, || {
            let options = PlanOptions::new(device.parse()?)
                .chips(chips)
                .cancel(cancel.0.clone());
            Ok(System::new(&self.0, &options)?)
        })?;
        Ok(Plan {
            system: Arc::new(system),
            instance: Mutex::default(),
        })
    }
}

#[pyclass(frozen, module = "quartile._native")]
#[derive(Default)]
pub struct Cancel(pub sim::Cancel);

#[pymethods]
impl Cancel {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn cancel(&self) {
        self.0.cancel();
    }
}

#[pyclass(frozen, module = "quartile._native")]
pub struct RandomState(sim::RandomState);

#[pymethods]
impl RandomState {
    #[new]
    fn new() -> Self {
        Self(sim::RandomState::default())
    }
}

#[pyclass(frozen, module = "quartile._native")]
pub struct Plan {
    system: Arc<System>,
    /// Made by the first run. Runs take turns on it, as they would on a chip.
    instance: Mutex<Option<SystemInstance>>,
}

#[pymethods]
impl Plan {
    fn refusals(&self) -> Vec<String> {
        let all = self
            .system
            .distinct_plans()
            .flat_map(|(_, plan)| plan.refusals());
        all.map(|refusal| sim::printable(&refusal)).collect()
    }

    /// Whether the tiles hold its data, and so the simulator can run it, though a real chip could not.
    fn lacks_room_for_code(&self) -> bool {
        self.system.out_of_memory().is_none()
            && self.system.distinct_plans().any(|(_, plan)| !plan.fits())
    }

    fn save(&self, py: Python, folder: PathBuf, inputs: Vec<(String, Lent)>) -> PyResult<()> {
        if self.system.is_spread() {
            return Err(invalid(
                "a program that is spread by layers cannot be saved, as a file has one program for all its chips",
            ));
        }
        save(py, self.system.plans()[0].program(), folder, &inputs)
    }

    /// A resident value as the last run left it.
    fn resident<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Given<'py>> {
        let tensor = detached(py, || {
            match &*self.instance.lock().unwrap_or_else(PoisonError::into_inner) {
                Some(instance) => instance.resident(name),
                None => Err(sim::Error::Invalid("the plan has not run".into())),
            }
        })?;
        Ok(give(py, tensor))
    }

    fn profile(&self) -> Profile {
        Profile {
            system: self.system.clone(),
            run: None,
            chip: None,
        }
    }

    fn run<'py>(
        &self,
        py: Python<'py>,
        inputs: Vec<(String, Lent<'py>)>,
        cancel: &Cancel,
        random_state: &RandomState,
        seed: Option<u64>,
    ) -> PyResult<(Vec<Given<'py>>, Profile)> {
        let tensors = named_tensors(&inputs)?;
        let options = RunOptions::default()
            .cancel(cancel.0.clone())
            .random_state(random_state.0.clone());
        let options = seed
            .into_iter()
            .fold(options, RunOptions::stochastic_rounding);
        let mut outputs = detached(py, || {
            let mut held = self.instance.lock().unwrap_or_else(PoisonError::into_inner);
            let instance = match &mut *held {
                Some(instance) => instance,
                none => none.insert(SystemInstance::new(self.system.clone())?),
            };
            instance.run(&tensors, &options)
        })?;
        let arrays = outputs
            .take_all()
            .into_iter()
            .map(|(_, tensor)| give(py, tensor))
            .collect();
        Ok((
            arrays,
            Profile {
                system: self.system.clone(),
                run: Some(Arc::new(outputs)),
                chip: None,
            },
        ))
    }
}

/// A plan, and perhaps what happened in one run of it.
#[pyclass(frozen, module = "quartile._native")]
pub struct Profile {
    system: Arc<System>,
    run: Option<Arc<Outputs>>,
    /// The one chip that it is of, if not of all.
    chip: Option<usize>,
}

impl Profile {
    fn text<T: Send>(
        &self,
        py: Python,
        form: impl FnOnce(report::Profile) -> T + Send,
    ) -> PyResult<T> {
        detached(py, || {
            let whole = match &self.run {
                Some(outputs) => self.system.profile(outputs)?,
                None => self.system.as_ref().into(),
            };
            Ok(form(
                self.chip.and_then(|chip| whole.chip(chip)).unwrap_or(whole),
            ))
        })
    }
}

#[pymethods]
impl Profile {
    fn chip(&self, chip: usize) -> Self {
        Self {
            system: self.system.clone(),
            run: self.run.clone(),
            chip: Some(chip),
        }
    }

    fn warnings(&self) -> Vec<String> {
        self.run
            .iter()
            .flat_map(|outputs| outputs.warnings())
            .map(|warning| sim::printable(warning))
            .collect()
    }

    fn json(&self, py: Python) -> PyResult<String> {
        self.text(py, |profile| profile.report().to_json())
    }

    fn summary(&self, py: Python) -> PyResult<String> {
        self.text(py, |profile| {
            const MOST_WARNINGS: usize = 20;
            let report = profile.report();
            let warnings = report.warnings.iter().take(MOST_WARNINGS);
            let mut lines: String = warnings
                .map(|warning| format!("\nwarning: {}", sim::printable(warning)))
                .collect();
            if let more @ 1.. = report.warnings.len().saturating_sub(MOST_WARNINGS) {
                lines += &format!("\nwarning: the report has {more} more warnings");
            }
            format!("{report:#}{lines}")
        })
    }

    fn html(&self, py: Python, name: &str) -> PyResult<String> {
        self.text(py, |profile| profile.named(name).html())
    }

    /// With a sentence on each cut.
    fn trace(&self, py: Python) -> PyResult<(String, Vec<String>)> {
        let trace = self.text(py, |profile| profile.trace_with_cuts())?;
        Ok((trace.json, trace.cuts))
    }
}
