use super::level::Level;
use super::limits::{MAX_BATCH_LEN, MAX_RECIPIENTS};
use super::suite_names::NAMES;

/// Why an operation was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Decryption or decapsulation failed. The cause is withheld, because it would help an
    /// attacker.
    #[error("decryption failed")]
    Decryption,
    /// A signature does not belong to this key and message.
    #[error("the signature is not valid")]
    Signature,
    /// An input of fixed size has another size.
    #[error("{what} has {actual} bytes, but must have {expected}")]
    Length {
        /// The kind of input.
        what: &'static str,
        /// The size that it must have.
        expected: usize,
        /// The size that it has.
        actual: usize,
    },
    /// A lattice public key is not in its one valid encoding.
    #[error("the public key has a coefficient of 3329 or more")]
    UnreducedKey,
    /// A public key would give a shared secret or a signature that anybody can compute.
    #[error("the public key is a point of small order")]
    WeakKey,
    /// A signature key does not decode.
    #[error("the public key is not a point on the curve")]
    NotOnCurve,
    /// A key was made or parsed for another level.
    #[error("the key is for level {actual}, but the scheme is at level {expected}")]
    WrongLevel {
        /// The scheme's level.
        expected: Level,
        /// The key's level.
        actual: Level,
    },
    /// A [`Key`](crate::suite::Key) came from another scheme than the one that it was given to.
    #[error("the key is for another scheme")]
    WrongScheme,
    /// A batch has no blocks, or a block has no recipients.
    #[error("a batch needs at least one block, and every block at least one recipient")]
    NoRecipients,
    /// A batch has more than [`MAX_RECIPIENTS`] recipients.
    #[error("a batch may have at most {MAX_RECIPIENTS} recipients")]
    TooManyRecipients,
    /// A batch would be longer than [`MAX_BATCH_LEN`].
    #[error("a batch may have at most {MAX_BATCH_LEN} bytes")]
    BatchTooLarge,
    /// Extraction was asked for a position past the last recipient.
    #[error("there is no recipient {index} in a batch of {recipients}")]
    NoSuchRecipient {
        /// The position asked for, counted from zero.
        index: usize,
        /// How many recipients the batch has.
        recipients: usize,
    },
    /// No suite has this name.
    #[error("unknown suite {0:?}; known suites: {known}", known = NAMES.join(", "))]
    UnknownSuite(String),
    /// `SHEAF_BACKEND` holds something other than the name of a back end.
    #[error("SHEAF_BACKEND is {0:?}, but must be portable, simd128, neon, avx2 or avx512")]
    UnknownBackend(String),
    /// `SHEAF_THREADS` holds something other than a positive number.
    #[error("SHEAF_THREADS is {0:?}, but must be a number from 1 up")]
    BadThreads(String),
    /// A test has asked for a back end that cannot be used.
    #[doc(hidden)]
    #[error("the {0} back end is not supported by this CPU, or SHEAF_BACKEND excludes it")]
    BackendUnavailable(String),
}

pub(crate) fn check_len(what: &'static str, bytes: &[u8], expected: usize) -> Result<(), Error> {
    let actual = bytes.len();
    if actual != expected {
        return Err(Error::Length {
            what,
            expected,
            actual,
        });
    }
    Ok(())
}

pub(crate) fn as_array<'a, const N: usize>(
    what: &'static str,
    bytes: &'a [u8],
) -> Result<&'a [u8; N], Error> {
    bytes.try_into().map_err(|_| Error::Length {
        what,
        expected: N,
        actual: bytes.len(),
    })
}
