//! The cursors of named readers of events. `last` is always the cursor of the last event.

use crate::{
    Error, ReaderInfo, check_limit,
    records::history::Reader,
    store::{Key, Table, Vault},
};

const NAME_BYTES: usize = 255;
const READERS: usize = 100;

/// Gives a reader's cursor. One that is new starts behind `after`.
pub(crate) fn open(vault: &mut Vault, name: String, after: u64, last: u64) -> Result<u64, Error> {
    let key = key(vault, &name)?;
    if let Some(Reader { cursor, .. }) = vault.load(&key)? {
        return Ok(cursor);
    }
    check_limit(list(vault)?.len() + 1, READERS, "readers")?;
    let cursor = after.min(last);
    vault.save(key, &Reader { name, cursor });
    Ok(cursor)
}

pub(crate) fn advance(
    vault: &mut Vault,
    name: String,
    cursor: u64,
    last: u64,
) -> Result<(), Error> {
    let key = key(vault, &name)?;
    let Some(known) = vault.load::<Reader>(&key)? else {
        return Err(Error::Invalid(format!("there is no reader named {name:?}")));
    };
    // Such a cursor would skip events that are still to come.
    if cursor > last {
        return Err(Error::Invalid(format!(
            "the cursor {cursor} is past the last event, which has {last}"
        )));
    }
    if cursor > known.cursor {
        vault.save(key, &Reader { name, cursor });
    }
    Ok(())
}

pub(crate) fn forget(vault: &mut Vault, name: &str) -> Result<(), Error> {
    key(vault, name).map(|key| vault.delete(key))
}

pub(crate) fn list(vault: &Vault) -> Result<Vec<ReaderInfo>, Error> {
    let rows = vault.scan(&Table::Readers.key(&[]))?;
    let readers = rows.iter().map(|it| {
        it.1.parse()
            .map(|Reader { name, cursor }| ReaderInfo { name, cursor })
    });
    let mut readers: Vec<_> = readers.collect::<Result<_, _>>()?;
    readers.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(readers)
}

fn key(vault: &Vault, name: &str) -> Result<Key, Error> {
    check_limit(name.len(), NAME_BYTES, "bytes of a reader's name")?;
    if name.is_empty() {
        return Err(Error::Invalid("a reader's name cannot be empty".into()));
    }
    Ok(Table::Readers.key(&[&vault.blind(name.as_bytes())]))
}
