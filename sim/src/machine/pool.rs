//! Threads that outlast a run, as starting them takes longer than a small one.

use std::cell::OnceCell;
use std::sync::Mutex;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::stage::Effort;

/// No thread is woken until there is work as large as this.
pub(super) const EFFORT_WORTH_A_POOL: Effort = 1 << 21;
/// Runs at one time each have a pool, and this many are kept for those that follow.
const MOST_IDLE: usize = 4;

/// Each pool is with the process that started it, since a forked one has none of its threads. Nothing waits for the
/// lock, as a process can also be forked while another thread holds it.
static IDLE: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());

/// The threads of one run. They are borrowed when they are first wanted.
pub(super) struct Pool {
    threads: usize,
    borrowed: OnceCell<Option<ThreadPool>>,
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        Self {
            threads,
            borrowed: OnceCell::new(),
        }
    }

    /// `None` for one thread, or if more cannot be started. One gives the same result.
    pub fn get(&self) -> Option<&ThreadPool> {
        let start = || {
            ThreadPoolBuilder::new()
                .num_threads(self.threads)
                .build()
                .ok()
        };
        let borrow = || {
            (self.threads > 1)
                .then(|| self.take_idle().or_else(start))
                .flatten()
        };
        self.borrowed.get_or_init(borrow).as_ref()
    }

    fn take_idle(&self) -> Option<ThreadPool> {
        let mut idle = IDLE.try_lock().ok()?;
        let index = idle.iter().position(|(process, pool)| {
            *process == std::process::id() && pool.current_num_threads() == self.threads
        })?;
        Some(idle.remove(index).1)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let Some(pool) = self.borrowed.take().flatten() else {
            return;
        };
        let Ok(mut idle) = IDLE.try_lock() else {
            return;
        };
        let process = std::process::id();
        // To drop a pool of another process would take locks that its threads may have held.
        idle.extract_if(.., |(owner, _)| *owner != process)
            .for_each(std::mem::forget);
        if idle.len() == MOST_IDLE {
            idle.remove(0);
        }
        idle.push((process, pool));
    }
}
