//! Multi-recipient encryption against one encapsulation for each recipient.
//!
//! The two sides of a comparison take turns within one run, so a busy machine slows both.
//! Exits with failure if a ratio misses its target. An argument picks the rows that contain it.

use std::env;
use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::time::Instant;

use libcrux_ml_kem::mlkem768::{self, MlKem768PublicKey};
use rand::RngExt;
use sheaf_crypto::mkem::{self, Mkem};
use sheaf_crypto::suite::{Block, BlockShape, Suite};
use sheaf_crypto::{Backend, Error, Level, Secret, xwing};

const RECIPIENTS: usize = 1000;
const ROUNDS: usize = 41;
const REALM: &str = "bench.example";

fn main() -> Result<ExitCode, Error> {
    Backend::check_env()?;
    if env::var_os("SHEAF_THREADS").is_none() {
        return Ok(again_on_one_thread());
    }
    let seeds: Vec<_> = (0..RECIPIENTS)
        .map(|_| Secret::random(&mut rand::rng()))
        .collect();
    println!(
        "{} back end, SHEAF_THREADS={}, {RECIPIENTS} recipients, medians of {ROUNDS} rounds",
        Backend::current(),
        env::var("SHEAF_THREADS").unwrap_or_default()
    );
    println!(
        "\n{:<58}{:>8}{:>10}{:>8}{:>8}",
        "µs per recipient", "Sheaf", "baseline", "ratio", "target"
    );

    let met = lattice(&seeds)? & hybrid(&seeds)?;
    if own_target([0.0; 2]).is_none() {
        println!("\nNOT CHECKED: the targets are for AVX2 and AVX-512, on one thread");
    }
    Ok(ExitCode::from(u8::from(!met)))
}

fn again_on_one_thread() -> ExitCode {
    let mut command = Command::new(env::current_exe().expect("the benchmark has a path"));
    let status = (command
        .args(env::args_os().skip(1))
        .env("SHEAF_THREADS", "1"))
    .status();
    ExitCode::from(u8::from(!status.expect("the benchmark starts").success()))
}

/// Picks the target for the current back end, from those for AVX2 and AVX-512.
fn own_target([avx2, avx512]: [f64; 2]) -> Option<f64> {
    let one_thread = env::var("SHEAF_THREADS").is_ok_and(|count| count == "1");
    match Backend::current() {
        _ if !one_thread => None,
        Backend::Avx2 => Some(avx2),
        Backend::Avx512 => Some(avx512),
        _ => None,
    }
}

/// Returns whether the targets are met, as do `hybrid` and `compare`.
fn lattice(seeds: &[Secret]) -> Result<bool, Error> {
    let mkem = Mkem::for_realm(Level::L768, REALM);
    let public = |seed| mkem::SecretKey::from_seed(&mkem, seed).public_key().clone();
    let ours: Vec<_> = seeds.iter().map(public).collect();
    let theirs: Vec<_> = (seeds.iter())
        .map(|_| {
            mlkem768::generate_key_pair(rand::rng().random())
                .into_parts()
                .1
        })
        .collect();

    // The baseline does not validate its keys, although FIPS 203 requires that and Sheaf does it.
    let met = compare(
        "mKEM-768 from key bytes / libcrux ML-KEM-768",
        own_target([3.5, 9.0]),
        || {
            let parse = |key: &mkem::PublicKey| mkem::PublicKey::parse(&mkem, key.as_bytes());
            let keys: Vec<_> = ours.iter().map(parse).collect::<Result<_, _>>()?;
            mkem.encapsulate(
                &keys.iter().map(Into::into).collect::<Vec<_>>(),
                &mut rand::rng(),
            )
        },
        || theirs.iter().map(libcrux_encapsulate).collect::<Vec<_>>(),
    )?;

    #[cfg(target_arch = "x86_64")]
    if Backend::current() >= Backend::Avx2 {
        use mlkem768::avx2::unpacked;

        let prepared = mkem::PreparedKey::prepare(&mkem, &Vec::from_iter(&ours))?;
        let recipients: Vec<_> = prepared.iter().map(Into::into).collect();
        let mut expanded: Vec<_> = theirs.iter().map(|_| unpacked::init_public_key()).collect();
        for (key, out) in theirs.iter().zip(&mut expanded) {
            unpacked::unpacked_public_key(key, out);
        }
        let encapsulate = |key| unpacked::encapsulate(key, rand::rng().random());
        let met_too = compare(
            "mKEM-768, prepared keys / libcrux, unpacked keys",
            own_target([5.0, 9.0]),
            || mkem.encapsulate(&recipients, &mut rand::rng()),
            || expanded.iter().map(encapsulate).collect::<Vec<_>>(),
        )?;
        return Ok(met && met_too);
    }
    Ok(met)
}

/// Names libcrux's AVX2 code outright, so that the baseline cannot fall back to a slower one.
fn libcrux_encapsulate(key: &MlKem768PublicKey) -> impl Sized + use<> {
    let coins = rand::rng().random();
    #[cfg(target_arch = "x86_64")]
    if Backend::current() >= Backend::Avx2 {
        return mlkem768::avx2::encapsulate(key, coins);
    }
    mlkem768::portable::encapsulate(key, coins)
}

fn hybrid(seeds: &[Secret]) -> Result<bool, Error> {
    let suite = Suite::new("mm768", REALM)?;
    let scheme = suite.path();
    let our_key = |seed| scheme.public_key(seed);
    let their_key = |seed| xwing::SecretKey::from_seed(seed).public_key().to_bytes();
    let ours: Vec<_> = seeds.iter().map(our_key).collect();
    let theirs: Vec<_> = seeds.iter().map(their_key).collect();

    let blocks = [Block {
        message: &[7; 32],
        keys: ours.iter().map(Vec::as_slice).collect(),
    }];
    let encrypt = || scheme.encrypt(&blocks, b"", &mut rand::rng());
    let encapsulate = |key: &Vec<u8>| {
        xwing::encapsulate(
            &xwing::PublicKey::parse(key).expect("a valid key"),
            &mut rand::rng(),
        )
        .1
    };
    let encapsulate_all = || theirs.iter().map(encapsulate).collect::<Vec<_>>();
    let met = compare(
        "optimized mmPKE-768 from key bytes / X-Wing",
        own_target([5.0, 16.0]),
        encrypt,
        encapsulate_all,
    )?;

    compare(
        "  its public key from a seed / X-Wing",
        None,
        || Ok(seeds.iter().map(our_key).collect::<Vec<_>>()),
        || seeds.iter().map(their_key).collect::<Vec<_>>(),
    )?;

    let (batch, shape) = (
        encrypt()?,
        [BlockShape {
            recipients: RECIPIENTS,
            message_len: 32,
        }],
    );
    let individuals: Vec<_> = (0..RECIPIENTS)
        .map(|i| scheme.extract(&batch, &shape, i))
        .collect::<Result<_, _>>()?;
    let ciphertexts = encapsulate_all();
    let decrypt = |(seed, individual): (_, &Vec<u8>)| scheme.decrypt(seed, individual, b"");
    let decapsulate = |(seed, ciphertext): (_, &Vec<u8>)| {
        xwing::decapsulate(&xwing::SecretKey::from_seed(seed), ciphertext)
    };
    compare(
        "  its decryption from a seed / X-Wing",
        None,
        || {
            seeds
                .iter()
                .zip(&individuals)
                .map(decrypt)
                .collect::<Result<Vec<_>, _>>()
        },
        || {
            seeds
                .iter()
                .zip(&ciphertexts)
                .map(decapsulate)
                .collect::<Vec<_>>()
        },
    )?;
    Ok(met)
}

/// Prints one row, with how many times as fast `ours` is.
fn compare<A, B>(
    name: &str,
    target: Option<f64>,
    ours: impl Fn() -> Result<A, Error>,
    baseline: impl Fn() -> B,
) -> Result<bool, Error> {
    let mut filters = env::args().skip(1).filter(|it| !it.starts_with('-'));
    if filters.any(|filter| !name.contains(&filter)) {
        return Ok(true);
    }
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        let start = Instant::now();
        black_box(ours()?);
        let middle = Instant::now();
        black_box(baseline());
        times[1].push(middle.elapsed());
        times[0].push(middle - start);
    }
    let [ours, baseline] = times.map(|mut times| {
        times.sort();
        times[ROUNDS / 2].as_secs_f64() * 1e6 / RECIPIENTS as f64
    });
    let ratio = baseline / ours;
    let met = target.is_none_or(|target| ratio >= target);
    let verdict = if met { "met" } else { "MISSED" };
    let verdict = target.map_or(String::new(), |target| format!("{target:>7.1}x {verdict}"));
    println!("{name:<58}{ours:>8.2}{baseline:>10.2}{ratio:>7.2}x{verdict}");
    Ok(met)
}
