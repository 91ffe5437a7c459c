//! A vertex's view of an equation while it is being bound.

use std::ops::Range;

use quartile_core::DataType;

use super::{
    Bound, Checked, Equation, Field, In, Kernel, Out, Role, Slot, VertexError, caught, require,
};
use crate::suggestion::suggestion;
use crate::{Element, TensorType};

impl Bound {
    /// Lets a vertex check the equation, and refuses whatever it did not ask for.
    pub fn new(
        equation: &Equation,
        bind: impl FnOnce(&mut Signature) -> Checked<Kernel>,
    ) -> Checked<Self> {
        let mut signature = Signature {
            equation,
            bound: Self::without_kernel(equation),
            used: Vec::new(),
        };
        let kernel = caught(|| bind(&mut signature))?;
        let is_used = |part, name: &str| signature.used.contains(&(part, name));
        for slot in &signature.bound.slots {
            require!(
                is_used(Part::Field, &slot.name),
                "the vertex has no field `{}`",
                slot.name
            );
        }
        for field in equation
            .fields()
            .filter(|field| !field.is_scalar && field.slices().next().is_some())
        {
            require!(
                is_used(Part::Rows, &field.name),
                "field `{}` is flat, but has `slices2d`",
                field.name
            );
        }
        for name in signature.int_names().chain(signature.float_names()) {
            require!(
                is_used(Part::Attribute, name),
                "attribute `{name}` is not modelled"
            );
        }
        Ok(Self {
            kernel: Some(kernel),
            ..signature.bound
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Part {
    Field,
    Rows,
    Attribute,
}

/// An attribute, from either of the two lists.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub enum Number {
    Int(i32),
    Float(f32),
}

impl Number {
    /// A float will do, if it is whole.
    pub fn whole(self, name: &str) -> Checked<i32> {
        match self {
            Self::Int(value) => Ok(value),
            Self::Float(value) if f64::from(value as i32) == f64::from(value) => Ok(value as i32),
            Self::Float(value) => Err(VertexError::new(format!(
                "attribute `{name}` is {value}, not an int32"
            ))),
        }
    }

    pub fn real(self) -> f32 {
        match self {
            Self::Int(value) => value as f32,
            Self::Float(value) => value,
        }
    }
}

/// One field of the equation that a vertex is being bound to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FieldInfo<'a> {
    /// Its name.
    pub name: &'a str,
    /// What the vertex may do with it.
    pub role: Role,
    /// Its type on one tile.
    pub tensor_type: &'a TensorType,
    /// Whether it is an input whose elements are part of the equation.
    pub is_constant: bool,
    /// Whether it is marked as one element and not a vector.
    pub is_scalar: bool,
    /// Whether it is 2-D; see [`Signature::rows`].
    pub has_rows: bool,
}

/// The equation that a [`Vertex`](super::Vertex) is being bound to.
///
/// Each field is asked for by name and element type, with the length that it must have or `None` for any.
/// The handle that comes back is the key to that field at run time.
#[derive(Debug)]
pub struct Signature<'a> {
    equation: &'a Equation,
    bound: Bound,
    used: Vec<(Part, &'a str)>,
}

impl<'a> Signature<'a> {
    /// The vertex's whole name, with any template arguments.
    pub fn name(&self) -> &'a str {
        &self.equation.vertex
    }

    /// Every field, for a vertex that takes whichever it is given: the inputs, the outputs and then any scratch space.
    /// Each must still be asked for.
    pub fn fields(&self) -> Vec<FieldInfo<'a>> {
        let equation = self.equation;
        let info = |(field, slot): (&'a Field, &Slot)| FieldInfo {
            name: &field.name,
            role: slot.role,
            tensor_type: &field.ty,
            is_constant: field.constant.is_some(),
            is_scalar: field.is_scalar,
            has_rows: !field.is_scalar && field.slices().next().is_some(),
        };
        let mut fields: Vec<_> = equation.fields().zip(&self.bound.slots).map(info).collect();
        if fields.len() < self.bound.slots.len() {
            fields.push(FieldInfo {
                name: &equation.scratch_name,
                role: Role::Scratch,
                tensor_type: &equation.scratch,
                is_constant: false,
                is_scalar: false,
                has_rows: false,
            });
        }
        fields
    }

    /// The names of the attributes in the equation's list of integers.
    pub fn int_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.equation.ints.iter().map(|(name, _)| name.as_str())
    }

    /// The names of those in its list of floats.
    pub fn float_names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.equation.floats.iter().map(|(name, _)| name.as_str())
    }

    /// Says that the real vertex would refuse this equation. It still runs here, but it fails `quartile check`.
    pub fn refuse_on_chip(&mut self, reason: impl std::fmt::Display) {
        self.bound.refusals.push(reason.to_string());
    }

    /// Lets the equation run, with a warning in the report.
    pub fn warn(&mut self, warning: impl std::fmt::Display) {
        self.bound.warnings.push(warning.to_string());
    }

    /// The `N` arguments between the angle brackets of the vertex's name.
    pub fn template<const N: usize>(&self) -> Result<[&'a str; N], VertexError> {
        let name = &self.equation.vertex;
        let arguments: Vec<&str> = match name.split_once('<') {
            Some((_, rest)) => {
                let inner = rest
                    .strip_suffix('>')
                    .ok_or_else(|| VertexError::new("the name lacks its `>`"))?;
                inner.split(',').map(str::trim).collect()
            }
            None => Vec::new(),
        };
        let found = arguments.len();
        arguments
            .try_into()
            .map_err(|_| VertexError::new(format!("takes {N} template arguments, not {found}")))
    }

    /// A field to read: an operand, or a constant.
    pub fn input<T: Element>(
        &mut self,
        name: &str,
        len: impl Into<Option<usize>>,
    ) -> Result<In<T>, VertexError> {
        self.claim(name, Role::In, T::DTYPE, len.into())
            .map(In::new)
    }

    /// A field to write. It starts as zeros, unless the run poisons it.
    pub fn output<T: Element>(
        &mut self,
        name: &str,
        len: impl Into<Option<usize>>,
    ) -> Result<Out<T>, VertexError> {
        self.claim(name, Role::Out, T::DTYPE, len.into())
            .map(Out::new)
    }

    /// A field to update.
    pub fn in_out<T: Element>(
        &mut self,
        name: &str,
        len: impl Into<Option<usize>>,
    ) -> Result<Out<T>, VertexError> {
        self.claim(name, Role::InOut, T::DTYPE, len.into())
            .map(Out::new)
    }

    /// The scratch space. It starts as an output does.
    pub fn scratch<T: Element>(
        &mut self,
        name: &str,
        len: impl Into<Option<usize>>,
    ) -> Result<Out<T>, VertexError> {
        self.claim(name, Role::Scratch, T::DTYPE, len.into())
            .map(Out::new)
    }

    /// The bytes of a field to read, whatever its type.
    pub fn input_bytes(&mut self, field: &FieldInfo) -> Result<In<u8>, VertexError> {
        let (slot, _) = self.claim(field.name, Role::In, field.tensor_type.dtype, None)?;
        Ok(In::new((slot, self.bound.slots[slot].bytes)))
    }

    /// The bytes of an output, an in-out field or the scratch space, whatever its type.
    pub fn output_bytes(&mut self, field: &FieldInfo) -> Result<Out<u8>, VertexError> {
        require!(field.role != Role::In, "field `{}` is an input", field.name);
        let (slot, _) = self.claim(field.name, field.role, field.tensor_type.dtype, None)?;
        Ok(Out::new((slot, self.bound.slots[slot].bytes)))
    }

    /// The elements of a constant field, so that they can be checked before anything runs.
    pub fn constant<T: Element>(
        &mut self,
        name: &str,
        len: impl Into<Option<usize>>,
    ) -> Result<Vec<T>, VertexError> {
        self.input::<T>(name, len)?;
        let bytes = self.field(name)?.constant.as_deref();
        bytes
            .map(bytemuck::pod_collect_to_vec)
            .ok_or_else(|| VertexError::new(format!("field `{name}` must be a constant")))
    }

    /// A field's shape on one tile.
    pub fn shape(&self, name: &str) -> Result<&'a [usize], VertexError> {
        Ok(&self.field(name)?.ty.shape)
    }

    /// The elements in each row of a 2-D field. A flat field is one row.
    pub fn rows(&mut self, name: &str) -> Result<Vec<Range<usize>>, VertexError> {
        let field = self.field(name)?;
        self.used.push((Part::Rows, &field.name));
        let mut rows: Vec<_> = field
            .slices()
            .map(|slice| slice.begin as usize..slice.end as usize)
            .collect();
        if rows.is_empty() || field.is_scalar {
            rows = std::iter::once(0..field.ty.elements()).collect();
        }
        Ok(rows)
    }

    /// An integer attribute. It may be in the float list, if it is whole.
    pub fn int(&mut self, name: &str) -> Result<i32, VertexError> {
        self.number(name)?.whole(name)
    }

    /// A float attribute, from either list.
    pub fn float(&mut self, name: &str) -> Result<f32, VertexError> {
        Ok(self.number(name)?.real())
    }

    /// Asks for these fields to start on 8-byte boundaries. An operand that does not is copied first.
    pub fn align(&mut self, names: &[&str]) {
        self.align_to(8, names);
    }

    /// As [`Signature::warn`], for what a report need say only once.
    #[cfg(feature = "codelets")]
    #[doc(hidden)]
    pub fn remark(&mut self, remark: String) {
        self.bound.remarks.push(remark);
    }

    pub(crate) fn align_to(&mut self, bytes: usize, names: &[&str]) {
        self.bound
            .slots
            .iter_mut()
            .filter(|slot| names.contains(&&*slot.name))
            .for_each(|slot| slot.alignment = bytes);
    }

    #[doc(hidden)]
    pub fn number(&mut self, name: &str) -> Checked<Number> {
        let ints = self
            .equation
            .ints
            .iter()
            .map(|(name, value)| (name, Number::Int(*value)));
        let floats = self
            .equation
            .floats
            .iter()
            .map(|(name, value)| (name, Number::Float(*value)));
        let mut named = ints
            .chain(floats)
            .filter(|(candidate, _)| *candidate == name);
        let (stored_name, value) = named
            .next()
            .ok_or_else(|| VertexError::new(format!("attribute `{name}` is missing")))?;
        require!(named.next().is_none(), "attribute `{name}` is given twice");
        self.used.push((Part::Attribute, stored_name));
        Ok(value)
    }

    /// An attribute that counts something.
    #[doc(hidden)]
    pub fn count(&mut self, name: &str) -> Checked<usize> {
        let value = self.int(name)?;
        value
            .try_into()
            .map_err(|_| VertexError::new(format!("attribute `{name}` is negative: {value}")))
    }

    /// Says that the real vertex needs these fields in interleaved memory.
    pub(crate) fn interleave(&mut self, names: &[&str]) {
        let slots = self
            .bound
            .slots
            .iter()
            .filter(|slot| names.contains(&slot.name.as_str()));
        self.bound.interleaved_bytes = slots.map(|slot| slot.bytes as u64).sum();
    }

    /// Says that only a C600 can run the real vertex.
    #[doc(hidden)]
    pub fn needs_fp8_unit(&mut self) {
        self.bound.needs_fp8_unit = true;
    }

    /// A count that the chip keeps in 16 bits. A larger one runs only here.
    pub(crate) fn short_count(&mut self, name: &str) -> Checked<usize> {
        let value = self.count(name)?;
        if value > usize::from(u16::MAX) {
            self.refuse_on_chip(format!(
                "`{name}` is {value}, but the real vertex takes at most 65535"
            ));
        }
        Ok(value)
    }

    /// An attribute of which only one value is modelled.
    #[doc(hidden)]
    pub fn fixed(&mut self, name: &str, modelled: i64) -> Checked<()> {
        let value = self.int(name)?;
        require!(
            i64::from(value) == modelled,
            "attribute `{name}` is {value}, but only {modelled} is modelled here"
        );
        Ok(())
    }

    /// A 2-D field that must be a single whole row.
    pub(crate) fn one_row(&mut self, name: &str) -> Checked<()> {
        let whole = 0..self.field(name)?.ty.elements();
        require!(
            self.rows(name)? == [whole],
            "`slices2d` of `{name}` is not modelled: it must be one whole row"
        );
        Ok(())
    }

    #[doc(hidden)]
    pub fn dtype(&self, name: &str) -> Checked<DataType> {
        Ok(self.field(name)?.ty.dtype)
    }

    fn missing(&self, name: &str) -> VertexError {
        let hint = suggestion(name, self.bound.slots.iter().map(|slot| &*slot.name));
        VertexError::new(format!(
            "field `{name}` is missing{}",
            hint.replace("did you mean", "is it misspelt as")
        ))
    }

    fn field(&self, name: &str) -> Checked<&'a Field> {
        self.equation
            .fields()
            .find(|field| field.name == name)
            .ok_or_else(|| self.missing(name))
    }

    /// The index of a slot and its length in elements.
    fn claim(
        &mut self,
        name: &str,
        role: Role,
        dtype: DataType,
        len: Option<usize>,
    ) -> Checked<(usize, usize)> {
        let index = self
            .bound
            .slots
            .iter()
            .position(|slot| slot.name == name)
            .ok_or_else(|| self.missing(name))?;
        let slot = &self.bound.slots[index];
        require!(
            slot.role == role,
            "field `{name}` should be {role:?}, not {:?}",
            slot.role
        );
        require!(
            slot.dtype == dtype,
            "field `{name}` should be {dtype}, not {}",
            slot.dtype
        );
        let (stored_name, ty) = match self.field(name) {
            Ok(field) => (&field.name, &field.ty),
            Err(_) => (&self.equation.scratch_name, &self.equation.scratch),
        };
        if let Some(len) = len {
            require!(
                len == ty.elements(),
                "field `{name}` should have {len} elements, but its shape is {:?}",
                ty.shape
            );
        }
        self.used.push((Part::Field, stored_name));
        Ok((index, ty.elements()))
    }
}
