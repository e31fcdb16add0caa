//! The task that moves attachments and cleans up after them. It has connections of its own, so that
//! no file holds up a message, and has none while there is nothing to move.

mod cleanup;
mod download;
mod line;
mod upload;

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

pub(super) use cleanup::{clean_home, clean_up};
pub(super) use download::fetch;
pub(super) use line::Line;

use super::shared::Shared;
use crate::{Error, files::Scope};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How long a connection is kept for the next file.
const LINGER: Duration = Duration::from_secs(5);
/// Files whose messages are looked up in one transaction.
const SWEPT: usize = 64;

/// Work that waits for no other lane's.
#[derive(Clone, Copy)]
enum Lane {
    /// Deletes files from the home.
    Local,
    /// Uploads and deletes blobs.
    Up,
    Down,
}

pub(super) async fn run(shared: &Arc<Shared>) {
    let bells: [Notify; 3] = Default::default();
    let ring = async {
        loop {
            shared.chores.notified().await;
            bells.iter().for_each(Notify::notify_one);
        }
    };
    let local = async {
        if let Err(error) = sweep(shared).await {
            tracing::warn!("files without a message may stay until the next start: {error}");
        }
        serve(shared, Lane::Local, &bells[0]).await;
    };
    let up = serve(shared, Lane::Up, &bells[1]);
    let down = serve(shared, Lane::Down, &bells[2]);
    futures_util::future::join4(ring, local, up, down).await;
}

async fn serve(shared: &Arc<Shared>, lane: Lane, bell: &Notify) {
    let (mut line, mut pause) = (Line::new(shared), FIRST_PAUSE);
    loop {
        let worked = match lane {
            Lane::Local => cleanup::remove(shared, Scope::All).await,
            Lane::Up => upload::step(&mut line).await,
            Lane::Down => download::step(&mut line).await,
        };
        match worked {
            Ok(true) => pause = FIRST_PAUSE,
            Ok(false) => {
                if !line.is_open() || timeout(LINGER, bell.notified()).await.is_err() {
                    line.hang_up();
                    bell.notified().await;
                }
            }
            Err(error) => {
                tracing::debug!("attachments have to wait: {error}");
                line.hang_up();
                tokio::select! {
                    biased;
                    () = bell.notified() => {}
                    () = sleep(shared.dialer.jitter(pause)) => {}
                }
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    }
}

/// Deletes the files that a crash has left without a message.
async fn sweep(shared: &Arc<Shared>) -> Result<(), Error> {
    let mut files = shared.files.take_stock().await?;
    while !files.is_empty() {
        let some = files.split_off(files.len().saturating_sub(SWEPT));
        let orphans = shared.with(move |device| {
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
