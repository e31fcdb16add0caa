//! The words of four Keccak states.

use std::arch::x86_64::*;

use super::token::Avx2;
use super::vector::{from_words, to_words};
use crate::backend::keccak::{self, Words};
use crate::backend::kernels::KeccakStates;

#[target_feature(enable = "avx2")]
pub(super) fn permute(avx2: Avx2, states: &mut KeccakStates<4>) {
    keccak::permute(avx2, states);
}

impl Words<4> for Avx2 {
    type Register = __m256i;

    #[inline(always)]
    fn load(self, states: &KeccakStates<4>, at: usize) -> __m256i {
        from_words(states.0[at])
    }

    #[inline(always)]
    fn store(self, states: &mut KeccakStates<4>, at: usize, words: __m256i) {
        states.0[at] = to_words(words);
    }

    methods! {
        splat(word: u64) -> __m256i = _mm256_set1_epi64x(word as i64);
        xor(a: __m256i, b: __m256i) -> __m256i = _mm256_xor_si256(a, b);
        not_and(a: __m256i, b: __m256i) -> __m256i = _mm256_andnot_si256(a, b);
        rotate(words: __m256i, left: i64) -> __m256i = _mm256_or_si256(
            _mm256_sllv_epi64(words, _mm256_set1_epi64x(left)),
            _mm256_srlv_epi64(words, _mm256_set1_epi64x(64 - left)),
        );
    }
}
