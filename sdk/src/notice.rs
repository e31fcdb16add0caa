//! News that matters only now, and is not stored.

use sheaf_core::{Error, GroupId, MessageId};

/// What [`Client::notices`](crate::Client::notices) gives.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// The connection to the relay is now in this state.
    Connection(Connection),
    /// This device has stored a message for sending. [`Client::message`](crate::Client::message) gives
    /// it from now on, and an event follows once the relay has it or it has failed.
    #[non_exhaustive]
    Queued {
        /// The message's group.
        group: GroupId,
        /// The message.
        message: MessageId,
        /// The one that it was sent with, by which its sender can tell it from others.
        idempotency_key: Option<String>,
    },
    /// A member is typing, or has stopped. Without another notice, treat it as over after 6 seconds.
    #[non_exhaustive]
    Typing {
        /// Where.
        group: GroupId,
        /// The member.
        name: String,
        /// False if it has stopped.
        typing: bool,
    },
    /// An attachment is on its way to or from the relay.
    #[non_exhaustive]
    Transfer {
        /// The message's group.
        group: GroupId,
        /// The message.
        message: MessageId,
        /// False for a download.
        upload: bool,
        /// How far it has come.
        progress: Progress,
    },
}

/// The state of the connection to the relay.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Connection {
    /// The first attempt is under way, or the relay has owed an answer for over 5 seconds.
    Connecting,
    /// The client is connected, and has caught up.
    Online,
    /// The last attempt failed for this reason. The client keeps trying.
    Offline(Error),
}

/// How many bytes of a file have been moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// So far.
    pub done: u64,
    /// In all.
    pub total: u64,
}

/// Bytes on a client's sockets since it was opened, with TLS and HTTP/2 framing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// To the relay.
    pub sent: u64,
    /// From the relay.
    pub received: u64,
}

impl Traffic {
    /// What has been added since `earlier`.
    #[must_use]
    pub fn since(self, earlier: Self) -> Self {
        Self {
            sent: self.sent.saturating_sub(earlier.sent),
            received: self.received.saturating_sub(earlier.received),
        }
    }
}
