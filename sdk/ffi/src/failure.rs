//! The one error that crosses into another language.

use prost::Message;
use sheaf_api::Error;
use sheaf_sdk::Error as Sdk;

/// Why a call failed.
#[derive(Debug, thiserror::Error, uniffi::Error)]
pub enum Failure {
    /// The call was refused.
    #[error("{text}")]
    Refused {
        /// The reason in words. It may quote other people.
        text: String,
        /// An encoded `Refusal` of `daemon.proto`.
        refusal: Vec<u8>,
    },
    /// The library itself failed, so the call may or may not have taken effect.
    #[error("{text}")]
    Internal {
        /// What went wrong.
        text: String,
    },
}

impl Failure {
    pub(crate) fn internal(cause: impl std::fmt::Display) -> Self {
        let text = format!("Sheaf's library failed: {cause}");
        Self::Internal { text }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (text, refusal) = (error.message(), error.refusal().encode_to_vec());
        Self::Refused { text, refusal }
    }
}

impl From<Sdk> for Failure {
    fn from(error: Sdk) -> Self {
        Error::Client(error).into()
    }
}
