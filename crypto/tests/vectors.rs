//! The model's known answers, on every back end. `SHEAF_VECTORS` names another folder of them.

mod common;

use std::path::PathBuf;
use std::{env, fs};

use common::{OneRead, on_every_backend};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sha3::{Digest, Sha3_256};
use sheaf_crypto::mkem::{self, Mkem};
use sheaf_crypto::mmpke::{Block, Generic, Mmpke, Optimized};
use sheaf_crypto::{Encapsulation, Level, Secret, combiner, hybrid};

#[test]
fn mkem() {
    for case in load::<MkemCase>("mkem.json") {
        let rho = case.rho.0.as_slice().try_into().unwrap();
        for mkem in on_every_backend(&Mkem::from_matrix_seed(level(case.level), rho)) {
            let (mut secrets, mut publics) = (Vec::new(), Vec::new());
            for recipient in &case.answer.recipients {
                let secret = mkem::SecretKey::from_seed(&mkem, &recipient.key.seed());
                let bytes = recipient.key.checked(secret.public_key().as_bytes());
                publics.push(mkem::PublicKey::parse(&mkem, bytes).unwrap());
                secrets.push(secret);
            }
            let prepared = mkem::PreparedKey::prepare(&mkem, &Vec::from_iter(&publics)).unwrap();
            for recipients in both_kinds(&publics, &prepared) {
                let sent = mkem
                    .encapsulate(&recipients, &mut OneRead::of(&case.m.0))
                    .unwrap();
                case.answer.check(&sent, |i, share| {
                    mkem.decapsulate(&secrets[i], sent.shared(), share).unwrap()
                });
            }
        }
    }
}

#[test]
fn combiner() {
    for case in load::<CombinerCase>("combiner.json") {
        for mkem in on_every_backend(&Mkem::for_realm(level(case.level), &case.realm)) {
            let keys = Keys::new(&mkem, case.answer.recipients.iter().map(|r| &r.key));
            for recipients in both_kinds(&keys.publics, &keys.prepared) {
                let mut rng = OneRead::of(&case.seed.0);
                let sent = combiner::encapsulate(&mkem, &recipients, &mut rng).unwrap();
                case.answer.check(&sent, |i, share| {
                    combiner::decapsulate(&mkem, &keys.secrets[i], sent.shared(), share).unwrap()
                });
            }
        }
    }
}

#[test]
fn generic_mmpke() {
    check_mmpke("mmpke-generic.json", Generic::new);
}

#[test]
fn optimized_mmpke() {
    check_mmpke("mmpke-optimized.json", Optimized::new);
}

fn check_mmpke<S: Mmpke>(file: &str, new: fn(Mkem) -> S) {
    for case in load::<MmpkeCase>(file) {
        let expected: Vec<_> = (case.blocks.iter())
            .flat_map(|block| block.recipients.iter().map(|r| (r, &block.message.0)))
            .collect();
        for mkem in on_every_backend(&Mkem::for_realm(level(case.level), &case.realm)) {
            let keys = Keys::new(&mkem, expected.iter().map(|(recipient, _)| &recipient.key));
            let scheme = new(mkem);
            for recipients in both_kinds(&keys.publics, &keys.prepared) {
                let mut recipients = recipients.into_iter();
                let blocks: Vec<_> = (case.blocks.iter())
                    .map(|block| Block {
                        message: &block.message.0,
                        recipients: recipients.by_ref().take(block.recipients.len()).collect(),
                    })
                    .collect();
                let shape: Vec<_> = blocks.iter().map(Block::shape).collect();
                let mut rng = OneRead::of(&case.seed.0);
                let batch = scheme.encrypt(&blocks, &case.aad.0, &mut rng).unwrap();

                for (i, (recipient, message)) in expected.iter().enumerate() {
                    let individual = scheme.layout().extract(&batch, &shape, i).unwrap();
                    assert_eq!(individual.len(), recipient.individual_size);
                    assert_eq!(digest(&individual), recipient.individual_sha3);
                    let opened = scheme.decrypt(&keys.secrets[i], &individual, &case.aad.0);
                    assert_eq!(opened.unwrap().expose(), *message);
                }
            }
        }
    }
}

fn load<T: DeserializeOwned>(file: &str) -> Vec<T> {
    let default = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("vectors");
    let path = env::var_os("SHEAF_VECTORS")
        .map_or_else(default, PathBuf::from)
        .join(file);
    let text = fs::read_to_string(&path)
        .unwrap_or_else(|error| panic!("no vectors at {}: {error}", path.display()));
    let cases: Vec<T> = serde_json::from_str(&text).unwrap();
    assert!(!cases.is_empty(), "no vectors in {}", path.display());
    cases
}

fn level(number: u32) -> Level {
    Level::ALL
        .into_iter()
        .find(|level| level.to_string() == number.to_string())
        .unwrap()
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha3_256::digest(bytes))
}

/// The recipients once as parsed keys and once as prepared keys.
fn both_kinds<'a, A, B, R>(parsed: &'a [A], prepared: &'a [B]) -> [Vec<R>; 2]
where
    R: From<&'a A> + From<&'a B>,
{
    [
        parsed.iter().map(R::from).collect(),
        prepared.iter().map(R::from).collect(),
    ]
}

struct Keys<U> {
    secrets: Vec<hybrid::SecretKey<U>>,
    publics: Vec<hybrid::PublicKey<U>>,
    prepared: Vec<hybrid::PreparedKey<U>>,
}

impl<U: hybrid::Usage> Keys<U> {
    fn new<'a>(mkem: &Mkem, keys: impl Iterator<Item = &'a Key>) -> Self {
        let (mut secrets, mut publics) = (Vec::new(), Vec::new());
        for key in keys {
            let secret = hybrid::SecretKey::from_seed(mkem, &key.seed());
            let bytes = secret.public_key().to_bytes();
            publics.push(hybrid::PublicKey::parse(mkem, key.checked(&bytes)).unwrap());
            secrets.push(secret);
        }
        let prepared = hybrid::PreparedKey::prepare(mkem, &Vec::from_iter(&publics)).unwrap();
        Self {
            secrets,
            publics,
            prepared,
        }
    }
}

#[derive(Deserialize)]
struct Hex(#[serde(with = "hex")] Vec<u8>);

#[derive(Deserialize)]
struct Key {
    seed: Hex,
    public_sha3: String,
}

impl Key {
    fn seed(&self) -> Secret {
        Secret::from_slice(&self.seed.0).unwrap()
    }

    fn checked<'a>(&self, public: &'a [u8]) -> &'a [u8] {
        assert_eq!(digest(public), self.public_sha3);
        public
    }
}

#[derive(Deserialize)]
struct MkemCase {
    level: u32,
    rho: Hex,
    m: Hex,
    #[serde(flatten)]
    answer: KemAnswer,
}

#[derive(Deserialize)]
struct CombinerCase {
    level: u32,
    realm: String,
    seed: Hex,
    #[serde(flatten)]
    answer: KemAnswer,
}

#[derive(Deserialize)]
struct KemAnswer {
    key: Hex,
    shared_sha3: String,
    recipients: Vec<KemRecipient>,
}

impl KemAnswer {
    fn check(&self, sent: &Encapsulation, decapsulate: impl Fn(usize, &[u8]) -> Secret) {
        assert_eq!(sent.key().expose().as_slice(), self.key.0);
        assert_eq!(digest(sent.shared()), self.shared_sha3);
        assert_eq!(sent.shares().len(), self.recipients.len());
        for (i, (share, recipient)) in sent.shares().zip(&self.recipients).enumerate() {
            assert_eq!(digest(share), recipient.share_sha3);
            assert_eq!(&decapsulate(i, share), sent.key());
        }
    }
}

#[derive(Deserialize)]
struct KemRecipient {
    #[serde(flatten)]
    key: Key,
    share_sha3: String,
}

#[derive(Deserialize)]
struct MmpkeCase {
    level: u32,
    realm: String,
    seed: Hex,
    aad: Hex,
    blocks: Vec<BlockCase>,
}

#[derive(Deserialize)]
struct BlockCase {
    message: Hex,
    recipients: Vec<MmpkeRecipient>,
}

#[derive(Deserialize)]
struct MmpkeRecipient {
    #[serde(flatten)]
    key: Key,
    individual_size: usize,
    individual_sha3: String,
}
