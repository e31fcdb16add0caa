//! Keys with a lattice half and an X25519 half.
//!
//! A key pair may serve the combiner or the optimized mmPKE, never both. So keys carry their
//! [`Usage`] in their type, and one seed gives unrelated keys for the two.
//!
//! ```compile_fail,E0308
//! use sheaf_crypto::hybrid::{ForOptimized, SecretKey};
//! # fn misuse(mkem: &sheaf_crypto::mkem::Mkem, key: &SecretKey<ForOptimized>) {
//! sheaf_crypto::combiner::decapsulate(mkem, key, &[], &[]);
//! # }
//! ```

use std::fmt::Debug;
use std::marker::PhantomData;

use super::dh;
use super::mkem::{self, Mkem};
use crate::base::error::check_len;
use crate::base::{Error, Level, Secret};
use crate::curve::x25519::Point;
use crate::symmetric::hash::shake256;

/// The one scheme that a key pair serves.
pub trait Usage: sealed::Sealed + Copy + Debug + Eq + Send + Sync + 'static {}

/// Keys of the [`combiner`](crate::combiner), and of the generic mmPKE that is built on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForCombiner {}

/// Keys of the optimized mmPKE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForOptimized {}

impl Usage for ForCombiner {}
impl Usage for ForOptimized {}

mod sealed {
    pub trait Sealed {
        const KEYGEN_LABEL: &str;
    }

    impl Sealed for super::ForCombiner {
        const KEYGEN_LABEL: &str = "combiner-keygen";
    }

    impl Sealed for super::ForOptimized {
        const KEYGEN_LABEL: &str = "optimized-keygen";
    }
}

/// Bytes in a public key.
pub const fn public_key_len(level: Level) -> usize {
    level.public_key_len() + dh::PUBLIC_KEY_LEN
}

/// A valid public key, encoded as `lattice key | X25519 point`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey<U> {
    lattice: mkem::PublicKey,
    curve: dh::PublicKey,
    usage: PhantomData<U>,
}

impl<U: Usage> PublicKey<U> {
    /// Refuses a wrong length, a coefficient of 3329 or more, and a point of small order.
    pub fn parse(mkem: &Mkem, bytes: &[u8]) -> Result<Self, Error> {
        check_len("a public key", bytes, public_key_len(mkem.level()))?;
        let (lattice, curve) = bytes.split_at(mkem.level().public_key_len());
        Ok(Self {
            lattice: mkem::PublicKey::parse(mkem, lattice)?,
            curve: dh::PublicKey::parse(curve)?,
            usage: PhantomData,
        })
    }

    /// The encoding that [`PublicKey::parse`] reads.
    pub fn to_bytes(&self) -> Vec<u8> {
        [self.lattice.as_bytes(), self.curve.as_bytes()].concat()
    }
}

/// A key pair, expanded from its seed. It has no encoding: store the seed.
#[derive(Debug)]
pub struct SecretKey<U> {
    pub(crate) lattice: mkem::SecretKey,
    pub(crate) curve: dh::SecretKey,
    usage: PhantomData<U>,
}

impl<U: Usage> SecretKey<U> {
    /// The key pair that `seed` stands for in this usage.
    ///
    /// Use a seed in only one realm and at only one level, because it would give the same X25519
    /// half in any other.
    pub fn from_seed(mkem: &Mkem, seed: &Secret) -> Self {
        let coins = shake256(Some(U::KEYGEN_LABEL), 64, &[seed.expose()]);
        Self {
            lattice: mkem::SecretKey::from_seed(mkem, &Secret::copy_of(&coins.seeds()[0])),
            curve: dh::SecretKey::from_seed(&Secret::copy_of(&coins.seeds()[1])),
            usage: PhantomData,
        }
    }

    /// The public half.
    pub fn public_key(&self) -> PublicKey<U> {
        PublicKey {
            lattice: self.lattice.public_key().clone(),
            curve: *self.curve.public_key(),
            usage: PhantomData,
        }
    }
}

/// A public key whose lattice half is an [`mkem::PreparedKey`].
#[derive(Clone, Debug)]
pub struct PreparedKey<U> {
    lattice: mkem::PreparedKey,
    curve: dh::PublicKey,
    usage: PhantomData<U>,
}

impl<U: Usage> PreparedKey<U> {
    /// Prepares many keys together, which is faster than one by one.
    pub fn prepare(mkem: &Mkem, keys: &[&PublicKey<U>]) -> Result<Vec<Self>, Error> {
        let halves: Vec<_> = keys.iter().map(|key| &key.lattice).collect();
        let prepared = mkem::PreparedKey::prepare(mkem, &halves)?
            .into_iter()
            .zip(keys);
        Ok(prepared
            .map(|(lattice, key)| Self {
                lattice,
                curve: key.curve,
                usage: key.usage,
            })
            .collect())
    }
}

/// A reference to a [`PublicKey`] or a [`PreparedKey`]. One call may mix both kinds.
#[derive(Clone, Copy, Debug)]
pub struct Recipient<'a, U> {
    lattice: mkem::Recipient<'a>,
    curve: &'a dh::PublicKey,
    usage: PhantomData<U>,
}

impl<'a, U> From<&'a PublicKey<U>> for Recipient<'a, U> {
    fn from(key: &'a PublicKey<U>) -> Self {
        Self {
            lattice: (&key.lattice).into(),
            curve: &key.curve,
            usage: PhantomData,
        }
    }
}

impl<'a, U> From<&'a PreparedKey<U>> for Recipient<'a, U> {
    fn from(key: &'a PreparedKey<U>) -> Self {
        Self {
            lattice: (&key.lattice).into(),
            curve: &key.curve,
            usage: PhantomData,
        }
    }
}

pub(crate) fn lattice_halves<'a, U>(recipients: &[Recipient<'a, U>]) -> Vec<mkem::Recipient<'a>> {
    recipients
        .iter()
        .map(|recipient| recipient.lattice)
        .collect()
}

pub(crate) fn points<U>(recipients: &[Recipient<'_, U>]) -> Vec<Point> {
    recipients
        .iter()
        .map(|recipient| *recipient.curve.as_bytes())
        .collect()
}
