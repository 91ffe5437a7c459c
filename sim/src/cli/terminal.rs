//! Standard output, standard error and signals. Nothing here panics if a stream is closed.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use quartile_sim::{
    Conversion, DataType, Error, HostTensor, Outputs, Progress, Result, TensorType, printable,
};

/// A reader that has gone away, as `head` does, is no error.
pub fn print(text: impl Display) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.to_string().as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::io("standard output")(error)),
        _ => Ok(()),
    }
}

fn message(kind: &str, text: impl Display) {
    const LONGEST: usize = 2000;
    let text = text.to_string();
    // A huge name is cut from the middle, as the cause usually comes last.
    let (head, tail) = (
        &text[..text.floor_char_boundary(LONGEST / 2)],
        &text[text.ceil_char_boundary(text.len().saturating_sub(LONGEST / 2))..],
    );
    let text = if text.len() > LONGEST { format!("{head} [...] {tail}") } else { text.clone() };
    // There is nowhere left to report a failure to.
    let _ = writeln!(io::stderr(), "{kind}: {}", printable(&text));
}

pub fn warn(text: impl Display) {
    message("warning", text);
}

pub fn error(text: impl Display) {
    message("error", text);
}

/// A line for each output, with its first few elements.
pub fn outputs(outputs: &Outputs, file: Option<&Path>) -> String {
    const LISTED: usize = 12;
    let mut text = match file {
        Some(file) => format!("Outputs, written to {}\n", printable(&file.display().to_string())),
        None => "Outputs (pass --out FILE.npz to save them)\n".into(),
    };
    for (name, tensor) in outputs.iter().take(LISTED) {
        text += &format!(
            "  {}: {} = {}\n",
            printable(name),
            tensor.tensor_type(),
            preview(tensor).unwrap_or_default()
        );
    }
    if let more @ 1.. = outputs.iter().count().saturating_sub(LISTED) {
        text += &format!("  and {more} more\n");
    }
    text
}

fn preview(tensor: &HostTensor) -> Result<String> {
    const SHOWN: usize = 4;
    let elements = tensor.tensor_type().elements();
    let ty = TensorType::new(tensor.dtype(), &[elements.min(SHOWN)]);
    let head = HostTensor::from_bytes(ty.clone(), &tensor.bytes()[..ty.bytes()])?;
    let values =
        HostTensor::convert(head, Conversion::default().dtype(DataType::Float64))?.to_vec::<f64>()?;
    let is_float = tensor.dtype().numpy_name().starts_with("float");
    let words =
        values.iter().map(|&value| if is_float { format!("{:?}", value as f32) } else { value.to_string() });
    Ok(format!("[{}]", words.chain((elements > SHOWN).then(|| "...".into())).collect::<Vec<_>>().join(", ")))
}

/// Does a job, with a bar on a terminal once it has taken a noticeable time.
pub fn with_progress<T>(job: impl FnOnce(Progress) -> T) -> T {
    const STEPS: u64 = 1000;
    let progress = Progress::default();
    if !io::stderr().is_terminal() {
        return job(progress);
    }
    let (running, finished) = mpsc::channel::<()>();
    let watched = progress.clone();
    let draw = move || {
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(STEPS).with_style(style);
        while finished.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
            bar.set_position((watched.fraction() * STEPS as f64) as u64);
        }
        bar.finish_and_clear();
    };
    let drawer = std::thread::Builder::new().spawn(draw);
    let result = job(progress);
    drop(running);
    drop(drawer.map(|drawer| drawer.join()));
    result
}

/// Removes unfinished output on an interrupt, and turns a limit on file size into an ordinary write error.
pub fn clean_up_on_signals() {
    #[cfg(unix)]
    {
        use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
        let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGXFSZ]) else { return };
        let watch = move || {
            if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
                error("interrupted");
                quartile_sim::files::OutputFile::discard_all_and_exit(128 + signal);
            }
        };
        drop(std::thread::Builder::new().spawn(watch));
    }
}
