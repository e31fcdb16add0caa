//! The runtime of a browser's worker.

use std::sync::LazyLock;

pub use n0_future::{
    task::{JoinHandle, spawn},
    time::{Instant, SystemTime, sleep, sleep_until, timeout},
};

/// Seconds since some moment, by a clock that nobody can set.
pub(crate) fn steady_seconds() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_secs()
}

/// A worker has one thread, so work that blocks runs on it, after the tasks that are ready.
pub(crate) struct Pool;

impl Pool {
    pub(crate) fn current() -> Self {
        Self
    }

    pub(crate) fn run<T: 'static>(&self, work: impl FnOnce() -> T + 'static) -> JoinHandle<T> {
        spawn(async { work() })
    }
}
