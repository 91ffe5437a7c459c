//! What the planner and the machine need of an equation.

use quartile_core::DataType;
use quartile_core::wire::IoType;

use super::cost::SavedCount;
use super::{Checked, Cost, Equation, Footprint, Kernel, Origin, SavedCost};
use crate::Device;
use crate::host::element_size;

/// What the machine does with a field's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// The vertex reads it.
    In,
    /// The vertex updates it.
    InOut,
    /// The vertex writes it.
    Out,
    /// The vertex has it for one call.
    Scratch,
}

/// The memory that one field needs on a tile.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Slot {
    pub name: String,
    pub role: Role,
    pub dtype: DataType,
    pub bytes: usize,
    pub alignment: usize,
}

/// An equation's memory needs and, if its vertex is known, its kernel.
#[derive(Debug)]
#[doc(hidden)]
pub struct Bound {
    /// In the order of [`Equation::fields`], and then any scratch space.
    pub slots: Vec<Slot>,
    pub kernel: Option<Kernel>,
    pub perf_estimate: u64,
    /// For a vertex that is not known, what its file says that it costs.
    pub saved_cost: Option<SavedCost>,
    pub warnings: Vec<String>,
    /// Why the real vertex would refuse it.
    pub refusals: Vec<String>,
    /// Warnings that a report gives only once, however many steps have them.
    pub remarks: Vec<String>,
    /// How much of its fields the real vertex needs in interleaved memory.
    pub interleaved_bytes: u64,
    pub needs_fp8_unit: bool,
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
            saved_cost: None,
            warnings: Vec::new(),
            refusals: Vec::new(),
            remarks: Vec::new(),
            interleaved_bytes: 0,
            needs_fp8_unit: false,
        }
    }

    /// There must be no kernel.
    pub fn with_saved_cost(&self, saved: SavedCost) -> Self {
        Self {
            slots: self.slots.clone(),
            kernel: None,
            perf_estimate: self.perf_estimate,
            saved_cost: Some(saved),
            warnings: self.warnings.clone(),
            refusals: self.refusals.clone(),
            remarks: self.remarks.clone(),
            interleaved_bytes: self.interleaved_bytes,
            needs_fp8_unit: self.needs_fp8_unit,
        }
    }

    /// It fails only if the vertex's own function for it panics.
    pub fn cost(&self, device: Device) -> Checked<Cost> {
        let saved = |saved: &SavedCost| {
            saved
                .devices
                .get(device.name())
                .map(|count| Cost::new(count.cycles, count.origin))
        };
        let modelled = match &self.kernel {
            Some(kernel) => kernel.cost(device)?,
            None => self.saved_cost.as_ref().and_then(saved),
        };
        Ok(modelled.unwrap_or(Cost::new(self.perf_estimate, Origin::PerfEstimate)))
    }

    /// Whether nothing says how long it takes.
    pub fn lacks_cost(&self, device: Device) -> bool {
        !self.cost_depends_on_data() && self.cost(device) == Ok(Cost::new(0, Origin::PerfEstimate))
    }

    pub fn cost_depends_on_data(&self) -> bool {
        match &self.kernel {
            Some(kernel) => kernel.is_metered,
            None => self
                .saved_cost
                .as_ref()
                .is_some_and(|saved| saved.depends_on_data),
        }
    }

    pub fn footprint(&self) -> Footprint {
        let saved = self.saved_cost.as_ref().map(|saved| saved.footprint);
        self.kernel
            .as_ref()
            .map(|kernel| kernel.footprint)
            .or(saved)
            .unwrap_or_default()
    }

    /// `None` if the equation says all that there is to say.
    pub fn cost_to_save(&self) -> Option<SavedCost> {
        let Some(kernel) = &self.kernel else {
            return self.saved_cost.clone();
        };
        let count_on = |device: &Device| {
            let Cost { cycles, origin } = kernel.cost(*device).ok()??;
            Some((device.name().to_owned(), SavedCount { cycles, origin }))
        };
        let saved = SavedCost {
            devices: Device::ALL.iter().filter_map(count_on).collect(),
            depends_on_data: kernel.is_metered,
            footprint: kernel.footprint,
        };
        (saved.depends_on_data || !saved.devices.is_empty() || !saved.footprint.is_empty())
            .then_some(saved)
    }
}
