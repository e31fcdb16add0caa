//! The program that `check-constant-time` runs under Valgrind.
//!
//! All seeds, randomness and messages are marked secret. The library declares a few values public.
//! Beyond those, this program marks only finished ciphertexts public, at the moment they would be
//! sent.

use std::convert::Infallible;
use std::hint::black_box;
use std::{env, process};

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use sheaf_crypto::mkem::{self, Mkem};
use sheaf_crypto::ml_kem_plus::{Mac, MlKemPlus};
use sheaf_crypto::mmpke::{Block, Generic, Mmpke, Optimized};
use sheaf_crypto::rand_core::{TryCryptoRng, TryRng};
use sheaf_crypto::suite::Suite;
use sheaf_crypto::valgrind::{is_secret, mark_public, mark_secret};
use sheaf_crypto::{Backend, Error, Level, Secret, aead, hybrid, kdf};
use sheaf_swoosh::Role;

/// More recipients than any back end has lanes, and not a multiple of that number, so that both
/// full and partial groups of lanes run.
const RECIPIENTS: usize = 5;

fn main() -> Result<(), Error> {
    let rng = &mut SecretRng(StdRng::seed_from_u64(1));
    assert!(
        is_secret(Secret::random(rng).expose()),
        "run this through check-constant-time"
    );
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [backend, task] = arguments.as_slice() else {
        usage()
    };
    assert_eq!(
        &Backend::current().to_string(),
        backend,
        "the wrong back end is in use"
    );

    // The leaks use a decapsulated key, which shows that the marking survives the arithmetic.
    let decapsulated_byte =
        |rng| lattice(&Mkem::for_realm(Level::L768, "check"), rng).map(|key| key.expose()[0]);
    match task.as_str() {
        "library" => library(rng)?,
        "ibe" => ibe(rng),
        "planted-branch" => planted_branch(decapsulated_byte(rng)?),
        "planted-index" => planted_index(decapsulated_byte(rng)?),
        _ => usage(),
    }
    Ok(())
}

fn usage() -> ! {
    eprintln!("usage: constant_time BACKEND library|ibe|planted-branch|planted-index");
    process::exit(2)
}

#[inline(never)]
fn planted_branch(secret: u8) {
    if secret & 1 == 1 {
        black_box("odd");
    }
}

#[inline(never)]
fn planted_index(secret: u8) {
    black_box(black_box(&[0u8; 256])[usize::from(secret)]);
}

/// Key generation and extraction are not constant time, so the identity key is not marked. The
/// ciphertext is, and that marks all that decapsulation computes from the two.
fn ibe(rng: &mut SecretRng) {
    let master = sheaf_ibe::MasterSecretKey::generate(&mut StdRng::seed_from_u64(1));
    let key = master.extract(b"check");
    let (_, mut ciphertext) = master.public_key().encapsulate(b"check", rng);
    for _valid_then_forged in 0..2 {
        mark_secret(&mut ciphertext);
        assert!(is_secret(key.decapsulate(&ciphertext).expose()));
        ciphertext[0] ^= 1;
    }
}

fn library(rng: &mut SecretRng) -> Result<(), Error> {
    for level in Level::ALL {
        let mkem = Mkem::for_realm(level, "check");
        lattice(&mkem, rng)?;
        mmpke(&Generic::new(mkem.clone()), rng)?;
        mmpke(&Optimized::new(mkem), rng)?;
        for mac in Mac::ALL {
            ml_kem_plus(MlKemPlus::with_mac(level, mac), rng)?;
        }
    }
    swoosh(rng);

    let (key, message) = (
        kdf(Secret::random(rng).expose(), "check", b""),
        Secret::random(rng),
    );
    let sealed = sent(&aead::seal(&key, b"", message.expose(), rng));
    check_opening(&sealed, |sealed| {
        aead::open(&key, b"", sealed).map(|m| is_secret(m.expose()))
    });

    let signer = Suite::new("mm768", "check")?
        .signatures()
        .signer(&Secret::random(rng));
    assert!(is_secret(&signer.sign(b"message")[..31]));
    Ok(())
}

/// The split API with prepared keys. The mmPKEs use the monolithic one with parsed keys.
fn lattice(mkem: &Mkem, rng: &mut SecretRng) -> Result<Secret, Error> {
    let keys = [(); RECIPIENTS].map(|()| mkem::SecretKey::from_seed(mkem, &Secret::random(rng)));
    let prepared = mkem::PreparedKey::prepare(mkem, &keys.each_ref().map(|key| key.public_key()))?;
    let mut encapsulator = mkem.begin(rng);
    let shares =
        sent(&encapsulator.add_recipients(&prepared.iter().map(Into::into).collect::<Vec<_>>())?);
    let (shared, share) = (
        sent(encapsulator.shared()),
        &shares[..mkem.level().share_len()],
    );

    let open = |share: &[u8]| mkem.decapsulate(&keys[0], &shared, share);
    check_opening(share, |share| {
        open(share).map(|key| is_secret(key.expose()))
    });
    open(share)
}

fn mmpke<S: Mmpke>(scheme: &S, rng: &mut SecretRng) -> Result<(), Error> {
    let keys = [(); RECIPIENTS]
        .map(|()| hybrid::SecretKey::from_seed(scheme.mkem(), &Secret::random(rng)));
    let publics = keys.each_ref().map(hybrid::SecretKey::public_key);
    let message = Secret::random(rng);
    let blocks = [&publics[..], &publics[..1]].map(|keys| Block {
        message: message.expose(),
        recipients: keys.iter().map(Into::into).collect(),
    });
    let batch = sent(&scheme.encrypt(&blocks, b"aad", rng)?);
    let individual = scheme
        .layout()
        .extract(&batch, &blocks.each_ref().map(Block::shape), 0)?;
    check_opening(&individual, |bytes| {
        scheme
            .decrypt(&keys[0], bytes, b"aad")
            .map(|m| is_secret(m.expose()))
    });
    Ok(())
}

/// Rejection is implicit, so a forged ciphertext must give a secret too.
fn ml_kem_plus(kem: MlKemPlus, rng: &mut SecretRng) -> Result<(), Error> {
    for forgery in [0, 1] {
        let key = kem.generate(rng);
        let mut ciphertext = sent(&kem.encapsulate(key.public_key(), rng)?.1);
        ciphertext[0] ^= forgery;
        assert!(is_secret(key.decapsulate(&ciphertext)?.expose()));
    }
    Ok(())
}

/// Both roles run the same code. A key's own bytes serve as the peer's, which spares making one.
fn swoosh(rng: &mut SecretRng) {
    let key = sheaf_swoosh::SecretKey::from_seed("check", Role::Left, &Secret::random(rng));
    let shared =
        sheaf_swoosh::PublicKey::parse_trusted(Role::Right, &sent(key.public_key().as_bytes()))
            .and_then(|peer| key.shared_key(b"a", b"b", &peer));
    assert!(is_secret(shared.expect("the key is valid").expose()));
}

/// Runs both outcomes. `open` tells whether what it got is still marked secret, as it must be.
fn check_opening(ciphertext: &[u8], open: impl Fn(&[u8]) -> Result<bool, Error>) {
    assert_eq!(open(ciphertext), Ok(true));
    for at in [0, ciphertext.len() / 2, ciphertext.len() - 1] {
        let mut forged = ciphertext.to_vec();
        forged[at] ^= 1;
        assert_eq!(open(&forged), Err(Error::Decryption));
    }
}

fn sent(ciphertext: &[u8]) -> Vec<u8> {
    let mut copy = ciphertext.to_vec();
    mark_public(&mut copy);
    copy
}

/// A random generator that marks all its output as secret.
struct SecretRng(StdRng);

impl TryRng for SecretRng {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        sheaf_crypto::rand_core::utils::next_word_via_fill(self)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        sheaf_crypto::rand_core::utils::next_word_via_fill(self)
    }

    fn try_fill_bytes(&mut self, out: &mut [u8]) -> Result<(), Infallible> {
        self.0.fill_bytes(out);
        mark_secret(out);
        Ok(())
    }
}

impl TryCryptoRng for SecretRng {}
