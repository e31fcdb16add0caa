//! The threads on which all devices of a process work, so that none of the app's waits for the disk.

use std::{io, sync::LazyLock};

use tokio::runtime::{Builder, Runtime};
use tokio_util::task::AbortOnDropHandle;

use crate::failure::Failure;

/// Computing and the disk have further threads, which come and go.
const WORKERS: usize = 2;

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(WORKERS).thread_name("sheaf");
    builder.enable_all().build()
});

pub(crate) fn runtime() -> Result<&'static Runtime, Failure> {
    RUNTIME.as_ref().map_err(Failure::internal)
}

/// Runs work that ends if its caller is cancelled.
pub(crate) async fn run<T: Send + 'static>(
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    let task = AbortOnDropHandle::new(runtime()?.spawn(work));
    task.await.map_err(Failure::internal)?
}

/// Runs work that must not be left half done.
pub(crate) async fn run_to_end<T: Send + 'static>(
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    runtime()?.spawn(work).await.map_err(Failure::internal)?
}
