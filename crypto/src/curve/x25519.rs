//! X25519, as the schemes use it.

use subtle::ConstantTimeEq;
use x25519_dalek::{PublicKey, StaticSecret};

use crate::backend::{
    Engine, Kernels, Unverified, declassify, dispatch, dispatch_secret, encoding,
};
use crate::base::error::as_array;
use crate::base::wipe::{MEDIUM, SHALLOW, scrubbed};
use crate::base::{Error, SecretBytes, threads};

pub(crate) const POINT_LEN: usize = 32;

/// An encoded u-coordinate.
pub(crate) type Point = [u8; POINT_LEN];

/// Parses a public key. It refuses points of small order, whose product with any clamped scalar is
/// zero.
pub(crate) fn parse(bytes: &[u8]) -> Result<Point, Error> {
    let point: Point = *as_array("an X25519 public key", bytes)?;
    let mut significant = point;
    significant[31] &= 0x7f;
    if SMALL_ORDER.contains(&significant) {
        return Err(Error::WeakKey);
    }
    Ok(point)
}

/// The public key of `scalar`.
pub(crate) fn multiply_base(scalar: &[u8; 32]) -> Point {
    published(scrubbed::<MEDIUM, _>(|| {
        dispatch!(Engine::current(), |kernels| kernels.x25519_base(scalar))
    }))
}

/// Like [`multiply_base`], but without the back ends. X-Wing uses it, because X-Wing is the
/// baseline that benchmarks compare with.
pub(crate) fn multiply_base_with_dalek(scalar: &[u8; 32]) -> Point {
    published(scrubbed::<SHALLOW, _>(|| {
        PublicKey::from(&StaticSecret::from(*scalar)).to_bytes()
    }))
}

fn published(mut point: Point) -> Point {
    // The point is a public key, or the ephemeral key in a ciphertext.
    declassify(&mut point);
    point
}

/// Multiplies one point without the back ends, for X-Wing too.
pub(crate) fn multiply_with_dalek(scalar: &[u8; 32], point: &Point) -> SecretBytes {
    multiply_on(Engine::PORTABLE, scalar, &[*point])
}

/// Multiplies each point by one scalar, and returns the 32-byte products in a row.
pub(crate) fn multiply_many(scalar: &[u8; 32], points: &[Point]) -> SecretBytes {
    multiply_on(Engine::current(), scalar, points)
}

fn multiply_on(engine: Engine, scalar: &[u8; 32], points: &[Point]) -> SecretBytes {
    let mut products = SecretBytes::zeroed(32 * points.len());
    let (out, _) = products.expose_mut().as_chunks_mut();
    const JOB: usize = 256;
    threads::for_each(
        points.chunks(JOB).zip(out.chunks_mut(JOB)),
        |(points, out)| {
            dispatch_secret!(engine, |kernels| kernels.x25519(scalar, points, out));
        },
    );
    products
}

/// Multiplies a sender's ephemeral point by `scalar`. The result is marked invalid if the point has
/// small order.
pub(crate) fn agree(scalar: &[u8; 32], ephemeral: &Point) -> Unverified<SecretBytes> {
    let value = multiply_many(scalar, &[*ephemeral]);
    let valid = !value.expose().ct_eq(&[0; 32]);
    Unverified { value, valid }
}

/// Every 255-bit encoding of a point of order 2, 4 or 8 on the curve or its twist.
const SMALL_ORDER: [Point; 7] = [
    encoding(0, 0),
    encoding(0, 1),
    encoding(
        0x00b8495f_16056286_fdb1329c_eb8d09da,
        0x6ac49ff1_fae35616_aeb8413b_7c7aebe0,
    ),
    encoding(
        0x57119fd0_dd4e22d8_868e1c58_c45c4404,
        0x5bef839c_55b1d0b1_248c50a3_bc959c5f,
    ),
    // p - 1, then p and p + 1, which encode 0 and 1 again.
    encoding(u128::MAX >> 1, u128::MAX - 19),
    encoding(u128::MAX >> 1, u128::MAX - 18),
    encoding(u128::MAX >> 1, u128::MAX - 17),
];

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// Points of small order, and values around each power of two and its complement, which try
    /// every limb's edge and the encodings past the modulus.
    fn edge_points() -> Vec<Point> {
        let mut points = SMALL_ORDER.to_vec();
        points.extend((0..20).map(|below| encoding(u128::MAX >> 1, u128::MAX - below)));
        for bit in 0..256 {
            let (mut power, mut ones) = ([0; 32], [0; 32]);
            power[bit / 8] = 1 << (bit % 8);
            ones[..bit / 8].fill(0xff);
            ones[bit / 8] = power[bit / 8] - 1;
            points.extend([power, ones, power.map(|it| !it), ones.map(|it| !it)]);
        }
        points
    }

    fn assert_matches_dalek(scalar: [u8; 32], points: &[Point]) {
        let expected = Vec::from_iter(points.iter().map(|it| x25519_dalek::x25519(scalar, *it)));
        for engine in Engine::available() {
            let mut products = vec![[1; 32]; points.len()];
            dispatch!(*engine, |kernels| kernels.x25519(
                &scalar,
                points,
                &mut products
            ));
            assert!(products == expected, "{}", engine.backend());
        }
    }

    #[test]
    fn every_back_end_matches_dalek_on_edge_cases() {
        let random = StdRng::seed_from_u64(1).random();
        for scalar in [[0; 32], [0xff; 32], [0x55; 32], random] {
            assert_matches_dalek(scalar, &edge_points());
        }
        // A single point has a ladder of its own.
        for point in edge_points() {
            assert_matches_dalek(random, &[point]);
        }
    }

    #[test]
    fn every_back_end_matches_dalek_on_any_count_with_a_bad_point_among_them() {
        let rng = &mut StdRng::seed_from_u64(2);
        for count in (0..20).chain([255, 256, 257, 1_001]) {
            let mut points = Vec::from_iter((0..count).map(|_| rng.random::<Point>()));
            assert_matches_dalek(rng.random(), &points);
            points.insert(rng.random_range(0..=count), SMALL_ORDER[count % 7]);
            assert_matches_dalek(rng.random(), &points);
        }
    }

    #[test]
    fn every_back_end_matches_dalek_on_multiples_of_the_base() {
        let rng = &mut StdRng::seed_from_u64(3);
        let scalars = (0..=255).flat_map(|byte| [[byte; 32], rng.random()]);
        for scalar in scalars.chain(edge_points()) {
            let public = multiply_base_with_dalek(&scalar);
            let reduced = curve25519_dalek::Scalar::from_bytes_mod_order(scalar);
            let point = curve25519_dalek::EdwardsPoint::mul_base(&reduced).compress();
            for &engine in Engine::available() {
                assert_eq!(
                    dispatch!(engine, |kernels| kernels.x25519_base(&scalar)),
                    public
                );
                assert_eq!(
                    dispatch!(engine, |kernels| kernels.ed25519_base(&reduced)),
                    point.0
                );
            }
        }
    }

    #[test]
    fn the_refused_points_are_distinct_and_give_zero() {
        for (index, mut point) in SMALL_ORDER.into_iter().enumerate() {
            assert!(!SMALL_ORDER[..index].contains(&point));
            for top_bit in [0, 0x80] {
                point[31] |= top_bit;
                assert_eq!(parse(&point), Err(Error::WeakKey));
                assert_eq!(agree(&[7; 32], &point).verify(), Err(Error::Decryption));
            }
        }
    }
}
