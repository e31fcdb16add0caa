//! The Kyber mKEM and the Diffie-Hellman mKEM in parallel, secure while either of them is.
//!
//! The shared part and each share are the lattice one followed by the Diffie-Hellman one.

use rand_core::CryptoRng;

use super::dh;
use super::encapsulation::Encapsulation;
use super::hybrid::{self, ForCombiner, Recipient, SecretKey};
use super::mkem::Mkem;
use crate::backend::Unverified;
use crate::base::{Error, Level, Secret, SecretBytes};
use crate::symmetric::hash::{kdf, shake256};

/// Bytes in the part of a ciphertext that all recipients need.
pub const fn shared_len(level: Level) -> usize {
    level.shared_len() + dh::SHARED_LEN
}

/// Bytes that each recipient adds to a ciphertext.
pub const fn share_len(level: Level) -> usize {
    level.share_len() + dh::SHARE_LEN
}

/// Draws a key and encapsulates it to all `recipients`.
pub fn encapsulate(
    mkem: &Mkem,
    recipients: &[Recipient<'_, ForCombiner>],
    rng: &mut dyn CryptoRng,
) -> Result<Encapsulation, Error> {
    encapsulate_with(mkem, recipients, Secret::random(rng).expose())
}

/// Recovers the key from the shared part and the share made for `key`.
pub fn decapsulate(
    mkem: &Mkem,
    key: &SecretKey<ForCombiner>,
    shared: &[u8],
    share: &[u8],
) -> Result<Secret, Error> {
    decapsulate_unverified(mkem, key, shared, share)?.verify()
}

/// Encapsulates with randomness derived from `seed`, which must never be used again.
pub(crate) fn encapsulate_with(
    mkem: &Mkem,
    recipients: &[Recipient<'_, ForCombiner>],
    seed: &[u8; 32],
) -> Result<Encapsulation, Error> {
    let coins = shake256(Some("combiner-coins"), 96, &[seed]);
    let coins = coins.seeds();
    let lattice = mkem.encapsulate_with(&hybrid::lattice_halves(recipients), &coins[0])?;
    let curve = dh::encapsulate_with(&hybrid::points(recipients), &coins[1], &coins[2])?;

    let shares: Vec<_> = lattice
        .shares()
        .zip(curve.shares())
        .flat_map(<[_; 2]>::from)
        .collect();
    Ok(Encapsulation {
        key: combine(&lattice.key, &curve.key),
        shared: [lattice.shared(), curve.shared()].concat(),
        shares: shares.concat(),
        share_len: share_len(mkem.level()),
    })
}

/// Returns an error only for a public fault, such as a wrong length. Otherwise both halves run to
/// the end, whether or not either is valid.
pub(crate) fn decapsulate_unverified(
    mkem: &Mkem,
    key: &SecretKey<ForCombiner>,
    shared: &[u8],
    share: &[u8],
) -> Result<Unverified<Secret>, Error> {
    let shared = shared
        .split_at_checked(mkem.level().shared_len())
        .ok_or(Error::Decryption)?;
    let share = share
        .split_at_checked(mkem.level().share_len())
        .ok_or(Error::Decryption)?;
    let lattice = mkem.decapsulate_unverified(&key.lattice, shared.0, share.0)?;
    let curve = dh::decapsulate_unverified(&key.curve, shared.1, share.1)?;
    Ok(Unverified {
        value: combine(&lattice.value, &curve.value),
        valid: lattice.valid & curve.valid,
    })
}

fn combine(lattice: &Secret, curve: &Secret) -> Secret {
    kdf(
        SecretBytes::concat(&[lattice.expose(), curve.expose()]).expose(),
        "combiner",
        &[],
    )
}
