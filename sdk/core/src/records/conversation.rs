//! What apps call a group.

use minicbor::{Decode, Encode};
use sheaf_proto::{AccountId, GroupId, MessageId, wire};

use super::wire::Wire;

/// A conversation begins in one group of the protocol, whose id it takes. After a rollback of the
/// relay it moves on to a successor group.
#[derive(Clone, Encode, Decode)]
pub(crate) struct Conversation {
    /// The group that it is sent to.
    #[n(0)]
    pub(crate) current: GroupId,
    /// Absent while a device that could not open its welcome waits to be sent them.
    #[n(1)]
    pub(crate) settings: Option<Settings>,
    #[n(2)]
    pub(crate) consent: Consent,
    #[n(3)]
    pub(crate) invited_by: Option<String>,
    /// The direct conversation that apps see it as a part of.
    #[n(4)]
    pub(crate) merged_into: Option<GroupId>,
    /// An untrusted account that has been in it under the peer's name.
    #[n(5)]
    pub(crate) impostor: Option<AccountId>,
    /// The accounts that have yet to reach its successor.
    #[n(6)]
    pub(crate) stragglers: Vec<Carried>,
    /// The ids of the last messages that were given up, and that may reach the log all the same.
    #[n(7)]
    pub(crate) given_up: Vec<MessageId>,
    /// Of the request that created it, if that had an idempotency key.
    #[n(8)]
    pub(crate) fingerprint: Option<Fingerprint>,
    /// The last settings that were known to have the hash in its group's state.
    #[n(9)]
    pub(crate) pinned: Option<Pinned>,
    /// Another device of this account has forgotten it, at this place in this group's log.
    #[n(40)]
    pub(crate) forgotten_at: Option<(GroupId, u64)>,
    /// Present while the device knows it only from an archive, in which the account was a member.
    #[n(41)]
    pub(crate) awaited: Option<bool>,
}

/// Settings, and the salt that gives them a hash.
#[derive(Clone, Encode, Decode)]
pub(crate) struct Pinned {
    #[n(0)]
    pub(crate) settings: Settings,
    /// It hides the settings from the relay, and is kept as they are.
    #[cbor(n(1), with = "minicbor::bytes")]
    pub(crate) salt: Vec<u8>,
}

impl Conversation {
    pub(crate) fn new(current: GroupId) -> Self {
        Self {
            current,
            settings: None,
            consent: Consent::Pending,
            invited_by: None,
            merged_into: None,
            impostor: None,
            stragglers: Vec::new(),
            given_up: Vec::new(),
            fingerprint: None,
            pinned: None,
            forgotten_at: None,
            awaited: None,
        }
    }
}

/// Whether the user wants a conversation.
#[derive(Clone, Copy, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub(crate) enum Consent {
    /// The conversation is a request.
    #[n(0)]
    Pending,
    #[n(1)]
    Accepted,
    /// It is declined here, but another device of the account may turn out to have accepted it.
    #[n(2)]
    Declining,
    /// It is declined for good, so nothing more of it is stored.
    #[n(3)]
    Declined,
    /// The account is out of it, and its history is erased. Only an invitation brings it back.
    #[n(40)]
    Forgotten,
}

#[derive(Clone, Default, PartialEq, Encode, Decode)]
pub(crate) struct Settings {
    #[n(0)]
    pub(crate) title: String,
    #[n(1)]
    pub(crate) description: String,
    /// Seconds after which new messages disappear, or 0 if they stay.
    #[n(2)]
    pub(crate) lifetime: u64,
    /// The other account's name, in a direct conversation.
    #[n(3)]
    pub(crate) peer: Option<String>,
    /// How many updates there have been.
    #[n(4)]
    pub(crate) revision: u64,
    #[cbor(n(5), default)]
    pub(crate) extras: Wire<wire::Extras>,
}

/// A member of a predecessor, who is to be one of its successor.
#[derive(Clone, Encode, Decode)]
pub(crate) struct Carried {
    #[n(0)]
    pub(crate) name: String,
    #[n(1)]
    pub(crate) account: AccountId,
    #[n(2)]
    pub(crate) admin: bool,
    /// When to give up. It gets as long as a member without a leaf.
    #[n(3)]
    pub(crate) until: u64,
    /// The id of the key that had replaced its first there.
    #[n(4)]
    pub(crate) key: Option<AccountId>,
}

/// A hash of an idempotency key and of the request that it came with.
#[derive(Clone, Copy, PartialEq, Encode, Decode)]
#[cbor(transparent)]
pub(crate) struct Fingerprint(#[cbor(n(0), with = "minicbor::bytes")] pub(crate) [u8; 16]);
