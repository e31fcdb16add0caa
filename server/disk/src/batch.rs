//! Atomic sets of writes, and their limits.

use std::collections::BTreeMap;
use std::fmt;

use crate::Error;

/// Writes that happen together or not at all.
#[derive(Clone, Default)]
pub struct Batch {
    pub(crate) writes: Writes,
    pub(crate) expected: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    pub(crate) uses_reserve: bool,
}

/// The longest key that can be written.
pub const MAX_KEY_BYTES: usize = 512;

/// The longest value that can be written.
pub const MAX_VALUE_BYTES: usize = 64 << 20;

/// The most that one batch may hold, counting keys, values and expectations.
pub const MAX_BATCH_BYTES: usize = 256 << 20;

/// New values by key; `None` deletes.
pub(crate) type Writes = BTreeMap<Vec<u8>, Option<Vec<u8>>>;

impl Batch {
    /// An empty batch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets `key` to `value`. The last write to a key wins.
    pub fn put(&mut self, key: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) {
        self.writes.insert(key.into(), Some(value.into()));
    }

    /// Removes `key`, if it exists. The last write to a key wins.
    pub fn delete(&mut self, key: impl Into<Vec<u8>>) {
        self.writes.insert(key.into(), None);
    }

    /// Makes the batch fail with [`Error::Conflict`], writing nothing, unless `key` holds `value`
    /// (`None`: is absent) when the batch's turn comes, before any of its own writes.
    pub fn expect(&mut self, key: impl Into<Vec<u8>>, value: Option<Vec<u8>>) {
        self.expected.push((key.into(), value));
    }

    /// Lets the batch use the store's [reserve](crate::Options::keep_reserve) on a full disk. This
    /// is for a small batch after which the caller frees room.
    pub fn use_reserve(&mut self) {
        self.uses_reserve = true;
    }

    /// Whether the batch has neither writes nor expectations.
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty() && self.expected.is_empty()
    }

    /// Checks the batch against the limits and returns its size.
    pub(crate) fn checked_size(&self) -> Result<usize, Error> {
        let expected = self.expected.iter().map(|(key, value)| (key, value));
        let mut total = 0;
        for (key, value) in self.writes.iter().chain(expected) {
            total += within("key", key.len(), MAX_KEY_BYTES)?;
            total += within("value", value.as_ref().map_or(0, Vec::len), MAX_VALUE_BYTES)?;
        }
        within("batch", total, MAX_BATCH_BYTES)
    }
}

fn within(what: &'static str, bytes: usize, limit: usize) -> Result<usize, Error> {
    if bytes > limit {
        return Err(Error::TooLarge { what, bytes, limit });
    }
    Ok(bytes)
}

/// Shows counts only, to keep contents out of logs.
impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("writes", &self.writes.len())
            .field("expected", &self.expected.len())
            .finish()
    }
}
