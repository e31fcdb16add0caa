//! Converting between bytes and coefficients. A register's 32 coefficients of `bits` bits fill
//! `4 * bits` bytes.

use std::arch::x86_64::*;

use super::vector::{from_bytes, load, registers, registers_mut, splat, store, to_bytes};
use crate::backend::kernels::{UNIFORM_BLOCK_LEN, UniformCandidates};
use crate::backend::poly::{Poly, Q};

/// Packs coefficients of 4 bits, the width of a share below level 1024.
#[target_feature(enable = "avx512bw")]
pub(super) fn encode_nibbles(poly: &Poly, out: &mut [u8]) {
    let out = out[..128].as_chunks_mut().0;
    for (out, &coefficients) in out.iter_mut().zip(registers(poly)) {
        let pairs = _mm512_or_si512(coefficients, _mm512_srli_epi32::<12>(coefficients));
        *out = to_bytes(_mm512_cvtepi32_epi8(pairs));
    }
}

#[target_feature(enable = "avx512bw,avx512vbmi")]
pub(super) fn decode(bytes: &[u8], bits: usize, out: &mut Poly) {
    assert!(bits <= 12 && bytes.len() >= 32 * bits);
    for (i, out) in registers_mut(out).iter_mut().enumerate() {
        *out = unpack(&bytes[4 * bits * i..][..4 * bits], bits);
    }
}

#[target_feature(enable = "avx512bw,avx512vbmi")]
pub(super) fn is_reduced(vector: &[u8]) -> bool {
    let mut largest = splat(0);
    for bytes in vector.as_chunks::<48>().0 {
        largest = _mm512_max_epi16(largest, unpack(bytes, 12));
    }
    _mm512_cmpge_epi16_mask(largest, splat(Q)) == 0
}

#[target_feature(enable = "avx512bw,avx512vbmi,avx512vbmi2,popcnt")]
pub(super) fn accept_uniform_vartime(block: &[u8; UNIFORM_BLOCK_LEN], out: &mut UniformCandidates) {
    let mut len = out.len;
    for (start, count) in [(0, 32), (48, 32), (96, 32), (144, 16)] {
        let candidates = unpack(&block[start..][..count * 3 / 2], 12);
        let accepted = _mm512_mask_cmplt_epi16_mask(u32::MAX >> (32 - count), candidates, splat(Q));
        // Compressing straight to memory is many times slower on Zen 4.
        let kept = _mm512_maskz_compress_epi16(accepted, candidates);
        store(kept, &mut out.values[len..][..count]);
        len += accepted.count_ones() as usize;
    }
    out.len = len;
}

/// The coefficients in `bytes`, followed by zeros.
#[inline]
#[target_feature(enable = "avx512bw,avx512vbmi")]
fn unpack(bytes: &[u8], bits: usize) -> __m512i {
    let [sources, shifts] = UNPACKINGS[bits];
    let words = _mm512_permutexvar_epi8(sources, load(bytes));
    let windows = _mm512_multishift_epi64_epi8(shifts, words);
    _mm512_and_si512(windows, splat((1 << bits) - 1))
}

/// For each width: the bytes that give every 64-bit word its four coefficients, and the bit of that
/// word at which each byte of the result begins.
static UNPACKINGS: [[__m512i; 2]; 13] = {
    let (mut table, mut bits) = ([[from_bytes([0; 64]); 2]; 13], 1);
    while bits <= 12 {
        let (mut sources, mut shifts, mut at) = ([0; 64], [0; 64], 0);
        while at < 64 {
            let (first_bit, byte) = (at / 8 * 4 * bits, at % 8);
            sources[at] = (first_bit / 8 + byte) as u8;
            shifts[at] = (first_bit % 8 + byte / 2 * bits + byte % 2 * 8) as u8;
            at += 1;
        }
        table[bits] = [from_bytes(sources), from_bytes(shifts)];
        bits += 1;
    }
    table
};
