//! A home's database. It has one table of keys and encrypted values.

use std::path::PathBuf;

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};
use sheaf_core::{Changes, Error, Order, Row, Store};

use super::error::failed;

/// With an exclusive lock, SQLite keeps the index of its log in memory and not in a further file, so
/// a home opens on a full disk. Another process gets its turn through the home's own lock.
const SETTINGS: &str = "
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -8192;
";

const NEW_FILE: &str = "
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
";

/// The values lie in the tree of the keys, which takes the least room if they are small.
pub(super) const RECORDS: &str =
    "CREATE TABLE rows (key BLOB PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID";

pub(crate) struct Sqlite {
    connection: Mutex<Connection>,
    path: PathBuf,
    /// The home's lock. It comes last, so that it is let go only once the database is closed.
    _lock: Box<dyn Send + Sync>,
}

impl Sqlite {
    /// Opens the file at `path`, and makes the `table` in a new one.
    pub(super) fn open(
        path: PathBuf,
        table: &str,
        lock: impl Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
            | OpenFlags::SQLITE_OPEN_CREATE
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection =
            Connection::open_with_flags(&path, flags).map_err(|error| failed(&path, error))?;
        let this = Self {
            connection: connection.into(),
            path,
            _lock: Box::new(lock),
        };
        this.run(|it| {
            it.execute_batch(SETTINGS)?;
            if it.prepare("SELECT 1 FROM sqlite_schema")?.exists([])? {
                return Ok(());
            }
            it.execute_batch(NEW_FILE)?;
            it.execute_batch(table)
        })?;
        Ok(this)
    }

    fn run<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        work(&mut self.connection.lock()).map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Error::damaged("its database")
            }
            _ => failed(&self.path, error),
        })
    }
}

/// Has all databases of this process share about this many bytes for their caches, where each would
/// otherwise keep up to 8 MiB for good. The pages that have been unused for longest make room.
#[cfg(not(target_family = "wasm"))]
pub fn share_caches(bytes: u32) -> Result<(), Error> {
    let limit = |it: Connection| it.pragma(None, "soft_heap_limit", bytes, |_| Ok(()));
    let failed = |error| Error::Storage(format!("cannot limit the homes' caches: {error}"));
    Connection::open_in_memory().and_then(limit).map_err(failed)
}

impl Store for Sqlite {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        self.run(|it| {
            it.prepare_cached("SELECT value FROM rows WHERE key = ?")?
                .query_row([key], |row| row.get(0))
                .optional()
        })
    }

    fn scan(
        &self,
        start: &[u8],
        end: &[u8],
        order: Order,
        limit: usize,
    ) -> Result<Vec<Row>, Error> {
        let query = match order {
            Order::Ascending => {
                "SELECT key, value FROM rows WHERE key >= ? AND key < ? ORDER BY key"
            }
            Order::Descending => {
                "SELECT key, value FROM rows WHERE key >= ? AND key < ? ORDER BY key DESC"
            }
        };
        self.run(|it| {
            it.prepare_cached(query)?
                .query_map([start, end], |row| row.try_into())?
                .take(limit)
                .collect()
        })
    }

    fn write(&self, changes: Changes) -> Result<(), Error> {
        self.run(|connection| {
            let transaction = connection.transaction()?;
            let mut put =
                transaction.prepare_cached("INSERT OR REPLACE INTO rows VALUES (?, ?)")?;
            let mut delete = transaction.prepare_cached("DELETE FROM rows WHERE key = ?")?;
            for (key, value) in changes {
                match value {
                    Some(value) => put.execute([key, value])?,
                    None => delete.execute([key])?,
                };
            }
            drop((put, delete));
            transaction.commit()
        })
    }

    /// Shortens the database by its free pages, and empties the log, which has old copies of rows.
    fn compact(&self) -> Result<(), Error> {
        self.run(|it| {
            it.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
            it.pragma(None, "wal_checkpoint", "TRUNCATE", |_| Ok(()))
        })
    }
}
