//! The equation of a single Ed25519 signature, with short scalars and in plain words.

use std::sync::OnceLock;

use super::mulx::{Element, Mulx};
use crate::backend::edwards::{Addends, Curve, Points};
use crate::backend::field::Field;
use crate::backend::kernels::Equation;
use crate::backend::short::Short;

type Table<const LEN: usize> = [Addends<Element>; LEN];

pub(super) fn holds_vartime(f: Mulx, equation: &Equation) -> bool {
    static BASE: OnceLock<Vec<Table<64>>> = OnceLock::new();
    let curve = Curve::new(f);
    let base = BASE.get_or_init(|| {
        let mut upper = curve.base();
        curve.double(&mut upper, 128);
        Vec::from([curve.base(), upper].map(|it| odd_multiples(&curve, it)))
    });

    let short = Short::of_vartime(equation);
    let table = |encoded| {
        let (point, [on_curve]) = curve.decode_vartime([encoded]);
        on_curve.then(|| odd_multiples::<8>(&curve, point))
    };
    let (Some(key), Some(commitment)) = (table(&short.key.0), table(&short.commitment.0)) else {
        return false;
    };
    let (lower, upper) = short.base.as_bytes().split_at(16);
    let terms = [
        (&key[..], sparse_digits(&short.key.1, 5)),
        (&commitment[..], sparse_digits(&short.commitment.1, 5)),
        (&base[0][..], sparse_digits(lower, 8)),
        (&base[1][..], sparse_digits(upper, 8)),
    ];

    let (mut sum, mut place) = (Curve::<1, Mulx>::identity(), None);
    let used = |at: &usize| terms.iter().any(|(_, digits)| digits[*at] != 0);
    for at in (0..256).rev().filter(used) {
        curve.double(&mut sum, place.replace(at).unwrap_or(at) - at);
        for (table, digits) in terms.iter().filter(|(_, digits)| digits[at] != 0) {
            let mut addend = table[usize::from(digits[at].unsigned_abs() / 2)];
            if digits[at] < 0 {
                std::mem::swap(&mut addend.y_plus_x, &mut addend.y_minus_x);
                addend.twice_dt = f.difference(&[0; 4], &addend.twice_dt);
            }
            curve.add(&mut sum, &addend);
        }
    }
    // The commitment's scalar is odd, so the loop has come down to the last place.
    curve.all_identity_vartime(&sum)
}

fn odd_multiples<const LEN: usize>(
    curve: &Curve<1, Mulx>,
    mut point: Points<Element>,
) -> Table<LEN> {
    let (mut table, mut twice) = ([curve.addends(&point); LEN], point);
    curve.double(&mut twice, 1);
    let twice = curve.addends(&twice);
    for entry in &mut table[1..] {
        curve.add(&mut point, &twice);
        *entry = curve.addends(&point);
    }
    table
}

/// The non-adjacent form of a number below 2^253: binary places whose digits are zero, or odd and
/// of `width` bits with the sign.
fn sparse_digits(number: &[u8], width: usize) -> [i8; 256] {
    let (mut digits, mut padded) = ([0; 256], [0; 40]);
    padded[..number.len()].copy_from_slice(number);
    let (mut at, mut carry) = (0usize, 0u64);
    while at < 256 {
        let word = u64::from_le_bytes(std::array::from_fn(|byte| padded[at / 8 + byte]));
        let bits = (word >> (at % 8) & 0xffff_ffff_ffff) + carry;
        // While the carry ripples through ones, it stays.
        let zeros = bits.trailing_zeros().min(32) as usize;
        at += zeros;
        if zeros < 32 {
            let window = bits >> zeros & ((1 << width) - 1);
            carry = window >> (width - 1);
            digits[at] = (window as i16 - ((carry as i16) << width)) as i8;
            at += width;
        }
    }
    digits
}
