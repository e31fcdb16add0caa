//! **Experimental.** Passive-Swoosh (Gajland, de Kock, Quaresma, Malavolta and Schwabe): two
//! parties derive one key from each other's public keys, without talking.
//!
//! ```
//! use sheaf_crypto::Secret;
//! use sheaf_swoosh::{PublicKey, Role, SecretKey};
//!
//! let rng = &mut rand::rng();
//! let laptop = SecretKey::from_seed("chat.example", Role::Left, &Secret::random(rng));
//! let phone = SecretKey::from_seed("chat.example", Role::Right, &Secret::random(rng));
//!
//! // Each has the other's public half from a source that it trusts.
//! let of_phone = PublicKey::parse_trusted(Role::Right, phone.public_key().as_bytes())?;
//! let of_laptop = PublicKey::parse_trusted(Role::Left, laptop.public_key().as_bytes())?;
//! assert_eq!(
//!     laptop.shared_key(b"laptop", b"phone", &of_phone)?,
//!     phone.shared_key(b"phone", b"laptop", &of_laptop)?,
//! );
//! # Ok::<(), sheaf_swoosh::Error>(())
//! ```
//!
//! **It is secure against passive attackers only.** Shared keys with crafted public keys give away
//! the secret key, and the paper's zero-knowledge proof that a key is well formed is absent. Use a
//! peer's key only if the peer is trusted with your secrets, and mix the result with a key from
//! X25519.

mod field;
mod ring;
mod sample;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::fmt;

use sheaf_crypto::{Secret, hash, kdf};
use zeroize::Zeroizing;

use crate::field::Element;
use crate::ring::{DEGREE, Poly};

/// Bytes in a public half.
pub const PUBLIC_KEY_LEN: usize = RANK * DEGREE * field::ENCODED_LEN;

/// Polynomials in a vector: `N` in the paper.
const RANK: usize = 32;

/// Which side of the matrix a key multiplies. A shared key takes one half of each role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// The public half is `sᵀA + eᵀ`.
    Left,
    /// The public half is `As + e`.
    Right,
}

impl Role {
    /// Picks a role when the protocol assigns none: the party with the lesser identity takes the
    /// left.
    pub fn by_identity(own: &[u8], peer: &[u8]) -> Result<Self, Error> {
        match own.cmp(peer) {
            Ordering::Less => Ok(Self::Left),
            Ordering::Equal => Err(Error::SameIdentity),
            Ordering::Greater => Ok(Self::Right),
        }
    }

    /// The peer's role.
    pub fn opposite(self) -> Self {
        match self {
            Self::Left => Self::Right,
            Self::Right => Self::Left,
        }
    }
}

/// Why an operation was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A public half has the wrong length, which is given.
    #[error("a Swoosh public key has {0} bytes, but must have {PUBLIC_KEY_LEN}")]
    Length(usize),
    /// A public half is not in its one valid encoding.
    #[error("the Swoosh public key has a coefficient of 2^214 - 255 or more")]
    UnreducedKey,
    /// Both keys are left halves, or both are right halves.
    #[error("a Swoosh key is shared between a left and a right half")]
    SameRole,
    /// Both parties have one identity.
    #[error("a Swoosh key is shared between two different identities")]
    SameIdentity,
}

/// One half of a public key: 32 polynomials in the NTT domain, 27 bytes a coefficient.
#[derive(Clone, PartialEq, Eq)]
pub struct PublicKey {
    role: Role,
    bytes: Vec<u8>,
}

impl PublicKey {
    /// Checks the encoding, and nothing more: the caller vouches that the key was made honestly.
    pub fn parse_trusted(role: Role, bytes: &[u8]) -> Result<Self, Error> {
        if bytes.len() != PUBLIC_KEY_LEN {
            return Err(Error::Length(bytes.len()));
        }
        if !(bytes.as_chunks().0.iter()).all(|it| Element::decode(it).encode() == *it) {
            return Err(Error::UnreducedKey);
        }
        let bytes = bytes.to_vec();
        Ok(Self { role, bytes })
    }

    /// The encoding, which does not hold the role.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({:?}, ..)", self.role)
    }
}

/// One half of a key pair, wiped on drop. It has no encoding: store the seed.
pub struct SecretKey {
    /// In the NTT domain.
    vector: Vec<Poly>,
    public: PublicKey,
}

impl SecretKey {
    /// The half that `seed` stands for. Other roles and realms give unrelated halves.
    ///
    /// This expands the realm's matrix of 7 MB, a row at a time, so keep the result.
    pub fn from_seed(realm: &str, role: Role, seed: &Secret) -> Self {
        let matrix_seed = hash("swoosh-matrix", &[realm.as_bytes()]);
        let label = match role {
            Role::Left => "swoosh-left",
            Role::Right => "swoosh-right",
        };
        let noise_seed = kdf(seed.expose(), label, &matrix_seed);
        scrubbed(|| {
            let small = |nonce| sample::noise(&noise_seed, nonce).ntt();
            let vector: Vec<_> = (0..RANK).map(small).collect();
            let mut bytes = Vec::with_capacity(PUBLIC_KEY_LEN);
            for i in 0..RANK {
                let entry = |j| match role {
                    Role::Left => sample::matrix_entry(&matrix_seed, j, i),
                    Role::Right => sample::matrix_entry(&matrix_seed, i, j),
                };
                let line: Vec<_> = (0..RANK).map(entry).collect();
                let noisy = ring::dot(&line, &vector).add(&small(RANK + i));
                noisy.encode(&mut bytes);
            }
            let public = PublicKey { role, bytes };
            Self { vector, public }
        })
    }

    /// The public half.
    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }

    /// The key that `peer`'s owner derives too, if it names the same two identities.
    ///
    /// A peer of another realm, or with other identities in mind, gets an unrelated key.
    pub fn shared_key(
        &self,
        own_identity: &[u8],
        peer_identity: &[u8],
        peer: &PublicKey,
    ) -> Result<Secret, Error> {
        if own_identity == peer_identity {
            return Err(Error::SameIdentity);
        }
        if peer.role == self.public.role {
            return Err(Error::SameRole);
        }
        let mut parties = [
            (own_identity, self.public.as_bytes()),
            (peer_identity, peer.as_bytes()),
        ];
        if self.public.role == Role::Right {
            parties.reverse();
        }
        let offset = sample::offset(parties);
        let encoded = peer.bytes.as_chunks().0;
        let public: Vec<_> = encoded.iter().map(Poly::decode).collect();
        Ok(scrubbed(|| {
            let product = ring::dot(&public, &self.vector).inverse_ntt();
            let mut bits = Zeroizing::new([0; DEGREE / 8]);
            for (at, coefficient) in product.add(&offset).coefficients().iter().enumerate() {
                bits[at / 8] |= coefficient.round() << (at % 8);
            }
            Secret::from_slice(bits.as_slice()).expect("256 bits are 32 bytes")
        }))
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SecretKey({:?}, ..)", self.public.role)
    }
}

/// Runs `work`, then overwrites the stack that it used. This is a best effort.
fn scrubbed<T>(work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn call<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    let result = call(work);
    zeroize::zeroize_stack::<{ 64 << 10 }>();
    result
}
