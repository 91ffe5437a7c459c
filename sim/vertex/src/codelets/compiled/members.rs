//! A class's members, and whether an equation suits them.

use quartile_core::DataType;

use crate::{Checked, FieldInfo, Number, Role, VertexError, require};

/// The names and types of the members of the probe's one member, with those that it inherits.
///
/// clang prints each on a line as `OFFSET | TYPE NAME`, indented below whatever holds it.
pub(super) fn of_probe(layouts: &str) -> Vec<(String, String)> {
    let lines = layouts
        .lines()
        .filter_map(|line| Some(line.split_once("| ")?.1));
    let inside = lines
        .skip_while(|line| !line.starts_with("struct QuartileProbe"))
        .skip(2);
    let mut members = Vec::new();
    let mut indent_of_member = usize::MAX;
    for line in inside.take_while(|line| line.starts_with("    ")) {
        let indent = line.len() - line.trim_start().len();
        if indent > indent_of_member {
            continue;
        }
        let line = line.trim().trim_end_matches(" (empty)");
        indent_of_member = if line.ends_with(')') {
            usize::MAX
        } else {
            indent
        };
        if let Some((ty, name)) = line.rsplit_once(' ').filter(|_| !line.ends_with(')')) {
            members.push((name.into(), ty.into()));
        }
    }
    members
}

pub(super) fn is_record(ty: &str) -> bool {
    ["class ", "struct ", "union "]
        .iter()
        .any(|kind| ty.contains(kind))
}

fn is_number(ty: &str) -> bool {
    !is_record(ty) && !ty.contains(['[', '*', '(', '&'])
}

/// Whether no equation can set a member of this type, such as an array. It has only what the class gives it.
pub(super) fn is_internal(ty: &str) -> bool {
    !is_number(ty) && !ty.contains("poplar::")
}

/// Whether clang's dump of some declarations has a member of this name with an initialiser.
pub(super) fn has_initialiser(dump: &str, name: &str) -> bool {
    let is_expression = |line: &str| {
        let child = line.strip_prefix("|-").or(line.strip_prefix("`-"));
        let kind = child.and_then(|child| child.split(' ').next());
        kind.is_some_and(|kind| !kind.ends_with("Attr") && !kind.ends_with("Comment"))
    };
    dump.split("Dumping ").any(|declaration| {
        let (title, tree) = declaration.split_once(":\n").unwrap_or_default();
        title.ends_with(&format!("::{name}"))
            && tree.starts_with("FieldDecl")
            && tree.lines().any(is_expression)
    })
}

/// The vectors that are no fields, and that these names lack. They are empty, as Poplar leaves them unless it is told.
pub(super) fn unnamed_vectors<'m>(
    members: &'m [(String, String)],
    names: &[&str],
) -> impl Iterator<Item = &'m String> {
    let is_unnamed = |(name, ty): &&(String, String)| {
        ty.contains("poplar::Vector") && !names.contains(&name.as_str())
    };
    members.iter().filter(is_unnamed).map(|(name, _)| name)
}

/// Fails if the class has a member that an equation could set, and these names lack it.
pub(super) fn check_all_are_named(members: &[(String, String)], names: &[&str]) -> Checked<()> {
    for (name, ty) in members
        .iter()
        .filter(|(name, _)| !names.contains(&name.as_str()))
    {
        let is_field = ["Input<", "Output<", "InOut<"]
            .iter()
            .any(|kind| ty.contains(&format!("poplar::{kind}")));
        require!(
            !is_field,
            "the class has a field `{name}`, which the equation does not connect"
        );
        require!(
            !is_number(ty),
            "the class has a member `{name}`, for which the equation has no attribute; an initialiser in the class does not count"
        );
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    Missing,
    Plain,
    Scalar,
    Flat,
    Rows,
    Other,
}

/// What `quartile/glue.hpp` says of one name.
#[derive(Clone, Copy)]
pub(super) struct Member {
    shape: Shape,
    role: Option<Role>,
    /// Whether it is a vector that is no field, and so suits one of any direction.
    is_bare: bool,
    dtype: Option<DataType>,
    /// Whether its elements are `quarter`, which bytes and Graphcore's fp8 types all are.
    is_quarter: bool,
    pub alignment: usize,
}

impl Member {
    pub fn new(code: u32) -> Self {
        use DataType::*;
        let [kinds, letter, size, alignment] = code.to_le_bytes();
        let shapes = [
            Shape::Missing,
            Shape::Plain,
            Shape::Scalar,
            Shape::Flat,
            Shape::Rows,
        ];
        let roles = [None, Some(Role::In), Some(Role::Out), Some(Role::InOut)];
        let types = [
            Bool, Int8, Uint8, Int16, Uint16, Int32, Uint32, Int64, Uint64, Float16, Float32,
            Float64,
        ];
        let is_it = |dtype: &DataType| {
            dtype.numpy_name().starts_with(char::from(letter)) && dtype.size() == Some(size.into())
        };
        Self {
            shape: shapes
                .get(usize::from(kinds & 15))
                .copied()
                .unwrap_or(Shape::Other),
            role: roles[usize::from(kinds >> 4 & 3)],
            is_bare: kinds >> 4 == 4,
            dtype: types.into_iter().find(is_it),
            is_quarter: letter == b'q',
            alignment: alignment.into(),
        }
    }

    pub fn has_rows(self) -> bool {
        self.shape == Shape::Rows
    }

    pub fn check_field(self, field: &FieldInfo) -> Checked<()> {
        let name = field.name;
        let given = field.tensor_type;
        require!(
            self.shape != Shape::Missing,
            "the equation has a field `{name}`, which the class lacks"
        );
        let Some(role) = self.role.or(self.is_bare.then_some(field.role)) else {
            return Err(VertexError::new(format!(
                "`{name}` is a field of the equation, but no `Input`, `Output` or `InOut` of the class"
            )));
        };
        // Some classes call an input `InOut` only to get a pointer that is not `const`. A write is still a fault.
        require!(
            role == Role::InOut || (role == Role::In) == (field.role == Role::In),
            "field `{name}` is {:?} in the equation, but {role:?} in the class",
            field.role
        );
        let held = self.dtype.map_or(
            if self.is_quarter {
                "quarter"
            } else {
                "another type"
            },
            DataType::numpy_name,
        );
        let are_codes = matches!(
            given.dtype,
            DataType::Uint8 | DataType::Float8F143 | DataType::Float8F152
        );
        require!(
            self.dtype == Some(given.dtype) || self.is_quarter && are_codes,
            "field `{name}` is {} in the equation, but {held} in the class",
            given.dtype
        );
        let dimensions = |has_rows| if has_rows { "2-D" } else { "flat" };
        require!(
            self.has_rows() == field.has_rows,
            "field `{name}` is {} in the equation, but {} in the class",
            dimensions(field.has_rows),
            dimensions(self.has_rows())
        );
        require!(
            self.shape != Shape::Scalar || given.elements() == 1,
            "field `{name}` is {given} in the equation, but a scalar in the class"
        );
        Ok(())
    }

    /// An attribute is converted by value, which an integer member must be able to hold.
    pub fn check_attribute(self, name: &str, value: Number) -> Checked<()> {
        require!(
            self.shape != Shape::Missing,
            "the equation has an attribute `{name}`, which the class lacks"
        );
        let Some(dtype) = self.dtype.filter(|_| self.shape == Shape::Plain) else {
            return Err(VertexError::new(format!(
                "`{name}` is an attribute of the equation, but no number of the class"
            )));
        };
        let range = match dtype {
            DataType::Float16 | DataType::Float32 | DataType::Float64 => return Ok(()),
            DataType::Bool => 0..=1,
            DataType::Int8 => -128..=127,
            DataType::Uint8 => 0..=255,
            DataType::Int16 => -32768..=32767,
            DataType::Uint16 => 0..=65535,
            // An int32 is the only way to write the upper half of the unsigned numbers.
            _ => i32::MIN..=i32::MAX,
        };
        let whole = value.whole(name)?;
        require!(
            range.contains(&whole),
            "attribute `{name}` is {whole}, which the class's {dtype} cannot hold"
        );
        Ok(())
    }
}
