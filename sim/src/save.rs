//! Writing a program, alone or with its inputs beside it.

use std::borrow::Cow;
use std::path::Path;

use crate::compiler::{Target, compile};
use crate::files::{OutputFile, write_arrays};
use crate::{Cancel, Device, Error, HostTensor, Program, Result};

impl Program {
    /// The program as a file in format 1. Equations are written as TessellateIPU writes them.
    ///
    /// A file holds only steps on tiles, so arrays are compiled for the default device, and a resident array becomes
    /// its rows. For another device, write the [program of a plan](crate::Plan::program).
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
        let inputs = inputs
            .into_iter()
            .map(|(name, value)| Ok((name, compiled.as_in_file(name, value)?)));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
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
                cancel: &Cancel::default(),
            },
        )
    }

    fn as_in_file<'a, 'b>(
        &self,
        name: &str,
        value: &'a HostTensor<'b>,
    ) -> Result<Cow<'a, HostTensor<'b>>> {
        let id = |input: usize| self.main.inputs[input];
        let resident = self
            .residents
            .iter()
            .find(|resident| self.name(id(resident.input)) == name);
        let Some((resident, packing)) =
            resident.and_then(|resident| Some((resident, resident.packing.as_ref()?)))
        else {
            return Ok(Cow::Borrowed(value));
        };
        crate::error::ensure!(
            *value.tensor_type() == packing.ty,
            "input `{name}`: expected {}, found {}",
            packing.ty,
            value.tensor_type()
        );
        HostTensor::from_bytes(
            self.ty(id(resident.input)).clone(),
            packing.pack(value.bytes()),
        )
        .map(Cow::Owned)
    }
}
