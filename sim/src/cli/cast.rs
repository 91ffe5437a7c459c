//! `quartile cast`.

use std::path::PathBuf;

use clap::Args;
use quartile_base::suggestion::suggestion;
use quartile_sim::files::{CastLayout, FileCast, Scales};
use quartile_sim::fp8::Log2Scale;
use quartile_sim::{DataType, Result};

use crate::args::{Mode, Rounding};
use crate::overwrite::Overwrite;
use crate::progress::with_progress;
use crate::terminal::{print, warn};

#[derive(Args)]
pub struct Cast {
    /// The file, or the folder of a model, to read
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// The file to write, whose extension chooses its kind, or a new folder
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// float8_143, float8_152, float8_e4m3fn, float8_e5m2, float16, bfloat16, float32 or float64
    #[arg(long, value_name = "DTYPE", value_parser = float_type)]
    to: DataType,
    /// What the bytes are, where a NumPy file does not say: an fp8 type or bfloat16
    #[arg(long, value_name = "FORMAT", value_parser = float_type)]
    from: Option<DataType>,
    /// Cast only the tensors whose names match
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// Leave the tensors whose names match as they are
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Multiply by 2^N, for N from -32 to 31, whatever that loses
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = scale)]
    log2_scale: Option<Scale>,
    /// Choose a power of two for each tensor, row or block [default for fp8: tensor; row for transformers; none in a .npy]
    #[arg(
        long,
        value_name = "tensor|row|block=RxC|mx",
        conflicts_with = "log2_scale"
    )]
    scales: Option<Scales>,
    /// Whose convention to follow [default for fp8: compressed-tensors in a transformers folder]
    #[arg(long, value_name = "quartile|compressed-tensors")]
    layout: Option<CastLayout>,
    /// Fail unless float8_e4m3fn becomes float8_143, or float8_e5m2 float8_152, with no second rounding
    #[arg(long)]
    keep_codes: bool,
    /// What a value that is too large becomes [default: the cast fails]
    #[arg(long, value_enum, value_name = "MODE")]
    overflow: Option<Mode>,
    /// How values are rounded
    #[arg(long, value_enum, value_name = "MODE", default_value_t = Rounding::Nearest)]
    rounding: Rounding,
    /// The seed for stochastic rounding [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Compress a .npz even if the input is not compressed
    #[arg(long)]
    compress: bool,
    /// Write the summary as JSON, with every tensor
    #[arg(long, value_name = "FILE.json")]
    report: Option<PathBuf>,
    #[command(flatten)]
    overwrite: Overwrite,
}

impl Cast {
    fn options(&self) -> Result<FileCast> {
        let cast = FileCast::to(self.to)
            .compress(self.compress)
            .overwrite(self.overwrite.is_allowed)
            .keep_codes(self.keep_codes);
        let cast = self.report.iter().fold(cast, FileCast::report);
        let cast = self.layout.into_iter().fold(cast, FileCast::layout);
        let cast = self.from.into_iter().fold(cast, FileCast::from);
        let cast = self
            .overflow
            .map(Into::into)
            .into_iter()
            .fold(cast, FileCast::overflow);
        let cast = self.include.iter().fold(cast, FileCast::include);
        let cast = self.exclude.iter().fold(cast, FileCast::exclude);
        let cast = self.scales.into_iter().fold(cast, FileCast::scales);
        let cast = self
            .rounding
            .seed(self.seed)?
            .into_iter()
            .fold(cast, FileCast::stochastic_rounding);
        Ok(match self.log2_scale {
            Some(Scale::Auto) => cast.scales(Scales::Tensor),
            Some(Scale::Fixed(scale)) => cast.scale(scale),
            None => cast,
        })
    }
}

pub fn run(args: &Cast) -> Result<()> {
    let cast = args.options()?;
    let summary = with_progress(|progress| cast.progress(progress).run(&args.input, &args.output))?;
    summary.notices.iter().for_each(warn);
    print(summary)
}

#[derive(Clone, Copy)]
enum Scale {
    Auto,
    Fixed(Log2Scale),
}

fn scale(text: &str) -> Result<Scale, String> {
    if text == "auto" {
        return Ok(Scale::Auto);
    }
    let exponent = text
        .parse()
        .map_err(|_| "expected `auto`, or a whole number from -32 to 31")?;
    Log2Scale::new(exponent)
        .map(Scale::Fixed)
        .map_err(|error| error.to_string())
}

fn float_type(name: &str) -> Result<DataType, String> {
    let floats = || {
        DataType::ALL
            .iter()
            .map(|dtype| dtype.numpy_name())
            .filter(|name| name.contains("float"))
    };
    let name = match name {
        // ml_dtypes' and PyTorch's names for Graphcore's formats.
        "float8_e4m3fnuz" => "float8_143",
        "float8_e5m2fnuz" => "float8_152",
        name => name,
    };
    let known = name
        .parse()
        .ok()
        .filter(|_| floats().any(|float| float == name));
    known.ok_or_else(|| {
        format!(
            "expected one of {}{}",
            floats().collect::<Vec<_>>().join(", "),
            suggestion(name, floats())
        )
    })
}
