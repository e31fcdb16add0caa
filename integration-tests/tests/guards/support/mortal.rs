//! A store that takes only so many more writes, as if its process were then killed.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use sheaf_sdk::{
    Error, Options,
    testing::{Changes, Order, Row, Store, database},
};
use tempfile::TempDir;

pub(crate) struct Mortal {
    rows: Arc<dyn Store>,
    writes: AtomicUsize,
    _folder: TempDir,
}

impl Mortal {
    /// Also gives the options of a client that has its home there.
    pub(crate) fn new() -> (Arc<Self>, Options) {
        let folder = tempfile::tempdir().unwrap();
        let rows = database(&folder.path().join("home.db")).unwrap();
        let this = Arc::new(Self {
            rows,
            writes: usize::MAX.into(),
            _folder: folder,
        });
        (this.clone(), Options::in_database(this).key_packages(2))
    }

    /// Lets `work` have one write.
    pub(crate) async fn kill_during<T>(&self, work: impl Future<Output = T>) -> T {
        self.writes.store(1, Relaxed);
        let outcome = work.await;
        self.writes.store(usize::MAX, Relaxed);
        outcome
    }
}

impl Store for Mortal {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        self.rows.get(key)
    }

    fn scan(
        &self,
        start: &[u8],
        end: &[u8],
        order: Order,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        self.rows.scan(start, end, order, limit)
    }

    fn write(&self, changes: Changes) -> Result<(), Error> {
        match self
            .writes
            .try_update(Relaxed, Relaxed, |left| left.checked_sub(1))
        {
            Ok(_) => self.rows.write(changes),
            Err(_) => Err(Error::Storage("killed".into())),
        }
    }
}
