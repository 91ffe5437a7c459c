//! `quartile::Repeat`, and the repetition that it shares with `quartile::BroadcastOp`.

use super::super::prelude::*;
use super::{for_any_type, vectors};

pub(in super::super) const FAMILIES: &[Family] = &[Family {
    name: "quartile::Repeat",
    about: || "Fills a block with a scalar, a row or a column".into(),
    bind,
}];

/// How a short vector covers a block. A row is repeated as a whole, and a column element by element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repeats {
    pub each: usize,
    pub whole: usize,
}

impl Repeats {
    pub const ONCE: Self = Self { each: 1, whole: 1 };

    pub fn length(self, short: usize) -> usize {
        short.saturating_mul(self.each).saturating_mul(self.whole)
    }

    pub fn bind(signature: &mut Signature) -> Checked<Self> {
        Ok(Self {
            each: signature.count("repeatEach")?,
            whole: signature.count("repeatWhole")?,
        })
    }

    /// `long` must have [the length](Self::length) that follows from that of `short`.
    pub fn fill<T: Copy>(self, long: &mut [T], short: &[T]) {
        if long.is_empty() {
            return;
        }
        for copy in long.chunks_exact_mut(short.len() * self.each) {
            if self.each == 1 {
                copy.copy_from_slice(short);
                continue;
            }
            for (run, &value) in copy.chunks_exact_mut(self.each).zip(short) {
                run.fill(value);
            }
        }
    }

    /// The busiest worker's slots for restarting its loop: a load, two pointers and a count for each run.
    pub fn restart_slots(self, short: usize) -> usize {
        let runs = if self.each == 1 {
            self.whole
        } else {
            self.whole.saturating_mul(short)
        };
        4 * per_worker(runs)
    }
}

fn bind(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype] = signature.template()?;
    let dtype = parse_type(dtype)?;
    let repeats = Repeats::bind(signature)?;
    signature.align(&["out"]);
    for_any_type!(dtype, T => {
        let short = signature.input::<T>("in", None)?;
        let long = signature.output::<T>("out", repeats.length(short.len()))?;
        let kernel = Kernel::new(move |fields| {
            repeats.fill(fields.write(long)?, fields.read(short)?);
            Ok(())
        });
        // A slot can load one vector and store another.
        let slots = 23 + repeats.restart_slots(short.len()) + per_worker(vectors(long.len(), dtype));
        Ok(kernel.writing_everything().with_cost(assumed(LAUNCH + SLOT * slots)))
    })
}
