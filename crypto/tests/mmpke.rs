//! Both mmPKEs at every level.

mod common;

use aes_gcm::{AeadInOut, Aes256Gcm, KeyInit};
use common::{OneRead, altered, every_mkem, mkem, resized, rng, seed};
use shake::Shake256;
use shake::digest::{ExtendableOutput, Update};
use sheaf_crypto::hybrid::{self, SecretKey};
use sheaf_crypto::mmpke::{Block, Generic, Layout, Mmpke, Optimized};
use sheaf_crypto::suite::BlockShape;
use sheaf_crypto::{Error, Level, hash};

const MESSAGE: [u8; 32] = [7; 32];

fn check_rejection<S: Mmpke>(scheme: S) {
    let keys = [0, 1].map(|i| SecretKey::from_seed(scheme.mkem(), &seed(i)));
    let publics = keys.each_ref().map(SecretKey::public_key);
    let blocks = [Block {
        message: &MESSAGE,
        recipients: publics.iter().map(Into::into).collect(),
    }];
    let batch = scheme.encrypt(&blocks, b"aad", &mut rng()).unwrap();
    let individual = scheme
        .layout()
        .extract(&batch, &[blocks[0].shape()], 1)
        .unwrap();

    assert_eq!(
        scheme
            .decrypt(&keys[1], &individual, b"aad")
            .unwrap()
            .expose(),
        MESSAGE
    );
    assert_eq!(
        scheme.decrypt(&keys[1], &individual, b"other"),
        Err(Error::Decryption)
    );
    assert_eq!(
        scheme.decrypt(&keys[0], &individual, b"aad"),
        Err(Error::Decryption)
    );
    for other in altered(&individual).chain(resized(&individual)) {
        assert_eq!(
            scheme.decrypt(&keys[1], &other, b"aad"),
            Err(Error::Decryption)
        );
    }
}

#[test]
fn generic_rejects_a_change_to_any_byte() {
    every_mkem().map(Generic::new).for_each(check_rejection);
}

#[test]
fn optimized_rejects_a_change_to_any_byte() {
    every_mkem().map(Optimized::new).for_each(check_rejection);
}

#[test]
fn sizes_follow_the_documented_formulas() {
    let shape = [3, 1, 16].map(|recipients| BlockShape {
        recipients,
        message_len: 32,
    });
    let (blocks, recipients) = (3, 20);
    for (level, key_len, per_block, per_recipient, individual_len) in [
        (Level::L512, 832, 1280, 305, 1621),
        (Level::L768, 1216, 1920, 305, 2261),
        (Level::L1024, 1600, 2816, 369, 3221),
    ] {
        let len = 32 + per_block * blocks + per_recipient * recipients;
        assert_eq!(hybrid::public_key_len(level), key_len);
        assert_eq!(Layout::Optimized(level).batch_len(&shape), Ok(len));
        assert_eq!(
            Layout::Generic(level).batch_len(&shape),
            Ok(len + 80 * blocks - 32)
        );
        let individual = Layout::Optimized(level)
            .extract(&vec![0; len], &shape, 19)
            .unwrap();
        assert_eq!(individual.len(), individual_len);
    }
}

#[test]
fn equal_blocks_share_no_randomness_and_a_repeated_key_no_sealing_key() {
    let scheme = Optimized::new(mkem(Level::L768));
    let public = SecretKey::from_seed(scheme.mkem(), &seed(0)).public_key();
    let blocks = [(); 2].map(|()| Block {
        message: &MESSAGE,
        recipients: vec![(&public).into(); 2],
    });
    let batch = scheme.encrypt(&blocks, b"", &mut rng()).unwrap();
    let shape = blocks.each_ref().map(Block::shape);
    let [first, twin, second] =
        [0, 1, 2].map(|i| scheme.layout().extract(&batch, &shape, i).unwrap());

    let (shared, sealed) = (36..36 + 1920, first.len() - 48..);
    assert_eq!(first[shared.clone()], twin[shared.clone()]);
    assert_ne!(first[shared.clone()], second[shared]);
    assert_ne!(first[sealed.clone()], twin[sealed]);
}

/// With a zero ephemeral key the product is zero, so a sender can make the tag come out right.
#[test]
fn an_ephemeral_key_of_small_order_is_rejected_despite_a_valid_tag() {
    let scheme = Optimized::new(mkem(Level::L768));
    let key = SecretKey::from_seed(scheme.mkem(), &seed(0));
    let public = key.public_key();
    let blocks = [Block {
        message: &MESSAGE,
        recipients: vec![(&public).into()],
    }];
    let batch = scheme
        .encrypt(&blocks, b"", &mut OneRead::of(&[1; 32]))
        .unwrap();
    let honest = scheme
        .layout()
        .extract(&batch, &[blocks[0].shape()], 0)
        .unwrap();

    let (mut coins, mut block_key) = ([0; 64], [0; 32]);
    Shake256::default()
        .chain(b"\x17sheaf/1/optimized-coins")
        .chain([1; 32])
        .finalize_xof_into(&mut coins);
    Shake256::digest_xof(&coins[32..], &mut block_key);
    let point = *public.to_bytes().last_chunk().unwrap();
    let rebuilt = |ephemeral: [u8; 32]| {
        let product = x25519_dalek::x25519(*coins.first_chunk().unwrap(), point);
        let product = if ephemeral == [0; 32] {
            [0; 32]
        } else {
            product
        };
        let curve_key = hash("optimized-dh", &[&product, &ephemeral, &point, &[0; 4]]);
        let cipher = Aes256Gcm::new(&hash("optimized-key", &[&curve_key, &block_key]).into());
        let mut body = MESSAGE;
        let tag = cipher.encrypt_inout_detached(&[0; 12].into(), b"", body.as_mut_slice().into());
        [
            &[0; 4],
            &ephemeral[..],
            &honest[36..honest.len() - 48],
            &body,
            &tag.unwrap(),
        ]
        .concat()
    };

    assert_eq!(rebuilt(*batch.first_chunk().unwrap()), honest);
    assert_eq!(
        scheme.decrypt(&key, &rebuilt([0; 32]), b""),
        Err(Error::Decryption)
    );
}
