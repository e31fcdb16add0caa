//! The arithmetic against `num-bigint`, and the scheme against the paper's Figure 3.

use std::sync::LazyLock;

use num_bigint::BigUint;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sheaf_crypto::{Secret, hash};

use crate::field::{Element, ProductSum};
use crate::ring::{self, DEGREE, Poly};
use crate::{Error, PUBLIC_KEY_LEN, PublicKey, RANK, Role, SecretKey, sample};

const REALM: &str = "test.example";

static Q: LazyLock<BigUint> = LazyLock::new(|| power_of_two(214) - 255u32);
static KEYS: LazyLock<[SecretKey; 2]> =
    LazyLock::new(|| [key(REALM, Role::Left, 1), key(REALM, Role::Right, 2)]);

fn key(realm: &str, role: Role, seed: u8) -> SecretKey {
    SecretKey::from_seed(realm, role, &Secret::from_slice(&[seed; 32]).unwrap())
}

fn power_of_two(exponent: u32) -> BigUint {
    BigUint::from(1u32) << exponent
}

fn big(element: Element) -> BigUint {
    BigUint::from_bytes_le(&element.encode())
}

fn bytes(value: &BigUint) -> [u8; 27] {
    let digits = value.to_bytes_le();
    std::array::from_fn(|i| digits.get(i).copied().unwrap_or(0))
}

fn element(value: &BigUint) -> Element {
    Element::decode(&bytes(value))
}

/// Values around each limb's edge, the modulus and the rounding bounds, and random ones.
fn values() -> Vec<BigUint> {
    let mut rng = StdRng::seed_from_u64(1);
    let edges = [0, 54, 108, 162, 213].map(power_of_two);
    let quarters = (1..4u32).map(|count| &*Q * count / 4u32);
    let near = |centre: BigUint| {
        [0u32, 1, 254, 255, 256, 257, 258, 511].map(|step| (&centre + &*Q + step - 256u32) % &*Q)
    };
    let random = (0..60).map(|_| BigUint::from_bytes_le(&rng.random::<[u8; 32]>()) % &*Q);
    (edges.into_iter().chain(quarters).flat_map(near))
        .chain(random)
        .collect()
}

#[test]
fn field_operations_equal_those_of_big_integers() {
    let (values, q) = (values(), &*Q);
    for a in &values {
        let x = element(a);
        assert_eq!(&big(x), a);
        let middle = a * 4u32 >= *q && a * 4u32 <= q * 3u32;
        assert_eq!(x.round(), u8::from(middle), "{a}");
        for b in &values {
            let y = element(b);
            // As limbs, which shows that the results are fully reduced too.
            assert_eq!(x + y, element(&((a + b) % q)));
            assert_eq!(x - y, element(&((a + q - b) % q)));
            assert_eq!(x * y, element(&(a * b % q)));
        }
    }
    assert_eq!(big(Element::small(-1)), q - 1u32);
    for excess in [0, 1, 254] {
        let unreduced = element(&(q + excess as u32));
        assert_eq!(unreduced, Element::small(excess));
    }
}

#[test]
fn a_full_sum_of_products_does_not_overflow() {
    for value in values() {
        let mut sum = ProductSum::default();
        for _ in 0..ProductSum::CAPACITY {
            sum.add(element(&value), element(&value));
        }
        let expected = &value * &value * ProductSum::CAPACITY % &*Q;
        assert_eq!(big(sum.reduce()), expected);
    }
}

#[test]
fn products_by_the_ntt_equal_schoolbook_products() {
    let polys = || [0, 1, 2, 3].map(|i| sample::matrix_entry(&[0; 32], i, 0));
    let plain = polys().map(|poly| poly.coefficients().map(big));
    let mut sums = vec![BigUint::ZERO; 2 * DEGREE];
    for (left, right) in plain[..2].iter().zip(&plain[2..]) {
        for (i, a) in left.iter().enumerate() {
            for (j, b) in right.iter().enumerate() {
                sums[i + j] += a * b;
            }
        }
    }
    let transformed = polys().map(Poly::ntt);
    let product = ring::dot(&transformed[..2], &transformed[2..]).inverse_ntt();
    for (i, &coefficient) in product.coefficients().iter().enumerate() {
        let expected = (&sums[i] + &*Q - &sums[i + DEGREE] % &*Q) % &*Q;
        assert_eq!(big(coefficient), expected);
    }
}

/// Keys would agree just as well without noise, or with a secret of zeros.
#[test]
fn secrets_and_errors_are_independent_and_binomial() {
    let matrix_seed = hash("swoosh-matrix", &[REALM.as_bytes()]);
    let key = &KEYS[1];
    let (mut polys, mut counts) = (Vec::new(), [0usize; 3]);
    for (i, encoded) in key.public.bytes.as_chunks().0.iter().enumerate() {
        let entry = |j| sample::matrix_entry(&matrix_seed, i, j);
        let product = ring::dot(&(0..RANK).map(entry).collect::<Vec<_>>(), &key.vector);
        let public = Poly::decode(encoded);
        let error = Poly::from_fn(|at| public.coefficients()[at] - product.coefficients()[at]);
        let secret = Poly::from_fn(|at| key.vector[i].coefficients()[at]);
        for poly in [error, secret] {
            let values = poly.inverse_ntt().coefficients().map(|coefficient| {
                let position = (-1..=1).position(|it| Element::small(it) == coefficient);
                position.expect("noise is ternary")
            });
            values.iter().for_each(|&value| counts[value] += 1);
            assert!(!polys.contains(&values));
            polys.push(values);
        }
    }
    // Five standard deviations.
    for (count, expected) in counts.into_iter().zip([4096, 8192, 4096]) {
        assert!(count.abs_diff(expected) < 320, "{counts:?}");
    }
}

#[test]
fn a_key_is_shared_only_by_its_two_parties_under_their_identities() {
    let [left, right] = &*KEYS;
    let with_left = |key: &SecretKey, own: &[u8], peer: &[u8]| {
        key.shared_key(own, peer, left.public_key()).unwrap()
    };
    let shared = left.shared_key(b"a", b"bc", right.public_key()).unwrap();
    assert_eq!(with_left(right, b"bc", b"a"), shared);
    assert_eq!(with_left(&key(REALM, Role::Right, 2), b"bc", b"a"), shared);

    let thief = SecretKey {
        public: right.public.clone(),
        ..key(REALM, Role::Right, 3)
    };
    for other in [
        with_left(right, b"a", b"bc"),
        with_left(right, b"c", b"ab"),
        with_left(&thief, b"bc", b"a"),
        with_left(&key("other.example", Role::Right, 2), b"bc", b"a"),
    ] {
        let pairs = other.expose().iter().zip(shared.expose());
        let distance: u32 = pairs.map(|(a, b)| (a ^ b).count_ones()).sum();
        assert!(distance.abs_diff(128) < 40, "{distance} bits differ");
    }
}

#[test]
fn parties_need_different_roles_and_identities() {
    let [left, right] = &*KEYS;
    let same_role = left.shared_key(b"a", b"b", left.public_key());
    assert_eq!(same_role, Err(Error::SameRole));
    let same_identity = left.shared_key(b"a", b"a", right.public_key());
    assert_eq!(same_identity, Err(Error::SameIdentity));

    assert_eq!(Role::by_identity(b"a", b"b"), Ok(Role::Left));
    assert_eq!(Role::by_identity(b"b", b"a"), Ok(Role::Left.opposite()));
    assert_eq!(Role::by_identity(b"a", b"a"), Err(Error::SameIdentity));
}

#[test]
fn a_public_half_has_one_encoding() {
    let key = KEYS[0].public_key();
    let parse = |bytes: &[u8]| PublicKey::parse_trusted(Role::Left, bytes);
    assert_eq!(key.as_bytes().len(), 221_184);
    assert_eq!(parse(key.as_bytes()).as_ref(), Ok(key));
    for len in [0, PUBLIC_KEY_LEN - 1, PUBLIC_KEY_LEN + 27] {
        assert_eq!(parse(&vec![0; len]), Err(Error::Length(len)));
    }
    let ending_in = |value: BigUint| parse(&[&key.as_bytes()[27..], &bytes(&value)].concat());
    assert!(ending_in(&*Q - 1u32).is_ok());
    for value in [Q.clone(), power_of_two(214), power_of_two(215)] {
        assert_eq!(ending_in(value), Err(Error::UnreducedKey));
    }
}
