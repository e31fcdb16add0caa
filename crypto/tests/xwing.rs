//! X-Wing against another implementation, and against the draft.

mod common;

use std::collections::HashMap;
use std::io::Write;
use std::{env, fs, io};

use common::{OneRead, resized, rng, seed, with_coefficient};
use rand::RngExt;
use sheaf_crypto::xwing::{self, PublicKey, SecretKey};
use sheaf_crypto::{Error, Secret};
use x_wing::{Decapsulate, Decapsulator, KeyExport};

/// The public key, the ciphertext and the shared key.
fn transcript(seed: &Secret, coins: &[u8]) -> [Vec<u8>; 3] {
    let secret = SecretKey::from_seed(seed);
    let public = secret.public_key().to_bytes();
    let (key, ciphertext) =
        xwing::encapsulate(&PublicKey::parse(&public).unwrap(), &mut OneRead::of(coins));
    assert_eq!(
        (public.len(), ciphertext.len()),
        (xwing::PUBLIC_KEY_LEN, xwing::CIPHERTEXT_LEN)
    );
    assert_eq!(xwing::decapsulate(&secret, &ciphertext).unwrap(), key);
    [public, ciphertext, key.expose().to_vec()]
}

#[test]
fn equals_the_x_wing_crate() {
    let mut rng = rng();
    for seed in (0..50).map(seed) {
        let coins: [u8; 64] = rng.random();
        let theirs = x_wing::DecapsulationKey::from(*seed.expose());
        let public = theirs.encapsulation_key();
        let (mut ciphertext, key) = public.encapsulate_deterministic(&coins.into());
        assert_eq!(
            transcript(&seed, &coins),
            [
                public.to_bytes().to_vec(),
                ciphertext.to_vec(),
                key.to_vec()
            ]
        );

        ciphertext[rng.random_range(0..xwing::CIPHERTEXT_LEN)] ^= 1;
        let unrelated = xwing::decapsulate(&SecretKey::from_seed(&seed), &ciphertext).unwrap();
        assert_eq!(unrelated.expose(), &theirs.decapsulate(&ciphertext).0);
        assert_ne!(unrelated.expose(), &key.0);
    }
}

#[test]
fn equals_the_vectors_of_the_draft() {
    let Some(path) = env::var_os("SHEAF_XWING_VECTORS") else {
        // The test harness would capture and hide `eprintln!`.
        let notice =
            "SKIPPED: the X-Wing draft's vectors; set SHEAF_XWING_VECTORS to their JSON file";
        return writeln!(io::stderr(), "{notice}").unwrap();
    };
    let text = fs::read_to_string(path).expect("SHEAF_XWING_VECTORS names a readable file");
    let cases: Vec<HashMap<String, String>> = serde_json::from_str(&text).unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let field = |name: &str| hex::decode(&case[name]).unwrap();
        let seed = Secret::from_slice(&field("seed")).unwrap();
        assert_eq!(
            transcript(&seed, &field("eseed")),
            ["pk", "ct", "ss"].map(field)
        );
    }
}

#[test]
fn bad_keys_and_lengths_are_refused() {
    let secret = SecretKey::from_seed(&seed(0));
    let public = secret.public_key().to_bytes();
    assert_eq!(
        PublicKey::parse(&with_coefficient(&public, 5, 3329)),
        Err(Error::UnreducedKey)
    );
    assert_eq!(
        PublicKey::parse(&[&public[..1184], &[0; 32]].concat()),
        Err(Error::WeakKey)
    );
    for other in resized(&public) {
        assert!(matches!(
            PublicKey::parse(&other),
            Err(Error::Length { .. })
        ));
    }
    for other in resized(&[0; xwing::CIPHERTEXT_LEN]) {
        assert_eq!(xwing::decapsulate(&secret, &other), Err(Error::Decryption));
    }
}
