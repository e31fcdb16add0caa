//! Every back end against the rule of validity. A disagreement would fork a group.
//!
//! Each case is built so that its verdict follows from the rule alone. `verify_strict` of
//! `ed25519-dalek`, which earlier releases called on some CPUs, must give that verdict too.

use curve25519_dalek::EdwardsPoint;
use num_bigint::BigUint;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

type Case = ([u8; 32], Vec<u8>, Vec<u8>);

fn signed((key, message, signature): &Case) -> Signed<'_> {
    Signed {
        key,
        message,
        signature,
    }
}

fn random_scalar(rng: &mut StdRng) -> Scalar {
    Scalar::from_bytes_mod_order(rng.random())
}

/// The encoding of `[scalar]B + [torsion]T`, where `T` has order 8.
fn point(scalar: Scalar, torsion: usize) -> [u8; 32] {
    (EdwardsPoint::mul_base(&scalar) + EIGHT_TORSION[torsion])
        .compress()
        .0
}

fn challenge((key, message, signature): &Case) -> Scalar {
    let hash = Sha512::digest([&signature[..32], key, message].concat());
    Scalar::from_bytes_mod_order_wide(&hash.into())
}

/// Signs a random message as if `key` encoded `[secret]B` and `commitment` encoded `[nonce]B`.
fn crafted(
    (secret, key): (Scalar, [u8; 32]),
    (nonce, commitment): (Scalar, [u8; 32]),
    rng: &mut StdRng,
) -> Case {
    let mut case = (key, rng.random::<[u8; 9]>().to_vec(), commitment.to_vec());
    let response = nonce + challenge(&case) * secret;
    case.2.extend(response.to_bytes());
    case
}

/// A random scalar with its multiple of the base, plus a point of small order unless `torsion` is 0.
fn random_point(torsion: usize, rng: &mut StdRng) -> (Scalar, [u8; 32]) {
    let scalar = random_scalar(rng);
    (scalar, point(scalar, torsion))
}

fn honest(rng: &mut StdRng) -> Case {
    crafted(random_point(0, rng), random_point(0, rng), rng)
}

/// `[s]B − [k]A − R`. It is the identity if the cofactorless equation holds, and has small order
/// if the cofactored one does.
fn residue(case: &Case) -> EdwardsPoint {
    let decode = |bytes| {
        CompressedEdwardsY::from_slice(bytes)
            .unwrap()
            .decompress()
            .unwrap()
    };
    let response = Scalar::from_bytes_mod_order(case.2[32..].try_into().unwrap());
    EdwardsPoint::mul_base(&response) - challenge(case) * decode(&case.0) - decode(&case.2[..32])
}

fn satisfies_the_equation(case: &Case) -> bool {
    residue(case) == EdwardsPoint::default()
}

/// Makes cases until one is `wanted`.
fn find(wanted: impl Fn(&Case) -> bool, mut make: impl FnMut() -> Case) -> Case {
    (0..1_000)
        .map(|_| make())
        .find(wanted)
        .expect("about one in eight fits")
}

/// All encodings whose `y` is `p` or more, with either sign.
fn unreduced_encodings() -> impl Iterator<Item = [u8; 32]> {
    (0..19).flat_map(|below| [u128::MAX >> 1, u128::MAX].map(|it| encoding(it, u128::MAX - below)))
}

/// The 8 canonical encodings of points of small order, and the 6 others.
fn small_order_encodings() -> Vec<[u8; 32]> {
    let mut all = Vec::from_iter(unreduced_encodings());
    for mut bytes in EIGHT_TORSION.map(|it| it.compress().0) {
        all.push(bytes);
        bytes[31] ^= 0x80;
        all.push(bytes);
    }
    all.retain(|it| {
        CompressedEdwardsY(*it)
            .decompress()
            .is_some_and(|it| it.is_small_order())
    });
    all.sort_unstable();
    all.dedup();
    assert_eq!(all.len(), 14);
    all
}

fn dalek_accepts((key, message, signature): &Case) -> bool {
    let key = ed25519_dalek::VerifyingKey::from_bytes(key);
    let signature = ed25519_dalek::Signature::from_slice(signature);
    key.and_then(|key| key.verify_strict(message, &signature?))
        .is_ok()
}

/// Gives each case to every back end twice: alone, and among honest ones in a lane that varies.
fn assert_verdict(valid: bool, cases: &[Case], rng: &mut StdRng) {
    let others = [(); 8].map(|()| honest(rng));
    for (index, case) in cases.iter().enumerate() {
        assert_eq!(dalek_accepts(case), valid, "{case:?}");
        assert_eq!(Ed25519.verify(&case.0, &case.1, &case.2).is_ok(), valid);
        let at = index % 9;
        let mut row = Vec::from_iter(others.iter().map(signed));
        row.insert(at, signed(case));
        for &engine in Engine::available() {
            let found = [search(engine, &[signed(case)]), search(engine, &row)];
            let expected = [0, at].map(|at| (!valid).then_some(at));
            assert_eq!(found, expected, "{} {case:?}", engine.backend());
        }
    }
}

#[test]
fn signatures_are_those_of_dalek() {
    let rng = &mut StdRng::seed_from_u64(0);
    for len in 0..300 {
        let (seed, message) = (Secret::random(rng), vec![rng.random(); len]);
        let (ours, theirs) = (
            Ed25519.signer(&seed),
            ed25519_dalek::SigningKey::from_bytes(seed.expose()),
        );
        assert_eq!(ours.public_key(), theirs.verifying_key().as_bytes());
        assert_eq!(
            ours.sign(&message),
            ed25519_dalek::Signer::sign(&theirs, &message).to_bytes()
        );
    }
}

#[test]
fn points_of_mixed_order_are_judged_by_the_cofactorless_equation() {
    let rng = &mut StdRng::seed_from_u64(1);
    let (mut valid, mut invalid) = (Vec::new(), Vec::new());
    for (in_key, in_commitment) in (0..512).map(|at| (at % 8, at / 8 % 8)) {
        let case = crafted(
            random_point(in_key, rng),
            random_point(in_commitment, rng),
            rng,
        );
        // A cofactored verifier would accept every one of these.
        assert!(residue(&case).is_small_order());
        let k = usize::from(challenge(&case).as_bytes()[0]);
        match (k * in_key + in_commitment) % 8 {
            0 => valid.push(case),
            _ => invalid.push(case),
        }
    }
    // Eight of the cases are honest. In the other valid ones, the parts of small order cancel.
    assert!(valid.len() > 40 && invalid.len() > 400);
    assert_verdict(true, &valid, rng);
    assert_verdict(false, &invalid, rng);
}

#[test]
fn a_key_of_small_order_is_refused_in_every_encoding_although_the_equation_holds() {
    let rng = &mut StdRng::seed_from_u64(6);
    let cases = Vec::from_iter(small_order_encodings().into_iter().map(|key| {
        let make = || crafted((Scalar::ZERO, key), random_point(0, rng), rng);
        find(satisfies_the_equation, make)
    }));
    assert_verdict(false, &cases, rng);
    for (key, message, signature) in &cases {
        assert_eq!(Ed25519.check_key(key), Err(Error::WeakKey));
        assert_eq!(Ed25519.verify(key, message, signature), Err(Error::WeakKey));
    }
}

#[test]
fn a_commitment_of_small_order_is_refused_in_every_encoding_although_the_equation_holds() {
    let rng = &mut StdRng::seed_from_u64(7);
    let cases = Vec::from_iter(small_order_encodings().into_iter().map(|commitment| {
        let make = || crafted(random_point(1, rng), (Scalar::ZERO, commitment), rng);
        find(satisfies_the_equation, make)
    }));
    assert_verdict(false, &cases, rng);
}

#[test]
fn a_commitment_with_the_wrong_sign_is_refused() {
    let rng = &mut StdRng::seed_from_u64(8);
    let cases = [(); 9].map(|()| {
        let nonce = random_scalar(rng);
        crafted(random_point(0, rng), (nonce, point(-nonce, 0)), rng)
    });
    assert_verdict(false, &cases, rng);
}

/// Nobody knows the logarithm of such a point of large order, so no signature with it can be made
/// to hold. That every back end decodes it alike is tested with the equations below.
#[test]
fn unreduced_encodings_are_decoded_as_dalek_does() {
    let rng = &mut StdRng::seed_from_u64(9);
    let (mut cases, mut accepted) = (Vec::new(), 0);
    for bytes in unreduced_encodings() {
        let expected = match ed25519_dalek::VerifyingKey::from_bytes(&bytes) {
            Ok(key) if key.is_weak() => Err(Error::WeakKey),
            Ok(_) => Ok(()),
            Err(_) => Err(Error::NotOnCurve),
        };
        assert_eq!(Ed25519.check_key(&bytes), expected);
        accepted += usize::from(expected.is_ok());
        cases.push(crafted((Scalar::ZERO, bytes), random_point(0, rng), rng));
        cases.push(crafted(random_point(0, rng), (Scalar::ZERO, bytes), rng));
    }
    assert_eq!(accepted, 20);
    assert_verdict(false, &cases, rng);
}

#[test]
fn a_response_plus_any_multiple_of_the_order_is_refused() {
    let rng = &mut StdRng::seed_from_u64(2);
    let order = BigUint::from_bytes_le((-Scalar::ONE).as_bytes()) + 1u8;
    // Only the first can stay below 2^253, where a check of the top bits would miss it.
    let cases = Vec::from_iter((1..15u8).map(|times| {
        let mut case = honest(rng);
        let response = BigUint::from_bytes_le(&case.2[32..]) + &order * times;
        case.2[32..].copy_from_slice(&response.to_bytes_le());
        assert!(satisfies_the_equation(&case));
        case
    }));
    assert_verdict(false, &cases, rng);
}

#[test]
fn any_changed_bit_or_length_is_refused() {
    let rng = &mut StdRng::seed_from_u64(3);
    let mut cases = vec![honest(rng); 768 + 4];
    for (bit, (key, _, signature)) in cases[..768].iter_mut().enumerate() {
        *key.iter_mut().chain(signature).nth(bit / 8).unwrap() ^= 1 << (bit % 8);
    }
    cases[768].1.push(0);
    cases[769].2.push(0);
    cases[770].2.truncate(31);
    assert_verdict(false, &cases[..771], rng);
    assert_verdict(true, &cases[771..], rng);
}

#[test]
fn every_back_end_solves_equations_with_extreme_scalars_and_any_key() {
    let rng = &mut StdRng::seed_from_u64(4);
    let digits = |byte| {
        Scalar::from_bytes_mod_order(std::array::from_fn(|at| if at < 31 { byte } else { 15 }))
    };
    let scalars = [
        Scalar::ZERO,
        Scalar::ONE,
        -Scalar::ONE,
        digits(0x77),
        digits(0x88),
        digits(0xff),
    ];
    let mut keys = Vec::from_iter(unreduced_encodings());
    keys.extend(small_order_encodings());
    keys.extend((1..8).map(|torsion| random_point(torsion, rng).1));
    keys.extend((0..10).map(|_| rng.random::<[u8; 32]>()));
    let (mut equations, mut expected) = (Vec::new(), Vec::new());
    for at in 0..36 * keys.len() {
        let (key, challenge, response) = (keys[at / 36], scalars[at % 6], scalars[at / 6 % 6]);
        let decoded = CompressedEdwardsY(key).decompress();
        let point = EdwardsPoint::vartime_double_scalar_mul_basepoint(
            &challenge,
            &-decoded.unwrap_or_default(),
            &response,
        );
        for error in [0, 1 + at % 7] {
            let commitment = (point + EIGHT_TORSION[error]).compress().0;
            equations.push(Equation {
                key,
                commitment,
                challenge,
                response,
            });
            expected.push(decoded.is_some() && error == 0);
        }
    }
    for engine in Engine::available() {
        let solve = |it| dispatch!(*engine, |kernels| kernels.ed25519_each_holds_vartime(it));
        assert!(solve(&equations) == expected, "{}", engine.backend());
        assert!(Vec::from_iter(equations.chunks(1).flat_map(solve)) == expected);
    }
}

#[test]
fn a_commitment_is_unreduced_from_the_modulus_on() {
    assert!(unreduced_encodings().all(|it| is_unreduced(&it)));
    let top = u128::MAX;
    for (high, low) in [
        (top, top - 19),
        (top - 1, top),
        (top ^ 1 << 126, top),
        (top, top - 256),
    ] {
        assert!(!is_unreduced(&encoding(high, low)));
    }
}

/// Here the plain weighted sum would accept every second error of order 2, whatever the weights.
#[test]
#[cfg(target_arch = "x86_64")]
fn a_batch_holds_exactly_if_each_of_its_equations_does() {
    let rng = &mut StdRng::seed_from_u64(10);
    let mixed = |in_key, in_commitment, rng: &mut StdRng| {
        crafted(
            random_point(in_key, rng),
            random_point(in_commitment, rng),
            rng,
        )
    };
    let valid = Vec::from_iter((0..19).map(|at| {
        find(satisfies_the_equation, || {
            mixed(at % 8, rng.random_range(0..8), rng)
        })
    }));

    // Errors of small order: each alone, and each with the one that cancels it.
    let mut faults = Vec::new();
    for order in 1..8 {
        faults.push(vec![mixed(0, order, rng)]);
        faults.push(vec![mixed(0, order, rng), mixed(0, 8 - order, rng)]);
        faults.push(vec![find(
            |it| !satisfies_the_equation(it),
            || mixed(order, 0, rng),
        )]);
    }
    // Errors of large order that cancel, and points that are not on the curve.
    faults.push(Vec::from([Scalar::ONE, -Scalar::ONE].map(|error| {
        let (nonce, commitment) = random_point(0, rng);
        crafted(random_point(0, rng), (nonce + error, commitment), rng)
    })));
    let (point, no_point) = (random_point(0, rng), (Scalar::ZERO, encoding(0, 2)));
    faults.extend([
        vec![crafted(no_point, point, rng)],
        vec![crafted(point, no_point, rng)],
    ]);

    let holds = |engine, cases: &[Case]| {
        all_hold(
            engine,
            &Vec::from_iter(cases.iter().map(|it| equation(&signed(it)).unwrap())),
        )
    };
    for &engine in Engine::available() {
        assert!(holds(engine, &valid), "{}", engine.backend());
        for (at, fault) in faults.iter().enumerate() {
            let (before, after) = valid.split_at(at % 20);
            let cases = [before, fault, after].concat();
            assert!(!holds(engine, &cases), "{} {at}", engine.backend());
        }
    }
}

#[test]
fn a_key_recognises_only_its_latest_signatures_of_their_own_messages_and_each_once() {
    let signer = Ed25519.signer(&Secret::random(&mut StdRng::seed_from_u64(11)));
    let signatures = Vec::from_iter((0..=REMEMBERED).map(|at| signer.sign(&at.to_le_bytes())));
    for (at, signature) in signatures.iter().enumerate() {
        let (message, mut changed) = (at.to_le_bytes(), signature.clone());
        assert!(!signer.recognises(b"other", signature));
        assert!(!signer.recognises(&message, &signature[..at % 64]));
        assert!(!signer.recognises(&message, &[&signature[..], &[0]].concat()));
        changed[at % 64] ^= 1;
        assert!(!signer.recognises(&message, &changed));
        assert_eq!(signer.recognises(&message, signature), at > 0);
        assert!(!signer.recognises(&message, signature));
    }
}

#[test]
fn the_first_of_several_faults_is_found_in_a_long_row() {
    let rng = &mut StdRng::seed_from_u64(5);
    let mut cases = Vec::from_iter((0..401).map(|_| honest(rng)));
    let first = |cases: &[Case]| {
        let row = Vec::from_iter(cases.iter().map(signed));
        let found = Ed25519.first_invalid(&row);
        // Without threads, the row is long enough to be checked as a batch.
        assert!(
            Engine::available()
                .iter()
                .skip(1)
                .all(|it| search(*it, &row) == found)
        );
        found
    };
    assert_eq!((first(&cases), first(&[])), (None, None));
    cases[400].2.pop();
    assert_eq!(first(&cases), Some(400));
    for at in [399, 256, 255, 127, 0] {
        cases[at].1.clear();
        assert_eq!(first(&cases), Some(at));
    }
}
