//! Tasks, timers and clocks: tokio's, or those of a browser's worker.
//!
//! This module is internal to Sheaf.

#[cfg_attr(target_family = "wasm", path = "browser.rs")]
#[cfg_attr(not(target_family = "wasm"), path = "tokio.rs")]
mod host;

pub use host::{Instant, JoinHandle, SystemTime, sleep, sleep_until, spawn, timeout};
pub(crate) use host::{Pool, steady_seconds};

use sheaf_core::Error;

#[cfg(not(target_family = "wasm"))]
pub use crate::home::share_caches;

/// Runs work that computes or waits for the disk in the [`Pool`], unless it is to be `inline`.
pub(crate) async fn blocking<T: Send + 'static>(
    inline: bool,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    if inline {
        return work();
    }
    let outcome = Pool::current().run(work).await;
    match outcome.map_err(|error| error.try_into_panic()) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => Err(Error::Closed),
    }
}
