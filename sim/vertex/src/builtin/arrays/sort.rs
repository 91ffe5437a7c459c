//! `quartile::Sort` and `quartile::Merge`, on one tile's runs of records.
//!
//! A record is some 32-bit words, of which the first are its keys. A block is `[words, rows, length]`, and each row is
//! sorted on its own.

use std::cmp::Ordering;

use super::super::prelude::*;

pub(in super::super) const FAMILIES: &[Family] = &[
    Family {
        name: "quartile::Sort",
        about: || "The first `kept` records of each row, in the order of their keys".into(),
        bind: bind_sort,
    },
    Family {
        name: "quartile::Merge",
        about: || "The lower or the upper half of two sorted runs".into(),
        bind: bind_merge,
    },
];

/// How the bits of a key are ordered. With either, a word that has every bit set comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Unsigned,
    /// As JAX sorts `float32`: the two zeros are equal, and every NaN comes after infinity.
    Float,
}

/// What an instance of a merge keeps.
#[derive(Clone, Copy)]
pub enum Half {
    Lower,
    Upper,
    /// It has no partner, so its own run stays as it is.
    Own,
}

/// One tile's block.
#[derive(Clone, Debug)]
pub struct Records {
    pub keys: Vec<Key>,
    pub words: usize,
    pub rows: usize,
    pub length: usize,
}

impl Key {
    fn name(self) -> &'static str {
        c_name(if self == Self::Float {
            DataType::Float32
        } else {
            DataType::Uint32
        })
    }

    #[inline(always)]
    pub fn compare(self, a: u32, b: u32) -> Ordering {
        if self == Self::Unsigned {
            return a.cmp(&b);
        }
        let (a, b) = (f32::from_bits(a), f32::from_bits(b));
        a.partial_cmp(&b)
            .unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
    }
}

/// A record, as a block and its place among all the rows there.
type Record<'a> = (&'a [u32], usize);

impl Records {
    /// The type of a block with rows of this length.
    fn block(&self, length: usize) -> TensorType {
        TensorType::new(
            DataType::Uint32,
            &[self.words.saturating_mul(self.rows).saturating_mul(length)],
        )
    }

    fn equation(&self, family: &str) -> Checked<Equation> {
        let keys: Vec<_> = self.keys.iter().map(|key| key.name()).collect();
        Ok(
            Equation::new(format!("quartile::{family}<{}>", keys.join(",")))
                .label(&family.to_lowercase())
                .input("in", self.block(self.length))
                .int("words", attribute(self.words)?)
                .int("rows", attribute(self.rows)?)
                .int("length", attribute(self.length)?),
        )
    }

    pub fn sort_equation(&self, kept: usize) -> Checked<Equation> {
        let equation = self.equation("Sort")?.int("kept", attribute(kept)?);
        Ok(equation
            .output("out", self.block(kept))
            .scratch("runs", self.block(self.length)))
    }

    /// The operands are a tile's own runs, its partner's, and the number of the [`Half`] that it keeps.
    pub fn merge_equation(&self) -> Checked<Equation> {
        let equation = self
            .equation("Merge")?
            .input("other", self.block(self.length));
        Ok(equation
            .input("half", TensorType::new(DataType::Uint32, &[1]))
            .output("out", self.block(self.length)))
    }

    /// One pass that merges runs of this length, and gives so many records in each row. The slots to start, and for
    /// each record, are those of PopLibs' stable compare-and-swap; each further word takes a load and a store. Workers
    /// that share a merge first bisect it.
    fn pass_cycles(&self, run: usize, records: usize) -> usize {
        let each = 25 + 2 * self.words.saturating_sub(2);
        let merges = self.rows * records.div_ceil(2 * run);
        let bisecting = if merges < WORKERS {
            run.next_power_of_two().ilog2() as usize
        } else {
            0
        };
        SLOT * (75 + each * (per_worker(self.rows * records) + bisecting))
    }

    /// A merge sort, in which no run grows longer than `kept`.
    pub fn sort_cycles(&self, kept: usize) -> usize {
        let (mut cycles, mut run) = (LAUNCH, 1);
        while run < self.length {
            cycles += self.pass_cycles(
                run.min(kept),
                self.length.min(self.length.div_ceil(2 * run) * kept),
            );
            run *= 2;
        }
        cycles
    }

    pub fn merge_cycles(&self) -> usize {
        LAUNCH + self.pass_cycles(self.length, self.length)
    }

    fn bind(signature: &mut Signature) -> Checked<Self> {
        let names = signature
            .name()
            .split_once('<')
            .and_then(|(_, rest)| rest.strip_suffix('>'));
        let key = |name: &str| named(name.trim(), "", &[Key::Unsigned, Key::Float], Key::name);
        let keys = names
            .unwrap_or_default()
            .split(',')
            .map(key)
            .collect::<Checked<Vec<_>>>()?;
        let (words, rows, length) = (
            signature.count("words")?,
            signature.count("rows")?,
            signature.count("length")?,
        );
        require!(
            keys.len() <= words,
            "a record of {words} words cannot have {} keys",
            keys.len()
        );
        require!(rows > 0 && length > 0, "the block is empty");
        Ok(Self {
            keys,
            words,
            rows,
            length,
        })
    }

    #[inline(always)]
    fn compare(&self, (a, in_a): Record, (b, in_b): Record) -> Ordering {
        let plane = self.rows * self.length;
        let mut orders = self
            .keys
            .iter()
            .enumerate()
            .map(|(word, key)| key.compare(a[word * plane + in_a], b[word * plane + in_b]));
        orders
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    }

    #[inline(always)]
    fn copy(&self, (block, place): Record, out: &mut [u32], to: usize) {
        let (plane, out_plane) = (self.rows * self.length, out.len() / self.words);
        for word in 0..self.words {
            out[word * out_plane + to] = block[word * plane + place];
        }
    }
}

fn bind_sort(signature: &mut Signature) -> Checked<Kernel> {
    let records = Records::bind(signature)?;
    let Records { rows, length, .. } = records;
    let kept = signature.count("kept")?;
    require!(
        (1..=length).contains(&kept),
        "attribute `kept` is {kept}, not from 1 to {length}"
    );
    let block = signature.input::<u32>("in", records.block(length).elements())?;
    let runs = signature.scratch::<u32>("runs", block.len())?;
    let out = signature.output::<u32>("out", records.block(kept).elements())?;
    let cycles = records.sort_cycles(kept);
    let kernel = Kernel::new(move |fields| {
        let (block, out) = (fields.read(block)?, fields.write(out)?);
        let order = &mut fields.write(runs)?[..length];
        for row in 0..rows {
            order
                .iter_mut()
                .zip(0..)
                .for_each(|(place, number)| *place = number);
            let record = |place: u32| (block, row * length + place as usize);
            // Ties go by their places, as a stable sort would allocate.
            order.sort_unstable_by(|&a, &b| records.compare(record(a), record(b)).then(a.cmp(&b)));
            for (rank, &place) in order[..kept].iter().enumerate() {
                records.copy(record(place), out, row * kept + rank);
            }
        }
        Ok(())
    });
    Ok(kernel.writing_everything().with_cost(assumed(cycles)))
}

fn bind_merge(signature: &mut Signature) -> Checked<Kernel> {
    let records = Records::bind(signature)?;
    let Records { rows, length, .. } = records;
    let own = signature.input::<u32>("in", records.block(length).elements())?;
    let other = signature.input::<u32>("other", own.len())?;
    let half = signature.input::<u32>("half", 1)?;
    let out = signature.output::<u32>("out", own.len())?;
    let cycles = records.merge_cycles();
    let kernel = Kernel::new(move |fields| {
        let (runs, out) = ([fields.read(own)?, fields.read(other)?], fields.write(out)?);
        let half = fields.read(half)?[0];
        if half >= Half::Own as u32 {
            out.copy_from_slice(runs[0]);
            return Ok(());
        }
        // The upper half is merged from the far ends.
        let is_upper = half == Half::Upper as u32;
        let comes_first = if is_upper {
            Ordering::Greater
        } else {
            Ordering::Less
        };
        for row in 0..rows {
            let place =
                |taken: usize| row * length + if is_upper { length - 1 - taken } else { taken };
            let mut taken = [0, 0];
            for rank in 0..length {
                let next = [0, 1].map(|side| (runs[side], place(taken[side])));
                let side = usize::from(records.compare(next[1], next[0]) == comes_first);
                records.copy(next[side], out, place(rank));
                taken[side] += 1;
            }
        }
        Ok(())
    });
    Ok(kernel.writing_everything().with_cost(assumed(cycles)))
}
