//! The compiler of array operations: from a program that has them to one that has only steps on tiles.
//!
//! [`import`] makes the [`ir`], in which [`expand`] spells out each operation and [`build`] simplifies it. [`dead`]
//! drops what is unused, [`set_up`] takes out what is the same in every run, [`fuse`] joins elementwise work, [`place`] chooses tiles and vertices, and [`export`] makes a program again. The module is
//! checked after each pass. [`evaluate`] works out a module's results on the host instead. docs/architecture.md walks through adding an operation.

mod build;
mod dead;
mod evaluate;
mod expand;
mod export;
mod fuse;
mod import;
mod ir;
mod place;
mod record;
mod set_up;
mod shapes;
#[cfg(test)]
mod tests;

use std::num::NonZeroUsize;

pub use self::evaluate::{Evaluator, Operand};
use self::ir::Module;
use crate::program::SetUp;
use crate::{Cancel, Device, Error, Program, Result, ValueId};

/// What a program is compiled for.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub device: Device,
    /// Arrays may use only so many of its tiles.
    pub most_tiles: Option<NonZeroUsize>,
    /// Values that a run is to return besides the outputs.
    pub kept: &'a [ValueId],
    /// Whether the program may be given further resident inputs, and a set-up that makes them.
    pub may_set_up: bool,
    pub cancel: &'a Cancel,
}

impl Target<'_> {
    /// The memory that arrays may use.
    fn chip_bytes(self) -> usize {
        let tiles = self
            .most_tiles
            .map_or(usize::MAX, NonZeroUsize::get)
            .min(self.device.tiles());
        tiles * self.device.tile_bytes() as usize
    }
}

/// A program that has no arrays is its own result.
pub(crate) fn compile(program: &Program, target: Target) -> Result<Program> {
    if !program.has_arrays() {
        return Ok(program.clone());
    }
    let mut module = import::import(program, target, &[])?;
    check(&module, "import")?;
    dead::drop_dead(&mut module);
    check(&module, "dropping dead nodes")?;
    let mut set_up = set_up::SetUp::default();
    if target.may_set_up {
        set_up = set_up::take_out(&mut module, target.chip_bytes());
        dead::drop_dead(&mut module);
        check(&module, "taking out the set-up")?;
    }
    let mut compiled = lower(module, &set_up.sources.concat(), target)?;
    (compiled.chips, compiled.streamed) = (program.chips, program.streamed.clone());
    for (module, sources) in set_up.modules.into_iter().zip(set_up.sources) {
        check(&module, "making the set-up")?;
        compiled.add_set_up(SetUp {
            program: lower(module, &[], target)?,
            sources,
            device: target.device,
        });
    }
    Ok(compiled)
}

/// `sources` are the resident inputs that a set-up takes. They get no tiles unless the module uses them too.
fn lower(mut module: Module, sources: &[usize], target: Target) -> Result<Program> {
    fuse::fuse(&mut module, target.chip_bytes())?;
    check(&module, "fusion")?;
    let mut module = place::place(&module, sources, target)?;
    dead::drop_dead(&mut module);
    check(&module, "placement")?;
    export::export(&module)
}

fn check(module: &Module, pass: &str) -> Result<()> {
    module
        .check()
        .map_err(|error| Error::Bug(format!("after {pass}: {error}")))
}
