//! Ending cleanly when the process is told to.

/// Removes unfinished output on an interrupt, and turns a limit on file size into an ordinary write error.
#[cfg(unix)]
pub fn watch() {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    let hang_up = Some(SIGHUP).filter(|&signal| !is_ignored(signal));
    let watched = [SIGINT, SIGTERM, SIGXFSZ].into_iter().chain(hang_up);
    let Ok(mut signals) = signal_hook::iterator::Signals::new(watched) else {
        return;
    };
    let wait = move || {
        if let Some(signal) = signals.forever().find(|&signal| signal != SIGXFSZ) {
            crate::terminal::error("interrupted");
            // A shell stops its loop only for a command that dies of the signal.
            let die = || drop(signal_hook::low_level::emulate_default_handler(signal));
            quartile_sim::files::OutputFile::discard_all_and_end(die, 128 + signal);
        }
    };
    drop(std::thread::Builder::new().spawn(wait));
}

#[cfg(not(unix))]
pub fn watch() {}

/// As a hang-up is under `nohup`.
#[cfg(unix)]
#[allow(unsafe_code, reason = "signal-hook cannot ask this")]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only writes the old one into it.
    unsafe {
        let mut old: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut old) == 0
            && old.sa_sigaction == libc::SIG_IGN
    }
}
