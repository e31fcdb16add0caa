//! Reading ranges of rows as the open transaction sees them. Each row comes with the part of its
//! key that follows the prefix.

use std::collections::BTreeMap;

use sheaf_disk::{KeyRange, Order};

use super::{Key, Record, Vault};
use crate::Error;

type Rows = Result<Vec<(Vec<u8>, Record)>, Error>;

impl Vault {
    pub(crate) fn scan(&self, prefix: &Key) -> Rows {
        self.scan_from(prefix, &[], usize::MAX)
    }

    pub(crate) fn scan_from(&self, prefix: &Key, start: &[u8], limit: usize) -> Rows {
        self.scan_range(prefix, (start, None), Order::Ascending, limit)
    }

    /// Backwards from `end`, which is left out.
    pub(crate) fn scan_before(&self, prefix: &Key, end: &[u8], limit: usize) -> Rows {
        self.scan_range(prefix, (&[], Some(end)), Order::Descending, limit)
    }

    /// `end` is left out.
    pub(crate) fn scan_between(&self, prefix: &Key, start: &[u8], end: &[u8]) -> Rows {
        self.scan_range(prefix, (start, Some(end)), Order::Ascending, usize::MAX)
    }

    fn scan_range(
        &self,
        prefix: &Key,
        (start, end): (&[u8], Option<&[u8]>),
        order: Order,
        limit: usize,
    ) -> Rows {
        let mut range = KeyRange::prefix(prefix.as_bytes());
        range.start.extend_from_slice(start);
        if let Some(end) = end {
            range.end = Some([prefix.as_bytes(), end].concat());
        }
        let is_inside = |key: &Key| range.end.as_deref().is_none_or(|end| key.as_bytes() < end);
        let staged = self.staged.range(Key::from_bytes(range.start.clone())..);
        let staged = Vec::from_iter(staged.take_while(|(key, _)| is_inside(key)));

        // Each staged row can hide one that is stored.
        let enough = limit.saturating_add(staged.len());
        let mut rows = BTreeMap::new();
        for (key, sealed) in self.backing.rows.scan(&range, order, enough)? {
            let key = Key::from_bytes(key);
            if !self.staged.contains_key(&key) {
                rows.insert(key.clone(), self.unseal(&key, &sealed)?);
            }
        }
        for (key, record) in staged {
            rows.extend(record.clone().map(|record| (key.clone(), record)));
        }
        let rest = |key: Key| key.as_bytes()[prefix.as_bytes().len()..].to_vec();
        let rows = rows.into_iter().map(|(key, record)| (rest(key), record));
        Ok(match order {
            Order::Ascending => rows.take(limit).collect(),
            Order::Descending => rows.rev().take(limit).collect(),
        })
    }
}
