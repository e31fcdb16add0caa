//! The instructions of NEON. Lanes have 16 bits unless stated otherwise.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};
use std::mem::transmute;

use super::Vector128;
use super::vector::{from_coefficients, from_words, splat, to_words};
use crate::backend::keccak::{self, Words};
use crate::backend::limbs::Limbs;
use crate::backend::{Backend, KeccakStates};

impl Vector128 {
    pub(in crate::backend) const BACKEND: Backend = Backend::Neon;
}

pub(super) type Vector = int16x8_t;

/// Defines each function by the given expression.
macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub(super) fn $name($($argument: $type),*) -> $result {
            // SAFETY: the expression needs only NEON, which the target has.
            unsafe { $body }
        }
    )*};
}

functions! {
    add(a: Vector, b: Vector) -> Vector = vaddq_s16(a, b);
    subtract(a: Vector, b: Vector) -> Vector = vsubq_s16(a, b);
    /// The low half of the product.
    multiply(a: Vector, b: Vector) -> Vector = vmulq_s16(a, b);
    /// The product over 2^15, rounded.
    rounded_product(a: Vector, b: Vector) -> Vector = vqrdmulhq_s16(a, b);
    /// The product over 2^16, rounded down.
    high_product(values: Vector, factor: i16) -> Vector = vshrq_n_s16::<1>(vqdmulhq_n_s16(values, factor));
    and(a: Vector, b: Vector) -> Vector = vandq_s16(a, b);
    shift_left(values: Vector, bits: u32) -> Vector = vshlq_s16(values, splat(bits as i16));
    /// Shifts in zeros.
    shift_right(values: Vector, bits: u32) -> Vector =
        vreinterpretq_s16_u16(vshlq_u16(vreinterpretq_u16_s16(values), splat(-(bits as i16))));
    /// Compares without signs.
    minimum(a: Vector, b: Vector) -> Vector =
        vreinterpretq_s16_u16(vminq_u16(vreinterpretq_u16_s16(a), vreinterpretq_u16_s16(b)));
    /// A mask: all ones where `a` is greater, with signs.
    greater(a: Vector, b: Vector) -> Vector = vreinterpretq_s16_u16(vcgtq_s16(a, b));
    /// `b` where the mask is all ones, and `a` where it is zero.
    either(a: Vector, b: Vector, mask: Vector) -> Vector = vbslq_s16(vreinterpretq_u16_s16(mask), b, a);
    /// A bit for each lane of a mask.
    lane_bits(mask: Vector) -> u8 =
        vaddvq_s16(and(mask, from_coefficients([1, 2, 4, 8, 16, 32, 64, 128]))) as u8;
    /// For values below 8.
    bit_counts(values: Vector) -> Vector = vreinterpretq_s16_s8(vcntq_s8(vreinterpretq_s8_s16(values)));
    /// Picks bytes. An index past 15 gives zero.
    shuffle(bytes: Vector, indices: Vector) -> Vector =
        vreinterpretq_s16_s8(vqtbl1q_s8(vreinterpretq_s8_s16(bytes), vreinterpretq_u8_s16(indices)));
    /// Sixteen values below 256, as bytes.
    low_bytes(a: Vector, b: Vector) -> Vector =
        vreinterpretq_s16_s8(vuzp1q_s8(vreinterpretq_s8_s16(a), vreinterpretq_s8_s16(b)));
    /// Swaps the odd lanes of `a` with the even ones of `b`, and so is its own inverse.
    trade_1(a: Vector, b: Vector) -> (Vector, Vector) = (vtrn1q_s16(a, b), vtrn2q_s16(a, b));
    /// The same with pieces of two lanes.
    trade_2(a: Vector, b: Vector) -> (Vector, Vector) = {
        let traded = vtrnq_s32(vreinterpretq_s32_s16(a), vreinterpretq_s32_s16(b));
        (vreinterpretq_s16_s32(traded.0), vreinterpretq_s16_s32(traded.1))
    };
    /// The same with pieces of four lanes.
    trade_4(a: Vector, b: Vector) -> (Vector, Vector) = {
        let (a, b) = (vreinterpretq_s64_s16(a), vreinterpretq_s64_s16(b));
        (vreinterpretq_s16_s64(vtrn1q_s64(a, b)), vreinterpretq_s16_s64(vtrn2q_s64(a, b)))
    };
}

/// Four 32-bit sums, each of the products of two adjacent lanes.
pub(super) struct PairSums([int32x4_t; 2]);

impl PairSums {
    // SAFETY: the sizes are equal, and both types take any bit pattern.
    pub(super) const ZERO: Self = Self(unsafe { transmute::<[i32; 8], [int32x4_t; 2]>([0; 8]) });

    #[inline(always)]
    pub(super) fn add_products(&mut self, a: Vector, b: Vector) {
        let [low, high] = &mut self.0;
        // SAFETY: the target has NEON.
        unsafe {
            *low = vmlal_s16(*low, vget_low_s16(a), vget_low_s16(b));
            *high = vmlal_high_s16(*high, a, b);
        }
    }

    #[inline(always)]
    pub(super) fn total(&self) -> Vector {
        // SAFETY: the target has NEON.
        unsafe { vreinterpretq_s16_s32(vpaddq_s32(self.0[0], self.0[1])) }
    }
}

pub(super) fn permute(states: &mut KeccakStates<2>) {
    /// The compiler merges the steps into the instructions of the SHA-3 extension.
    #[target_feature(enable = "sha3")]
    fn with_sha3(states: &mut KeccakStates<2>) {
        keccak::permute(Vector128, states);
    }

    if is_aarch64_feature_detected!("sha3") {
        // SAFETY: the CPU has the feature.
        unsafe { with_sha3(states) }
    } else {
        keccak::permute(Vector128, states);
    }
}

impl Words<2> for Vector128 {
    type Register = uint64x2_t;

    methods! {
        splat(word: u64) -> uint64x2_t = vdupq_n_u64(word);
        load(states: &KeccakStates<2>, at: usize) -> uint64x2_t = Vector128.wide(states.0[at]);
        store(states: &mut KeccakStates<2>, at: usize, words: uint64x2_t) -> () =
            states.0[at] = Vector128.words(words);
        xor(a: uint64x2_t, b: uint64x2_t) -> uint64x2_t = veorq_u64(a, b);
        not_and(a: uint64x2_t, b: uint64x2_t) -> uint64x2_t = vbicq_u64(b, a);
        rotate(words: uint64x2_t, left: i64) -> uint64x2_t = match left {
            0 => words,
            _ => vorrq_u64(vshlq_u64(words, vdupq_n_s64(left)), vshlq_u64(words, vdupq_n_s64(left - 64))),
        };
    }
}

impl Limbs<2> for Vector128 {
    type Limb = uint32x2_t;
    type Wide = uint64x2_t;

    const ZERO: uint32x2_t = limb(0);
    const UNIT: uint32x2_t = limb(1);

    #[inline(always)]
    fn opaque(self, mut value: uint64x2_t) -> uint64x2_t {
        // SAFETY: there is no instruction.
        unsafe {
            asm!("/* {:v} */", inout(vreg) value, options(pure, nomem, nostack, preserves_flags));
        }
        value
    }

    methods! {
        wide(words: [u64; 2]) -> uint64x2_t = vreinterpretq_u64_s16(from_words(words));
        words(value: uint64x2_t) -> [u64; 2] = to_words(vreinterpretq_s16_u64(value));
        narrow(value: uint64x2_t) -> uint32x2_t = vmovn_u64(value);
        widen(limb: uint32x2_t) -> uint64x2_t = vmovl_u32(limb);
        plus(a: uint32x2_t, b: uint32x2_t) -> uint32x2_t = vadd_u32(a, b);
        minus(a: uint32x2_t, b: uint32x2_t) -> uint32x2_t = vsub_u32(a, b);
        times_19(limb: uint32x2_t) -> uint32x2_t = vmul_n_u32(limb, 19);
        either(a: uint32x2_t, b: uint32x2_t, lanes: uint32x2_t) -> uint32x2_t = vbsl_u32(lanes, b, a);
        zeros(limb: uint32x2_t) -> uint32x2_t = vceqz_u32(limb);
        product(a: uint32x2_t, b: uint32x2_t) -> uint64x2_t = vmull_u32(a, b);
        plus_product(sum: uint64x2_t, a: uint32x2_t, b: uint32x2_t) -> uint64x2_t = vmlal_u32(sum, a, b);
        add(a: uint64x2_t, b: uint64x2_t) -> uint64x2_t = vaddq_u64(a, b);
        and(a: uint64x2_t, b: uint64x2_t) -> uint64x2_t = vandq_u64(a, b);
        shift_left(value: uint64x2_t, bits: u32) -> uint64x2_t = vshlq_u64(value, vdupq_n_s64(bits.into()));
        shift_right(value: uint64x2_t, bits: u32) -> uint64x2_t =
            vshlq_u64(value, vdupq_n_s64(-i64::from(bits)));
    }
}

const fn limb(value: u32) -> uint32x2_t {
    // SAFETY: the sizes are equal, and both types take any bit pattern.
    unsafe { transmute::<[u32; 2], uint32x2_t>([value; 2]) }
}
