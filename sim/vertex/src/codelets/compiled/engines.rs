//! The two engines that run compiled code, and the thread that keeps their time.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use wasmtime::{Config, Engine, WasmBacktraceDetails};

use crate::codelets::Checks;

/// How often running code looks at the clock and at the flags that stop a run.
pub(super) const TICK: Duration = Duration::from_millis(20);

static WITH_ONE_NAN: LazyLock<Result<Engine, String>> = LazyLock::new(|| new(true));
static WITH_THE_HOSTS_NANS: LazyLock<Result<Engine, String>> = LazyLock::new(|| new(false));

fn new(has_one_nan: bool) -> Result<Engine, String> {
    let mut config = Config::new();
    config
        .epoch_interruption(true)
        .cranelift_nan_canonicalization(has_one_nan);
    config.wasm_backtrace_details(WasmBacktraceDetails::Enable);
    config.memory_may_move(false);
    // A handler that the host program installs later, as Python's faulthandler does, would get the signal first.
    config.signals_based_traps(false);
    Engine::new(&config).map_err(|error| error.to_string())
}

pub(super) fn for_checks(checks: Checks) -> Result<&'static Engine, &'static String> {
    match checks {
        Checks::Fast => WITH_THE_HOSTS_NANS.as_ref(),
        _ => WITH_ONE_NAN.as_ref(),
    }
}

/// Starts the thread that ticks, unless this process has it. A forked child has none of its parent's threads.
pub(super) fn keep_time() -> std::io::Result<()> {
    static TICKING_IN: Mutex<Option<u32>> = Mutex::new(None);
    let mut ticking_in = TICKING_IN.lock().unwrap_or_else(PoisonError::into_inner);
    let this_process = Some(std::process::id());
    if *ticking_in != this_process {
        std::thread::Builder::new().spawn(|| {
            loop {
                std::thread::sleep(TICK);
                let engines = [&WITH_ONE_NAN, &WITH_THE_HOSTS_NANS].map(LazyLock::get);
                engines
                    .into_iter()
                    .flatten()
                    .flatten()
                    .for_each(Engine::increment_epoch);
            }
        })?;
        *ticking_in = this_process;
    }
    Ok(())
}
