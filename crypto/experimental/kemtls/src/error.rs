use std::io;

use crate::version::VERSION;

/// Why a configuration, a handshake or a stream failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The underlying stream failed, or ended early.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Keys or certificates cannot be used, or do not belong together.
    #[error("{0}")]
    Config(String),
    /// The peer broke the protocol, or speaks another.
    #[error("the peer does not follow KEMTLS: {0}")]
    Malformed(&'static str),
    /// The client is of another release.
    #[error("the client speaks version {0} of KEMTLS, and only version {VERSION} is supported")]
    Version(u8),
    /// The verifier refused the server's certificate.
    #[error("the server's certificate is refused: {0}")]
    Certificate(rustls::Error),
    /// The server's key is not the one that the client would encapsulate to.
    #[error("the server's identity key is {0}")]
    Untrusted(&'static str),
    /// The two sides do not hold the same keys.
    #[error("KEMTLS authentication failed: a key is wrong, or the traffic was altered")]
    Authentication,
    /// The server said why it gave up. Nothing authenticates this.
    #[error("the server refused the KEMTLS handshake: {0}")]
    Refused(&'static str),
}

impl Error {
    /// What a server tells the client before it hangs up.
    pub(crate) fn alert(&self) -> Option<u8> {
        match self {
            Self::Malformed(_) => Some(1),
            Self::Version(_) => Some(2),
            Self::Authentication => Some(3),
            _ => None,
        }
    }

    pub(crate) fn from_alert(body: &[u8]) -> Self {
        Self::Refused(match body {
            [1] => "it could not read a message",
            [2] => "it does not support this version",
            [3] => "its name, certificate or master key is another, or the traffic was altered",
            _ => "it gave an unknown reason",
        })
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Io(error) => error,
            other => Self::new(io::ErrorKind::InvalidData, other),
        }
    }
}
