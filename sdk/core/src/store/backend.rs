//! What a host's database must offer.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::Error;

/// An ordered map of bytes. It is given only encrypted values.
pub trait Store: Send + Sync {
    /// The value under `key`, if there is one.
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error>;

    /// Up to `limit` rows with `start <= key < end`. The caller sees to it that `start <= end`.
    fn scan(&self, start: &[u8], end: &[u8], order: Order, limit: usize)
    -> Result<Vec<Row>, Error>;

    /// Makes the changes durable, all or none. After an error it may be either.
    fn write(&self, changes: Changes) -> Result<(), Error>;

    /// Gives back the room that deleted rows have left. It is called after each erasure.
    fn compact(&self) -> Result<(), Error> {
        Ok(())
    }
}

/// A key and its value.
pub type Row = (Vec<u8>, Vec<u8>);

/// Keys with their new values, in the order in which to apply them. `None` deletes a row.
pub type Changes = Vec<(Vec<u8>, Option<Vec<u8>>)>;

/// The direction of a scan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// The lowest key comes first.
    Ascending,
    /// The highest key comes first.
    Descending,
}

impl Order {
    pub(super) fn take<T>(
        self,
        ascending: impl DoubleEndedIterator<Item = T>,
        limit: usize,
    ) -> Vec<T> {
        match self {
            Self::Ascending => ascending.take(limit).collect(),
            Self::Descending => ascending.rev().take(limit).collect(),
        }
    }
}

/// A store that lasts as long as the value does.
#[derive(Default)]
pub struct MemoryStore(Mutex<BTreeMap<Vec<u8>, Vec<u8>>>);

impl MemoryStore {
    fn rows(&self) -> MutexGuard<'_, BTreeMap<Vec<u8>, Vec<u8>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store for MemoryStore {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.rows().get(key).cloned())
    }

    fn scan(
        &self,
        start: &[u8],
        end: &[u8],
        order: Order,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        let rows = self.rows();
        let found = rows.range(start.to_vec()..end.to_vec());
        Ok(order.take(
            found.map(|(key, value)| (key.clone(), value.clone())),
            limit,
        ))
    }

    fn write(&self, changes: Changes) -> Result<(), Error> {
        let mut rows = self.rows();
        for (key, value) in changes {
            match value {
                Some(value) => rows.insert(key, value),
                None => rows.remove(&key),
            };
        }
        Ok(())
    }
}
