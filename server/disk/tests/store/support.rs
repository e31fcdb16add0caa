//! What the tests share.

use std::path::Path;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use sheaf_disk::{Batch, Disk, Error, KeyRange, Options, Order, Row, Store};

pub(crate) fn try_open(folder: &Path) -> Result<Disk, Error> {
    Disk::open(folder, Options::default())
}

pub(crate) fn open(folder: &Path) -> Disk {
    try_open(folder).unwrap()
}

pub(crate) fn put(key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Batch {
    let mut batch = Batch::new();
    batch.put(key, value);
    batch
}

pub(crate) fn all_rows(store: &dyn Store) -> Vec<Row> {
    store
        .scan(&KeyRange::default(), Order::Ascending, usize::MAX)
        .unwrap()
}

/// Bytes that differ throughout from one seed to the next.
pub(crate) fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    StdRng::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes
}

/// The rows of generation `number`: values of many pieces and varying length, and a key that moves.
fn generation_rows(number: u64) -> Vec<Row> {
    let length = 9_000 + (number as usize % 7) * 5_000;
    vec![
        (b"a".to_vec(), number.to_be_bytes().to_vec()),
        (b"b".to_vec(), noise(number, length)),
        (format!("c{number}").into_bytes(), noise(!number, length)),
    ]
}

/// Replaces generation `number - 1` with generation `number`.
pub(crate) fn generation(number: u64) -> Batch {
    let mut batch = Batch::new();
    batch.delete(format!("c{}", number - 1));
    for (key, value) in generation_rows(number) {
        batch.put(key, value);
    }
    batch
}

/// The generation that one scan finds, after asserting that it is whole. Zero if there is none.
pub(crate) fn whole_generation(store: &dyn Store, order: Order) -> u64 {
    let mut rows = store.scan(&KeyRange::default(), order, usize::MAX).unwrap();
    if order == Order::Descending {
        rows.reverse();
    }
    let Some((_, number)) = rows.first() else {
        return 0;
    };
    let number = u64::from_be_bytes(number[..].try_into().unwrap());
    assert!(
        rows == generation_rows(number),
        "generation {number} is torn"
    );
    number
}

/// The rows of batch `number` among many: each is the next of one of a thousand logs.
fn scattered_rows(number: u64) -> impl Iterator<Item = Row> {
    (number * 32..(number + 1) * 32).map(|row| {
        let key = [(row * 389 % 1_000).to_be_bytes(), row.to_be_bytes()].concat();
        (key, row.to_le_bytes().repeat(75))
    })
}

pub(crate) fn scattered(number: u64) -> Batch {
    let mut batch = Batch::new();
    scattered_rows(number).for_each(|(key, value)| batch.put(key, value));
    batch
}

/// How many scattered batches a store has, after asserting that it has just the first ones, whole.
pub(crate) fn whole_scattered(store: &dyn Store) -> u64 {
    let rows = all_rows(store);
    let count = rows.len() as u64 / 32;
    let mut expected = Vec::from_iter((0..count).flat_map(scattered_rows));
    expected.sort_unstable();
    assert!(rows == expected, "the first {count} batches are not whole");
    count
}
