//! The equations of the built-in vertices, by the names of TessellateIPU's primitives.

use super::builtin::householder::IndexFrom;
use super::builtin::*;
use super::{Checked, Equation, Number, VertexError, require};
use crate::text::counted;
use crate::{DataType, Result, TensorType};

/// A use of a built-in vertex, for front ends that know it by name. In Rust, the methods of
/// `Tensor` build the same equations.
///
/// | Name | Also needs |
/// |---|---|
/// | `convert_element_type`, `bitcast_convert_type`, `reshape`, `reduce_*`, `iota`, `dot_general` | The result |
/// | `fill` | The result and `value` |
/// | `ipu_random_uniform`; `ipu_random_normal` | The result, and `offset` and `scale`; `mean` and `stddev` |
/// | `integer_pow`; `qr_correction_vector`; `qr_householder_row_update` | `y`; `col_idx`; `start_idx` |
///
/// `dot_general` takes two vectors or two matrices.
///
/// ```
/// # use {quartile_base::TensorType, quartile_core::DataType, quartile_vertex::Primitive};
/// let x = TensorType::new(DataType::Float16, &[4, 10]);
/// let sum = Primitive::new("reduce_sum").result(TensorType::new(DataType::Float16, &[4]));
/// assert_eq!(sum.equation(&[x])?.vertex(), "popops::ContinuousReduce<popops::ReduceAdd,half,half,false>");
/// # Ok::<(), quartile_base::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
#[doc(hidden)]
pub struct Primitive {
    name: String,
    result: Option<TensorType>,
    numbers: Vec<(String, Number)>,
}

const SCATTERS: [(&str, ScatterOp); 5] = [
    ("scatter", ScatterOp::Replace),
    ("scatter-add", ScatterOp::Add),
    ("scatter-mul", ScatterOp::Mul),
    ("scatter-max", ScatterOp::Max),
    ("scatter-min", ScatterOp::Min),
];

const RUNNING: [(&str, ReduceOp); 4] = [
    ("cumsum", ReduceOp::Sum),
    ("cumprod", ReduceOp::Product),
    ("cummin", ReduceOp::Min),
    ("cummax", ReduceOp::Max),
];

fn look_up<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table
        .iter()
        .find(|entry| entry.0 == name)
        .map(|entry| entry.1)
}

impl Primitive {
    /// The primitive with this `pname`, such as `add_inplace`.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            result: None,
            numbers: Vec::new(),
        }
    }

    /// Gives the type of the result on one tile, where the operands do not settle it.
    pub fn result(self, ty: TensorType) -> Self {
        Self {
            result: Some(ty),
            ..self
        }
    }

    /// Gives an integer setting.
    pub fn int(mut self, name: &str, value: i32) -> Self {
        self.numbers.push((name.into(), Number::Int(value)));
        self
    }

    /// Gives a float setting.
    pub fn float(mut self, name: &str, value: f32) -> Self {
        self.numbers.push((name.into(), Number::Float(value)));
        self
    }

    /// The equation for operands of these types on one tile.
    pub fn equation(&self, operands: &[TensorType]) -> Result<Equation> {
        let built = match operands {
            [] => self.of_none(),
            [x] => self.of_one(x.clone()),
            [a, b] => self.of_two(a.clone(), b.clone()),
            [a, b, c] => self.of_three([a, b, c].map(Clone::clone)),
            more => self.of_more(more),
        };
        built.map_err(|error| crate::Error::from(error).within(&self.name))
    }

    fn of_none(&self) -> Checked<Equation> {
        match &*self.name {
            "fill" => Ok(fill::fill_equation(
                self.result_type()?,
                self.number("value")?,
            )),
            "iota" => {
                let ty = self.result_type()?;
                require!(ty.shape.len() == 1, "the result must be a vector, not {ty}");
                fill::iota_equation(ty.dtype, ty.elements())
            }
            "ipu_random_uniform" => {
                let ty = self.result_type()?;
                let is_integer = ty.dtype == DataType::Int32;
                let equation = random::uniform_equation(ty);
                Ok(match is_integer {
                    true => equation
                        .int("offset", self.whole("offset")?)
                        .int("scale", self.whole("scale")?),
                    false => equation
                        .float("offset", self.real("offset")?)
                        .float("scale", self.real("scale")?),
                })
            }
            "ipu_random_normal" => Ok(random::normal_equation(
                self.result_type()?,
                self.real("mean")?,
                self.real("stddev")?,
            )),
            "ipu_get_hw_seeds" => Ok(random::get_seeds_equation()),
            _ => Err(no_such_primitive(0)),
        }
    }

    fn of_one(&self, x: TensorType) -> Checked<Equation> {
        if let Some(&op) = ReduceOp::ALL.iter().find(|op| op.label() == self.name) {
            let axes = x
                .shape
                .len()
                .saturating_sub(self.result_type()?.shape.len());
            return reduce::equation(op, x, axes);
        }
        if let Some(op) = look_up(&RUNNING, &self.name) {
            return cumulative::equation(op, x);
        }
        match &*self.name {
            "integer_pow" => match self.whole("y")? {
                2 => Ok(unary::equation(UnaryOp::Square, x)),
                -1 => Ok(unary::equation(UnaryOp::Inverse, x)),
                power => Err(VertexError::new(format!(
                    "the power must be 2 or -1, not {power}"
                ))),
            },
            "convert_element_type" => cast::equation(x, self.result_type()?.dtype),
            "bitcast_convert_type" => Ok(copy::bitcast_equation(x, self.result_type()?.dtype)),
            "reshape" => Ok(copy::reshape_equation(x, &self.result_type()?.shape)),
            "copy" => Ok(copy::equation(x)),
            "ipu_set_hw_seeds" => Ok(random::set_seeds_equation(x)),
            "hw_cycle_count" => Ok(counter::equation(x)),
            _ => match self.elementwise(UnaryOp::ALL, UnaryOp::label) {
                Some((op, true)) => unary::in_place_equation(op, x),
                Some((op, false)) => Ok(unary::equation(op, x)),
                None => Err(no_such_primitive(1)),
            },
        }
    }

    fn of_two(&self, a: TensorType, b: TensorType) -> Checked<Equation> {
        match &*self.name {
            "gather" => gather::gather_equation(a, b),
            "dot_general" if a.shape.len() == 1 => {
                matmul::dot_equation(a, b, self.result_type()?.dtype)
            }
            "dot_general" => matmul::product_equation(a, b, self.result_type()?.dtype),
            "dot_product1d" => householder::dot_equation(a, b),
            "qr_correction_vector" => householder::vector_equation(a, b, self.index("col_idx")?),
            "jacobi_update_first_step" => jacobi::first_equation([a, b]),
            _ => match self.elementwise(BinaryOp::ALL, BinaryOp::label) {
                Some((op, in_place)) => binary::equation(op, a, b, in_place),
                None => Err(no_such_primitive(2)),
            },
        }
    }

    fn of_three(&self, [a, b, c]: [TensorType; 3]) -> Checked<Equation> {
        if let Some(op) = look_up(&SCATTERS, &self.name) {
            return gather::scatter_equation(op, a, b, c);
        }
        match &*self.name {
            "select_n" => select::select_equation(a, b, c),
            "clamp" => select::clamp_equation(a, b, c),
            "scaled_add" => scaled_add::equation(false, a, b, c),
            "scaled_sub" => scaled_add::equation(true, a, b, c),
            "rotation2d" => rotation::equation(a, b, c),
            "hessenberg_correction_vector" => {
                householder::vector_equation(a, b, IndexFrom::Operand(c))
            }
            "jacobi_sym_schur2" => Ok(jacobi::schur_equation(a, b, c)),
            "jacobi_update_eigenvectors" => jacobi::vectors_equation(a, [b, c]),
            _ => Err(no_such_primitive(3)),
        }
    }

    fn of_more(&self, operands: &[TensorType]) -> Checked<Equation> {
        match (&*self.name, operands) {
            ("qr_householder_row_update", [x, v, a, b]) => householder::update_equation(
                [x, v, a, b].map(Clone::clone),
                self.index("start_idx")?,
            ),
            ("hessenberg_householder_row_update", [x, v, a, b, start]) => {
                householder::update_equation(
                    [x, v, a, b].map(Clone::clone),
                    IndexFrom::Operand(start.clone()),
                )
            }
            ("jacobi_update_second_step", [rotations, pairs, own, p, q]) => {
                jacobi::second_equation(
                    [rotations, pairs, own].map(Clone::clone),
                    [p, q].map(Clone::clone),
                )
            }
            _ => Err(no_such_primitive(operands.len())),
        }
    }

    /// The operation that the name stands for, and whether it is in place.
    fn elementwise<T: Copy>(&self, all: &[T], label: fn(T) -> &'static str) -> Option<(T, bool)> {
        let stem = self.name.strip_suffix("_inplace");
        let op = all
            .iter()
            .find(|&&op| label(op) == stem.unwrap_or(&self.name))?;
        Some((*op, stem.is_some()))
    }

    fn result_type(&self) -> Checked<TensorType> {
        self.result
            .clone()
            .ok_or_else(|| VertexError::new("the type of the result is missing"))
    }

    fn number(&self, name: &str) -> Checked<Number> {
        let found = self.numbers.iter().find(|(given, _)| given == name);
        found
            .map(|&(_, number)| number)
            .ok_or_else(|| VertexError::new(format!("`{name}` is missing")))
    }

    fn whole(&self, name: &str) -> Checked<i32> {
        self.number(name)?.whole(name)
    }

    fn real(&self, name: &str) -> Checked<f32> {
        Ok(self.number(name)?.real())
    }

    fn index(&self, name: &str) -> Checked<IndexFrom> {
        let index = self.whole(name)?;
        require!(index >= 0, "`{name}` is negative: {index}");
        Ok(IndexFrom::Attribute(index as usize))
    }
}

fn no_such_primitive(operands: usize) -> VertexError {
    VertexError::new(format!(
        "no primitive of this name takes {}",
        counted(operands, "operand")
    ))
}
