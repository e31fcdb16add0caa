//! [`Storage`] on an ordered key-value store.

mod blobs;
mod directory;
#[cfg(feature = "cluster")]
mod export;
mod files;
pub(crate) mod inspect;
mod layout;
mod log;
mod retention;
mod room;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use async_trait::async_trait;
#[cfg(feature = "cluster")]
pub(crate) use export::export;
pub(crate) use files::{BlobFiles, Holds, blob_path};
use layout::{HeadRow, RetentionRow, Table, collect, decode, field, get, receipt_key, seq_of};
use sheaf_disk::{Batch, Store};
use sheaf_proto::{AccountId, DeviceId, GroupId, Hash, Name, Position, Realm, wire};
use tokio::sync::{Mutex, oneshot};

use super::{
    Account, Allowance, Append, Blob, BlobId, Commit, Cutoffs, Device, Expiry, Full, GroupStatus,
    Invite, KeptLog, Keys, Membership, Naming, Package, Page, Receipt, Stock, Storage,
    StorageError, Stored, Update,
};
use crate::{
    Error,
    storage::InviteId,
    support::{locks::Locks, tasks::Pool},
};

pub(crate) struct KeyValue {
    store: Arc<dyn Store>,
    pool: Pool,
    /// Kept in memory, since one row would make all groups' appends race. A failed write can
    /// leave it a little off, until the next retention pass counts again.
    total_bytes: AtomicU64,
    /// Where the bytes of blobs go. Without it they are rows, which suits only a store in memory.
    pub(crate) files: Option<BlobFiles>,
    /// By blob. A file takes no conditional write, so these keep it in step with its row.
    blob_locks: Locks,
    /// Held to change what blobs take up, since all accounts share one row of that.
    blob_usage: Mutex<()>,
}

/// Whether a use of the store is only a few lookups, as on the path of every message.
#[derive(Clone, Copy)]
enum Work {
    Short,
    Long,
}

/// The version of a relay's folder, and so of its backups: the rows, the blobs and the small files.
///
/// Format 2 has further fields in the groups' states. All rows of format 1 are valid in it.
pub(crate) const FORMAT: u32 = 2;

/// What [`Table::Identity`] holds.
fn identity(realm: &Realm, format: u32) -> String {
    let (name, suite) = (realm.name(), realm.suite().name());
    format!("realm {name} with suite {suite} in format {format}")
}

impl KeyValue {
    /// Fails if the store belongs to another realm or a later format. An earlier format stays
    /// until [`Self::raise_format`].
    pub(crate) async fn open(
        store: Arc<dyn Store>,
        realm: &Realm,
        pool: Pool,
    ) -> Result<Self, Error> {
        let this = Self {
            store,
            pool,
            total_bytes: AtomicU64::new(0),
            files: None,
            blob_locks: Locks::default(),
            blob_usage: Mutex::default(),
        };
        let opened = async {
            this.claim(realm.clone(), false).await?;
            this.count_bytes().await
        };
        opened
            .await
            .map_err(|error| Error::Storage(error.to_string()))?;
        Ok(this)
    }

    /// Keeps earlier releases out. It must come before any other write.
    pub(crate) async fn raise_format(&self, realm: &Realm) -> Result<(), Error> {
        let raised = self.claim(realm.clone(), true).await;
        raised.map_err(|error| Error::Storage(error.to_string()))
    }

    async fn claim(&self, realm: Realm, raise: bool) -> Stored<()> {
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

#[async_trait]
impl Storage for KeyValue {
    async fn account(&self, id: AccountId) -> Stored<Option<Account>> {
        self.read(move |store| get(store, &Table::Account.key(&[id.as_bytes()])))
            .await
    }

    async fn accounts_named(&self, names: Vec<Option<Name>>) -> Stored<Vec<Option<Account>>> {
        self.read_each(names, directory::account_named).await
    }

    async fn skeleton_taken(&self, skeleton: Hash) -> Stored<bool> {
        self.read(move |store| Ok(store.get(&Table::Skeleton.key(&[&skeleton]))?.is_some()))
            .await
    }

    async fn accounts_after(&self, name: String, limit: usize) -> Stored<Vec<Account>> {
        self.read(move |store| directory::accounts_after(store, &name, limit))
            .await
    }

    async fn deleting(&self) -> Stored<Vec<AccountId>> {
        let id_of = |key: &[u8], _: &[u8]| field(key, 1).map(AccountId::from);
        self.read(move |store| collect(store, Table::Deleting.range(&[]), id_of))
            .await
    }

    async fn invite(&self, id: InviteId) -> Stored<Option<Invite>> {
        self.read(move |store| get(store, &Table::Invite.key(&[&id])))
            .await
    }

    async fn invites_after(
        &self,
        id: Option<InviteId>,
        limit: usize,
    ) -> Stored<Vec<(InviteId, Invite)>> {
        self.read(move |store| directory::invites_after(store, id, limit))
            .await
    }

    async fn devices(&self, ids: Vec<DeviceId>) -> Stored<Vec<Option<Device>>> {
        self.read_each(ids, |store, id| get(store, &Table::Device.of_device(id)))
            .await
    }

    async fn stocks(&self, ids: Vec<DeviceId>) -> Stored<Vec<Option<Stock>>> {
        self.read_each(ids, |store, id| get(store, &Table::Stock.of_device(id)))
            .await
    }

    async fn packages(&self, ids: Vec<(DeviceId, Vec<u8>)>) -> Stored<Vec<Package>> {
        self.read_each(ids, directory::package).await
    }

    async fn update(&self, update: Update) -> Stored<()> {
        self.write(move |_, batch| {
            // Deleting an account goes on to delete its blobs.
            if let Some(Naming::Drop(_)) = update.naming {
                batch.use_reserve();
            }
            directory::update(batch, update);
            Ok(())
        })
        .await
    }

    async fn unannounced(&self) -> Stored<Vec<wire::Revocation>> {
        self.read(|store| collect(store, Table::Unannounced.range(&[]), |_, row| decode(row)))
            .await
    }

    async fn announced(&self, device: DeviceId) -> Stored<()> {
        self.write(move |_, batch| {
            batch.delete(Table::Unannounced.of_device(device));
            Ok(())
        })
        .await
    }

    async fn status(&self, group: GroupId, receipts: Vec<Receipt>) -> Stored<GroupStatus> {
        let total_bytes = self.total_bytes.load(Ordering::Relaxed);
        self.read_as(Work::Short, move |store| {
            let head = HeadRow::read(store, group)?;
            let retention: RetentionRow =
                get(store, &Table::Retention.of_group(group))?.unwrap_or_default();
            let group_bytes = head.map_or(0, |head| head.written.saturating_sub(retention.freed));
            let receipts = receipts
                .into_iter()
                .map(|it| get(store, &receipt_key(group, it)));
            let receipts = receipts.collect::<Stored<_>>()?;
            Ok(GroupStatus {
                head,
                group_bytes,
                total_bytes,
                receipts,
            })
        })
        .await
    }

    async fn append(&self, append: Append) -> Stored<()> {
        let bytes = append.after.written - append.before.map_or(0, |head| head.written);
        let work = append.commit.as_ref().map_or(Work::Short, |_| Work::Long);
        self.write_as(work, move |store, batch| log::append(store, batch, append))
            .await?;
        self.total_bytes.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    async fn chain(&self, group: GroupId, seq: u64) -> Stored<Option<Hash>> {
        self.read_as(Work::Short, move |store| log::chain(store, group, seq))
            .await
    }

    async fn entries(&self, group: GroupId, after: u64) -> Stored<Page> {
        self.read(move |store| log::entries(store, group, after))
            .await
    }

    async fn commit(&self, group: GroupId, seq: u64) -> Stored<Commit> {
        self.read(move |store| {
            let public = get(store, &Table::Header.at(group, seq))?;
            let public = public.ok_or_else(|| StorageError::damaged("a commit is missing"))?;
            Ok(Commit {
                public,
                ciphertexts: get(store, &Table::Ciphertexts.at(group, seq))?,
            })
        })
        .await
    }

    async fn state(&self, group: GroupId, epoch: u64) -> Stored<Vec<wire::StatePart>> {
        self.read(move |store| log::state(store, group, epoch))
            .await
    }

    async fn keys(&self, group: GroupId, positions: Vec<Position>) -> Stored<Keys> {
        self.read(move |store| {
            let tree = positions
                .into_iter()
                .map(|at| store.get(&log::key_at(group, at)));
            let tree = tree.collect::<Result<_, _>>()?;
            Ok(Keys {
                tree,
                repair: store.get(&Table::RepairKey.of_group(group))?,
            })
        })
        .await
    }

    async fn open_requests(&self, group: GroupId) -> Stored<Vec<(u64, wire::Request)>> {
        let range = Table::OpenRequest.range(&[group.as_bytes()]);
        self.read(|store| collect(store, range, |key, row| Ok((seq_of(key)?, decode(row)?))))
            .await
    }

    async fn groups_of(&self, device: DeviceId) -> Stored<Vec<GroupId>> {
        let range = Table::Membership.range(&[device.as_bytes()]);
        let offset = range.start.len();
        let group_of = move |key: &[u8], _: &[u8]| field(key, offset).map(GroupId::from);
        let mut groups = self
            .read(move |store| collect(store, range, group_of))
            .await?;
        groups.dedup();
        Ok(groups)
    }

    async fn present_groups(&self, devices: Vec<DeviceId>) -> Stored<Vec<Vec<GroupId>>> {
        self.read_each(devices, log::present_groups).await
    }

    async fn stays(&self, device: DeviceId, group: GroupId) -> Stored<Vec<Membership>> {
        let range = Table::Membership.range(&[device.as_bytes(), group.as_bytes()]);
        self.read(|store| collect(store, range, |_, row| decode(row)))
            .await
    }

    async fn logs_after(&self, group: Option<GroupId>) -> Stored<Vec<KeptLog>> {
        self.read(move |store| retention::logs_after(store, group))
            .await
    }

    async fn header_before(&self, group: GroupId, time: u64) -> Stored<Option<wire::Header>> {
        self.read(move |store| retention::header_before(store, group, time))
            .await
    }

    async fn expire_log(&self, group: GroupId, cutoffs: Cutoffs) -> Stored<()> {
        self.expire_entries(group, cutoffs).await
    }

    async fn expire_packages(&self, cutoff: u64) -> Stored<()> {
        self.expire_handed_out(cutoff).await
    }

    async fn recount(&self) -> Stored<u64> {
        self.count_bytes().await
    }

    async fn blob(&self, id: BlobId) -> Stored<Option<Blob>> {
        self.read(move |store| get(store, &Table::Blob.key(&[&id])))
            .await
    }

    async fn reserve_blob(
        &self,
        id: BlobId,
        blob: Blob,
        allowance: Allowance,
    ) -> Stored<Result<(), Full>> {
        let _lock = self.blob_locks.lock([id]).await;
        self.reserve_locked(id, blob, allowance).await
    }

    async fn extend_blob(&self, id: BlobId, old: Blob, new: Blob, piece: Arc<[u8]>) -> Stored<()> {
        let _lock = self.lock_blob(id, &old).await?;
        self.extend_locked(id, old, new, piece).await
    }

    async fn blob_piece(&self, id: BlobId, offset: u64, bytes: usize) -> Stored<Option<Vec<u8>>> {
        match &self.files {
            Some(files) => files.read(id, offset, bytes).await,
            None => {
                self.read(move |store| blobs::piece(store, id, offset, bytes))
                    .await
            }
        }
    }

    async fn delete_blob(&self, id: BlobId, old: Blob) -> Stored<()> {
        let _lock = self.lock_blob(id, &old).await?;
        self.delete_locked(id, old).await
    }

    async fn delete_blobs_of(&self, owner: AccountId) -> Stored<()> {
        self.delete_owned(owner).await
    }

    async fn expire_blobs(&self, expiry: Expiry) -> Stored<()> {
        let orphans = self.sweep_orphans().await;
        self.delete_expired(expiry).await.and(orphans)
    }
}
