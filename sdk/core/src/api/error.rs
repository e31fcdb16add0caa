//! Errors, by what the caller should do about them.

use sheaf_proto::{InviteError, Reason, Refusal};

use crate::{Distrust, GroupId, MessageId, Status};

/// Why a call failed.
///
/// A request that is stored and will be carried out later is no error: see `Outcome`.
/// Messages may quote other people's text, which is escaped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
// With a tag of one byte, each `?` would copy the error in odd pieces, which takes more code.
#[repr(u32)]
pub enum Error {
    /// An argument is malformed, or the protocol forbids the request.
    #[error("{0}")]
    Invalid(String),
    /// A size or a count is past its limit, which the message names.
    #[error("{0}")]
    Limit(String),
    /// The home has no account yet.
    #[error("this home is not registered with a relay")]
    NotRegistered,
    /// The home belongs to another name or another realm.
    #[error("this home is already registered as {0}")]
    AlreadyRegistered(String),
    /// Another account has the name, or one that looks like it.
    #[error("{0}")]
    NameTaken(String),
    /// The relay does not accept the invite.
    #[error("{0}")]
    BadInvite(String),
    /// The device has never been in this group.
    #[error("there is no group {0}")]
    UnknownGroup(GroupId),
    /// The group has no such message, or it has been deleted or has disappeared.
    #[error("there is no message {0}; it may have been deleted")]
    UnknownMessage(MessageId),
    /// The idempotency key has been used for a request with other content.
    #[error("{}", reused(*group, *message))]
    #[non_exhaustive]
    KeyReused {
        /// The group that the earlier request made, or was sent to.
        group: GroupId,
        /// The earlier message, if the request was one.
        message: Option<MessageId>,
    },
    /// Only the message's author may do this.
    #[error("only the message's author may do that")]
    NotAuthor,
    /// The relay no longer has the file, or what it has is not what was sent.
    #[error("{0}")]
    Attachment(String),
    /// The link is used or too old, the codes differ, or the other device gave up.
    #[error("{0}")]
    Link(String),
    /// The relay knows no account of this name.
    #[error("there is no account named {0:?}")]
    UnknownAccount(String),
    /// The group has no member of this name.
    #[error("{0:?} is not in the group")]
    NotMember(String),
    /// Only an admin of the group may do this.
    #[error("only an admin of the group may do that")]
    NotAdmin,
    /// The device can no longer act in the group.
    #[error("this device can no longer act in the group: {0}")]
    Inactive(Status),
    /// Nothing is sent to the group until the account is removed or trusted with `Client::trust`.
    #[error("sending is blocked by the member {name:?}: {reason}")]
    #[non_exhaustive]
    Untrusted {
        /// The member.
        name: String,
        /// What is wrong with it.
        reason: Distrust,
    },
    /// This needs the recovery phrase, since the device does not hold its account's key.
    #[error("this device does not hold the account's key; give the recovery phrase")]
    NeedsPhrase,
    /// The device's account has revoked it.
    #[error("this device has been revoked")]
    Revoked,
    /// The relay's operator has suspended the account. The client carries on once that is lifted.
    #[error("the relay's operator has suspended this account")]
    Suspended,
    /// The relay says that the account has been deleted. The home still has its history.
    #[error("this account has been deleted")]
    Deleted,
    /// The relay is out of reach.
    #[error("cannot reach the relay: {0}")]
    Offline(String),
    /// The relay refused, or answered with something that breaks the protocol.
    #[error("{0}")]
    Relay(String),
    /// The passphrase does not fit the home.
    #[error("the passphrase {0}")]
    Passphrase(String),
    /// The key from the app's keystore is missing, or does not fit the home.
    #[error("the home's key {0}")]
    HomeKey(String),
    /// The home's key is in the system's keyring, and cannot be had from there.
    #[error("the home's key is in the system's keyring, but {0}")]
    Keyring(String),
    /// Another process, or another client in this one, has the home open.
    #[error("{0}")]
    InUse(String),
    /// The store failed. A request whose own write failed may turn out to have been stored.
    #[error("{0}")]
    Storage(String),
    /// The home, an invite, a link or the relay is of a version that this release does not know.
    /// Nothing has been changed.
    #[error("{0}")]
    Incompatible(String),
    /// The client has been closed.
    #[error("the client has been closed")]
    Closed,
}

impl Error {
    #[doc(hidden)]
    pub fn damaged(what: &str) -> Self {
        Self::Storage(format!(
            "the home is damaged: {what} cannot be read; restore a backup"
        ))
    }
}

fn reused(group: GroupId, message: Option<MessageId>) -> String {
    match message {
        Some(message) => format!("the idempotency key belongs to another message, {message}"),
        None => format!("the idempotency key belongs to another group, {group}"),
    }
}

#[doc(hidden)]
impl From<InviteError> for Error {
    fn from(error: InviteError) -> Self {
        match error {
            InviteError::Version(_) => Self::Incompatible(error.to_string()),
            _ => Self::Invalid(error.to_string()),
        }
    }
}

#[doc(hidden)]
impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let message = printable(&refusal.message);
        match refusal.reason {
            Reason::Revoked => Self::Revoked,
            Reason::Suspended => Self::Suspended,
            Reason::Deleted => Self::Deleted,
            Reason::Version => Self::Incompatible(message),
            Reason::NameTaken => Self::NameTaken(message),
            Reason::BadInvite => Self::BadInvite(message),
            Reason::Limit | Reason::Busy => Self::Limit(message),
            _ => Self::Relay(format!("the relay refused: {message}")),
        }
    }
}

/// The start of a text from the relay, with all that is not printable escaped.
pub fn printable(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\'' | '\\' => c.to_string(),
        _ => c.escape_debug().to_string(),
    };
    text.chars().take(500).map(escape).collect()
}

/// Checks a limit of the SDK's own.
pub fn check_limit(count: usize, limit: usize, what: &str) -> Result<(), Error> {
    if count > limit {
        return Err(Error::Limit(format!(
            "{count} {what} are over the limit of {limit}"
        )));
    }
    Ok(())
}
