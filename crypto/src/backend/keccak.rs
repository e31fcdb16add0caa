//! Keccak-f\[1600\] (FIPS 202, section 3) on several states, with one word of each in a register.

use super::kernels::KeccakStates;

macro_rules! five {
    (|$i:ident| $body:expr) => {
        unrolled!(|$i in 0 1 2 3 4| $body)
    };
}

/// What Keccak needs of a register of `LANES` words. `self` proves that the CPU can do it.
pub(super) trait Words<const LANES: usize>: Copy {
    type Register: Copy;

    fn splat(self, word: u64) -> Self::Register;

    /// Word `at` of every state.
    fn load(self, states: &KeccakStates<LANES>, at: usize) -> Self::Register;

    fn store(self, states: &mut KeccakStates<LANES>, at: usize, words: Self::Register);

    fn xor(self, a: Self::Register, b: Self::Register) -> Self::Register;

    /// `!a & b`.
    fn not_and(self, a: Self::Register, b: Self::Register) -> Self::Register;

    /// `left` is a constant once the call is inlined.
    fn rotate(self, words: Self::Register, left: i64) -> Self::Register;
}

/// Call this in a function that has the CPU's features.
#[inline(always)]
pub(super) fn permute<const LANES: usize, W: Words<LANES>>(w: W, states: &mut KeccakStates<LANES>) {
    // A state may not fit in the registers, so rounds go back and forth between two copies. The
    // second copy lives on the stack, and is cleared when the caller clears that.
    let mut other = KeccakStates([[0; LANES]; 25]);
    let mut parities = [w.splat(0); 5];
    five!(|y| five!(|x| parities[x] = w.xor(parities[x], w.load(states, x + 5 * y))));
    for &[first, second] in ROUND_CONSTANTS.as_chunks().0 {
        round(w, states, &mut other, &mut parities, first);
        round(w, &other, states, &mut parities, second);
    }
}

/// One round. `parities` holds the sums of the columns of `from`, and then of `to`.
#[inline(always)]
fn round<const LANES: usize, W: Words<LANES>>(
    w: W,
    from: &KeccakStates<LANES>,
    to: &mut KeccakStates<LANES>,
    parities: &mut [W::Register; 5],
    constant: u64,
) {
    let (mut theta, mut moved) = (*parities, *parities);
    five!(|x| theta[x] = w.xor(parities[(x + 4) % 5], w.rotate(parities[(x + 1) % 5], 1)));
    *parities = [w.splat(0); 5];
    // θ, ρ, π, χ and ι for one row of the result after another.
    five!(|y| {
        five!(|x| {
            let column = (x + 3 * y) % 5;
            let source = column + 5 * x;
            let words = w.xor(w.load(from, source), theta[column]);
            moved[x] = w.rotate(words, ROTATIONS[source]);
        });
        five!(|x| {
            let mut words = w.xor(moved[x], w.not_and(moved[(x + 1) % 5], moved[(x + 2) % 5]));
            if (x, y) == (0, 0) {
                words = w.xor(words, w.splat(constant));
            }
            w.store(to, x + 5 * y, words);
            parities[x] = w.xor(parities[x], words);
        });
    });
}

/// The offsets of ρ (Algorithm 2), with word (x, y) at `x + 5 * y`.
pub(super) const ROTATIONS: [i64; 25] = {
    let mut offsets = [0; 25];
    let (mut x, mut y, mut t) = (1, 0, 0);
    while t < 24 {
        offsets[x + 5 * y] = (t + 1) * (t + 2) / 2 % 64;
        (x, y, t) = (y, (2 * x + 3 * y) % 5, t + 1);
    }
    offsets
};

/// The constants of ι (Algorithms 5 and 6).
pub(super) const ROUND_CONSTANTS: [u64; 24] = {
    let mut constants = [0; 24];
    let (mut register, mut t) = (1u8, 0);
    while t < 7 * 24 {
        constants[t / 7] |= (register as u64 & 1) << ((1 << (t % 7)) - 1);
        register = (register << 1) ^ ((register >> 7) * 0x71);
        t += 1;
    }
    constants
};
