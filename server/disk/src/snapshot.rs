//! The store as it was at one moment, while it goes on changing.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Bound;
use std::sync::{Arc, Weak};

use crate::engine::Engine;
use crate::past::Past;
use crate::view::View;
use crate::{Batch, Done, Error, KeyRange, Order, Row, Store};

/// A read-only [`Store`] that holds what its [`Disk`](crate::Disk) held when it was taken.
///
/// It makes no write wait. Instead it keeps in memory the old values of the keys that change, up
/// to 512 MiB, past which its reads fail with [`Error::Outrun`]. It does not keep the folder open.
pub struct Snapshot {
    pub(crate) engine: Weak<Engine>,
    pub(crate) past: Arc<Past>,
}

impl Snapshot {
    fn live<T>(&self, read: impl Fn(&View) -> Result<T, Error>) -> Result<T, Error> {
        self.engine.upgrade().ok_or(Error::Stopped)?.read(read)
    }
}

impl Store for Snapshot {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        let live = self.live(|view| view.get(key))?;
        self.past.read(|old| old.get(key).cloned().unwrap_or(live))
    }

    fn scan(&self, range: &KeyRange, order: Order, limit: usize) -> Result<Vec<Row>, Error> {
        let (mut rows, mut rest) = (Vec::new(), range.clone());
        while rows.len() < limit && !rest.is_empty() {
            let wanted = limit - rows.len();
            let live = self.live(|view| view.scan(&rest, order, wanted))?;
            let last = live.last().filter(|_| live.len() == wanted);
            let covered = take_through(&mut rest, order, last.map(|(key, _)| &key[..]));
            let bounds = (
                Bound::Included(covered.start),
                covered.end.map_or(Bound::Unbounded, Bound::Excluded),
            );
            let mut merged: BTreeMap<_, _> = live.into_iter().collect();
            self.past.read(|old| {
                for (key, value) in old.range(bounds) {
                    match value {
                        Some(value) => merged.insert(key.clone(), value.clone()),
                        None => merged.remove(key),
                    };
                }
            })?;
            rows.extend(order.walk(merged.into_iter()).take(wanted));
        }
        Ok(rows)
    }

    fn submit(&self, _: Batch, done: Done) {
        done(Err(Error::ReadOnly));
    }
}

/// Splits off the part of `rest` that a scan covers up to and with `last`; without one, all of it.
fn take_through(rest: &mut KeyRange, order: Order, last: Option<&[u8]>) -> KeyRange {
    let mut covered = rest.clone();
    match (last, order) {
        (None, _) => rest.end = Some(Vec::new()),
        (Some(last), Order::Ascending) => {
            rest.start = [last, &[0]].concat();
            covered.end = Some(rest.start.clone());
        }
        (Some(last), Order::Descending) => {
            rest.end = Some(last.to_vec());
            covered.start = last.to_vec();
        }
    }
    covered
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").finish_non_exhaustive()
    }
}
