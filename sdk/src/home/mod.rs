//! Where a device keeps its state: a folder with a SQLite database, a browser's storage, or memory.

mod error;
#[cfg(not(target_family = "wasm"))]
mod folder;
#[cfg(not(target_family = "wasm"))]
mod keyfile;
mod keyring;
#[cfg(target_family = "wasm")]
pub(crate) mod origin;
mod place;
#[cfg(not(target_family = "wasm"))]
mod sled;
mod slot;
mod sqlite;
mod unlock;

pub(crate) use place::Home;
#[cfg(not(target_family = "wasm"))]
pub use sqlite::share_caches;
pub(crate) use unlock::Unlock;
#[cfg(feature = "testing")]
pub(crate) use {folder::open_database, sled::Sled};
