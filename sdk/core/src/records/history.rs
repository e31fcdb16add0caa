//! Messages, and what is known about them.

use minicbor::{Decode, Encode};
use sheaf_proto::{AccountId, DeviceId, GroupId, MessageId, wire};

use super::{conversation::Fingerprint, wire::Wire};

/// The last numbers that have been used, in all conversations.
#[derive(Default, Encode, Decode)]
pub(crate) struct HistoryEnd {
    #[n(0)]
    pub(crate) cursor: u64,
    #[n(1)]
    pub(crate) position: u64,
}

/// Edits and deletions change this one row. Events only refer to it, so what is deleted here is gone
/// from all of them.
#[derive(Clone, Encode, Decode)]
pub(crate) struct StoredMessage {
    #[n(0)]
    pub(crate) id: MessageId,
    #[n(1)]
    pub(crate) sender: String,
    #[n(2)]
    pub(crate) account: AccountId,
    #[n(3)]
    pub(crate) trusted: bool,
    #[n(4)]
    pub(crate) time: u64,
    #[n(5)]
    pub(crate) edited: bool,
    /// Whether it came in a backlog.
    #[n(6)]
    pub(crate) resent: bool,
    /// Absent once it is deleted.
    #[n(7)]
    pub(crate) post: Option<Wire<wire::Post>>,
    /// The cursor of the event that announced it. Later events about it have rows of their own.
    #[n(8)]
    pub(crate) event: Option<u64>,
    /// When it disappears, by the device's own time.
    #[n(9)]
    pub(crate) expires: Option<u64>,
    /// Why this device gave up sending it.
    #[n(10)]
    pub(crate) failure: Option<String>,
    /// Whether it is from before this account joined.
    #[cbor(n(11), default)]
    pub(crate) shared: bool,
    /// Of the post or of its last edit. Absent if that did not come as a message of its own.
    #[n(12)]
    pub(crate) evidence: Option<Box<KeptEvidence>>,
    /// The part of a conversation that has it. This and the next two are set as it is stored.
    #[n(13)]
    pub(crate) part: Option<GroupId>,
    /// When the account got it, by the system's clock.
    #[n(14)]
    pub(crate) received: Option<u64>,
    /// The same by the device's own time.
    #[n(15)]
    pub(crate) received_own: Option<u64>,
    /// This is the row's key.
    #[cbor(skip)]
    pub(crate) position: u64,
}

/// The words of one segment's messages. A *slot* is a message's position within its segment.
#[derive(Default, Encode, Decode)]
pub(crate) struct SegmentWords {
    /// The slots of each part of a conversation, as bits.
    #[n(0)]
    pub(crate) parts: Vec<(GroupId, [u64; 2])>,
    /// The slots of the messages that have too many words to list.
    #[n(1)]
    pub(crate) unlisted: [u64; 2],
    /// For each word in order: its length, the number of its slots, the word and the slots.
    #[cbor(n(2), with = "minicbor::bytes")]
    pub(crate) entries: Vec<u8>,
}

/// What shows who sent a message, without what the home has elsewhere.
#[derive(Clone, Encode, Decode)]
pub(crate) struct KeptEvidence {
    /// The id on the wire, of the post or else of its last edit.
    #[n(0)]
    pub(crate) id: MessageId,
    /// Absent for this device's own messages, which it can sign again.
    #[n(1)]
    pub(crate) signed: Option<KeptSignature>,
    /// Who made the edit. A post's own id tells which device sent it.
    #[n(2)]
    pub(crate) editor: Option<DeviceId>,
    /// With an edit: the post's device, and its id on the wire.
    #[n(3)]
    pub(crate) post: Option<(DeviceId, MessageId)>,
}

/// A signature and what it covers. The fields are as in [`wire::Evidence`].
#[derive(Clone, Encode, Decode)]
pub(crate) struct KeptSignature {
    #[cbor(n(0), with = "minicbor::bytes")]
    pub(crate) signature: Vec<u8>,
    #[n(1)]
    pub(crate) epoch: u64,
    #[n(2)]
    pub(crate) leaf: u32,
    #[n(3)]
    pub(crate) generation: u32,
    #[n(4)]
    pub(crate) counter: u64,
    #[n(5)]
    pub(crate) previous_epoch: u64,
    #[cbor(n(6), with = "minicbor::bytes")]
    pub(crate) content: Vec<u8>,
    /// Whether the content lacks what the stored post has.
    #[n(7)]
    pub(crate) is_hollow: bool,
    /// Absent if it is the conversation's first.
    #[n(8)]
    pub(crate) group: Option<GroupId>,
}

/// What is kept under a message's id for good, even once the message has disappeared.
#[derive(Default, Encode, Decode)]
pub(crate) struct MessageIndex {
    /// Present once the device has read the message in a log.
    #[n(0)]
    pub(crate) seen: Option<Seen>,
    /// Present while the history has the message.
    #[n(1)]
    pub(crate) position: Option<u64>,
    /// Present if this device sent it with an idempotency key.
    #[n(2)]
    pub(crate) fingerprint: Option<Fingerprint>,
    /// Present once it has been erased for this account or this home alone.
    #[n(3)]
    pub(crate) erased: Option<Erased>,
    /// Who has asked for its deletion while the history lacked it, each with whether it could delete
    /// anybody's. Only the message shows who had the right.
    #[n(4)]
    pub(crate) deleters: Option<Vec<(AccountId, bool)>>,
}

/// What is kept of a conversation's clearings, for the messages whose ids the device does not know.
#[derive(Clone, Copy, Default, Encode, Decode)]
pub(crate) struct Cleared {
    /// No archive brings back what arrived before this time.
    #[n(0)]
    pub(crate) at: u64,
    /// No backlog or inviter brings a post that was written before this time.
    #[n(1)]
    pub(crate) unnamed_before: u64,
    /// When it was last forgotten.
    #[n(2)]
    pub(crate) forgotten_at: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Encode, Decode)]
#[cbor(index_only)]
pub(crate) enum Erased {
    #[n(0)]
    ByUser,
    #[n(1)]
    ByRetention,
}

/// What is still to be erased of a conversation.
#[derive(Clone, Copy, Default, Encode, Decode)]
pub(crate) struct Clearing {
    /// The last position whose row goes.
    #[n(0)]
    pub(crate) position: u64,
    /// The last cursor whose event goes, even if it has no row.
    #[n(1)]
    pub(crate) cursor: u64,
}

#[derive(Clone, Copy, Encode, Decode)]
pub(crate) struct Seen {
    #[n(0)]
    pub(crate) seq: u64,
    /// The position of the last post up to and including it.
    #[n(1)]
    pub(crate) position: u64,
}

/// What changes with every message, kept apart from the rest of its conversation.
#[derive(Default, Encode, Decode)]
pub(crate) struct Activity {
    /// The position up to which this account has read.
    #[n(0)]
    pub(crate) read: u64,
    #[n(1)]
    pub(crate) unread: u64,
    /// When the last message arrived.
    #[n(2)]
    pub(crate) at: u64,
    /// How many of the unread messages mention this account.
    #[cbor(n(3), default)]
    pub(crate) mentions: u64,
}

/// An account's last read receipt.
#[derive(Default, Encode, Decode)]
pub(crate) struct Receipt {
    #[n(0)]
    pub(crate) name: String,
    #[n(1)]
    pub(crate) position: u64,
}

/// One account's reactions to one message.
#[derive(Default, Encode, Decode)]
pub(crate) struct Reactions {
    #[n(0)]
    pub(crate) name: String,
    #[n(1)]
    pub(crate) emojis: Vec<String>,
}

/// A message that only a later release can apply.
#[derive(Encode, Decode)]
pub(crate) struct Undecoded {
    #[n(0)]
    pub(crate) sender: Wire<wire::Certificate>,
    /// Its id on the wire.
    #[n(1)]
    pub(crate) id: MessageId,
    #[cbor(n(2), with = "minicbor::bytes")]
    pub(crate) content: Vec<u8>,
}

/// A named reader of events, and the last event that it has handled.
#[derive(Encode, Decode)]
pub(crate) struct Reader {
    #[n(0)]
    pub(crate) name: String,
    #[n(1)]
    pub(crate) cursor: u64,
}

/// The bytes of attachments that were fetched unasked on one day.
#[derive(Default, Encode, Decode)]
pub(crate) struct Fetched {
    #[n(0)]
    pub(crate) day: u64,
    #[n(1)]
    pub(crate) bytes: u64,
}
