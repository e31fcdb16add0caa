//! Points of the Ed25519 curve, one in each lane, in the extended coordinates of Hisil, Wong, Carter
//! and Dawson. The formulas are complete: they hold for all points, of whatever order.

use curve25519_dalek::constants::ED25519_BASEPOINT_COMPRESSED;

use super::encoding::encoding;
use super::field::Field;

/// The curve's constant, −121665 / 121666.
pub(super) const D: [u8; 32] = encoding(
    0x52036cee_2b6ffe73_8cc74079_7779e898,
    0x00700a4d_4141d8ab_75eb4dca_135978a3,
);
const ROOT_OF_MINUS_ONE: [u8; 32] = encoding(
    0x2b832480_4fc1df0b_2b4d0099_3dfbd7a7,
    0x2f431806_ad2fe478_c4ee1b27_4a0ea0b0,
);

/// In each lane, the point `(x / z, y / z)`, with `t = x y / z`. All four are tight, as [`Field`]
/// defines it.
#[derive(Clone, Copy, Default)]
pub(super) struct Points<E> {
    pub(super) x: E,
    pub(super) y: E,
    pub(super) z: E,
    pub(super) t: E,
}

/// Points in the form in which they are added to others. `twice_dt` is tight, and the rest loose.
#[derive(Clone, Copy, Default)]
pub(super) struct Addends<E> {
    pub(super) y_plus_x: E,
    pub(super) y_minus_x: E,
    pub(super) twice_z: E,
    pub(super) twice_dt: E,
}

/// The multiples of some points from one to eight.
pub(super) type Multiples<E> = [Addends<E>; 8];

/// The curve over a back end's field.
#[derive(Clone, Copy)]
pub(super) struct Curve<const LANES: usize, F: Field<LANES>> {
    f: F,
    d: F::Elements,
}

impl<const LANES: usize, F: Field<LANES>> Curve<LANES, F> {
    pub(super) fn new(f: F) -> Self {
        let d = f.decode([&D; LANES]);
        Self { f, d }
    }

    pub(super) fn identity() -> Points<F::Elements> {
        Points {
            y: F::ONE,
            z: F::ONE,
            ..Points::default()
        }
    }

    /// The base point in every lane.
    pub(super) fn base(&self) -> Points<F::Elements> {
        let (base, _) = self.decode_vartime([ED25519_BASEPOINT_COMPRESSED.as_bytes(); LANES]);
        base
    }

    /// Whether every lane holds the identity, which is the only point whose `y` is 1.
    #[cfg(target_arch = "x86_64")]
    pub(super) fn all_identity_vartime(&self, points: &Points<F::Elements>) -> bool {
        let (mut y, mut z) = ([[0; 32]; LANES], [[0; 32]; LANES]);
        self.f.encode(&points.y, &mut y);
        self.f.encode(&points.z, &mut z);
        y == z
    }

    /// Decodes as `curve25519-dalek` does, and says which lanes are on the curve.
    pub(super) fn decode_vartime(
        &self,
        encoded: [&[u8; 32]; LANES],
    ) -> (Points<F::Elements>, [bool; LANES]) {
        let (f, zero) = (self.f, F::Elements::default());
        let times = |a: &F::Elements, b: &F::Elements| f.square_and_multiply(a, 0, b);
        let negated = |a: &F::Elements| times(&f.difference(&zero, a), &F::ONE);
        let bytes = |a: &F::Elements| {
            let mut out = [[0; 32]; LANES];
            f.encode(a, &mut out);
            out
        };
        let lanes = |chosen: &dyn Fn(usize) -> bool| {
            f.mask((0..LANES).map(|lane| u8::from(chosen(lane)) << lane).sum())
        };

        // x² = u / v. The candidate squares to that, or to its negative, or there is no root.
        let y = f.decode(encoded);
        let minus_u = times(&f.difference(&F::ONE, &times(&y, &y)), &F::ONE);
        let u = negated(&minus_u);
        let v = f.sum(&f.square_and_multiply(&y, 1, &self.d), &F::ONE);
        let x = times(&u, &f.power_for_root(&times(&u, &v)));
        let [got, u, minus_u] = [f.square_and_multiply(&x, 1, &v), u, minus_u].map(|it| bytes(&it));
        let on_curve = std::array::from_fn(|lane| [u[lane], minus_u[lane]].contains(&got[lane]));
        let turned = times(&x, &f.decode([&ROOT_OF_MINUS_ONE; LANES]));
        let x = f.select(&x, &turned, lanes(&|lane| got[lane] != u[lane]));

        let roots = bytes(&x);
        let wrong_sign = lanes(&|lane| roots[lane][0] & 1 != encoded[lane][31] >> 7);
        let x = f.select(&x, &negated(&x), wrong_sign);
        let (z, t) = (F::ONE, times(&x, &y));
        (Points { x, y, z, t }, on_curve)
    }

    /// Copies the lanes whose bits are set.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    pub(super) fn assign(
        &self,
        to: &mut Points<F::Elements>,
        from: &Points<F::Elements>,
        lanes: u8,
    ) {
        let f = self.f;
        f.vectorized(
            #[inline(always)]
            move || {
                let lanes = f.mask(lanes);
                (to.x, to.y) = (
                    f.select(&to.x, &from.x, lanes),
                    f.select(&to.y, &from.y, lanes),
                );
                (to.z, to.t) = (
                    f.select(&to.z, &from.z, lanes),
                    f.select(&to.t, &from.t, lanes),
                );
            },
        );
    }

    pub(super) fn multiples(&self, points: &Points<F::Elements>) -> Multiples<F::Elements> {
        let (once, mut sum) = (self.addends(points), *points);
        let mut multiples = [once; 8];
        for multiple in &mut multiples[1..] {
            self.add(&mut sum, &once);
            *multiple = self.addends(&sum);
        }
        multiples
    }

    #[inline(never)]
    pub(super) fn addends(
        &self,
        Points { x, y, z, t }: &Points<F::Elements>,
    ) -> Addends<F::Elements> {
        let f = self.f;
        f.vectorized(
            #[inline(always)]
            || Addends {
                y_plus_x: f.sum(y, x),
                y_minus_x: f.difference(y, x),
                twice_z: f.sum(z, z),
                twice_dt: f.multiply(&f.sum(t, t), &self.d),
            },
        )
    }

    /// Picks in each lane the multiple that its digit names, from −8 to 8. It reads every multiple,
    /// so the digits may be secret.
    #[inline(never)]
    pub(super) fn pick(
        &self,
        multiples: &Multiples<F::Elements>,
        digits: [i8; LANES],
    ) -> Addends<F::Elements> {
        let f = self.f;
        // Bit `lane` of byte `n - 1` is set where the magnitude is `n`.
        let (mut by_magnitude, mut negative) = (0u64, 0u8);
        for (lane, digit) in digits.into_iter().enumerate() {
            let sign = digit >> 7;
            let magnitude = (digit ^ sign).wrapping_sub(sign) as u32;
            let nonzero = u64::from(magnitude.wrapping_add(7) >> 3);
            by_magnitude |= (nonzero << lane).wrapping_shl((magnitude << 3).wrapping_sub(8));
            negative |= (sign as u8 & 1) << lane;
        }
        f.vectorized(
            #[inline(always)]
            || {
                let (mut plus, mut minus) = (F::ONE, F::ONE);
                let (mut twice_z, mut twice_dt) = (f.sum(&F::ONE, &F::ONE), Default::default());
                for (multiple, lanes) in multiples.iter().zip(by_magnitude.to_le_bytes()) {
                    let lanes = f.mask(lanes);
                    plus = f.select(&plus, &multiple.y_plus_x, lanes);
                    minus = f.select(&minus, &multiple.y_minus_x, lanes);
                    twice_z = f.select(&twice_z, &multiple.twice_z, lanes);
                    twice_dt = f.select(&twice_dt, &multiple.twice_dt, lanes);
                }
                let (negative, negated) = (
                    f.mask(negative),
                    f.difference(&Default::default(), &twice_dt),
                );
                Addends {
                    y_plus_x: f.select(&plus, &minus, negative),
                    y_minus_x: f.select(&minus, &plus, negative),
                    twice_z,
                    twice_dt: f.select(&twice_dt, &negated, negative),
                }
            },
        )
    }

    #[inline(never)]
    pub(super) fn add(&self, p: &mut Points<F::Elements>, q: &Addends<F::Elements>) {
        self.f.vectorized(
            #[inline(always)]
            || self.add_inline::<false>(p, q),
        );
    }

    /// Call this inside [`Field::vectorized`]. With `AFFINE`, the `twice_z` of `q` must be 1.
    #[inline(always)]
    pub(super) fn add_inline<const AFFINE: bool>(
        &self,
        p: &mut Points<F::Elements>,
        q: &Addends<F::Elements>,
    ) {
        let f = self.f;
        let a = f.multiply_raw(&f.difference(&p.y, &p.x), &q.y_minus_x);
        let b = f.multiply_raw(&f.sum(&p.y, &p.x), &q.y_plus_x);
        let c = f.multiply_raw(&p.t, &q.twice_dt);
        let d = if AFFINE {
            p.z
        } else {
            f.multiply_raw(&p.z, &q.twice_z)
        };
        let (e, h) = (f.difference(&b, &a), f.sum(&b, &a));
        let (less, more) = (f.difference(&d, &c), f.sum(&d, &c));
        (p.t, p.x) = (f.multiply(&e, &h), f.multiply(&e, &less));
        (p.y, p.z) = (f.multiply(&more, &h), f.multiply(&less, &more));
    }

    #[inline(never)]
    pub(super) fn double(&self, p: &mut Points<F::Elements>, times: usize) {
        let f = self.f;
        f.vectorized(
            #[inline(always)]
            || {
                for left in (0..times).rev() {
                    let (xx, yy) = (f.square_raw(&p.x), f.square_raw(&p.y));
                    let (xy, zz) = (f.multiply_raw(&p.x, &p.y), f.square(&p.z));
                    let (e, h) = (f.sum(&xy, &xy), f.sum(&yy, &xx));
                    let g = f.difference(&yy, &xx);
                    let rest = f.scale_and_add(&zz, 2, &f.difference(&xx, &yy));
                    (p.x, p.y) = (f.multiply(&e, &rest), f.multiply(&g, &h));
                    p.z = f.multiply(&g, &rest);
                    // Only an addition reads `t`, so only the last doubling computes it.
                    if left == 0 {
                        p.t = f.multiply(&e, &h);
                    }
                }
            },
        );
    }
}

/// A scalar below 2^255 in base 16, lowest first, with digits from −8 to 8.
pub(super) fn digits(scalar: &[u8; 32]) -> [i8; 64] {
    let (mut digits, mut carry) = ([0; 64], 0i8);
    for (at, digit) in digits.iter_mut().enumerate() {
        let value = carry.wrapping_add((scalar[at / 2] >> (4 * (at % 2)) & 15) as i8);
        carry = if at < 63 {
            value.wrapping_add(8) >> 4
        } else {
            0
        };
        *digit = value.wrapping_sub(carry << 4);
    }
    digits
}
