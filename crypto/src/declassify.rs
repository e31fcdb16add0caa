//! The only ways in which a value computed from secrets may come to steer a branch or an index.

use subtle::Choice;

use crate::Error;

/// States that `bytes` are public by design. Only the constant-time check takes notice.
#[inline]
pub(crate) fn declassify(bytes: &mut [u8]) {
    #[cfg(feature = "valgrind")]
    crate::valgrind::mark_public(bytes);
    #[cfg(not(feature = "valgrind"))]
    let _ = bytes;
}

/// The result of a decryption, with the verdict still secret.
///
/// Layers join their verdicts without looking, so that only the outermost one branches.
pub(crate) struct Unverified<T> {
    pub(crate) value: T,
    pub(crate) valid: Choice,
}

impl<T> Unverified<T> {
    /// Reveals whether decryption as a whole succeeded, and nothing else.
    pub(crate) fn verify(self) -> Result<T, Error> {
        let mut verdict = [self.valid.unwrap_u8()];
        declassify(&mut verdict);
        if verdict == [1] {
            Ok(self.value)
        } else {
            Err(Error::Decryption)
        }
    }
}
