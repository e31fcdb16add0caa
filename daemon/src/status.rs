//! Refusals as gRPC statuses, and back.

use prost::Message;
use prost_types::Any;
use sheaf_proto::daemon::{Reason, Refusal};
use tonic::{
    Code, Status,
    metadata::{MetadataMap, MetadataValue},
};
use tonic_types::pb as rpc;

/// This trailer holds the `Refusal` alone, for clients that lack the `google.rpc` types.
const TRAILER: &str = "sheaf-refusal-bin";
/// The value of `ErrorInfo.domain`.
const DOMAIN: &str = "sheaf.daemon.v1";

/// Why the daemon refused a call. `None` if it failed in some other way, and so may or may not have
/// taken effect.
pub fn refusal(status: &Status) -> Option<Refusal> {
    Refusal::decode(status.metadata().get_bin(TRAILER)?.to_bytes().ok()?)
        .ok()
        .filter(|it| it.reason != 0)
}

/// The status for a call that the API has failed.
pub(crate) fn failed(error: sheaf_api::Error) -> Status {
    match error {
        sheaf_api::Error::UnknownMethod(_) => Status::unimplemented(error.message()),
        sheaf_api::Error::Transport(cause) => Status::from_error(cause),
        _ => refused(&error.refusal(), error.message()),
    }
}

pub(crate) fn refused(refusal: &Refusal, message: String) -> Status {
    let (reason, code) = (refusal.reason(), code(refusal.reason()));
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
            any("sheaf.daemon.v1.Refusal", refusal),
        ],
    };
    let mut trailers = MetadataMap::new();
    trailers.insert_bin(TRAILER, MetadataValue::from_bytes(&refusal.encode_to_vec()));
    Status::with_details_and_metadata(code, message, details.encode_to_vec().into(), trailers)
}

fn code(reason: Reason) -> Code {
    match reason {
        Reason::Invalid | Reason::Passphrase | Reason::HomeKey | Reason::AmbiguousGroup => {
            Code::InvalidArgument
        }
        Reason::Limit => Code::ResourceExhausted,
        Reason::NotRegistered
        | Reason::Inactive
        | Reason::Untrusted
        | Reason::NeedsPhrase
        | Reason::InUse
        | Reason::Keyring
        | Reason::Incompatible => Code::FailedPrecondition,
        Reason::AlreadyRegistered | Reason::NameTaken | Reason::KeyReused => Code::AlreadyExists,
        Reason::BadInvite
        | Reason::NotAdmin
        | Reason::Revoked
        | Reason::Suspended
        | Reason::Deleted
        | Reason::NotAuthor => Code::PermissionDenied,
        Reason::UnknownGroup
        | Reason::UnknownAccount
        | Reason::NotMember
        | Reason::UnknownMessage => Code::NotFound,
        Reason::Offline | Reason::Stopping => Code::Unavailable,
        Reason::Relay | Reason::Link | Reason::OutOfOrder => Code::Aborted,
        Reason::Storage => Code::Internal,
        Reason::Attachment => Code::DataLoss,
        Reason::Unauthenticated => Code::Unauthenticated,
        Reason::Unspecified => Code::Unknown,
    }
}

fn any(name: &str, message: &impl Message) -> Any {
    Any {
        type_url: format!("type.googleapis.com/{name}"),
        value: message.encode_to_vec(),
    }
}
