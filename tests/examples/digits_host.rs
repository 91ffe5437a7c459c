//! The host's half of the firmware that reads digits.
//!
//! `train FILE` writes the network's weights in `float32`. `results FILE` prints what the firmware should, from those
//! weights after they have been cast to fp8 and back.

#[path = "../firmware/src/network.rs"]
mod network;

use std::error::Error;

use ndarray::{Array1, Array2, Axis, arr1};
use network::{DIGITS, HIDDEN, SEGMENTS, likeliest, reading};
use quartile_sim::HostTensor;
use quartile_sim::files::{ArrayFile, OutputFile, write_arrays};

/// Each sum is in order, as on the device.
fn product(matrix: &Array2<f32>, vector: &Array1<f32>) -> Array1<f32> {
    matrix.map_axis(Axis(1), |row| {
        row.iter()
            .zip(vector)
            .fold(0.0, |sum, (weight, x)| sum + weight * x)
    })
}

fn outer(column: &Array1<f32>, row: &Array1<f32>) -> Array2<f32> {
    &column.view().insert_axis(Axis(1)) * row
}

/// By stochastic gradient descent on the squared error.
fn trained() -> [Array2<f32>; 2] {
    const RATE: f32 = 0.05;
    let mut random = fastrand::Rng::with_seed(1);
    let [mut first, mut second] = [(HIDDEN, SEGMENTS), (DIGITS, HIDDEN)]
        .map(|shape| Array2::from_shape_fn(shape, |_| random.f32() - 0.5));
    let mut noise = 1;
    for digit in (0..DIGITS).cycle().take(3000) {
        let light = arr1(&reading(digit, &mut noise));
        let hidden = product(&first, &light).mapv(|sum| sum.max(0.0));
        let mut errors = product(&second, &hidden);
        errors[digit] -= 1.0;
        let hidden_errors =
            product(&second.t().to_owned(), &errors) * hidden.mapv(|value| f32::from(value > 0.0));
        second -= &(outer(&errors, &hidden) * RATE);
        first -= &(outer(&hidden_errors, &light) * RATE);
    }
    [first, second]
}

fn print_results(path: &str) -> Result<(), Box<dyn Error>> {
    let mut file = ArrayFile::open(path)?;
    let first = Array2::from_shape_vec((HIDDEN, SEGMENTS), file.read("first")?.to_vec()?)?;
    let second = Array2::from_shape_vec((DIGITS, HIDDEN), file.read("second")?.to_vec()?)?;
    let mut noise = 7;
    for digit in 0..DIGITS {
        let hidden = product(&first, &arr1(&reading(digit, &mut noise))).mapv(|sum| sum.max(0.0));
        let scores = product(&second, &hidden);
        let scores = std::array::from_fn(|index| scores[index]);
        assert_eq!(likeliest(&scores), digit, "the network misreads a digit");
        println!("digit: {digit} {:?}", scores.map(f32::to_bits));
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [command, path] if command == "train" => {
            let [first, second] = trained().map(HostTensor::new);
            let mut file = OutputFile::create(path)?;
            write_arrays(&mut file, [("first", &first?), ("second", &second?)])?;
            Ok(file.commit()?)
        }
        [command, path] if command == "results" => print_results(path),
        _ => Err("usage: digits_host train FILE | results FILE".into()),
    }
}
