//! What a file in the home is called.

use std::fmt;

use sheaf_proto::wire;

use crate::{GroupId, MessageId};

/// Names the file of one message. No sender can make it another message's, whatever blob it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId {
    /// The part of a conversation that has the message.
    pub group: GroupId,
    /// The message.
    pub message: MessageId,
    /// Tells the file of a failed message from that of the next try under its idempotency key.
    attempt: [u8; 8],
}

/// The files that some work is about.
#[derive(Clone, Copy)]
pub enum Scope {
    /// Every file of the home.
    All,
    /// The files of one message.
    Message(GroupId, MessageId),
}

impl Scope {
    /// What the [bytes](FileId::to_bytes) of those files begin with.
    pub(crate) fn prefix(self) -> Vec<u8> {
        match self {
            Self::All => Vec::new(),
            Self::Message(group, message) => [&group.as_bytes()[..], message.as_bytes()].concat(),
        }
    }
}

impl FileId {
    /// The id of the file that a message has as its attachment.
    pub fn new(group: GroupId, message: MessageId, attachment: &wire::Attachment) -> Self {
        let hash = sheaf_crypto::hash("file-name", &[&attachment.blob]);
        Self {
            group,
            message,
            attempt: std::array::from_fn(|at| hash[at]),
        }
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (group, rest) = bytes.split_first_chunk::<16>()?;
        let (message, attempt) = rest.split_first_chunk::<16>()?;
        Some(Self {
            group: (*group).into(),
            message: (*message).into(),
            attempt: attempt.try_into().ok()?,
        })
    }

    pub(crate) fn to_bytes(self) -> Vec<u8> {
        let parts: [&[u8]; 3] = [
            self.group.as_bytes(),
            self.message.as_bytes(),
            &self.attempt,
        ];
        parts.concat()
    }

    /// The reverse of `to_string`.
    pub fn parse(name: &str) -> Option<Self> {
        Self::from_bytes(&hex::decode(name).ok()?)
    }
}

impl fmt::Display for FileId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.to_bytes()))
    }
}
