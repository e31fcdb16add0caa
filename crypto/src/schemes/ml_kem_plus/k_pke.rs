//! K-PKE for one recipient, whose key names a matrix of its own (FIPS 203, section 5).

use crate::backend::poly::{ENCODED_LEN, Multiplier, Poly, Q};
use crate::backend::{Kernels, declassify};
use crate::base::{Error, Level, Secret};
use crate::lattice::pke::{ETA2, Pke, embed_message, encode_vector};
use crate::lattice::sample;

pub(super) const fn ciphertext_len(level: Level) -> usize {
    level.u_len() + level.v_len()
}

pub(super) struct SecretKey {
    pke: Pke,
    vector: Vec<Multiplier>,
}

impl SecretKey {
    /// `ciphertext` must have the level's length.
    pub(super) fn decrypt<const LANES: usize>(
        &self,
        kernels: impl Kernels<LANES>,
        ciphertext: &[u8],
    ) -> Secret {
        let (u, v) = ciphertext.split_at(self.pke.level.u_len());
        self.pke.decrypt(kernels, &self.vector, u, v)
    }
}

/// The secret key and the encoded public key.
pub(super) fn generate<const LANES: usize>(
    kernels: impl Kernels<LANES>,
    level: Level,
    mut matrix_seed: [u8; 32],
    noise_seed: &[u8; 32],
) -> (SecretKey, Vec<u8>) {
    declassify(&mut matrix_seed);
    let pke = Pke::new(kernels, level, &matrix_seed);
    let (vector, public) = pke.key_pair(kernels, noise_seed);
    let mut encoded = vec![0; level.vector_len()];
    encode_vector(kernels, &public, &mut encoded);
    declassify(&mut encoded);
    encoded.extend(matrix_seed);
    (SecretKey { pke, vector }, encoded)
}

/// `public_key` must have the level's length.
pub(super) fn encrypt<const LANES: usize>(
    kernels: impl Kernels<LANES>,
    level: Level,
    public_key: &[u8],
    message: &[u8; 32],
    coins: &[u8; 32],
) -> Result<Vec<u8>, Error> {
    let (vector, matrix_seed) = public_key
        .split_last_chunk()
        .expect("the length was checked");
    let mut public = Poly::zeros(level.rank());
    for (poly, bytes) in public.iter_mut().zip(vector.chunks_exact(ENCODED_LEN)) {
        kernels.decode(bytes, 12, poly);
        if poly.0.iter().max() >= Some(&Q) {
            return Err(Error::UnreducedKey);
        }
    }

    let pke = Pke::new(kernels, level, matrix_seed);
    let mut ciphertext = vec![0; ciphertext_len(level)];
    let (u, v) = ciphertext.split_at_mut(level.u_len());
    let randomness = pke.encrypt_u(kernels, coins, u);
    let (mut noisy, nonce) = ([Poly::zero()], 2 * level.rank() as u8);
    sample::noise(kernels, ETA2, |_| (coins, [nonce]), &mut noisy);
    kernels.add(&mut noisy[0], &embed_message(kernels, message));
    pke.encrypt_v(kernels, &public, &randomness, &noisy[0], v);
    Ok(ciphertext)
}
