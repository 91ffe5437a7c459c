//! Going through a module's nodes in order, with an [`Array`] for each value that is still needed.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Placer;
use super::array::{Array, Input, Role, Settled, Source, Storage};
use super::chip::Chip;
use super::products::Wanted;
use super::uses::{Uses, not_used_inside};
use crate::compiler::Target;
use crate::compiler::ir::{Module, Node, Op, Region, Step, Value, View};
use crate::program::{self, Cause, Packing, Tiles};
use crate::{Cancel, Error, Result};

pub struct Walk<'m> {
    pub placer: Placer,
    pub module: &'m Module,
    pub uses: Uses,
    arrays: Vec<Option<Array>>,
    /// For a value that is to replace an input of a loop or of the program: that input.
    destinations: FxHashMap<Value, Rc<Input>>,
    cancel: &'m Cancel,
}

/// An input of the program in the placed module.
enum Given {
    AsItWas(Value),
    Array(Rc<Input>),
    /// A resident array that only the set-up reads.
    OffChip(Value),
}

/// A module that does what this one does, with nothing but steps, views and constants in its regions.
/// The resident inputs among `sources` get no tiles if nothing uses them.
pub fn place(module: &Module, sources: &[usize], target: Target) -> Result<Module> {
    let mut walk = Walk {
        placer: Placer::new(Chip::new(target.device, target.most_tiles)),
        module,
        uses: Uses::of(module),
        arrays: vec![None; module.values.count()],
        destinations: FxHashMap::default(),
        cancel: target.cancel,
    };
    let given = walk.program_inputs(sources)?;
    let (outputs, successors) = module.split_outputs();
    let updated: Vec<_> = module
        .residents
        .iter()
        .filter(|resident| resident.is_updated)
        .map(|resident| &given[resident.input])
        .collect();
    for (&next, input) in successors.iter().zip(&updated) {
        if let Given::Array(input) = input {
            walk.expect(next, input);
        }
    }
    walk.claim_weights()?;
    let results = walk.region(&module.main)?;
    let placer = &mut walk.placer;
    let mut placed_outputs = Vec::new();
    for output in &results[..outputs.len()] {
        placed_outputs.push(placer.as_it_is(output)?);
    }
    for (next, input) in results[outputs.len()..].iter().zip(updated) {
        placed_outputs.push(match input {
            Given::AsItWas(_) | Given::OffChip(_) => placer.as_it_is(next)?,
            Given::Array(input) => placer.come_home(input, next, Cause::ResidentUpdate)?,
        });
    }
    walk.finish(&given, placed_outputs)
}

impl Walk<'_> {
    fn program_inputs(&mut self, sources: &[usize]) -> Result<Vec<Given>> {
        let module = self.module;
        let mut residents = module.residents.iter().peekable();
        let mut given = Vec::new();
        for (index, &value) in module.main.inputs.iter().enumerate() {
            let (ty, name) = (
                module.values.ty(value).clone(),
                module.values.name(value).cloned(),
            );
            let is_shared = self.uses.is_shared(value);
            let placer = &mut self.placer;
            let array = match residents.next_if(|resident| resident.input == index) {
                Some(_) if self.uses.is_unused(value) && sources.contains(&index) => {
                    let no_rows = placer.b.input(ty.with_shape(&[0]));
                    placer
                        .b
                        .values
                        .suggest_name(no_rows, name.unwrap_or_default());
                    given.push(Given::OffChip(no_rows));
                    placer.hand_placed(no_rows)
                }
                Some(resident) if resident.tiles.is_none() => {
                    let input = placer.new_input(
                        ty,
                        Role::Resident {
                            is_updated: resident.is_updated,
                        },
                        name,
                    );
                    placer.chip.promised_bytes += input.ty.bytes();
                    given.push(Given::Array(input.clone()));
                    Array::of_input(&input, is_shared)
                }
                resident => {
                    let input = placer.b.input(ty);
                    placer
                        .b
                        .values
                        .suggest_name(input, name.unwrap_or_default());
                    given.push(Given::AsItWas(input));
                    match resident.and_then(|resident| resident.tiles.as_ref()) {
                        Some(tiles) => placer.hand_placed_rows(input, tiles)?,
                        None => placer.on_host(input, false, is_shared),
                    }
                }
            };
            self.arrays[value.index()] = Some(array);
        }
        Ok(given)
    }

    fn finish(mut self, given: &[Given], outputs: Vec<Value>) -> Result<Module> {
        let mut residents = self.module.residents.clone();
        let mut inputs = Vec::new();
        for (index, given) in given.iter().enumerate() {
            let ty = self
                .module
                .values
                .ty(self.module.main.inputs[index])
                .clone();
            let (rows, tiles, packing) = match given {
                Given::AsItWas(input) => {
                    inputs.push(*input);
                    continue;
                }
                Given::OffChip(no_rows) => (*no_rows, Tiles::default(), Packing::none(ty)),
                Given::Array(input) => {
                    let Settled { rows, layout } = self.placer.settled(input, None)?;
                    (
                        rows,
                        layout.tiles,
                        Packing {
                            ty,
                            digits: layout.cut.digits().collect(),
                            shape: layout.cut.shape,
                        },
                    )
                }
            };
            let resident = &mut residents[self
                .module
                .residents
                .partition_point(|resident| resident.input < index)];
            resident.tiles = Some(tiles);
            resident.packing = Some(Arc::new(packing));
            inputs.push(rows);
        }
        Ok(self.placer.b.finish(inputs, outputs, residents))
    }

    /// Lets products choose the homes of resident arrays before any other use can, such as a lookup in the same table.
    fn claim_weights(&mut self) -> Result<()> {
        let module = self.module;
        let mut shown: FxHashMap<_, _> = module
            .main
            .inputs
            .iter()
            .copied()
            .zip(self.find(&module.main.inputs)?)
            .collect();
        shown.retain(|&value, array| {
            self.uses.is_shared(value) && matches!(array.unsettled(), Some(Source::Input(_)))
        });
        for node in &module.main.nodes {
            for (side, operand) in node.operands.iter().enumerate().take(2) {
                let Some(array) = shown
                    .get(operand)
                    .filter(|array| array.unsettled().is_some())
                    .cloned()
                else {
                    continue;
                };
                match &node.op {
                    Op::View(view @ (View::Reshape(_) | View::Transpose(_))) => {
                        shown.insert(node.results[0], self.placer.view(view.clone(), &[array])?);
                    }
                    Op::Product(product) if product.tiles.is_none() => {
                        let types = [0, 1].map(|side| module.values.ty(node.operands[side]));
                        let is_wanted_transposed = self.uses.is_wanted_transposed(node.results[0]);
                        self.placer.claim(
                            Wanted {
                                product,
                                types,
                                arriving_bytes: 0,
                                is_wanted_transposed,
                            },
                            side,
                            &array,
                        )?;
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Notes that a value will have to be in the layout of an input.
    pub fn expect(&mut self, value: Value, input: &Rc<Input>) {
        self.destinations
            .insert(self.uses.unshaped(value), input.clone());
    }

    pub fn define(&mut self, values: &[Value], arrays: Vec<Array>) {
        for (value, array) in values.iter().zip(arrays) {
            self.arrays[value.index()] = Some(array);
        }
    }

    pub fn find(&self, values: &[Value]) -> Result<Vec<Array>> {
        let arrays: Option<_> = values
            .iter()
            .map(|value| self.arrays[value.index()].clone())
            .collect();
        arrays.ok_or_else(|| Error::Bug("a value is used after its last use".into()))
    }

    fn forget(&mut self, values: &[Value]) {
        for value in values {
            self.arrays[value.index()] = None;
        }
    }

    /// Places the nodes of a region whose inputs are defined, and returns its outputs.
    pub fn region(&mut self, region: &Region) -> Result<Vec<Array>> {
        for ((index, node), dying) in region.nodes.iter().enumerate().zip(region.last_uses()) {
            if self.cancel.is_cancelled() {
                return Err(Error::Cancelled);
            }
            let operands = self.find(&node.operands)?;
            // What dies here is then held by its operation alone, which may overwrite it.
            self.forget(&not_used_inside(node, &dying));
            self.placer.b.origin = node.origin.clone();
            let results = self.node(node, operands, &region.nodes[index + 1..]);
            let results = results.map_err(|error| {
                error.within(format_args!("{}{}", node.origin.label, node.origin.site))
            })?;
            self.define(&node.results, results);
            self.forget(&dying);
        }
        let outputs = self.find(&region.outputs)?;
        self.forget(&region.inputs);
        region
            .nodes
            .iter()
            .for_each(|node| self.forget(&node.results));
        Ok(outputs)
    }

    fn node(
        &mut self,
        node: &Node,
        mut operands: Vec<Array>,
        later: &[Node],
    ) -> Result<Vec<Array>> {
        let placer = &mut self.placer;
        let is_shared = || self.uses.is_shared(node.results[0]);
        let result = match &node.op {
            Op::Constant(_) => {
                let constant = placer.b.pure(node.op.clone(), &[])?;
                placer.on_host(constant, true, is_shared())
            }
            Op::View(view) => self.view(node, view, &operands)?,
            Op::Map(fused) => placer.map(
                fused,
                operands,
                self.destinations.get(&node.results[0]).map(Rc::as_ref),
            )?,
            Op::Iota { length } => placer.iota(*length)?,
            Op::Reverse { axes } => placer.reverse(&operands[0], axes)?,
            Op::Running { reducer, axis } => placer.running(&operands[0], *reducer, *axis)?,
            Op::Product(product) => {
                let result = placer.product(
                    product,
                    operands,
                    self.uses.is_wanted_transposed(node.results[0]),
                )?;
                self.for_next_use(result, node, later)?
            }
            Op::Windowed(windowed) => {
                let result = placer.windowed(windowed, operands)?;
                self.for_next_use(result, node, later)?
            }
            Op::Sort { keys, kept } => placer.sort(operands.remove(0), keys, *kept)?,
            Op::Ring(ring) => placer.ring(ring, &operands[0])?,
            Op::Take => placer.take(operands)?,
            Op::Scatter(reducer) => placer.scatter(*reducer, operands)?,
            Op::Placed => Array::new(
                operands[0].ty.clone(),
                Storage::Stored(placer.stored(&operands[0])?),
            ),
            Op::Named(_) => {
                let value = placer.as_it_is(&operands[0])?;
                let named = placer.b.push(node.op.clone(), &[value], Vec::new())?[0];
                placer.hand_placed(named)
            }
            Op::Probe(_) => return Err(Error::Bug("a probe cannot be placed".into())),
            Op::Step(step) => return self.step(node, step, &operands),
            Op::Repeat(head) => return self.repeat(node, head, operands),
            Op::While { .. } => return self.repeat_while(node, operands),
            Op::Switch => return self.switch(node, &operands[0]),
        };
        Ok(vec![result])
    }

    /// A result stays in its partials only for a map that can sum them as it reads.
    fn for_next_use(&mut self, result: Array, node: &Node, later: &[Node]) -> Result<Array> {
        if self.uses.goes_straight_to_map(node.results[0], later) {
            Ok(result)
        } else {
            self.placer.summed_up(&result)
        }
    }

    fn view(&mut self, node: &Node, view: &View, operands: &[Array]) -> Result<Array> {
        let placer = &mut self.placer;
        let array = placer.view(view.clone(), operands)?;
        // A part of data on the host is sent alone if the rest is not wanted, or would crowd the chip.
        if let (View::Slice { .. }, Some(&Source::Host { is_constant, .. })) =
            (view, operands[0].unsettled())
        {
            let is_huge =
                placer.chip.even_share(operands[0].ty.bytes()) > placer.chip.tile_bytes() / 4;
            let is_wanted = matches!(
                operands[0].base().storage,
                Storage::Source {
                    is_shared: true,
                    ..
                }
            ) || self.uses.is_shared(node.operands[0]);
            if is_huge || !is_wanted {
                let part = placer.as_it_is(&array)?;
                return Ok(placer.on_host(part, is_constant, self.uses.is_shared(node.results[0])));
            }
        }
        Ok(array)
    }

    /// The values that a step of the user's takes, under the names that the user gave them.
    pub fn as_written(&mut self, values: &[Value], arrays: &[Array]) -> Result<Vec<Value>> {
        let placed = arrays
            .iter()
            .map(|array| self.placer.as_it_is(array))
            .collect::<Result<Vec<_>>>()?;
        self.name_like(values, &placed);
        Ok(placed)
    }

    pub fn name_like(&mut self, originals: &[Value], placed: &[Value]) {
        for (&original, &placed) in originals.iter().zip(placed) {
            if let Some(name) = self.module.values.name(original) {
                self.placer.b.values.suggest_name(placed, name.clone());
            }
        }
    }

    fn step(&mut self, node: &Node, step: &Step, operands: &[Array]) -> Result<Vec<Array>> {
        use program::Op::{Cast, FromFp8, ToFp8};
        let is_on_host = match *step.op {
            Cast { .. } | ToFp8 { .. } | FromFp8 { .. } => operands[0].is_on_host(),
            ref other => other.arrives(),
        };
        let operands = self.as_written(&node.operands, operands)?;
        let results = self.placer.b.push(node.op.clone(), &operands, Vec::new())?;
        self.name_like(&node.results, &results);
        let lists = step.op.tile_lists();
        let mut arrays = Vec::new();
        for (index, (&placed, &original)) in results.iter().zip(&node.results).enumerate() {
            arrays.push(match lists.get(index).or(lists.first()) {
                _ if is_on_host => {
                    self.placer
                        .on_host(placed, false, self.uses.is_shared(original))
                }
                Some(tiles) => self.placer.hand_placed_rows(placed, tiles)?,
                None => self.placer.hand_placed(placed),
            });
        }
        Ok(arrays)
    }
}
