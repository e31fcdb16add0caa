//! [`Storage`](super::Storage) on an ordered key-value store.

mod blobs;
mod directory;
mod disk_space;
mod files;
pub(crate) mod inspect;
mod key_log;
pub(super) mod layout;
mod log;
mod receipts;
mod reports;
mod retention;

use std::sync::{Arc, atomic::AtomicU64};

pub(crate) use files::{BlobFiles, Holds, blob_path};
pub(crate) use layout::rows;
use layout::{Table, parsed};
use receipts::Receipts;
use sheaf_disk::{Batch, KeyRange, Store};
use sheaf_proto::Realm;
use tokio::sync::{Mutex, oneshot};
#[cfg(feature = "cluster")]
pub(super) use {blobs::UsageRow, log::SHORT_MESSAGE_BYTES};

use super::{RetentionStore, StorageError, Stored};
use crate::support::{locks::Locks, tasks::Pool};

pub(crate) struct KeyValue {
    store: Arc<dyn Store>,
    pool: Pool,
    receipts: Arc<Receipts>,
    /// The stored bytes of all groups. One row for them would make all appends race. A failed write
    /// can leave the count a little off, until the next retention pass.
    total_bytes: AtomicU64,
    /// Where the bytes of blobs go. Without it they are rows, which suits only a store in memory.
    pub(crate) files: Option<BlobFiles>,
    /// A lock for each blob. A file takes no conditional write, so this keeps it in step with its
    /// row.
    blob_locks: Locks,
    /// Held to change what blobs take up, since all accounts share one row of that.
    blob_usage: Mutex<()>,
    /// Held to count the reports and change them.
    reports: Mutex<()>,
}

/// Whether a use of the store is only a few lookups, as on the path of every message.
#[derive(Clone, Copy)]
enum Work {
    Short,
    Long,
}

/// The version of a relay's folder, and so of its backups: the rows, the blobs and the small files.
///
/// Format 2 has further fields in the groups' states, and keeps most receipts in their entries. All
/// rows of format 1 are valid in it.
pub(crate) const FORMAT: u32 = 2;

/// What [`Table::Identity`] holds.
fn identity(realm: &Realm, format: u32) -> String {
    let (name, suite) = (realm.name(), realm.suite().name());
    format!("realm {name} with suite {suite} in format {format}")
}

impl KeyValue {
    /// Fails if the store belongs to another realm or a later format. An earlier format stays
    /// until [`Self::raise_format`].
    pub(crate) async fn open(store: Arc<dyn Store>, realm: &Realm, pool: Pool) -> Stored<Self> {
        let this = Self {
            store,
            pool,
            receipts: Arc::default(),
            total_bytes: AtomicU64::new(0),
            files: None,
            blob_locks: Locks::default(),
            blob_usage: Mutex::default(),
            reports: Mutex::default(),
        };
        this.claim(realm, false).await?;
        this.recount().await?;
        Ok(this)
    }

    /// Keeps earlier releases out. It must come before any other write.
    pub(crate) async fn raise_format(&self, realm: &Realm) -> Stored<()> {
        self.claim(realm, true).await
    }

    async fn claim(&self, realm: &Realm, raise: bool) -> Stored<()> {
        let realm = realm.clone();
        self.write(move |store, batch| {
            let earlier =
                |found: &[u8]| (1..FORMAT).any(|it| found == identity(&realm, it).as_bytes());
            let (key, identity) = (Table::Identity.key(&[]), identity(&realm, FORMAT));
            match store.get(&key)? {
                None => batch.put(key, identity),
                Some(found) if found == identity.as_bytes() => {}
                Some(found) if earlier(&found) => {
                    if raise {
                        batch.put(key, identity);
                    }
                }
                Some(found) => {
                    let found = String::from_utf8_lossy(&found);
                    let problem = format!("the store holds {found:?}, and not {identity:?}");
                    return Err(StorageError::Failed(problem));
                }
            }
            Ok(())
        })
        .await
    }

    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&dyn Store) -> Stored<T> + Send + 'static,
    ) -> Stored<T> {
        self.read_as(Work::Long, read).await
    }

    async fn read_as<T: Send + 'static>(
        &self,
        work: Work,
        read: impl FnOnce(&dyn Store) -> Stored<T> + Send + 'static,
    ) -> Stored<T> {
        let store = self.store.clone();
        let outcome = match work {
            Work::Short => self.pool.run_short(move || read(&*store)).await,
            Work::Long => self.pool.run(move || read(&*store)).await,
        };
        outcome.map_err(|cause| StorageError::Failed(cause.to_string()))?
    }

    /// Parses the first `limit` rows in `range`.
    async fn list<T: Send + 'static>(
        &self,
        range: KeyRange,
        limit: usize,
        parse: impl Fn(&[u8], &[u8]) -> Stored<T> + Send + 'static,
    ) -> Stored<Vec<T>> {
        self.read(move |store| parsed(store, range, parse).take(limit).collect())
            .await
    }

    /// Reads one thing for each of `ids`.
    async fn read_each<I: Send + 'static, T: Send + 'static>(
        &self,
        ids: Vec<I>,
        read: fn(&dyn Store, I) -> Stored<T>,
    ) -> Stored<Vec<T>> {
        let work = if ids.len() == 1 {
            Work::Short
        } else {
            Work::Long
        };
        let each = move |store: &dyn Store| ids.into_iter().map(|id| read(store, id)).collect();
        self.read_as(work, each).await
    }

    /// Returns once the batch that `fill` makes is durable.
    async fn write<T: Send + 'static>(
        &self,
        fill: impl FnOnce(&dyn Store, &mut Batch) -> Stored<T> + Send + 'static,
    ) -> Stored<T> {
        self.write_as(Work::Long, fill).await
    }

    async fn write_as<T: Send + 'static>(
        &self,
        work: Work,
        fill: impl FnOnce(&dyn Store, &mut Batch) -> Stored<T> + Send + 'static,
    ) -> Stored<T> {
        let (sender, durable) = oneshot::channel();
        let submit = move |store: &dyn Store| {
            let mut batch = Batch::new();
            let value = fill(store, &mut batch)?;
            // Nobody listens if the caller has gone.
            let done = move |outcome| drop(sender.send(outcome));
            if batch.is_empty() {
                done(Ok(()))
            } else {
                store.submit(batch, Box::new(done))
            }
            Ok(value)
        };
        let value = self.read_as(work, submit).await?;
        durable.await.unwrap_or(Err(sheaf_disk::Error::Stopped))?;
        Ok(value)
    }
}
