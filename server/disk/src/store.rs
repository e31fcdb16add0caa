//! The interface that both stores implement.

use std::sync::mpsc;

use crate::{Batch, Error};

/// An ordered map from byte keys to byte values, changed by atomic batches.
///
/// Each read sees the store as it was between two batches, and sees only durable batches.
pub trait Store: Send + Sync + 'static {
    /// The value under `key`, if there is one.
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error>;

    /// Up to `limit` rows with `start <= key < end`, in key order
    /// ([`Order::Descending`]: from the end).
    fn scan(&self, range: &KeyRange, order: Order, limit: usize) -> Result<Vec<Row>, Error>;

    /// Applies `batch` atomically, without blocking on the disk. Batches apply in call order.
    ///
    /// `done` is called once, when the batch is durable or has failed. It runs either before
    /// `submit` returns or on the store's writer thread. It may read and submit, but it should
    /// be brief and must not wait for another batch, as [`Store::write`] does.
    ///
    /// A batch that fails with [`Error::Io`] may turn out to have happened, whole. A failure
    /// does not cancel later batches: one that depends on another uses [`Batch::expect`].
    fn submit(&self, batch: Batch, done: Done);

    /// Submits `batch` and waits for the outcome.
    fn write(&self, batch: Batch) -> Result<(), Error> {
        let (sender, receiver) = mpsc::channel();
        // Sending cannot fail while this call is waiting.
        self.submit(batch, Box::new(move |outcome| drop(sender.send(outcome))));
        receiver.recv().unwrap_or(Err(Error::Stopped))
    }
}

/// A key and its value.
pub type Row = (Vec<u8>, Vec<u8>);

/// Receives the outcome of a submitted batch.
pub type Done = Box<dyn FnOnce(Result<(), Error>) + Send>;

/// The keys with `start <= key < end`. The default is every key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyRange {
    /// The lowest key in the range.
    pub start: Vec<u8>,
    /// The lowest key above the range, or `None` for no upper bound.
    pub end: Option<Vec<u8>>,
}

impl KeyRange {
    /// The keys from `start` up to, but excluding, `end`: none unless `start < end`.
    pub fn new(start: impl Into<Vec<u8>>, end: impl Into<Option<Vec<u8>>>) -> Self {
        Self {
            start: start.into(),
            end: end.into(),
        }
    }

    /// The keys that begin with `prefix`.
    pub fn prefix(prefix: &[u8]) -> Self {
        let end = prefix
            .iter()
            .rposition(|&byte| byte != u8::MAX)
            .map(|last| {
                let mut end = prefix[..=last].to_vec();
                end[last] += 1;
                end
            });
        Self::new(prefix, end)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.end.as_ref().is_some_and(|end| *end <= self.start)
    }
}

/// The direction of a scan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Lowest key first.
    Ascending,
    /// Highest key first.
    Descending,
}

impl Order {
    /// Walks `ascending` in this direction.
    pub(crate) fn walk<T>(
        self,
        mut ascending: impl DoubleEndedIterator<Item = T>,
    ) -> impl Iterator<Item = T> {
        std::iter::from_fn(move || match self {
            Self::Ascending => ascending.next(),
            Self::Descending => ascending.next_back(),
        })
    }

    /// Whether a scan in this direction reaches `first` strictly before `second`.
    pub(crate) fn precedes(self, first: &[u8], second: &[u8]) -> bool {
        match self {
            Self::Ascending => first < second,
            Self::Descending => first > second,
        }
    }
}
