//! The relay's refusals, and their one mapping to and from gRPC statuses.

use std::time::Duration;

#[cfg(feature = "grpc")]
use prost::Message;
#[cfg(feature = "grpc")]
use tonic::{Code, Status};

use crate::Violation;
pub use crate::wire::refusal::Reason;

/// The binary metadata that carries a device's login token.
pub const TOKEN_METADATA: &str = "sheaf-token-bin";
/// The binary metadata in which the answer to `Follow` describes the relay.
pub const RELAY_METADATA: &str = "sheaf-relay-bin";

/// The relay's answer to a call that it did not carry out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// What the caller should do about it.
    pub reason: Reason,
    /// The cause, in words.
    pub message: String,
    /// With [`Reason::Busy`] and [`Reason::Contested`], how long to wait.
    pub retry_after: Duration,
}

impl Refusal {
    /// A refusal that waiting does not help.
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
            retry_after: Duration::ZERO,
        }
    }

    /// A refusal because of a rate.
    pub fn busy(message: impl Into<String>, retry_after: Duration) -> Self {
        Self {
            retry_after,
            ..Self::new(Reason::Busy, message)
        }
    }

    /// `None` if the call failed in some other way, and so may or may not have taken effect.
    #[cfg(feature = "grpc")]
    pub fn from_status(status: &Status) -> Option<Self> {
        let details = crate::wire::Refusal::decode(status.details())
            .ok()
            .filter(|it| it.reason != 0)?;
        Some(Self {
            reason: details.reason(),
            message: status.message().to_owned(),
            retry_after: Duration::from_millis(details.retry_after_ms.into()),
        })
    }
}

impl From<Violation> for Refusal {
    fn from(violation: Violation) -> Self {
        let reason = match violation {
            Violation::Limit { .. } => Reason::Limit,
            Violation::WrongEpoch => Reason::Stale,
            _ => Reason::Invalid,
        };
        Self::new(reason, violation.to_string())
    }
}

#[cfg(feature = "grpc")]
impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal.reason {
            Reason::Unspecified | Reason::Invalid => Code::InvalidArgument,
            Reason::Stale | Reason::Contested => Code::Aborted,
            Reason::Login | Reason::UnknownDevice => Code::Unauthenticated,
            Reason::Revoked
            | Reason::Suspended
            | Reason::Deleted
            | Reason::NotMember
            | Reason::BadInvite => Code::PermissionDenied,
            Reason::NameTaken => Code::AlreadyExists,
            Reason::Limit | Reason::Busy => Code::ResourceExhausted,
            Reason::Clock | Reason::CannotAdd | Reason::Version => Code::FailedPrecondition,
            Reason::UnknownAccount | Reason::Gone => Code::NotFound,
        };
        let details = crate::wire::Refusal {
            reason: refusal.reason.into(),
            retry_after_ms: refusal
                .retry_after
                .as_millis()
                .try_into()
                .unwrap_or(u32::MAX),
        };
        Self::with_details(code, refusal.message, details.encode_to_vec().into())
    }
}
