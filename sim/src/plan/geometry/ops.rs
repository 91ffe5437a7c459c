//! The steps that only show their one operand in another way.

use super::view::View;
use crate::plan::error::Planned;
use crate::program::Op;

impl View {
    /// The non-empty result of a slice, a transpose or a broadcast of a value of `shape`. Any other operation
    /// leaves each element at its position.
    pub fn shown_by(&self, op: &Op, shape: &[usize], new_shape: &[usize]) -> Planned<Self> {
        match op {
            Op::Slice {
                start,
                limit,
                strides,
            } => self.slice(shape, start, limit, strides),
            Op::Transpose { permutation } => {
                let mut axes = vec![0; permutation.len()];
                for (new_axis, &axis) in permutation.iter().enumerate() {
                    axes[axis] = new_axis;
                }
                self.rearrange(shape, new_shape, &axes)
            }
            Op::Broadcast { axes, .. } => self.rearrange(shape, new_shape, axes),
            _ => Ok(self.clone()),
        }
    }
}
