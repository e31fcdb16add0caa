//! Converting between bytes and coefficients. Eight coefficients of `bits` bits fill `bits` bytes.

use std::arch::x86_64::*;

use super::vector::{count, load, splat, store_bytes, store_coefficients, vectors, vectors_mut};
use crate::backend::compactions::COMPACTIONS;
use crate::backend::kernels::{UNIFORM_BLOCK_LEN, UniformCandidates};
use crate::backend::poly::{ENCODED_LEN, Poly, Q};
use crate::base::wipe::wipe;

#[target_feature(enable = "avx2")]
pub(super) fn encode(poly: &Poly, bits: usize, out: &mut [u8]) {
    // Every store writes 16 bytes, which is too many. The next store overwrites the excess.
    let mut padded = [0; ENCODED_LEN + 16];
    let weights = _mm256_set1_epi32(1 | (1 << (16 + bits)));
    let zero = _mm256_setzero_si256();
    for (i, &coefficients) in vectors(poly).iter().enumerate() {
        // Close the gaps within 32 bits, then within 64, then within 128.
        let twos = _mm256_madd_epi16(coefficients, weights);
        let upper = _mm256_sll_epi64(_mm256_srli_epi64::<32>(twos), count(2 * bits));
        let fours = _mm256_or_si256(_mm256_blend_epi32::<0b1010_1010>(twos, zero), upper);
        let upper = _mm256_unpackhi_epi64(fours, zero);
        let eights = _mm256_unpacklo_epi64(
            _mm256_or_si256(fours, _mm256_sll_epi64(upper, count(4 * bits))),
            _mm256_srl_epi64(upper, count(64 - 4 * bits)),
        );
        store_bytes(_mm256_castsi256_si128(eights), &mut padded[2 * i * bits..]);
        store_bytes(
            _mm256_extracti128_si256::<1>(eights),
            &mut padded[(2 * i + 1) * bits..],
        );
    }
    out.copy_from_slice(&padded[..32 * bits]);
    wipe(&mut padded);
}

#[target_feature(enable = "avx2")]
pub(super) fn decode(bytes: &[u8], bits: usize, out: &mut Poly) {
    // The two widths that every recipient needs get code with the width built in.
    match bits {
        4 => decode_width::<4>(bytes, bits, out),
        12 => decode_width::<12>(bytes, bits, out),
        _ => decode_width::<0>(bytes, bits, out),
    }
}

#[target_feature(enable = "avx2")]
fn decode_width<const KNOWN_BITS: usize>(bytes: &[u8], bits: usize, out: &mut Poly) {
    let bits = if KNOWN_BITS == 0 { bits } else { KNOWN_BITS };
    let bytes = &bytes[..32 * bits];
    for (i, out) in vectors_mut(out).iter_mut().enumerate() {
        *out = unpack_16(bytes, 2 * i * bits, bits);
    }
}

#[target_feature(enable = "avx2,popcnt")]
pub(super) fn accept_uniform_vartime(block: &[u8; UNIFORM_BLOCK_LEN], out: &mut UniformCandidates) {
    let mut len = out.len;
    for start in (0..UNIFORM_BLOCK_LEN).step_by(24) {
        let candidates = unpack_16(block, start, 12);
        let accepted = _mm256_cmpgt_epi16(splat(Q), candidates);
        let masks = _mm256_movemask_epi8(_mm256_packs_epi16(accepted, accepted));
        let halves = [
            (_mm256_castsi256_si128(candidates), masks as u8),
            (
                _mm256_extracti128_si256::<1>(candidates),
                (masks >> 16) as u8,
            ),
        ];
        for (half, mask) in halves {
            let kept = _mm_shuffle_epi8(half, load(&COMPACTIONS[usize::from(mask)]));
            store_coefficients(kept, &mut out.values[len..]);
            len += mask.count_ones() as usize;
        }
    }
    out.len = len;
}

/// The 16 coefficients that begin at byte `start`.
#[inline]
#[target_feature(enable = "avx2")]
fn unpack_16(bytes: &[u8], start: usize, bits: usize) -> __m256i {
    let both = _mm256_packus_epi32(
        unpack_8(bytes, start, bits),
        unpack_8(bytes, start + bits, bits),
    );
    _mm256_permute4x64_epi64::<0b11_01_10_00>(both)
}

/// The 8 coefficients that begin at byte `start`, each in 32 bits.
#[inline]
#[target_feature(enable = "avx2")]
fn unpack_8(bytes: &[u8], start: usize, bits: usize) -> __m256i {
    let all = |value: usize| _mm256_set1_epi32(value as i32);
    let first_bits = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), all(bits));
    let first_bytes = _mm256_mullo_epi32(_mm256_srli_epi32::<3>(first_bits), all(0x0101_0101));

    // Near the end the load starts early. Indices past it then fetch bits that are masked off.
    let loaded_from = start.min(bytes.len() - 16);
    let indices = _mm256_add_epi8(
        first_bytes,
        all(0x0302_0100 + (start - loaded_from) * 0x0101_0101),
    );
    let windows = _mm256_shuffle_epi8(
        _mm256_broadcastsi128_si256(load(&bytes[loaded_from..])),
        indices,
    );
    let aligned = _mm256_srlv_epi32(windows, _mm256_and_si256(first_bits, all(7)));
    _mm256_and_si256(aligned, all((1 << bits) - 1))
}
