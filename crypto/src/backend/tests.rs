//! Every back end against plain modular arithmetic, and so against each other.

use rand::rngs::StdRng;
use rand::{Rng, RngExt, SeedableRng};

use super::engine::ceiling;
use super::poly::{Multiplier, Poly, Q};
use super::*;
use crate::base::Error;

const MODULUS: i64 = Q as i64;

/// Runs a generic check on each available back end.
macro_rules! on_every_backend {
    ($check:expr) => {
        for &engine in Engine::available() {
            dispatch!(engine, |kernels| $check(kernels));
        }
    };
}

/// The encoding of the least residue modulo 2^255 − 19.
#[cfg(target_arch = "x86_64")]
pub(super) fn residue(value: num_bigint::BigInt) -> [u8; 32] {
    let modulus = (num_bigint::BigInt::from(1) << 255u8) - 19u8;
    let (_, mut bytes) = ((value % &modulus + &modulus) % modulus).to_bytes_le();
    bytes.resize(32, 0);
    bytes.try_into().unwrap()
}

fn poly(mut coefficient: impl FnMut(usize) -> i64) -> Poly {
    Poly(std::array::from_fn(|i| {
        coefficient(i).rem_euclid(MODULUS) as i16
    }))
}

fn after(input: &Poly, change: impl FnOnce(&mut Poly)) -> Poly {
    let mut output = input.clone();
    change(&mut output);
    output
}

/// Random polynomials, and those that drive sums and differences furthest in each NTT layer.
fn samples() -> Vec<Poly> {
    let mut rng = StdRng::seed_from_u64(1);
    let mut samples = Vec::from([0, 1, MODULUS / 2, -1].map(|value| poly(|_| value)));
    for bit in 0..8 {
        samples.push(poly(|i| -((i as i64 >> bit) & 1)));
        samples.push(poly(|i| ((i as i64 >> bit) & 1) - 1));
    }
    for _ in 0..100 {
        samples.push(poly(|_| rng.random_range(0..MODULUS)));
        samples.push(poly(|_| rng.random_range(-1..=0)));
    }
    samples
}

/// The constant γ of the modulus X² - γ that a pair of coefficients belongs to.
fn gamma(pair: usize) -> i64 {
    (0..=(pair as u8).reverse_bits()).fold(1, |power, _| power * 17 % MODULUS)
}

#[test]
fn the_ntt_is_reduction_modulo_each_quadratic() {
    fn check<const LANES: usize>(kernels: impl Kernels<LANES>) {
        let gammas: Vec<_> = (0..128).map(gamma).collect();
        for input in samples() {
            let expected = poly(|i| {
                let terms = input.0[i % 2..].iter().step_by(2).rev();
                terms.fold(0, |sum, &c| (sum * gammas[i / 2] + i64::from(c)) % MODULUS)
            });
            assert_eq!(after(&input, |p| kernels.ntt(p)), expected);
            assert_eq!(after(&expected, |p| kernels.inverse_ntt(p)), input);

            let inverted = after(&input, |p| kernels.inverse_ntt(p));
            assert!(inverted.0.iter().all(|c| (0..Q).contains(c)));
            assert_eq!(after(&inverted, |p| kernels.ntt(p)), input);
        }
    }
    on_every_backend!(check);
}

#[test]
fn inner_products_are_exact() {
    fn check<const LANES: usize>(kernels: impl Kernels<LANES>) {
        let samples = samples();
        let largest = vec![poly(|_| -1); 4];
        let mut cases: Vec<_> = samples
            .windows(8)
            .map(|w| (w[..4].to_vec(), &w[4..]))
            .collect();
        // Some constant gives the largest multiplier of either sign, whatever its internal form.
        let constants: Vec<_> = (0..MODULUS).map(|c| vec![poly(|_| c); 4]).collect();
        cases.extend(
            constants
                .iter()
                .map(|constant| (largest.clone(), constant.as_slice())),
        );

        let gammas: Vec<_> = (0..128).map(gamma).collect();
        for (left, right) in cases {
            let expected = poly(|i| {
                let pair = |p: &Poly| [i & !1, i | 1].map(|at| i64::from(p.0[at]));
                let pairs = left.iter().map(pair).zip(right.iter().map(pair));
                pairs
                    .map(|([a, b], [c, d])| [a * c + b * d * gammas[i / 2], a * d + b * c][i % 2])
                    .sum()
            });
            let fixed: Vec<_> = right.iter().map(Multiplier::new).collect();
            assert_eq!(
                after(&Poly::zero(), |out| kernels.dot(&left, &fixed, out)),
                expected
            );
        }
    }
    on_every_backend!(check);
}

#[test]
fn sums_differences_and_selections_are_exact() {
    fn check<const LANES: usize>(kernels: impl Kernels<LANES>) {
        for [a, b] in samples().array_windows() {
            assert_eq!(
                after(a, |p| kernels.add(p, b)),
                poly(|i| (a.0[i] + b.0[i]).into())
            );
            assert_eq!(
                after(a, |p| kernels.subtract(p, b)),
                poly(|i| (a.0[i] - b.0[i]).into())
            );
            for (bit, expected) in [(0, a), (1, b)] {
                assert_eq!(
                    &after(&Poly::zero(), |p| kernels.select([a, b], bit.into(), p)),
                    expected
                );
            }
        }
    }
    on_every_backend!(check);
}

#[test]
fn compression_is_exact_for_every_value() {
    fn check<const LANES: usize>(kernels: impl Kernels<LANES>) {
        for bits in 1..=11 {
            for start in (0..MODULUS).step_by(256) {
                let input = poly(|i| start + i as i64);
                let rounded = |i: usize| ((i64::from(input.0[i]) << bits) + MODULUS / 2) / MODULUS;
                let expected = poly(|i| rounded(i) % (1 << bits));
                assert_eq!(after(&input, |p| kernels.compress(p, bits)), expected);

                let input = poly(|i| (start + i as i64) % (1 << bits));
                let expected =
                    poly(|i| (i64::from(input.0[i]) * MODULUS + (1 << (bits - 1))) >> bits);
                assert_eq!(after(&input, |p| kernels.decompress(p, bits)), expected);
            }
        }
    }
    on_every_backend!(check);
}

/// The little-endian number in `bits` bits from bit `start` on.
fn bit_field(bytes: &[u8], start: usize, bits: usize) -> i16 {
    (0..bits)
        .map(|i| i16::from(bytes[(start + i) / 8] >> ((start + i) % 8) & 1) << i)
        .sum()
}

fn byte_samples(len: usize) -> Vec<Vec<u8>> {
    let mut rng = StdRng::seed_from_u64(2);
    let mut samples = vec![vec![0; len]; 200];
    samples[1].fill(0xff);
    samples[2..]
        .iter_mut()
        .for_each(|bytes| rng.fill_bytes(bytes));
    samples
}

#[test]
fn packing_puts_every_bit_in_its_place() {
    fn check<const LANES: usize>(kernels: impl Kernels<LANES>) {
        for bits in 1..=12 {
            for bytes in byte_samples(32 * bits) {
                let decoded = after(&Poly::zero(), |out| kernels.decode(&bytes, bits, out));
                assert_eq!(
                    decoded.0,
                    std::array::from_fn(|i| bit_field(&bytes, i * bits, bits))
                );
                let mut encoded = vec![0x55; bytes.len()];
                kernels.encode(&decoded, bits, &mut encoded);
                assert_eq!(encoded, bytes);
            }
        }
    }
    on_every_backend!(check);
}

#[test]
fn noise_is_the_difference_of_two_bit_counts() {
    fn check<const LANES: usize>(kernels: impl Kernels<LANES>) {
        for eta in [2, 3] {
            let input = poly(|i| i as i64 % (1 << (2 * eta)));
            let weight = |bits: i16| i64::from((bits % (1 << eta)).count_ones());
            let expected = poly(|i| weight(input.0[i]) - weight(input.0[i] >> eta));
            assert_eq!(after(&input, |p| kernels.binomial(p, eta)), expected);
        }
    }
    on_every_backend!(check);
}

#[test]
fn rejection_sampling_keeps_what_is_below_the_modulus() {
    fn check<const LANES: usize>(kernels: impl Kernels<LANES>) {
        let mut blocks = byte_samples(UNIFORM_BLOCK_LEN);
        // 3328 and 3329 in turn.
        blocks.push([0x00, 0x1d, 0xd0].repeat(UNIFORM_BLOCK_LEN / 3));
        for block in blocks {
            let candidates = (0..8 * UNIFORM_BLOCK_LEN)
                .step_by(12)
                .map(|at| bit_field(&block, at, 12));
            let expected: Vec<_> = candidates.filter(|&c| c < Q).collect();
            for len in [0, 255] {
                let mut out = UniformCandidates {
                    len,
                    ..UniformCandidates::EMPTY
                };
                kernels.accept_uniform_vartime(block.as_slice().try_into().unwrap(), &mut out);
                assert_eq!(out.values[len..out.len], expected);
            }
        }
    }
    on_every_backend!(check);
}

#[test]
fn keccak_permutes_every_lane() {
    fn check<const LANES: usize>(kernels: impl Kernels<LANES>) {
        let mut rng = StdRng::seed_from_u64(3);
        let mut lanes: [[u64; 25]; LANES] = std::array::from_fn(|_| rng.random());
        let interleaved = |lanes: &[[u64; 25]; LANES]| -> [[u64; LANES]; 25] {
            std::array::from_fn(|word| lanes.map(|lane| lane[word]))
        };
        let mut states = KeccakStates(interleaved(&lanes));
        kernels.permute(&mut states);
        for lane in &mut lanes {
            let mut alone = KeccakStates(lane.map(|word| [word]));
            portable::Portable.permute(&mut alone);
            *lane = alone.0.map(|[word]| word);
        }
        assert_eq!(states.0, interleaved(&lanes));

        let mut again = KeccakStates(states.0);
        kernels.permute(&mut states);
        kernels.permute_first(&mut again);
        assert_eq!(again.0.map(|it| it[0]), states.0.map(|it| it[0]));
    }
    on_every_backend!(check);
}

#[test]
fn the_variable_lowers_the_back_end_and_never_raises_it() {
    let detected = |value: &str| -> Vec<_> {
        let ceiling = ceiling(Some(value.as_ref())).unwrap();
        Engine::detect(ceiling)
            .into_iter()
            .map(Engine::backend)
            .collect()
    };
    #[cfg(target_arch = "x86_64")]
    assert_eq!(
        detected("").contains(&Backend::Avx2),
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("fma")
    );
    #[cfg(target_arch = "aarch64")]
    assert_eq!(detected("neon"), [Backend::Portable, Backend::Neon]);
    #[cfg(target_arch = "wasm32")]
    assert_eq!(detected("simd128"), [Backend::Portable, Backend::Simd128]);
    #[cfg(target_arch = "x86_64")]
    assert_eq!(detected("neon"), [Backend::Portable]);
    assert_eq!(detected("portable"), [Backend::Portable]);
    let mut narrow = detected("");
    narrow.retain(|&backend| backend != Backend::Avx512);
    assert_eq!(detected("avx2"), narrow);
    assert_eq!(detected("avx512"), detected(""));
    assert_eq!(ceiling(None), Ok(None));
    assert_eq!(
        ceiling(Some("sse".as_ref())),
        Err(Error::UnknownBackend("sse".into()))
    );
}
