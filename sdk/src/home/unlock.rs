//! Choosing what locks a home: what the app gives, or else a key in the system's keyring.

use sheaf_core::{Backing, Error, ProtectedBy, Protection, Rng, Vault};

use super::keyring;

/// The means that a client has to lock and open its home.
#[derive(Clone, Copy)]
pub(crate) struct Unlock<'a> {
    pub(crate) given: Option<&'a Protection>,
    /// Whether the system's keyring may be asked.
    pub(crate) keyring: bool,
}

impl Unlock<'_> {
    /// Opens the store, or sets it up with [`Self::new_lock`].
    pub(crate) fn open(self, backing: Backing, rng: &mut Rng) -> Result<Vault, Error> {
        if self.given.is_some() || !self.keyring {
            return Vault::open(backing, self.given, rng);
        }
        let protection = match backing.protected_by()? {
            None | Some(ProtectedBy::Keyring) => self.new_lock(&backing, rng)?,
            Some(_) => None,
        };
        Vault::open(backing, protection.as_ref(), rng)
    }

    /// The best that the home can be locked with from now on.
    pub(crate) fn new_lock(
        self,
        backing: &Backing,
        rng: &mut Rng,
    ) -> Result<Option<Protection>, Error> {
        if self.given.is_some() || !self.keyring {
            return Ok(self.given.cloned());
        }
        // A keyring that has been locked meanwhile must not leave its home without a lock.
        if backing.protected_by()? == Some(ProtectedBy::Keyring) {
            return Ok(Some(Protection::Keyring(keyring::fetch(backing)?)));
        }
        Ok(keyring::provide(backing, rng)?.map(Protection::Keyring))
    }
}
