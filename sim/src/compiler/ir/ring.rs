//! The collectives that go round a ring of chips, and which part goes where in each of their steps.
//!
//! Each place has a part, which is cut in two halves that go opposite ways. So every step uses only the links between
//! neighbours, in both directions. An all-reduce is a reduce-scatter and then an all-gather, as in Graphcore's library.

use crate::error::ensure;
use crate::program::{Link, Source};
use crate::vertex::builtin::map::Expression;
use crate::{Device, Result, TensorType};

/// The way that each half goes, in seats along the ring.
const DIRECTIONS: [isize; 2] = [1, -1];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ring {
    pub work: RingWork,
    pub groups: Groups,
}

/// An expression folds a partial result that has arrived, which is its first input, with this chip's own term.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum RingWork {
    AllReduce(Expression),
    ReduceScatter(Expression),
    AllGather,
}

/// The chips that meet, in groups of one size.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Groups {
    /// For each group, the chip at each place.
    chips: Vec<Vec<usize>>,
    /// For each group, the place at each seat of its ring.
    places: Vec<Vec<usize>>,
}

/// One chip, as a member of its group.
pub struct Member<'g> {
    pub chip: usize,
    pub place: usize,
    /// The chip at each place.
    pub group: &'g [usize],
    places: &'g [usize],
    seat: usize,
}

impl Ring {
    pub fn result_type(&self, x: &TensorType) -> TensorType {
        match self.work {
            RingWork::AllReduce(_) => x.clone(),
            RingWork::ReduceScatter(_) => x.row(),
            RingWork::AllGather => x.stacked(self.groups.size()),
        }
    }
}

impl Member<'_> {
    /// The place from which a half reaches this chip in so many steps.
    fn behind(&self, steps: usize, half: usize) -> usize {
        let seat = self.seat as isize - steps as isize * DIRECTIONS[half];
        self.places[seat.rem_euclid(self.places.len() as isize) as usize]
    }
}

impl Groups {
    pub fn new(groups: &[Vec<usize>], device: Device) -> Result<Self> {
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
        let places_by_seat = |group: &Vec<usize>| {
            let mut places = Vec::from_iter(0..size);
            places.sort_by_key(|&place| seat(group[place]));
            places
        };
        Ok(Self {
            chips: groups.into(),
            places: groups.iter().map(places_by_seat).collect(),
        })
    }

    /// The chips in each.
    pub fn size(&self) -> usize {
        self.chips[0].len()
    }

    /// The step in which each chip gets the parts that `sources` names.
    pub fn link(&self, sources: impl Fn(&Member) -> Vec<Option<Source>>) -> Link {
        let mut by_chip = vec![Vec::new(); self.chips.len() * self.size()];
        for (group, places) in self.chips.iter().zip(&self.places) {
            for (seat, &place) in places.iter().enumerate() {
                let chip = group[place];
                by_chip[chip] = sources(&Member {
                    chip,
                    place,
                    group,
                    places,
                    seat,
                });
            }
        }
        Link::of_replicas(by_chip)
    }

    /// Each of two halves goes to the next chip in its own direction.
    pub fn pass_on(&self) -> Link {
        self.link(|own| {
            let from_neighbour = |half| Some((own.group[own.behind(1, half)], half));
            vec![from_neighbour(0), from_neighbour(1)]
        })
    }

    /// Each chip puts the halves of all places in the order in which a reduce-scatter needs them. Its own are last.
    pub fn sort_by_turn(&self) -> Link {
        self.link(|own| {
            let of_turn =
                |turn| [0, 1].map(|half| Some((own.chip, 2 * own.behind(turn, half) + half)));
            (1..=self.size()).flat_map(of_turn).collect()
        })
    }

    /// Each chip puts the halves that came in each turn of an all-gather, its own first, in the order of their places.
    pub fn sort_by_place(&self) -> Link {
        self.link(|own| {
            let mut sources = vec![None; 2 * self.size()];
            for turn in 0..self.size() {
                for half in [0, 1] {
                    sources[2 * own.behind(turn, half) + half] = Some((own.chip, 2 * turn + half));
                }
            }
            sources
        })
    }
}
