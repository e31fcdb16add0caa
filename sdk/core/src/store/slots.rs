//! The vault key's place outside the database, and the passphrase or key that may lock it.

use std::sync::Arc;

use argon2::{Algorithm, Argon2, Params, Version};
use sheaf_crypto::{Secret, aead, rand_core::CryptoRng};
use zeroize::Zeroizing;

use super::backend::Store;
use crate::{Error, HomeKey, Passphrase, ProtectedBy, Protection};

/// The version of everything in a home. Every release keeps it in the first byte of a slot.
pub const FORMAT: u8 = 2;
/// Version, kind of lock, salt.
const HEADER_BYTES: usize = 18;
/// The kinds of lock.
const UNLOCKED: u8 = 0;
const PASSPHRASE: u8 = 1;
const KEY: u8 = 2;
const KEYRING: u8 = 3;
/// The length of a [`Slot`].
pub const SLOT_BYTES: usize = HEADER_BYTES + 32 + aead::OVERHEAD;

/// A sealed vault key. Without a passphrase it is as good as the key itself.
pub type Slot = Zeroizing<[u8; SLOT_BYTES]>;

/// Two places, overwritten in place and used in turn by even and odd key numbers.
pub trait Slots: Send + Sync {
    /// Gives zeros if the slot is empty.
    fn read(&self, generation: u64) -> Result<Slot, Error>;

    /// The slot is durable when this returns.
    fn write(&self, generation: u64, slot: &Slot) -> Result<(), Error>;

    /// Overwrites a slot with zeros, unless it is empty.
    fn wipe(&self, generation: u64) -> Result<(), Error> {
        let empty = Slot::new([0; SLOT_BYTES]);
        if self.read(generation)? == empty {
            Ok(())
        } else {
            self.write(generation, &empty)
        }
    }
}

/// Slots beside the rows, for a store in memory.
pub(super) struct StoredSlots(pub(super) Arc<dyn Store>);

impl Slots for StoredSlots {
    fn read(&self, generation: u64) -> Result<Slot, Error> {
        let stored = self.0.get(&[b'k', generation as u8 % 2])?;
        Ok(Slot::new(
            stored
                .and_then(|bytes| bytes.try_into().ok())
                .unwrap_or([0; SLOT_BYTES]),
        ))
    }

    fn write(&self, generation: u64, slot: &Slot) -> Result<(), Error> {
        let key = vec![b'k', generation as u8 % 2];
        self.0.write(vec![(key, Some(slot.to_vec()))])
    }
}

/// What seals the vault key: a key from a passphrase or from a key that is kept elsewhere, or a
/// known one that serves as a checksum.
pub(crate) struct Lock {
    kind: u8,
    salt: [u8; 16],
    key: Secret,
}

impl Lock {
    pub(super) fn new(
        protection: Option<&Protection>,
        rng: &mut dyn CryptoRng,
    ) -> Result<Self, Error> {
        let mut salt = [0; 16];
        rng.fill_bytes(&mut salt);
        match protection {
            None => Ok(Self::none()),
            Some(Protection::Passphrase(passphrase)) => Self::derive(passphrase.expose()?, salt),
            Some(Protection::Key(key)) => Ok(Self::of_key(KEY, key, salt)),
            Some(Protection::Keyring(key)) => Ok(Self::of_key(KEYRING, key, salt)),
        }
    }

    pub(super) fn protected_by(&self) -> ProtectedBy {
        protected_by(self.kind)
    }

    /// What a slot says that it is locked with. Only unsealing finds out whether it is damaged.
    pub(super) fn claimed_by(slot: &Slot) -> ProtectedBy {
        protected_by(slot[1])
    }

    pub(super) fn seal(&self, key: &Secret, generation: u64, rng: &mut dyn CryptoRng) -> Slot {
        let mut slot = Slot::new([0; SLOT_BYTES]);
        slot[..2].copy_from_slice(&[FORMAT, self.kind]);
        slot[2..HEADER_BYTES].copy_from_slice(&self.salt);
        let sealed = aead::seal(&self.key, &generation.to_be_bytes(), key.expose(), rng);
        slot[HEADER_BYTES..].copy_from_slice(&Zeroizing::new(sealed));
        slot
    }

    /// A passphrase or a key for a store that has none is an error: its owner believes it locked.
    pub(crate) fn unseal(
        slot: &Slot,
        generation: u64,
        protection: Option<&Protection>,
    ) -> Result<(Self, Secret), Error> {
        let mut salt = [0; 16];
        salt.copy_from_slice(&slot[2..HEADER_BYTES]);
        let open = |lock: &Self| {
            let key = aead::open(&lock.key, &generation.to_be_bytes(), &slot[HEADER_BYTES..]);
            key.and_then(|key| Secret::from_slice(key.expose())).ok()
        };
        let (lock, misfit) = match ((1..=FORMAT).contains(&slot[0]), slot[1], protection) {
            (true, UNLOCKED, None) => (Self::none(), Error::damaged("its key file")),
            (true, KEY, Some(Protection::Key(key))) => (
                Self::of_key(KEY, key, salt),
                Error::HomeKey("is wrong".into()),
            ),
            (true, KEYRING, Some(Protection::Keyring(key))) => {
                let misfit = "the entry there does not open the home; restore the keyring or the \
                              home from a backup";
                (
                    Self::of_key(KEYRING, key, salt),
                    Error::Keyring(misfit.into()),
                )
            }
            (true, PASSPHRASE, Some(Protection::Passphrase(passphrase))) => {
                return Self::try_forms(passphrase, salt, open);
            }
            (true, kind, given) => return Err(other_lock(kind, given)),
            (false, ..) => return Err(Error::damaged("its key file")),
        };
        open(&lock).map(|key| (lock, key)).ok_or(misfit)
    }

    fn try_forms(
        passphrase: &Passphrase,
        salt: [u8; 16],
        open: impl Fn(&Self) -> Option<Secret>,
    ) -> Result<(Self, Secret), Error> {
        // Whichever form opens the slot, the first seals the next key. A home that was locked with
        // a file's blank lines then also opens at the prompt.
        let mut first = None;
        let forms = [passphrase.expose().ok(), passphrase.expose_verbatim()];
        for form in forms.into_iter().flatten() {
            let lock = Self::derive(form, salt)?;
            if let Some(key) = open(&lock) {
                return Ok((first.unwrap_or(lock), key));
            }
            first = Some(lock);
        }
        Err(Error::Passphrase("is wrong".into()))
    }

    fn none() -> Self {
        Self {
            kind: UNLOCKED,
            salt: [0; 16],
            key: Secret::zero(),
        }
    }

    fn of_key(kind: u8, key: &HomeKey, salt: [u8; 16]) -> Self {
        Self {
            kind,
            salt,
            key: key.derive(&salt),
        }
    }

    fn derive(passphrase: &[u8], salt: [u8; 16]) -> Result<Self, Error> {
        Ok(Self {
            kind: PASSPHRASE,
            salt,
            key: stretch(passphrase, &salt)?,
        })
    }
}

/// Argon2id with RFC 9106's second recommended setting: 64 MiB, 3 passes, 4 lanes.
pub(crate) fn stretch(passphrase: &[u8], salt: &[u8; 16]) -> Result<Secret, Error> {
    let mut key = Zeroizing::new([0; 32]);
    let derived = Params::new(64 << 10, 3, 4, Some(key.len())).and_then(|params| {
        let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, params);
        argon2.hash_password_into(passphrase, salt, &mut *key)
    });
    let key = derived.ok().and_then(|()| Secret::from_slice(&*key).ok());
    key.ok_or_else(|| Error::Passphrase("could not be hashed".into()))
}

fn protected_by(kind: u8) -> ProtectedBy {
    match kind {
        PASSPHRASE => ProtectedBy::Passphrase,
        KEY => ProtectedBy::Key,
        KEYRING => ProtectedBy::Keyring,
        _ => ProtectedBy::Nothing,
    }
}

/// The error for a home whose kind of lock is not what was given.
fn other_lock(kind: u8, given: Option<&Protection>) -> Error {
    match (kind, given) {
        (PASSPHRASE, _) => Error::Passphrase("is needed to open this home".into()),
        (KEY, _) => Error::HomeKey("is needed, which the app that made the home has".into()),
        (UNLOCKED, Some(Protection::Key(_))) => {
            Error::HomeKey("is given, but the home is not locked".into())
        }
        (KEYRING, Some(Protection::Key(_))) => {
            Error::HomeKey("is given, but the system's keyring locks the home".into())
        }
        (KEYRING, None) => Error::Keyring(
            "its use is turned off here; turn it on, and set a passphrase to do without it".into(),
        ),
        (UNLOCKED | KEYRING, _) => Error::Passphrase("is given, but the home has none".into()),
        _ => Error::damaged("its key file"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_home_that_was_locked_with_blank_lines_opens_and_is_then_locked_without() {
        let (rng, key) = (&mut rand::rng(), Secret::from_slice(&[7; 32]).unwrap());
        let typed = |text| Protection::Passphrase(Passphrase::new(text).unwrap());
        let unseal = |slot, text| Lock::unseal(slot, 1, Some(&typed(text)));
        let [old, blank] = ["pw\r\n", "\n"].map(|text| {
            let lock = Lock::derive(text.as_bytes(), [1; 16]).unwrap();
            lock.seal(&key, 1, rng)
        });
        assert_eq!(unseal(&blank, "\n").unwrap().1, key);
        assert!(unseal(&old, "pv\r\n").is_err());
        let (lock, opened) = unseal(&old, "pw\r\n").unwrap();
        assert_eq!(opened, key);
        let next = lock.seal(&key, 1, rng);
        for text in ["pw", "pw\r\n"] {
            assert_eq!(unseal(&next, text).unwrap().1, key);
        }
    }
}
