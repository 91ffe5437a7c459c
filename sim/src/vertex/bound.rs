//! What the planner and the machine need of an equation.

use quartile_core::DataType;
use quartile_core::wire::IoType;

use super::{Cost, Equation, Kernel, Origin};
use crate::Device;
use crate::host::element_size;

/// What the machine does with a field's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    In,
    InOut,
    Out,
    Scratch,
}

/// The memory that one field needs on a tile.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub name: String,
    pub role: Role,
    pub dtype: DataType,
    pub bytes: usize,
    pub alignment: usize,
}

/// An equation's memory needs and, if its vertex is known, its kernel.
#[derive(Debug)]
pub(crate) struct Bound {
    /// In the order of [`Equation::fields`], and then any scratch space.
    pub slots: Vec<Slot>,
    pub kernel: Option<Kernel>,
    pub perf_estimate: u64,
    pub warnings: Vec<String>,
}

impl Bound {
    /// For an equation that has no vertex to check it.
    pub fn without_kernel(equation: &Equation) -> Self {
        let slot = |name: &str, role, ty: &crate::TensorType| Slot {
            name: name.into(),
            role,
            dtype: ty.dtype,
            bytes: ty.bytes(),
            alignment: element_size(ty.dtype),
        };
        let role = |io| match io {
            IoType::In => Role::In,
            IoType::InOut => Role::InOut,
            IoType::Out => Role::Out,
        };
        let mut slots: Vec<_> = equation
            .fields()
            .map(|field| slot(&field.name, role(field.io), &field.ty))
            .collect();
        if equation.scratch.elements() > 0 {
            slots.push(slot(
                &equation.scratch_name,
                Role::Scratch,
                &equation.scratch,
            ));
        }
        Self {
            slots,
            kernel: None,
            perf_estimate: equation.perf_estimate,
            warnings: Vec::new(),
        }
    }

    pub fn cost(&self, device: Device) -> Cost {
        let modelled = self.kernel.as_ref().and_then(|kernel| kernel.cost(device));
        modelled.unwrap_or(Cost::new(self.perf_estimate, Origin::PerfEstimate))
    }
}
