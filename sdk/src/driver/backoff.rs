//! The one way in which a client tries again what has failed.

use std::time::Duration;

use sheaf_core::Rng;
use tokio::sync::Notify;

use crate::runtime::sleep;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Pauses that double with each failure.
#[derive(Default)]
pub(super) struct Backoff {
    /// Failures since the last success.
    pub(super) failures: u32,
}

impl Backoff {
    /// Waits for between half of the pause and all of it, so that clients do not all come back at
    /// once. A new request is worth an attempt at once, so `news` ends the wait.
    pub(super) async fn pause(&self, mut rng: Rng, news: &Notify) {
        let pause = FIRST_PAUSE
            .saturating_mul(1 << self.failures.saturating_sub(1).min(16))
            .min(LONGEST_PAUSE);
        let pause = pause.mul_f64(0.5 + f64::from(rng.next_u32()) / f64::from(u32::MAX) / 2.0);
        tokio::select! {
            biased;
            () = news.notified() => {}
            () = sleep(pause) => {}
        }
    }
}
