//! The results of a module, worked out on the host a whole array at a time.
//!
//! Each operation rounds as it does on the tiles. Only the order of the terms of a sum differs, as nothing is cut into
//! blocks.

mod data;
mod folds;
mod operands;
mod products;
mod run;
mod views;
mod widened;
mod windows;

use std::collections::BTreeMap;

use self::data::Data;
pub use self::operands::Operand;
use self::run::{Memory, Remembered, Run};
use super::ir::{Module, Op};
use super::{Target, dead, fuse, import, set_up};
use crate::error::ensure;
use crate::program::Product;
use crate::{Cancel, Device, HostTensor, Program, Result, ValueId};

/// Finds what rounding some products does to a program's results, many times more quickly than to simulate it.
///
/// Each call names the products that are made otherwise than the program says, by their results. The program may have
/// arrays and host steps, but no steps on tiles of its own.
///
/// ```
/// use quartile_sim::array::{ArrayOp, Product, study::Evaluator};
/// use quartile_sim::{Cancel, DataType, Device, HostTensor, ProgramBuilder};
///
/// let (x, product) = (HostTensor::new([[1.03125_f32]])?, Product::default());
/// let mut builder = ProgramBuilder::default();
/// let input = builder.input("x", x.tensor_type().clone())?;
/// let square = builder.array(ArrayOp::Matmul { product }, &[input, input])?;
/// let program = builder.finish(&[square])?;
///
/// let evaluator = Evaluator::new(&program, Device::C600, &[x], Cancel::default())?;
/// let rounded = evaluator.outputs(&[(square, product.rounding_to(DataType::Float8F143))])?;
/// assert_eq!(rounded[0].to_vec::<f32>()?, [1.0]);
/// # Ok::<(), quartile_sim::Error>(())
/// ```
pub struct Evaluator {
    program: Program,
    device: Device,
    cancel: Cancel,
    inputs: Vec<Data>,
    remembered: Remembered,
}

impl Evaluator {
    /// The inputs are in the program's order.
    pub fn new(
        program: &Program,
        device: Device,
        inputs: &[HostTensor],
        cancel: Cancel,
    ) -> Result<Self> {
        ensure!(
            program
                .inputs()
                .map(|(_, ty)| ty)
                .eq(inputs.iter().map(HostTensor::tensor_type)),
            "the inputs do not have the program's types"
        );
        let inputs = inputs.iter().map(Data::of).collect();
        Ok(Self {
            program: program.clone(),
            device,
            cancel,
            inputs,
            remembered: Remembered::default(),
        })
    }

    /// The outputs, were every `float16` a `float32`, and no product rounded.
    pub fn reference(&self, products: &[(ValueId, Product)]) -> Result<Vec<HostTensor<'static>>> {
        let unrounded = products.iter().map(|&(result, product)| {
            (
                result,
                Product {
                    rounding: None,
                    ..product
                },
            )
        });
        let module = self.fused(&unrounded.collect::<Vec<_>>())?;
        Run::new(&module, &self.cancel)
            .widened()
            .outputs(&self.inputs, Memory::None)
    }

    /// The outputs.
    pub fn outputs(&self, products: &[(ValueId, Product)]) -> Result<Vec<HostTensor<'static>>> {
        Run::new(&self.fused(products)?, &self.cancel)
            .outputs(&self.inputs, Memory::Reading(&self.remembered))
    }

    /// As [`outputs`](Self::outputs). Later calls then work out only what differs from this one.
    pub fn remember(
        &mut self,
        products: &[(ValueId, Product)],
    ) -> Result<Vec<HostTensor<'static>>> {
        let module = self.fused(products)?;
        self.remembered = Remembered::default();
        Run::new(&module, &self.cancel).outputs(&self.inputs, Memory::Writing(&mut self.remembered))
    }

    /// What rounding would do to the operands of these products, in a run in which none of them is rounded.
    pub fn operands(&self, products: &[(ValueId, Product)]) -> Result<Vec<Operand>> {
        let probed = products
            .iter()
            .enumerate()
            .map(|(number, &(result, product))| {
                (
                    result,
                    Product {
                        probe: Some(number),
                        ..product
                    },
                )
            });
        let module = self.fused(&probed.collect::<Vec<_>>())?;
        let mut operands = BTreeMap::new();
        Run::new(&module, &self.cancel)
            .observing(&mut operands)
            .outputs(&self.inputs, Memory::Reading(&self.remembered))?;
        Ok(operands.into_values().collect())
    }

    /// The bytes of the constants and resident arrays that would be on the tiles, without any padding.
    pub fn held_bytes(&self, products: &[(ValueId, Product)]) -> Result<usize> {
        let mut module = self.imported(products)?;
        set_up::take_out(&mut module, self.target().chip_bytes());
        dead::drop_dead(&mut module);
        let counts = module.use_counts();
        let residents = module
            .residents
            .iter()
            .map(|resident| module.main.inputs[resident.input]);
        let constants = module
            .main
            .nodes
            .iter()
            .filter(|node| matches!(node.op, Op::Constant(_)));
        let held = residents
            .chain(constants.map(|node| node.results[0]))
            .filter(|value| counts[value.index()] > 0);
        Ok(held.map(|value| module.values.ty(value).bytes()).sum())
    }

    fn target(&self) -> Target<'_> {
        Target {
            device: self.device,
            most_tiles: None,
            kept: &[],
            may_set_up: true,
            cancel: &self.cancel,
        }
    }

    fn imported(&self, products: &[(ValueId, Product)]) -> Result<Module> {
        let mut products = products.to_vec();
        products.sort_by_key(|&(result, _)| result);
        let mut module = import::import(&self.program, self.target(), &products)?;
        dead::drop_dead(&mut module);
        Ok(module)
    }

    fn fused(&self, products: &[(ValueId, Product)]) -> Result<Module> {
        let mut module = self.imported(products)?;
        fuse::fuse(&mut module, self.target().chip_bytes())?;
        Ok(module)
    }
}
