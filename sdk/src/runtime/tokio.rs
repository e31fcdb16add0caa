//! The runtime of a native program.

pub use std::time::SystemTime;

use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::Handle;
pub use tokio::{
    spawn,
    task::JoinHandle,
    time::{Instant, sleep, sleep_until, timeout},
};

/// A clock that goes on while the machine sleeps, which Linux's monotonic one does not.
#[cfg(any(target_os = "linux", target_os = "android"))]
const STEADY: ClockId = ClockId::Boottime;
#[cfg(not(any(target_os = "linux", target_os = "android")))]
const STEADY: ClockId = ClockId::Monotonic;

/// Seconds since some moment, by a clock that nobody can set.
pub(crate) fn steady_seconds() -> u64 {
    clock_gettime(STEADY).tv_sec.unsigned_abs()
}

/// The threads on which work may block.
pub(crate) struct Pool(Handle);

impl Pool {
    pub(crate) fn current() -> Self {
        Self(Handle::current())
    }

    pub(crate) fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        self.0.spawn_blocking(work)
    }
}
