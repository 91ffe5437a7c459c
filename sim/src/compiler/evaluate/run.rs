//! Going through a module's nodes, and passing over those whose results an earlier run has left.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::data::Data;
use super::operands::Operand;
use super::widened::{wide, widened};
use super::{folds, products, views, windows};
use crate::compiler::ir::{Module, Node, Op, Probe, Region, Repeat, Step, Value, View};
use crate::error::ensure;
use crate::program::{self, HostStep};
use crate::vertex::{HostFunction, VertexError, caught};
use crate::{Cancel, DataType, Error, HostTensor, Result, TensorType};

/// Results beyond this are worked out again whenever they are needed.
const MOST_REMEMBERED_BYTES: usize = 2 << 30;

/// The results of one run, by how each was made. The module's inputs have the first numbers.
#[derive(Default)]
pub struct Remembered {
    numbers: FxHashMap<(Op, Vec<usize>), usize>,
    results: FxHashMap<usize, Data>,
    bytes: usize,
}

pub enum Memory<'m> {
    None,
    Reading(&'m Remembered),
    Writing(&'m mut Remembered),
}

pub struct Run<'r> {
    module: &'r Module,
    cancel: &'r Cancel,
    is_widened: bool,
    observed: Option<&'r mut BTreeMap<Probe, Operand>>,
    data: Vec<Option<Data>>,
}

impl Memory<'_> {
    /// The number of each value that is made just as a remembered one was.
    fn numbers(&mut self, main: &Region) -> FxHashMap<Value, usize> {
        let mut numbers: FxHashMap<_, _> = main.inputs.iter().copied().zip(0..).collect();
        for node in main.nodes.iter().filter(|node| node.op.is_pure()) {
            let operands: Option<_> = node
                .operands
                .iter()
                .map(|operand| numbers.get(operand).copied())
                .collect();
            let Some(making) = operands.map(|operands| (node.op.clone(), operands)) else {
                continue;
            };
            let number = match self {
                Self::None => None,
                Self::Reading(remembered) => remembered.numbers.get(&making).copied(),
                Self::Writing(remembered) => {
                    let next = main.inputs.len() + remembered.numbers.len();
                    Some(*remembered.numbers.entry(making).or_insert(next))
                }
            };
            numbers.extend(number.map(|number| (node.results[0], number)));
        }
        numbers
    }

    fn recall(&self, number: usize) -> Option<Data> {
        match self {
            Self::Reading(remembered) => remembered.results.get(&number).cloned(),
            Self::None | Self::Writing(_) => None,
        }
    }

    fn keep(&mut self, number: usize, result: &Data) {
        let Self::Writing(remembered) = self else {
            return;
        };
        // A reshape shares its operand's words.
        let bytes = if Arc::strong_count(&result.words) > 1 {
            0
        } else {
            result.ty.bytes()
        };
        if remembered.bytes < MOST_REMEMBERED_BYTES {
            remembered.bytes += bytes;
            remembered.results.insert(number, result.clone());
        }
    }
}

impl<'r> Run<'r> {
    pub fn new(module: &'r Module, cancel: &'r Cancel) -> Self {
        Self {
            module,
            cancel,
            is_widened: false,
            observed: None,
            data: vec![None; module.values.count()],
        }
    }

    pub fn widened(self) -> Self {
        Self {
            is_widened: true,
            ..self
        }
    }

    pub fn observing(self, operands: &'r mut BTreeMap<Probe, Operand>) -> Self {
        Self {
            observed: Some(operands),
            ..self
        }
    }

    pub fn outputs(
        mut self,
        inputs: &[Data],
        mut memory: Memory,
    ) -> Result<Vec<HostTensor<'static>>> {
        let (module, main) = (self.module, &self.module.main);
        let numbers = memory.numbers(main);
        let mut needed: FxHashSet<_> = module.split_outputs().0.iter().copied().collect();
        let mut is_due = vec![false; main.nodes.len()];
        for (node, is_due) in main.nodes.iter().zip(&mut is_due).rev() {
            let has_probe = node.any(&|node| matches!(node.op, Op::Probe(_)));
            if !has_probe && !node.results.iter().any(|result| needed.contains(result)) {
                continue;
            }
            let number = node.results.first().and_then(|result| numbers.get(result));
            match number.and_then(|&number| memory.recall(number)) {
                Some(result) => self.define(&node.results, vec![result])?,
                None => {
                    *is_due = true;
                    node.for_each_use(&mut |value| {
                        needed.insert(value);
                    });
                }
            }
        }
        self.define(&main.inputs, inputs.into())?;
        for ((node, is_due), dying) in main.nodes.iter().zip(is_due).zip(main.last_uses()) {
            if is_due {
                let results = self.node(node)?;
                if let Some(&number) = node.results.first().and_then(|result| numbers.get(result)) {
                    memory.keep(number, &results[0]);
                }
                self.define(&node.results, results)?;
            }
            self.forget(&dying);
        }
        self.find(module.split_outputs().0)?
            .iter()
            .map(Data::tensor)
            .collect()
    }

    fn define(&mut self, values: &[Value], data: Vec<Data>) -> Result<()> {
        for (value, data) in values.iter().zip(data) {
            self.data[value.index()] = Some(if self.is_widened {
                data.widened()?
            } else {
                data
            });
        }
        Ok(())
    }

    fn forget(&mut self, values: &[Value]) {
        values
            .iter()
            .for_each(|value| self.data[value.index()] = None);
    }

    fn find(&self, values: &[Value]) -> Result<Vec<Data>> {
        let data: Option<_> = values
            .iter()
            .map(|value| self.data[value.index()].clone())
            .collect();
        data.ok_or_else(|| Error::Bug("a value is used after its last use".into()))
    }

    /// The type that a value has in this run.
    fn ty(&self, value: Value) -> TensorType {
        let ty = self.module.values.ty(value);
        ty.with_dtype(if self.is_widened {
            wide(ty.dtype)
        } else {
            ty.dtype
        })
    }

    fn region(&mut self, region: &Region, inputs: Vec<Data>) -> Result<Vec<Data>> {
        self.check_cancel()?;
        self.define(&region.inputs, inputs)?;
        for (node, dying) in region.nodes.iter().zip(region.last_uses()) {
            let results = self.node(node)?;
            self.define(&node.results, results)?;
            self.forget(&dying);
        }
        self.find(&region.outputs)
    }

    fn check_cancel(&self) -> Result<()> {
        if self.cancel.is_cancelled() {
            Err(Error::Cancelled)
        } else {
            Ok(())
        }
    }

    fn node(&mut self, node: &Node) -> Result<Vec<Data>> {
        self.check_cancel()?;
        let mut operands = self.find(&node.operands)?;
        if matches!(node.op, Op::Step(_) | Op::View(View::Bitcast(_))) {
            let as_declared =
                |(data, &value): (Data, _)| data.narrowed_to(self.module.values.ty(value).dtype);
            operands = operands
                .into_iter()
                .zip(&node.operands)
                .map(as_declared)
                .collect::<Result<_>>()?;
        }
        let op = if self.is_widened {
            &widened(&node.op)?
        } else {
            &node.op
        };
        let ty = || self.ty(node.results[0]);
        let result = match op {
            Op::Constant(constant) => Data::of(&constant.0),
            Op::View(View::Bitcast(_)) => {
                operands[0].with_type(self.module.values.ty(node.results[0]).clone())
            }
            Op::View(view) => views::view(view, &operands, ty()),
            Op::Map(fused) => {
                let map =
                    fused.on_whole_arrays(&operands.iter().map(|x| &x.ty).collect::<Vec<_>>());
                let (words, _) =
                    map.run_in_words(&operands.iter().map(|x| &x.words[..]).collect::<Vec<_>>())?;
                Data {
                    ty: ty(),
                    words: Arc::new(words),
                }
            }
            &Op::Iota { length } => Data::of_lanes(ty(), (0..length as u32).collect()),
            Op::Reverse { axes } => views::reverse(&operands[0], axes),
            &Op::Running { reducer, axis } => folds::running(reducer, &operands[0], axis)?,
            Op::Product(product) => products::product(product.form, &operands, ty())?,
            Op::Windowed(windowed) => windows::windowed(windowed, &operands, ty())?,
            Op::Take => views::take(&operands[0], &operands[1], ty()),
            Op::Scatter(None) => views::replace_rows(&operands[0], &operands[1], &operands[2]),
            &Op::Scatter(Some(reducer)) => {
                folds::scatter(reducer, &operands[0], &operands[1], &operands[2])?
            }
            Op::Sort { keys, .. } => folds::sort(keys, &operands[0], ty()),
            Op::Placed | Op::Named(_) => operands.swap_remove(0),
            &Op::Probe(probe) => {
                if let Some(observed) = &mut self.observed {
                    observed
                        .entry(probe)
                        .or_insert_with(|| Operand::new(probe))
                        .add(&operands[0], &operands[1], &operands[2])?;
                }
                operands.swap_remove(0)
            }
            Op::Ring(_) => {
                return Err(Error::invalid(format!(
                    "`{}`{} needs several chips, and only a program for one can be studied or calibrated",
                    node.origin.label, node.origin.site
                )));
            }
            Op::Step(step) => return host_step(node, step, &operands),
            Op::Repeat(repeat) => return self.repeat(node, repeat, operands),
            Op::While { passes } => {
                let mut made = 0;
                while passes.go_on(
                    made,
                    first_number(&self.region(&node.regions[0], operands.clone())?[0]),
                ) {
                    made += 1;
                    operands = self.region(&node.regions[1], operands)?;
                }
                return Ok(operands);
            }
            Op::Switch => {
                let branch = first_number(&operands[0]).clamp(0, node.regions.len() as i64 - 1);
                return self.region(&node.regions[branch as usize], Vec::new());
            }
        };
        Ok(vec![result])
    }

    fn repeat(
        &mut self,
        node: &Node,
        repeat: &Repeat,
        mut carried: Vec<Data>,
    ) -> Result<Vec<Data>> {
        let (stacks, count) = (carried.split_off(repeat.carried), repeat.count as usize);
        let mut stacked = vec![Vec::new(); node.results.len() - repeat.carried];
        for pass in 0..count {
            let index = if repeat.reverse {
                count - 1 - pass
            } else {
                pass
            };
            carried.extend(stacks.iter().map(|stack| views::row(stack, index)));
            if let Some(&number) = node.regions[0].inputs.get(carried.len()) {
                carried.push(Data::filled(self.ty(number), |numbers| {
                    numbers.fill(pass as i32)
                }));
            }
            carried = self.region(&node.regions[0], carried)?;
            for (rows, row) in stacked.iter_mut().zip(carried.split_off(repeat.carried)) {
                rows.push(row);
            }
        }
        for (mut rows, &stack) in stacked.into_iter().zip(&node.results[repeat.carried..]) {
            if repeat.reverse {
                rows.reverse();
            }
            carried.push(views::concatenate(&rows, 0, self.ty(stack)));
        }
        Ok(carried)
    }
}

/// That of a predicate or an index.
fn first_number(x: &Data) -> i64 {
    let word = x.words.first().copied().unwrap_or(0);
    match x.ty.dtype {
        DataType::Int8 => (word as i8).into(),
        DataType::Int16 => (word as i16).into(),
        DataType::Int32 => (word as i32).into(),
        DataType::Bool | DataType::Uint8 => (word as u8).into(),
        DataType::Uint16 => (word as u16).into(),
        _ => word.into(),
    }
}

fn host_step(node: &Node, step: &Step, operands: &[Data]) -> Result<Vec<Data>> {
    let site = &node.origin.site;
    let program::Op::Host(HostStep {
        name,
        function,
        results: declared,
    }) = &*step.op
    else {
        return Err(Error::invalid(format!(
            "`{}`{site} is placed on tiles by hand, and only arrays can be studied or calibrated",
            step.op.title()
        )));
    };
    let HostFunction(function) = function.as_ref().map_err(Error::invalid)?;
    let operands = operands
        .iter()
        .map(Data::tensor)
        .collect::<Result<Vec<_>>>()?;
    let results = caught(|| function(&operands).map_err(VertexError::new));
    let results = results.map_err(|error| Error::invalid(format!("`{name}`{site}: {error}")))?;
    ensure!(
        results.iter().map(HostTensor::tensor_type).eq(declared),
        "`{name}`{site} gave results of the wrong types"
    );
    Ok(results.iter().map(Data::of).collect())
}
