//! Keeping slow work off the threads of the runtime.

use sheaf_core::Error;

/// Runs work that computes or waits for the disk on a blocking thread, unless it is to be `inline`.
pub(crate) async fn blocking<T: Send + 'static>(
    inline: bool,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    if inline {
        return work();
    }
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| error.try_into_panic())
    {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => Err(Error::Closed),
    }
}
