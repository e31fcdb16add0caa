//! Where a device keeps its state: a folder with a SQLite database, or memory.

mod error;
mod keyfile;
mod place;
mod sled;
mod sqlite;

pub(crate) use place::Home;
#[cfg(feature = "testing")]
pub(crate) use {sled::Sled, sqlite::Sqlite};
