//! The journal: the suspensions, deletions, revocations and new account keys that a restore must not undo.
//!
//! It is kept apart from the store, and is in no backup. A decision enters it after the store has it
//! and before it is acknowledged. The protobuf tags are part of the stored format.

mod file;

use async_trait::async_trait;
pub(crate) use file::{Contents, JournalFile};
use prost::{Message, Oneof};
use sheaf_proto::{Hash, wire};

use super::{FormerName, Stored};

#[async_trait]
pub(crate) trait Journal: Send + Sync {
    /// Returns once the record is durable. One that the journal already has is not added again.
    async fn append(&self, record: Record) -> Stored<()>;

    /// All records, oldest first.
    async fn records(&self) -> Stored<Vec<Record>>;
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Record {
    /// The id of the account or the invite.
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) id: Vec<u8>,
    /// Absent only if a later release wrote it.
    #[prost(oneof = "Decision", tags = "2, 3, 4, 5, 6")]
    pub(crate) decision: Option<Decision>,
}

#[derive(Clone, PartialEq, Oneof)]
pub(crate) enum Decision {
    #[prost(message, tag = "2")]
    Suspension(Suspension),
    #[prost(message, tag = "3")]
    Deletion(AccountDeletion),
    #[prost(message, tag = "4")]
    InviteRevocation(InviteRevocation),
    #[prost(message, tag = "5")]
    Revocation(wire::Revocation),
    #[prost(message, tag = "6")]
    Replacement(Replacement),
}

/// An account's key was replaced.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Replacement {
    /// It endorses only the devices that stayed. A later one brings its own endorsement.
    #[prost(message, required, tag = "1")]
    pub(crate) history: wire::KeyHistory,
    /// The time for objections runs from this.
    #[prost(uint64, tag = "2")]
    pub(crate) time: u64,
}

/// An account was suspended or resumed.
#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct Suspension {
    #[prost(bool, tag = "1")]
    pub(crate) suspended: bool,
    /// See [`Account::status_serial`](super::Account::status_serial).
    #[prost(uint64, tag = "2")]
    pub(crate) serial: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct AccountDeletion {
    #[prost(message, optional, tag = "1")]
    pub(crate) name: Option<FormerName>,
    /// Present if the owner asked for it.
    #[prost(message, optional, tag = "2")]
    pub(crate) signed: Option<wire::Deletion>,
    /// The owner's revocations of the devices that the account had then.
    #[prost(message, repeated, tag = "3")]
    pub(crate) revocations: Vec<wire::Revocation>,
}

/// It has the invite's terms, which a restored store may not know.
#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct InviteRevocation {
    #[prost(uint32, optional, tag = "1")]
    pub(crate) uses: Option<u32>,
    #[prost(uint64, optional, tag = "2")]
    pub(crate) expires: Option<u64>,
}

impl Record {
    pub(crate) fn hash(&self) -> Hash {
        checksum(&self.encode_to_vec())
    }
}

fn checksum(record: &[u8]) -> Hash {
    sheaf_crypto::hash("relay-journal", &[record])
}
