//! How a call fails, and the one mapping of that to a gRPC status.

use std::{fmt::Display, time::Duration};

use sheaf_proto::{Reason, Refusal, Violation};
use tonic::Status;

use crate::{storage::StorageError, support::tasks::Interrupted};

/// Why a call has no answer.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// Nothing was changed.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The outcome is unknown.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// The outcome is unknown.
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

pub(crate) type Outcome<T> = Result<T, Failure>;

impl From<Violation> for Failure {
    fn from(violation: Violation) -> Self {
        Self::Refused(violation.into())
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(refusal) => refusal.into(),
            Failure::Storage(error) => {
                // The cause names the operator's files, so only the log gets it.
                tracing::warn!(%error, "a call failed in storage");
                Self::unavailable("the relay's storage is failing; try again later")
            }
            Failure::Interrupted(cause) => Self::unavailable(cause.to_string()),
        }
    }
}

pub(crate) fn refuse(reason: Reason, message: impl Into<String>) -> Failure {
    Refusal::new(reason, message).into()
}

/// Refuses a request that is wrong in itself.
pub(crate) fn invalid(message: impl Into<String>) -> Failure {
    refuse(Reason::Invalid, message)
}

pub(crate) fn revoked() -> Failure {
    refuse(Reason::Revoked, "this device has been revoked")
}

/// The words for a limit that the operator sets under `key`.
pub(crate) fn limit_text(limit: impl Display, what: &str, key: &str) -> String {
    format!("the relay allows at most {limit} {what} ({key})")
}

pub(crate) fn over_limit(limit: impl Display, what: &str, key: &str) -> Failure {
    refuse(Reason::Limit, limit_text(limit, what, key))
}

/// Runs a read, a decision and a conditional write again for as long as the write loses races.
pub(crate) async fn retrying<T, F>(mut attempt: impl FnMut() -> F) -> Outcome<T>
where
    F: Future<Output = Outcome<T>>,
{
    const RETRIES: u32 = 16;
    for lost in 0..RETRIES {
        match attempt().await {
            Err(Failure::Storage(StorageError::Conflict)) => {}
            outcome => return outcome,
        }
        // Another relay is busy with the same records. The pauses add up to under four seconds.
        if lost >= 2 {
            tokio::time::sleep(Duration::from_millis(1 << (lost - 1).min(9))).await;
        }
    }
    attempt().await
}
