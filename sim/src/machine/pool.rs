//! Threads that outlast a run, as starting them takes longer than a small one.

use std::ops::Deref;
use std::sync::Mutex;

use rayon::{ThreadPool, ThreadPoolBuilder};

/// Runs at one time each have a pool, and this many are kept for those that follow.
const MOST_IDLE: usize = 4;

/// Each with the process that started it: a forked one has none of its threads.
static IDLE: Mutex<Vec<(u32, ThreadPool)>> = Mutex::new(Vec::new());

/// A pool that no other run has.
pub(super) struct Pool(ThreadPool);

impl Pool {
    /// `None` if the threads cannot be started.
    pub fn lend(threads: usize) -> Option<Self> {
        let kept = IDLE.try_lock().ok().and_then(|mut idle| {
            let suits = |(process, pool): &(u32, ThreadPool)| {
                *process == std::process::id() && pool.current_num_threads() == threads
            };
            idle.iter()
                .position(suits)
                .map(|index| idle.remove(index).1)
        });
        kept.or_else(|| ThreadPoolBuilder::new().num_threads(threads).build().ok())
            .map(Self)
    }

    pub fn give_back(self) {
        // Waiting for the lock could be for ever, if the process was forked while another thread held it.
        let Ok(mut idle) = IDLE.try_lock() else {
            return;
        };
        let process = std::process::id();
        // To drop a pool wakes its threads, which takes their locks.
        idle.extract_if(.., |(owner, _)| *owner != process)
            .for_each(std::mem::forget);
        if idle.len() == MOST_IDLE {
            idle.remove(0);
        }
        idle.push((process, self.0));
    }
}

impl Deref for Pool {
    type Target = ThreadPool;

    fn deref(&self) -> &ThreadPool {
        &self.0
    }
}
