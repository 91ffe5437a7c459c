//! A progress bar on standard error.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use quartile_sim::Progress;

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
