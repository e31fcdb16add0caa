//! Keccak-f\[1600\] (FIPS 202, section 3) on eight states, which stay in the 32 registers.

use std::arch::x86_64::*;

use super::vector::{from_words, load_words, store_words, to_words, words_mut};
use crate::backend::keccak::{ROTATIONS, ROUND_CONSTANTS};
use crate::backend::kernels::KeccakStates;

/// The truth table of `a ^ b ^ c`.
const XOR: i32 = 0x96;
/// The truth table of `a ^ (!b & c)`.
const CHI: i32 = 0xd2;

#[target_feature(enable = "avx512f")]
pub(super) fn permute(states: &mut KeccakStates<8>) {
    // Word (x, y) is at `x + 5 * y`.
    let mut state = *words_mut(states);
    for &constant in &ROUND_CONSTANTS {
        let (mut parities, mut moved) = ([_mm512_setzero_si512(); 5], state);
        unrolled!(|x in 0 1 2 3 4| {
            let three = _mm512_ternarylogic_epi64::<XOR>(state[x], state[x + 5], state[x + 10]);
            parities[x] = _mm512_ternarylogic_epi64::<XOR>(three, state[x + 15], state[x + 20]);
        });
        // θ, ρ and π.
        unrolled!(|x in 0 1 2 3 4| {
            let (left, right) = (parities[(x + 4) % 5], _mm512_rol_epi64::<1>(parities[(x + 1) % 5]));
            unrolled!(|y in 0 1 2 3 4| {
                let word = _mm512_ternarylogic_epi64::<XOR>(state[x + 5 * y], left, right);
                let offset = _mm512_set1_epi64(ROTATIONS[x + 5 * y]);
                moved[y + 5 * ((2 * x + 3 * y) % 5)] = _mm512_rolv_epi64(word, offset);
            });
        });
        // χ and ι.
        unrolled!(|row in 0 5 10 15 20| unrolled!(|x in 0 1 2 3 4| {
            let (next, after) = (moved[row + (x + 1) % 5], moved[row + (x + 2) % 5]);
            state[row + x] = _mm512_ternarylogic_epi64::<CHI>(moved[row + x], next, after);
        }));
        state[0] = _mm512_xor_si512(state[0], _mm512_set1_epi64(constant as i64));
    }
    *words_mut(states) = state;
}

#[target_feature(enable = "avx512f")]
pub(super) fn xor_words(words: &mut [[u64; 8]], inputs: [&[[u8; 8]]; 8]) {
    for (chunk, words) in words.chunks_mut(8).enumerate() {
        let mut rows = [_mm512_setzero_si512(); 8];
        unrolled!(|lane in 0 1 2 3 4 5 6 7| rows[lane] = load_words(&inputs[lane][8 * chunk..][..words.len()]));
        for (word, input) in words.iter_mut().zip(transposed(rows)) {
            *word = to_words(_mm512_xor_si512(from_words(*word), input));
        }
    }
}

#[target_feature(enable = "avx512f")]
pub(super) fn read_words(words: &[[u64; 8]], outputs: [&mut [[u8; 8]]; 8]) {
    for (chunk, words) in words.chunks(8).enumerate() {
        let mut rows = [_mm512_setzero_si512(); 8];
        unrolled!(|at in 0 1 2 3 4 5 6 7| rows[at] = from_words(words[at.min(words.len() - 1)]));
        let rows = transposed(rows);
        unrolled!(|lane in 0 1 2 3 4 5 6 7| store_words(rows[lane], &mut outputs[lane][8 * chunk..][..words.len()]));
    }
}

/// Interleaving the first half of the rows with the second, three times over, transposes them.
#[inline]
#[target_feature(enable = "avx512f")]
fn transposed(mut rows: [__m512i; 8]) -> [__m512i; 8] {
    let low = from_words([0, 8, 1, 9, 2, 10, 3, 11]);
    let high = from_words([4, 12, 5, 13, 6, 14, 7, 15]);
    for _ in 0..3 {
        let before = rows;
        unrolled!(|at in 0 1 2 3| {
            rows[2 * at] = _mm512_permutex2var_epi64(before[at], low, before[at + 4]);
            rows[2 * at + 1] = _mm512_permutex2var_epi64(before[at], high, before[at + 4]);
        });
    }
    rows
}
