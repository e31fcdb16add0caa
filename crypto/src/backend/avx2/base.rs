//! Multiples of the base point, with one addition for each five bits of the scalar.

use std::arch::x86_64::*;
use std::sync::OnceLock;

use curve25519_dalek::Scalar;

use super::mulx::{Element, Mulx};
use super::vector::{from_words, opaque, to_words};
use crate::backend::edwards::{Addends, Curve, Points};
use crate::backend::field::{Field, Fractions, divide};

/// The multiples of a point from 0 to 16, each as `y_plus_x`, `y_minus_x` and `twice_dt` of the
/// [`Addends`] whose `twice_z` is 1.
type Row = [[__m256i; 3]; 17];

/// The X25519 encoding.
pub(in crate::backend) fn montgomery(f: Mulx, Points { y, z, .. }: &Points<Element>) -> [u8; 32] {
    let mut u = [[0; 32]];
    let inverse = f.invert(&f.difference(z, y));
    f.encode(&f.square_and_multiply(&inverse, 0, &f.sum(z, y)), &mut u);
    u[0]
}

/// The Ed25519 encoding.
pub(in crate::backend) fn edwards(f: Mulx, point: &Points<Element>) -> [u8; 32] {
    let (inverse, mut x, mut y) = (f.invert(&point.z), [[0; 32]], [[0; 32]]);
    f.encode(&f.square_and_multiply(&inverse, 0, &point.x), &mut x);
    f.encode(&f.square_and_multiply(&inverse, 0, &point.y), &mut y);
    y[0][31] |= x[0][0] << 7;
    y[0]
}

/// Multiplies the base point by `scalar`. It reads the whole table, so the scalar may be secret.
pub(super) fn multiple(f: Mulx, scalar: &Scalar) -> Points<Element> {
    static TABLE: OnceLock<Vec<Row>> = OnceLock::new();
    let (table, curve) = (TABLE.get_or_init(|| table(f)), Curve::new(f));
    let bytes = scalar.as_bytes();
    f.vectorized(
        #[inline(always)]
        || {
            // The digits are from −16 to 15. A scalar is below 2^253, so the last leaves no carry.
            let (mut sum, mut carry) = (Curve::<1, Mulx>::identity(), 0i8);
            for (at, row) in table.iter().enumerate() {
                let (byte, shift) = (5 * at / 8, 5 * at % 8);
                let pair = u16::from_le_bytes([bytes[byte], *bytes.get(byte + 1).unwrap_or(&0)]);
                let value = carry.wrapping_add((pair >> shift & 31) as i8);
                carry = value.wrapping_add(16) >> 5;
                curve.add_inline::<true>(&mut sum, &pick(f, row, value.wrapping_sub(carry << 5)));
            }
            sum
        },
    )
}

#[inline(always)]
fn pick(f: Mulx, row: &Row, digit: i8) -> Addends<Element> {
    #[inline]
    #[target_feature(enable = "avx2")]
    fn read(row: &Row, wanted: u8) -> [Element; 3] {
        let (wanted, mut picked) = (from_words([wanted.into(); 4]), [from_words([0; 4]); 3]);
        for (at, entry) in (0..).zip(row) {
            let mask = opaque(_mm256_cmpeq_epi64(from_words([at; 4]), wanted));
            unrolled!(|i in 0 1 2| {
                picked[i] = _mm256_or_si256(picked[i], _mm256_and_si256(entry[i], mask));
            });
        }
        [
            to_words(picked[0]),
            to_words(picked[1]),
            to_words(picked[2]),
        ]
    }

    let sign = digit >> 7;
    // SAFETY: `f` proves the CPU feature.
    let [plus, minus, twice_dt] = unsafe { read(row, (digit ^ sign).wrapping_sub(sign) as u8) };
    let negative = f.mask(sign as u8);
    Addends {
        y_plus_x: f.select(&plus, &minus, negative),
        y_minus_x: f.select(&minus, &plus, negative),
        twice_z: Mulx::ONE,
        twice_dt: f.select(&twice_dt, &f.difference(&[0; 4], &twice_dt), negative),
    }
}

/// Row `r` has the multiples of the base times 32^r: 83 kB in all.
#[inline(never)]
fn table(f: Mulx) -> Vec<Row> {
    let (curve, mut fractions) = (Curve::new(f), Vec::new());
    let mut power = curve.base();
    for _ in 0..51 {
        let (step, mut multiple) = (curve.addends(&power), Curve::<1, Mulx>::identity());
        for _ in 0..17 {
            let it = curve.addends(&multiple);
            let parts = [it.y_plus_x, it.y_minus_x, it.twice_dt];
            fractions.extend(parts.map(|x| Fractions { x, z: it.twice_z }));
            curve.add(&mut multiple, &step);
        }
        curve.double(&mut power, 5);
    }
    let mut encoded = vec![[0; 32]; fractions.len()];
    divide(f, &mut fractions, &mut encoded);
    let entry = |parts: &[[u8; 32]; 3]| parts.map(|it| from_words(f.decode([&it])));
    let rows = encoded.as_chunks::<3>().0.as_chunks::<17>().0.iter();
    rows.map(|row| row.each_ref().map(entry)).collect()
}
