//! The built-in vertices. Each file holds all there is to one family: how its equation is built,
//! its checks, its kernel and its cost.

pub(crate) mod arrays;
pub(crate) mod binary;
pub(crate) mod cast;
pub(crate) mod copy;
pub(crate) mod counter;
pub(crate) mod cumulative;
#[cfg(target_arch = "x86_64")]
mod f16c;
pub(crate) mod fill;
pub(crate) mod fp8;
pub(crate) mod gather;
pub(crate) mod householder;
pub(crate) mod jacobi;
mod lanes;
pub(crate) mod matmul;
pub(crate) mod panels;
pub(crate) mod random;
pub(crate) mod reduce;
pub(crate) mod reduce_add;
pub(crate) mod rotation;
pub(crate) mod scaled_add;
pub(crate) mod select;
mod tabulated;
mod timing;
mod types;
pub(crate) mod unary;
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
    pub(super) use crate::vertex::{Checked, Equation, Kernel, Signature, VertexError, require};
    pub(super) use crate::{Bool, Element, TensorType};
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
        arrays::floats::FAMILIES,
        arrays::fold::FAMILIES,
        arrays::lookup::FAMILIES,
        arrays::repeat::FAMILIES,
        arrays::select::FAMILIES,
        binary::FAMILIES,
        cast::FAMILIES,
        copy::FAMILIES,
        counter::FAMILIES,
        cumulative::FAMILIES,
        fill::FAMILIES,
        gather::FAMILIES,
        householder::FAMILIES,
        jacobi::FAMILIES,
        matmul::FAMILIES,
        random::FAMILIES,
        reduce::FAMILIES,
        reduce_add::FAMILIES,
        rotation::FAMILIES,
        scaled_add::FAMILIES,
        select::FAMILIES,
        unary::FAMILIES,
    ];
    files.into_iter().flatten().copied()
}

/// Whether a vertex is one of them.
pub(crate) fn has(vertex: &str) -> bool {
    families().any(|family| vertex.split('<').next() == Some(family.name))
}

/// The family that does what an elementwise equation does, but leaves the result in its first operand.
pub(crate) fn in_place_form(equation: &Equation) -> Option<&'static str> {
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
