//! The instructions of WebAssembly's SIMD. `neon.rs` has the same ones, and says what each does.
//!
//! The engine compiles this code once more, so it keeps to instructions and shuffles that have a
//! short translation on both x86-64 and AArch64.

use std::arch::wasm32::*;
pub(super) use std::arch::wasm32::{
    i8x16_swizzle as shuffle, i16x8_add as add, i16x8_bitmask as lane_bits, i16x8_gt as greater,
    i16x8_mul as multiply, i16x8_q15mulr_sat as rounded_product, i16x8_shl as shift_left,
    i16x8_sub as subtract, u8x16_narrow_i16x8 as low_bytes, u16x8_min as minimum,
    u16x8_shr as shift_right, v128 as Vector, v128_and as and,
};
use std::ptr;

use super::Vector128;
use super::vector::{from_words, to_words};
use crate::backend::keccak::{self, Words};
use crate::backend::limbs::Limbs;
use crate::backend::{Backend, KeccakStates};

impl Vector128 {
    pub(in crate::backend) const BACKEND: Backend = Backend::Simd128;
}

#[inline(always)]
pub(super) fn either(a: v128, b: v128, mask: v128) -> v128 {
    v128_bitselect(b, a, mask)
}

#[inline(always)]
pub(super) fn high_product(values: v128, factor: i16) -> v128 {
    let even = i32x4_dot_i16x8(values, i16x8(factor, 0, factor, 0, factor, 0, factor, 0));
    let odd = i32x4_dot_i16x8(values, i16x8(0, factor, 0, factor, 0, factor, 0, factor));
    trade_1(even, odd).1
}

/// The shuffle is within a register, and touches no memory.
#[inline(always)]
pub(super) fn bit_counts(values: v128) -> v128 {
    shuffle(
        u8x16(0, 1, 1, 2, 1, 2, 2, 3, 0, 0, 0, 0, 0, 0, 0, 0),
        values,
    )
}

#[inline(always)]
pub(super) fn trade_1(a: v128, b: v128) -> (v128, v128) {
    (
        i16x8_shuffle::<0, 9, 2, 11, 4, 13, 6, 15>(a, u32x4_shl(b, 16)),
        i16x8_shuffle::<0, 9, 2, 11, 4, 13, 6, 15>(u32x4_shr(a, 16), b),
    )
}

#[inline(always)]
pub(super) fn trade_2(a: v128, b: v128) -> (v128, v128) {
    (
        i32x4_shuffle::<0, 4, 2, 6>(a, b),
        i32x4_shuffle::<1, 5, 3, 7>(a, b),
    )
}

#[inline(always)]
pub(super) fn trade_4(a: v128, b: v128) -> (v128, v128) {
    (i64x2_shuffle::<0, 2>(a, b), i64x2_shuffle::<1, 3>(a, b))
}

pub(super) struct PairSums(v128);

impl PairSums {
    pub(super) const ZERO: Self = Self(i32x4(0, 0, 0, 0));

    #[inline(always)]
    pub(super) fn add_products(&mut self, a: v128, b: v128) {
        self.0 = i32x4_add(self.0, i32x4_dot_i16x8(a, b));
    }

    #[inline(always)]
    pub(super) fn total(&self) -> v128 {
        self.0
    }
}

#[inline(never)]
pub(super) fn permute(states: &mut KeccakStates<2>) {
    keccak::permute(Vector128, states);
}

/// The accesses are volatile so that the state stays in memory, and a round keeps the order in
/// which it needs few registers. V8 would otherwise spill most of it, and take half as long again.
impl Words<2> for Vector128 {
    type Register = v128;

    #[inline(always)]
    fn splat(self, word: u64) -> v128 {
        u64x2_splat(word)
    }

    #[inline(always)]
    fn load(self, states: &KeccakStates<2>, at: usize) -> v128 {
        // SAFETY: the two words are 16 bytes of an aligned array, and take any bit pattern.
        unsafe { ptr::from_ref(&states.0[at]).cast::<v128>().read_volatile() }
    }

    #[inline(always)]
    fn store(self, states: &mut KeccakStates<2>, at: usize, words: v128) {
        let place = ptr::from_mut(&mut states.0[at]).cast::<v128>();
        // SAFETY: as in `load`.
        unsafe { place.write_volatile(words) }
    }

    #[inline(always)]
    fn xor(self, a: v128, b: v128) -> v128 {
        v128_xor(a, b)
    }

    #[inline(always)]
    fn not_and(self, a: v128, b: v128) -> v128 {
        v128_andnot(b, a)
    }

    #[inline(always)]
    fn rotate(self, words: v128, left: i64) -> v128 {
        let left = left as u32;
        v128_or(u64x2_shl(words, left), u64x2_shr(words, 64 - left))
    }
}

/// A limb is in the lower two of four 32-bit lanes.
impl Limbs<2> for Vector128 {
    type Limb = v128;
    type Wide = v128;

    const ZERO: v128 = u32x4(0, 0, 0, 0);
    const UNIT: v128 = u32x4(1, 1, 0, 0);

    methods! {
        wide(words: [u64; 2]) -> v128 = from_words(words);
        words(value: v128) -> [u64; 2] = to_words(value);
        narrow(value: v128) -> v128 = u32x4_shuffle::<0, 2, 0, 2>(value, value);
        widen(limb: v128) -> v128 = u64x2_extend_low_u32x4(limb);
        plus(a: v128, b: v128) -> v128 = u32x4_add(a, b);
        minus(a: v128, b: v128) -> v128 = u32x4_sub(a, b);
        times_19(limb: v128) -> v128 = u32x4_mul(limb, u32x4_splat(19));
        either(a: v128, b: v128, lanes: v128) -> v128 = either(a, b, lanes);
        zeros(limb: v128) -> v128 = u32x4_eq(limb, Self::ZERO);
        product(a: v128, b: v128) -> v128 = u64x2_extmul_low_u32x4(a, b);
        add(a: v128, b: v128) -> v128 = u64x2_add(a, b);
        and(a: v128, b: v128) -> v128 = and(a, b);
        shift_left(value: v128, bits: u32) -> v128 = u64x2_shl(value, bits);
        shift_right(value: v128, bits: u32) -> v128 = u64x2_shr(value, bits);
        opaque(value: v128) -> v128 = std::hint::black_box(value);
    }
}
