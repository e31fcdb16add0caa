//! The task that keeps a client connected, moves its attachments, and erases what is due.

use std::{sync::Arc, time::Duration};

use super::{backoff::Backoff, session::Session, shared::Shared, transfers};
use crate::runtime::{sleep, timeout};

const ERASURE_INTERVAL: Duration = Duration::from_secs(30);
/// How long messages that seem to be due wait for the relay to tell the time.
const TIME_CHECK: Duration = Duration::from_secs(3);

pub(crate) async fn run(shared: Arc<Shared>) {
    let (connecting, transfers) = (stay_connected(&shared), transfers::run(&shared));
    futures_util::future::join4(connecting, transfers, expire(&shared), erase(&shared)).await;
}

async fn stay_connected(shared: &Shared) {
    let mut backoff = Backoff::default();
    loop {
        let session = Session::open(shared).await;
        shared.worker.resume();
        let was_connected = session.is_ok();
        let error = match session {
            Ok(session) => session.serve(&mut backoff).await.err(),
            Err(error) => Some(error),
        };
        shared.links.withdraw(None);
        if let Some(error) = &error {
            tracing::debug!("disconnected: {error}");
            backoff.failures += 1;
        }
        // A connection that worked and broke gets one more try before anybody is told.
        let error = error.filter(|_| !was_connected || backoff.failures > 1);
        let reason = error.clone();
        let told = shared.worker.alone(|state| {
            state.disconnect(reason);
            Ok(())
        });
        // It fails only if the runtime is shutting down, and then nobody waits.
        let _ = told.await;
        if let Some(error) = error {
            // Whoever waits for a connection has given up on this one, and is owed an attempt at the next.
            if !was_connected {
                shared.links.publish(Err(error));
            }
            if !shared.links.is_awaited() {
                backoff.pause(shared.dialer.rng(), &shared.wanted).await;
            }
        }
    }
}

/// Any job first removes the messages that are due, so this only has to submit one in time.
async fn expire(shared: &Shared) {
    // Reads wait while the worker is paused. If the relay does not answer in time, there is only the
    // system's clock to go by.
    let _ = timeout(TIME_CHECK, shared.read(|_| Ok(()))).await;
    shared.worker.resume();
    loop {
        let seconds = shared.read(|device| Ok(device.until_expiry())).await;
        let pause = seconds.ok().flatten().map(Duration::from_secs);
        let pause = pause.map(|it| it.clamp(Duration::from_secs(1), ERASURE_INTERVAL));
        tokio::select! {
            biased;
            () = shared.news.expiry.notified() => {}
            () = sleep(pause.unwrap_or_default()), if pause.is_some() => {}
        }
    }
}

async fn erase(shared: &Shared) {
    loop {
        sleep(ERASURE_INTERVAL).await;
        if let Err(error) = shared.erase().await {
            tracing::warn!("old secrets stay recoverable until the store works again: {error}");
        }
    }
}
