//! K-PKE (FIPS 203, section 5). A ciphertext has two parts, `u` and `v`, and only `v` depends on
//! the recipient's key. They are computed separately here, so that many recipients can share one
//! `u`.

use super::sample;
use crate::backend::Kernels;
use crate::backend::poly::{ENCODED_LEN, Multiplier, Poly};
use crate::base::{Level, Secret};

/// The width of the noise that encryption adds, at every level.
pub(crate) const ETA2: usize = 2;

/// K-PKE at one level, with its matrix expanded.
pub(crate) struct Pke {
    pub(crate) level: Level,
    rows: Vec<Poly>,
    columns: Vec<Poly>,
}

impl Pke {
    pub(crate) fn new<const LANES: usize>(
        kernels: impl Kernels<LANES>,
        level: Level,
        matrix_seed: &[u8; 32],
    ) -> Self {
        let rank = level.rank();
        let mut rows = Poly::zeros(rank * rank);
        let input = |at| (matrix_seed, [(at % rank) as u8, (at / rank) as u8]);
        sample::uniform_vartime(kernels, input, &mut rows);
        let columns = (0..rank * rank).map(|at| rows[at % rank * rank + at / rank].clone());
        Self {
            level,
            columns: columns.collect(),
            rows,
        }
    }

    /// The secret `s` and the public `t = As + e` (Algorithm 13, lines 8 to 18).
    pub(crate) fn key_pair<const LANES: usize>(
        &self,
        kernels: impl Kernels<LANES>,
        noise_seed: &[u8; 32],
    ) -> (Vec<Multiplier>, Vec<Poly>) {
        let rank = self.level.rank();
        let small = self.small_polys(kernels, noise_seed, 2 * rank);
        let secret: Vec<_> = small[..rank].iter().map(Multiplier::new).collect();
        let mut public = Poly::zeros(rank);
        for ((t, row), error) in public
            .iter_mut()
            .zip(self.rows.chunks(rank))
            .zip(&small[rank..])
        {
            kernels.dot(row, &secret, t);
            kernels.add(t, error);
        }
        (secret, public)
    }

    /// The part of encryption that needs no key (Algorithm 14, lines 9 to 19 and 22).
    ///
    /// Writes as many independent `u` as `out` holds, and returns their vectors `r` in a row.
    pub(crate) fn encrypt_u<const LANES: usize>(
        &self,
        kernels: impl Kernels<LANES>,
        coins: &[u8; 32],
        out: &mut [u8],
    ) -> Vec<Multiplier> {
        let (rank, bits) = (self.level.rank(), self.level.u_bits());
        let count = out.len() / (32 * bits);
        let small = self.small_polys(kernels, coins, count);
        let randomness: Vec<_> = small.iter().map(Multiplier::new).collect();
        let mut errors = small;
        sample::noise(kernels, ETA2, |i| (coins, [(count + i) as u8]), &mut errors);

        for (i, (out, error)) in out.chunks_exact_mut(32 * bits).zip(&errors).enumerate() {
            let column = &self.columns[i % rank * rank..][..rank];
            mask(
                kernels,
                column,
                &randomness[i / rank * rank..][..rank],
                error,
                bits,
                out,
            );
        }
        randomness
    }

    /// Writes `v` for the key `public` (Algorithm 14, lines 21 and 23).
    ///
    /// `noisy_message` is the sum of the noise and of [`embed_message`].
    pub(crate) fn encrypt_v<const LANES: usize>(
        &self,
        kernels: impl Kernels<LANES>,
        public: &[Poly],
        randomness: &[Multiplier],
        noisy_message: &Poly,
        out: &mut [u8],
    ) {
        mask(
            kernels,
            public,
            randomness,
            noisy_message,
            self.level.v_bits(),
            out,
        );
    }

    /// Decrypts the ciphertext `(u, v)` (Algorithm 15).
    pub(crate) fn decrypt<const LANES: usize>(
        &self,
        kernels: impl Kernels<LANES>,
        secret: &[Multiplier],
        u: &[u8],
        v: &[u8],
    ) -> Secret {
        let bits = self.level.u_bits();
        let mut vector = Poly::zeros(self.level.rank());
        for (poly, bytes) in vector.iter_mut().zip(u.chunks_exact(32 * bits)) {
            unpack(kernels, bytes, bits, poly);
            kernels.ntt(poly);
        }
        let (mut product, mut message) = (Poly::zero(), Poly::zero());
        kernels.dot(&vector, secret, &mut product);
        kernels.inverse_ntt(&mut product);
        unpack(kernels, v, self.level.v_bits(), &mut message);
        kernels.subtract(&mut message, &product);
        kernels.compress(&mut message, 1);
        Secret::filled(|out| kernels.encode(&message, 1, out))
    }

    /// Noise of width eta1 for the nonces `0..count`, in the NTT domain.
    fn small_polys<const LANES: usize>(
        &self,
        kernels: impl Kernels<LANES>,
        seed: &[u8; 32],
        count: usize,
    ) -> Vec<Poly> {
        let mut polys = Poly::zeros(count);
        sample::noise(
            kernels,
            self.level.eta1(),
            |nonce| (seed, [nonce as u8]),
            &mut polys,
        );
        for poly in &mut polys {
            kernels.ntt(poly);
        }
        polys
    }
}

/// Each bit of `message` as a coefficient of 0 or half the modulus.
pub(crate) fn embed_message<const LANES: usize>(
    kernels: impl Kernels<LANES>,
    message: &[u8; 32],
) -> Poly {
    let mut poly = Poly::zero();
    unpack(kernels, message, 1, &mut poly);
    poly
}

pub(crate) fn encode_vector<const LANES: usize>(
    kernels: impl Kernels<LANES>,
    vector: &[Poly],
    out: &mut [u8],
) {
    for (poly, out) in vector.iter().zip(out.chunks_exact_mut(ENCODED_LEN)) {
        kernels.encode(poly, 12, out);
    }
}

/// Writes `vector · randomness + addend`, compressed.
fn mask<const LANES: usize>(
    kernels: impl Kernels<LANES>,
    vector: &[Poly],
    randomness: &[Multiplier],
    addend: &Poly,
    bits: usize,
    out: &mut [u8],
) {
    let mut poly = Poly::zero();
    kernels.dot(vector, randomness, &mut poly);
    kernels.inverse_ntt(&mut poly);
    kernels.add(&mut poly, addend);
    kernels.compress(&mut poly, bits);
    kernels.encode(&poly, bits, out);
}

fn unpack<const LANES: usize>(
    kernels: impl Kernels<LANES>,
    bytes: &[u8],
    bits: usize,
    out: &mut Poly,
) {
    kernels.decode(bytes, bits, out);
    kernels.decompress(out, bits);
}
