//! The rows of a device's store: their keys, and what they hold once unsealed.

use serde::{Serialize, de::DeserializeOwned};
use sheaf_crypto::{Secret, SecretBytes};

use crate::Error;

/// Every kind of row. The first byte of a prefix says which key seals it.
#[derive(Clone, Copy)]
pub(crate) enum Table {
    DataKey,
    /// The device's signing key, and its account's if it still has that.
    Identity,
    /// By leaf key hash.
    Packages,
    /// By group, then the group's own key.
    GroupSecrets,
    /// By group, then the group's own key.
    GroupData,
    /// The registration and the revocations of the device's account.
    Account,
    /// The numbers of the last event, intent and message.
    Counters,
    /// By group.
    Seats,
    /// By conversation.
    Conversations,
    /// By conversation, then place in its queue. It is secret, since a queued message may be one
    /// that is to disappear.
    Outbox,
    /// By number.
    Events,
    /// By conversation, then event number. Empty.
    History,
    /// By conversation, then message id: its place in the log.
    Seen,
    /// By conversation, then the id of a device or account that was removed from it. Empty.
    Departed,
    /// By conversation, then the id of an account that lost the role of admin there. Empty.
    Deposed,
    /// By the hash of a name's skeleton.
    Pins,
    /// By the hash of a name's skeleton.
    Blocked,
    /// By conversation, then message id.
    Messages,
    /// By conversation, then position.
    Timeline,
    /// By conversation.
    Activity,
    /// By conversation, then account.
    Receipts,
    /// By conversation, message id and account.
    Reactions,
    /// By conversation, message id and the number of an event about it. Empty.
    Mentions,
    /// By time, conversation and message id. Empty.
    Expiries,
    /// By time: the key of the messages that have disappeared by then.
    Drawers,
    /// By group: the conversation that another device of this account has for it.
    Imported,
    /// By conversation, then number: a message that this device has sent.
    Journal,
    /// By conversation, then device: which of the journal's messages it is no longer owed.
    Recipients,
    /// By conversation: amendments whose post has yet to be sent again. It is secret, since an edit
    /// may be of a message that is to disappear.
    Orphans,
    /// By conversation, account and group: the account's signed word that it has accepted.
    Acceptances,
    /// By conversation, then message id if it is of a message: what its idempotency key came with.
    Fingerprints,
    /// What is still to be done about attachments.
    Chores,
    /// By the hash of a reader's name: its cursor.
    Readers,
}

impl Table {
    pub(crate) fn key(self, parts: &[&[u8]]) -> Key {
        let prefix = match self {
            Self::DataKey => b"Sk",
            Self::Identity => b"Si",
            Self::Packages => b"Sp",
            Self::GroupSecrets => b"Sg",
            Self::GroupData => b"Dg",
            Self::Account => b"Da",
            Self::Counters => b"Dn",
            Self::Seats => b"Ds",
            Self::Conversations => b"Dc",
            Self::Outbox => b"So",
            Self::Events => b"De",
            Self::History => b"Dh",
            Self::Seen => b"Dm",
            Self::Departed => b"Dx",
            Self::Deposed => b"Dy",
            Self::Pins => b"Dp",
            Self::Blocked => b"Db",
            Self::Messages => b"DM",
            Self::Timeline => b"Dt",
            Self::Activity => b"DA",
            Self::Receipts => b"Dr",
            Self::Reactions => b"DR",
            Self::Mentions => b"DE",
            Self::Expiries => b"DX",
            Self::Drawers => b"Sd",
            Self::Imported => b"Di",
            Self::Journal => b"Dj",
            Self::Recipients => b"DF",
            Self::Orphans => b"Sa",
            Self::Acceptances => b"Dv",
            Self::Fingerprints => b"Df",
            Self::Chores => b"DC",
            Self::Readers => b"DN",
        };
        parts
            .iter()
            .fold(Key(prefix.to_vec()), |key, part| key.join(part))
    }
}

/// The key of a row, or a prefix of such keys. Keys are not encrypted, so they hold only ids.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(Vec<u8>);

impl Key {
    pub(crate) fn join(mut self, part: &[u8]) -> Self {
        self.0.extend_from_slice(part);
        self
    }

    pub(super) fn secrets() -> Self {
        Self(b"S".to_vec())
    }

    pub(super) fn from_bytes(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub(super) fn is_secret(&self) -> bool {
        self.0.starts_with(b"S")
    }
}

/// What a row holds. Secrets stay apart, so that no serialiser leaves copies of them.
#[derive(Clone, Default)]
pub struct Record {
    /// Keys and seeds.
    pub secrets: Vec<Secret>,
    /// Everything else.
    pub data: Vec<u8>,
}

impl Record {
    pub(crate) fn plain(data: Vec<u8>) -> Self {
        Self {
            secrets: Vec::new(),
            data,
        }
    }

    pub(crate) fn of(value: &impl Serialize) -> Self {
        Self::plain(json(value))
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.data).map_err(|_| Error::damaged("a record"))
    }

    pub(super) fn encode(&self) -> SecretBytes {
        let count = (self.secrets.len() as u32).to_be_bytes();
        let secrets = self.secrets.iter().map(|secret| secret.expose().as_slice());
        let parts: Vec<_> = [&count[..]]
            .into_iter()
            .chain(secrets)
            .chain([&*self.data])
            .collect();
        SecretBytes::concat(&parts)
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let (count, rest) = bytes.split_first_chunk()?;
        let length = (u32::from_be_bytes(*count) as usize).checked_mul(32)?;
        let (secrets, data) = rest.split_at_checked(length)?;
        let secrets = secrets
            .chunks(32)
            .map(|secret| Secret::from_slice(secret).ok());
        Some(Self {
            secrets: secrets.collect::<Option<_>>()?,
            data: data.to_vec(),
        })
    }
}

pub(crate) fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("stored types have string keys and no failing serialiser")
}
