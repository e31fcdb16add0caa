//! Why a daemon cannot start or cannot be reached.

use std::{io, net::SocketAddr, path::PathBuf};

use sheaf_proto::daemon::{Reason, Refusal};
use tonic::Status;

use crate::status;

/// Why a daemon cannot start, cannot be reached or turns a caller away.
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
    /// The token for TCP is unfit, or a call does not carry it.
    #[error("the token {0}")]
    Token(&'static str),
    /// Other machines could reach this address, and nobody has accepted that.
    #[error(
        "{0} is not a loopback address, and calls are not encrypted; use a tunnel, or give --allow-plaintext"
    )]
    Exposed(SocketAddr),
    /// The SDK cannot open or close the home.
    #[error(transparent)]
    Client(#[from] sheaf_sdk::Error),
}

impl Error {
    /// What a program should go by.
    pub fn reason(&self) -> Reason {
        match self {
            Self::Served { .. } => Reason::InUse,
            Self::NoHome | Self::Io { .. } => Reason::Unspecified,
            Self::Token(_) => Reason::Unauthenticated,
            Self::Exposed(_) => Reason::Invalid,
            Self::Client(error) => sheaf_api::Error::from(error.clone()).reason(),
        }
    }

    pub(crate) fn io(action: &'static str, path: PathBuf) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io {
            action,
            path: path.clone(),
            cause,
        }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let refusal = Refusal {
            reason: error.reason().into(),
            ..Refusal::default()
        };
        status::refused(&refusal, error.to_string())
    }
}

fn holder(process: Option<i32>) -> String {
    process.map_or("another process".into(), |id| format!("process {id}"))
}
