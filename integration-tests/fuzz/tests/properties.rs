//! Runs every fuzz target on its seeds, on mutations of them and on random bytes.
//!
//! `SHEAF_FUZZ_SEED` picks other inputs, and `SHEAF_FUZZ_TARGET` one target.

use std::{env, panic, sync::Mutex, thread};

use rand::{Rng, RngExt, SeedableRng, rngs::StdRng};
use sheaf_fuzz::{Target, mutate, targets};

fn input(seeds: &[Vec<u8>], rng: &mut StdRng) -> Vec<u8> {
    let mut input = seeds[rng.random_range(..seeds.len())].clone();
    match rng.random_range(0..10) {
        0 => input.resize(rng.random_range(0..64), 0),
        1 => {}
        2..5 => return (0..rng.random_range(2..6)).fold(input, |input, _| mutate(&input, rng)),
        _ => return mutate(&input, rng),
    }
    rng.fill_bytes(&mut input);
    input
}

fn check(target: &Target, seed: u64) -> Result<(), String> {
    let run = |input: &[u8]| {
        let hex = || String::from_iter(input.iter().map(|byte| format!("{byte:02x}")));
        panic::catch_unwind(|| (target.run)(input)).map_err(|_| format!("panicked on {}", hex()))
    };
    let (seeds, mut rng) = ((target.seeds)(), StdRng::seed_from_u64(seed));
    for (index, seed) in seeds.iter().enumerate() {
        run(seed)?
            .then_some(())
            .ok_or(format!("rejected its seed {index}"))?;
    }
    let mut accepted = 0;
    for _ in 0..target.cases {
        accepted += usize::from(run(&input(&seeds, &mut rng))?);
    }
    println!(
        "{}: accepted its seeds and {accepted} of {} other inputs",
        target.name, target.cases
    );
    (accepted < target.cases)
        .then_some(())
        .ok_or("rejected nothing".into())
}

#[test]
fn every_target_accepts_its_seeds_rejects_other_inputs_and_keeps_its_invariants() {
    let seed = env::var("SHEAF_FUZZ_SEED").map_or(0, |seed| seed.parse().expect("a number"));
    let only = env::var("SHEAF_FUZZ_TARGET").ok();
    let wanted = |target: &&Target| only.as_ref().is_none_or(|name| name == target.name);
    let queue = Vec::from_iter(targets().filter(wanted));
    assert!(!queue.is_empty(), "there is no target {only:?}");

    let (queue, failures) = (Mutex::new(queue), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().pop();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(target) = next() {
                    let failure = check(target, seed)
                        .err()
                        .map(|it| format!("{} {it}", target.name));
                    failures.lock().unwrap().extend(failure);
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
