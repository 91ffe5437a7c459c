use super::{Builder, RegionKind};
use crate::compiler::ir::{Op, Value};
use crate::vertex::builtin::map::ElementOp::{Binary, Unary};
use crate::vertex::{BinaryOp, UnaryOp};
use crate::{DataType, HostTensor, Result, TensorType};

fn with_input(shape: &[usize]) -> (Builder, Value) {
    let mut builder = Builder::new(1 << 20);
    let x = builder.input(TensorType::new(DataType::Float32, shape));
    (builder, x)
}

#[test]
fn views_that_undo_each_other_leave_their_operand() -> Result<()> {
    let (mut b, x) = with_input(&[2, 3, 4]);
    let flat = b.reshape(x, &[24])?;
    assert_eq!(b.reshape(flat, &[2, 3, 4])?, x);
    let turned = b.transpose(x, &[1, 2, 0])?;
    assert_eq!(b.transpose(turned, &[2, 0, 1])?, x);
    let head = b.part(x, 1, 0..1)?;
    let joined = b.concatenate(&[head, x], 1)?;
    assert_eq!(b.part(joined, 1, 1..4)?, x);
    let tail = b.part(x, 2, 1..4)?;
    assert_eq!(b.part(tail, 2, 1..2)?, b.part(x, 2, 2..3)?);
    Ok(())
}

#[test]
fn repeats_are_worked_on_once() -> Result<()> {
    let (mut b, x) = with_input(&[4]);
    let repeated = b.expand(x, &[6, 4])?;
    let regrouped = b.reshape(repeated, &[2, 3, 4])?;
    let sine = b.apply(Unary(UnaryOp::Sin), &[regrouped])?;
    assert_eq!(b.shape(sine), [2, 3, 4]);
    assert_eq!(b.shape(b.unexpanded(sine)), [1, 1, 4]);
    Ok(())
}

#[test]
fn constants_are_folded_unless_the_chip_would_clip_them() -> Result<()> {
    let mut b = Builder::new(0);
    let matrix = b.constant(HostTensor::new([[1, 2, 3], [4, 5, 6]])?.into_owned())?;
    let turned = b.transpose(matrix, &[1, 0])?;
    let row = b.iota(2)?;
    let sum = b.apply(Binary(BinaryOp::Add), &[turned, row])?;
    assert_eq!(
        b.small_constant(sum).unwrap().to_vec::<i32>()?,
        [1, 5, 2, 6, 3, 7]
    );

    let large = b.full(DataType::Float16, &[], 60_000.0)?;
    let clipped = b.apply(Binary(BinaryOp::Add), &[large, large])?;
    assert!(matches!(b.definition(clipped).unwrap().op, Op::Map(_)));
    Ok(())
}

#[test]
fn work_leaves_a_loop_but_not_a_branch() -> Result<()> {
    for (kind, depth) in [(RegionKind::Loop, 0), (RegionKind::Branch, 1)] {
        let (mut b, x) = with_input(&[4]);
        b.open(kind);
        let inner = b.apply(Unary(UnaryOp::Sin), &[x])?;
        assert_eq!(b.depth_of(inner), depth);
        b.close(Vec::new(), Vec::new());
        let outer = b.apply(Unary(UnaryOp::Sin), &[x])?;
        assert_eq!(inner == outer, depth == 0);
    }
    Ok(())
}
