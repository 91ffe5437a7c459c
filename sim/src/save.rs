//! A program and its inputs, side by side.

use std::path::Path;

use crate::compiler::{Target, compile};
use crate::files::{OutputFile, write_arrays};
use crate::{Cancel, Device, Error, HostTensor, Program, Result};

impl Program {
    /// The program as a file in format 1. Equations are written as TessellateIPU writes them.
    pub fn to_json(&self) -> Result<String> {
        let target = Target {
            device: Device::default(),
            kept: &[],
            cancel: &Cancel::default(),
        };
        compile(self, target)?.file_text()
    }

    /// Writes `program.json`, and these arrays as `inputs.npz`, into a folder.
    pub fn save<'a, 'b: 'a>(
        &self,
        folder: impl AsRef<Path>,
        inputs: impl IntoIterator<Item = (&'a str, &'a HostTensor<'b>)>,
    ) -> Result<()> {
        let folder = folder.as_ref();
        let json = self.to_json()?;
        std::fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let mut program = OutputFile::create(folder.join("program.json"))?;
        let mut archive = OutputFile::create(folder.join("inputs.npz"))?;
        program.write(json)?;
        write_arrays(&mut archive, inputs)?;
        archive.commit()?;
        program.commit()
    }
}
