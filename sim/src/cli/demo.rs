//! Built-in programs that check their own answers.

use std::fs;
use std::path::{Path, PathBuf};

use quartile_sim::files::check_outputs;
use quartile_sim::fp8::{Encoder, Format};
use quartile_sim::half::f16;
use quartile_sim::ndarray::{Array2, ArrayD, Ix2};
use quartile_sim::{Error, Graph, Outputs, Result, Session, linalg, printable};

use crate::args::{Demo, DemoName};
use crate::model::{Overflow, Reports};
use crate::terminal::print;

/// Says how right a run's outputs are, or fails.
type Check = Box<dyn Fn(&Outputs) -> Result<String>>;

const SAVED: [&str; 2] = ["program.json", "inputs.npz"];

pub fn run(args: &Demo) -> Result<()> {
    let Some(folder) = args.save.as_ref().filter(|folder| !folder.exists()) else {
        return run_and_save(args);
    };
    // It is made first, as the reports may go in it too.
    fs::create_dir_all(folder).map_err(Error::io(folder))?;
    run_and_save(args).inspect_err(|_| drop(fs::remove_dir(folder)))
}

/// A template that is there already may have been edited since.
fn check_nothing_differs(graph: &Graph, folder: &Path) -> Result<()> {
    let is_there = |name: &&str| folder.join(name).exists();
    if !SAVED.iter().any(is_there) {
        return Ok(());
    }
    let fresh = tempfile::tempdir().map_err(Error::io(std::env::temp_dir()))?;
    graph.save(fresh.path())?;
    let read = |path: PathBuf| fs::read(&path).map_err(Error::io(path));
    for name in SAVED.into_iter().filter(is_there) {
        if read(folder.join(name))? != read(fresh.path().join(name))? {
            return Err(Error::Invalid(format!(
                "--save would replace {}, which differs; name another folder, or pass --overwrite",
                folder.join(name).display()
            )));
        }
    }
    Ok(())
}

fn run_and_save(args: &Demo) -> Result<()> {
    let saved = args
        .save
        .iter()
        .flat_map(|folder| SAVED.map(|name| folder.join(name)));
    let saved: Vec<_> = saved.collect();
    let mut outputs = args.model.outputs();
    outputs.extend(saved.iter().map(|path| ("--save", path.as_path())));
    check_outputs(&outputs, &[])?;

    let graph = Graph::new();
    let (name, (about, check)) = match args.name {
        DemoName::Linear => ("linear demo", linear(&graph)?),
        DemoName::Eigen => ("eigen demo", eigen(&graph)?),
    };
    if let Some(folder) = args
        .save
        .as_ref()
        .filter(|_| !args.model.overwrite.is_allowed)
    {
        check_nothing_differs(&graph, folder)?;
    }
    let session = Session::on(&graph, args.model.device)?;
    let reports = Reports::open(
        session.system(),
        name.into(),
        &args.model,
        Overflow::Briefly,
    )?;
    let outputs = session.run([])?;
    let verdict = check(&outputs)?;
    let next = match &args.save {
        Some(folder) => {
            graph.save(folder)?;
            let folder = printable(&folder.display().to_string());
            format!("Run it yourself: quartile run {folder}/program.json --inputs {folder}/inputs.npz")
        }
        None => {
            "Next: `--html demo.html` draws this run, and `--save DIR` writes the program for you to edit."
                .into()
        }
    };
    let report = reports.commit(session.plan().profile(&outputs)?, None)?;
    print(format!("{about}\n\n{report}\n{verdict}\n{next}\n"))
}

/// Values in [−1, 1) that look random, and are the same on every machine.
fn noise(shape: (usize, usize), seed: u64) -> Array2<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    Array2::from_shape_simple_fn(shape, || 2.0 * f64::from(random.f32()) - 1.0)
}

fn matrix(array: ArrayD<f32>) -> Result<Array2<f64>> {
    array
        .mapv(f64::from)
        .into_dimensionality::<Ix2>()
        .map_err(|error| Error::Invalid(error.to_string()))
}

fn relative_error(got: &Array2<f64>, expected: &Array2<f64>) -> f64 {
    ((got - expected).pow2().sum() / expected.pow2().sum()).sqrt()
}

fn within(tolerance: f64, error: f64) -> Result<f64> {
    if error <= tolerance {
        Ok(error)
    } else {
        Err(Error::Invalid(format!(
            "the demo's answer is wrong, by a relative error of {error:e}"
        )))
    }
}

fn linear(graph: &Graph) -> Result<(&'static str, Check)> {
    let x = noise((32, 256), 1).mapv(|value| f16::from_f32(value as f32));
    let weights = noise((2048, 256), 2).mapv(|value| (value / 16.0) as f32);
    let encoder =
        Encoder::new(Format::F143).with_auto_scale(weights.as_slice().unwrap_or_default());
    let decoder = encoder
        .decoder()
        .map_err(|error| Error::Invalid(error.to_string()))?;

    let batch = graph.variable("x", &x)?.put_sharded(0..32)?;
    let codes = graph.variable("weights", &weights)?.pow2scale_cast_to_fp8(
        graph.constant(encoder.scale().get())?,
        Format::F143,
        encoder.overflow(),
    )?;
    linalg::matmul_fp8(
        batch,
        codes,
        graph.constant(decoder.scale().get())?,
        0..1024,
    )?
    .store("y")?;

    let check = move |outputs: &Outputs| {
        let x = x.mapv(f64::from);
        let y = matrix(outputs.array("y")?)?;
        let error = within(
            1e-6,
            relative_error(
                &y,
                &x.dot(
                    &weights
                        .mapv(|weight| decoder.decode_f64(encoder.encode_f32(weight)))
                        .t(),
                ),
            ),
        )?;
        let loss = 100.0 * relative_error(&y, &x.dot(&weights.mapv(f64::from).t()));
        Ok(format!(
            "Correct: within {error:.1e} of the same sums on the host. Rounding the weights to fp8 cost {loss:.1}%."
        ))
    };
    let about = "A linear layer: 32 inputs of 256 features, times 2048 x 256 weights in fp8.\n\
        Each tile keeps a block of the weights, gets its inputs by exchange, and multiplies them.";
    Ok((about, Box::new(check)))
}

fn eigen(graph: &Graph) -> Result<(&'static str, Check)> {
    let half = noise((64, 64), 3);
    let symmetric = &half + &half.t();
    let [values, vectors] = linalg::eigh(graph.variable("x", &symmetric)?, 8, 0..64)?;
    values.reshape(&[1, 64])?.store("values")?;
    vectors.store("vectors")?;
    let check = move |outputs: &Outputs| {
        let values = matrix(outputs.array("values")?)?;
        let vectors = matrix(outputs.array("vectors")?)?;
        let error = within(
            1e-4,
            relative_error(&(&vectors * &values).dot(&vectors.t()), &symmetric),
        )?;
        Ok(format!(
            "Correct: the eigenvalues and vectors rebuild the matrix to within {error:.1e}."
        ))
    };
    let about = "The eigenvalues of a symmetric 64 x 64 matrix, by Jacobi's method.\n\
        Each tile rotates two columns, and then passes them on to its neighbours.";
    Ok((about, Box::new(check)))
}
