//! The task that keeps a client connected, moves its attachments, and erases what is due.

use std::{sync::Arc, time::Duration};

use tokio::time::sleep;

use super::{
    session::{Progress, Session},
    shared::Shared,
    transfers,
};
use crate::{Connection, device::Device};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const ERASURE_INTERVAL: Duration = Duration::from_secs(30);

pub(super) async fn run(shared: Arc<Shared>) {
    let (connecting, transfers) = (stay_connected(&shared), transfers::run(&shared));
    futures_util::future::join4(connecting, transfers, expire(&shared), erase(&shared)).await;
}

async fn stay_connected(shared: &Arc<Shared>) {
    let mut progress = Progress::default();
    loop {
        // The relay may have restarted with another limit.
        shared.files.set_known_limit(None);
        let (error, was_connected) = match Session::open(shared).await {
            Ok(session) => match session.serve(&mut progress).await {
                Ok(()) => continue,
                Err(error) => (error, true),
            },
            Err(error) => (error, false),
        };
        tracing::debug!("disconnected: {error}");
        progress.failures += 1;
        // A connection that worked and broke gets one more try before anybody is told.
        if was_connected && progress.failures == 1 {
            continue;
        }
        shared.set_connection(Connection::Offline(error.clone()));
        for waiter in progress.syncs.drain(..).chain(shared.take_syncs()) {
            let _ = waiter.send(Err(error.clone()));
        }
        shared.release_waiters(error).await;
        let pause = FIRST_PAUSE
            .saturating_mul(1 << progress.failures.min(16))
            .min(LONGEST_PAUSE);
        // A new request is worth an attempt at once.
        tokio::select! {
            biased;
            () = shared.woken() => {}
            () = sleep(shared.dialer.jitter(pause)) => {}
        }
    }
}

/// Any transaction first removes the messages that are due, so this only has to make one in time.
async fn expire(shared: &Arc<Shared>) {
    loop {
        let seconds = shared.with(|device| Ok(device.until_expiry())).await;
        let pause = seconds.ok().flatten().map(Duration::from_secs);
        let pause = pause.map(|it| it.clamp(Duration::from_secs(1), ERASURE_INTERVAL));
        tokio::select! {
            biased;
            () = shared.expiry.notified() => {}
            () = sleep(pause.unwrap_or_default()), if pause.is_some() => {}
        }
    }
}

async fn erase(shared: &Arc<Shared>) {
    loop {
        sleep(ERASURE_INTERVAL).await;
        if let Err(error) = shared.with(Device::erase).await {
            tracing::warn!("old secrets stay recoverable until the store works again: {error}");
        }
    }
}
