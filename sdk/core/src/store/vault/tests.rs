use std::sync::{Arc, Mutex};

use super::{Backing, Vault};
use crate::{
    Changes, Error, MemoryStore, Order, Row, Store,
    store::{Key, Record, Table, number},
};

/// A store that takes only so many more writes.
struct Dying(Arc<MemoryStore>, Mutex<usize>);

impl Store for Dying {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        self.0.get(key)
    }

    fn scan(
        &self,
        start: &[u8],
        end: &[u8],
        order: Order,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        self.0.scan(start, end, order, limit)
    }

    fn write(&self, changes: Changes) -> Result<(), Error> {
        let mut left = self.1.lock().unwrap();
        *left = left.checked_sub(1).ok_or(Error::Closed)?;
        self.0.write(changes)
    }
}

fn open(rows: Arc<dyn Store>) -> Vault {
    Vault::open(Backing::in_one(rows), None, &mut rand::rng()).unwrap()
}

fn message(position: u64) -> Key {
    Table::Messages.key(&[&number(position)])
}

#[test]
fn an_erasure_that_dies_at_any_write_loses_nothing_and_is_finished_by_the_next() {
    let rng = &mut rand::rng();
    for writes in 0.. {
        let store = Arc::new(MemoryStore::default());
        let mut vault = open(store.clone());
        (1..400).for_each(|it| vault.save(message(it), &it));
        vault.commit(rng).unwrap();
        let old = store.get(&message(130).0).unwrap();
        for position in (130..131).chain(384..400) {
            vault.delete(message(position));
            vault.erase_message(position);
        }
        vault.commit(rng).unwrap();

        let finished = open(Arc::new(Dying(store.clone(), writes.into())))
            .erase(rng)
            .is_ok();
        open(store.clone()).erase(rng).unwrap();
        let rows = open(store.clone()).scan(&Table::Messages.key(&[])).unwrap();
        let kept = Vec::from_iter(rows.iter().map(|it| it.1.parse::<u64>().unwrap()));
        assert_eq!(kept, Vec::from_iter((1..384).filter(|it| *it != 130)));
        store.write(vec![(message(130).0, old)]).unwrap();
        assert!(
            open(store).get(&message(130)).is_err(),
            "a copy of the old row opens"
        );
        if finished {
            return assert_eq!(
                writes, 5,
                "two segments, the new slot, the keys, the old slot"
            );
        }
    }
}

#[test]
fn a_scan_sees_the_open_transaction() {
    let (mut vault, table) = (
        open(Arc::new(MemoryStore::default())),
        Table::Events.key(&[]),
    );
    let key = |it: u8| table.clone().join(&[it]);
    for it in [1, 2, 3, 5, 7] {
        vault.put(key(it), Record::plain(vec![it]));
    }
    vault.commit(&mut rand::rng()).unwrap();
    for it in [1, 2, 7] {
        vault.delete(key(it));
    }
    for it in [4, 5] {
        vault.put(key(it), Record::plain(vec![10 * it]));
    }
    let values = |rows: Vec<(_, Record)>| Vec::from_iter(rows.iter().map(|it| it.1.data[0]));
    assert_eq!(values(vault.scan_from(&table, &[], 2).unwrap()), [3, 40]);
    assert_eq!(
        values(vault.scan_before(&table, &[9], 3).unwrap()),
        [50, 40, 3]
    );
}

#[test]
fn a_page_is_full_although_the_transaction_has_deleted_rows_in_it() {
    let mut vault = open(Arc::new(MemoryStore::default()));
    (1..=9).for_each(|it| vault.save(message(it), &it));
    vault.commit(&mut rand::rng()).unwrap();
    [1, 2, 4]
        .into_iter()
        .for_each(|it| vault.delete(message(it)));
    let prefix = Table::Messages.key(&[]);
    let values =
        |rows: Vec<(_, Record)>| Vec::from_iter(rows.iter().map(|it| it.1.parse::<u64>().unwrap()));
    assert_eq!(values(vault.scan_from(&prefix, &[], 2).unwrap()), [3, 5]);
    assert_eq!(
        values(vault.scan_before(&prefix, &[u8::MAX], 2).unwrap()),
        [9, 8]
    );
}
