//! The store for simulations and tests.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Bound;

use parking_lot::RwLock;

use crate::{Batch, Done, Error, KeyRange, Order, Row, Store};

/// A [`Store`] in memory, with the same size limits as [`Disk`](crate::Disk).
///
/// It calls `done` before `submit` returns, so code that runs on it is deterministic.
#[derive(Default)]
pub struct Memory {
    rows: RwLock<BTreeMap<Vec<u8>, Vec<u8>>>,
}

impl Memory {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// An independent copy: what a restart would find, or what a thief would take.
    pub fn snapshot(&self) -> Self {
        Self {
            rows: RwLock::new(self.rows.read().clone()),
        }
    }

    fn apply(&self, batch: Batch) -> Result<(), Error> {
        batch.checked_size()?;
        let mut rows = self.rows.write();
        if batch
            .expected
            .iter()
            .any(|(key, value)| rows.get(key) != value.as_ref())
        {
            return Err(Error::Conflict);
        }
        for (key, value) in batch.writes {
            match value {
                Some(value) => rows.insert(key, value),
                None => rows.remove(&key),
            };
        }
        Ok(())
    }
}

impl Store for Memory {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.rows.read().get(key).cloned())
    }

    fn scan(&self, range: &KeyRange, order: Order, limit: usize) -> Result<Vec<Row>, Error> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let start = Bound::Included(&range.start);
        let end = range.end.as_ref().map_or(Bound::Unbounded, Bound::Excluded);
        let rows = self.rows.read();
        let found = order
            .walk(rows.range::<Vec<u8>, _>((start, end)))
            .take(limit);
        Ok(found
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect())
    }

    fn submit(&self, batch: Batch, done: Done) {
        done(self.apply(batch));
    }
}

impl fmt::Debug for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Memory")
            .field("rows", &self.rows.read().len())
            .finish()
    }
}
