//! Placement: from operations on whole arrays to steps on tiles.
//!
//! [`walk`] goes through the module once, with each value's uses known. An [`array`] is in blocks, as its [`cut`] says,
//! on tiles that the [`chip`] chose by how full they are. Each operation picks a layout, [`moves`] its operands there
//! if it must, and adds [`steps`]. Views cost nothing until an operation needs their elements.

mod array;
mod bands;
mod chip;
mod control;
mod cut;
mod fresh;
mod loops;
mod maps;
mod moves;
mod partials;
mod products;
mod rings;
mod sequences;
mod sorting;
mod sources;
mod steps;
mod tables;
mod uses;
mod views;
mod walk;
mod windows;
mod words;

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::array::Blocks;
use self::chip::Chip;
pub use self::walk::place;
use super::build::Builder;
use crate::vertex::Registry;

/// About what any exchange takes before its bytes. Like every estimate here, it guides choices and is in no report.
const EXCHANGE_CYCLES: usize = 300;

/// About what it takes to give each tile so many bytes, which it may also have to send.
fn cycles_to_move(bytes: usize) -> usize {
    if bytes == 0 {
        0
    } else {
        EXCHANGE_CYCLES + bytes / 2
    }
}

/// Adds the steps of operations on arrays to a new module.
struct Placer {
    b: Builder,
    chip: Chip,
    registry: Registry,
    /// Copies that were made before the loops that are open, and last as long as those.
    hoisted: Vec<Rc<Blocks>>,
    /// Constants and resident arrays, which fill their tiles even after their last use.
    permanent: Vec<Rc<Blocks>>,
    /// The operands of the latest products, which the next may share.
    recent_operands: VecDeque<moves::Copied>,
    fresh_blocks: FxHashMap<fresh::Request, Vec<usize>>,
    splits: FxHashMap<products::Problem, Option<products::Split>>,
    window_splits: FxHashMap<windows::Problem, windows::Split>,
}

impl Placer {
    fn new(chip: Chip) -> Self {
        Self {
            b: Builder::new(0),
            chip,
            registry: Registry::default(),
            hoisted: Vec::new(),
            permanent: Vec::new(),
            recent_operands: VecDeque::new(),
            fresh_blocks: FxHashMap::default(),
            splits: FxHashMap::default(),
            window_splits: FxHashMap::default(),
        }
    }
}
