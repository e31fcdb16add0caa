//! [`Storage`] on PostgreSQL, which any number of relays can share.

mod address;
mod append;
mod blobs;
mod database;
mod directory;
mod log;
mod retention;
pub(crate) mod schema;

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicU64, Ordering},
    },
};

pub(crate) use address::{Address, trusting};
use async_trait::async_trait;
pub(crate) use database::{Connection, Database, Params, Statement, id, number};
use database::{column, required};
use parking_lot::Mutex;
use sheaf_proto::{AccountId, DeviceId, GroupId, Hash, Name, Position, wire};

use super::{
    Account, Allowance, Append, Blob, BlobId, Commit, Cutoffs, Device, Expiry, Full, GroupStatus,
    Invite, KeptLog, Keys, Membership, Package, Page, Receipt, Stock, Storage, Stored, Turn,
    Update,
};
use crate::storage::InviteId;

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct Postgres {
    pub(crate) database: Database,
    /// For turns, apart so that their holders always find a connection to write on.
    waiting: Database,
    /// The groups whose turn this relay has, each with the transaction that holds the lock.
    turns: Arc<Mutex<BTreeMap<GroupId, Weak<Connection>>>>,
    /// As of the latest count, with what this relay has written since.
    total_bytes: Arc<AtomicU64>,
}

impl Postgres {
    /// Takes up to `connections`, and half as many again while relays race for groups.
    pub(crate) fn new(address: &Address, connections: usize) -> Stored<Self> {
        Ok(Self {
            database: Database::new(address, connections)?,
            waiting: Database::new(address, connections.div_ceil(2))?,
            turns: Arc::default(),
            total_bytes: Arc::default(),
        })
    }

    /// Makes every later statement fail.
    pub(crate) fn close(&self) {
        self.database.pool.close();
        self.waiting.pool.close();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.database.pool.is_closed()
    }

    pub(crate) fn drop_idle_connections(&self) {
        for database in [&self.database, &self.waiting] {
            drop(database.pool.retain(|_, _| false));
        }
    }
}

#[async_trait]
impl Storage for Postgres {
    async fn account(&self, id: AccountId) -> Stored<Option<Account>> {
        Ok(self
            .records("accounts", vec![id.to_vec()])
            .await?
            .pop()
            .flatten())
    }

    async fn accounts_named(&self, names: Vec<Option<Name>>) -> Stored<Vec<Option<Account>>> {
        self.read_named(&names).await
    }

    async fn skeleton_taken(&self, skeleton: Hash) -> Stored<bool> {
        let sql = "SELECT FROM skeletons WHERE hash = $1";
        Ok(self.database.row(sql, &[&&skeleton[..]]).await?.is_some())
    }

    async fn accounts_after(&self, name: String, limit: usize) -> Stored<Vec<Account>> {
        self.list_accounts(&name, limit).await
    }

    async fn deleting(&self) -> Stored<Vec<AccountId>> {
        let sql = "SELECT id FROM accounts WHERE deleting ORDER BY id";
        let rows = self.database.query(sql, &[]).await?;
        rows.iter().map(|row| id(row, "id")).collect()
    }

    async fn invite(&self, id: InviteId) -> Stored<Option<Invite>> {
        Ok(self
            .records("invites", vec![id.to_vec()])
            .await?
            .pop()
            .flatten())
    }

    async fn invites_after(
        &self,
        id: Option<InviteId>,
        limit: usize,
    ) -> Stored<Vec<(InviteId, Invite)>> {
        self.list_invites(&id.map_or(Vec::new(), Vec::from), limit)
            .await
    }

    async fn devices(&self, ids: Vec<DeviceId>) -> Stored<Vec<Option<Device>>> {
        self.records("devices", column(&ids, |id| id.to_vec()))
            .await
    }

    async fn stocks(&self, ids: Vec<DeviceId>) -> Stored<Vec<Option<Stock>>> {
        self.records("stocks", column(&ids, |id| id.to_vec())).await
    }

    async fn packages(&self, ids: Vec<(DeviceId, Vec<u8>)>) -> Stored<Vec<Package>> {
        self.read_packages(&ids).await
    }

    async fn update(&self, update: Update) -> Stored<()> {
        self.update_directory(update).await
    }

    async fn unannounced(&self) -> Stored<Vec<wire::Revocation>> {
        let sql = "SELECT revocation FROM unannounced ORDER BY device";
        let rows = self.database.query(sql, &[]).await?;
        rows.iter().map(|row| required(row, "revocation")).collect()
    }

    async fn announced(&self, device: DeviceId) -> Stored<()> {
        let sql = "DELETE FROM unannounced WHERE device = $1";
        self.database
            .execute(sql, &[&device.to_vec()])
            .await
            .map(drop)
    }

    async fn status(&self, group: GroupId, receipts: Vec<Receipt>) -> Stored<GroupStatus> {
        self.read_status(group, &receipts).await
    }

    async fn turn(&self, group: GroupId) -> Stored<Turn> {
        self.wait_for_turn(group).await
    }

    async fn append(&self, append: Append) -> Stored<()> {
        let bytes = append.after.written - append.before.map_or(0, |head| head.written);
        self.append_to_log(append).await?;
        self.total_bytes.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    async fn chain(&self, group: GroupId, seq: u64) -> Stored<Option<Hash>> {
        self.read_chain(group, seq).await
    }

    async fn entries(&self, group: GroupId, after: u64) -> Stored<Page> {
        self.read_page(group, after).await
    }

    async fn commit(&self, group: GroupId, seq: u64) -> Stored<Commit> {
        self.read_commit(group, seq).await
    }

    async fn state(&self, group: GroupId, epoch: u64) -> Stored<Vec<wire::StatePart>> {
        self.read_state(group, epoch).await
    }

    async fn keys(&self, group: GroupId, positions: Vec<Position>) -> Stored<Keys> {
        self.read_keys(group, &positions).await
    }

    async fn open_requests(&self, group: GroupId) -> Stored<Vec<(u64, wire::Request)>> {
        self.read_open_requests(group).await
    }

    async fn groups_of(&self, device: DeviceId) -> Stored<Vec<GroupId>> {
        self.read_groups_of(device).await
    }

    async fn present_groups(&self, devices: Vec<DeviceId>) -> Stored<Vec<Vec<GroupId>>> {
        self.read_present_groups(&devices).await
    }

    async fn stays(&self, device: DeviceId, group: GroupId) -> Stored<Vec<Membership>> {
        self.read_stays(device, group).await
    }

    async fn logs_after(&self, group: Option<GroupId>) -> Stored<Vec<KeptLog>> {
        self.read_logs_after(group).await
    }

    async fn header_before(&self, group: GroupId, time: u64) -> Stored<Option<wire::Header>> {
        self.read_header_before(group, time).await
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
        self.read_blob(id).await
    }

    async fn reserve_blob(
        &self,
        id: BlobId,
        blob: Blob,
        allowance: Allowance,
    ) -> Stored<Result<(), Full>> {
        self.reserve(id, blob, allowance).await
    }

    async fn extend_blob(&self, id: BlobId, old: Blob, new: Blob, piece: Arc<[u8]>) -> Stored<()> {
        self.extend(id, old, new, &piece).await
    }

    async fn blob_piece(&self, id: BlobId, offset: u64, bytes: usize) -> Stored<Option<Vec<u8>>> {
        self.piece(id, offset, bytes).await
    }

    async fn delete_blob(&self, id: BlobId, old: Blob) -> Stored<()> {
        self.delete(id, old).await
    }

    async fn delete_blobs_of(&self, owner: AccountId) -> Stored<()> {
        self.delete_all_of(owner).await
    }

    async fn expire_blobs(&self, expiry: Expiry) -> Stored<()> {
        self.delete_expired(expiry).await
    }
}
