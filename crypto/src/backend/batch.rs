//! Whether many Ed25519 equations all hold, at a fraction of the cost of checking each.
//!
//! The usual batch verification sums the equations with random weights. It is unsound for points of
//! mixed order, because errors of small order cancel by chance. So this one checks two things, and
//! misses an equation that fails with a probability of 2^−128, whatever the points are.
//!
//! With `k = 8q + r` and `T = R + [r]A`, an equation is `[s]B − [q]8A − T = 0`. Only `T` can lie
//! outside the subgroup of order L.
//!
//! 1. For each of the 128 bits of the weights, the sum of the `T` whose weight has that bit must lie
//!    in the subgroup. If some `T` does not, each sum shows that at least half of the time.
//! 2. The weighted sum of the equations must hold. In a group of prime order that is sound.

use curve25519_dalek::Scalar;

use super::edwards::{Addends, Curve, Points};
use super::field::Field;
use super::kernels::{Equation, Weight};

/// One point's [`Addends`], in the form in which it moves between lanes and between fields.
type Stored = [[u8; 32]; 4];

/// `wide` does the work that is the same for all points, and `f` the work on buckets.
pub(super) fn all_hold_vartime<const WIDE: usize, const LANES: usize>(
    wide: impl Field<WIDE>,
    f: impl Field<LANES>,
    equations: &[Equation],
    weights: &[Weight],
) -> bool {
    assert_eq!(equations.len(), weights.len());
    let Some((mut keys, rests)) = split(wide, equations) else {
        return false;
    };
    let sums_of_rests = sums_by_bit(f, &rests, weights);
    if !in_subgroup(wide, &sums_of_rests) {
        return false;
    }

    let (mut factors, mut of_base) = (Vec::with_capacity(keys.len() + 1), Scalar::ZERO);
    let eighth = Scalar::from(8u8).invert();
    for (equation, weight) in equations.iter().zip(weights) {
        let weight = Scalar::from(u128::from_le_bytes(*weight));
        let mut quotient = equation.challenge.to_bytes();
        quotient[0] &= !7;
        factors.push((weight * Scalar::from_bytes_mod_order(quotient) * eighth).to_bytes());
        of_base -= weight * equation.response;
    }
    let curve = Curve::new(f);
    keys.push(store(f, &curve.addends(&curve.base()))[0]);
    factors.push(of_base.to_bytes());

    let mut sum = identity(f);
    for (bit, of_keys) in sums_by_bit(f, &keys, &factors).iter().enumerate().rev() {
        curve.double(&mut sum, 1);
        for part in [of_keys].into_iter().chain(sums_of_rests.get(bit)) {
            curve.add(&mut sum, &load(f, [part; LANES]));
        }
    }
    curve.all_identity_vartime(&sum)
}

/// Gives `8A` and `T` for each equation, unless some point is not on the curve.
fn split<const LANES: usize>(
    f: impl Field<LANES>,
    equations: &[Equation],
) -> Option<(Vec<Stored>, Vec<Stored>)> {
    let (curve, mut keys, mut rests) = (Curve::new(f), Vec::new(), Vec::new());
    for group in equations.chunks(LANES) {
        let lanes: [_; LANES] = std::array::from_fn(|lane| &group[lane % group.len()]);
        let (mut key, keys_valid) = curve.decode_vartime(lanes.map(|it| &it.key));
        let (mut rest, valid) = curve.decode_vartime(lanes.map(|it| &it.commitment));
        if keys_valid.contains(&false) || valid.contains(&false) {
            return None;
        }
        for bit in 0..3 {
            let mut more = rest;
            curve.add(&mut more, &curve.addends(&key));
            let is_set = |lane: usize| (lanes[lane].challenge[0] >> bit & 1) << lane;
            curve.assign(&mut rest, &more, (0..LANES).map(is_set).sum());
            curve.double(&mut key, 1);
        }
        keys.extend_from_slice(&store(f, &curve.addends(&key))[..group.len()]);
        rests.extend_from_slice(&store(f, &curve.addends(&rest))[..group.len()]);
    }
    Some((keys, rests))
}

/// For each bit of the factors, the sum of the points whose factor has it. Each lane takes one byte
/// of the factors, and sorts the points into a bucket for each value, as Pippenger's method does.
fn sums_by_bit<const LANES: usize, const BYTES: usize>(
    f: impl Field<LANES>,
    points: &[Stored],
    factors: &[[u8; BYTES]],
) -> Vec<Stored> {
    let (curve, mut sums) = (Curve::new(f), vec![Stored::default(); 8 * BYTES]);
    let mut buckets = Vec::new();
    for first in (0..BYTES).step_by(LANES) {
        buckets.clear();
        buckets.resize(256, identity(f));
        let mut sum = buckets[0];
        for (point, factor) in points.iter().zip(factors) {
            let (point, bytes) = (load(f, [point; LANES]), &factor[first..first + LANES]);
            if LANES == 1 {
                curve.add(&mut buckets[usize::from(bytes[0])], &point);
                continue;
            }
            for (lane, &byte) in bytes.iter().enumerate() {
                curve.assign(&mut sum, &buckets[usize::from(byte)], 1 << lane);
            }
            curve.add(&mut sum, &point);
            for (lane, &byte) in bytes.iter().enumerate() {
                curve.assign(&mut buckets[usize::from(byte)], &sum, 1 << lane);
            }
        }
        // The upper half has the top bit. Added to the lower half, it leaves buckets for one bit less.
        for bit in (0..8).rev() {
            let (lower, upper) = buckets[..2 << bit].split_at_mut(1 << bit);
            let mut sum = identity(f);
            for (lower, upper) in lower.iter_mut().zip(upper) {
                let upper = curve.addends(upper);
                curve.add(&mut sum, &upper);
                curve.add(lower, &upper);
            }
            for (lane, stored) in store(f, &curve.addends(&sum)).into_iter().enumerate() {
                sums[8 * (first + lane) + bit] = stored;
            }
        }
    }
    sums
}

/// Whether L times each point is the identity. The points must fill whole registers.
fn in_subgroup<const LANES: usize>(f: impl Field<LANES>, points: &[Stored]) -> bool {
    let (curve, one_less) = (Curve::new(f), -Scalar::ONE);
    points.chunks(LANES).all(|group| {
        let points = load(f, std::array::from_fn(|lane| &group[lane]));
        let (mut sum, mut place) = (identity(f), 252);
        for bit in (0..=252usize).rev() {
            if bit == 0 || one_less[bit / 8] >> (bit % 8) & 1 == 1 {
                curve.double(&mut sum, std::mem::replace(&mut place, bit) - bit);
                curve.add(&mut sum, &points);
            }
        }
        curve.all_identity_vartime(&sum)
    })
}

fn identity<const LANES: usize, F: Field<LANES>>(_: F) -> Points<F::Elements> {
    Curve::<LANES, F>::identity()
}

fn store<const LANES: usize, F: Field<LANES>>(f: F, it: &Addends<F::Elements>) -> [Stored; LANES] {
    let parts = [&it.y_plus_x, &it.y_minus_x, &it.twice_z, &it.twice_dt].map(|part| {
        let mut lanes = [[0; 32]; LANES];
        f.encode(&f.square_and_multiply(part, 0, &F::ONE), &mut lanes);
        lanes
    });
    std::array::from_fn(|lane| [0, 1, 2, 3].map(|part| parts[part][lane]))
}

#[inline(always)]
fn load<const LANES: usize, F: Field<LANES>>(f: F, it: [&Stored; LANES]) -> Addends<F::Elements> {
    f.vectorized(
        #[inline(always)]
        || {
            let mut parts = [[&it[0][0]; LANES]; 4];
            for (lane, stored) in it.into_iter().enumerate() {
                unrolled!(|part in 0 1 2 3| parts[part][lane] = &stored[part]);
            }
            Addends {
                y_plus_x: f.decode(parts[0]),
                y_minus_x: f.decode(parts[1]),
                twice_z: f.decode(parts[2]),
                twice_dt: f.decode(parts[3]),
            }
        },
    )
}
