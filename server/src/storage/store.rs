//! What the relay needs of a store. There is one trait for each kind of data.

use std::sync::Arc;

use async_trait::async_trait;
use prost::bytes::Bytes;
use sheaf_proto::{AccountId, Cursor, DeviceId, GroupId, Hash, Name, Position, wire};

use super::{blob::*, error::Stored, records::*, report::*};

/// The relay's durable state.
///
/// Reads see only what is durable. Each write is atomic, returns once it is durable, and is
/// conditional on what its caller read, so several relays can share one database.
///
/// A method that takes a list of ids gives one answer for each, in the same order.
pub(crate) trait Storage:
    DirectoryStore + KeyLogStore + LogStore + RetentionStore + BlobStore + ReportStore + Send + Sync
{
}

impl<T> Storage for T where
    T: DirectoryStore
        + KeyLogStore
        + LogStore
        + RetentionStore
        + BlobStore
        + ReportStore
        + Send
        + Sync
{
}

/// Accounts, invites, devices and key packages.
#[async_trait]
pub(crate) trait DirectoryStore {
    async fn account(&self, id: AccountId) -> Stored<Option<Account>>;

    async fn accounts_named(&self, names: Vec<Option<Name>>) -> Stored<Vec<Option<Account>>>;

    /// Whether this hash of a skeleton is taken. Names that look alike have the same skeleton.
    async fn skeleton_taken(&self, skeleton: Hash) -> Stored<bool>;

    /// The first `limit` accounts whose names come after `name`, in the order of their bytes.
    async fn accounts_after(&self, name: String, limit: usize) -> Stored<Vec<Account>>;

    /// The accounts that are [`AccountStatus::Deleting`].
    async fn deleting(&self) -> Stored<Vec<AccountId>>;

    async fn invite(&self, id: InviteId) -> Stored<Option<Invite>>;

    /// The first `limit` invites whose ids come after `id`, in the order of their bytes.
    async fn invites_after(
        &self,
        id: Option<InviteId>,
        limit: usize,
    ) -> Stored<Vec<(InviteId, Invite)>>;

    async fn devices(&self, ids: Vec<DeviceId>) -> Stored<Vec<Option<Device>>>;

    async fn stocks(&self, ids: Vec<DeviceId>) -> Stored<Vec<Option<Stock>>>;

    /// Looks up key packages, each by its device and its leaf key hash.
    async fn packages(&self, ids: Vec<(DeviceId, Vec<u8>)>) -> Stored<Vec<Package>>;

    async fn update(&self, update: Update) -> Stored<()>;

    /// The revocations that may be missing from some of their device's groups.
    async fn unannounced(&self) -> Stored<Vec<wire::Revocation>>;

    /// Notes that every group of `device` has its revocation.
    async fn announced(&self, device: DeviceId) -> Stored<()>;
}

/// The heads of the log of keys.
#[async_trait]
pub(crate) trait KeyLogStore {
    /// The first [`HEADS_PER_READ`] heads that follow the one with this number.
    async fn heads_after(&self, number: u64) -> Stored<Vec<SignedHead>>;

    /// It is a conflict if a head has that number.
    async fn append_head(&self, head: SignedHead) -> Stored<()>;
}

/// Each group's log, its public state in recent epochs, and its members.
#[async_trait]
pub(crate) trait LogStore {
    /// The end of a group's log, and the seq that each of `receipts` got, if it got one.
    async fn status(&self, group: GroupId, receipts: Vec<Receipt>) -> Stored<GroupStatus>;

    /// Queues behind the other relays that write to a group. While the result is held, an append
    /// loses no race to theirs.
    async fn turn(&self, _group: GroupId) -> Stored<Turn> {
        Ok(None)
    }

    async fn append(&self, append: Append) -> Stored<()>;

    /// The hash of the log up to `seq`, if the log is that long.
    async fn chain(&self, group: GroupId, seq: u64) -> Stored<Option<Hash>>;

    /// The stored entries that follow `after`, up to about [`PAGE_BYTES`].
    async fn scan_log(&self, group: GroupId, after: u64) -> Stored<Scan>;

    /// The commit that the log has at `seq`.
    async fn commit(&self, group: GroupId, seq: u64) -> Stored<Commit>;

    /// A renewal's ciphertext, unless retention has deleted it.
    async fn renewal(&self, group: GroupId, id: RenewalId) -> Stored<Option<RenewalCiphertext>>;

    /// The public state as the commit of an epoch left it. For the next epoch, it is the present
    /// state with its renewals. It holds only if [`RetentionStore::oldest_state`], read afterwards,
    /// is not past `epoch`.
    async fn state(&self, group: GroupId, epoch: u64) -> Stored<Vec<wire::StatePart>>;

    /// The latest public key at each position, and the repair key.
    async fn keys(&self, group: GroupId, positions: Vec<Position>) -> Stored<Keys>;

    /// The requests that no commit has closed, each with its seq.
    async fn open_requests(&self, group: GroupId) -> Stored<Vec<(u64, wire::Request)>>;

    /// Every group that `device` is or was in.
    async fn groups_of(&self, device: DeviceId) -> Stored<Vec<GroupId>>;

    /// For each device, the groups that it is in now.
    async fn present_groups(&self, devices: Vec<DeviceId>) -> Stored<Vec<Vec<GroupId>>>;

    /// The end of the log of each group that `device` is in now.
    async fn present_ends(&self, device: DeviceId) -> Stored<Vec<(GroupId, Cursor)>>;

    /// A device's memberships of one group, oldest first.
    async fn memberships(&self, device: DeviceId, group: GroupId) -> Stored<Vec<Membership>>;
}

/// Finding the oldest rows, and deleting them. The caller decides which have expired.
#[async_trait]
pub(crate) trait RetentionStore {
    /// The next few logs after that of `group`, in the order of their ids.
    async fn logs_after(&self, group: Option<GroupId>) -> Stored<Vec<KeptLog>>;

    /// The header of the last commit that was appended before `time`.
    async fn header_before(&self, group: GroupId, time: u64) -> Stored<Option<wire::Header>>;

    async fn retention(&self, group: GroupId) -> Stored<Retention>;

    /// The first `limit` stored entries that follow `after`.
    async fn entries_after(
        &self,
        group: GroupId,
        after: u64,
        limit: usize,
    ) -> Stored<Vec<EntryInfo>>;

    /// The first `limit` commits that still have their ciphertexts.
    async fn commits_with_ciphertexts(
        &self,
        group: GroupId,
        limit: usize,
    ) -> Stored<Vec<EntryInfo>>;

    async fn trim(&self, trim: Trim) -> Stored<()>;

    /// The first epoch whose public state is still stored.
    async fn oldest_state(&self, group: GroupId) -> Stored<u64>;

    /// Raises [`Self::oldest_state`] to `epoch`, and then deletes what only earlier states have.
    async fn forget_states(&self, group: GroupId, epoch: u64) -> Stored<()>;

    /// Forgets the key packages that were handed out before `cutoff`.
    async fn expire_packages(&self, cutoff: u64) -> Stored<()>;

    /// Counts [`GroupStatus::total_bytes`] afresh.
    async fn recount(&self) -> Stored<u64>;
}

/// The blobs that hold attachments. The future of a write must be polled to its end, since a blob's
/// row and its file change one after the other.
#[async_trait]
pub(crate) trait BlobStore {
    async fn blob(&self, id: BlobId) -> Stored<Option<Blob>>;

    /// The next few blobs after `id`, in the order of their ids.
    async fn blobs_after(&self, id: Option<BlobId>) -> Stored<Vec<(BlobId, Blob)>>;

    /// Some of an account's blobs. It is empty only if the account has none.
    async fn blobs_of(&self, owner: AccountId) -> Stored<Vec<(BlobId, Blob)>>;

    /// Makes a blob under a free id, unless its whole size does not fit in the allowance.
    async fn reserve_blob(
        &self,
        id: BlobId,
        blob: Blob,
        allowance: Allowance,
    ) -> Stored<Result<(), Full>>;

    /// Appends `piece` to a blob that is still `old`, and so makes it `new`. If the earlier pieces
    /// are lost, it deletes the blob and reports a conflict.
    async fn extend_blob(&self, id: BlobId, old: Blob, new: Blob, piece: Bytes) -> Stored<()>;

    /// Gives a blob that is still `old` some or all of what it lacks of the whole blob `source`, and
    /// notes the time. It is a conflict if that has been replaced, and `false` if its bytes are lost.
    async fn copy_blob(
        &self,
        source: (BlobId, Blob),
        id: BlobId,
        old: Blob,
        now: u64,
    ) -> Stored<bool>;

    /// Replaces the groups of a blob that is still `old`.
    async fn set_blob_groups(&self, id: BlobId, old: Blob, groups: Vec<Vec<u8>>) -> Stored<()>;

    /// Reads `bytes` of a blob from `offset` on, unless they are gone.
    async fn blob_piece(&self, id: BlobId, offset: u64, bytes: usize) -> Stored<Option<Vec<u8>>>;

    /// Deletes a blob that is still `old`.
    async fn delete_blob(&self, id: BlobId, old: Blob) -> Stored<()>;

    /// Deletes any bytes that belong to no blob, as a crash can leave them.
    async fn sweep_orphans(&self) -> Stored<()> {
        Ok(())
    }
}

/// The messages that users have shown to the operator.
#[async_trait]
pub(crate) trait ReportStore {
    /// Stores a report with its encoded evidence, unless it is known or past a limit.
    async fn file_report(
        &self,
        id: ReportId,
        report: Report,
        evidence: Vec<u8>,
        limits: ReportLimits,
    ) -> Stored<Filing>;

    /// A report with its evidence.
    async fn report(&self, id: ReportId) -> Stored<Option<(Report, Vec<u8>)>>;

    /// The first `limit` reports whose ids come after `id`, in the order of their bytes.
    async fn reports_after(&self, id: Option<ReportId>, limit: usize) -> Stored<Vec<Report>>;

    /// Says whether there was such a report.
    async fn delete_report(&self, id: ReportId) -> Stored<bool>;
}

pub(crate) const HEADS_PER_READ: usize = 64;

/// About how much a reader takes from one group before it turns to the next.
pub(crate) const PAGE_BYTES: usize = 256 << 10;

/// A lock on a group across relays, which is released on drop.
pub(crate) type Turn = Option<Arc<dyn Send + Sync>>;
