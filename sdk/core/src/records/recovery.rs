//! What is kept in case the relay loses messages, or a member cannot open them.

use minicbor::{Decode, Encode};
use sheaf_proto::{AccountId, DeviceId, GroupId, MessageId, wire};

use super::wire::Wire;

/// One message of this device in a group's log.
#[derive(Encode, Decode)]
pub(crate) struct Logged {
    /// Its id on the wire.
    #[n(0)]
    pub(crate) id: MessageId,
    #[n(1)]
    pub(crate) epoch: u64,
    /// When it was read back, by the device's own time.
    #[n(2)]
    pub(crate) at: u64,
    /// The time that its content has.
    #[n(3)]
    pub(crate) time: u64,
    #[n(4)]
    pub(crate) kind: LoggedKind,
    /// Its group, unless that has the conversation's own id.
    #[n(5)]
    pub(crate) successor: Option<GroupId>,
}

#[derive(Encode, Decode)]
pub(crate) enum LoggedKind {
    #[n(0)]
    Post,
    #[n(1)]
    Edit(#[n(0)] MessageId),
    #[n(2)]
    Deletion(#[n(0)] MessageId),
    #[n(3)]
    Reaction(#[n(0)] MessageId),
}

/// What a device is no longer owed.
#[derive(Default, Encode, Decode)]
pub(crate) struct Recipient {
    /// The journal's end when the device was last removed, or invited anew.
    #[n(0)]
    pub(crate) forfeited: Option<u64>,
    #[n(1)]
    pub(crate) served: Option<Served>,
    #[n(2)]
    pub(crate) repaired: Option<Repaired>,
    /// The group and the epoch of its last message that this device could not open.
    #[n(3)]
    pub(crate) unread: Option<(GroupId, u64)>,
}

/// A device's last repair. That signature does not say that it has read the epochs before.
#[derive(Clone, Copy, Encode, Decode)]
pub(crate) struct Repaired {
    #[n(0)]
    pub(crate) group: GroupId,
    #[n(1)]
    pub(crate) epoch: u64,
    /// The epoch of its leaf's last signature that was no repair.
    #[n(2)]
    pub(crate) signed_before: u64,
}

/// Where the last backlog for a device entered a log.
#[derive(Clone, Copy, Encode, Decode)]
pub(crate) struct Served {
    #[n(0)]
    pub(crate) group: GroupId,
    #[n(1)]
    pub(crate) epoch: u64,
    /// The number of its last message in the journal.
    #[n(2)]
    pub(crate) through: u64,
}

/// An edit, a deletion or a reaction that waits for its post.
#[derive(Encode, Decode)]
pub(crate) struct Orphan {
    #[n(0)]
    pub(crate) post: MessageId,
    #[n(1)]
    pub(crate) sender: (AccountId, DeviceId),
    /// Its id on the wire.
    #[n(2)]
    pub(crate) id: MessageId,
    #[n(3)]
    pub(crate) content: Wire<wire::Content>,
}
