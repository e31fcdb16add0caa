//! The Diffie-Hellman mKEM: one ephemeral X25519 key, and one wrapped secret for each recipient.
//!
//! Several encodings of a point give the same product, so the ephemeral key's bytes are hashed
//! into everything derived from it.

use rand_core::CryptoRng;

use super::encapsulation::{Encapsulation, check_recipient_count};
use crate::backend::Unverified;
use crate::base::{Error, Secret, SecretBytes};
use crate::curve::x25519::{self, POINT_LEN, Point};
use crate::symmetric::aead::{OneShotKey, TAG_LEN};
use crate::symmetric::hash::sha3_256;

/// Bytes in a public key.
pub const PUBLIC_KEY_LEN: usize = POINT_LEN;
/// Bytes in the part of a ciphertext that all recipients need.
pub const SHARED_LEN: usize = POINT_LEN;
/// Bytes that each recipient adds to a ciphertext.
pub const SHARE_LEN: usize = 32 + TAG_LEN;

/// An X25519 point that is not of small order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey(Point);

impl PublicKey {
    /// Refuses a wrong length and a point of small order.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        x25519::parse(bytes).map(Self)
    }

    /// The encoding that [`PublicKey::parse`] reads.
    pub fn as_bytes(&self) -> &[u8; PUBLIC_KEY_LEN] {
        &self.0
    }
}

/// An X25519 key pair.
#[derive(Debug)]
pub struct SecretKey {
    scalar: Secret,
    public: PublicKey,
}

impl SecretKey {
    /// The key pair whose scalar is `seed`, clamped.
    pub fn from_seed(seed: &Secret) -> Self {
        Self {
            scalar: seed.clone(),
            public: PublicKey(x25519::multiply_base(seed.expose())),
        }
    }

    /// The public half.
    pub fn public_key(&self) -> &PublicKey {
        &self.public
    }

    pub(crate) fn agree(&self, ephemeral: &Point) -> Unverified<SecretBytes> {
        x25519::agree(self.scalar.expose(), ephemeral)
    }
}

/// Draws a key and encapsulates it to all `recipients`.
pub fn encapsulate(
    recipients: &[PublicKey],
    rng: &mut dyn CryptoRng,
) -> Result<Encapsulation, Error> {
    let mut coins = SecretBytes::zeroed(64);
    rng.fill_bytes(coins.expose_mut());
    let points: Vec<_> = recipients.iter().map(|key| key.0).collect();
    encapsulate_with(&points, &coins.seeds()[0], &coins.seeds()[1])
}

/// Recovers the key from the shared part and the share made for `key`.
pub fn decapsulate(key: &SecretKey, shared: &[u8], share: &[u8]) -> Result<Secret, Error> {
    decapsulate_unverified(key, shared, share)?.verify()
}

/// Encapsulates with the given randomness. `scalar` and `message` must never be used again, and
/// `points` must come from parsed keys.
pub(crate) fn encapsulate_with(
    points: &[Point],
    scalar: &[u8; 32],
    message: &[u8; 32],
) -> Result<Encapsulation, Error> {
    check_recipient_count(points.len())?;
    let ephemeral = x25519::multiply_base(scalar);
    let products = x25519::multiply_many(scalar, points);
    let mut shares = Vec::with_capacity(points.len() * SHARE_LEN);
    for (point, product) in points.iter().zip(products.seeds()) {
        wrapping_key(product, &ephemeral, point).seal(&[], message, &mut shares);
    }
    let key = final_key(message, &ephemeral);
    Ok(Encapsulation {
        key,
        shared: ephemeral.to_vec(),
        shares,
        share_len: SHARE_LEN,
    })
}

/// Returns an error only for a wrong length. Any other fault is reported in the [`Unverified`]
/// result.
pub(crate) fn decapsulate_unverified(
    key: &SecretKey,
    shared: &[u8],
    share: &[u8],
) -> Result<Unverified<Secret>, Error> {
    let (Ok(ephemeral), SHARE_LEN) = (shared.try_into(), share.len()) else {
        return Err(Error::Decryption);
    };
    let product = key.agree(ephemeral);
    let message =
        wrapping_key(product.value.expose(), ephemeral, &key.public.0).open(&[], share)?;
    let value = final_key(message.value.expose(), ephemeral);
    Ok(Unverified {
        value,
        valid: product.valid & message.valid,
    })
}

fn wrapping_key(product: &[u8], ephemeral: &Point, recipient: &Point) -> OneShotKey {
    OneShotKey::new(sha3_256(
        Some("dh-mkem-wrap"),
        &[product, ephemeral, recipient],
    ))
}

fn final_key(message: &[u8], ephemeral: &Point) -> Secret {
    sha3_256(Some("dh-mkem-key"), &[message, ephemeral])
}
