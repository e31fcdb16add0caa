//! `Disk` against `Memory`, on seeded random operations.

use std::sync::mpsc;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sheaf_disk::{Batch, Disk, KeyRange, Memory, Options, Order, Store};

use crate::support::{all_rows, noise};

#[test]
fn disk_agrees_with_memory() {
    for seed in 0..3 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let folder = tempfile::tempdir().unwrap();
        let memory = Memory::new();
        for _ in 0..3 {
            let disk = Disk::open(folder.path(), Options::default().cache_bytes(0)).unwrap();
            for round in 0..25 {
                let batches: Vec<_> = (0..rng.random_range(1..8))
                    .map(|_| batch(rng, &memory))
                    .collect();
                let place = format!("seed {seed}, round {round}");
                assert_eq!(
                    outcomes(&disk, &batches),
                    outcomes(&memory, &batches),
                    "{place}"
                );

                for order in [Order::Ascending, Order::Descending].repeat(5) {
                    let range = KeyRange::new(key(rng), rng.random_bool(0.8).then(|| key(rng)));
                    let limit = rng.random_range(0..60);
                    let read = |store: &dyn Store| {
                        (
                            store.get(&range.start).unwrap(),
                            store.scan(&range, order, limit).unwrap(),
                        )
                    };
                    assert!(read(&disk) == read(&memory), "{place}: {order:?} {range:?}");
                }
            }
            assert!(all_rows(&disk) == all_rows(&memory), "seed {seed}");
        }
    }
}

fn outcomes(store: &dyn Store, batches: &[Batch]) -> Vec<Result<(), String>> {
    let (sender, outcomes) = mpsc::channel();
    for batch in batches {
        let sender = sender.clone();
        store.submit(
            batch.clone(),
            Box::new(move |outcome| sender.send(outcome).unwrap()),
        );
    }
    drop(sender);
    outcomes
        .iter()
        .map(|outcome| outcome.map_err(|error| error.to_string()))
        .collect()
}

/// Few distinct bytes, so that keys collide, nest, and look like the layout's own bytes.
fn key(rng: &mut StdRng) -> Vec<u8> {
    (0..rng.random_range(0..8))
        .map(|_| [0, 1, 0xff, 0xff][rng.random_range(0..4)])
        .collect()
}

fn batch(rng: &mut StdRng, current: &Memory) -> Batch {
    let mut batch = Batch::new();
    for _ in 0..rng.random_range(0..10) {
        let key = key(rng);
        match rng.random_range(0..20) {
            0 => batch.expect(key, None),
            1 | 2 => batch.expect(key.clone(), current.get(&key).unwrap()),
            3..9 => batch.delete(key),
            _ => {
                let length = [0, 1, 30, 4095, 4096, 4097, 8192, 20_000][rng.random_range(0..8)];
                batch.put(key, noise(rng.random_range(0..4), length));
            }
        }
    }
    batch
}
