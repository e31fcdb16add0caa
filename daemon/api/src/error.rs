//! Why a call fails, and the `Refusal` that tells its caller.

use sheaf_proto::daemon::{Group, Queued, Reason, Refusal};
use sheaf_sdk::Error as Sdk;

// Over gRPC a refusal travels in HTTP trailers, of which clients accept 8 KiB. The message and the
// candidates are in there twice, and are encoded. A message that comes with candidates only quotes
// a query.
const MESSAGE_BYTES: usize = 1_000;
const CANDIDATES: usize = 10;
const QUOTE_BYTES: usize = 80;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// `daemon.proto` has no call of this name.
    #[error("there is no method \"{}\"", quote(.0))]
    UnknownMethod(String),
    /// The host could not deliver a request. Its own error is handed back to it.
    #[error(transparent)]
    Transport(Box<dyn std::error::Error + Send + Sync>),
    /// The call names a predecessor that has not been stored.
    #[error("the call that comes before this one has not been stored yet")]
    OutOfOrder,
    /// No group has this id, prefix or title.
    #[error("no group has the id or title \"{}\"", quote(.0))]
    UnknownGroup(String),
    /// There is no direct conversation with the account of this name.
    #[error("there is no direct conversation with {0}")]
    UnknownDirect(String),
    /// Several groups fit what was typed.
    #[error("{} groups fit \"{}\"", candidates.len(), quote(query))]
    AmbiguousGroup {
        /// What was typed.
        query: String,
        /// The groups.
        candidates: Vec<Group>,
    },
    /// The SDK refused.
    #[error(transparent)]
    Client(#[from] Sdk),
}

impl Error {
    /// What a program should go by.
    pub fn reason(&self) -> Reason {
        match self {
            Self::UnknownMethod(_) | Self::Transport(_) => Reason::Unspecified,
            Self::OutOfOrder => Reason::OutOfOrder,
            Self::UnknownGroup(_) | Self::UnknownDirect(_) => Reason::UnknownGroup,
            Self::AmbiguousGroup { .. } => Reason::AmbiguousGroup,
            Self::Client(error) => reason(error),
        }
    }

    /// The reason in words, cut short at 1,000 bytes.
    pub fn message(&self) -> String {
        match self {
            // The SDK's words speak of its own client, which the API's callers do not know.
            Self::Client(Sdk::Closed) => "Sheaf is stopping".into(),
            _ => clip(self.to_string(), MESSAGE_BYTES),
        }
    }

    /// The reason with its details, as the API gives it to callers.
    pub fn refusal(&self) -> Refusal {
        let mut refusal = Refusal {
            reason: self.reason().into(),
            ..Refusal::default()
        };
        match self {
            Self::AmbiguousGroup { candidates, .. } => {
                let first = candidates.iter().take(CANDIDATES).cloned();
                refusal.candidates = first.map(shorten).collect();
            }
            Self::Client(Sdk::KeyReused { group, message, .. }) => {
                refusal.group = group.to_string();
                refusal.message_id = message.map(|id| id.to_string());
            }
            _ => {}
        }
        refusal
    }

    pub(crate) fn into_queued(self) -> Queued {
        Queued {
            reason: self.reason().into(),
            message: self.message(),
        }
    }
}

// The SDK's enum is `non_exhaustive`, so the last arm is required. The lint keeps it empty.
#[deny(clippy::wildcard_enum_match_arm)]
fn reason(error: &Sdk) -> Reason {
    match error {
        Sdk::Invalid(_) => Reason::Invalid,
        Sdk::Limit(_) => Reason::Limit,
        Sdk::NotRegistered => Reason::NotRegistered,
        Sdk::AlreadyRegistered(_) => Reason::AlreadyRegistered,
        Sdk::NameTaken(_) => Reason::NameTaken,
        Sdk::KeyReused { .. } => Reason::KeyReused,
        Sdk::BadInvite(_) => Reason::BadInvite,
        Sdk::UnknownGroup(_) => Reason::UnknownGroup,
        Sdk::UnknownAccount(_) => Reason::UnknownAccount,
        Sdk::NotMember(_) => Reason::NotMember,
        Sdk::NotAdmin => Reason::NotAdmin,
        Sdk::Inactive(_) => Reason::Inactive,
        Sdk::Untrusted { .. } => Reason::Untrusted,
        Sdk::NeedsPhrase => Reason::NeedsPhrase,
        Sdk::Revoked => Reason::Revoked,
        Sdk::Suspended => Reason::Suspended,
        Sdk::Deleted => Reason::Deleted,
        Sdk::Offline(_) => Reason::Offline,
        Sdk::Relay(_) => Reason::Relay,
        Sdk::Passphrase(_) => Reason::Passphrase,
        Sdk::HomeKey(_) => Reason::HomeKey,
        Sdk::Keyring(_) => Reason::Keyring,
        Sdk::InUse(_) => Reason::InUse,
        Sdk::Storage(_) => Reason::Storage,
        Sdk::Closed => Reason::Stopping,
        Sdk::UnknownMessage(_) => Reason::UnknownMessage,
        Sdk::NotAuthor => Reason::NotAuthor,
        Sdk::Attachment(_) => Reason::Attachment,
        Sdk::Incompatible(_) => Reason::Incompatible,
        Sdk::Link(_) => Reason::Link,
        _ => Reason::Unspecified,
    }
}

fn shorten(candidate: Group) -> Group {
    Group {
        title: quote(&candidate.title),
        description: String::new(),
        display_name: quote(&candidate.display_name),
        state: Default::default(),
        authenticator: None,
        invited_by: None,
        ..candidate
    }
}

fn quote(text: &str) -> String {
    clip(text.to_owned(), QUOTE_BYTES)
}

fn clip(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes));
        text.push('…');
    }
    text
}
