//! AES-256-GCM under a fresh random nonce. A sealed message is `nonce | ciphertext | tag`.
//!
//! Random nonces limit one key to 2^32 messages.

use aes_gcm::{AeadInOut, Aes256Gcm, KeyInit};
use rand_core::CryptoRng;
use subtle::ConstantTimeEq;

use crate::backend::Unverified;
use crate::base::wipe::{SHALLOW, scrubbed};
use crate::base::{Error, Secret, SecretBytes};

/// Bytes that sealing adds to a message.
pub const OVERHEAD: usize = NONCE_LEN + TAG_LEN;

pub(crate) const TAG_LEN: usize = 16;
const NONCE_LEN: usize = 12;
const MAX_MESSAGE_LEN: u64 = aes_gcm::P_MAX;

/// Encrypts `message`, and authenticates it together with `aad`.
///
/// # Panics
///
/// If `message` is longer than the 2^36 - 32 bytes that AES-GCM allows.
pub fn seal(key: &Secret, aad: &[u8], message: &[u8], rng: &mut dyn CryptoRng) -> Vec<u8> {
    Nonces::new(rng).seal(key, aad, message)
}

/// Reverses [`seal`]. Every failure is [`Error::Decryption`].
pub fn open(key: &Secret, aad: &[u8], sealed: &[u8]) -> Result<SecretBytes, Error> {
    let (nonce, body) = sealed.split_first_chunk().ok_or(Error::Decryption)?;
    decrypt(key, nonce, aad, body)?.verify()
}

/// As [`open`] in half the time, which then shows whether the tag was right. Use it only where that
/// is no secret.
pub fn open_vartime(key: &Secret, aad: &[u8], sealed: &[u8]) -> Result<SecretBytes, Error> {
    let (nonce, body) = sealed.split_first_chunk().ok_or(Error::Decryption)?;
    let (ciphertext, tag) = body.split_last_chunk().ok_or(Error::Decryption)?;
    let (nonce, tag): (&[u8; NONCE_LEN], &[u8; TAG_LEN]) = (nonce, tag);
    scrubbed::<SHALLOW, _>(|| {
        let (cipher, mut buffer) = (Aes256Gcm::new(key.expose().into()), ciphertext.to_vec());
        let opened =
            cipher.decrypt_inout_detached(nonce.into(), aad, (&mut buffer[..]).into(), tag.into());
        opened.map(|()| buffer.into()).or(Err(Error::Decryption))
    })
}

/// Nonces for a run of messages, which count up from one random number. That spares each a call of
/// the system's generator, and two of them collide no more often than random ones.
pub struct Nonces(u128);

impl Nonces {
    /// Starts a run.
    pub fn new(rng: &mut dyn CryptoRng) -> Self {
        let mut start = [0; 16];
        rng.fill_bytes(&mut start[..NONCE_LEN]);
        Self(u128::from_le_bytes(start))
    }

    /// As [`seal`], with the next nonce.
    pub fn seal(&mut self, key: &Secret, aad: &[u8], message: &[u8]) -> Vec<u8> {
        let bytes = self.0.to_le_bytes();
        let nonce = std::array::from_fn(|at| bytes[at]);
        self.0 += 1;
        let mut sealed = Vec::with_capacity(message.len() + OVERHEAD);
        sealed.extend_from_slice(&nonce);
        encrypt(key, &nonce, aad, message, &mut sealed);
        sealed
    }
}

/// A key that seals one message, which is what makes its all-zero nonce safe.
pub(crate) struct OneShotKey(Secret);

impl OneShotKey {
    /// `key` must come from randomness that is drawn for this one encryption.
    pub(crate) fn new(key: Secret) -> Self {
        Self(key)
    }

    /// Appends `ciphertext | tag` to `out`.
    pub(crate) fn seal(self, aad: &[u8], message: &[u8], out: &mut Vec<u8>) {
        encrypt(&self.0, &[0; NONCE_LEN], aad, message, out);
    }

    /// Seals `message` under each of `keys`, which are one-time keys in a row. For each key it
    /// appends the matching prefix to `out`, and then `ciphertext | tag`.
    pub(crate) fn seal_each<'a>(
        keys: SecretBytes,
        prefixes: impl Iterator<Item = &'a [u8]>,
        aad: &[u8],
        message: &[u8],
        out: &mut Vec<u8>,
    ) {
        scrubbed::<SHALLOW, _>(|| {
            for (key, prefix) in keys.seeds().iter().zip(prefixes) {
                out.extend_from_slice(prefix);
                append(key, &[0; NONCE_LEN], aad, message, out);
            }
        });
    }

    /// Returns an error only if `body` has an impossible length. A wrong tag is reported in the
    /// [`Unverified`] result.
    pub(crate) fn open(self, aad: &[u8], body: &[u8]) -> Result<Unverified<SecretBytes>, Error> {
        decrypt(&self.0, &[0; NONCE_LEN], aad, body)
    }
}

fn encrypt(key: &Secret, nonce: &[u8; NONCE_LEN], aad: &[u8], message: &[u8], out: &mut Vec<u8>) {
    scrubbed::<SHALLOW, _>(|| append(key.expose(), nonce, aad, message, out));
}

fn append(key: &[u8; 32], nonce: &[u8; NONCE_LEN], aad: &[u8], message: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(message);
    let tag = encrypt_in_place(&Aes256Gcm::new(key.into()), nonce, aad, &mut out[start..]);
    out.extend_from_slice(&tag);
}

/// Decrypts by encrypting twice: once to undo counter mode, and once more to get the tag.
///
/// The library's own decryption returns early on a wrong tag. Inside an mmPKE that would reveal
/// whether a rejected lattice ciphertext held the expected key, which is enough to recover the
/// lattice secret.
fn decrypt(
    key: &Secret,
    nonce: &[u8; NONCE_LEN],
    aad: &[u8],
    body: &[u8],
) -> Result<Unverified<SecretBytes>, Error> {
    let (ciphertext, tag) = body
        .split_last_chunk::<TAG_LEN>()
        .ok_or(Error::Decryption)?;
    if ciphertext.len() as u64 > MAX_MESSAGE_LEN {
        return Err(Error::Decryption);
    }
    Ok(scrubbed::<SHALLOW, _>(|| {
        let cipher = Aes256Gcm::new(key.expose().into());
        let mut buffer = ciphertext.to_vec();
        encrypt_in_place(&cipher, nonce, &[], &mut buffer);
        let value = SecretBytes::concat(&[&buffer]);
        let valid = encrypt_in_place(&cipher, nonce, aad, &mut buffer).ct_eq(tag);
        Unverified { value, valid }
    }))
}

fn encrypt_in_place(
    cipher: &Aes256Gcm,
    nonce: &[u8; NONCE_LEN],
    aad: &[u8],
    buffer: &mut [u8],
) -> [u8; TAG_LEN] {
    cipher
        .encrypt_inout_detached(nonce.into(), aad, buffer.into())
        .expect("the message is within AES-GCM's limit")
        .into()
}
