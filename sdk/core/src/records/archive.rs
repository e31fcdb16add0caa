//! What the pages of an archive hold. A page is some items, one after the other.

use minicbor::{Decode, Encode};
use sheaf_proto::{AccountId, GroupId, wire};

use super::{
    conversation::Conversation,
    history::{Reactions, StoredMessage},
    wire::Wire,
};

/// The origin comes first, then each conversation, and then all messages in their order.
#[derive(Encode, Decode)]
pub(crate) enum Item {
    #[n(0)]
    Origin {
        #[n(0)]
        account: AccountId,
        /// When the archive was made.
        #[n(1)]
        time: u64,
    },
    /// A part of the public state of the next conversation's group.
    #[n(1)]
    State(#[n(0)] Box<Wire<wire::StatePart>>),
    #[n(2)]
    Conversation(#[n(0)] Box<Archived>),
    #[n(3)]
    Message(#[n(0)] Box<StoredMessage>),
    /// An account's reactions to the message before.
    #[n(4)]
    Reactions(#[n(0)] AccountId, #[n(1)] Reactions),
}

/// One part of a conversation.
#[derive(Encode, Decode)]
pub(crate) struct Archived {
    #[n(0)]
    pub(crate) id: GroupId,
    /// The id under which apps saw it.
    #[n(1)]
    pub(crate) shown: GroupId,
    #[n(2)]
    pub(crate) record: Conversation,
    /// Whether the account had left it.
    #[n(3)]
    pub(crate) left: bool,
    #[n(4)]
    pub(crate) active_at: u64,
}
