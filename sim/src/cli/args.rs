//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use quartile_sim::fp8::Overflow;
use quartile_sim::{Device, printable};

use crate::cast::Cast;
use crate::codelets::CodeletArgs;
use crate::compare::Compare;
use crate::overwrite::Overwrite;

/// Write, run and understand IPU tile programs without Graphcore's SDK.
#[derive(Parser)]
#[command(
    name = "quartile",
    version,
    after_help = "\
Example:
  quartile demo --save demo && quartile run demo/program.json --inputs demo/inputs.npz

Exit status: 0 done; 1 the program faults on the device, or grew past a limit; 2 bad usage, bad input or a failed write."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a program on a model of the chip
    #[command(
        after_help = "Example:\n  quartile run program.json --inputs inputs.npz --out results.npz"
    )]
    Run(Run),
    /// Say whether a program fits and where its cycles go, without running it
    #[command(
        after_help = "Example:\n  quartile check program.json --device bow --html report.html"
    )]
    Check(Check),
    /// Say what changed between two reports
    #[command(
        after_help = "Example:\n  quartile compare before.json after.json --max-growth cycles=5%"
    )]
    Compare(Compare),
    /// Cast a model's folder, or a .npy, .npz or .safetensors file, to or from fp8
    #[command(
        after_help = "Example:\n  quartile cast model.safetensors fp8.safetensors --to float8_143\n  quartile cast model model-fp8 --to float8_e4m3fn"
    )]
    Cast(Cast),
    /// Run a built-in program and check its answer
    #[command(after_help = "Example:\n  quartile demo eigen --save template")]
    Demo(Demo),
    /// List the vertices that programs can use
    #[command(after_help = "Example:\n  quartile vertices | grep -A1 Reduce")]
    Vertices,
    /// Print a script that completes this command in a shell
    #[command(after_help = "Example:\n  source <(quartile completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct Model {
    /// The chip: gc2, gc200, bow or c600
    #[arg(long, default_value_t, value_parser = device)]
    pub device: Device,
    /// Write memory, exchange and cycles as JSON
    #[arg(long, value_name = "FILE.json")]
    pub report: Option<PathBuf>,
    /// Write the same as one page with pictures
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write a timeline for Perfetto
    #[arg(long, value_name = "FILE.json")]
    pub trace: Option<PathBuf>,
    /// Check the plan's addresses, transfers and peak with code that is apart from the planner
    #[arg(long)]
    pub verify: bool,
    #[command(flatten)]
    pub overwrite: Overwrite,
}

#[derive(Args)]
pub struct Run {
    /// A program file, or one bare equation
    pub program: PathBuf,
    /// Take inputs from the arrays of the same names
    #[arg(long, value_name = "FILE.npz")]
    pub inputs: Option<PathBuf>,
    /// Take one input from a file, in preference to --inputs
    #[arg(long, value_name = "NAME=FILE.npy")]
    pub input: Vec<String>,
    /// Write the outputs
    #[arg(long, value_name = "FILE.npz")]
    pub out: Option<PathBuf>,
    /// Add a named value to the outputs; for one in a loop, that of the last pass
    #[arg(long, value_name = "NAME")]
    pub keep: Vec<String>,
    /// Stop at the first step that writes NaN or infinity
    #[arg(long)]
    pub stop_at_nan: bool,
    /// Fill outputs and scratch space with set bits and not zeros, to expose what no vertex wrote
    #[arg(long)]
    pub poison: bool,
    /// Stop at a while loop that would make more passes than this
    #[arg(long, value_name = "N")]
    pub max_passes: Option<u64>,
    /// What a finite result that is too large for float16 becomes
    #[arg(long, value_enum, value_name = "MODE", default_value_t = Mode::Saturate)]
    pub f16_overflow: Mode,
    /// How results are rounded to float16
    #[arg(long, value_enum, value_name = "MODE", default_value_t = Rounding::Nearest)]
    pub rounding: Rounding,
    /// The seed for stochastic rounding [default: 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Run the tiles on at most this many threads [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Use only the processor's baseline instructions; results are the same
    #[arg(long)]
    pub portable: bool,
    #[command(flatten)]
    pub codelets: CodeletArgs,
    #[command(flatten)]
    pub model: Model,
}

#[derive(Args)]
pub struct Check {
    /// A program file, or one bare equation
    pub program: PathBuf,
    #[command(flatten)]
    pub codelets: CodeletArgs,
    #[command(flatten)]
    pub model: Model,
}

#[derive(Args)]
pub struct Demo {
    /// Which program
    #[arg(value_enum, default_value_t = DemoName::Linear)]
    pub name: DemoName,
    /// Write its program.json and inputs.npz into a folder, as a template
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    #[command(flatten)]
    pub model: Model,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum DemoName {
    /// A linear layer with fp8 weights
    Linear,
    /// The eigenvalues of a symmetric matrix
    Eigen,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mode {
    Nan,
    Saturate,
}

impl From<Mode> for Overflow {
    fn from(mode: Mode) -> Self {
        if mode == Mode::Nan {
            Self::Nan
        } else {
            Self::Saturate
        }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Rounding {
    Nearest,
    Stochastic,
}

impl Rounding {
    /// `None` for rounding to nearest.
    pub fn seed(self, given: Option<u64>) -> quartile_sim::Result<Option<u64>> {
        match (self, given) {
            (Self::Stochastic, _) => Ok(given.or(Some(0))),
            (Self::Nearest, None) => Ok(None),
            (Self::Nearest, Some(_)) => Err(quartile_sim::Error::Invalid(
                "--seed is for --rounding stochastic".into(),
            )),
        }
    }
}

fn device(name: &str) -> Result<Device, String> {
    name.parse()
        .map_err(|error: quartile_sim::Error| printable(&error.to_string()))
}
