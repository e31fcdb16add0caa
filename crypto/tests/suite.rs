//! The interface on bytes, with good input and bad.

mod common;

use common::{altered, resized, rng, seed, with_coefficient};
use libcrux_ml_dsa::ml_dsa_65;
use shake::ExtendableOutput;
use sheaf_crypto::suite::{Block, BlockShape, MultiPke, NAMES, Suite};
use sheaf_crypto::{Error, MAX_RECIPIENTS, kdf};

fn for_both_schemes(check: impl Fn(&dyn MultiPke)) {
    for name in NAMES {
        let suite = Suite::new(name, "test.example").unwrap();
        check(suite.path());
        check(suite.welcome());
    }
}

fn shape(recipients: usize, message_len: usize) -> BlockShape {
    BlockShape {
        recipients,
        message_len,
    }
}

#[test]
fn suites_are_found_by_name() {
    for (name, children, lens) in [
        ("mm768", 16, [1216, 32, 64]),
        ("mm1024", 16, [1600, 1984, 3373]),
        ("xwing", 4, [1216, 32, 64]),
    ] {
        let suite = Suite::new(name, "test.example").unwrap();
        assert_eq!((suite.name(), suite.children()), (name, children));
        let (path, signatures) = (suite.path().public_key_len(), suite.signatures());
        assert_eq!(
            [
                path,
                signatures.public_key_len(),
                signatures.signature_len()
            ],
            lens
        );
    }
    let error = Suite::new("mm\u{1b}", "test.example").unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"unknown suite "mm\u{1b}"; known suites: mm768, mm1024, xwing"#
    );
}

#[test]
fn every_recipient_reads_its_own_block() {
    for_both_schemes(|scheme| {
        let keys: Vec<_> = (0..9).map(|i| scheme.public_key(&seed(i))).collect();
        assert_eq!(keys[0].len(), scheme.public_key_len());
        let plan = [(&[1; 32][..], 0..3), (&[], 3..4), (&[3; 5000], 4..9)];
        let blocks = plan.clone().map(|(message, range)| Block {
            message,
            keys: keys[range].iter().map(Vec::as_slice).collect(),
        });
        let shapes = blocks
            .each_ref()
            .map(|block| shape(block.keys.len(), block.message.len()));
        let batch = scheme.encrypt(&blocks, b"aad", &mut rng()).unwrap();
        assert_eq!(scheme.batch_len(&shapes), Ok(batch.len()));

        for (message, range) in plan {
            for i in range {
                let individual = scheme.extract(&batch, &shapes, i).unwrap();
                assert_eq!(
                    scheme
                        .decrypt(&seed(i), &individual, b"aad")
                        .unwrap()
                        .expose(),
                    message
                );
                assert_eq!(
                    scheme.decrypt(&seed(i + 1), &individual, b"aad"),
                    Err(Error::Decryption)
                );
            }
        }
    });
}

/// Long enough to be spread over threads.
#[test]
fn parsed_and_prepared_keys_give_the_batch_that_their_bytes_give() {
    for_both_schemes(|scheme| {
        let encoded = Vec::from_iter((0..7).map(|i| scheme.public_key(&seed(i))));
        let encoded = Vec::from_iter(encoded.iter().map(Vec::as_slice));
        let forms =
            [scheme.parse_keys(&encoded), scheme.prepare_keys(&encoded)].map(Result::unwrap);
        let (message, count) = (&b"message"[..], 601);

        let keys = Vec::from_iter((0..count).map(|i| encoded[i % 7]));
        let batch = scheme
            .encrypt(&[Block { message, keys }], b"", &mut rng())
            .unwrap();
        let keys = Vec::from_iter((0..count).map(|i| &forms[i % 3 % 2][i % 7]));
        assert!(
            scheme
                .encrypt_to(&[Block { message, keys }], b"", &mut rng())
                .unwrap()
                == batch
        );
        for i in [0, 255, 256, 511, 512, 600] {
            let own = scheme
                .extract(&batch, &[shape(count, message.len())], i)
                .unwrap();
            assert_eq!(
                scheme.decrypt(&seed(i % 7), &own, b"").unwrap().expose(),
                message
            );
        }
    });
}

#[test]
fn a_key_that_another_scheme_has_parsed_is_refused() {
    let suite = Suite::new("mm768", "test.example").unwrap();
    let keys = suite
        .path()
        .parse_keys(&[&suite.path().public_key(&seed(0))])
        .unwrap();
    let blocks = [Block {
        message: b"",
        keys: vec![&keys[0]],
    }];
    assert_eq!(
        suite.welcome().encrypt_to(&blocks, b"", &mut rng()),
        Err(Error::WrongScheme)
    );
}

#[test]
fn an_altered_ciphertext_or_context_is_refused() {
    for_both_schemes(|scheme| {
        let key = scheme.public_key(&seed(0));
        let block = Block {
            message: b"hello",
            keys: vec![key.as_slice()],
        };
        let batch = scheme.encrypt(&[block], b"aad", &mut rng()).unwrap();
        let good = scheme.extract(&batch, &[shape(1, 5)], 0).unwrap();
        let open = |bytes: &[u8], aad: &[u8]| scheme.decrypt(&seed(0), bytes, aad).map(drop);
        assert_eq!(open(&good, b"aad"), Ok(()));
        assert_eq!(open(&good, b"other"), Err(Error::Decryption));
        for bad in altered(&good).chain(resized(&good)).step_by(31) {
            assert_eq!(open(&bad, b"aad"), Err(Error::Decryption));
        }
    });
}

#[test]
fn a_signature_holds_for_one_key_and_message() {
    for name in NAMES {
        let suite = Suite::new(name, "test.example").unwrap();
        let scheme = suite.signatures();
        let [signer, other] = [0, 1].map(|i| scheme.signer(&seed(i)));
        let (key, signature) = (signer.public_key(), signer.sign(b"message"));
        assert_eq!(scheme.signer(&seed(0)).public_key(), key);
        assert_eq!(scheme.check_key(key), Ok(()));
        assert_eq!(scheme.verify(key, b"message", &signature), Ok(()));
        for (key, message) in [(key, b"massage"), (other.public_key(), b"message")] {
            let verdict = scheme.verify(key, message, &signature);
            assert_eq!(verdict, Err(Error::Signature));
        }
        for bad in altered(&signature).step_by(53) {
            assert_eq!(scheme.verify(key, b"message", &bad), Err(Error::Signature));
        }
        let is_length = |result| matches!(result, Err(Error::Length { .. }));
        assert!(resized(&signature).all(|bad| is_length(scheme.verify(key, b"message", &bad))));
        assert!(resized(key).all(|bad| is_length(scheme.verify(&bad, b"message", &signature))));
        assert!(resized(key).all(|bad| is_length(scheme.check_key(&bad))));
        let weak = [&[1][..], &[0; 31], &key[32..]].concat();
        assert_eq!(scheme.check_key(&weak), Err(Error::WeakKey));
    }
}

/// Builds signatures from `docs/crypto.md` with the two libraries alone, as an attacker who holds
/// the key of only one half could.
#[test]
fn both_halves_of_a_dual_signature_must_verify() {
    let suite = Suite::new("mm1024", "test.example").unwrap();
    let half = |i, label| *kdf(seed(i).expose(), label, &[]).expose();
    let classical = |i| ed25519_dalek::SigningKey::from_bytes(&half(i, "dual-ed25519"));
    let lattice = |i| ml_dsa_65::generate_key_pair(half(i, "dual-ml-dsa"));
    let key = [
        classical(0).verifying_key().as_bytes(),
        lattice(0).verification_key.as_slice(),
    ]
    .concat();
    let mut digest = [0; 64];
    let input = [&b"\x16sheaf/1/dual-signature"[..], &key, b"message"].concat();
    shake::Shake256::digest_xof(input, &mut digest);
    let sign = |first, second| {
        let inner = ed25519_dalek::Signer::sign(&classical(first), &digest).to_bytes();
        let signed = [digest, inner].concat();
        let outer = ml_dsa_65::sign(&lattice(second).signing_key, &signed, &[], [0; 32]);
        [&inner, outer.unwrap().as_slice()].concat()
    };

    let signer = suite.signatures().signer(&seed(0));
    assert_eq!(signer.public_key(), key);
    assert_eq!(signer.sign(b"message"), sign(0, 0));
    for forged in [sign(0, 1), sign(1, 0)] {
        let verdict = suite.signatures().verify(&key, b"message", &forged);
        assert_eq!(verdict, Err(Error::Signature));
    }
}

#[test]
fn one_seed_gives_other_keys_for_another_use_or_realm() {
    for name in NAMES {
        let [here, there] =
            ["a.example", "b.example"].map(|realm| Suite::new(name, realm).unwrap());
        let key = here.path().public_key(&seed(0));
        let for_welcomes = here.welcome().public_key(&seed(0));
        let point = key.len() - 32;
        assert_ne!(key[..point], for_welcomes[..point]);
        assert_ne!(key[point..], for_welcomes[point..]);
        assert_ne!(key, there.path().public_key(&seed(0)));
    }
}

#[test]
fn bad_keys_are_refused_by_checking_and_by_encryption_alike() {
    for_both_schemes(|scheme| {
        let good = scheme.public_key(&seed(0));
        let verdict = |key: &[u8]| {
            let block = Block {
                message: b"",
                keys: vec![&good[..], key],
            };
            assert_eq!(
                scheme.encrypt(&[block], b"", &mut rng()).map(drop),
                scheme.check_key(key)
            );
            scheme.check_key(key)
        };
        assert_eq!(verdict(&good), Ok(()));
        assert_eq!(
            verdict(&with_coefficient(&good, 767, 3329)),
            Err(Error::UnreducedKey)
        );
        assert_eq!(
            verdict(&[&good[..good.len() - 32], &[0; 32]].concat()),
            Err(Error::WeakKey)
        );
        // Nobody can decrypt for this one, but a key that parses can always be encrypted to.
        assert_eq!(
            verdict(&[&vec![0; good.len() - 64][..], &[0xff; 64]].concat()),
            Ok(())
        );
        for key in resized(&good) {
            assert!(matches!(
                verdict(&key),
                Err(Error::Length { expected, .. }) if expected == good.len()
            ));
        }
    });
}

#[test]
fn impossible_shapes_are_refused_without_overflow() {
    for_both_schemes(|scheme| {
        assert!(
            scheme
                .batch_len(&[shape(MAX_RECIPIENTS - 1, 32), shape(1, 32)])
                .is_ok()
        );
        for (shapes, error) in [
            (vec![], Error::NoRecipients),
            (vec![shape(1, 32), shape(0, 32)], Error::NoRecipients),
            (
                vec![shape(MAX_RECIPIENTS, 32), shape(1, 32)],
                Error::TooManyRecipients,
            ),
            (
                vec![shape(1, 32), shape(usize::MAX, 32)],
                Error::TooManyRecipients,
            ),
            (vec![shape(1, usize::MAX)], Error::BatchTooLarge),
            (vec![shape(MAX_RECIPIENTS, 1 << 30)], Error::BatchTooLarge),
            (vec![shape(1, 1 << 29); 2], Error::BatchTooLarge),
        ] {
            assert_eq!(scheme.batch_len(&shapes), Err(error.clone()));
            assert_eq!(scheme.extract(&[], &shapes, 0), Err(error));
        }

        let key = scheme.public_key(&seed(0));
        let to = |count| {
            [Block {
                message: b"",
                keys: vec![&key[..]; count],
            }]
        };
        assert_eq!(
            scheme.encrypt(&[], b"", &mut rng()),
            Err(Error::NoRecipients)
        );
        assert_eq!(
            scheme.encrypt(&to(0), b"", &mut rng()),
            Err(Error::NoRecipients)
        );
        assert_eq!(
            scheme.encrypt(&to(MAX_RECIPIENTS + 1), b"", &mut rng()),
            Err(Error::TooManyRecipients)
        );
    });
}

#[test]
fn extraction_checks_the_length_and_the_position() {
    for_both_schemes(|scheme| {
        let shapes = [shape(2, 32), shape(1, 0)];
        let batch = vec![0; scheme.batch_len(&shapes).unwrap()];
        for other in resized(&batch) {
            assert!(matches!(
                scheme.extract(&other, &shapes, 0),
                Err(Error::Length { .. })
            ));
        }
        for index in [3, usize::MAX] {
            let error = Error::NoSuchRecipient {
                index,
                recipients: 3,
            };
            assert_eq!(scheme.extract(&batch, &shapes, index), Err(error));
        }
    });
}
