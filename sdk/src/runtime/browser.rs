//! The runtime of a browser's worker.

use std::time::Duration;

pub use n0_future::{
    task::{JoinHandle, spawn},
    time::{Instant, SystemTime, sleep, sleep_until, timeout},
};
use parking_lot::Mutex;

/// Seconds since some moment, by a clock that nobody can set back.
///
/// A browser's steady clock may stop while the machine sleeps, and messages would then outlive their
/// time. So between two readings it counts whichever of that and the system's clock has moved more.
pub(crate) fn steady_seconds() -> u64 {
    static LAST: Mutex<Option<(Instant, SystemTime, Duration)>> = Mutex::new(None);
    let (steady, system, mut last) = (Instant::now(), SystemTime::now(), LAST.lock());
    let (steady_before, system_before, total) = last.unwrap_or((steady, system, Duration::ZERO));
    let awake = steady - steady_before;
    let passed = system.duration_since(system_before).unwrap_or_default();
    // Taking the greater of two rounded readings each time would add up to a drift.
    let slept = passed > awake + Duration::from_secs(1);
    let total = total + if slept { passed } else { awake };
    *last = Some((steady, system, total));
    total.as_secs()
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
