//! Errors, and their one mapping to gRPC statuses.

use std::{io, net::SocketAddr, path::PathBuf};

use prost::Message;
use prost_types::Any;
use sheaf_proto::daemon::{Group, Queued, Reason, Refusal};
use sheaf_sdk::Error as Sdk;
use tonic::{
    Code, Status,
    metadata::{MetadataMap, MetadataValue},
};
use tonic_types::pb as rpc;

/// Holds the `Refusal` alone, for clients that lack the `google.rpc` types.
const TRAILER: &str = "sheaf-refusal-bin";
/// `ErrorInfo.domain`.
const DOMAIN: &str = "sheaf.daemon.v1";

// A status travels in HTTP trailers, of which clients accept 8 KiB. The message and the candidates
// are in there twice, and are encoded. A message that comes with candidates only quotes a query.
const MESSAGE_BYTES: usize = 1_000;
const CANDIDATES: usize = 10;
const QUOTE_BYTES: usize = 80;

/// Why a daemon cannot start, cannot be reached or refuses a call.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Another daemon, or a `sheaf` command, has the home.
    #[error("{} is already served by {}", home.display(), holder(*process))]
    Served {
        /// The home.
        home: PathBuf,
        /// The id of the process, unless it is just starting or stopping.
        process: Option<i32>,
    },
    /// No home is given, and the user has no home directory to put the default in.
    #[error("there is no default home, since HOME is not set; give --home DIR")]
    NoHome,
    /// A file, a socket or the terminal failed.
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        /// What was tried.
        action: &'static str,
        /// On what.
        path: PathBuf,
        /// How it failed.
        cause: io::Error,
    },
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
    /// The token for TCP is unfit, or a call does not carry it.
    #[error("the token {0}")]
    Token(&'static str),
    /// Other machines could reach this address, and nobody has accepted that.
    #[error(
        "{0} is not a loopback address, and calls are not encrypted; use a tunnel, or give --allow-plaintext"
    )]
    Exposed(SocketAddr),
    /// The client refused.
    #[error(transparent)]
    Client(#[from] Sdk),
}

impl Error {
    /// What a program should go by.
    pub fn reason(&self) -> Reason {
        self.classify().1
    }

    pub(crate) fn io(action: &'static str, path: PathBuf) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io {
            action,
            path: path.clone(),
            cause,
        }
    }

    pub(crate) fn into_queued(self) -> Queued {
        Queued {
            reason: self.reason().into(),
            message: self.message(),
        }
    }

    pub(crate) fn message(&self) -> String {
        match self {
            Self::Client(Sdk::Closed) => "the daemon is stopping".into(),
            _ => clip(self.to_string(), MESSAGE_BYTES),
        }
    }

    fn classify(&self) -> (Code, Reason) {
        let error = match self {
            Self::Served { .. } => return (Code::FailedPrecondition, Reason::InUse),
            Self::NoHome | Self::Io { .. } => return (Code::Internal, Reason::Unspecified),
            Self::Token(_) => return (Code::Unauthenticated, Reason::Unauthenticated),
            Self::Exposed(_) => return (Code::InvalidArgument, Reason::Invalid),
            Self::UnknownGroup(_) | Self::UnknownDirect(_) => {
                return (Code::NotFound, Reason::UnknownGroup);
            }
            Self::AmbiguousGroup { .. } => return (Code::InvalidArgument, Reason::AmbiguousGroup),
            Self::Client(error) => error,
        };
        match error {
            Sdk::Invalid(_) => (Code::InvalidArgument, Reason::Invalid),
            Sdk::Limit(_) => (Code::ResourceExhausted, Reason::Limit),
            Sdk::NotRegistered => (Code::FailedPrecondition, Reason::NotRegistered),
            Sdk::AlreadyRegistered(_) => (Code::AlreadyExists, Reason::AlreadyRegistered),
            Sdk::NameTaken(_) => (Code::AlreadyExists, Reason::NameTaken),
            Sdk::KeyReused { .. } => (Code::AlreadyExists, Reason::KeyReused),
            Sdk::BadInvite(_) => (Code::PermissionDenied, Reason::BadInvite),
            Sdk::UnknownGroup(_) => (Code::NotFound, Reason::UnknownGroup),
            Sdk::UnknownAccount(_) => (Code::NotFound, Reason::UnknownAccount),
            Sdk::NotMember(_) => (Code::NotFound, Reason::NotMember),
            Sdk::NotAdmin => (Code::PermissionDenied, Reason::NotAdmin),
            Sdk::Inactive(_) => (Code::FailedPrecondition, Reason::Inactive),
            Sdk::Untrusted { .. } => (Code::FailedPrecondition, Reason::Untrusted),
            Sdk::NeedsPhrase => (Code::FailedPrecondition, Reason::NeedsPhrase),
            Sdk::Revoked => (Code::PermissionDenied, Reason::Revoked),
            Sdk::Suspended => (Code::PermissionDenied, Reason::Suspended),
            Sdk::Deleted => (Code::PermissionDenied, Reason::Deleted),
            Sdk::Offline(_) => (Code::Unavailable, Reason::Offline),
            Sdk::Relay(_) => (Code::Aborted, Reason::Relay),
            Sdk::Passphrase(_) => (Code::InvalidArgument, Reason::Passphrase),
            Sdk::InUse(_) => (Code::FailedPrecondition, Reason::InUse),
            Sdk::Storage(_) => (Code::Internal, Reason::Storage),
            Sdk::Closed => (Code::Unavailable, Reason::Stopping),
            Sdk::UnknownMessage(_) => (Code::NotFound, Reason::UnknownMessage),
            Sdk::NotAuthor => (Code::PermissionDenied, Reason::NotAuthor),
            Sdk::Attachment(_) => (Code::DataLoss, Reason::Attachment),
            Sdk::Incompatible(_) => (Code::FailedPrecondition, Reason::Incompatible),
            Sdk::Link(_) => (Code::Aborted, Reason::Link),
            _ => (Code::Unknown, Reason::Unspecified),
        }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let ((code, reason), message) = (error.classify(), error.message());
        let mut refusal = Refusal {
            reason: reason.into(),
            ..Refusal::default()
        };
        match error {
            Error::AmbiguousGroup { candidates, .. } => {
                let first = candidates.into_iter().take(CANDIDATES);
                refusal.candidates = first.map(shorten).collect();
            }
            Error::Client(Sdk::KeyReused { group, message, .. }) => {
                refusal.group = group.to_string();
                refusal.message_id = message.map(|id| id.to_string());
            }
            _ => {}
        }
        let info = rpc::ErrorInfo {
            reason: reason.as_str_name().into(),
            domain: DOMAIN.into(),
            ..rpc::ErrorInfo::default()
        };
        let details = rpc::Status {
            code: code.into(),
            message: message.clone(),
            details: vec![
                any("google.rpc.ErrorInfo", &info),
                any("sheaf.daemon.v1.Refusal", &refusal),
            ],
        };
        let mut trailers = MetadataMap::new();
        trailers.insert_bin(TRAILER, MetadataValue::from_bytes(&refusal.encode_to_vec()));
        Self::with_details_and_metadata(code, message, details.encode_to_vec().into(), trailers)
    }
}

/// Why the daemon refused a call. `None` if it failed in some other way, and so may or may not have
/// taken effect.
pub fn refusal(status: &Status) -> Option<Refusal> {
    Refusal::decode(status.metadata().get_bin(TRAILER)?.to_bytes().ok()?)
        .ok()
        .filter(|it| it.reason != 0)
}

fn any(name: &str, message: &impl Message) -> Any {
    Any {
        type_url: format!("type.googleapis.com/{name}"),
        value: message.encode_to_vec(),
    }
}

fn shorten(candidate: Group) -> Group {
    Group {
        title: quote(&candidate.title),
        description: String::new(),
        authenticator: None,
        invited_by: None,
        ..candidate
    }
}

fn quote(text: &str) -> String {
    clip(text.to_owned(), QUOTE_BYTES)
}

fn holder(process: Option<i32>) -> String {
    process.map_or("another process".into(), |id| format!("process {id}"))
}

fn clip(mut text: String, bytes: usize) -> String {
    if text.len() > bytes {
        text.truncate(text.floor_char_boundary(bytes));
        text.push('…');
    }
    text
}
