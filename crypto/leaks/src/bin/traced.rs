//! The program that `trace.py` steps through. Its last argument picks the secrets.
//!
//! Encryption to fixed keys and signing call every kernel that may meet a secret.

use std::env;
use std::hint::black_box;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sheaf_crypto::mkem::Mkem;
use sheaf_crypto::mmpke::{Block, Mmpke, Optimized};
use sheaf_crypto::suite::Suite;
use sheaf_crypto::{Backend, Level, Secret, dh, hybrid};

fn main() {
    let [_, task, secret] = &Vec::from_iter(env::args())[..] else {
        panic!("usage: traced library|planted-branch|planted-index 0|1")
    };
    assert_eq!(Backend::current(), Backend::Avx512);
    let secret: u8 = secret.parse().expect("a number");
    let (fixed, rng) = (
        &mut StdRng::seed_from_u64(9),
        &mut StdRng::seed_from_u64(secret.into()),
    );

    let mkem = Mkem::for_realm(Level::L768, "check");
    let keys =
        [(); 2].map(|()| hybrid::SecretKey::from_seed(&mkem, &Secret::random(fixed)).public_key());
    let blocks = [Block {
        message: &rng.random::<[u8; 32]>(),
        recipients: keys.iter().map(Into::into).collect(),
    }];
    // A single point has a ladder of its own.
    let lone = [*dh::SecretKey::from_seed(&Secret::random(fixed)).public_key()];
    let suite = Suite::new("mm768", "check").expect("the suite exists");
    let signer = suite.signatures().signer(&Secret::random(rng));
    let scheme = Optimized::new(mkem);
    traced(black_box(&mut || match task.as_str() {
        "planted-branch" if black_box(secret) == 1 => _ = black_box("odd"),
        "planted-index" => _ = black_box(black_box(&[0u8; 256])[usize::from(secret)]),
        "library" => {
            black_box(
                scheme
                    .encrypt(&blocks, b"aad", rng)
                    .expect("the keys are valid"),
            );
            black_box(dh::encapsulate(&lone, rng).expect("the key is valid"));
            black_box(signer.sign(b"message"));
        }
        _ => {}
    }));
}

#[inline(never)]
fn traced(work: &mut dyn FnMut()) {
    work();
}
