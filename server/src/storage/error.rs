//! How a read or a write fails.

use crate::error::Error;

pub(crate) type Stored<T> = Result<T, StorageError>;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum StorageError {
    /// Nothing was written.
    #[error("a write lost a race")]
    Conflict,
    /// A write may have happened, whole.
    #[error("{0}")]
    Failed(String),
}

impl StorageError {
    pub(crate) fn damaged(what: impl std::fmt::Display) -> Self {
        Self::Failed(format!("the store is damaged: {what}; restore a backup"))
    }
}

#[doc(hidden)]
impl From<StorageError> for Error {
    fn from(error: StorageError) -> Self {
        Self::Storage(error.to_string())
    }
}
