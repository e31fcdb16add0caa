//! Integers modulo 2^255 − 19 in ten limbs of 26 and 25 bits by turns, for the back ends of 128
//! bits, which multiply 32 bits by 32.
//!
//! An element is *tight* if each limb is at most a few thousandths past its width, and *loose* if it
//! is within three times that. Products and squares take loose elements and give tight ones; sums
//! and differences take tight ones and give loose ones. So 19 times a limb fits the multiplier's 32
//! bits, and the sum of a column, at most 9 × 124.5 × 2^52, fits 64. A *raw*
//! element is tight already.

use super::field::Field;

/// The instructions from which this module makes a [`Field`]. `self` proves that the CPU has them.
pub(crate) trait Limbs<const LANES: usize>: Copy {
    /// A value of up to 32 bits in each lane.
    type Limb: Copy;
    /// A value of up to 64 bits in each lane.
    type Wide: Copy;

    const ZERO: Self::Limb;
    const UNIT: Self::Limb;

    /// Runs `work` in a function that is never inlined. The operands are its arguments, because the
    /// optimiser knows less about what a closure captures, and would copy them.
    #[inline(never)]
    fn outlined<E, T>(self, a: &E, b: &E, work: impl FnOnce(&E, &E) -> T) -> T {
        work(a, b)
    }

    fn wide(self, words: [u64; LANES]) -> Self::Wide;

    fn words(self, value: Self::Wide) -> [u64; LANES];

    /// Each lane must fit 32 bits.
    fn narrow(self, value: Self::Wide) -> Self::Limb;

    fn widen(self, limb: Self::Limb) -> Self::Wide;

    fn plus(self, a: Self::Limb, b: Self::Limb) -> Self::Limb;

    fn minus(self, a: Self::Limb, b: Self::Limb) -> Self::Limb;

    fn times_19(self, limb: Self::Limb) -> Self::Limb;

    /// `b` where the mask `lanes` is all ones, and `a` where it is zero.
    fn either(self, a: Self::Limb, b: Self::Limb, lanes: Self::Limb) -> Self::Limb;

    /// The mask of the lanes that are zero.
    fn zeros(self, limb: Self::Limb) -> Self::Limb;

    fn product(self, a: Self::Limb, b: Self::Limb) -> Self::Wide;

    fn add(self, a: Self::Wide, b: Self::Wide) -> Self::Wide;

    fn and(self, a: Self::Wide, b: Self::Wide) -> Self::Wide;

    fn shift_left(self, value: Self::Wide, bits: u32) -> Self::Wide;

    fn shift_right(self, value: Self::Wide, bits: u32) -> Self::Wide;

    /// Hides a value from the optimiser, which would turn a mask back into a branch, or shifts
    /// into a slow multiplication.
    fn opaque(self, value: Self::Wide) -> Self::Wide;

    #[inline(always)]
    fn plus_product(self, sum: Self::Wide, a: Self::Limb, b: Self::Limb) -> Self::Wide {
        self.add(sum, self.product(a, b))
    }
}

/// Limb `i` of every lane is in register `i`.
#[derive(Clone, Copy)]
pub(crate) struct Elements<const LANES: usize, L: Limbs<LANES>>([L::Limb; 10]);

impl<const LANES: usize, L: Limbs<LANES>> Default for Elements<LANES, L> {
    #[inline(always)]
    fn default() -> Self {
        Self([L::ZERO; 10])
    }
}

macro_rules! limbs {
    (|$i:ident| $body:expr) => {
        unrolled!(|$i in 0 1 2 3 4 5 6 7 8 9| $body)
    };
}

impl<const LANES: usize, L: Limbs<LANES>> Field<LANES> for L {
    type Elements = Elements<LANES, L>;
    type Mask = L::Limb;

    const ONE: Self::Elements = {
        let mut limbs = [L::ZERO; 10];
        limbs[0] = L::UNIT;
        Elements(limbs)
    };

    #[inline(always)]
    fn vectorized<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    fn decode(self, encoded: [&[u8; 32]; LANES]) -> Self::Elements {
        Elements(std::array::from_fn(|i| {
            self.narrow(self.wide(encoded.map(|bytes| {
                // A limb and the bits below it in its first byte are at most 32.
                let word = std::array::from_fn(|at| bytes[offset(i) / 8 + at]);
                u64::from(u32::from_le_bytes(word) >> (offset(i) % 8)) & ones(i)
            })))
        }))
    }

    #[inline(never)]
    fn encode(self, value: &Self::Elements, out: &mut [[u8; 32]]) {
        let limbs = canonical(self, value).map(|limb| self.words(limb));
        for (lane, bytes) in out.iter_mut().enumerate() {
            *bytes = [0; 32];
            for (i, limb) in limbs.iter().enumerate() {
                let word = (limb[lane] as u32) << (offset(i) % 8);
                for (byte, part) in bytes[offset(i) / 8..].iter_mut().zip(word.to_le_bytes()) {
                    *byte |= part;
                }
            }
        }
    }

    #[inline(always)]
    fn mask(self, bits: u8) -> L::Limb {
        let mut places = [0; LANES];
        for (lane, place) in places.iter_mut().enumerate() {
            *place = 1 << lane;
        }
        let clear = self.and(self.wide([(!bits).into(); LANES]), self.wide(places));
        self.zeros(self.narrow(self.opaque(clear)))
    }

    #[inline(always)]
    fn zero_lanes(self, value: &Self::Elements) -> L::Limb {
        let (limbs, mut total) = (canonical(self, value), splat(self, 0));
        limbs!(|i| total = self.add(total, limbs[i]));
        self.zeros(self.narrow(total))
    }

    #[inline(always)]
    fn select(self, a: &Self::Elements, b: &Self::Elements, lanes: L::Limb) -> Self::Elements {
        let mut out = *a;
        limbs!(|i| out.0[i] = self.either(a.0[i], b.0[i], lanes));
        out
    }

    #[inline(always)]
    fn sum(self, a: &Self::Elements, b: &Self::Elements) -> Self::Elements {
        let mut out = *a;
        limbs!(|i| out.0[i] = self.plus(a.0[i], b.0[i]));
        out
    }

    /// Adds twice the modulus first, so that no limb goes below zero.
    #[inline(always)]
    fn difference(self, a: &Self::Elements, b: &Self::Elements) -> Self::Elements {
        let mut out = *a;
        limbs!(|i| {
            let twice = self.narrow(splat(self, 2 * (ones(i) - if i == 0 { 18 } else { 0 })));
            out.0[i] = self.minus(self.plus(a.0[i], twice), b.0[i]);
        });
        out
    }

    #[inline(always)]
    fn multiply_raw(self, a: &Self::Elements, b: &Self::Elements) -> Self::Elements {
        self.outlined(
            a,
            b,
            #[inline(always)]
            move |a, b| {
                let mut wrapped = b.0;
                limbs!(|j| wrapped[j] = self.times_19(b.0[j]));
                let mut sums = [splat(self, 0); 10];
                limbs!(|i| {
                    let (once, twice) = (a.0[i], self.plus(a.0[i], a.0[i]));
                    limbs!(|j| {
                        // Two odd limbs each stand half a bit below their place.
                        let left = if i & j & 1 == 1 { twice } else { once };
                        let right = if i + j < 10 { b.0[j] } else { wrapped[j] };
                        accumulate(self, &mut sums[(i + j) % 10], left, right, i == 0);
                    });
                });
                carried(self, sums)
            },
        )
    }

    #[inline(always)]
    fn square_raw(self, a: &Self::Elements) -> Self::Elements {
        self.outlined(
            a,
            a,
            #[inline(always)]
            move |a, _| {
                let mut wrapped = a.0;
                unrolled!(|j in 5 6 7 8 9| wrapped[j] = self.times_19(a.0[j]));
                let mut sums = [splat(self, 0); 10];
                limbs!(|i| {
                    let twice = self.plus(a.0[i], a.0[i]);
                    let multiples = [a.0[i], twice, self.plus(twice, twice)];
                    limbs!(|j| if j >= i {
                        let left = multiples[usize::from(i != j) + (i & j & 1)];
                        let right = if i + j < 10 { a.0[j] } else { wrapped[j] };
                        accumulate(self, &mut sums[(i + j) % 10], left, right, i == 0);
                    });
                });
                carried(self, sums)
            },
        )
    }

    #[inline(always)]
    fn tighten(self, raw: Self::Elements) -> Self::Elements {
        raw
    }

    #[inline(always)]
    fn multiply(self, a: &Self::Elements, b: &Self::Elements) -> Self::Elements {
        self.multiply_raw(a, b)
    }

    #[inline(always)]
    fn square(self, a: &Self::Elements) -> Self::Elements {
        self.square_raw(a)
    }

    #[inline(always)]
    fn scale_and_add(self, a: &Self::Elements, factor: u32, b: &Self::Elements) -> Self::Elements {
        let (mut sums, factor) = (
            [splat(self, 0); 10],
            self.narrow(splat(self, factor.into())),
        );
        limbs!(|i| sums[i] = self.plus_product(self.widen(b.0[i]), a.0[i], factor));
        carried(self, sums)
    }
}

const fn width(limb: usize) -> u32 {
    26 - limb as u32 % 2
}

const fn offset(limb: usize) -> usize {
    (51 * limb).div_ceil(2)
}

const fn ones(limb: usize) -> u64 {
    (1 << width(limb)) - 1
}

#[inline(always)]
fn splat<const LANES: usize, L: Limbs<LANES>>(l: L, word: u64) -> L::Wide {
    l.wide([word; LANES])
}

/// Adds a product to `sum`, or with `first` starts it.
#[inline(always)]
fn accumulate<const LANES: usize, L: Limbs<LANES>>(
    l: L,
    sum: &mut L::Wide,
    left: L::Limb,
    right: L::Limb,
    first: bool,
) {
    *sum = if first {
        l.product(left, right)
    } else {
        l.plus_product(*sum, left, right)
    };
}

/// Propagates carries, which turns the column sums of a product into a tight element. Two chains
/// of carries run side by side.
#[inline(always)]
fn carried<const LANES: usize, L: Limbs<LANES>>(
    l: L,
    mut sums: [L::Wide; 10],
) -> Elements<LANES, L> {
    unrolled!(|i in 0 5 1 6 2 7 3 8 4 9 5 0| {
        let mut carry = l.shift_right(sums[i], width(i));
        sums[i] = l.and(sums[i], splat(l, ones(i)));
        if i == 9 {
            carry = wrap(l, carry);
        }
        sums[(i + 1) % 10] = l.add(sums[(i + 1) % 10], carry);
    });
    let mut out = Elements::default();
    limbs!(|i| out.0[i] = l.narrow(sums[i]));
    out
}

/// The limbs of the least residue of a tight element, which is below twice the modulus.
#[inline(never)]
fn canonical<const LANES: usize, L: Limbs<LANES>>(
    l: L,
    value: &Elements<LANES, L>,
) -> [L::Wide; 10] {
    // Adding 19 carries out of the top exactly if the modulus has to be taken off.
    let (mut out, mut carry) = ([splat(l, 0); 10], splat(l, 19));
    limbs!(|i| carry = l.shift_right(l.add(l.widen(value.0[i]), carry), width(i)));
    carry = wrap(l, carry);
    limbs!(|i| {
        out[i] = l.add(l.widen(value.0[i]), carry);
        carry = l.shift_right(out[i], width(i));
        out[i] = l.and(out[i], splat(l, ones(i)));
    });
    let _beyond_255_bits = carry;
    out
}

/// Multiplies a carry out of the top limb by 19. It uses shifts and additions, because the carry
/// may exceed the multiplier's 32 bits.
#[inline(always)]
fn wrap<const LANES: usize, L: Limbs<LANES>>(l: L, carry: L::Wide) -> L::Wide {
    let thrice = l.opaque(l.add(carry, l.add(carry, carry)));
    l.add(thrice, l.shift_left(carry, 4))
}
