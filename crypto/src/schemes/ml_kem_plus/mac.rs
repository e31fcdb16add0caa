//! The paper's four MACs (§4.2). Each key has 256 bits and makes one tag.

use aes_gcm::aes::Aes256;
use cmac::{Cmac, KeyInit, Mac as _};
use cshake::CShake256;
use poly1305::Poly1305;
use poly1305::universal_hash::UniversalHash;
use sha3::digest::{ExtendableOutput, Update};

use crate::base::wipe::{SHALLOW, scrubbed};
use crate::base::{Level, Secret, SecretBytes};
use crate::symmetric::aead::OneShotKey;

/// What authenticates the K-PKE ciphertext.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mac {
    /// Poly1305, as in RFC 8439.
    Poly1305,
    /// AES-256-GCM without a plaintext, under a zero nonce.
    Gmac,
    /// CMAC on AES-256.
    Cmac,
    /// KMAC256 without a customization string. Its tag has 128, 192 or 256 bits, by level.
    Kmac,
}

impl Mac {
    /// Every MAC.
    pub const ALL: [Self; 4] = [Self::Poly1305, Self::Gmac, Self::Cmac, Self::Kmac];

    pub(super) const fn tag_len(self, level: Level) -> usize {
        match (self, level) {
            (Self::Kmac, Level::L768) => 24,
            (Self::Kmac, Level::L1024) => 32,
            _ => 16,
        }
    }

    /// Computes the tag of `body`. The result is secret, because the correct tag for a forged
    /// ciphertext would reveal what that decrypts to.
    pub(super) fn tag(self, level: Level, key: &[u8; 32], body: &[u8]) -> SecretBytes {
        let len = self.tag_len(level);
        scrubbed::<SHALLOW, _>(|| match self {
            Self::Poly1305 => {
                // K-PKE's ciphertexts are whole blocks, so nothing is padded.
                let mut state = Poly1305::new(key.into());
                state.update_padded(body);
                SecretBytes::concat(&[&state.finalize()])
            }
            Self::Gmac => {
                let mut tag = Vec::with_capacity(len);
                OneShotKey::new(Secret::copy_of(key)).seal(body, &[], &mut tag);
                tag.into()
            }
            Self::Cmac => {
                let mut state = Cmac::<Aes256>::new(key.into());
                Update::update(&mut state, body);
                SecretBytes::concat(&[&state.finalize().into_bytes()])
            }
            Self::Kmac => kmac(key, body, len),
        })
    }
}

/// NIST SP 800-185, section 4.3, for a tag of at most 32 bytes.
fn kmac(key: &[u8; 32], body: &[u8], len: usize) -> SecretBytes {
    /// left_encode(136) | left_encode(256): the rate in bytes, and the key's length in bits.
    const HEADER: &[u8] = &[1, 136, 2, 1, 0];
    const PADDING: &[u8] = &[0; 136 - HEADER.len() - 32];
    let right_encoded_bits: &[u8] = match u8::try_from(8 * len) {
        Ok(bits) => &[bits, 1],
        Err(_) => &[1, 0, 2],
    };
    let mut state = CShake256::new_with_function_name(b"KMAC", &[]);
    for part in [HEADER, key, PADDING, body, right_encoded_bits] {
        state.update(part);
    }
    let mut tag = SecretBytes::zeroed(len);
    state.finalize_xof_into(tag.expose_mut());
    tag
}
