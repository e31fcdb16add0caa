//! Inversion modulo p = 2^255 − 19 in constant time, by the division steps of Bernstein and Yang.
//! It takes less than half the time of raising to the power p − 2.
//!
//! The steps take `(f, g)` from `(p, x)` to `(±1, 0)`. With `delta` starting at 1/2, 590 of them
//! suffice for numbers of 256 bits, and this makes 600.

use super::mulx::{Element, from_limbs, opaque};

/// Limbs of 60 bits, of which the last has the sign.
type Limbs = [i64; 5];
/// The new `f` and `g`, each as multiples of the old two, times 2 for each step.
type Matrix = [[i64; 2]; 2];

const LIMB: i64 = (1 << 60) - 1;
const MODULUS: Limbs = [LIMB - 18, LIMB, LIMB, LIMB, (1 << 15) - 1];
/// Modulo 2^64.
const INVERSE_OF_19: i64 = 0x86bc_a1af_286b_ca1b_u64 as i64;
const _: () = assert!(INVERSE_OF_19.wrapping_mul(19) == 1);

/// `x` must be below the modulus. Zero gives zero.
pub(super) fn invert(x: Element) -> Element {
    let limbs = [
        x[0],
        x[0] >> 60 | x[1] << 4,
        x[1] >> 56 | x[2] << 8,
        x[2] >> 52 | x[3] << 12,
        x[3] >> 48,
    ];
    // Modulo p, `f` is always `d x`, and `g` is `e x`. Each round adds at most p to their size.
    let (mut f, mut g) = (MODULUS, limbs.map(|limb| limb as i64 & LIMB));
    let (mut d, mut e) = ([0; 5], [1, 0, 0, 0, 0]);
    let mut state = Steps {
        zeta: -1,
        f: 0,
        g: 0,
    };
    for _ in 0..10 {
        (state.f, state.g) = (f[0], g[0]);
        let ([upper, lower], second) = (state.thirty(), state.thirty());
        let [for_f, for_g] =
            second.map(|row| [0, 1].map(|at| dot(row, upper[at], lower[at]) as i64));
        (f, g) = (combined(for_f, &f, &g), combined(for_g, &f, &g));
        (d, e) = (combined(for_f, &d, &e), combined(for_g, &d, &e));
    }
    let sign = sign_mask(f[4]);
    from_limbs(d.map(|limb| (limb ^ sign).wrapping_sub(sign)), |k| 60 * k)
}

/// What decides the next steps: −(`delta` + 1/2), and the low bits of `f` and `g`.
struct Steps {
    zeta: i64,
    f: i64,
    g: i64,
}

impl Steps {
    #[inline(always)]
    fn thirty(&mut self) -> Matrix {
        // A row's two entries are within 2^30, so they share a word.
        let (mut for_f, mut for_g) = (1i64, 1i64 << 32);
        for _ in 0..30 {
            let (positive, odd) = (sign_mask(self.zeta), sign_mask(self.g << 63));
            let swap = positive & odd;
            let step = |f: i64, g: i64| {
                let signed = (f ^ positive).wrapping_sub(positive);
                (f ^ (f ^ g) & swap, g.wrapping_add(signed & odd))
            };
            (self.f, self.g) = step(self.f, self.g);
            (for_f, for_g) = step(for_f, for_g);
            (self.g, for_f) = (self.g >> 1, for_f << 1);
            self.zeta = (self.zeta ^ swap).wrapping_sub(1);
        }
        [for_f, for_g].map(|row| {
            let first = i64::from(row as i32);
            [first, row.wrapping_sub(first) >> 32]
        })
    }
}

/// `(u a + v b) / 2^60`. The multiple of p that makes the division exact is zero for `f` and `g`.
#[inline(always)]
fn combined(row: [i64; 2], a: &Limbs, b: &Limbs) -> Limbs {
    let mut sum = dot(row, a[0], b[0]);
    let multiple = i128::from((sum as i64).wrapping_mul(INVERSE_OF_19) & LIMB);
    sum = sum.wrapping_sub(multiple.wrapping_mul(19));
    let mut out = [0; 5];
    unrolled!(|k in 1 2 3 4| {
        sum = (sum >> 60).wrapping_add(dot(row, a[k], b[k]));
        sum = sum.wrapping_add(if k == 4 { multiple << 15 } else { 0 });
        out[k - 1] = sum as i64 & LIMB;
    });
    out[4] = (sum >> 60) as i64;
    out
}

#[inline(always)]
fn dot([u, v]: [i64; 2], a: i64, b: i64) -> i128 {
    let product = |a: i64, b: i64| i128::from(a).wrapping_mul(b.into());
    product(u, a).wrapping_add(product(v, b))
}

#[inline(always)]
fn sign_mask(value: i64) -> i64 {
    opaque((value >> 63) as u64) as i64
}
