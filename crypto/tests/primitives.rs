//! Secrets, hashing, AES-GCM and signatures.

mod common;

use aes_gcm::{AeadInOut, Aes256Gcm, KeyInit};
use common::{altered, rng, seed};
use rand::Rng;
use sha3::{Digest, Sha3_256};
use sheaf_crypto::suite::Suite;
use sheaf_crypto::{Error, Secret, SecretBytes, aead, hash, kdf};

#[test]
fn secrets_compare_by_value_and_print_nothing() {
    let secret = seed(0);
    assert_eq!(Secret::from_slice(secret.expose()).unwrap(), secret.clone());
    for other in altered(secret.expose()) {
        assert_ne!(Secret::from_slice(&other).unwrap(), secret);
    }
    assert!(matches!(
        Secret::from_slice(&[0; 31]),
        Err(Error::Length { actual: 31, .. })
    ));

    let bytes = SecretBytes::concat(&[b"ab", b"", b"c"]);
    assert_eq!(bytes, b"abc".to_vec().into());
    assert_ne!(bytes, b"abd".to_vec().into());
    assert_ne!(bytes, b"ab".to_vec().into());
    assert_eq!(
        format!("{secret:?} {bytes:?}"),
        "Secret(..) SecretBytes(..)"
    );
}

#[test]
fn the_hash_is_sha3_after_a_counted_label() {
    assert_eq!(
        hash("x", &[b"ab", b"c"]),
        Sha3_256::digest(b"\x09sheaf/1/xabc").0
    );
}

#[test]
fn the_kdf_equals_libcrux_kmac_across_padding_boundaries() {
    let mut bytes = [0; 8200];
    rng().fill_bytes(&mut bytes);
    let keys = (32..=300).chain([8191, 8192]).map(|len| (len, 1, 5));
    let labels = (0..=300).map(|len| (32, len, 5));
    let contexts = (0..=300).map(|len| (32, 1, len));
    for lengths @ (key_len, label_len, context_len) in keys.chain(labels).chain(contexts) {
        let (key, label, context) = (
            &bytes[..key_len],
            "x".repeat(label_len),
            &bytes[1..][..context_len],
        );
        let mut expected = [0; 32];
        libcrux_kmac::kmac_256(
            &mut expected,
            key,
            context,
            format!("sheaf/1/{label}").as_bytes(),
        );
        assert_eq!(kdf(key, &label, context).expose(), &expected, "{lengths:?}");
    }
}

#[test]
fn sealed_messages_are_plain_aes_gcm_under_fresh_nonces() {
    let (key, mut rng) = (seed(0), rng());
    for len in [0, 1, 15, 16, 17, 1000] {
        let message = vec![7; len];
        let sealed = aead::seal(&key, b"aad", &message, &mut rng);
        assert_eq!(sealed.len(), len + aead::OVERHEAD);
        assert_ne!(
            sealed[..12],
            aead::seal(&key, b"aad", &message, &mut rng)[..12]
        );
        assert_eq!(aead::open(&key, b"aad", &sealed).unwrap().expose(), message);

        let (nonce, rest) = sealed.split_first_chunk::<12>().unwrap();
        let (body, tag) = rest.split_last_chunk::<16>().unwrap();
        let mut body = body.to_vec();
        Aes256Gcm::new(key.expose().into())
            .decrypt_inout_detached(nonce.into(), b"aad", body.as_mut_slice().into(), tag.into())
            .unwrap();
        assert_eq!(body, message);
    }
}

#[test]
fn opening_rejects_every_change() {
    let sealed = aead::seal(&seed(0), b"aad", b"message", &mut rng());
    for open in [aead::open, aead::open_vartime] {
        assert_eq!(
            open(&seed(0), b"aad", &sealed).unwrap().expose(),
            b"message"
        );
        for other in altered(&sealed).chain(common::resized(&sealed)) {
            assert_eq!(open(&seed(0), b"aad", &other), Err(Error::Decryption));
        }
        assert_eq!(open(&seed(0), b"other", &sealed), Err(Error::Decryption));
        assert_eq!(open(&seed(1), b"aad", &sealed), Err(Error::Decryption));
    }
}

#[test]
fn no_nonce_repeats_within_a_run_or_across_runs() {
    let (mut rng, mut seen) = (rng(), std::collections::BTreeSet::new());
    for _ in 0..3 {
        let mut nonces = aead::Nonces::new(&mut rng);
        for _ in 0..300 {
            let sealed = nonces.seal(&seed(0), b"aad", b"message");
            assert!(aead::open(&seed(0), b"aad", &sealed).is_ok());
            assert!(seen.insert(sealed[..12].to_vec()));
        }
    }
}

#[test]
fn signatures_verify_only_as_they_were_made() {
    let suite = Suite::new("mm768", "test.example").unwrap();
    let scheme = suite.signatures();
    let signer = scheme.signer(&seed(0));
    let (key, signature) = (signer.public_key(), signer.sign(b"message"));
    assert_eq!(
        (key.len(), signature.len()),
        (scheme.public_key_len(), scheme.signature_len())
    );
    assert_eq!(scheme.check_key(key), Ok(()));
    assert_eq!(scheme.verify(key, b"message", &signature), Ok(()));

    assert_eq!(
        scheme.verify(key, b"other", &signature),
        Err(Error::Signature)
    );
    for other in altered(&signature).chain(common::resized(&signature)) {
        assert!(scheme.verify(key, b"message", &other).is_err());
    }
    for other in altered(key).chain(common::resized(key)) {
        assert!(scheme.verify(&other, b"message", &signature).is_err());
    }
}

#[test]
fn weak_and_malformed_signature_keys_are_refused() {
    let suite = Suite::new("mm768", "test.example").unwrap();
    let point = |y: u8| [&[y][..], &[0; 31]].concat();
    assert_eq!(
        suite.signatures().check_key(&point(2)),
        Err(Error::NotOnCurve)
    );

    // Under the neutral point as key, this signature satisfies the equation for any message.
    let (neutral, universal) = (point(1), [point(1), point(0)].concat());
    assert_eq!(suite.signatures().check_key(&neutral), Err(Error::WeakKey));
    assert_eq!(
        suite.signatures().verify(&neutral, b"any", &universal),
        Err(Error::WeakKey)
    );
}

#[test]
fn hashes_side_by_side_equal_single_ones() {
    let lengths = [
        &[1216; 19][..],
        &[0, 0, 5],
        &Vec::from_iter((100..140).flat_map(|len| [len; 2])),
    ]
    .concat();
    let items = Vec::from_iter(lengths.iter().zip(0..).map(|(&len, byte)| vec![byte; len]));
    let items = Vec::from_iter(items.iter().map(Vec::as_slice));
    let single = items
        .iter()
        .map(|item| sheaf_crypto::hash("test", &[b"prefix", item]));
    assert_eq!(
        sheaf_crypto::hash_each("test", b"prefix", &items),
        Vec::from_iter(single)
    );
}
