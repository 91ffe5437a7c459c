//! Collectives, as steps on the links with work on the tiles between them.
//!
//! Sums and gathers go round a ring, half of the data each way, so that each step uses only the links between
//! neighbours. An all-reduce is a reduce-scatter and then an all-gather, as in Graphcore's library.

use std::sync::Arc;

use super::elementwise::binary;
use crate::compiler::build::{Builder, RegionKind};
use crate::compiler::ir::{Op, Repeat, Step, Value};
use crate::error::ensure;
use crate::program::{self, Collective, Link, Source};
use crate::vertex::builtin::arrays::fold::Reducer;
use crate::vertex::{BinaryOp, ReduceOp};
use crate::{Device, Result};

/// The two directions round a ring, in steps along it.
const DIRECTIONS: [isize; 2] = [1, -1];

/// The groups, each with the ring that its chips are on.
struct Rings<'g> {
    groups: &'g [Vec<usize>],
    /// For each group, its places in the order of the ring.
    orders: Vec<Vec<usize>>,
    size: usize,
}

/// One chip, as a member of its group.
struct Member<'r> {
    chip: usize,
    place: usize,
    group: &'r [usize],
    order: &'r [usize],
    /// Its index in `order`.
    seat: usize,
}

impl Member<'_> {
    /// The place that is so many steps behind it.
    fn behind(&self, steps: isize) -> usize {
        self.order[(self.seat as isize - steps).rem_euclid(self.order.len() as isize) as usize]
    }
}

pub fn collective(
    b: &mut Builder,
    x: Value,
    collective: &Collective,
    groups: &[Vec<usize>],
    device: Device,
) -> Result<Value> {
    let rings = Rings::new(groups, device)?;
    let (ty, size) = (b.ty(x).clone(), rings.size);
    let has_parts = matches!(
        collective,
        Collective::ReduceScatter { .. } | Collective::AllToAll | Collective::OwnPart
    );
    ensure!(
        !has_parts || ty.shape.first() == Some(&size),
        "axis 0 of {ty} should have an index for each of the {size} chips of a group"
    );
    let shape = match collective {
        Collective::AllGather => ty.stacked(size).shape,
        Collective::ReduceScatter { .. } | Collective::OwnPart => ty.row().shape,
        _ => ty.shape.clone(),
    };
    let is_alone = size == 1 && !matches!(collective, Collective::Permute { .. });
    if is_alone || ty.elements() == 0 {
        return b.reshape(x, &shape);
    }
    let rows = if has_parts { size } else { 1 };
    let x = b.reshape(x, &[rows, ty.elements() / rows])?;
    let result = match collective {
        &Collective::AllReduce { op } => {
            let parts = in_parts(b, x, size)?;
            let own = rings.reduce_scatter(b, parts, op)?;
            let all = rings.all_gather(b, own)?;
            joined(b, all, 1, ty.elements())?
        }
        Collective::AllGather => rings.all_gather(b, x)?,
        &Collective::ReduceScatter { op } => rings.reduce_scatter(b, x, op)?,
        Collective::AllToAll => rings.link(b, x, |own| {
            own.group
                .iter()
                .map(|&chip| Some((chip, own.place)))
                .collect()
        })?,
        Collective::OwnPart => rings.link(b, x, |own| vec![Some((own.chip, own.place))])?,
        Collective::Permute { pairs } => {
            for (index, &(from, to)) in pairs.iter().enumerate() {
                ensure!(
                    from.max(to) < size,
                    "a group of {size} chips has no place {}",
                    from.max(to)
                );
                ensure!(
                    pairs[..index].iter().all(|earlier| earlier.1 != to),
                    "two arrays go to place {to}"
                );
            }
            rings.link(b, x, |own| {
                vec![
                    pairs
                        .iter()
                        .find(|pair| pair.1 == own.place)
                        .map(|pair| (own.group[pair.0], 0)),
                ]
            })?
        }
    };
    b.reshape(result, &shape)
}

/// Cuts each row of a matrix into so many rows, and fills the last of those with zeros.
fn in_parts(b: &mut Builder, x: Value, parts: usize) -> Result<Value> {
    let (rows, length) = (b.ty(x).shape[0], b.ty(x).shape[1]);
    let each = length.div_ceil(parts);
    let zeros = b.zeros(b.dtype(x), &[rows, each * parts - length])?;
    let filled = b.concatenate(&[x, zeros], 1)?;
    b.reshape(filled, &[rows * parts, each])
}

/// Undoes that, for a matrix of this size.
fn joined(b: &mut Builder, x: Value, rows: usize, length: usize) -> Result<Value> {
    let filled = b.reshape(x, &[rows, b.elements(x) / rows])?;
    b.part(filled, 1, 0..length)
}

impl<'g> Rings<'g> {
    fn new(groups: &'g [Vec<usize>], device: Device) -> Result<Self> {
        let size = groups.first().map_or(0, Vec::len);
        let mut chips = groups.concat();
        chips.sort_unstable();
        ensure!(
            size > 0
                && groups.iter().all(|group| group.len() == size)
                && chips.iter().copied().eq(0..chips.len()),
            "the groups {groups:?} should be equally large, and have each chip once"
        );
        // The ring goes up one side of a ladder, and down the other. C600 cards are in a ring already.
        let seat = |chip: usize| match chip % 2 {
            _ if device == Device::C600 => chip,
            0 => chip,
            _ => 2 * chips.len() - chip,
        };
        let order = |group: &Vec<usize>| {
            let mut places = Vec::from_iter(0..size);
            places.sort_by_key(|&place| seat(group[place]));
            places
        };
        Ok(Self {
            groups,
            orders: groups.iter().map(order).collect(),
            size,
        })
    }

    /// One step, from tiles to tiles, in which each chip gets the parts that `sources` names.
    fn link(
        &self,
        b: &mut Builder,
        x: Value,
        sources: impl Fn(&Member) -> Vec<Option<Source>>,
    ) -> Result<Value> {
        let mut by_chip = vec![Vec::new(); self.groups.len() * self.size];
        for (group, order) in self.groups.iter().zip(&self.orders) {
            for (seat, &place) in order.iter().enumerate() {
                by_chip[group[place]] = sources(&Member {
                    chip: group[place],
                    place,
                    group,
                    order,
                    seat,
                });
            }
        }
        let step = Step {
            op: Arc::new(program::Op::Link(Link::of_replicas(by_chip))),
            annotation: None,
        };
        let x = b.pure(Op::Placed, &[x])?;
        let arrived = b.push(Op::Step(step), &[x], Vec::new())?[0];
        b.pure(Op::Placed, &[arrived])
    }

    /// Each of the two rows goes to the next chip in its own direction.
    fn pass_on(&self, b: &mut Builder, halves: Value) -> Result<Value> {
        self.link(b, halves, |own| {
            (0..2)
                .map(|half| Some((own.group[own.behind(DIRECTIONS[half])], half)))
                .collect()
        })
    }

    /// From a row for each place to the one row of this chip's. A partial sum starts at the next chip, and goes round.
    fn reduce_scatter(&self, b: &mut Builder, parts: Value, op: ReduceOp) -> Result<Value> {
        let (length, halves) = (b.ty(parts).shape[1], in_parts(b, parts, 2)?);
        let in_turn = self.link(b, halves, |own| {
            let turns =
                (1..=self.size as isize).flat_map(|turn| (0..2).map(move |half| (turn, half)));
            turns
                .map(|(turn, half)| {
                    Some((own.chip, 2 * own.behind(turn * DIRECTIONS[half]) + half))
                })
                .collect()
        })?;
        let first = b.part(in_turn, 0, 0..2)?;
        let (ty, rest) = (b.ty(first).clone(), b.part(in_turn, 0, 2..2 * self.size)?);
        let rest = b.reshape(rest, &ty.stacked(self.size - 1).shape)?;

        b.open(RegionKind::Loop);
        let (partial, term) = (b.input(ty.clone()), b.input(ty.clone()));
        let arrived = self.pass_on(b, partial)?;
        let fold = match op {
            ReduceOp::And => BinaryOp::BitwiseAnd,
            ReduceOp::Or => BinaryOp::BitwiseOr,
            _ => Reducer::of(op).binary_op(),
        };
        let more = binary(b, fold, arrived, term)?;
        let body = b.close(vec![partial, term], vec![more]);
        let total = b.push(self.round(), &[first, rest], vec![body])?[0];
        joined(b, total, 1, length)
    }

    /// From one row to a row for each place.
    fn all_gather(&self, b: &mut Builder, own: Value) -> Result<Value> {
        let (length, halves) = (b.ty(own).shape[1], in_parts(b, own, 2)?);
        let ty = b.ty(halves).clone();
        b.open(RegionKind::Loop);
        let latest = b.input(ty.clone());
        let arrived = self.pass_on(b, latest)?;
        let body = b.close(vec![latest], vec![arrived, arrived]);
        let others = b.push(self.round(), &[halves], vec![body])?[1];

        let others = b.reshape(others, &[2 * (self.size - 1), ty.shape[1]])?;
        let in_turn = b.concatenate(&[halves, others], 0)?;
        let by_place = self.link(b, in_turn, |own| {
            let turn_of = |place, half: usize| {
                (0..self.size).find(|&turn| own.behind(turn as isize * DIRECTIONS[half]) == place)
            };
            (0..2 * self.size)
                .map(|row| Some((own.chip, 2 * turn_of(row / 2, row % 2)? + row % 2)))
                .collect()
        })?;
        joined(b, by_place, self.size, length)
    }

    fn round(&self) -> Op {
        Op::Repeat(Repeat {
            count: self.size as u64 - 1,
            carried: 1,
            ..Repeat::default()
        })
    }
}
