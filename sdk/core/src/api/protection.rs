//! What a home can be locked with.

use sheaf_crypto::{Secret, kdf};

use crate::{Error, Passphrase};

/// A key that an app keeps in its platform's keystore. It locks a home as a [`Passphrase`] does, but
/// needs no slow hash. Wiped on drop and hidden from `Debug`.
#[derive(Clone, Debug)]
pub struct HomeKey(Secret);

/// What locks a home.
#[derive(Clone, Debug)]
pub enum Protection {
    /// Something that the user knows.
    Passphrase(Passphrase),
    /// Something that the platform keeps.
    Key(HomeKey),
    /// A key that the host has put in the system's keyring.
    Keyring(HomeKey),
}

/// What protects a home, without the secret itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProtectedBy {
    /// Only the permissions of its folder. Whoever reads the files has the device.
    Nothing,
    /// A passphrase.
    Passphrase,
    /// A key that the app gives.
    Key,
    /// A key in the system's keyring.
    Keyring,
}

impl ProtectedBy {
    /// The kind of this lock.
    #[doc(hidden)]
    pub fn of(protection: Option<&Protection>) -> Self {
        match protection {
            None => Self::Nothing,
            Some(Protection::Passphrase(_)) => Self::Passphrase,
            Some(Protection::Key(_)) => Self::Key,
            Some(Protection::Keyring(_)) => Self::Keyring,
        }
    }
}

impl HomeKey {
    /// Takes 32 bytes, which must come from a secure random generator.
    pub fn from_slice(bytes: &[u8]) -> Result<Self, Error> {
        let length = |_| Error::HomeKey(format!("has {} bytes, and must have 32", bytes.len()));
        Secret::from_slice(bytes).map(Self).map_err(length)
    }

    /// What seals the vault key of the home with this salt.
    pub(crate) fn derive(&self, salt: &[u8; 16]) -> Secret {
        kdf(self.0.expose(), "home-key", salt)
    }
}
