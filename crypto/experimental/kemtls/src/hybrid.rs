//! The server's KEM: DHKEM on P-256 and DLP-IBE, joined by XOR-then-MAC (Algorithms 14 and 15).

use sheaf_crypto::{Secret, SecretBytes, kdf};
use sheaf_ibe::{IdentityKey, MasterPublicKey, SharedKey};
use zeroize::Zeroizing;

use crate::Error;
use crate::dh::{DhKey, POINT_LEN};
use crate::identity::Identity;

const TAG_LEN: usize = 32;
pub(crate) const CIPHERTEXT_LEN: usize = POINT_LEN + sheaf_ibe::CIPHERTEXT_LEN + TAG_LEN;

pub(crate) fn encapsulate(
    master: &MasterPublicKey,
    identity: &Identity,
) -> Result<(Secret, Vec<u8>), Error> {
    let (classical, point) = DhKey::encapsulate(&identity.point)?;
    let (lattice, body) = master.encapsulate(&identity.to_bytes(), &mut rand::rng());
    let mut ciphertext = [&point[..], &body].concat();
    let (key, tag) = combine(&classical, &lattice, &ciphertext);
    ciphertext.extend_from_slice(tag.expose());
    Ok((key, ciphertext))
}

/// Branches only on whether the point, which is public, is valid, and on the final verdict.
pub(crate) fn decapsulate(
    dh: &DhKey,
    identity: &IdentityKey,
    ciphertext: &[u8; CIPHERTEXT_LEN],
) -> Result<Secret, Error> {
    let (both, tag) = ciphertext.split_at(CIPHERTEXT_LEN - TAG_LEN);
    let (point, body) = both.split_first_chunk().expect("the length is fixed");
    let lattice = identity.decapsulate(body.try_into().expect("the length is fixed"));
    let (key, expected) = combine(&dh.decapsulate(point)?, &lattice, both);
    (Secret::from_slice(tag) == Ok(expected))
        .then_some(key)
        .ok_or(Error::Authentication)
}

/// The XOR of the keys' first halves, and the ciphertexts' KMAC under their second halves.
fn combine(classical: &Secret, lattice: &SharedKey, ciphertexts: &[u8]) -> (Secret, Secret) {
    let (first, second) = lattice.expose().split_at(32);
    let half = |which: u8| kdf(classical.expose(), "kemtls-half", &[which]);
    let mut key = Zeroizing::new(*half(0).expose());
    key.iter_mut().zip(first).for_each(|(a, b)| *a ^= b);
    let mac_key = SecretBytes::concat(&[half(1).expose(), second]);
    (
        Secret::from_slice(&*key).expect("the length is fixed"),
        kdf(mac_key.expose(), "kemtls-tag", ciphertexts),
    )
}
