//! The relay's kind of store as a device's. Version 1's homes are read through it.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
    sync::Arc,
};

use sheaf_core::{Changes, Error, Order, Row, Store};
use sheaf_disk::{Batch, Disk, KeyRange};

use super::error::convert;

pub(crate) struct Sled(pub(crate) Arc<dyn sheaf_disk::Store>);

impl Sled {
    pub(super) fn open(folder: &Path) -> Result<Self, Error> {
        Ok(Self(Arc::new(
            Disk::open(folder, Default::default()).map_err(convert)?,
        )))
    }
}

impl Store for Sled {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        self.0.get(key).map_err(convert)
    }

    fn scan(
        &self,
        start: &[u8],
        end: &[u8],
        order: Order,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        let order = match order {
            Order::Ascending => sheaf_disk::Order::Ascending,
            Order::Descending => sheaf_disk::Order::Descending,
        };
        self.0
            .scan(&KeyRange::new(start, end.to_vec()), order, limit)
            .map_err(convert)
    }

    fn write(&self, changes: Changes) -> Result<(), Error> {
        let mut batch = Batch::new();
        for (key, value) in changes {
            match value {
                Some(value) => batch.put(key, value),
                None => batch.delete(key),
            }
        }
        self.0.write(batch).map_err(convert)
    }
}

/// Deletes a store that has been migrated. The home keeps the key of its messages, so its log is
/// overwritten first.
pub(super) fn destroy(folder: &Path) -> io::Result<()> {
    let log = folder.join("db");
    if log.try_exists()? {
        let mut log = File::options().write(true).open(log)?;
        io::copy(&mut io::repeat(0).take(log.metadata()?.len()), &mut log)?;
        log.sync_data()?;
    }
    fs::remove_dir_all(folder)
}
