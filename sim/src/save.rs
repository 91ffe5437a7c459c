//! Writing a program, alone or with its inputs beside it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use crate::compiler::{Target, compile};
use crate::error::ensure;
use crate::files::{OutputFile, write_arrays};
use crate::machine::set_up;
use crate::{Cancel, Device, Error, HostTensor, Plan, Program, Result, RunOptions};

impl Program {
    /// The program as a file in format 1. Equations are written as TessellateIPU writes them.
    ///
    /// A file holds only steps on tiles, so arrays are compiled for the default device, and a resident array becomes
    /// its rows. For another device, write the [program of a plan](crate::Plan::program), in
    /// which each value that the set-up makes is a further input.
    pub fn to_json(&self) -> Result<String> {
        self.for_file()?.file_text()
    }

    /// Writes that as `program.json`, and these arrays as the `inputs.npz` that it takes, into a folder.
    pub fn save<'a, 'b: 'a>(
        &self,
        folder: impl AsRef<Path>,
        inputs: impl IntoIterator<Item = (&'a str, &'a HostTensor<'b>)>,
    ) -> Result<()> {
        let folder = folder.as_ref();
        let compiled = self.for_file()?;
        let json = compiled.file_text()?;
        let mut inputs: Vec<_> = inputs
            .into_iter()
            .map(|(name, value)| (name, Cow::Borrowed(value)))
            .collect();
        let derived_ids = &compiled.main.inputs[compiled.given_inputs()..];
        let derived = compiled.derived(&inputs)?;
        inputs.extend(
            derived_ids
                .iter()
                .zip(derived)
                .map(|(&id, value)| (compiled.name(id), Cow::Owned(value))),
        );
        for (name, value) in &mut inputs {
            if let Some(rows) = compiled.packed(name, value)? {
                *value = Cow::Owned(rows);
            }
        }
        std::fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let mut program = OutputFile::create(folder.join("program.json"))?;
        let mut archive = OutputFile::create(folder.join("inputs.npz"))?;
        program.write(json)?;
        write_arrays(
            &mut archive,
            inputs.iter().map(|(name, value)| (*name, &**value)),
        )?;
        archive.commit()?;
        program.commit()
    }

    fn for_file(&self) -> Result<Self> {
        compile(
            self,
            Target {
                device: Device::default(),
                most_tiles: None,
                kept: &[],
                may_set_up: false,
                cancel: &Cancel::default(),
            },
        )
    }

    /// What the set-ups make of these inputs.
    fn derived(&self, inputs: &[(&str, Cow<HostTensor>)]) -> Result<Vec<HostTensor<'static>>> {
        let mut sources = BTreeMap::new();
        for &input in self.set_ups.iter().flat_map(|set_up| &set_up.sources) {
            let name = self.name(self.main.inputs[input]);
            let given = inputs.iter().find(|(given, _)| *given == name);
            let (_, value) = given.ok_or_else(|| {
                Error::invalid(format!(
                    "input `{name}` is missing, and the set-up needs it"
                ))
            })?;
            sources.insert(input, value.bytes());
        }
        let plans = self
            .set_ups
            .iter()
            .map(|set_up| Plan::new(&set_up.program, set_up.device))
            .collect::<Result<Vec<_>>>()?;
        Ok(set_up::derive(
            self,
            &plans,
            |input| sources[&input],
            &RunOptions::default(),
        )?
        .values)
    }

    /// The rows of an input, if it is a resident array.
    fn packed(&self, name: &str, value: &HostTensor) -> Result<Option<HostTensor<'static>>> {
        let id = |input: usize| self.main.inputs[input];
        let resident = self
            .residents
            .iter()
            .find(|resident| self.name(id(resident.input)) == name);
        let Some((resident, packing)) =
            resident.and_then(|resident| Some((resident, resident.packing.as_ref()?)))
        else {
            return Ok(None);
        };
        ensure!(
            *value.tensor_type() == packing.ty,
            "input `{name}`: expected {}, found {}",
            packing.ty,
            value.tensor_type()
        );
        HostTensor::from_bytes(
            self.ty(id(resident.input)).clone(),
            packing.pack(value.bytes()),
        )
        .map(Some)
    }
}
