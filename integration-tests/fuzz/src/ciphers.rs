//! Public keys and ciphertexts.

use std::sync::LazyLock;

use prost::Message;
use rand::{SeedableRng, rngs::StdRng};
use sheaf_crypto::{
    Level, Secret,
    mkem::{self, Mkem},
    suite::{Block, BlockShape, MultiPke},
    xwing,
};

use crate::table::{REALM, secret};

crate::declare! {
    public_key, 2_400, schemes().map(|scheme| scheme.public_key(&secret(0)));
    lattice_key, 6_000, LEVELS.iter().map(lattice_sample);
    signing_key, 6_000, [REALM.suite().signatures().signer(&secret(0)).public_key().to_vec()];
    mmpke_decrypt, 2_400, SHARES.clone();
    mmpke_extract, 12_000, schemes().map(extraction);
    xwing_key, 3_000, [XWING.public_key().to_bytes()];
    xwing_decapsulate, 3_000, [ENCAPSULATED.1.clone()];
}

const MESSAGE: &[u8] = &[7; 32];
const AAD: &[u8] = b"context";

static LEVELS: LazyLock<[Mkem; 3]> =
    LazyLock::new(|| Level::ALL.map(|level| Mkem::for_realm(level, REALM.name())));
static SHARES: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    let shape = BlockShape {
        recipients: 2,
        message_len: MESSAGE.len(),
    };
    schemes().map(|scheme| scheme.extract(&batch(scheme), &[shape; 2], 0).unwrap())
});
static XWING: LazyLock<xwing::SecretKey> =
    LazyLock::new(|| xwing::SecretKey::from_seed(&secret(0)));
static ENCAPSULATED: LazyLock<(Secret, Vec<u8>)> =
    LazyLock::new(|| xwing::encapsulate(XWING.public_key(), &mut rng()));

/// The arguments of an extraction.
#[derive(Message)]
struct Extraction {
    #[prost(bytes = "vec", tag = "1")]
    batch: Vec<u8>,
    #[prost(uint64, repeated, packed = "false", tag = "2")]
    recipients: Vec<u64>,
    #[prost(uint64, repeated, packed = "false", tag = "3")]
    lengths: Vec<u64>,
    #[prost(uint64, tag = "4")]
    recipient: u64,
}

/// A key passes the check exactly if it can be encrypted to.
fn public_key(input: &[u8]) -> bool {
    let check = |scheme: &dyn MultiPke| {
        let block = Block {
            message: MESSAGE,
            keys: vec![input],
        };
        let usable = scheme.encrypt(&[block], AAD, &mut rng()).is_ok();
        assert_eq!(scheme.check_key(input).is_ok(), usable);
        usable
    };
    schemes().map(check).contains(&true)
}

fn lattice_key(input: &[u8]) -> bool {
    let mut keys = LEVELS
        .iter()
        .flat_map(|mkem| mkem::PublicKey::parse(mkem, input));
    keys.next()
        .map(|key| assert_eq!(key.as_bytes(), input))
        .is_some()
}

/// No key that passes the check lets a signature of zeros through.
fn signing_key(input: &[u8]) -> bool {
    let signatures = REALM.suite().signatures();
    assert!(
        signatures
            .verify(input, MESSAGE, &vec![0; signatures.signature_len()])
            .is_err()
    );
    signatures.check_key(input).is_ok()
}

/// Nothing opens but the very ciphertext that was made.
fn mmpke_decrypt(input: &[u8]) -> bool {
    let open = |(scheme, share): (&dyn MultiPke, &Vec<u8>)| {
        let opened = scheme.decrypt(&secret(0), input, AAD).ok();
        assert_eq!(
            opened.as_ref().map(|it| it.expose()),
            (share == input).then_some(MESSAGE)
        );
        opened.is_some()
    };
    schemes()
        .into_iter()
        .zip(&*SHARES)
        .map(open)
        .filter(|opened| *opened)
        .count()
        > 0
}

/// Extraction succeeds exactly for a recipient of a batch that has the length of its shape.
fn mmpke_extract(input: &[u8]) -> bool {
    let Ok(Extraction {
        batch,
        recipients,
        lengths,
        recipient,
    }) = Extraction::decode(input)
    else {
        return false;
    };
    let block = |(&recipients, length): (&u64, u64)| BlockShape {
        recipients: recipients as usize,
        message_len: length as usize,
    };
    let shape = Vec::from_iter(recipients.iter().zip(lengths).map(block));
    let total: u128 = shape.iter().map(|block| block.recipients as u128).sum();
    let extract = |scheme: &dyn MultiPke| {
        let fits = scheme.batch_len(&shape) == Ok(batch.len()) && u128::from(recipient) < total;
        assert_eq!(
            scheme.extract(&batch, &shape, recipient as usize).is_ok(),
            fits
        );
        fits
    };
    schemes().map(extract).contains(&true)
}

fn xwing_key(input: &[u8]) -> bool {
    let check = |key: xwing::PublicKey| {
        assert_eq!(key.to_bytes(), input);
        assert_eq!(
            xwing::encapsulate(&key, &mut rng()).1.len(),
            xwing::CIPHERTEXT_LEN
        );
    };
    xwing::PublicKey::parse(input).map(check).is_ok()
}

/// X-Wing rejects implicitly: any other ciphertext gives another key.
fn xwing_decapsulate(input: &[u8]) -> bool {
    let (key, ciphertext) = &*ENCAPSULATED;
    let check = |got: Secret| assert_eq!(got == *key, input == ciphertext);
    xwing::decapsulate(&XWING, input).map(check).is_ok()
}

fn schemes() -> [&'static dyn MultiPke; 2] {
    [REALM.suite().path(), REALM.suite().welcome()]
}

fn rng() -> StdRng {
    StdRng::seed_from_u64(0)
}

fn lattice_sample(mkem: &Mkem) -> Vec<u8> {
    mkem::SecretKey::from_seed(mkem, &secret(0))
        .public_key()
        .as_bytes()
        .to_vec()
}

/// Two blocks of two recipients.
fn batch(scheme: &dyn MultiPke) -> Vec<u8> {
    let keys = [0, 1, 2, 3].map(|number| scheme.public_key(&secret(number)));
    let block = |keys| Block {
        message: MESSAGE,
        keys,
    };
    let blocks = [
        block(vec![&keys[0][..], &keys[1]]),
        block(vec![&keys[2][..], &keys[3]]),
    ];
    scheme.encrypt(&blocks, AAD, &mut rng()).unwrap()
}

fn extraction(scheme: &dyn MultiPke) -> Vec<u8> {
    let (recipients, lengths) = (vec![2; 2], vec![MESSAGE.len() as u64; 2]);
    Extraction {
        batch: batch(scheme),
        recipients,
        lengths,
        recipient: 3,
    }
    .encode_to_vec()
}
