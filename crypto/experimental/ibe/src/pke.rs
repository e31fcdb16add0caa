//! DLP's encryption, in constant time. It is secure only against passive attacks.
//!
//! With `h` the master key and `t` the hash of an identity, whose key satisfies `s1 + s2 h = t`:
//! `u = r h + e1` and `v = r t + e2 + m q/2`, so that `v - u s2 = m q/2 + r s1 - e1 s2 + e2`.
//!
//! Bit `i` travels in coefficients `i` and `i + N/2`, whose noises are uncorrelated. It is lost
//! only if their sum or difference passes `q/2`, less `q/16` for rounding `v` to four bits. For
//! the longest key allowed that is 14.5 deviations of a sub-Gaussian variable: over 256 bits and
//! four signs, a decryption fails with probability below 2^-140.

use zeroize::Zeroizing;

use crate::ring::{self, N, Ntt, POLY_LEN, Poly, Q};
use crate::xof::Xof;

pub(crate) const MESSAGE_LEN: usize = 32;
const MESSAGE_BITS: usize = 8 * MESSAGE_LEN;
/// `u`, then a byte with both coefficients of `v` for each bit.
pub(crate) const LEN: usize = POLY_LEN + MESSAGE_BITS;

pub(crate) fn encrypt(h: &Ntt, t: &Ntt, message: &[u8], coins: &mut Xof) -> Zeroizing<Vec<u8>> {
    let r = Poly::ternary(coins).ntt();
    let u = r.mul(h).into_poly().add(&Poly::ternary(coins));
    let v = r.mul(t).into_poly().add(&Poly::ternary(coins));
    let mut ciphertext = Zeroizing::new(Vec::with_capacity(LEN));
    ciphertext.extend_from_slice(&u.encode());
    ciphertext.extend((0..MESSAGE_BITS).map(|at| {
        // Adding q/2 flips the top bit of a rounded coefficient, so the message needs no mask
        // that a compiler could turn into a branch.
        let bit = message[at / 8] >> (at % 8) & 1;
        (compress(v.0[at]) | compress(v.0[at + N / 2]) << 4) ^ (bit << 3 | bit << 7)
    }));
    ciphertext
}

pub(crate) fn decrypt(s2: &Ntt, ciphertext: &[u8; LEN]) -> Zeroizing<Vec<u8>> {
    let (u, v) = ciphertext.split_first_chunk().expect("LEN > POLY_LEN");
    let mask = Poly::decode(u).ntt().mul(s2).into_poly();
    let mut message = Zeroizing::new(vec![0; MESSAGE_LEN]);
    for (at, &byte) in v.iter().enumerate() {
        let distance = |nibble: u8, at: usize| {
            let offset = ring::center(ring::sub(decompress(nibble), mask.0[at]));
            (offset ^ (offset >> 31)).wrapping_sub(offset >> 31) as u32
        };
        let total = distance(byte & 15, at).wrapping_add(distance(byte >> 4, at + N / 2));
        message[at / 8] |= (((Q / 2).wrapping_sub(total) >> 31) as u8) << (at % 8);
    }
    message
}

/// The nearest sixteenth of `Q`, without a division.
fn compress(value: u32) -> u8 {
    const SCALE: u64 = (16 << 48) / Q as u64;
    (u64::from(value).wrapping_mul(SCALE).wrapping_add(1 << 47) >> 48) as u8 & 15
}

fn decompress(nibble: u8) -> u32 {
    (u32::from(nibble) * Q + 8) >> 4
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trapdoor::MAX_NORM_SQUARED;

    #[test]
    fn rounding_and_the_longest_key_leave_the_stated_margin() {
        let error = |value| ring::center(ring::sub(decompress(compress(value)), value)).abs();
        let rounding = f64::from((0..Q).map(error).max().unwrap());
        // Two more for e2, and two for q/2 not being whole.
        let margin = f64::from(Q / 2) - 2.0 * rounding - 4.0;
        let variance = 2.0 * MAX_NORM_SQUARED as f64 * 2.0 / 3.0;
        let log2_failure = 10.0 - margin * margin / (2.0 * variance) / 2f64.ln();
        assert!(log2_failure < -140.0, "{log2_failure}");
    }
}
