//! What can go wrong for an operator.

use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
};

/// Why a relay could not start, or could not do what its operator asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is unknown, malformed or out of range.
    #[error("{0}")]
    Config(String),

    /// No relay has ever started in the folder.
    #[error("{0:?} holds no relay; start one there first, with `sheaf-relay serve`")]
    NoRelay(PathBuf),

    /// A file could not be read or written, or does not hold what it should.
    #[error("{path:?}: {cause}")]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: io::Error,
    },

    /// The address could not be bound.
    #[error("cannot listen on {address}: {cause}; choose another address or port")]
    #[non_exhaustive]
    Listen {
        /// The address.
        address: SocketAddr,
        /// The system's answer.
        cause: io::Error,
    },

    /// The store could not be opened or read, or belongs to another realm or release.
    #[error("{0}")]
    Storage(String),

    /// The relay's certificate could not be made or used.
    #[error("cannot set up TLS: {0}")]
    Tls(String),
}

impl Error {
    pub(crate) fn file(path: &Path, cause: io::Error) -> Self {
        Self::File {
            path: path.to_owned(),
            cause,
        }
    }
}

#[doc(hidden)]
impl From<sheaf_disk::Error> for Error {
    fn from(error: sheaf_disk::Error) -> Self {
        Self::Storage(error.to_string())
    }
}
