//! The built-in vertices. Each file holds all there is to one family: how its equation is built,
//! its checks, its kernel and its cost.

#[doc(hidden)]
pub mod arrays;
#[doc(hidden)]
pub mod binary;
#[doc(hidden)]
pub mod cast;
#[doc(hidden)]
pub mod copy;
#[doc(hidden)]
pub mod counter;
#[doc(hidden)]
pub mod cumulative;
mod elementary;
#[cfg(target_arch = "x86_64")]
mod f16c;
#[doc(hidden)]
pub mod fill;
#[doc(hidden)]
pub mod fp8;
#[doc(hidden)]
pub mod gather;
#[doc(hidden)]
pub mod householder;
#[doc(hidden)]
pub mod jacobi;
mod lanes;
#[doc(hidden)]
pub mod map;
#[doc(hidden)]
pub mod matmul;
#[doc(hidden)]
pub mod panels;
#[doc(hidden)]
pub mod random;
#[doc(hidden)]
pub mod reduce;
#[doc(hidden)]
pub mod reduce_add;
#[doc(hidden)]
pub mod rotation;
#[doc(hidden)]
pub mod scaled_add;
#[doc(hidden)]
pub mod select;
pub(crate) mod timing;
mod types;
#[doc(hidden)]
pub mod unary;
#[doc(hidden)]
pub mod windows;
mod work_space;
mod workers;

pub use binary::BinaryOp;
pub use gather::ScatterOp;
pub use reduce::ReduceOp;
pub use unary::UnaryOp;

use super::{Bound, Checked, Equation, Kernel, Signature, Vertex};

/// What every family's file needs.
mod prelude {
    pub(super) use half::f16;
    pub(super) use quartile_core::DataType;

    pub(super) use super::Family;
    pub(super) use super::lanes::{Arithmetic, Stored, Wide, update, zip};
    pub(super) use super::timing::{LAUNCH, SLOT, assumed, fitted, per_worker, vendor};
    pub(super) use super::types::{attribute, c_name, for_type, named, parse_type};
    pub(super) use crate::device::WORKERS;
    pub(super) use crate::{Bool, Element, TensorType};
    pub(super) use crate::{Checked, Equation, Kernel, Signature, VertexError, require};
}

#[derive(Clone, Copy)]
pub(crate) struct Family {
    pub name: &'static str,
    about: fn() -> String,
    bind: fn(&mut Signature) -> Checked<Kernel>,
}

impl Vertex for Family {
    fn bind(&self, signature: &mut Signature) -> Checked<Kernel> {
        (self.bind)(signature)
    }

    fn description(&self) -> String {
        (self.about)()
    }
}

pub(crate) fn families() -> impl Iterator<Item = Family> {
    let files = [
        arrays::erfc::FAMILIES,
        arrays::fold::FAMILIES,
        arrays::lookup::FAMILIES,
        arrays::repeat::FAMILIES,
        arrays::select::FAMILIES,
        arrays::sort::FAMILIES,
        binary::FAMILIES,
        cast::FAMILIES,
        copy::FAMILIES,
        counter::FAMILIES,
        cumulative::FAMILIES,
        fill::FAMILIES,
        gather::FAMILIES,
        householder::FAMILIES,
        jacobi::FAMILIES,
        map::FAMILIES,
        matmul::FAMILIES,
        random::FAMILIES,
        reduce::FAMILIES,
        reduce_add::FAMILIES,
        rotation::FAMILIES,
        scaled_add::FAMILIES,
        select::FAMILIES,
        unary::FAMILIES,
        windows::FAMILIES,
    ];
    files.into_iter().flatten().copied()
}

/// Whether a vertex is one of them.
#[doc(hidden)]
pub fn has(vertex: &str) -> bool {
    families().any(|family| vertex.split('<').next() == Some(family.name))
}

/// The family that does what an elementwise equation does, but leaves the result in its first operand.
#[doc(hidden)]
pub fn in_place_form(equation: &Equation) -> Option<&'static str> {
    let (family, arguments) = equation.vertex.split_once('<')?;
    let twin = families().find(|twin| twin.name.strip_suffix("InPlace") == Some(family))?;
    let in_place = Equation::new(format!("{}<{arguments}", twin.name));
    let in_place = match &equation.inputs[..] {
        [x] => in_place.in_out("inOut", x.ty.clone()),
        [a, b] => in_place
            .in_out("in1Out", a.ty.clone())
            .input("in2", b.ty.clone()),
        _ => return None,
    };
    Bound::new(&in_place, twin.bind)
        .is_ok()
        .then_some(twin.name)
}
