//! Planning `repeat`. Each carried value has a home, which every pass reads and leaves its result in.

use std::rc::Rc;
use std::sync::Arc;

use quartile_core::wire::IoType;
use rustc_hash::FxHashMap;

use super::actions::{Action, Cause, Loop};
use super::geometry::places::Places;
use super::geometry::view::View;
use super::homes::{self, Home};
use super::launch::Need;
use super::planner::Planner;
use super::rows::{Content, HOST, Owner, RowId, Siting};
use crate::Result;
use crate::host::element_size;
use crate::program::{Block, Op, Step, StepId, ValueId};
use crate::vertex::builtin::in_place_form;
use crate::vertex::{Bound, Cost, Origin};

/// A carried value's memory.
enum Carried {
    /// Rows of this many elements; the last may be short.
    OnTiles(Places, usize),
    OnHost(RowId),
}

/// Finds the elementwise steps that read a carried value and make its successor, perhaps by way of updates in
/// place. Such a step can write each element over the one that it has just read.
fn overwriting_steps(body: &Block) -> Vec<(StepId, Arc<Bound>)> {
    let maps = body.steps.iter().filter_map(|step| {
        if let Op::Map(map) = &*step.op {
            Some((step, map))
        } else {
            None
        }
    });
    let makers: FxHashMap<_, _> = maps
        .flat_map(|(step, map)| {
            step.outputs
                .iter()
                .enumerate()
                .map(move |(index, &result)| (result, (step, map, index)))
        })
        .collect();
    let overwriter = |(&input, &(mut value)): (&ValueId, &ValueId)| loop {
        let &(step, map, index) = makers.get(&value)?;
        if map.equation.vertex.is_empty() || map.equation.outputs[index].io != IoType::InOut {
            let reads_it_once =
                step.inputs.iter().rposition(|&operand| operand == input) == Some(0);
            let takes_no_constant = step.inputs.len() == map.equation.inputs.len();
            return Some((
                step.id,
                Arc::new(
                    (reads_it_once && takes_no_constant)
                        .then(|| in_place_form(&map.equation))??,
                ),
            ));
        }
        value = step.inputs[index];
    };
    body.inputs
        .iter()
        .zip(&body.outputs)
        .filter_map(overwriter)
        .collect()
}

impl Planner<'_> {
    pub fn repeat(&mut self, step: &Step, count: u64, body: &Block) -> Result<()> {
        let program = self.program;
        let at_step = |error: crate::Error| error.within(program.step_info(step.id));
        let operands: Vec<_> = step
            .inputs
            .iter()
            .map(|&operand| self.view(operand))
            .collect();
        if count == 0 {
            return self.finish(step, operands).map_err(at_step);
        }
        let fixed = &operands[body.outputs.len()..];
        fixed
            .iter()
            .for_each(|view| view.for_each_range(|rows| self.rows.retain(rows)));
        let (carried, views) = self.enter(step, body).map_err(at_step)?;

        let (outer_actions, first_new_row) = (
            std::mem::take(&mut self.actions),
            self.rows.list.len() as RowId,
        );
        body.inputs
            .iter()
            .zip(views.iter().chain(fixed))
            .try_for_each(|(&input, view)| self.define(input, view.clone()))
            .map_err(at_step)?;
        self.for_each_home(&carried, Self::release);
        self.overwriting.extend(overwriting_steps(body));
        self.block(body)?;
        self.begin(step.id);
        self.carry(body, &carried, &views, first_new_row)
            .map_err(at_step)?;
        self.close(count, outer_actions);

        self.rows.tick(step.id);
        step.outputs
            .iter()
            .zip(views)
            .try_for_each(|(&result, view)| self.define(result, view))
            .map_err(at_step)?;
        self.for_each_home(&carried, Self::release);
        fixed
            .iter()
            .for_each(|view| view.for_each_range(|rows| self.rows.release(rows)));
        Ok(())
    }

    fn for_each_home(&mut self, carried: &[Carried], visit: impl Fn(&mut Self, &Places)) {
        for carried in carried {
            if let Carried::OnTiles(places, _) = carried {
                visit(self, places);
            }
        }
    }

    /// Where a value is now: exactly if it has whole rows on tiles, and otherwise roughly.
    fn current_home(&mut self, value: ValueId) -> Result<Home> {
        let (view, ty) = (self.view(value), self.program.ty(value));
        let mut tiles = Vec::new();
        view.for_each_range(|rows| {
            tiles.extend(
                self.rows
                    .slice(rows)
                    .iter()
                    .map(|row| row.tile)
                    .filter(|&tile| tile != HOST),
            )
        });
        if !tiles.is_empty()
            && ty
                .shape
                .first()
                .is_some_and(|&rows| rows <= tiles.len().max(self.device.tiles()))
        {
            let split = self.split(&view, ty, ty.row().elements())?;
            let by_row = (0..ty.shape[0]).map(|index| {
                self.location(split.spans(index))
                    .filter(|&tile| tile != HOST)
            });
            tiles = by_row.collect::<Option<_>>().unwrap_or(tiles);
        }
        Ok((!tiles.is_empty()).then(|| tiles.into()))
    }

    /// Gives each carried value a home that holds its initial value, and uses up the operands.
    fn enter(&mut self, step: &Step, body: &Block) -> Result<(Vec<Carried>, Vec<Rc<View>>)> {
        let program = self.program;
        let operands = step
            .inputs
            .iter()
            .map(|&operand| self.current_home(operand))
            .collect::<Result<_>>()?;
        let (mut carried, mut views) = (Vec::new(), Vec::new());
        for ((home, &initial), &input) in homes::of_carried(program, body, operands)
            .into_iter()
            .zip(&step.inputs)
            .zip(&body.inputs)
        {
            let (view, ty) = (self.view(initial), program.ty(initial));
            let (home, view) = match home {
                _ if ty.elements() == 0 => {
                    (Carried::OnTiles(Places::default(), 0), View::default())
                }
                Some(tiles) => {
                    let length = ty.elements().div_ceil(tiles.len());
                    let split = self.split(&view, ty, length)?;
                    let places = self.fetch(
                        &split,
                        &tiles[..ty.elements().div_ceil(length)],
                        Need::Home,
                        initial,
                    )?;
                    (Carried::OnTiles(places, length), View::default())
                }
                None => {
                    let (row, home_view) = self.on_host(input, Content::Blank, ty)?;
                    self.store(&view, ty, row)?;
                    (Carried::OnHost(row), home_view)
                }
            };
            carried.push(home);
            views.push(view);
        }
        step.inputs
            .iter()
            .for_each(|&operand| self.consume(operand));
        self.exchange();
        for (index, (carried, view)) in carried.iter_mut().zip(&mut views).enumerate() {
            let (ty, initial) = (program.ty(body.inputs[index]), step.inputs[index]);
            if let Carried::OnTiles(places, length @ 1..) = carried {
                let (size, whole) = (
                    element_size(ty.dtype),
                    ty.elements().next_multiple_of(*length),
                );
                self.rows.tick(step.id);
                self.make_private(
                    places,
                    *length * size,
                    Owner::Value(body.inputs[index]),
                    (Cause::LoopEntry, initial),
                )?;
                *view = View::of_rows(places, *length, size).window(
                    whole,
                    (0, ty.elements()),
                    whole,
                    0,
                )?;
            }
        }
        Ok((carried, views.into_iter().map(Rc::new).collect()))
    }

    /// Ends a pass: gets each result to its home, and retains the homes again.
    fn carry(
        &mut self,
        body: &Block,
        carried: &[Carried],
        views: &[Rc<View>],
        first_new_row: RowId,
    ) -> Result<()> {
        self.exchange();
        let (mut moves, mut staged) = (Vec::new(), Vec::new());
        for ((carried, home_view), &result) in carried.iter().zip(views).zip(&body.outputs) {
            let (view, ty) = (self.view(result), self.program.ty(result));
            match carried {
                _ if view == *home_view => {}
                Carried::OnHost(home) => {
                    // Another result may yet be read from this home.
                    let (row, copy) = self.on_host(result, Content::Blank, ty)?;
                    self.store(&view, ty, row)?;
                    staged.push((copy, ty, *home));
                }
                Carried::OnTiles(places, length) => {
                    let split = self.split(&view, ty, *length)?;
                    let mut rows = Vec::new();
                    for (index, (home, _)) in places.iter().enumerate() {
                        match self.patterns.contiguous(split.spans(index)) {
                            Some((row, 0)) if row == home => {}
                            Some((row, 0)) if row >= first_new_row && self.can_share(row, home) => {
                                self.rows.site_at_home(row, home)
                            }
                            _ => rows.push((index, home)),
                        }
                    }
                    moves.push((result, split, rows));
                }
            }
        }
        self.for_each_home(carried, Self::retain);
        self.move_together(&moves);
        staged
            .into_iter()
            .try_for_each(|(copy, ty, home)| self.store(&copy, ty, home))?;
        body.outputs.iter().for_each(|&result| self.consume(result));
        Ok(())
    }

    /// Whether a row that the body made can be written straight into a home: the home's old contents must be
    /// dead before the row is born.
    fn can_share(&self, row: RowId, home: RowId) -> bool {
        let (rows, buffer) = (&self.rows, self.rows.buffer(row));
        let is_free = rows.users(home..home + 1) == [0] && rows[home].death <= buffer.birth;
        let matches = rows[row].tile == rows[home].tile && buffer.bytes == rows.buffer(home).bytes;
        is_free && matches && rows[row].siting != Siting::AtHome && buffer.content == Content::Blank
    }

    fn close(&mut self, count: u64, outer_actions: Vec<Action>) {
        let exchanges = self.actions.iter().any(Action::exchanges);
        // Tiles that wait for each other in the body also start each pass together, which makes all passes
        // equally long. An inner loop's syncs show as the one before it.
        let synced = self.actions.iter().filter_map(|action| {
            if let Action::Sync { tiles, .. } = action {
                Some(tiles)
            } else {
                None
            }
        });
        let synced: Vec<u16> = synced
            .filter(|_| !exchanges)
            .flat_map(|tiles| tiles.iter().copied())
            .collect();
        let join = |planner: &mut Self| {
            if !synced.is_empty() {
                planner.sync(synced.iter().copied(), Cost::new(0, Origin::Assumed));
            }
        };
        join(self);
        let body = std::mem::replace(&mut self.actions, outer_actions);
        join(self);
        self.actions.push(Action::Loop(Loop {
            step: self.step,
            count,
            body,
            exchanges,
        }));
    }
}
