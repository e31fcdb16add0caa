//! The only ways in which a value computed from secrets may come to steer a branch or an index.

use subtle::Choice;

use crate::base::Error;

/// Declares that `bytes` are public by design. It does nothing except under the constant-time
/// check.
#[inline]
pub(crate) fn declassify(bytes: &mut [u8]) {
    #[cfg(feature = "valgrind")]
    super::valgrind::mark_public(bytes);
    #[cfg(not(feature = "valgrind"))]
    let _ = bytes;
}

/// The result of a decryption, together with a secret bit that says whether it is valid.
///
/// Nested schemes combine these bits without branching on them. Only the outermost one calls
/// [`Unverified::verify`], so timing does not show which layer failed.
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
