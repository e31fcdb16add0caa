//! Waiting for a home that somebody else has.

use std::time::Duration;

use sheaf_sdk::{
    Error,
    runtime::{Instant, sleep},
};

const PAUSE: Duration = Duration::from_millis(50);

/// Repeats an attempt to take a home while it is in use, and starts none after `patience`.
pub async fn when_free<T, F: Future<Output = Result<T, Error>>>(
    patience: Duration,
    attempt: impl Fn() -> F,
) -> Result<T, Error> {
    let start = Instant::now();
    loop {
        match attempt().await {
            Err(Error::InUse(_)) if start.elapsed() + PAUSE < patience => {}
            outcome => return outcome,
        }
        sleep(PAUSE).await;
    }
}
