//! Keccak-f\[1600\] (FIPS 202, section 3) on four states, with one word of each in a register.

use std::arch::x86_64::*;

use super::vector::words_mut;
use crate::backend::keccak::{ROTATIONS, ROUND_CONSTANTS};
use crate::backend::kernels::KeccakStates;

/// Word (x, y) is at `x + 5 * y`.
type State = [__m256i; 25];

#[target_feature(enable = "avx2")]
pub(super) fn permute(states: &mut KeccakStates<4>) {
    let state = words_mut(states);
    // A state does not fit in the registers, so rounds go back and forth between two copies. The
    // second copy lives on the stack, and is cleared when the caller clears that.
    let mut other = [_mm256_setzero_si256(); 25];
    let mut parities = [_mm256_setzero_si256(); 5];
    for (index, word) in state.iter().enumerate() {
        parities[index % 5] = _mm256_xor_si256(parities[index % 5], *word);
    }
    for &[first, second] in ROUND_CONSTANTS.as_chunks().0 {
        round(state, &mut other, &mut parities, first);
        round(&other, state, &mut parities, second);
    }
}

/// One round. `parities` holds the sums of the columns of `from`, and then of `to`.
#[inline]
#[target_feature(enable = "avx2")]
fn round(from: &State, to: &mut State, parities: &mut [__m256i; 5], constant: u64) {
    let mut theta = [_mm256_setzero_si256(); 5];
    for (x, theta) in theta.iter_mut().enumerate() {
        *theta = _mm256_xor_si256(parities[(x + 4) % 5], rotate(parities[(x + 1) % 5], 1));
    }
    *parities = [_mm256_setzero_si256(); 5];
    row::<0>(from, to, &theta, parities, constant);
    row::<1>(from, to, &theta, parities, 0);
    row::<2>(from, to, &theta, parities, 0);
    row::<3>(from, to, &theta, parities, 0);
    row::<4>(from, to, &theta, parities, 0);
}

/// θ, ρ, π, χ and ι for row `Y` of the result.
#[inline]
#[target_feature(enable = "avx2")]
fn row<const Y: usize>(
    from: &State,
    to: &mut State,
    theta: &[__m256i; 5],
    parities: &mut [__m256i; 5],
    constant: u64,
) {
    let mut moved = [_mm256_setzero_si256(); 5];
    for (x, moved) in moved.iter_mut().enumerate() {
        let column = (x + 3 * Y) % 5;
        let source = column + 5 * x;
        *moved = rotate(
            _mm256_xor_si256(from[source], theta[column]),
            ROTATIONS[source],
        );
    }
    for (x, parity) in parities.iter_mut().enumerate() {
        let mut word = _mm256_xor_si256(
            moved[x],
            _mm256_andnot_si256(moved[(x + 1) % 5], moved[(x + 2) % 5]),
        );
        if x == 0 {
            word = _mm256_xor_si256(word, _mm256_set1_epi64x(constant as i64));
        }
        to[x + 5 * Y] = word;
        *parity = _mm256_xor_si256(*parity, word);
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn rotate(words: __m256i, left: i64) -> __m256i {
    _mm256_or_si256(
        _mm256_sllv_epi64(words, _mm256_set1_epi64x(left)),
        _mm256_srlv_epi64(words, _mm256_set1_epi64x(64 - left)),
    )
}
