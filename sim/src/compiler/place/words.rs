//! Operands in whole words. To pick words apart is far cheaper where each element is on one tile than in every block
//! that has it.

use super::Placer;
use super::array::{Array, Storage};
use crate::Result;
use crate::compiler::ir::View;
use crate::compiler::shapes::with_length;
use crate::program::Cause;

impl Placer {
    /// An array whose last axis lies in whole words, the last of which zeros may fill.
    pub fn in_words(&mut self, x: Array) -> Result<Array> {
        if x.unsettled().is_some() {
            self.settle(&x, None)?;
        }
        let per_word = (4 / x.element_bytes()).max(1);
        let last = x.shape().len() - 1;
        let length = x.shape()[last];
        if length.is_multiple_of(per_word) && has_whole_words(&x, per_word) {
            return Ok(x);
        }
        let shape = with_length(x.shape(), last, length.next_multiple_of(per_word));
        let cut = self.fresh_cut(&shape);
        let layout = self.chip.lay_out(cut, x.element_bytes());
        let x = self.padded(&x, last, shape[last], 0.0)?;
        Ok(Array::new(
            x.ty.clone(),
            Storage::Stored(self.rows(&x, &layout, Cause::Layout)?),
        ))
    }
}

/// Whether so many neighbours along an array's last axis share a word in memory.
fn has_whole_words(x: &Array, per_word: usize) -> bool {
    if per_word == 1 {
        return true;
    }
    if let Some(found) = x.found() {
        return found.cut.has_runs_of(per_word);
    }
    let Storage::View(view, operands) = &x.storage else {
        return true;
    };
    let last = x.shape().len().saturating_sub(1);
    let keeps_them = match view {
        View::Transpose(permutation) => permutation[last] == last,
        View::Slice { start, strides, .. } => {
            strides[last] == 1 && start[last].is_multiple_of(per_word)
        }
        View::Reshape(_) | View::Concatenate { .. } | View::Expand(_) | View::Bitcast(_) => true,
    };
    keeps_them && has_whole_words(&operands[0], per_word)
}
