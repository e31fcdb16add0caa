//! Conversions, and modular arithmetic on 8 coefficients at once.

use std::mem::transmute;
use std::ptr;

use super::instructions::{Vector, add, minimum, multiply, rounded_product, subtract};
use crate::backend::poly::{Poly, Q};

const _: () = assert!(align_of::<Poly>() >= 16 && size_of::<Poly>() == 32 * 16);

#[inline(always)]
pub(super) fn vectors(poly: &Poly) -> &[Vector; 32] {
    // SAFETY: size and alignment are asserted above, and both types take any bit pattern.
    unsafe { &*ptr::from_ref(&poly.0).cast() }
}

#[inline(always)]
pub(super) fn vectors_mut(poly: &mut Poly) -> &mut [Vector; 32] {
    // SAFETY: as in `vectors`; the result takes over the exclusive borrow.
    unsafe { &mut *ptr::from_mut(&mut poly.0).cast() }
}

/// Defines the conversions between a vector and an array of integers.
macro_rules! conversions {
    ($($from:ident, $to:ident: $array:ty;)*) => {$(
        #[inline(always)]
        pub(super) const fn $from(values: $array) -> Vector {
            // SAFETY: the sizes are equal, and both types take any bit pattern.
            unsafe { transmute::<$array, Vector>(values) }
        }

        #[inline(always)]
        pub(super) const fn $to(vector: Vector) -> $array {
            // SAFETY: as above.
            unsafe { transmute::<Vector, $array>(vector) }
        }
    )*};
}

conversions! {
    from_bytes, to_bytes: [u8; 16];
    from_coefficients, to_coefficients: [i16; 8];
    from_words, to_words: [u64; 2];
}

#[inline(always)]
pub(super) const fn splat(value: i16) -> Vector {
    from_coefficients([value; 8])
}

/// A fixed factor for Barrett's multiplication, which needs only the rounded high half of a
/// product. Montgomery's needs the exact one, for which WebAssembly has no instruction.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    value: Vector,
    /// The value times 2^15 / `Q`, rounded.
    ratio: Vector,
}

impl Factor {
    /// Takes values in Montgomery form. It divides, so it is for constants only.
    pub(super) const fn new(mut values: [i16; 8]) -> Self {
        const INVERSE_OF_2_TO_THE_16: i32 = 169;
        let (q, mut ratios, mut i) = (Q as i32, values, 0);
        while i < 8 {
            let centred = (values[i] as i32 * INVERSE_OF_2_TO_THE_16 + q / 2).rem_euclid(q) - q / 2;
            values[i] = centred as i16;
            ratios[i] = ((centred << 15) + q / 2).div_euclid(q) as i16;
            i += 1;
        }
        Self {
            value: from_coefficients(values),
            ratio: from_coefficients(ratios),
        }
    }

    /// The product, in `-Q..Q`. The quotient is off by a half for its own rounding, and by less
    /// than a half for the ratio's.
    #[inline(always)]
    pub(super) fn multiply(&self, values: Vector) -> Vector {
        let quotient = rounded_product(values, self.ratio);
        subtract(multiply(values, self.value), multiply(quotient, splat(Q)))
    }
}

/// Reduces any values to congruent ones in `-Q..Q`, as a [`Factor`] of one would.
#[inline(always)]
pub(super) fn reduce(values: Vector) -> Vector {
    const RATIO: i16 = (((1 << 15) + Q as i32 / 2) / Q as i32) as i16;
    let quotient = rounded_product(values, splat(RATIO));
    subtract(values, multiply(quotient, splat(Q)))
}

/// Reduces from `-Q..Q` to `0..Q`: read as unsigned, the negative candidate is the larger one.
#[inline(always)]
pub(super) fn lift(values: Vector) -> Vector {
    minimum(values, add(values, splat(Q)))
}
