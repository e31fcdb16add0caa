//! What the calls that store a request return.

use sheaf_core::{Error, GroupId, MessageId, Skipped};

/// What became of a request. Either way it is stored, and must not be made again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome<T> {
    /// The relay has it on disk.
    Done(T),
    /// It waits in the outbox for this reason, also across restarts. If it turns out to be
    /// impossible, the history gets an [`EventKind::Failed`](crate::EventKind::Failed).
    Queued(Error),
}

impl<T> Outcome<T> {
    /// The result, or why there is none yet. After an `Err` the request is still stored and will
    /// be carried out, so do not make it again.
    pub fn done(self) -> Result<T, Error> {
        match self {
            Self::Done(value) => Ok(value),
            Self::Queued(reason) => Err(reason),
        }
    }

    pub(crate) fn map<U>(self, f: impl FnOnce(T) -> U) -> Outcome<U> {
        match self {
            Self::Done(value) => Outcome::Done(f(value)),
            Self::Queued(reason) => Outcome::Queued(reason),
        }
    }
}

/// A message that has been stored for sending.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sent {
    /// The id under which it appears in the history.
    pub id: MessageId,
    /// Its place in the group's log.
    pub seq: Outcome<u64>,
}

/// A group that has been stored for founding.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Created {
    /// The group.
    pub id: GroupId,
    /// Those who could not be added to it.
    pub skipped: Outcome<Vec<Skipped>>,
}

/// A direct conversation that has been found, or stored for starting.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Direct {
    /// The conversation.
    pub id: GroupId,
    /// Whether the other account has been brought in yet. Messages can be sent either way.
    pub started: Outcome<()>,
}
