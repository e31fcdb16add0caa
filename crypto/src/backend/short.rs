//! Halving the scalars of an Ed25519 equation, and so its doublings, after Antipa and others.
//!
//! The curve has 8L points, so an odd `t` below L takes no point but the identity to the identity.
//! With `r ≡ ±t k` modulo 8L, the equation `[s]B − [k]A − R = 0` therefore holds exactly if
//! `[t s]B ∓ [r]A − [t]R = 0`, whatever the orders of `A` and `R`. Euclid's algorithm finds such
//! `r` and `t` of about 128 bits.

use curve25519_dalek::Scalar;

use super::encoding::encoding;
use super::kernels::Equation;

/// The high and the low half of a number, which so compares as the number does.
type Halves = (u128, u128);

const POINTS_ON_THE_CURVE: Halves = (1 << 127, 0x14def9de_a2f79cd6_5812631a_5cf5d3ed << 3);

/// Three multiples whose sum is the identity exactly if an equation holds.
pub(super) struct Short {
    pub(super) base: Scalar,
    /// An encoded point, and a factor that is below 2^253 and seldom much above 2^128.
    pub(super) key: ([u8; 32], [u8; 32]),
    /// An encoded point, and an odd factor below 2^128.
    pub(super) commitment: ([u8; 32], [u8; 32]),
}

impl Short {
    pub(super) fn of_vartime(equation: &Equation) -> Self {
        let halves = equation.challenge.as_bytes().as_chunks().0;
        let challenge = (
            u128::from_le_bytes(halves[1]),
            u128::from_le_bytes(halves[0]),
        );

        // Each pair is `(r, t)`, and their signs differ. `larger.0 × smaller.1 + smaller.0 × larger.1`
        // stays 8L, so no `t` overflows.
        let (mut larger, mut smaller) = ((POINTS_ON_THE_CURVE, 0u128), (challenge, 1u128));
        let mut positive = true;
        while smaller.0.0 != 0 {
            let most = smaller.0.0.leading_zeros() - larger.0.0.leading_zeros();
            let shift = most - u32::from(shifted(smaller.0, most) > larger.0);
            let (high, low) = shifted(smaller.0, shift);
            let (low, borrow) = larger.0.1.overflowing_sub(low);
            let high = larger.0.0 - high - u128::from(borrow);
            larger = ((high, low), larger.1 + (smaller.1 << shift));
            if larger.0 < smaller.0 {
                (larger, smaller, positive) = (smaller, larger, !positive);
            }
        }
        // The two `t` have no common factor, so one is odd.
        let (((high, low), t), positive) = match smaller.1 % 2 {
            1 => (smaller, positive),
            _ => (larger, !positive),
        };

        let (mut key, mut commitment) = (equation.key, equation.commitment);
        key[31] ^= u8::from(positive) << 7;
        commitment[31] ^= 1 << 7;
        Self {
            base: Scalar::from(t) * equation.response,
            key: (key, encoding(high, low)),
            commitment: (commitment, encoding(0, t)),
        }
    }
}

fn shifted((high, low): Halves, bits: u32) -> Halves {
    (high << bits | low >> 1 >> (127 - bits), low << bits)
}
