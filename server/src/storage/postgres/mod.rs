//! [`Storage`](super::Storage) on PostgreSQL, which any number of relays can share.

mod address;
pub(super) mod append;
pub(super) mod blobs;
mod database;
mod directory;
pub(crate) mod journal;
mod key_log;
mod log;
mod options;
mod reports;
mod retention;
pub(crate) mod schema;
mod session;
mod tls;

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak, atomic::AtomicU64},
};

pub(crate) use address::Address;
pub(super) use database::Values;
pub(crate) use database::{Connection, Database, Params, id, number};
pub(super) use log::{head, membership};
use parking_lot::Mutex;
use sheaf_proto::GroupId;

use super::Stored;

/// The store in PostgreSQL. It is cheap to clone.
#[derive(Clone)]
pub(crate) struct Postgres {
    pub(crate) database: Database,
    /// A separate pool for turns, so that their holders always find a connection to write on.
    waiting: Database,
    /// The groups whose turn this relay has, each with the transaction that holds the lock.
    turns: Arc<Mutex<BTreeMap<GroupId, Weak<Connection>>>>,
    /// The stored bytes at the latest count, plus what this relay has written since.
    total_bytes: Arc<AtomicU64>,
    /// Held for each batch of a blob's copy, so that copies take only one connection from messages.
    copying: Arc<tokio::sync::Mutex<()>>,
}

impl Postgres {
    /// Takes up to `connections`, and half as many again while relays race for groups.
    pub(crate) fn new(address: &Address, connections: usize) -> Stored<Self> {
        Ok(Self {
            database: Database::new(address, connections)?,
            waiting: Database::new(address, connections.div_ceil(2))?,
            turns: Arc::default(),
            total_bytes: Arc::default(),
            copying: Arc::default(),
        })
    }

    /// Makes every later statement fail.
    pub(crate) fn close(&self) {
        self.database.pool.close();
        self.waiting.pool.close();
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.database.pool.is_closed()
    }

    pub(crate) fn drop_idle_connections(&self) {
        for database in [&self.database, &self.waiting] {
            drop(database.pool.retain(|_, _| false));
        }
    }
}
