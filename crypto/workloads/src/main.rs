//! Runs the operations that the protocol spends its time in, at level 768.
//!
//! It prints the back end, and then a line for each operation with its name, its kind, the number
//! of items in it and its median time in microseconds.

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{env, thread};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sheaf_crypto::mkem::{self, Mkem};
use sheaf_crypto::suite::{Block, BlockShape, Signed, Suite};
use sheaf_crypto::{Backend, Level, Secret};

const REALM: &str = "bench.example";
/// Keys or signatures in a batch. It is too few to start a thread.
const BATCH: usize = 100;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, milliseconds, secret] = &Vec::from_iter(env::args())[..] else {
        return Err("usage: sheaf-workloads MILLISECONDS_FOR_EACH SECRET".into());
    };
    let (meter, secret) = (
        Meter(Duration::from_millis(milliseconds.parse()?)),
        secret.parse()?,
    );
    Backend::check_env()?;
    println!("{}", Backend::current());

    let fixed = &mut StdRng::seed_from_u64(u64::MAX);
    let seeds = Vec::from_iter((0..BATCH).map(|_| Secret::random(fixed)));
    let (suite, rng) = (
        Suite::new("mm768", REALM)?,
        &mut StdRng::seed_from_u64(secret),
    );
    lattice(&meter, &seeds, rng)?;
    hybrid(&meter, &suite, &seeds, rng)?;
    signatures(&meter, &suite, rng)?;

    // These show that a comparison of traces can fail.
    meter.run("branch", Kind::Planted, 1, || {
        if black_box(secret) % 2 == 1 {
            black_box("odd");
        }
        Ok(())
    })?;
    meter.run("index", Kind::Planted, 1, || {
        Ok(black_box(&[0u8; 256])[black_box(secret) as usize % 256])
    })?;
    Ok(())
}

type Outcome<T = ()> = Result<T, sheaf_crypto::Error>;

fn lattice(meter: &Meter, seeds: &[Secret], rng: &mut StdRng) -> Outcome {
    let mkem = Mkem::for_realm(Level::L768, REALM);
    let secrets = Vec::from_iter(seeds.iter().map(|it| mkem::SecretKey::from_seed(&mkem, it)));
    let publics = Vec::from_iter(secrets.iter().map(mkem::SecretKey::public_key));
    meter.run("mKEM from key bytes", Kind::Secret, BATCH, || {
        let parse = |key: &&mkem::PublicKey| mkem::PublicKey::parse(&mkem, key.as_bytes());
        let keys: Vec<_> = publics.iter().map(parse).collect::<Outcome<_>>()?;
        mkem.encapsulate(&Vec::from_iter(keys.iter().map(Into::into)), rng)
    })?;

    let prepared = mkem::PreparedKey::prepare(&mkem, &publics)?;
    let recipients = Vec::from_iter(prepared.iter().map(Into::into));
    meter.run("mKEM, prepared keys", Kind::Secret, BATCH, || {
        mkem.encapsulate(&recipients, rng)
    })?;
    meter.run("mKEM, key pair", Kind::Public, 1, || {
        Ok(mkem::SecretKey::from_seed(&mkem, &seeds[0]))
    })?;

    let mut sender = mkem.begin(rng);
    let share = sender.add_recipients(&recipients[..1])?;
    meter.run("mKEM, decapsulation", Kind::Secret, 1, || {
        mkem.decapsulate(&secrets[0], sender.shared(), &share)
    })
}

fn hybrid(meter: &Meter, suite: &Suite, seeds: &[Secret], rng: &mut StdRng) -> Outcome {
    let scheme = suite.path();
    let keys = Vec::from_iter(seeds.iter().map(|seed| scheme.public_key(seed)));
    let blocks = [Block {
        message: &rng.random::<[u8; 32]>(),
        keys: keys.iter().map(Vec::as_slice).collect(),
    }];
    meter.run("mmPKE from key bytes", Kind::Secret, BATCH, || {
        scheme.encrypt(&blocks, b"", rng)
    })?;
    meter.run("mmPKE, public key", Kind::Public, 1, || {
        Ok(scheme.public_key(&seeds[0]))
    })?;

    let shape = BlockShape {
        recipients: BATCH,
        message_len: 32,
    };
    let individual = scheme.extract(&scheme.encrypt(&blocks, b"", rng)?, &[shape], 0)?;
    meter.run("mmPKE, decryption", Kind::Secret, 1, || {
        scheme.decrypt(&seeds[0], &individual, b"")
    })
}

fn signatures(meter: &Meter, suite: &Suite, rng: &mut StdRng) -> Outcome {
    let (scheme, message) = (suite.signatures(), b"message");
    let signer = scheme.signer(&Secret::random(rng));
    meter.run("Ed25519, signing", Kind::Secret, 1, || {
        Ok(signer.sign(message))
    })?;

    let (key, signature) = (signer.public_key(), &signer.sign(message)[..]);
    meter.run("Ed25519, one verification", Kind::Public, 1, || {
        scheme.verify(key, message, signature)
    })?;
    let signed = [Signed {
        key,
        message,
        signature,
    }; BATCH];
    meter.run("Ed25519, many verifications", Kind::Public, BATCH, || {
        (scheme.first_invalid(&signed)).map_or(Ok(()), |_| Err(sheaf_crypto::Error::Signature))
    })
}

/// What a run with another secret says about an operation.
#[derive(Clone, Copy, Debug)]
enum Kind {
    /// Its secrets differ, and all that may steer it stays the same.
    Secret,
    /// Nothing: its secrets stay the same, or what is public differs too.
    Public,
    /// It leaks on purpose.
    Planted,
}

/// Repeats an operation for this long, and at least twice.
struct Meter(Duration);

impl Meter {
    fn run<T>(
        &self,
        name: &str,
        kind: Kind,
        items: usize,
        mut work: impl FnMut() -> Outcome<T>,
    ) -> Outcome {
        // The first run builds tables, and so is not counted.
        black_box(work()?);
        let mut times = Vec::new();
        let mut spent = Duration::ZERO;
        while times.is_empty() || spent < self.0 {
            // The qemu plugin reports what happens between two yields.
            thread::yield_now();
            let start = Instant::now();
            black_box(work()?);
            let end = Instant::now();
            thread::yield_now();
            times.push(end - start);
            spent += end - start;
        }
        times.sort();
        let median = times[times.len() / 2].as_secs_f64() * 1e6;
        println!("{name}\t{kind:?}\t{items}\t{median}");
        Ok(())
    }
}
