//! A graph that is planned once and run many times.

use std::collections::BTreeMap;

use crate::error::ensure;
use crate::suggestion::suggestion;
use crate::{
    Conversion, Device, Error, Graph, HostTensor, Instance, IntoHost, Outputs, Plan, PlanOptions,
    Report, Result, RunOptions, System, SystemInstance,
};

/// A planned [`Graph`] and the current values of its variables.
#[derive(Debug)]
pub struct Session {
    system: System,
    variables: BTreeMap<String, HostTensor<'static>>,
}

impl Session {
    /// Plans a graph for the default device. One that does not fit can be reported on, but not run.
    pub fn new(graph: &Graph) -> Result<Self> {
        Self::on(graph, Device::default())
    }

    /// Plans a graph for a device.
    pub fn on(graph: &Graph, device: Device) -> Result<Self> {
        Ok(Self {
            system: System::new(&graph.program()?, &PlanOptions::new(device))?,
            variables: graph.initial_values().into_iter().collect(),
        })
    }

    /// The plan, which all the graph's chips share.
    pub fn plan(&self) -> &Plan {
        &self.system.plans[0]
    }

    /// The plan on all those chips.
    pub fn system(&self) -> &System {
        &self.system
    }

    /// Memory, exchange and cycles.
    pub fn report(&self) -> Report {
        self.system.report()
    }

    /// Runs with a tensor for each incoming stream.
    pub fn run<'a>(
        &self,
        streams: impl IntoIterator<Item = (&'a str, HostTensor<'a>)>,
    ) -> Result<Outputs> {
        self.run_with(streams, &RunOptions::default())
    }

    /// As [`Session::run`], with options.
    pub fn run_with<'a>(
        &self,
        streams: impl IntoIterator<Item = (&'a str, HostTensor<'a>)>,
        options: &RunOptions,
    ) -> Result<Outputs> {
        let variables = self
            .variables
            .iter()
            .map(|(name, value)| Ok((name.as_str(), value.into_host()?)));
        let mut inputs = variables.collect::<Result<Vec<_>>>()?;
        for stream in streams {
            inputs.push(stream);
        }
        match &self.system.plans[..] {
            [plan] => plan.run(&inputs, options),
            _ => SystemInstance::new(self.system.clone())?.run(&inputs, options),
        }
    }

    /// The plan on tiles of its own, with the variables and the resident tensors as they are now.
    pub fn into_instance(self) -> Result<Instance> {
        let mut instance = Instance::new(self.system.plans[0].clone())?;
        for (name, value) in self.variables {
            instance.set(&name, value)?;
        }
        Ok(instance)
    }

    /// A variable's current value.
    pub fn variable(&self, name: &str) -> Result<&HostTensor<'static>> {
        self.variables.get(name).ok_or_else(|| {
            let hint = suggestion(name, self.variables.keys().map(String::as_str));
            Error::invalid(format!("there is no variable `{name}`{hint}"))
        })
    }

    /// Replaces a variable's value for later runs. The data is converted to the variable's type.
    pub fn set_variable<'a>(&mut self, name: &str, data: impl IntoHost<'a>) -> Result<()> {
        let current = self.variable(name)?;
        let value = HostTensor::convert(data, Conversion::default().dtype(current.dtype()))?;
        ensure!(
            value.shape() == current.shape(),
            "variable `{name}` is {}, not {}",
            current.tensor_type(),
            value.tensor_type()
        );
        self.variables.insert(name.into(), value.into_owned());
        Ok(())
    }
}
