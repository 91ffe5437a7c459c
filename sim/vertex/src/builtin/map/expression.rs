//! Elementwise operations in a list, each on the results of earlier ones.

use std::fmt;
use std::str::FromStr;

use super::super::prelude::*;
use super::ElementOp;
use super::element_op::parse_data_type;
use crate::host::element_size;

/// One value of an [`Expression`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// An element of the input with this number.
    Input(usize, DataType),
    /// The bits of a number, as memory holds them.
    Constant(u32, DataType),
    /// An operation on the terms with these numbers.
    Apply(ElementOp, Vec<usize>),
}

/// Terms whose types agree. The last is the result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Expression {
    terms: Vec<Term>,
    types: Vec<DataType>,
}

impl Expression {
    /// A limit on the host's work space, which has a register for each term.
    pub const MOST_TERMS: usize = 256;

    /// The expression that only copies its one input.
    pub fn identity(dtype: DataType) -> Self {
        Self {
            terms: vec![Term::Input(0, dtype)],
            types: vec![dtype],
        }
    }

    /// Adds a term, and returns its number.
    pub fn push(&mut self, term: Term) -> Checked<usize> {
        require!(
            self.terms.len() < Self::MOST_TERMS,
            "an expression has at most {} terms",
            Self::MOST_TERMS
        );
        let dtype = match &term {
            Term::Input(_, dtype) => *dtype,
            Term::Constant(bits, dtype) => {
                let surplus = bits.unbounded_shr(8 * element_size(*dtype) as u32);
                require!(surplus == 0, "{bits:#x} has too many bits for {dtype}");
                *dtype
            }
            Term::Apply(op, operands) => {
                let types: Option<Vec<_>> = operands
                    .iter()
                    .map(|&term| self.types.get(term).copied())
                    .collect();
                op.result_type(
                    &types
                        .ok_or_else(|| VertexError::new("a term can use only those before it"))?,
                )?
            }
        };
        self.terms.push(term);
        self.types.push(dtype);
        Ok(self.terms.len() - 1)
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// The type of each term.
    pub fn types(&self) -> &[DataType] {
        &self.types
    }

    pub fn result_type(&self) -> Checked<DataType> {
        self.types
            .last()
            .copied()
            .ok_or_else(|| VertexError::new("the expression is empty"))
    }

    /// Its operations, in order.
    pub fn operations(&self) -> impl Iterator<Item = ElementOp> {
        self.terms.iter().filter_map(|term| match term {
            Term::Apply(op, _) => Some(*op),
            Term::Input(..) | Term::Constant(..) => None,
        })
    }

    /// The number and type of each input that it reads.
    pub fn inputs(&self) -> impl Iterator<Item = (usize, DataType)> {
        self.terms.iter().filter_map(|term| match *term {
            Term::Input(input, dtype) => Some((input, dtype)),
            Term::Constant(..) | Term::Apply(..) => None,
        })
    }

    /// Whether any operation [may clip](ElementOp::may_clip).
    pub fn may_clip(&self) -> bool {
        let mut typed = self.terms.iter().zip(&self.types);
        typed.any(|(term, &dtype)| matches!(term, Term::Apply(op, _) if op.may_clip(dtype)))
    }
}

/// Such as `in0:float16 0x3800:float16 multiply(0,1)`.
impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelt = |term: &Term| match term {
            Term::Input(input, dtype) => format!("in{input}:{}", dtype.numpy_name()),
            Term::Constant(bits, dtype) => format!("{bits:#x}:{}", dtype.numpy_name()),
            Term::Apply(op, operands) => {
                let operands: Vec<_> = operands.iter().map(usize::to_string).collect();
                format!("{op}({})", operands.join(","))
            }
        };
        f.write_str(&self.terms.iter().map(spelt).collect::<Vec<_>>().join(" "))
    }
}

fn parse_term(text: &str) -> Checked<Term> {
    let malformed = || {
        VertexError::new(format!(
            "`{text}` is not an input, a constant or an operation"
        ))
    };
    if let Some((op, operands)) = text.strip_suffix(')').and_then(|call| call.split_once('(')) {
        let operands: Result<_, _> = operands.split(',').map(str::parse).collect();
        return Ok(Term::Apply(op.parse()?, operands.map_err(|_| malformed())?));
    }
    let (value, dtype) = text.split_once(':').ok_or_else(malformed)?;
    let dtype = parse_data_type(dtype)?;
    let term = match value.split_at_checked(2) {
        Some(("in", input)) => input.parse().ok().map(|input| Term::Input(input, dtype)),
        Some(("0x", bits)) => u32::from_str_radix(bits, 16)
            .ok()
            .map(|bits| Term::Constant(bits, dtype)),
        _ => None,
    };
    term.ok_or_else(malformed)
}

impl FromStr for Expression {
    type Err = VertexError;

    fn from_str(text: &str) -> Checked<Self> {
        let mut expression = Self::default();
        for term in text.split_whitespace() {
            expression.push(parse_term(term)?)?;
        }
        expression.result_type()?;
        Ok(expression)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expression_reads_back_as_it_was_spelt() -> Checked<()> {
        let text = "in0:float16 0x3800:float16 multiply(0,1) exponent(2) 0xfffffffd:int32 \
                    saturate_to_fp8:float8_143(3,4) from_fp8:float32(5,4) is_finite(6) select(7,0,3)";
        let expression: Expression = text.parse()?;
        assert_eq!(expression.to_string(), text);
        assert_eq!(expression.result_type()?, DataType::Float16);
        Ok(())
    }

    #[test]
    fn mistakes_are_refused() {
        for (text, complaint) in [
            ("", "empty"),
            ("negate(0)", "only those before it"),
            ("in0:int32 sin(0)", "`sin` does not exist for int32"),
            ("in0:int32 in1:uint32 add(0,1)", "int32 and uint32"),
            ("0x100:uint8", "too many bits"),
            ("in0:float64", "not a type that a tile can hold"),
            ("in0:float32 frobnicate(0)", "unknown operation"),
            ("é:bool", "not an input"),
        ] {
            let error = text.parse::<Expression>().unwrap_err().to_string();
            assert!(error.contains(complaint), "{text}: {error}");
        }
    }
}
