//! The task that works off what is left to do about attachments.

use sheaf_core::{Error, attachments::Scope};
use tokio::sync::Notify;

use super::{cleanup, download, upload};
use crate::driver::{backoff::Backoff, shared::Shared};

/// Files whose messages are looked up in one job.
const SWEPT: usize = 64;

/// Deleting files, uploading and downloading each go on without waiting for the others.
pub(in crate::driver) async fn run(shared: &Shared) {
    let bells: [Notify; 3] = Default::default();
    let ring = async {
        loop {
            shared.news.attachments.notified().await;
            bells.iter().for_each(Notify::notify_one);
        }
    };
    let local = async {
        if let Err(error) = sweep(shared).await {
            tracing::warn!("files without a message may stay until the next start: {error}");
        }
        serve(shared, &bells[0], || cleanup::remove(shared, Scope::All)).await;
    };
    let up = serve(shared, &bells[1], || upload::step(shared));
    let down = serve(shared, &bells[2], || download::step(shared));
    futures_util::future::join4(ring, local, up, down).await;
}

/// `step` returns whether it has found anything to do.
async fn serve<F: Future<Output = Result<bool, Error>>>(
    shared: &Shared,
    bell: &Notify,
    step: impl Fn() -> F,
) {
    let mut backoff = Backoff::default();
    loop {
        match step().await {
            Ok(true) => backoff.failures = 0,
            Ok(false) => bell.notified().await,
            Err(error) => {
                tracing::debug!("attachments have to wait: {error}");
                backoff.failures += 1;
                backoff.pause(shared.dialer.rng(), bell).await;
            }
        }
    }
}

/// Deletes the files that a crash has left without a message.
async fn sweep(shared: &Shared) -> Result<(), Error> {
    let mut files = shared.files.list().await?;
    while !files.is_empty() {
        let some = files.split_off(files.len().saturating_sub(SWEPT));
        let orphans = shared.read(move |device| {
            let mut orphans = Vec::new();
            for file in some {
                orphans.extend(device.attachment_of(file)?.is_none().then_some(file));
            }
            Ok(orphans)
        });
        shared.files.remove(orphans.await?).await?;
    }
    Ok(())
}
