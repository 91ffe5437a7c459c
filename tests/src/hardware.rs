//! Experiments that have been timed on real chips, rebuilt as programs.
//!
//! The Mk2 counts come from the notebooks and tests of graphcore-research/tessellate-ipu. The GC2 ones are from
//! Jia, Tillman, Maggioni and Scarpazza, arXiv 1912.03413, as quoted by a third party.

use ndarray::{Array, Array2};
use quartile_sim::half::f16;
use quartile_sim::vertex::UnaryOp;
use quartile_sim::{DataType, Device, Graph, Result, Session, Tensor};

/// What the hardware gave.
#[derive(Clone, Copy, Debug)]
pub enum Measured {
    /// A count, and the relative error that the model is allowed.
    Count(f64, f64),
    /// A bound that the hardware stayed under. The model should be within a tenth of it.
    AtMost(f64),
}

/// One experiment.
#[derive(Debug)]
pub struct Row {
    /// Its name.
    pub name: String,
    /// The hardware's figure.
    pub measured: Measured,
    /// The model's.
    pub predicted: f64,
}

impl Row {
    /// Whether the model is close enough.
    pub fn holds(&self) -> bool {
        match self.measured {
            Measured::Count(count, tolerance) => (self.predicted / count - 1.0).abs() <= tolerance,
            Measured::AtMost(bound) => (0.9 * bound..=bound).contains(&self.predicted),
        }
    }
}

/// Runs on a Bow, and gives the most cycles on any tile between two reads of the counter.
fn between(graph: &Graph, start: Tensor, end: Tensor) -> Result<f64> {
    start.store("start")?;
    end.store("end")?;
    let outputs = Session::on(graph, Device::Bow)?.run([])?;
    Ok(
        (outputs.array::<u32>("end")? - outputs.array::<u32>("start")?)
            .into_iter()
            .max()
            .unwrap_or(0)
            .into(),
    )
}

/// Times `work` on vectors of ones with these lengths. The first goes through the counter.
fn timed(
    tiles: usize,
    lengths: &[usize],
    work: impl for<'g> Fn(&[Tensor<'g>]) -> Result<Tensor<'g>>,
) -> Result<f64> {
    let graph = Graph::new();
    // A Jacobi column starts with its index, so these start with zero.
    let vector = |(index, &length)| {
        graph
            .variable(
                &format!("x{index}"),
                Array2::from_shape_fn((tiles, length), |(_, i)| i.min(1) as f32),
            )?
            .put_sharded(0..tiles)
    };
    let mut operands = lengths
        .iter()
        .enumerate()
        .map(vector)
        .collect::<Result<Vec<_>>>()?;
    let start;
    [operands[0], start] = operands[0].cycle_count()?;
    between(&graph, start, work(&operands)?.cycle_count()?[1])
}

fn matrix_unit(rows: usize) -> Result<f64> {
    let graph = Graph::new();
    let matrix = |name, rows| {
        graph
            .variable(name, Array::from_elem((rows, 16), f16::ONE))?
            .put_replicated(0..2)
    };
    let (weights, [x, start]) = (matrix("weights", 16)?, matrix("x", rows)?.cycle_count()?);
    Ok(between(
        &graph,
        start,
        x.matrix_unit_product(weights, DataType::Float16)?
            .cycle_count()?[1],
    )? - 45.0)
}

/// A loop of 32 square roots on tile 2, timed from tile 0, against 32 single calls.
fn loop_ratio() -> Result<f64> {
    let graph = Graph::new();
    let (x, watch) = (
        graph
            .variable("x", Array2::<f32>::ones((1, 1024)))?
            .put_sharded([2])?,
        graph.variable("watch", [0.0])?.put_sharded([0])?,
    );
    let [watch, start] = watch.cycle_count()?;
    let [x, watch] = graph.barrier([x, watch])?;
    let [x] = graph.repeat(32, [x], |[x]| Ok([x.unary_in_place(UnaryOp::Sqrt)?]))?;
    let [_, watch] = graph.barrier([x, watch])?;
    Ok(between(&graph, start, watch.cycle_count()?[1])?
        / (32.0 * timed(1, &[1024], |x| x[0].unary_in_place(UnaryOp::Sqrt))?))
}

/// The cycles of one exchange on a GC2, starting from `words` words on each of `tiles` tiles.
fn exchange(
    tiles: usize,
    words: usize,
    movement: impl Fn(Tensor) -> Result<Tensor>,
) -> Result<f64> {
    let graph = Graph::new();
    movement(
        graph
            .variable("x", Array2::<u32>::zeros((tiles, words)))?
            .put_sharded(0..tiles)?,
    )?
    .store("y")?;
    Ok(Session::on(&graph, Device::Gc2)?.report().cycles.exchange as f64)
}

/// Every experiment, with the model's prediction.
pub fn rows() -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let mut row = |name: &str, measured, predicted| {
        rows.push(Row {
            name: name.into(),
            measured,
            predicted,
        })
    };
    let (close, rough, bound) = (
        |count| Measured::Count(count, 0.03),
        |count| Measured::Count(count, 0.15),
        Measured::AtMost,
    );

    row(
        "counter-overhead",
        close(45.0),
        timed(1, &[1], |x| Ok(x[0]))?,
    );
    row(
        "add-f32-10",
        close(330.0),
        timed(3, &[10, 10], |x| x[0].add(x[1]))?,
    );
    for (suffix, tiles) in [("", 4), ("-t16", 16), ("-t128", 128), ("-t1024", 1024)] {
        row(
            &format!("add-f32-1024{suffix}"),
            close(1860.0),
            timed(tiles, &[1024, 1024], |x| x[0].add(x[1]))?,
        );
    }
    for (length, count) in [(64, 375.0), (256, 665.0)] {
        row(
            &format!("scaledadd-{length}"),
            close(count),
            timed(1, &[length, length, 1], |x| x[0].scaled_add(x[1], x[2]))?,
        );
    }
    for (length, count) in [
        (16, 402.0),
        (48, 524.0),
        (256, 1352.0),
        (1024, 4424.0),
        (2048, 8525.34),
    ] {
        row(
            &format!("amp-f16-{length:04}"),
            close(count),
            matrix_unit(length)?,
        );
    }
    row(
        "rotation2d-512",
        close(1436.0),
        timed(1, &[2, 512, 512], |x| Ok(x[0].rotate(x[1], x[2])?[0]))?,
    );
    row(
        "qr-row-update-256",
        close(683.0),
        timed(1, &[256, 256, 1], |x| {
            x[0].qr_row_update(x[1], [x[2]; 2], 0)
        })?,
    );

    row(
        "qr-correction-128",
        bound(950.0),
        timed(1, &[128], |x| Ok(x[0].qr_correction_vector(x[0], 16)?[0]))?,
    );
    row(
        "dot1d-512",
        bound(800.0),
        timed(1, &[512, 512], |x| x[0].dot_partials(x[1]))?,
    );
    let schur = timed(1, &[128, 128], |x| {
        x[0].graph()
            .constant_replicated([3_u32, 64], [0])?
            .jacobi_schur(x[0], x[1])
    });
    row("jacobi-schur2-128", bound(310.0), schur?);
    row(
        "jacobi-first-step-256",
        bound(1550.0),
        timed(1, &[258, 258], |x| Ok(x[0].jacobi_first_step(x[1])?[2]))?,
    );
    row(
        "jacobi-eigvec-512",
        bound(1550.0),
        timed(1, &[2, 514, 514], |x| {
            Ok(x[0].jacobi_eigenvectors([x[1], x[2]])?[0])
        })?,
    );
    row(
        "memcpy-f32-512",
        bound(5000.0),
        timed(1, &[512], |x| x[0].copy())?,
    );
    row("sqrt-loop-ratio", bound(1.0526), loop_ratio()?);

    row(
        "mk1-p2p-idle",
        rough(213.0),
        exchange(1, 1, |x| x.put_sharded([1]))?,
    );
    row(
        "mk1-p2p-loaded",
        rough(264.0),
        exchange(1216, 1, |x| x.put_sharded((1..1216).chain([0])))?,
    );
    row(
        "mk1-bcast-1216",
        rough(310.0),
        exchange(1, 1, |x| x.put_replicated(0..1216))?,
    );
    row(
        "mk1-gather-1216",
        rough(1336.0),
        exchange(1216, 1, |x| x.put_replicated([0]))?,
    );
    for (tiles, count) in [(2, 210.0), (608, 883.0)] {
        row(
            &format!("mk1-alltoall-{tiles}"),
            rough(count),
            exchange(tiles, tiles, |x| {
                x.transpose(&[1, 0])?.put_sharded(0..tiles)
            })?,
        );
    }
    Ok(rows)
}
