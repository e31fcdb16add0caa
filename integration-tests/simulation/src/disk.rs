//! A store that fills up, and that takes its process down at a chosen write.

use std::{io, sync::Arc};

use parking_lot::Mutex;
use sheaf_disk::{Batch, Done, Error, KeyRange, Memory, Order, Row, Store};
use tokio_util::sync::CancellationToken;

use crate::{
    Fault,
    incidents::Trouble,
    setting::RELAY,
    world::{Ongoing, World},
};

/// One process's handle on its data. Once the process is dead, nothing works through it.
pub(crate) struct Disk {
    world: Arc<World>,
    owner: String,
    pub(crate) data: Arc<Memory>,
    state: Mutex<State>,
    /// While it is full or dead.
    incidents: Mutex<Vec<Ongoing>>,
    pub(crate) dead: CancellationToken,
}

#[derive(Clone, Copy)]
enum State {
    Sound,
    /// The fault strikes once so many more writes have succeeded.
    Doomed(Fault, u64),
    Full,
}

impl Disk {
    pub(crate) fn new(world: &Arc<World>, owner: &str, data: &Arc<Memory>) -> Arc<Self> {
        Arc::new(Self {
            world: world.clone(),
            owner: owner.to_owned(),
            data: data.clone(),
            state: Mutex::new(State::Sound),
            incidents: Mutex::default(),
            dead: CancellationToken::new(),
        })
    }

    /// Plans a crash or a full disk for one of the next few writes.
    pub(crate) fn doom(&self, fault: Fault) {
        *self.state.lock() = State::Doomed(fault, self.world.number(0..8));
    }

    pub(crate) fn is_full(&self) -> bool {
        matches!(*self.state.lock(), State::Full)
    }

    /// Ends the process.
    pub(crate) fn cut_off(&self) {
        self.begin(Trouble::Off);
        self.dead.cancel();
    }

    /// The handle of the next process.
    pub(crate) fn successor(&self, data: &Arc<Memory>) -> Arc<Self> {
        self.incidents.lock().clear();
        Self::new(&self.world, &self.owner, data)
    }

    fn begin(&self, trouble: Trouble) {
        let incident = self.world.incident(&self.owner, trouble);
        self.incidents.lock().push(incident);
    }

    pub(crate) fn heal(&self) {
        if self.is_full() && !self.dead.is_cancelled() {
            self.incidents.lock().clear();
            self.world.note(&self.owner, "has disk space again");
        }
        *self.state.lock() = State::Sound;
    }

    fn check_alive(&self) -> Result<(), Error> {
        if self.dead.is_cancelled() {
            return Err(Error::Stopped);
        }
        Ok(())
    }

    fn apply(&self, batch: Batch) -> Result<(), Error> {
        self.check_alive()?;
        let mut state = self.state.lock();
        match *state {
            State::Sound => return self.land(batch),
            State::Doomed(fault, writes @ 1..) => {
                *state = State::Doomed(fault, writes - 1);
                return self.land(batch);
            }
            State::Doomed(fault, 0) => {
                let landed = self.world.chance(0.5) && self.land(batch).is_ok();
                let fate = if landed { "landed" } else { "was lost" };
                let what = format_args!("at a write that {fate}");
                self.world.fault(fault, &self.owner, what);
                self.world.count(format!("failed write that {fate}"));
                self.begin(Trouble::Disk);
                match fault {
                    Fault::DeviceCrash | Fault::RelayCrash => self.cut_off(),
                    _ => *state = State::Full,
                }
            }
            State::Full => {}
        }
        Err(io::Error::from(io::ErrorKind::StorageFull).into())
    }

    fn land(&self, batch: Batch) -> Result<(), Error> {
        self.data.write(batch)?;
        if self.owner == RELAY {
            self.world.ledger.lock().catch_up(&self.world, &self.data);
        }
        Ok(())
    }
}

impl Store for Disk {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        self.check_alive()?;
        self.data.get(key)
    }

    fn scan(&self, range: &KeyRange, order: Order, limit: usize) -> Result<Vec<Row>, Error> {
        self.check_alive()?;
        self.data.scan(range, order, limit)
    }

    fn submit(&self, batch: Batch, done: Done) {
        done(self.apply(batch));
    }
}

/// A device's store across its processes. Each is closed before the next one starts.
pub(crate) struct Mount(Mutex<Arc<Disk>>);

impl Mount {
    pub(crate) fn new(disk: Arc<Disk>) -> Self {
        Self(Mutex::new(disk))
    }

    pub(crate) fn disk(&self) -> Arc<Disk> {
        self.0.lock().clone()
    }

    pub(crate) fn restart(&self, data: Arc<Memory>) -> Arc<Disk> {
        let disk = self.disk().successor(&data);
        *self.0.lock() = disk.clone();
        disk
    }
}

impl Store for Mount {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        self.disk().get(key)
    }

    fn scan(&self, range: &KeyRange, order: Order, limit: usize) -> Result<Vec<Row>, Error> {
        self.disk().scan(range, order, limit)
    }

    fn submit(&self, batch: Batch, done: Done) {
        self.disk().submit(batch, done);
    }
}
