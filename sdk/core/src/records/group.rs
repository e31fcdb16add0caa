//! The rows of a group's state machine. The first byte of a row's own key says which it is.

use minicbor::{Decode, Encode};
use sheaf_proto::{Hash, MessageId};

/// By slot: a `wire::StatePart`.
pub(crate) const STATE: u8 = b'p';
/// The secrets that only commits and renewals change, with their [`Layout`].
pub(crate) const SECRETS: u8 = b's';
/// By height and index: a secret of the senders' tree, and its generation in four bytes.
pub(crate) const CHAIN: u8 = b'c';
/// By leaf: a [`Counter`].
pub(crate) const COUNTER: u8 = b'n';

/// Says which secrets a row has. They come in the order of these fields.
#[derive(Encode, Decode)]
pub(crate) struct Layout {
    #[n(0)]
    pub(crate) open: bool,
    #[n(1)]
    pub(crate) last_open: Option<u64>,
    #[n(2)]
    pub(crate) path: Vec<KeyLayout>,
    #[n(3)]
    pub(crate) own_commits: Vec<CommitLayout>,
    #[n(4)]
    pub(crate) forgot_commits: bool,
    #[cbor(n(5), default)]
    pub(crate) own_renewals: Vec<Vec<KeyLayout>>,
}

#[derive(Encode, Decode)]
pub(crate) struct KeyLayout {
    #[n(0)]
    pub(crate) position: u32,
    #[cbor(n(1), with = "minicbor::bytes")]
    pub(crate) hash: Hash,
}

#[derive(Encode, Decode)]
pub(crate) struct CommitLayout {
    #[cbor(n(0), with = "minicbor::bytes")]
    pub(crate) tag: Hash,
    #[n(1)]
    pub(crate) label: Option<MessageId>,
    #[n(2)]
    pub(crate) path: Vec<KeyLayout>,
}

/// What has been read of one sender.
#[derive(Clone, Copy, Debug, Default, PartialEq, Encode, Decode)]
pub(crate) struct Counter {
    /// The number that its next message should have.
    #[n(0)]
    pub(crate) next: u64,
    /// The epoch of its last message.
    #[n(1)]
    pub(crate) epoch: u64,
}
