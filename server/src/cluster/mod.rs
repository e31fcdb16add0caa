//! One relay among many on the same PostgreSQL. The database decides everything; this only tells
//! streams when to look at it, and carries what is never stored.

mod heartbeat;
mod nats;
pub(crate) mod node;
mod notification;
mod pipes;

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
};

use notification::Notification;
use parking_lot::Mutex;
use sheaf_proto::GroupId;
use tokio::sync::{Notify, mpsc};

use crate::{
    storage::{
        StorageError,
        postgres::{Database, Postgres},
    },
    support::tasks::Tasks,
};

pub(crate) struct Cluster {
    storage: Postgres,
    database: Database,
    tasks: Tasks,
    /// This relay's id in `relays`.
    number: AtomicI64,
    /// Why the heartbeat fails, while it does.
    lost: Mutex<Option<StorageError>>,
    heard: Mutex<Heard>,
    outbox: mpsc::Sender<Notification>,
    /// Wakes this relay's side of a pipe, by the pipe's number.
    pipes: Mutex<BTreeMap<i64, Arc<Notify>>>,
}

impl Cluster {
    fn number(&self) -> i64 {
        self.number.load(Ordering::Relaxed)
    }

    fn tell(&self, notification: Notification) {
        // There is no NATS, or it is away or behind.
        let _ = self.outbox.try_send(notification);
    }
}

/// The last seq that was announced for each log in the last two heartbeats. It needs no second
/// wake-up.
#[derive(Default)]
struct Heard([BTreeMap<GroupId, u64>; 2]);

impl Heard {
    fn note(&mut self, group: GroupId, seq: u64) {
        let highest = self.0[0].entry(group).or_default();
        *highest = seq.max(*highest);
    }

    fn has(&self, group: GroupId, seq: u64) -> bool {
        self.0.iter().any(|it| it.get(&group) >= Some(&seq))
    }

    fn age(&mut self) {
        self.0[1] = std::mem::take(&mut self.0[0]);
    }
}
