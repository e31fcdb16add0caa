//! What is stored, and the writes that change it. The protobuf tags are part of the stored format.

use std::{collections::BTreeSet, fmt, sync::Arc};

use prost::Message;
use sheaf_proto::{
    AccountId, Cursor, DeviceId, GroupId, Hash, Position, Renewers, Routing, Slot, wire,
};

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Account {
    #[prost(string, tag = "1")]
    pub(crate) name: String,
    /// The certificates of its devices that are not revoked.
    #[prost(message, repeated, tag = "2")]
    pub(crate) devices: Vec<wire::Certificate>,
    #[prost(message, repeated, tag = "3")]
    pub(crate) revocations: Vec<wire::Revocation>,
    #[prost(enumeration = "AccountStatus", tag = "4")]
    pub(crate) status: i32,
    #[prost(uint64, tag = "5")]
    pub(crate) created: u64,
    /// The id of the invite that made it.
    #[prost(bytes = "vec", tag = "6")]
    pub(crate) invite: Vec<u8>,
    /// The owner's signed request, while the account is being deleted.
    #[prost(message, optional, tag = "7")]
    pub(crate) deletion: Option<wire::Deletion>,
    /// Grows with each suspension and resumption, which tells whether the journal has a later one.
    #[prost(uint64, tag = "8")]
    pub(crate) status_serial: u64,
    /// Kept for the journal, while the account is being deleted.
    #[prost(message, optional, tag = "9")]
    pub(crate) former_name: Option<FormerName>,
    /// One if it has replaced its first key, and more if that is disputed.
    #[prost(message, repeated, tag = "10")]
    pub(crate) keys: Vec<Branch>,
    /// The devices that no later key has endorsed, until they are revoked too.
    #[prost(message, repeated, tag = "11")]
    pub(crate) shut_out: Vec<wire::Certificate>,
}

/// One history of an account's key.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Branch {
    #[prost(message, required, tag = "1")]
    pub(crate) history: wire::KeyHistory,
    /// When the relay took each replacement.
    #[prost(uint64, repeated, tag = "2")]
    pub(crate) times: Vec<u64>,
    /// When the device that began this branch was registered.
    #[prost(uint64, tag = "3")]
    pub(crate) witness_registered: u64,
}

/// A head of the log of keys.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct SignedHead {
    #[prost(message, required, tag = "1")]
    pub(crate) head: wire::DirectoryHead,
    #[prost(uint64, tag = "2")]
    pub(crate) time: u64,
    /// The listings that differ from those of the head before.
    #[prost(message, repeated, tag = "3")]
    pub(crate) changes: Vec<wire::Listing>,
}

impl Account {
    pub(crate) fn histories(&self) -> Vec<wire::KeyHistory> {
        self.keys.iter().map(|it| it.history.clone()).collect()
    }

    /// Whether it only holds the status of an account that a restore has lost, until that registers
    /// again.
    pub(crate) fn is_placeholder(&self) -> bool {
        self.name.is_empty() && !self.is_deleted()
    }

    /// Whether its deletion has begun.
    pub(crate) fn is_deleted(&self) -> bool {
        matches!(
            self.status(),
            AccountStatus::Deleting | AccountStatus::Deleted
        )
    }
}

/// What became of a deleted account's name.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct FormerName {
    /// The hash of its skeleton, which stays taken. It is absent if the name was freed.
    #[prost(bytes = "vec", optional, tag = "1")]
    pub(crate) kept: Option<Vec<u8>>,
}

/// Whether an account may use the relay. Its devices have a copy, so that a call takes one read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
#[repr(i32)]
pub(crate) enum AccountStatus {
    Active = 0,
    Suspended = 1,
    /// It is shut out, but its groups may not know yet and its blobs may still be there. The record
    /// has no name. It lists the devices that it had, and the revocations to announce.
    Deleting = 2,
    /// The deletion is finished, and the record holds nothing but this status.
    Deleted = 3,
}

/// Names an invite in the store, which counts its uses.
pub(crate) type InviteId = [u8; 12];

/// An invite that the admin API has issued, or that has been used or revoked.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Invite {
    /// How many accounts it has made.
    #[prost(uint32, tag = "1")]
    pub(crate) used: u32,
    /// This and `expires` are copies of what its token says, if the relay has seen that.
    #[prost(uint32, optional, tag = "2")]
    pub(crate) uses: Option<u32>,
    #[prost(uint64, optional, tag = "3")]
    pub(crate) expires: Option<u64>,
    #[prost(bool, tag = "4")]
    pub(crate) revoked: bool,
    #[prost(uint64, optional, tag = "5")]
    pub(crate) issued: Option<u64>,
    #[prost(string, tag = "6")]
    pub(crate) note: String,
    /// As `uses`: the name that its account must have, or empty.
    #[prost(string, tag = "7")]
    pub(crate) name: String,
}

#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub(crate) struct Device {
    /// It is absent once the device is deleted or revoked, even if it never registered.
    #[prost(message, optional, tag = "1")]
    pub(crate) certificate: Option<wire::Certificate>,
    /// How many groups it is in.
    #[prost(uint32, tag = "2")]
    pub(crate) groups: u32,
    /// When it was registered.
    #[prost(uint64, tag = "3")]
    pub(crate) registered: u64,
    /// A copy of its account's status. It is never [`AccountStatus::Deleting`].
    #[prost(enumeration = "AccountStatus", tag = "4")]
    pub(crate) status: i32,
    #[prost(string, optional, tag = "5")]
    pub(crate) push_token: Option<String>,
    /// Kept only while it has a push token.
    #[prost(message, optional, tag = "6")]
    pub(crate) presence: Option<Presence>,
}

/// What relays tell each other of a device, to decide whether it needs a push.
#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct Presence {
    /// When its latest stream began.
    #[prost(uint64, tag = "1")]
    pub(crate) came: u64,
    /// When a relay last had a stream of it.
    #[prost(uint64, tag = "2")]
    pub(crate) seen: u64,
    /// Whether that stream was still open at that time.
    #[prost(bool, tag = "3")]
    pub(crate) following: bool,
    /// When a relay last decided to push to it, or 0 if it has connected since.
    #[prost(uint64, tag = "4")]
    pub(crate) pushed: u64,
}

/// Leaves out the push token.
impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device")
            .field("certificate", &self.certificate)
            .field("groups", &self.groups)
            .field("status", &self.status())
            .finish_non_exhaustive()
    }
}

/// The list of a device's key packages.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Stock {
    /// Oldest first.
    #[prost(message, repeated, tag = "1")]
    pub(crate) one_time: Vec<Offer>,
    #[prost(message, optional, tag = "2")]
    pub(crate) last_resort: Option<Offer>,
    #[prost(bool, tag = "3")]
    pub(crate) last_resort_used: bool,
    /// Whether the device is revoked or deleted, so that it can publish no more.
    #[prost(bool, tag = "4")]
    pub(crate) closed: bool,
    /// A count of all that it has published. With it, a conditional write cannot mistake the stock
    /// for an earlier one after a package has come and gone.
    #[prost(uint64, tag = "5")]
    pub(crate) published: u64,
}

impl Stock {
    /// The stock of a device that is revoked or deleted.
    pub(crate) fn closed() -> Self {
        Self {
            closed: true,
            ..Self::default()
        }
    }

    pub(crate) fn offers(&self) -> impl Iterator<Item = &Offer> {
        self.one_time.iter().chain(&self.last_resort)
    }
}

/// A key package in a [`Stock`].
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Offer {
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) hash: Vec<u8>,
    #[prost(uint64, tag = "2")]
    pub(crate) expires: u64,
    /// The size of its bundle.
    #[prost(uint32, tag = "3")]
    pub(crate) bytes: u32,
}

/// What is known under a leaf key hash.
pub(crate) enum Package {
    Unknown,
    Held(Box<wire::KeyBundle>),
    /// It has been claimed. That is remembered, so that publishing it again does not hand it out
    /// twice.
    HandedOut,
}

/// Replaces a record, unless it is no longer `old`.
pub(crate) struct Swap<K, V> {
    pub(crate) id: K,
    pub(crate) old: Option<V>,
    pub(crate) new: V,
}

impl<K, V> Swap<K, V> {
    pub(crate) fn new(id: K, old: Option<V>, new: V) -> Self {
        Self { id, old, new }
    }
}

/// One change to the directory.
#[derive(Default)]
pub(crate) struct Update {
    pub(crate) account: Option<Swap<AccountId, Account>>,
    /// What becomes of the name of `account`.
    pub(crate) naming: Option<Naming>,
    pub(crate) invite: Option<Swap<InviteId, Invite>>,
    pub(crate) devices: Vec<Swap<DeviceId, Device>>,
    pub(crate) stocks: Vec<Swap<DeviceId, Stock>>,
    /// The bundles of the offers that `stocks` gain, each with its leaf key hash.
    pub(crate) published: Vec<(DeviceId, Vec<u8>, wire::KeyBundle)>,
    /// The one-time packages that were claimed, each with the time from which retention counts.
    pub(crate) handed_out: Vec<(DeviceId, Vec<u8>, u64)>,
    /// A revocation to list as unannounced, until all of its device's groups have it.
    pub(crate) revocation: Option<(DeviceId, wire::Revocation)>,
}

impl Update {
    /// The key packages that leave their stocks, whose bundles are to be deleted.
    pub(crate) fn dropped_packages(&self) -> Vec<(DeviceId, &[u8])> {
        let mut dropped = Vec::new();
        for Swap { id, old, new } in &self.stocks {
            let kept: BTreeSet<_> = new.offers().map(|offer| &offer.hash).collect();
            let before = old.iter().flat_map(Stock::offers);
            let gone = before.filter(|offer| !kept.contains(&offer.hash));
            dropped.extend(gone.map(|offer| (*id, &offer.hash[..])));
        }
        dropped
    }
}

pub(crate) enum Naming {
    /// The new record takes its name and this hash of a skeleton. Both must be free.
    Take(Hash),
    /// The old record's name finds no account from now on. Its skeleton is freed only if it is given.
    Drop(Option<Hash>),
    /// This hash of a skeleton is taken from now on, whether or not it was before.
    Reserve(Hash),
}

/// The end of a group's log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Head {
    pub(crate) end: Cursor,
    pub(crate) epoch: u64,
    /// The seq that a sender must have seen: that of the last commit, or request that needs one.
    pub(crate) fence: u64,
    /// The bytes of all entries so far, whether or not retention has deleted them.
    pub(crate) written: u64,
    /// How many renewals the epoch has had.
    pub(crate) renewals: u32,
    /// How much of `written` their ciphertexts take. It is freed with the next commit's.
    pub(crate) renewal_bytes: u64,
}

pub(crate) struct GroupStatus {
    pub(crate) head: Option<Head>,
    /// The bytes that this group takes up.
    pub(crate) group_bytes: u64,
    /// The bytes that all groups take up.
    pub(crate) total_bytes: u64,
    pub(crate) receipts: Vec<Option<u64>>,
}

/// What retention needs to know of a log before it looks closer.
#[derive(Debug, PartialEq)]
pub(crate) struct KeptLog {
    pub(crate) group: GroupId,
    /// As [`GroupStatus::group_bytes`].
    pub(crate) bytes: u64,
    /// The time of the first entry that [`Cutoffs::messages`] has not passed.
    pub(crate) oldest: Option<u64>,
}

/// How far retention has got in a log. It is stored apart from the [`Head`], so that it races with
/// no append.
#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct Retention {
    /// The messages up to this seq are deleted. Commits among them may still have their ciphertexts.
    #[prost(uint64, tag = "1")]
    pub(crate) through: u64,
    /// How much of [`Head::written`] has been deleted.
    #[prost(uint64, tag = "2")]
    pub(crate) freed: u64,
}

/// What retention needs to know of an entry.
pub(crate) struct EntryInfo {
    pub(crate) seq: u64,
    pub(crate) time: u64,
    pub(crate) is_commit: bool,
    /// See [`NewEntry::expiring`].
    pub(crate) expiring: u64,
}

/// Deletes the oldest parts of a log, unless its [`Retention`] is no longer `before`. Of the entries
/// that `after` newly passes, each message is replaced by its hash, and the receipts that expire go.
pub(crate) struct Trim {
    pub(crate) group: GroupId,
    pub(crate) before: Retention,
    pub(crate) after: Retention,
    /// The seqs of the commits whose ciphertexts go, in order. Those of all earlier renewals go too.
    pub(crate) ciphertexts: Vec<u64>,
}

/// The times before which parts of a log are deleted.
#[derive(Clone, Copy)]
pub(crate) struct Cutoffs {
    /// The cutoff for messages and for the receipts that expire, so that none goes before its entry.
    pub(crate) messages: u64,
    /// The cutoff for those of commits and welcomes. None goes before the messages that precede it.
    pub(crate) ciphertexts: u64,
}

/// An idempotency key: it names something that enters a group's log at most once.
pub(crate) type Receipt = (DeviceId, Action);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Action {
    /// Whatever the device submitted under this id.
    Submission([u8; 16]),
    /// Its leave request for the membership that began in this epoch.
    Leave(u64),
    /// Its stranded notice for the membership that began in this epoch.
    Stranded(u64),
    /// Its moved notice for the membership that began in this epoch.
    Moved(u64),
    Revoked,
    /// The deletion of the account whose id stands in the device's place.
    Deleted,
    /// The taking of the account key whose id stands in the device's place.
    Replaced,
    /// Its arrival, which is repeated at most daily. `day` counts from 1970, and `since` is the epoch
    /// in which the account's senior device joined.
    Arrived {
        day: u64,
        since: u64,
    },
}

impl Action {
    /// How it is stored.
    pub(crate) fn to_bytes(self) -> Vec<u8> {
        let (kind, detail): (u8, &[u8]) = match &self {
            Self::Submission(id) => (0, id),
            Self::Leave(joined) => (1, &joined.to_be_bytes()),
            Self::Stranded(joined) => (2, &joined.to_be_bytes()),
            Self::Moved(joined) => (4, &joined.to_be_bytes()),
            Self::Revoked => (3, &[]),
            Self::Deleted => (6, &[]),
            Self::Replaced => (7, &[]),
            Self::Arrived { day, since } => (5, &[day.to_be_bytes(), since.to_be_bytes()].concat()),
        };
        [&[kind], detail].concat()
    }

    /// Whether retention forgets it.
    pub(crate) fn expires(self) -> bool {
        matches!(self, Self::Submission(_) | Self::Arrived { .. })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub(crate) place: Cursor,
    pub(crate) content: Content,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Content {
    Message(wire::SealedMessage),
    Request(wire::Request),
    /// A renewal, whose ciphertext is stored apart as a [`RenewalCiphertext`].
    Renewal(wire::Renewal),
    /// A commit, whose header and ciphertexts are stored apart as a [`Commit`].
    Commit,
    /// It stands for all messages since the entry before, which have expired. It is never stored.
    Expired,
}

impl Content {
    /// About how many bytes it holds.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Message(message) => message_bytes(message),
            Self::Request(request) => request.encoded_len(),
            Self::Renewal(renewal) => renewal.encoded_len(),
            Self::Commit | Self::Expired => 0,
        }
    }
}

/// What a message holds beside its fields of fixed size.
pub(crate) fn message_bytes(message: &wire::SealedMessage) -> usize {
    message.ciphertext.len() + message.annex.len() + size_of_val(&message.annex_leaves[..])
}

/// The rows that one read of a log has found.
pub(crate) struct Scan {
    pub(crate) entries: Vec<Entry>,
    /// The last seq that the read has covered. Any seq up to it without an entry has expired.
    pub(crate) through: u64,
    /// See [`Page::end`].
    pub(crate) end: u64,
}

/// Consecutive entries of a log.
pub(crate) struct Page {
    pub(crate) entries: Vec<Entry>,
    /// The last seq that the log had when it was read.
    pub(crate) end: u64,
}

/// A commit as it is delivered.
pub(crate) struct Commit {
    pub(crate) public: CommitHeader,
    /// Absent once retention has deleted them.
    pub(crate) ciphertexts: Option<Ciphertexts>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct CommitHeader {
    #[prost(message, required, tag = "1")]
    pub(crate) header: wire::Header,
    /// The requests that are still open after it, if anybody joins with it.
    #[prost(message, repeated, tag = "2")]
    pub(crate) pending: Vec<wire::Request>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Ciphertexts {
    #[prost(message, required, tag = "1")]
    pub(crate) routing: Routing,
    #[prost(bytes = "vec", tag = "2")]
    pub(crate) path: Vec<u8>,
    #[prost(bytes = "vec", tag = "3")]
    pub(crate) welcome: Vec<u8>,
    #[prost(message, optional, tag = "4")]
    pub(crate) renewers: Option<Renewers>,
}

/// Names a renewal's ciphertext within its group: the epoch that the commit which covers it starts,
/// and its [`Renewers::lowest_node`]. A later renewal with the same name replaces it.
pub(crate) type RenewalId = (u64, Position);

#[derive(Clone, PartialEq, Message)]
pub(crate) struct RenewalCiphertext {
    #[prost(uint64, tag = "1")]
    pub(crate) seq: u64,
    #[prost(message, required, tag = "2")]
    pub(crate) routing: Routing,
    #[prost(bytes = "vec", tag = "3")]
    pub(crate) path: Vec<u8>,
}

impl Commit {
    pub(crate) fn bytes(&self) -> usize {
        self.public.encoded_len() + self.ciphertexts.as_ref().map_or(0, Message::encoded_len)
    }
}

/// The time for which a device held one leaf of a group.
#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct Membership {
    #[prost(uint32, tag = "1")]
    pub(crate) leaf: u32,
    /// The epoch in which it joined.
    #[prost(uint64, tag = "2")]
    pub(crate) epoch: u64,
    /// The seq of the commit that added it.
    #[prost(uint64, tag = "3")]
    pub(crate) from: u64,
    /// The seq of the commit that removed it.
    #[prost(uint64, optional, tag = "4")]
    pub(crate) to: Option<u64>,
}

pub(crate) struct Keys {
    pub(crate) tree: Vec<Option<Vec<u8>>>,
    pub(crate) repair: Option<Vec<u8>>,
}

/// Extends a group's log, unless its head is no longer `before`.
pub(crate) struct Append {
    pub(crate) group: GroupId,
    pub(crate) before: Option<Head>,
    pub(crate) after: Head,
    pub(crate) time: u64,
    pub(crate) entries: Vec<NewEntry>,
    /// Present if the last entry is a commit. No other can be.
    pub(crate) commit: Option<NewCommit>,
    /// The same for a renewal.
    pub(crate) renewal: Option<NewRenewal>,
}

impl Append {
    /// Whether followers can do without it until the log grows again. They need an epoch's first
    /// renewal, from which the time until the next commit counts, but no later one.
    pub(crate) fn can_wait(&self) -> bool {
        self.renewal.is_some() && self.entries.len() == 1 && self.after.renewals > 1
    }

    /// How much it adds to the stored bytes.
    pub(crate) fn bytes(&self) -> u64 {
        self.after.written - self.before.map_or(0, |head| head.written)
    }
}

pub(crate) struct NewEntry {
    pub(crate) entry: Entry,
    pub(crate) receipts: Vec<Receipt>,
    /// Whether it is a request that waits for a commit.
    pub(crate) opens: bool,
    /// How many of the bytes that it adds to [`Head::written`] retention frees.
    pub(crate) expiring: u64,
}

/// What a commit or a renewal changes of the public state.
#[derive(Default)]
pub(crate) struct StateChange {
    /// `None` blanks a slot, and deletes its key.
    pub(crate) parts: Vec<(Slot, Option<wire::StatePart>)>,
    pub(crate) keys: Vec<(Position, Vec<u8>)>,
}

impl StateChange {
    /// The bytes of the parts in the slots that `count`.
    pub(crate) fn part_bytes(&self, count: impl Fn(Slot) -> bool) -> usize {
        let parts = self.parts.iter().filter(|(slot, _)| count(*slot));
        parts
            .flat_map(|(_, part)| part)
            .map(Message::encoded_len)
            .sum()
    }
}

/// Its parts are stored as those of the next epoch, whose commit then writes over them. So each
/// earlier epoch stays as its own commit left it, which is what that commit's joiners get.
pub(crate) struct NewRenewal {
    pub(crate) id: RenewalId,
    pub(crate) ciphertext: RenewalCiphertext,
    pub(crate) state: StateChange,
}

pub(crate) struct NewCommit {
    pub(crate) commit: Arc<Commit>,
    pub(crate) state: StateChange,
    pub(crate) repair_key: Vec<u8>,
    /// The seqs of the requests that are no longer open.
    pub(crate) closed: Vec<u64>,
    pub(crate) joined: Vec<(DeviceId, Membership)>,
    /// The devices that it removes, each with the epoch in which it joined.
    pub(crate) removed: Vec<(DeviceId, u64)>,
    /// The devices' new counts of groups. A revocation that got in first makes these swaps fail.
    pub(crate) devices: Vec<Swap<DeviceId, Device>>,
}
