//! Converting between bytes and coefficients. Eight coefficients of `bits` bits fill `bits` bytes.

use std::array::from_fn;
use std::hint::black_box;

use super::instructions::{
    Vector, add, greater, lane_bits, low_bytes, multiply, shift_right, shuffle,
};
use super::vector::{
    from_bytes, from_coefficients, splat, to_bytes, to_coefficients, vectors, vectors_mut,
};
use crate::backend::compactions::COMPACTIONS;
use crate::backend::kernels::{Kernels, UNIFORM_BLOCK_LEN, UniformCandidates};
use crate::backend::poly::{Poly, Q};
use crate::backend::portable::Portable;

/// Only the width that every recipient needs is worth vector code.
pub(super) fn encode(poly: &Poly, bits: usize, out: &mut [u8]) {
    if bits != 4 {
        return Portable.encode(poly, bits, out);
    }
    // Of two nibbles, each at the bottom of a byte, the product has both in its upper byte.
    let joined = |a, b| shift_right(multiply(low_bytes(a, b), splat(0x0110)), 8);
    let outputs = out[..128].as_chunks_mut().0;
    for (out, &[a, b, c, d]) in outputs.iter_mut().zip(vectors(poly).as_chunks().0) {
        *out = to_bytes(low_bytes(joined(a, b), joined(c, d)));
    }
}

pub(super) fn decode(bytes: &[u8], bits: usize, out: &mut Poly) {
    // The widths that every recipient needs. Others are decoded once for a whole batch.
    match bits {
        4 => decode_width::<4>(bytes, out),
        6 => decode_width::<6>(bytes, out),
        12 => decode_width::<12>(bytes, out),
        _ => Portable.decode(bytes, bits, out),
    }
}

fn decode_width<const BITS: usize>(bytes: &[u8], out: &mut Poly) {
    let (bytes, unpacker) = (&bytes[..32 * BITS], Unpacker::<BITS>::new());
    // The loop is split so that only its last steps have to look out for the end of the bytes.
    let (out, early) = (vectors_mut(out), 32 - 15 / BITS);
    (0..early).for_each(|i| out[i] = unpacker.unpack(bytes, i * BITS));
    (early..32).for_each(|i| out[i] = unpacker.unpack(bytes, i * BITS));
}

pub(super) fn accept_uniform_vartime(block: &[u8; UNIFORM_BLOCK_LEN], out: &mut UniformCandidates) {
    let (mut len, unpacker) = (out.len, Unpacker::<12>::new());
    for i in 0..UNIFORM_BLOCK_LEN / 12 {
        let candidates = unpacker.unpack(block, 12 * i);
        let accepted = lane_bits(greater(splat(Q), candidates));
        let kept = shuffle(candidates, from_bytes(COMPACTIONS[usize::from(accepted)]));
        out.values[len..len + 8].copy_from_slice(&to_coefficients(kept));
        len += accepted.count_ones() as usize;
    }
    out.len = len;
}

/// Cuts out coefficients of `BITS` bits, none of which may touch more than two bytes.
struct Unpacker<const BITS: usize> {
    /// For each lane, the two bytes with its coefficient.
    indices: Vector,
    /// For each lane, the power of two that moves the coefficient to the top.
    factors: Vector,
}

impl<const BITS: usize> Unpacker<BITS> {
    #[inline(always)]
    fn new() -> Self {
        let indices = from_fn(|lane| (lane * BITS / 8 * 0x0101 + 0x0100) as i16);
        let factors = from_fn(|lane| 1 << (16 - BITS - lane * BITS % 8));
        // If LLVM sees the factors, it shifts each lane by its own count. WebAssembly has no such
        // instruction, and what Rust 1.95 puts in its place is slow and gave wrong results.
        black_box(Self {
            indices: from_coefficients(indices),
            factors: from_coefficients(factors),
        })
    }

    /// The 8 coefficients that begin at byte `start`.
    #[inline(always)]
    fn unpack(&self, bytes: &[u8], start: usize) -> Vector {
        // Near the end the load starts early. An index past it fetches bits that are shifted out.
        let loaded_from = start.min(bytes.len() - 16);
        let loaded = bytes[loaded_from..].first_chunk().expect("16 bytes remain");
        let indices = add(self.indices, splat(0x0101 * (start - loaded_from) as i16));
        let windows = shuffle(from_bytes(*loaded), indices);
        shift_right(multiply(windows, self.factors), 16 - BITS as u32)
    }
}
