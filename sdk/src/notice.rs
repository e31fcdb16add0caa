//! News that matters only now, and is not stored.

use crate::{Error, GroupId, MessageId};

/// What [`Client::notices`](crate::Client::notices) gives.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// The connection to the relay is now in this state.
    Connection(Connection),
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
    /// The first attempt is under way.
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
