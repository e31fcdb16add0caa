//! Opening and closing a client.

use std::{
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use sheaf_core::{Device, attachments::Scope};
use tokio::sync::Mutex;

use crate::{
    Connection, Error, Event, GroupId, Options, Profile, Traffic,
    driver::{self, Shared, transfers},
    net::rpc::Failure,
    runtime::{JoinHandle, blocking, spawn, timeout},
};

/// How many events one call of [`Client::group_events`] returns at most.
const PAGE: usize = 1_000;
/// How long closing waits for the relay to delete blobs.
const LAST_DELETIONS: Duration = Duration::from_secs(3);

/// One device of one account. Cheap to clone; the clones share a connection and a home.
///
/// It follows the relay on a task of the tokio runtime that opened it, until it is
/// [closed](Self::close) or the last clone is dropped. Dropping the future of a request does not
/// withdraw the request.
///
/// Requests to a group take effect in the order in which their futures are first polled, so there is
/// no need to wait for one before making the next. Only a file takes its place once it has been read.
#[derive(Clone)]
pub struct Client {
    pub(crate) shared: Arc<Shared>,
    driver: Arc<Driver>,
    /// In seconds, as the home has it.
    pub(super) retention: Arc<AtomicU64>,
}

struct Driver(Mutex<Option<JoinHandle<()>>>);

impl Drop for Driver {
    fn drop(&mut self) {
        self.0.get_mut().iter().for_each(JoinHandle::abort);
    }
}

impl Client {
    /// Opens a registered home. This needs no relay.
    pub async fn open(options: impl Into<Options>) -> Result<Self, Error> {
        let options = options.into();
        let device = blocking(options.world.inline, {
            let options = options.clone();
            move || Device::load(options.open_vault(false)?, options.environment())
        })
        .await?;
        if !device.is_registered() {
            return Err(Error::NotRegistered);
        }
        Self::start(options, device)
    }

    /// Who this device is.
    pub fn profile(&self) -> &Profile {
        &self.shared.profile
    }

    /// Catches up with the relay, and carries out whatever is queued or due and can be done now.
    /// That includes deleting the attachments of messages that are gone.
    pub async fn sync(&self) -> Result<(), Error> {
        self.shared.sync().await?;
        transfers::clean_up(&self.shared, Scope::All).await
    }

    /// The state of the connection to the relay.
    pub fn connection(&self) -> Connection {
        self.shared.news.connection.borrow().clone()
    }

    /// The cursor of the last event that is stored now.
    pub fn last_event(&self) -> u64 {
        self.shared.news.last_event.borrow().0
    }

    /// The cursor of the last event that was stored when this client was opened.
    pub fn last_event_at_open(&self) -> u64 {
        self.shared.opened_at
    }

    /// The next events of a group after the one with this [cursor](Event::cursor): up to 1,000, or
    /// about 1 MiB of them. Only the end gives none. This needs no relay.
    pub async fn group_events(&self, group: GroupId, after: u64) -> Result<Vec<Event>, Error> {
        self.shared
            .read(move |device| device.group_events(group, after, PAGE))
            .await
    }

    /// The bytes on this client's sockets so far.
    pub fn traffic(&self) -> Traffic {
        self.shared.dialer.traffic()
    }

    /// Disconnects, makes erased secrets unrecoverable and releases the home. Requests that are
    /// still queued are carried out after the next [`Self::open`]. Clones get [`Error::Closed`].
    pub async fn close(&self) -> Result<(), Error> {
        let mut driver = self.driver.0.lock().await;
        if let Some(task) = driver.take() {
            task.abort();
            // An aborted task has no result to report.
            let _ = task.await;
            if let Err(error) = self.delete_last_files().await {
                tracing::debug!("deleted attachments stay until the home is opened again: {error}");
            }
        }
        self.shared.close().await
    }

    /// A short-lived program may have read of a deletion just before it closes.
    async fn delete_last_files(&self) -> Result<(), Error> {
        // It has read nothing yet, and no task is left to end the pause.
        if self.shared.is_paused() {
            return Ok(());
        }
        transfers::clean_home(&self.shared, Scope::All).await?;
        if self.connection() != Connection::Online {
            return Ok(());
        }
        let cleaned = timeout(
            LAST_DELETIONS,
            transfers::clean_up(&self.shared, Scope::All),
        )
        .await;
        cleaned.map_err(|_| Failure::timed_out())?
    }

    pub(crate) fn start(options: Options, device: Device) -> Result<Self, Error> {
        let retention = Arc::new(device.retention().into());
        let shared = Arc::new(Shared::new(options, device)?);
        let driver = Driver(Mutex::new(Some(spawn(driver::run(shared.clone())))));
        Ok(Self {
            shared,
            driver: Arc::new(driver),
            retention,
        })
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Client").field(self.profile()).finish()
    }
}
