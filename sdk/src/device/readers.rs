//! The cursors of named readers.

use super::Device;
use crate::{
    Error, ReaderInfo,
    error::check_limit,
    store::{Key, Record, Table},
};

const NAME_BYTES: usize = 255;
const READERS: usize = 100;

impl Device {
    /// Gives a reader's cursor. One that is new starts behind `after`.
    pub(crate) fn open_reader(&mut self, name: String, after: u64) -> Result<u64, Error> {
        let key = self.reader_key(&name)?;
        if let Some(record) = self.vault.get(&key)? {
            return Ok(record.parse::<ReaderInfo>()?.cursor);
        }
        check_limit(self.list_readers()?.len() + 1, READERS, "readers")?;
        let cursor = after.min(self.last_event());
        self.vault
            .put(key, Record::of(&ReaderInfo { name, cursor }));
        Ok(cursor)
    }

    pub(crate) fn advance_reader(&mut self, name: String, cursor: u64) -> Result<(), Error> {
        let key = self.reader_key(&name)?;
        let Some(record) = self.vault.get(&key)? else {
            return Err(Error::Invalid(format!("there is no reader named {name:?}")));
        };
        // Such a cursor would skip events that are still to come.
        if cursor > self.last_event() {
            return Err(Error::Invalid(format!(
                "the cursor {cursor} is past the last event, which has {}",
                self.last_event()
            )));
        }
        if cursor > record.parse::<ReaderInfo>()?.cursor {
            self.vault
                .put(key, Record::of(&ReaderInfo { name, cursor }));
        }
        Ok(())
    }

    pub(crate) fn forget_reader(&mut self, name: &str) -> Result<(), Error> {
        self.vault.delete(self.reader_key(name)?);
        Ok(())
    }

    pub(crate) fn list_readers(&self) -> Result<Vec<ReaderInfo>, Error> {
        let rows = self.vault.scan(&Table::Readers.key(&[]))?;
        let readers = rows.iter().map(|(_, record)| record.parse());
        let mut readers: Vec<ReaderInfo> = readers.collect::<Result<_, _>>()?;
        readers.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(readers)
    }

    fn reader_key(&self, name: &str) -> Result<Key, Error> {
        check_limit(name.len(), NAME_BYTES, "bytes of a reader's name")?;
        if name.is_empty() {
            return Err(Error::Invalid("a reader's name cannot be empty".into()));
        }
        Ok(Table::Readers.key(&[&self.vault.blind(name.as_bytes())]))
    }
}
