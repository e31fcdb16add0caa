//! The ordered key-value store that Sheaf's relay and SDK keep their state in.
//!
//! [`Disk`] is durable and [`Memory`] is for simulations; both implement [`Store`].
//! `docs/storage.md` describes the guarantees, the files and what to do on each [`Error`].
//!
//! ```
//! use sheaf_disk::{Batch, Disk, KeyRange, Options, Order, Store};
//!
//! # let folder = tempfile::tempdir()?;
//! let disk = Disk::open(folder.path(), Options::default())?;
//!
//! let mut batch = Batch::new();
//! batch.expect("user/alice", None);
//! batch.put("user/alice", "hello");
//! disk.write(batch)?;
//!
//! let users = disk.scan(&KeyRange::prefix(b"user/"), Order::Ascending, 10)?;
//! assert_eq!(users, [(b"user/alice".to_vec(), b"hello".to_vec())]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! This crate is internal to Sheaf, and its API may change in any release.

#![doc(hidden)]

mod batch;
mod cleaner;
mod disk;
mod engine;
mod error;
mod folder;
mod layout;
mod log;
mod mark;
mod memory;
mod options;
mod past;
mod reserve;
mod snapshot;
mod store;
mod view;

pub use batch::{Batch, MAX_BATCH_BYTES, MAX_KEY_BYTES, MAX_VALUE_BYTES};
pub use disk::Disk;
pub use error::Error;
pub use folder::{Lock, check_format, create_private_dir, open_private};
pub use memory::Memory;
pub use options::Options;
pub use reserve::Space;
pub use snapshot::Snapshot;
pub use store::{Done, KeyRange, Order, Row, Store};
