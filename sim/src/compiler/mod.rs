//! The compiler of array operations: from a program that has them to one that has only steps on tiles.
//!
//! [`import`] makes the [`ir`], in which [`expand`] spells out each operation and [`build`] simplifies it. [`dead`]
//! drops what is unused, [`fuse`] joins elementwise work, [`place`] chooses tiles and vertices, and [`export`] makes a program again. The module is
//! checked after each pass. docs/architecture.md walks through adding an operation.

mod build;
mod dead;
mod expand;
mod export;
mod fuse;
mod import;
mod ir;
mod place;
mod record;
mod shapes;
#[cfg(test)]
mod tests;

use std::num::NonZeroUsize;

use self::ir::Module;
use crate::{Cancel, Device, Error, Program, Result, ValueId};

/// What a program is compiled for.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub device: Device,
    /// Arrays may use only so many of its tiles.
    pub most_tiles: Option<NonZeroUsize>,
    /// Values that a run is to return besides the outputs.
    pub kept: &'a [ValueId],
    pub cancel: &'a Cancel,
}

/// A program that has no arrays is its own result.
pub(crate) fn compile(program: &Program, target: Target) -> Result<Program> {
    if !program.has_arrays() {
        return Ok(program.clone());
    }
    let mut module = import::import(program, target.device, target.kept)?;
    check(&module, "import")?;
    dead::drop_dead(&mut module);
    check(&module, "dropping dead nodes")?;
    fuse::fuse(&mut module, target.device)?;
    check(&module, "fusion")?;
    let mut module = place::place(&module, target)?;
    dead::drop_dead(&mut module);
    check(&module, "placement")?;
    export::export(&module)
}

fn check(module: &Module, pass: &str) -> Result<()> {
    module
        .check()
        .map_err(|error| Error::Bug(format!("after {pass}: {error}")))
}
