//! X25519, as the schemes use it.

use subtle::ConstantTimeEq;
use x25519_dalek::{PublicKey, StaticSecret};

use crate::declassify::{Unverified, declassify};
use crate::error::as_array;
use crate::wipe::{SHALLOW, scrubbed};
use crate::{Error, SecretBytes};

pub(crate) const POINT_LEN: usize = 32;

/// An encoded u-coordinate.
pub(crate) type Point = [u8; POINT_LEN];

/// Refuses the points whose every multiple by a clamped scalar is zero.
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
    let mut point =
        scrubbed::<SHALLOW, _>(|| PublicKey::from(&StaticSecret::from(*scalar)).to_bytes());
    // A public key, or the ephemeral key in a ciphertext.
    declassify(&mut point);
    point
}

/// One scalar times many points, as a row of 32-byte secrets.
///
/// Every variable-base multiplication comes through here, and a batch in a single call, so that
/// a vectorised ladder can take over in this one place.
pub(crate) fn multiply_many(scalar: &[u8; 32], points: &[Point]) -> SecretBytes {
    let mut products = SecretBytes::zeroed(32 * points.len());
    scrubbed::<SHALLOW, _>(|| {
        let scalar = StaticSecret::from(*scalar);
        for (out, point) in products.expose_mut().chunks_exact_mut(32).zip(points) {
            out.copy_from_slice(scalar.diffie_hellman(&PublicKey::from(*point)).as_bytes());
        }
    });
    products
}

/// The product with a sender's ephemeral point, which is invalid if that has small order.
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

const fn encoding(high: u128, low: u128) -> Point {
    let mut point = [0; POINT_LEN];
    let (first, second) = point.split_at_mut(16);
    first.copy_from_slice(&low.to_le_bytes());
    second.copy_from_slice(&high.to_le_bytes());
    point
}

#[cfg(test)]
mod tests {
    use super::*;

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
