//! The time of a simulated week.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    time::SystemTime,
};

pub(super) const HOUR: u64 = 60 * 60;
pub(super) const DAY: u64 = 24 * HOUR;
pub(super) const WEEK: u64 = 7 * DAY;

/// Seconds since 1970, for the relay and all members. It moves only when it is set.
#[derive(Clone)]
pub(super) struct Clock(Arc<AtomicU64>);

impl Clock {
    pub(super) fn frozen() -> Self {
        let system = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self(Arc::new(system.as_secs().into()))
    }

    pub(super) fn now(&self) -> u64 {
        self.0.load(SeqCst)
    }

    pub(super) fn set(&self, time: u64) {
        self.0.store(time, SeqCst);
    }

    pub(super) fn reader(&self) -> impl Fn() -> u64 + Send + Sync + use<> {
        let clock = self.clone();
        move || clock.now()
    }
}
