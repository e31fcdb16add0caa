//! The lattice layer against other implementations.

use libcrux_ml_kem::{mlkem512, mlkem768, mlkem1024};
use rand::rngs::StdRng;
use rand::{Rng, RngExt, SeedableRng};
use sha3::{Digest, Sha3_256, Sha3_512};

use super::pke::{ETA2, Pke, embed_message, encode_vector};
use super::sample;
use crate::backend::poly::Poly;
use crate::backend::{Engine, Kernels, dispatch};
use crate::base::Level;
use crate::symmetric::sponge::{SHA3_256, Sponges};

/// The public key, the ciphertext and the shared key of one run of ML-KEM.
type Transcript = [Vec<u8>; 3];

#[test]
fn ml_kem_from_this_arithmetic_equals_libcrux() {
    let mut rng = StdRng::seed_from_u64(1);
    for level in Level::ALL {
        // Enough rounds that some matrix entry needs a fourth block of SHAKE128.
        for _ in 0..200 {
            let (seed, message) = (rng.random(), rng.random());
            let expected = libcrux(level, seed, message);
            for &engine in Engine::available() {
                assert_eq!(
                    dispatch!(engine, |kernels| ml_kem(kernels, level, seed, message)),
                    expected
                );
            }
        }
    }
}

fn libcrux(level: Level, seed: [u8; 64], message: [u8; 32]) -> Transcript {
    macro_rules! run {
        ($module:ident) => {{
            let pair = $module::generate_key_pair(seed);
            let (ciphertext, key) = $module::encapsulate(pair.public_key(), message);
            [
                pair.pk().to_vec(),
                ciphertext.as_slice().to_vec(),
                key.to_vec(),
            ]
        }};
    }
    match level {
        Level::L512 => run!(mlkem512),
        Level::L768 => run!(mlkem768),
        Level::L1024 => run!(mlkem1024),
    }
}

/// FIPS 203, Algorithms 16 and 17, and the decryption within Algorithm 18.
fn ml_kem<const LANES: usize>(
    kernels: impl Kernels<LANES>,
    level: Level,
    seed: [u8; 64],
    message: [u8; 32],
) -> Transcript {
    let g = |first: &[u8], second: &[u8]| -> [[u8; 32]; 2] {
        Sha3_512::digest([first, second].concat())
            .0
            .as_chunks()
            .0
            .try_into()
            .unwrap()
    };

    let [matrix_seed, noise_seed] = g(&seed[..32], &[level.rank() as u8]);
    let pke = Pke::new(kernels, level, &matrix_seed);
    let (secret, public) = pke.key_pair(kernels, &noise_seed);
    let mut public_key = vec![0; level.vector_len()];
    encode_vector(kernels, &public, &mut public_key);
    public_key.extend(matrix_seed);

    let [key, coins] = g(&message, &Sha3_256::digest(&public_key));
    let (mut u, mut v) = (vec![0; level.u_len()], vec![0; level.v_len()]);
    let randomness = pke.encrypt_u(kernels, &coins, &mut u);
    let mut noise = [Poly::zero()];
    sample::noise(
        kernels,
        ETA2,
        |_| (&coins, [2 * level.rank() as u8]),
        &mut noise,
    );
    kernels.add(&mut noise[0], &embed_message(kernels, &message));
    pke.encrypt_v(kernels, &public, &randomness, &noise[0], &mut v);

    assert_eq!(pke.decrypt(kernels, &secret, &u, &v).expose(), &message);
    [public_key, [u, v].concat(), key.to_vec()]
}

#[test]
fn each_lane_hashes_like_sha3_wherever_it_is_resumed() {
    fn check<const LANES: usize>(kernels: impl Kernels<LANES>) {
        let mut inputs = [[0; 300]; LANES];
        StdRng::seed_from_u64(1).fill_bytes(inputs.as_flattened_mut());
        for (len, cut) in (0..=300).flat_map(|len| [(len, 0), (len, len / 2), (len, len)]) {
            let mut first = Sponges::new(SHA3_256);
            first.absorb(kernels, inputs.each_ref().map(|input| &input[..cut]));
            let saved: [_; LANES] = std::array::from_fn(|lane| first.save(lane));

            let mut second = Sponges::resume(kernels, SHA3_256, saved.each_ref(), cut);
            second.absorb(kernels, inputs.each_ref().map(|input| &input[cut..len]));
            second.finish(kernels);
            for (lane, input) in inputs.iter().enumerate() {
                let mut digest = [0; 32];
                second.read(lane, &mut digest);
                assert_eq!(digest, Sha3_256::digest(&input[..len]).0);
            }
        }
    }
    for &engine in Engine::available() {
        dispatch!(engine, |kernels| check(kernels));
    }
}
