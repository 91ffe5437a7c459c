//! Ending cleanly when the process is told to.

/// Removes unfinished output on an interrupt, and turns a limit on file size into an ordinary write error.
pub fn watch() {
    #[cfg(unix)]
    {
        use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
        let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGXFSZ])
        else {
            return;
        };
        let wait = move || {
            if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
                crate::terminal::error("interrupted");
                quartile_sim::files::OutputFile::discard_all_and_exit(128 + signal);
            }
        };
        drop(std::thread::Builder::new().spawn(wait));
    }
}
