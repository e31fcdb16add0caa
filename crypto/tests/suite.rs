//! The interface on bytes, with good input and bad.

mod common;

use common::{resized, rng, seed, with_coefficient};
use sheaf_crypto::suite::{Block, BlockShape, MultiPke, NAMES, Suite};
use sheaf_crypto::{Error, MAX_RECIPIENTS};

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
    let suite = Suite::new("mm768", "test.example").unwrap();
    assert_eq!((suite.name(), suite.children()), ("mm768", 16));
    let error = Suite::new("mm\u{1b}", "test.example").unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"unknown suite "mm\u{1b}"; known suites: mm768"#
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

#[test]
fn one_seed_gives_other_keys_for_another_use_or_realm() {
    let [here, there] = ["a.example", "b.example"].map(|realm| Suite::new("mm768", realm).unwrap());
    let key = here.path().public_key(&seed(0));
    let for_welcomes = here.welcome().public_key(&seed(0));
    assert_ne!(key[..1184], for_welcomes[..1184]);
    assert_ne!(key[1184..], for_welcomes[1184..]);
    assert_ne!(key, there.path().public_key(&seed(0)));
}

#[test]
fn bad_keys_are_refused_by_checking_and_by_encryption_alike() {
    for_both_schemes(|scheme| {
        let good = scheme.public_key(&seed(0));
        let verdict = |key: &[u8]| {
            let block = Block {
                message: b"",
                keys: vec![&good, key],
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
            verdict(&[&good[..1184], &[0; 32]].concat()),
            Err(Error::WeakKey)
        );
        // Nobody can decrypt for this one, but a key that parses can always be encrypted to.
        assert_eq!(verdict(&[&[0; 1152][..], &[0xff; 64]].concat()), Ok(()));
        for key in resized(&good) {
            assert!(matches!(
                verdict(&key),
                Err(Error::Length { expected: 1216, .. })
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
                keys: vec![&key; count],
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
