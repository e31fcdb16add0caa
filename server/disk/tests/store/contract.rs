//! What every `Store` promises, run against both.

use std::sync::mpsc;
use std::thread;

use sheaf_disk::{
    Batch, Error, KeyRange, MAX_BATCH_BYTES, MAX_KEY_BYTES, MAX_VALUE_BYTES, Memory, Order, Store,
};

use crate::support::{all_rows, generation, noise, open, put, whole_generation};

macro_rules! on_both_stores {
    ($($check:ident,)*) => {$(
        mod $check {
            #[test]
            fn memory() {
                super::$check(&super::Memory::new());
            }

            #[test]
            fn disk() {
                let folder = tempfile::tempdir().unwrap();
                super::$check(&super::open(folder.path()));
            }
        }
    )*};
}

on_both_stores! {
    values_grow_shrink_and_vanish,
    scans_respect_bounds_order_and_limit,
    descending_scans_cross_runs_of_high_bytes,
    the_last_write_to_a_key_wins,
    expectations_guard_the_whole_batch,
    queued_batches_apply_in_order_and_see_each_other,
    oversized_batches_write_nothing,
    each_race_has_one_winner,
    readers_see_only_whole_batches,
}

fn keys(store: &dyn Store, range: &KeyRange, order: Order, limit: usize) -> Vec<Vec<u8>> {
    store
        .scan(range, order, limit)
        .unwrap()
        .into_iter()
        .map(|(key, _)| key)
        .collect()
}

fn values_grow_shrink_and_vanish(store: &dyn Store) {
    for length in [0, 1, 4095, 4096, 4097, 8192, 3_000_000, 8193, 0, 5000] {
        let value = noise(length as u64, length);
        store.write(put("", value.clone())).unwrap();
        assert!(
            store.get(b"").unwrap() == Some(value.clone()),
            "length {length}"
        );
        assert!(all_rows(store) == [(Vec::new(), value)], "length {length}");
    }
    let mut batch = Batch::new();
    batch.delete("");
    batch.delete("never written");
    store.write(batch).unwrap();
    assert_eq!(store.get(b"").unwrap(), None);
    assert_eq!(all_rows(store), []);
}

fn scans_respect_bounds_order_and_limit(store: &dyn Store) {
    use Order::{Ascending, Descending};
    let sorted: [&[u8]; 8] = [
        b"",
        b"a",
        b"a\0",
        b"a\xff",
        b"a\xff\xff\0",
        b"b",
        b"\xff",
        b"\xff\xff",
    ];
    for key in sorted {
        store.write(put(key, noise(0, 5000))).unwrap();
    }
    let all = KeyRange::prefix(b"");
    assert_eq!(keys(store, &all, Ascending, 99), sorted);
    assert_eq!(keys(store, &all, Ascending, 2), sorted[..2]);
    assert_eq!(keys(store, &all, Descending, 2), [sorted[7], sorted[6]]);
    assert_eq!(
        keys(store, &KeyRange::prefix(b"a"), Ascending, 99),
        sorted[1..5]
    );
    assert_eq!(
        keys(store, &KeyRange::prefix(b"a\xff"), Ascending, 99),
        sorted[3..5]
    );
    assert_eq!(
        keys(store, &KeyRange::prefix(b"\xff"), Ascending, 99),
        sorted[6..]
    );
    assert_eq!(
        keys(store, &KeyRange::new("a", b"b".to_vec()), Descending, 1),
        [sorted[4]]
    );
    assert_eq!(
        keys(store, &KeyRange::new("b", None), Ascending, 99),
        sorted[5..]
    );

    assert!(keys(store, &all, Ascending, 0).is_empty());
    assert!(keys(store, &KeyRange::new("a", b"a".to_vec()), Ascending, 99).is_empty());
    assert!(keys(store, &KeyRange::new("b", b"a".to_vec()), Descending, 99).is_empty());
}

/// Keys such as inverted counters, on which sled's own reverse iterator panics.
fn descending_scans_cross_runs_of_high_bytes(store: &dyn Store) {
    let mut expected = Vec::new();
    for group in 0..12 {
        for number in 0..40 + u64::from(group) {
            let key = [&[group][..], &(u64::MAX - number).to_be_bytes()].concat();
            store.submit(put(key.clone(), ""), Box::new(Result::unwrap));
            expected.push(key);
        }
    }
    store.write(Batch::new()).unwrap();
    expected.sort_by(|a, b| b.cmp(a));
    assert_eq!(
        keys(store, &KeyRange::default(), Order::Descending, usize::MAX),
        expected
    );
}

fn the_last_write_to_a_key_wins(store: &dyn Store) {
    let mut batch = put("deleted", "1");
    batch.delete("deleted");
    batch.delete("kept");
    batch.put("kept", noise(0, 9000));
    batch.put("kept", "2");
    store.write(batch).unwrap();
    assert_eq!(all_rows(store), [(b"kept".to_vec(), b"2".to_vec())]);
}

fn expectations_guard_the_whole_batch(store: &dyn Store) {
    let value = noise(0, 9000);
    let mut other_tail = value.clone();
    other_tail[8999] ^= 1;
    store.write(put("held", value.clone())).unwrap();

    for (key, wrong) in [
        ("held", None),
        ("held", Some(other_tail)),
        ("new", Some(Vec::new())),
    ] {
        let mut batch = put("new", "");
        batch.expect(key, wrong);
        batch.expect("held", Some(value.clone()));
        assert!(matches!(store.write(batch), Err(Error::Conflict)));
        assert_eq!(store.get(b"new").unwrap(), None);
    }
    let mut batch = put("new", "1");
    batch.expect("held", Some(value));
    batch.expect("new", None);
    store.write(batch).unwrap();
    assert_eq!(store.get(b"new").unwrap().unwrap(), b"1");
}

fn queued_batches_apply_in_order_and_see_each_other(store: &dyn Store) {
    let (sender, outcomes) = mpsc::channel();
    // Each step is submitted twice, and only the first of the two can find the previous step.
    for turn in 0..400u32 {
        let step = turn / 2;
        let mut batch = put("step", step.to_be_bytes());
        batch.expect(
            "step",
            step.checked_sub(1).map(|last| last.to_be_bytes().to_vec()),
        );
        let sender = sender.clone();
        store.submit(
            batch,
            Box::new(move |outcome| sender.send((turn, outcome.is_ok())).unwrap()),
        );
    }
    drop(sender);
    let expected: Vec<_> = (0..400).map(|turn| (turn, turn % 2 == 0)).collect();
    assert_eq!(outcomes.iter().collect::<Vec<_>>(), expected);
    assert_eq!(store.get(b"step").unwrap().unwrap(), 199u32.to_be_bytes());
}

fn oversized_batches_write_nothing(store: &dyn Store) {
    let mut many = Batch::new();
    for key in 0..MAX_BATCH_BYTES / MAX_VALUE_BYTES {
        many.put(key.to_string(), vec![0; MAX_VALUE_BYTES]);
    }
    for (mut batch, culprit) in [
        (put(vec![1; MAX_KEY_BYTES + 1], ""), "key"),
        (put("key", vec![0; MAX_VALUE_BYTES + 1]), "value"),
        (many, "batch"),
    ] {
        batch.put("innocent", "");
        assert!(matches!(store.write(batch), Err(Error::TooLarge { what, .. }) if what == culprit));
    }
    assert_eq!(all_rows(store), []);
    assert_eq!(store.get(&[1; MAX_KEY_BYTES + 1]).unwrap(), None);
    store.write(put(vec![1; MAX_KEY_BYTES], "")).unwrap();
}

fn each_race_has_one_winner(store: &dyn Store) {
    let race = |writer: u8| {
        let mut won = Vec::new();
        for prize in 0..50 {
            let mut batch = put([prize], [writer]);
            batch.expect([prize], None);
            match store.write(batch) {
                Ok(()) => won.push((vec![prize], vec![writer])),
                Err(error) => assert!(matches!(error, Error::Conflict), "{error}"),
            }
        }
        won
    };
    let mut wins: Vec<_> = thread::scope(|scope| {
        let writers: Vec<_> = (0..32)
            .map(|writer| scope.spawn(move || race(writer)))
            .collect();
        writers
            .into_iter()
            .flat_map(|writer| writer.join().unwrap())
            .collect()
    });
    wins.sort();
    assert_eq!(wins.len(), 50);
    assert_eq!(wins, all_rows(store));
}

fn readers_see_only_whole_batches(store: &dyn Store) {
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for number in 1..=100 {
                store.write(generation(number)).unwrap();
                assert_eq!(whole_generation(store, Order::Ascending), number);
            }
        });
        let mut latest = 0;
        while !writer.is_finished() {
            for order in [Order::Ascending, Order::Descending] {
                let seen = whole_generation(store, order);
                assert!(seen >= latest);
                latest = seen;
            }
        }
    });
}

#[test]
fn a_snapshot_is_independent() {
    let original = Memory::new();
    original.write(put("key", "old")).unwrap();
    let copy = original.snapshot();
    original.write(put("key", "new")).unwrap();
    copy.write(put("other", "")).unwrap();
    assert_eq!(copy.get(b"key").unwrap().unwrap(), b"old");
    assert_eq!(original.get(b"other").unwrap(), None);
}
