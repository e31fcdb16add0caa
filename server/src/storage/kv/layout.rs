//! The keys and rows of the key-value store. Numbers in keys are big-endian, so that they sort.

use prost::Message;
use sheaf_disk::{Batch, KeyRange, Order, Row, Store};
use sheaf_proto::{Cursor, DeviceId, GroupId, fixed, wire};

use crate::storage::{Content, Head, Receipt, RenewalId, Retention, StorageError, Stored};

/// The first byte of a key. Each comment gives the rest of the key, and then the value.
#[derive(Clone, Copy, Debug, prost::Enumeration)]
#[repr(u8)]
pub(crate) enum Table {
    /// Nothing: the format, suite and realm.
    Identity = 0,
    /// Account: `Account`.
    Account = 1,
    /// Name: the account's id.
    Name = 2,
    /// Hash of a name's skeleton: nothing.
    Skeleton = 3,
    /// Invite: `Invite`.
    Invite = 4,
    /// Device: `Device`.
    Device = 5,
    /// Device: `Stock`.
    Stock = 6,
    /// Device, leaf key hash: the bundle.
    Bundle = 7,
    /// Device, leaf key hash: a time.
    HandedOut = 8,
    /// Device: its revocation.
    Unannounced = 9,
    /// Device, group, join epoch: `Membership`.
    Membership = 10,
    /// Group: [`HeadRow`].
    Head = 11,
    /// Group: `Retention`.
    Retention = 12,
    /// Group, seq: [`EntryRow`]. An expired message has none.
    Entry = 13,
    /// Group, seq: a message that is too long for its entry's row.
    LongMessage = 14,
    /// Group, seq: the chain of an expired message.
    Chain = 15,
    /// Group, seq: `CommitHeader`.
    Header = 16,
    /// Group, seq: `Ciphertexts`.
    Ciphertexts = 17,
    /// Group, slot, complement of the epoch: the part, or nothing for a blank.
    State = 18,
    /// Group, position: a public key.
    Key = 19,
    /// Group: the public repair key.
    RepairKey = 20,
    /// Group, seq: a request.
    OpenRequest = 21,
    /// Group, device, action: a seq. Since format 2 it is only for receipts that never expire.
    Receipt = 22,
    /// Blob: `Blob`.
    Blob = 23,
    /// Account, or nothing for all accounts: what the blobs take up.
    BlobUsage = 24,
    /// Blob, offset: a piece. Only a relay without files has these.
    BlobPiece = 25,
    /// Account, while it is being deleted: nothing.
    Deleting = 26,
    /// Group, epoch, position: `RenewalCiphertext`.
    Renewal = 27,
    /// Number: `SignedHead`.
    KeyLog = 28,
    /// Report: `Report`.
    Report = 29,
    /// Report: its evidence.
    Evidence = 30,
    /// Account, report: nothing.
    Reporter = 31,
    /// Group: the first epoch whose state is whole, unless that is 0.
    OldestState = 32,
}

impl Table {
    pub(crate) fn key(self, parts: &[&[u8]]) -> Vec<u8> {
        let mut key = vec![self as u8];
        parts.iter().for_each(|part| key.extend_from_slice(part));
        key
    }

    pub(crate) fn range(self, prefix: &[&[u8]]) -> KeyRange {
        KeyRange::prefix(&self.key(prefix))
    }

    pub(crate) fn of_group(self, group: GroupId) -> Vec<u8> {
        self.key(&[group.as_bytes()])
    }

    pub(crate) fn of_device(self, device: DeviceId) -> Vec<u8> {
        self.key(&[device.as_bytes()])
    }

    pub(crate) fn at(self, group: GroupId, number: impl Into<u64>) -> Vec<u8> {
        self.key(&[group.as_bytes(), &number.into().to_be_bytes()])
    }

    /// The rows whose keys come after `id`, or all of them.
    pub(crate) fn after(self, id: Option<impl AsRef<[u8]>>) -> KeyRange {
        let mut range = self.range(&[]);
        if let Some(id) = id {
            range.start = self.key(&[id.as_ref(), &[0]]);
        }
        range
    }

    /// A group's rows with `after < seq <= through`.
    pub(crate) fn between(self, group: GroupId, after: u64, through: u64) -> KeyRange {
        let [start, end] = [after, through].map(|seq| self.at(group, seq.saturating_add(1)));
        KeyRange::new(start, end)
    }
}

pub(crate) fn receipt_key(group: GroupId, receipt: Receipt) -> Vec<u8> {
    Table::Receipt.key(&[group.as_bytes(), &receipt_bytes(receipt)])
}

pub(crate) fn receipt_bytes((device, action): Receipt) -> Vec<u8> {
    [&device.as_bytes()[..], &action.to_bytes()].concat()
}

pub(crate) fn renewal_key(group: GroupId, (epoch, node): RenewalId) -> Vec<u8> {
    let node = u32::from(node).to_be_bytes();
    Table::Renewal.key(&[group.as_bytes(), &epoch.to_be_bytes(), &node])
}

/// The `N` bytes of a key that start at `offset`.
pub(crate) fn field<const N: usize>(key: &[u8], offset: usize) -> Stored<[u8; N]> {
    let bytes = key.get(offset..).and_then(<[u8]>::first_chunk);
    bytes
        .copied()
        .ok_or_else(|| StorageError::damaged("a row is too short"))
}

/// The number in a key from [`Table::at`].
pub(crate) fn seq_of(key: &[u8]) -> Stored<u64> {
    field(key, 17).map(u64::from_be_bytes)
}

#[derive(Message)]
pub(crate) struct HeadRow {
    #[prost(message, required, tag = "1")]
    end: wire::Cursor,
    #[prost(uint64, tag = "2")]
    epoch: u64,
    #[prost(uint64, tag = "3")]
    fence: u64,
    #[prost(uint64, tag = "4")]
    pub(crate) written: u64,
    #[prost(uint32, tag = "5")]
    renewals: u32,
    #[prost(uint64, tag = "6")]
    renewal_bytes: u64,
}

impl HeadRow {
    pub(crate) fn new(head: Head) -> Self {
        Self {
            end: head.end.to_wire(),
            epoch: head.epoch,
            fence: head.fence,
            written: head.written,
            renewals: head.renewals,
            renewal_bytes: head.renewal_bytes,
        }
    }

    pub(crate) fn read(store: &dyn Store, group: GroupId) -> Stored<Option<Head>> {
        let Some(row) = get::<Self>(store, &Table::Head.of_group(group))? else {
            return Ok(None);
        };
        Ok(Some(Head {
            end: Cursor::parse(&row.end).map_err(StorageError::damaged)?,
            epoch: row.epoch,
            fence: row.fence,
            written: row.written,
            renewals: row.renewals,
            renewal_bytes: row.renewal_bytes,
        }))
    }
}

#[derive(Message)]
pub(crate) struct EntryRow {
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) chain: Vec<u8>,
    #[prost(uint64, tag = "2")]
    pub(crate) time: u64,
    #[prost(uint64, tag = "3")]
    pub(crate) expiring: u64,
    /// What format 1 has in place of `receipts`: the keys of rows in [`Table::Receipt`].
    #[prost(bytes = "vec", repeated, tag = "4")]
    pub(crate) receipt_keys: Vec<Vec<u8>>,
    /// The receipts that expire with it, each as [`receipt_bytes`].
    #[prost(bytes = "vec", repeated, tag = "15")]
    pub(crate) receipts: Vec<Vec<u8>>,
    #[prost(oneof = "EntryKind", tags = "5, 6, 7, 8, 9")]
    pub(crate) kind: Option<EntryKind>,
}

#[derive(prost::Oneof)]
pub(crate) enum EntryKind {
    #[prost(message, tag = "5")]
    Message(wire::SealedMessage),
    #[prost(message, tag = "6")]
    LongMessage(()),
    #[prost(message, tag = "7")]
    Request(wire::Request),
    #[prost(message, tag = "8")]
    Commit(()),
    #[prost(message, tag = "9")]
    Renewal(wire::Renewal),
}

impl EntryRow {
    /// The receipts that expire with it, in either format.
    pub(crate) fn receipts(&self) -> impl Iterator<Item = &[u8]> {
        let earlier = self.receipt_keys.iter().filter_map(|key| key.get(17..));
        earlier.chain(self.receipts.iter().map(Vec::as_slice))
    }
}

pub(crate) fn chain_from(bytes: &[u8]) -> Stored<[u8; 32]> {
    fixed(bytes, "hash of a log").map_err(StorageError::damaged)
}

pub(crate) fn decode<T: Message + Default>(value: &[u8]) -> Stored<T> {
    T::decode(value).map_err(StorageError::damaged)
}

pub(crate) fn get<T: Message + Default>(store: &dyn Store, key: &[u8]) -> Stored<Option<T>> {
    store.get(key)?.as_deref().map(decode).transpose()
}

/// Puts `new`, on the condition that the row is still `old`.
pub(crate) fn swap<T: Message>(batch: &mut Batch, key: Vec<u8>, old: Option<&T>, new: &T) {
    batch.expect(key.clone(), old.map(Message::encode_to_vec));
    batch.put(key, new.encode_to_vec());
}

pub(crate) const ROWS_PER_SCAN: usize = 128;

/// The rows in `range`, read a few at a time. Short scans keep the store's writer moving.
pub(crate) fn rows(store: &dyn Store, mut range: KeyRange) -> impl Iterator<Item = Stored<Row>> {
    let (mut page, mut more) = (Vec::new().into_iter(), true);
    std::iter::from_fn(move || {
        if page.as_slice().is_empty() && std::mem::take(&mut more) {
            let rows = match store.scan(&range, Order::Ascending, ROWS_PER_SCAN) {
                Ok(rows) => rows,
                Err(error) => return Some(Err(error.into())),
            };
            if let Some((last, _)) = rows.get(ROWS_PER_SCAN - 1) {
                (range.start, more) = ([last, &[0][..]].concat(), true);
            }
            page = rows.into_iter();
        }
        page.next().map(Ok)
    })
}

/// Parses each row in `range`, as it is read.
pub(crate) fn parsed<T>(
    store: &dyn Store,
    range: KeyRange,
    parse: impl Fn(&[u8], &[u8]) -> Stored<T>,
) -> impl Iterator<Item = Stored<T>> {
    rows(store, range).map(move |row| row.and_then(|(key, value)| parse(&key, &value)))
}

impl From<sheaf_disk::Error> for StorageError {
    fn from(error: sheaf_disk::Error) -> Self {
        match error {
            sheaf_disk::Error::Conflict => Self::Conflict,
            other => Self::Failed(other.to_string()),
        }
    }
}

pub(crate) fn retention_of(store: &dyn Store, group: GroupId) -> Stored<Retention> {
    Ok(get(store, &Table::Retention.of_group(group))?.unwrap_or_default())
}

pub(crate) fn oldest_state_of(store: &dyn Store, group: GroupId) -> Stored<u64> {
    Ok(get(store, &Table::OldestState.of_group(group))?.unwrap_or(0))
}

/// Parses a row whose key is a table and an id.
pub(crate) fn id_and_record<const N: usize, T: Message + Default>(
    key: &[u8],
    value: &[u8],
) -> Stored<([u8; N], T)> {
    Ok((field(key, 1)?, decode(value)?))
}

/// What an entry holds. It is `None` for a long message that has expired since its row was read.
pub(crate) fn content_of(
    store: &dyn Store,
    group: GroupId,
    seq: u64,
    kind: Option<EntryKind>,
) -> Stored<Option<Content>> {
    Ok(
        match kind.ok_or_else(|| StorageError::damaged("an entry is empty"))? {
            EntryKind::Message(message) => Some(Content::Message(message)),
            EntryKind::LongMessage(()) => {
                get(store, &Table::LongMessage.at(group, seq))?.map(Content::Message)
            }
            EntryKind::Request(request) => Some(Content::Request(request)),
            EntryKind::Renewal(renewal) => Some(Content::Renewal(renewal)),
            EntryKind::Commit(()) => Some(Content::Commit),
        },
    )
}

pub(crate) fn put(batch: &mut Batch, key: Vec<u8>, value: &impl Message) {
    batch.put(key, value.encode_to_vec());
}
