//! Writing one file of the output, with a tensor to each thread where the file allows that.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use quartile_core::DataType;
use quartile_core::fp8::{BlockScale, Encoder, Format, Log2Scale};

use super::encode::{self, ByBlocks};
use super::grid::Grid;
use super::input::Reader;
use super::jobs::Job;
use super::loss::Loss;
use super::options::Target;
use super::outputs::{Outputs, Place};
use super::recode::{self, Recoding};
use super::scaling::Factors;
use super::values::{self, Bytes, CHUNK, Values};
use super::widen::{Input, Widening};
use super::{Cast, CastSummary, CastTensor, Scales, consent, markers};
use crate::OutputFile;
use crate::error::ensure;
use crate::writer::Writer;
use crate::{Error, Result};

pub(super) fn bytes_to_read(cast: &Cast) -> u64 {
    let passes = |job: &Job| {
        let looks_first = match (cast.target_of(job), job.from.map(Format::of)) {
            (Target::Searched(_), Some(_)) => true,
            (Target::Recoded(to), Some(Some(from))) => recode::has_choices(from, to),
            _ => false,
        };
        if looks_first { 2 } else { 1 }
    };
    cast.jobs
        .list
        .iter()
        .map(|job| cast.checkpoint.entry(job.source).bytes * passes(job))
        .sum()
}

/// Few enough that their bands together are within the limit on one.
fn threads(cast: &Cast, jobs: &[Job]) -> usize {
    const MOST: usize = 8;
    let band = |job: &Job| match cast.target_of(job) {
        Target::Blocks(blocks) if job.from.is_some() => {
            encode::largest_band(blocks, cast.checkpoint.entry(job.source))
        }
        _ => 0,
    };
    let room = crate::limits::CAST_BAND / jobs.iter().map(band).fold(1, usize::max);
    std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MOST)
        .min(room)
        .min(jobs.len())
}

pub(super) fn write(
    cast: &Cast,
    shard: usize,
    outputs: &Outputs,
    file: &OutputFile,
    summary: &mut CastSummary,
) -> Result<()> {
    let input = &cast.checkpoint.shards[shard];
    let jobs = cast.jobs.of_shard(shard);
    let notes = input.notes.as_ref().and_then(|_| {
        let converted = cast
            .jobs
            .list
            .iter()
            .filter(|job| job.reads_fp8())
            .map(|job| job.name.as_str());
        markers::without(
            &input.notes,
            &converted.collect(),
            cast.jobs.leaves_quantised,
        )
    });
    let writer = Writer::new(
        file,
        cast.container,
        &outputs.entries,
        &notes,
        cast.options.compress || input.is_compressed,
    )?;

    let next = AtomicUsize::new(0);
    let work = |writer| {
        let worker = Worker {
            cast,
            reader: cast.checkpoint.reader(),
            writer,
        };
        worker
            .run(jobs, &outputs.places, &next)
            .inspect_err(|_| next.store(jobs.len(), Relaxed))
    };
    let mut done = std::thread::scope(|scope| {
        let forks = (1..threads(cast, jobs)).map_while(|_| writer.fork());
        let helpers: Vec<_> = forks
            .map_while(|fork| {
                std::thread::Builder::new()
                    .spawn_scoped(scope, || work(fork))
                    .ok()
            })
            .collect();
        let own = work(writer);
        let theirs = helpers.into_iter().map(|helper| {
            helper
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        [own].into_iter().chain(theirs).collect::<Result<Vec<_>>>()
    })?
    .concat();
    done.sort_by_key(|&(index, _)| index);
    summary
        .tensors
        .extend(done.into_iter().map(|(_, tensor)| tensor));
    summary.bytes_before += input.size;
    summary.bytes_after += file.size()?;
    Ok(())
}

struct Worker<'a> {
    cast: &'a Cast<'a>,
    reader: Reader<'a>,
    writer: Writer<'a>,
}

/// What became of a tensor that was cast.
struct Outcome {
    loss: Loss,
    log2_scale: Log2Scale,
    /// What its codes are to be multiplied by.
    factors: Factors,
    block: Option<Vec<usize>>,
}

impl Outcome {
    fn at(log2_scale: Log2Scale, loss: Loss) -> Self {
        Self {
            loss,
            log2_scale,
            factors: Factors::Floats(vec![2_f64.powi(-log2_scale.get())]),
            block: None,
        }
    }
}

impl Worker<'_> {
    /// Takes jobs until none is left, and returns each with its index.
    fn run(
        mut self,
        jobs: &[Job],
        places: &[Place],
        next: &AtomicUsize,
    ) -> Result<Vec<(usize, CastTensor)>> {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(job) = jobs.get(index) else { break };
            done.push((index, self.job(job, &places[index])?));
        }
        self.writer.finish()?;
        Ok(done)
    }

    fn job(&mut self, job: &Job, place: &Place) -> Result<CastTensor> {
        let mut tensor =
            CastTensor::copied(&job.name, &self.cast.checkpoint.entry(job.source).shape);
        self.writer.begin(place.tensor)?;
        let Some(from) = job.from else {
            let mut bytes = Bytes::new(self.cast, job, &mut self.reader)?;
            while let Some(bytes) = bytes.next(CHUNK * size_of::<u64>())? {
                self.writer.write(bytes)?;
            }
            return Ok(tensor);
        };

        let outcome = self.convert(job, from)?;
        consent::check(self.cast, job, outcome.loss)?;
        if let Some((entry, dtype)) = place.scale {
            self.writer.begin(entry)?;
            self.write_factors(&outcome.factors, dtype)?;
        }
        if let Some((entry, block)) = &place.block {
            self.writer.begin(*entry)?;
            block
                .iter()
                .try_for_each(|&size| self.writer.write(&(size as i64).to_le_bytes()))?;
        }
        tensor.log2_scale = Some(outcome.log2_scale);
        tensor.block = outcome.block;
        tensor.signal_to_noise_db = outcome.loss.decibels();
        tensor.is_exact = outcome.loss.is_exact();
        tensor.counts = outcome.loss.counts;
        tensor.loss = outcome.loss;
        Ok(tensor)
    }

    fn convert(&mut self, job: &Job, from: DataType) -> Result<Outcome> {
        let cast = self.cast;
        match cast.target_of(job) {
            Target::Wide(scale) => self.widen(job, from, scale),
            Target::Fixed(encoder) => self.encode(job, from, encoder),
            Target::Searched(encoder) => {
                let scale =
                    encode::best_scale(encoder, Values::new(cast, job, from, &mut self.reader)?)?;
                self.encode(job, from, encoder.with_scale(scale))
            }
            Target::Blocks(blocks) => {
                let entry = cast.checkpoint.entry(job.source);
                let saturating = Format::of(cast.options.to)
                    .filter(|_| cast.options.chosen_scales() == Some(Scales::Mx));
                let by_blocks = ByBlocks {
                    cast: blocks,
                    saturating,
                    rounding: values::rounding(cast, job),
                };
                let values = Values::new(cast, job, from, &mut self.reader)?;
                let (loss, factors) = by_blocks.encode(entry, values, &mut self.writer)?;
                let block = Some(Grid::new(&entry.shape, &blocks.block()).block().into());
                Ok(Outcome {
                    loss,
                    log2_scale: Log2Scale::ZERO,
                    factors,
                    block,
                })
            }
            Target::Recoded(to) => self.recode(job, Format::of(from).unwrap_or(to), to),
        }
    }

    fn encode(&mut self, job: &Job, from: DataType, encoder: Encoder) -> Result<Outcome> {
        let values = Values::new(self.cast, job, from, &mut self.reader)?;
        let loss = encode::at_one_scale(
            encoder,
            values,
            values::rounding(self.cast, job),
            &mut self.writer,
        )?;
        Ok(Outcome::at(encoder.scale(), loss))
    }

    /// The scales of a tensor that has values.
    fn factors(&mut self, job: &Job) -> Result<Factors> {
        match job
            .scaling
            .as_ref()
            .filter(|_| self.cast.checkpoint.entry(job.source).elements() > 0)
        {
            Some(scaling) => scaling.read(self.cast.checkpoint, &mut self.reader),
            None => Ok(Factors::Floats(vec![1.0])),
        }
    }

    /// What `--log2-scale` multiplies by beyond a stored scale. Whoever encoded at s may well decode at -s, and
    /// then means the scale that is stored.
    fn further_factor(&mut self, job: &Job, scale: Log2Scale) -> Result<f64> {
        let asked = 2_f64.powi(scale.get());
        let Some(scaling) = job.scaling.as_ref().filter(|_| scale != Log2Scale::ZERO) else {
            return Ok(asked);
        };
        if scaling.grid.is_whole() {
            match self.factors(job)?.get(0) {
                1.0 => return Ok(asked),
                stored if stored == asked => return Ok(1.0),
                _ => {}
            }
        }
        Err(Error::invalid(format!(
            "`{}` has another scale stored, in `{}`, which decoding applies; leave out --log2-scale",
            job.name,
            self.cast.checkpoint.entry(scaling.tensor).name
        )))
    }

    fn widen(&mut self, job: &Job, from: DataType, scale: Log2Scale) -> Result<Outcome> {
        let cast = self.cast;
        let mut factor = self.further_factor(job, scale)?;
        let has_one_scale = job
            .scaling
            .as_ref()
            .is_none_or(|scaling| scaling.grid.is_whole());
        let input = match (Format::of(from), values::rounding(cast, job)) {
            (Some(format), None) if has_one_scale => {
                factor *= self.factors(job)?.get(0);
                Input::Codes(format, Bytes::new(cast, job, &mut self.reader)?)
            }
            (_, rounding) => Input::Values(
                Box::new(Values::new(cast, job, from, &mut self.reader)?),
                rounding,
            ),
        };
        let widening = Widening {
            to: cast.options.to,
            factor,
            overflow: cast.options.overflow,
        };
        Ok(Outcome::at(scale, widening.write(input, &mut self.writer)?))
    }

    fn recode(&mut self, job: &Job, from: Format, to: Format) -> Result<Outcome> {
        let cast = self.cast;
        let whole = Grid::whole(&cast.checkpoint.entry(job.source).shape);
        let grid = job.scaling.as_ref().map_or(&whole, |scaling| &scaling.grid);
        let mut recoding = Recoding::new(from, to, grid);
        if recode::has_choices(from, to) {
            recoding.choose_tables(Bytes::new(cast, job, &mut self.reader)?)?;
        }
        let mut factors = self.factors(job)?;
        ensure!(
            recoding.rescale(&mut factors).is_some(),
            "a scale of `{}` is too large to double, or too small to halve",
            job.name
        );
        let loss = recoding.write(Bytes::new(cast, job, &mut self.reader)?, &mut self.writer)?;
        let shift = if grid.is_whole() {
            recoding.shift(0)
        } else {
            0
        };
        Ok(Outcome {
            loss,
            log2_scale: Log2Scale::new(shift).unwrap_or_default(),
            factors,
            block: (!grid.is_whole()).then(|| grid.block().into()),
        })
    }

    fn write_factors(&mut self, factors: &Factors, dtype: DataType) -> Result<()> {
        let count = match factors {
            Factors::Exponents(bytes) if dtype == DataType::Uint8 => {
                return self.writer.write(bytes);
            }
            Factors::Exponents(bytes) => bytes.len(),
            Factors::Floats(floats) => floats.len(),
        };
        (0..count)
            .map(|index| factors.get(index))
            .try_for_each(|factor| match dtype {
                DataType::Float64 => self.writer.write(&factor.to_le_bytes()),
                DataType::Uint8 => self.writer.write(&[BlockScale::ONE.to_bits()]),
                _ => self.writer.write(&(factor as f32).to_le_bytes()),
            })
    }
}
