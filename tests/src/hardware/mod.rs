//! Experiments that have been timed on real chips, rebuilt as programs.
//!
//! The Mk2 counts come from the notebooks, documents and tests of graphcore-research/tessellate-ipu, and the C600's
//! from the documents of osmarks/ipu-stack. The GC2 ones are from Jia, Tillman, Maggioni and Scarpazza,
//! arXiv 1912.03413, as quoted by a third party.

mod orders;
mod programs;
mod table;

use quartile_sim::fp8::{Format, Overflow};
use quartile_sim::{DataType, Device, Result};

use self::orders::{BUSIEST_WORDS, MESSAGES_OF_EACH_TILE};
use self::programs::{
    exchange, loop_ratio, matrix_unit, on_one_tile, span_of_add, timed, whole_chip_phase,
    whole_product, whole_qr,
};
pub use self::table::tables;

/// What a count has had to do with the model's constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It is one of several that a constant was fitted to.
    Fitted,
    /// A constant was taken from this row alone.
    Calibrated,
    /// No constant comes from it, so it tests the model.
    Unfitted,
    /// It is no count, but a bound that the hardware stayed under. No constant comes from it.
    Bound,
}

/// One experiment.
#[derive(Debug)]
pub struct Row {
    /// Its name.
    pub name: String,
    /// What the model owes to it.
    pub kind: Kind,
    /// The hardware's figure.
    pub measured: f64,
    /// The model's.
    pub predicted: f64,
}

impl Row {
    /// The model's relative error.
    pub fn error(&self) -> f64 {
        self.predicted / self.measured - 1.0
    }
}

/// The published counts that cannot be rebuilt: how their names start, and why not.
pub const NOT_REBUILT: &[(&[&str], &str)] = &[
    (
        &["mk1-p2p-column", "mk1-p2p-worst"],
        "They leave out the sync, and depend on where a tile is on the die",
    ),
    (&["mk1-link", "mk1-bcast-16ipu"], "They cross between chips"),
    (
        &["mk1-host", "host-"],
        "They time the host link, whose two rates are taken from them",
    ),
    (
        &["mk1-load-latency", "mk1-read-bw"],
        "They time single instructions",
    ),
    (
        &[
            "mk1-stream",
            "matvec",
            "pi-",
            "c600-tile-gemm",
            "c600-cast2d",
        ],
        "They run vertices that are not built in",
    ),
    (
        &["rotation2d-512-old", "jacobi-bow"],
        "Their vertices have since been rewritten",
    ),
    (
        &["mk1-reduce", "c600-conv"],
        "They time parts of plans that Poplar chose",
    ),
];

/// Collects rows of one kind.
struct Rows {
    kind: Kind,
    rows: Vec<Row>,
}

impl Rows {
    fn add(
        &mut self,
        name: impl Into<String>,
        measured: u32,
        predicted: Result<f64>,
    ) -> Result<()> {
        self.add_real(name, measured.into(), predicted)
    }

    fn add_real(
        &mut self,
        name: impl Into<String>,
        measured: f64,
        predicted: Result<f64>,
    ) -> Result<()> {
        self.rows.push(Row {
            name: name.into(),
            kind: self.kind,
            measured,
            predicted: predicted?,
        });
        Ok(())
    }
}

/// Every experiment, with the model's prediction.
pub fn rows() -> Result<Vec<Row>> {
    let mut rows = Rows {
        kind: Kind::Fitted,
        rows: Vec::new(),
    };
    fitted_vertices(&mut rows)?;
    fitted_exchanges(&mut rows)?;
    rows.kind = Kind::Calibrated;
    calibrated(&mut rows)?;
    rows.kind = Kind::Unfitted;
    unfitted(&mut rows)?;
    unfitted_on_c600(&mut rows)?;
    whole_products(&mut rows)?;
    rows.kind = Kind::Bound;
    bounds(&mut rows)?;
    Ok(rows.rows)
}

fn fitted_vertices(rows: &mut Rows) -> Result<()> {
    rows.add("add-f32-10", 330, timed(3, &[10, 10], |x| x[0].add(x[1])))?;
    for (suffix, tiles) in [("", 4), ("-t16", 16), ("-t128", 128), ("-t1024", 1024)] {
        rows.add(
            format!("add-f32-1024{suffix}"),
            1860,
            timed(tiles, &[1024, 1024], |x| x[0].add(x[1])),
        )?;
    }
    for (length, count) in [(64, 375), (256, 665)] {
        let predicted = timed(1, &[length, length, 1], |x| x[0].scaled_add(x[1], x[2]));
        rows.add(format!("scaledadd-{length}"), count, predicted)?;
    }
    for (length, count) in [
        (16, 402.0),
        (48, 524.0),
        (256, 1352.0),
        (1024, 4424.0),
        (2048, 8525.34),
    ] {
        rows.add_real(format!("amp-f16-{length:04}"), count, matrix_unit(length))?;
    }
    for (length, count) in [(592, 548), (2144, 932)] {
        let predicted = on_one_tile(Device::C600, DataType::Float16, length, |x| {
            x.pow2scale_cast_to_fp8(x.graph().constant(0)?, Format::F143, Overflow::Saturate)
        });
        rows.add(format!("c600-cast-f16-f8-{length}"), count, predicted)?;
    }
    Ok(())
}

fn fitted_exchanges(rows: &mut Rows) -> Result<()> {
    rows.add("mk1-p2p-idle", 213, exchange(1, 1, |x| x.put_sharded([1])))?;
    rows.add(
        "mk1-p2p-loaded",
        264,
        exchange(1216, 1, |x| x.put_sharded((1..1216).chain([0]))),
    )?;
    rows.add(
        "mk1-bcast-1216",
        310,
        exchange(1, 1, |x| x.put_replicated(0..1216)),
    )?;
    rows.add(
        "mk1-gather-1216",
        1336,
        exchange(1216, 1, |x| x.put_replicated([0])),
    )?;
    for (tiles, count) in [(2, 210), (608, 883)] {
        let predicted = exchange(tiles, tiles, |x| {
            x.transpose(&[1, 0])?.put_sharded(0..tiles)
        });
        rows.add(format!("mk1-alltoall-{tiles}"), count, predicted)?;
    }
    Ok(())
}

fn local_copy(device: Device, words: usize) -> Result<f64> {
    on_one_tile(device, DataType::Uint32, words, |x| x.put_sharded([0]))
}

fn calibrated(rows: &mut Rows) -> Result<()> {
    rows.add("counter-overhead", 45, timed(1, &[1], |x| Ok(x[0])))?;
    rows.add(
        "rotation2d-512",
        1436,
        timed(1, &[2, 512, 512], |x| Ok(x[0].rotate(x[1], x[2])?[0])),
    )?;
    rows.add(
        "qr-row-update-256",
        683,
        timed(1, &[256, 256, 1], |x| {
            x[0].qr_row_update(x[1], [x[2]; 2], 0)
        }),
    )?;
    rows.add("mk1-self-copy", 19, local_copy(Device::Gc2, 1))?;
    rows.add("c600-copy-8k", 1308, local_copy(Device::C600, 2048))
}

fn unfitted(rows: &mut Rows) -> Result<()> {
    for (size, count) in [
        (32, 49_000),
        (64, 189_000),
        (128, 372_000),
        (512, 1_690_000),
    ] {
        rows.add(format!("qr-bow-{size}"), count, whole_qr(size))?;
    }
    rows.add("add-f32-5-span", 355, span_of_add(3, 5))?;
    for (tiles, count) in [(4, 1858), (16, 1864), (128, 1883), (1024, 1938)] {
        rows.add(
            format!("add-f32-1024-span-t{tiles}"),
            count,
            span_of_add(tiles, 1024),
        )?;
    }
    rows.add(
        "mk1-bcast-16",
        150,
        exchange(1, 1, |x| x.put_replicated(1..17)),
    )
}

fn unfitted_on_c600(rows: &mut Rows) -> Result<()> {
    let on_halves = |length, work: fn(quartile_sim::Tensor) -> Result<quartile_sim::Tensor>| {
        on_one_tile(Device::C600, DataType::Float16, length, work)
    };
    let fixed_part_of_a_copy =
        2.0 * local_copy(Device::C600, 2048)? - local_copy(Device::C600, 4096)?;
    rows.add("c600-copy-call", 288, Ok(fixed_part_of_a_copy))?;
    rows.add(
        "c600-fill-f16",
        13_482,
        on_halves(50_048, |x| x.graph().fill(x.row_type(), 0, [0])),
    )?;
    for (length, count) in [(576, 1068), (1728, 2220)] {
        rows.add(
            format!("c600-add-f16-{length}"),
            count,
            on_halves(length, |x| x.add(x)),
        )?;
    }
    // The words of the busiest tile are known for the first four. For the others, the length of the schedule stands in.
    let phases = [
        ("bandwidth", 12_960, 14_634),
        ("attn6", BUSIEST_WORDS, 33_780),
        ("attn7", BUSIEST_WORDS, 37_224),
        ("attn8", BUSIEST_WORDS, 37_614),
        ("vit3", 17_939, 18_168),
        ("vit8", 19_126, 19_374),
        ("vit13", 7573, 7848),
        ("vit21", 17_799, 18_066),
        ("vit23", 36_105, 36_378),
    ];
    for (name, words, count) in phases {
        let messages = if name.starts_with("attn") {
            MESSAGES_OF_EACH_TILE
        } else {
            1
        };
        rows.add(
            format!("c600-phase-{name}"),
            count,
            whole_chip_phase(words, messages),
        )?;
    }
    Ok(())
}

/// Poplar's products of `[size, size]` by `[size, columns]`, against those of `array`.
fn whole_products(rows: &mut Rows) -> Result<()> {
    use DataType::{Float16, Float32};
    let timed = [
        (Float32, 4096, 512, 606_000),
        (Float16, 4096, 1024, 321_500),
    ];
    let plotted = [
        (Float16, 1024, 64, 5410),
        (Float16, 1024, 256, 11_100),
        (Float16, 1024, 1024, 32_900),
        (Float16, 1024, 2048, 51_600),
        (Float16, 1024, 4096, 87_900),
        (Float16, 4096, 64, 30_300),
        (Float16, 4096, 256, 90_300),
        (Float16, 8192, 64, 101_000),
        (Float16, 8192, 256, 283_000),
        (Float32, 1024, 64, 11_700),
        (Float32, 1024, 256, 29_000),
        (Float32, 1024, 1024, 91_100),
        (Float32, 1024, 2048, 159_000),
        (Float32, 1024, 4096, 286_000),
        (Float32, 4096, 64, 96_100),
        (Float32, 4096, 256, 302_000),
        (Float32, 4096, 1024, 1_140_000),
        (Float32, 4096, 4096, 4_340_000),
        (Float32, 8192, 64, 327_000),
        (Float32, 8192, 256, 1_140_000),
        (Float32, 8192, 1024, 4_700_000),
    ];
    for (stem, counts) in [("matmul", &timed[..]), ("matmul-plot", &plotted)] {
        for &(dtype, size, columns, count) in counts {
            let bits = if dtype == Float16 { 16 } else { 32 };
            let name = format!("{stem}-f{bits}-{size}x{size}x{columns}");
            rows.add(name, count, whole_product(dtype, size, columns))?;
        }
    }
    Ok(())
}

fn bounds(rows: &mut Rows) -> Result<()> {
    rows.add("counter-overhead-bound", 150, timed(3, &[1], |x| Ok(x[0])))?;
    rows.add(
        "qr-correction-128",
        950,
        timed(1, &[128], |x| Ok(x[0].qr_correction_vector(x[0], 16)?[0])),
    )?;
    rows.add(
        "dot1d-512",
        800,
        timed(1, &[512, 512], |x| x[0].dot_partials(x[1])),
    )?;
    let schur = timed(1, &[128, 128], |x| {
        x[0].graph()
            .constant_replicated([3_u32, 64], [0])?
            .jacobi_schur(x[0], x[1])
    });
    rows.add("jacobi-schur2-128", 310, schur)?;
    rows.add(
        "jacobi-first-step-256",
        1550,
        timed(1, &[258, 258], |x| Ok(x[0].jacobi_first_step(x[1])?[2])),
    )?;
    rows.add(
        "jacobi-eigvec-512",
        1550,
        timed(1, &[2, 514, 514], |x| {
            Ok(x[0].jacobi_eigenvectors([x[1], x[2]])?[0])
        }),
    )?;
    rows.add("memcpy-f32-512", 5000, timed(1, &[512], |x| x[0].copy()))?;
    rows.add_real("sqrt-loop-ratio", 1.0526, loop_ratio())
}
