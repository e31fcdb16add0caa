//! What the relay needs of a database.

mod blob;
mod kv;
#[cfg(feature = "cluster")]
pub(crate) mod postgres;
mod records;
#[cfg(test)]
mod suite;

use std::sync::Arc;

use async_trait::async_trait;
pub(crate) use blob::*;
#[cfg(feature = "cluster")]
pub(crate) use kv::export;
pub(crate) use kv::{BlobFiles, FORMAT, Holds, KeyValue, blob_path, inspect};
pub(crate) use records::*;
use sheaf_proto::{AccountId, DeviceId, GroupId, Hash, Name, Position, wire};

/// The relay's durable state.
///
/// Reads see only what is durable. Each write is atomic, returns once it is durable, and is
/// conditional on what its caller read, so several relays can share one database.
#[async_trait]
pub(crate) trait Storage: Send + Sync {
    async fn account(&self, id: AccountId) -> Stored<Option<Account>>;

    /// One answer for each name.
    async fn accounts_named(&self, names: Vec<Option<Name>>) -> Stored<Vec<Option<Account>>>;

    /// Whether an account's name has a skeleton with this hash.
    async fn skeleton_taken(&self, skeleton: Hash) -> Stored<bool>;

    /// The first `limit` accounts whose names come after `name`, in the order of their bytes.
    async fn accounts_after(&self, name: String, limit: usize) -> Stored<Vec<Account>>;

    /// The accounts that are [`Standing::Deleting`].
    async fn deleting(&self) -> Stored<Vec<AccountId>>;

    async fn invite(&self, id: InviteId) -> Stored<Option<Invite>>;

    /// The first `limit` invites whose ids come after `id`, in the order of their bytes.
    async fn invites_after(
        &self,
        id: Option<InviteId>,
        limit: usize,
    ) -> Stored<Vec<(InviteId, Invite)>>;

    /// One answer for each id.
    async fn devices(&self, ids: Vec<DeviceId>) -> Stored<Vec<Option<Device>>>;

    /// One answer for each id.
    async fn stocks(&self, ids: Vec<DeviceId>) -> Stored<Vec<Option<Stock>>>;

    /// One answer for each device and leaf key hash.
    async fn packages(&self, ids: Vec<(DeviceId, Vec<u8>)>) -> Stored<Vec<Package>>;

    async fn update(&self, update: Update) -> Stored<()>;

    /// The revocations that may be missing from some of their device's groups.
    async fn unannounced(&self) -> Stored<Vec<wire::Revocation>>;

    /// Notes that every group of `device` has its revocation.
    async fn announced(&self, device: DeviceId) -> Stored<()>;

    /// The end of a group's log, and then the seq that each of `receipts` got, if it got one.
    async fn status(&self, group: GroupId, receipts: Vec<Receipt>) -> Stored<GroupStatus>;

    /// Waits in line with the other relays that write to a group. While the result is held, an
    /// append loses no race to theirs.
    async fn turn(&self, _group: GroupId) -> Stored<Turn> {
        Ok(None)
    }

    async fn append(&self, append: Append) -> Stored<()>;

    /// The hash of the log up to `seq`, if the log is that long.
    async fn chain(&self, group: GroupId, seq: u64) -> Stored<Option<Hash>>;

    /// The entries that follow `after`, without a gap, up to about [`PAGE_BYTES`].
    async fn entries(&self, group: GroupId, after: u64) -> Stored<Page>;

    /// The commit that the log has at `seq`.
    async fn commit(&self, group: GroupId, seq: u64) -> Stored<Commit>;

    /// The public state of any epoch so far.
    async fn state(&self, group: GroupId, epoch: u64) -> Stored<Vec<wire::StatePart>>;

    /// The latest key at each position, and then the repair key.
    async fn keys(&self, group: GroupId, positions: Vec<Position>) -> Stored<Keys>;

    /// The leave requests, revocations and deletions that no commit has closed, each after its seq.
    async fn open_requests(&self, group: GroupId) -> Stored<Vec<(u64, wire::Request)>>;

    /// Every group that `device` is or was in.
    async fn groups_of(&self, device: DeviceId) -> Stored<Vec<GroupId>>;

    /// For each device, the groups that it is in now.
    async fn present_groups(&self, devices: Vec<DeviceId>) -> Stored<Vec<Vec<GroupId>>>;

    /// A device's stays in one group, oldest first.
    async fn stays(&self, device: DeviceId, group: GroupId) -> Stored<Vec<Membership>>;

    /// The next few logs after that of `group`, in the order of their ids.
    async fn logs_after(&self, group: Option<GroupId>) -> Stored<Vec<KeptLog>>;

    /// The header of the last commit that was appended before `time`.
    async fn header_before(&self, group: GroupId, time: u64) -> Stored<Option<wire::Header>>;

    /// Deletes what expires of a log's oldest entries.
    async fn expire_log(&self, group: GroupId, cutoffs: Cutoffs) -> Stored<()>;

    /// Forgets the key packages that were handed out before `cutoff`.
    async fn expire_packages(&self, cutoff: u64) -> Stored<()>;

    /// Counts [`GroupStatus::total_bytes`] afresh.
    async fn recount(&self) -> Stored<u64>;

    async fn blob(&self, id: BlobId) -> Stored<Option<Blob>>;

    /// Makes a blob under a free id, unless its whole size does not fit in the allowance.
    async fn reserve_blob(
        &self,
        id: BlobId,
        blob: Blob,
        allowance: Allowance,
    ) -> Stored<Result<(), Full>>;

    /// Appends `piece` to a blob that is still `old`, and so makes it `new`. If the earlier pieces
    /// are lost, it deletes the blob and reports a conflict. The caller must not drop the future.
    async fn extend_blob(&self, id: BlobId, old: Blob, new: Blob, piece: Arc<[u8]>) -> Stored<()>;

    /// So many bytes of a blob from `offset` on, unless they are gone.
    async fn blob_piece(&self, id: BlobId, offset: u64, bytes: usize) -> Stored<Option<Vec<u8>>>;

    /// Deletes a blob that is still `old`. The caller must not drop the future.
    async fn delete_blob(&self, id: BlobId, old: Blob) -> Stored<()>;

    /// Deletes an account's blobs, whole or not. The caller must not drop the future.
    async fn delete_blobs_of(&self, owner: AccountId) -> Stored<()>;

    /// Deletes the blobs that have expired, and any bytes that belong to no blob.
    async fn expire_blobs(&self, expiry: Expiry) -> Stored<()>;

    async fn device(&self, id: DeviceId) -> Stored<Option<Device>> {
        Ok(self.devices(vec![id]).await?.pop().flatten())
    }

    async fn stock(&self, id: DeviceId) -> Stored<Option<Stock>> {
        Ok(self.stocks(vec![id]).await?.pop().flatten())
    }

    async fn head(&self, group: GroupId) -> Stored<Option<Head>> {
        Ok(self.status(group, Vec::new()).await?.head)
    }
}

/// About how much a reader takes from one group before it turns to the next.
pub(crate) const PAGE_BYTES: usize = 256 << 10;

pub(crate) type Turn = Option<Arc<dyn Send + Sync>>;

pub(crate) type Stored<T> = Result<T, StorageError>;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum StorageError {
    /// Nothing was written.
    #[error("a write lost a race")]
    Conflict,
    /// A write may have happened, whole.
    #[error("{0}")]
    Failed(String),
}

impl StorageError {
    pub(crate) fn damaged(what: impl std::fmt::Display) -> Self {
        Self::Failed(format!("the store is damaged: {what}; restore a backup"))
    }
}
