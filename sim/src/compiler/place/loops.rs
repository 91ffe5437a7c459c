//! Loops. A carried array has one layout, which it enters once and comes home to after each pass. Each tile has its
//! part of every slice of a stack.

use std::rc::Rc;
use std::sync::Arc;

use super::Placer;
use super::array::{Array, Blocks, Input, Role};
use super::chip::Layout;
use crate::compiler::build::RegionKind;
use crate::compiler::ir::{Op, Region, Repeat, Value};
use crate::program::Cause;
use crate::{Result, TensorType};

/// An array that a loop carries, slices or stacks.
pub struct Looped {
    pub array: Array,
    /// Whether it stays where the user's own steps put it.
    pub is_hand_placed: bool,
    pub name: Option<Arc<str>>,
}

impl From<Array> for Looped {
    fn from(array: Array) -> Self {
        Self {
            array,
            is_hand_placed: false,
            name: None,
        }
    }
}

/// An operand of a loop, and the input of the body that stands for it.
pub enum Passed {
    AsItIs {
        outer: Value,
        inner: Value,
    },
    Placed {
        outer: Array,
        inner: Rc<Input>,
    },
    /// A carried array that is in its layout already.
    Entered {
        rows: Value,
        inner: Rc<Input>,
    },
}

/// A loop whose body is being placed.
pub struct OpenLoop {
    pub carried: Vec<Passed>,
    stacks: Vec<Passed>,
    pub number: Option<Value>,
}

/// What a loop or a branch gives back.
pub enum Returned {
    AsItIs,
    Placed { layout: Layout, shape: Vec<usize> },
}

/// A loop whose body is complete.
pub struct ClosedLoop {
    pub operands: Vec<Value>,
    pub body: Region,
    pub returned: Vec<Returned>,
}

impl Placer {
    /// Opens the body of a loop of `count` passes, and returns the arrays that stand for the operands in it.
    pub fn begin_loop(
        &mut self,
        count: usize,
        carried: Vec<Looped>,
        stacks: Vec<Looped>,
    ) -> Result<(OpenLoop, Vec<Array>)> {
        let is_outermost = self.b.depth() == 0;
        self.b.open(RegionKind::Loop);
        let mut open = OpenLoop {
            carried: Vec::new(),
            stacks: Vec::new(),
            number: None,
        };
        let mut arrays = Vec::new();
        for looped in carried {
            let (passed, array) = self.pass_in(looped, Role::Carried)?;
            open.carried.push(passed);
            arrays.push(array);
        }
        let mut room = self.chip.spare_bytes().unwrap_or(0) / 2;
        for mut looped in stacks {
            if is_outermost && looped.array.is_on_host() {
                // With no room for the stack, each slice is sent when its pass comes.
                match room.checked_sub(self.chip.even_share(looped.array.ty.bytes())) {
                    Some(left) => room = left,
                    None => looped.is_hand_placed = true,
                }
            }
            let (passed, array) = self.pass_in(looped, Role::Slice { count })?;
            open.stacks.push(passed);
            arrays.push(array);
        }
        Ok((open, arrays))
    }

    fn pass_in(
        &mut self,
        Looped {
            array: outer,
            is_hand_placed,
            name,
        }: Looped,
        role: Role,
    ) -> Result<(Passed, Array)> {
        let ty = if role == Role::Carried {
            outer.ty.clone()
        } else {
            outer.ty.row()
        };
        if is_hand_placed || ty.elements() == 0 {
            let is_on_host = role != Role::Carried && outer.is_on_host();
            let outer = self.outside(self.b.depth() - 1, |placer| placer.as_it_is(&outer))?;
            let inner = self.b.input(ty);
            if let Some(name) = name {
                self.b.values.suggest_name(inner, name);
            }
            let array = if is_on_host {
                self.on_host(inner, false, true)
            } else {
                self.hand_placed(inner)
            };
            return Ok((Passed::AsItIs { outer, inner }, array));
        }
        let inner = self.new_input(ty, role, name);
        let array = Array::of_input(&inner, true);
        if let Some(layout) = self.layout_to_keep(&outer, &array, role) {
            self.settle_in(&array, layout.clone())?;
            if role == Role::Carried {
                // The body's array takes over the rows, and their place in the count of bytes.
                let rows = self
                    .outside(self.b.depth() - 1, |placer| {
                        placer.rows(&outer, &layout, Cause::LoopEntry)
                    })?
                    .rows;
                return Ok((Passed::Entered { rows, inner }, array));
            }
        }
        Ok((Passed::Placed { outer, inner }, array))
    }

    /// The layout in which the body's array needs no copy of the loop's operand, if that is a fair one.
    fn layout_to_keep(&mut self, outer: &Array, inner: &Array, role: Role) -> Option<Layout> {
        let found = outer.found()?;
        let cut = match role {
            Role::Slice { count } => found.cut.unstacked(count)?,
            _ => found.cut,
        };
        let is_fair = self.is_even_enough(inner, &cut, role.stacked())
            && cut.aligned(inner.shape()).is_some();
        is_fair.then(|| found.blocks.layout.with_cut(cut))
    }

    /// Closes the body with the next value of each carried array, and the arrays to stack.
    pub fn close_loop(
        &mut self,
        open: &OpenLoop,
        count: usize,
        next: Vec<Array>,
        to_stack: Vec<Looped>,
    ) -> Result<ClosedLoop> {
        let (mut inputs, mut outputs, mut returned) = (Vec::new(), Vec::new(), Vec::new());
        for (passed, next) in open.carried.iter().zip(&next) {
            match passed {
                Passed::AsItIs { inner, .. } => {
                    inputs.push(*inner);
                    outputs.push(self.as_it_is(next)?);
                    returned.push(Returned::AsItIs);
                }
                Passed::Placed { inner, .. } | Passed::Entered { inner, .. } => {
                    outputs.push(self.come_home(inner, next, Cause::LoopCarry)?);
                    let home = self.settled(inner, None)?;
                    inputs.push(home.rows);
                    returned.push(Returned::Placed {
                        layout: home.layout,
                        shape: next.shape().into(),
                    });
                }
            }
        }
        for looped in &to_stack {
            let (output, stack) = self.stack_up(looped, count)?;
            outputs.push(output);
            returned.push(stack);
        }
        for passed in &open.stacks {
            inputs.push(match passed {
                Passed::AsItIs { inner, .. } => *inner,
                Passed::Placed { inner, .. } | Passed::Entered { inner, .. } => {
                    self.settled(inner, None)?.rows
                }
            });
        }
        inputs.extend(open.number);
        let body = self.b.close(inputs, outputs);
        let operands = open
            .carried
            .iter()
            .chain(&open.stacks)
            .map(|passed| self.operand(passed))
            .collect::<Result<_>>()?;
        Ok(ClosedLoop {
            operands,
            body,
            returned,
        })
    }

    fn stack_up(
        &mut self,
        Looped {
            array,
            is_hand_placed,
            ..
        }: &Looped,
        count: usize,
    ) -> Result<(Value, Returned)> {
        if *is_hand_placed || array.is_on_host() || array.ty.elements() == 0 {
            return Ok((self.as_it_is(array)?, Returned::AsItIs));
        }
        let layout = match array
            .found()
            .filter(|found| self.is_even_enough(array, &found.cut, count))
        {
            Some(found) => found.into_layout(),
            None => {
                let cut = self.cut_for_stack(array.shape(), count);
                self.chip
                    .lay_out(cut, count.saturating_mul(array.element_bytes()))
            }
        };
        let rows = self.rows(array, &layout, Cause::Stacked)?.rows;
        let stack = Returned::Placed {
            layout: layout.with_cut(layout.cut.stacked(count)),
            shape: array.ty.stacked(count).shape,
        };
        Ok((rows, stack))
    }

    /// An operand of the loop, as its body wants it.
    fn operand(&mut self, passed: &Passed) -> Result<Value> {
        let (outer, inner) = match passed {
            Passed::AsItIs { outer, .. } | Passed::Entered { rows: outer, .. } => {
                return Ok(*outer);
            }
            Passed::Placed { outer, inner } => (outer, inner),
        };
        let layout = self.settled(inner, None)?.layout;
        let Role::Slice { count } = inner.role else {
            return Ok(self.rows(outer, &layout, Cause::LoopEntry)?.rows);
        };
        let rows = self
            .rows(
                outer,
                &layout.with_cut(layout.cut.stacked(count)),
                Cause::Stacked,
            )?
            .rows;
        let by_tile = self.b.reshape(
            rows,
            &[layout.tiles.len(), count, layout.cut.block_elements()],
        )?;
        self.b.transpose(by_tile, &[1, 0, 2])
    }

    /// Adds the node of a loop or a branch, and returns its results.
    pub fn end_control(
        &mut self,
        op: Op,
        operands: &[Value],
        regions: Vec<Region>,
        returned: Vec<Returned>,
    ) -> Result<Vec<Array>> {
        let results = self.b.push(op, operands, regions)?;
        let depth = self.b.depth();
        self.hoisted
            .retain(|blocks| self.b.depth_of(blocks.rows) < depth);
        let mut arrays = Vec::new();
        for (mut rows, returned) in results.into_iter().zip(returned) {
            let Returned::Placed { layout, shape } = returned else {
                arrays.push(self.hand_placed(rows));
                continue;
            };
            if let [_passes, tiles, _] = self.b.shape(rows)[..] {
                rows = self.b.transpose(rows, &[1, 0, 2])?;
                rows = self
                    .b
                    .reshape(rows, &[tiles, layout.cut.block_elements()])?;
            }
            arrays.push(self.array_of(self.blocks(rows, &layout), &shape));
        }
        Ok(arrays)
    }

    pub fn end_repeat(
        &mut self,
        head: Repeat,
        open: &OpenLoop,
        next: Vec<Array>,
        to_stack: Vec<Looped>,
    ) -> Result<Vec<Array>> {
        let ClosedLoop {
            operands,
            body,
            returned,
        } = self.close_loop(open, head.count as usize, next, to_stack)?;
        self.end_control(Op::Repeat(head), &operands, vec![body], returned)
    }

    /// An input of the open region for what another region returns, and its array, which may only be read.
    pub fn input_like(&mut self, ty: TensorType, returned: &Returned) -> (Value, Array) {
        let input = self.b.input(ty);
        let array = match returned {
            Returned::AsItIs => self.hand_placed(input),
            Returned::Placed { layout, shape } => self.array_of(
                Blocks {
                    is_writable: false,
                    ..self.blocks(input, layout)
                },
                shape,
            ),
        };
        (input, array)
    }
}
