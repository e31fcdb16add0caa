//! The relay as a process that dies, starts again and is restored.

use std::sync::Arc;

use parking_lot::Mutex;
use sheaf_disk::Memory;
use sheaf_proto::Invite;
use sheaf_relay::{Limits, Relay};

use crate::{Fault, disk::Disk, ledger::Mark, setting::RELAY, world::World};

pub(crate) const RETENTION_DAYS: u32 = 30;
/// Short enough for an absence to outlast.
const UNFETCHED_DAYS: u32 = 45;

/// Where calls arrive: at the latest process, which may be dead.
pub(crate) type Address = Arc<Mutex<Process>>;

#[derive(Clone)]
pub(crate) struct Process {
    pub(crate) relay: Relay,
    pub(crate) disk: Arc<Disk>,
}

pub(crate) struct Host {
    world: Arc<World>,
    pub(crate) address: Address,
    data: Arc<Memory>,
    backup: Option<(Memory, Mark)>,
}

impl Host {
    pub(crate) async fn new(world: &Arc<World>) -> Self {
        let data = Arc::new(Memory::new());
        Self {
            world: world.clone(),
            address: Arc::new(Mutex::new(
                Process::start(world, Disk::new(world, RELAY, &data)).await,
            )),
            data,
            backup: None,
        }
    }

    pub(crate) fn invite(&self) -> String {
        let token = self.address.lock().relay.invite_token(100);
        let invite = Invite::new(vec!["relay.invalid:1".into()], token, None);
        invite.expect("the address is well formed").to_string()
    }

    pub(crate) fn disk(&self) -> Arc<Disk> {
        self.address.lock().disk.clone()
    }

    /// Starts it if it is dead, and frees its disk if that is full.
    pub(crate) async fn recover(&self) {
        let disk = self.disk();
        if disk.dead.is_cancelled() {
            self.world.note(RELAY, "starts");
            let process = Process::start(&self.world, disk.successor(&self.data)).await;
            *self.address.lock() = process;
        } else if disk.is_full() {
            disk.heal();
        }
    }

    pub(crate) fn back_up(&mut self) {
        self.world.note(RELAY, "is backed up");
        let mark = self.world.ledger.lock().mark(self.world.moment());
        self.backup = Some((self.data.snapshot(), mark));
    }

    pub(crate) fn has_backup(&self) -> bool {
        self.backup.is_some()
    }

    /// Goes back to the backup.
    pub(crate) fn restore(&mut self) {
        let Some((data, mark)) = &self.backup else {
            return;
        };
        self.disk().cut_off();
        self.data = Arc::new(data.snapshot());
        let lost = self
            .world
            .ledger
            .lock()
            .roll_back(mark.clone(), self.world.moment());
        let what = format_args!("{lost} entries are lost");
        self.world.fault(Fault::RelayRestore, RELAY, what);
    }

    /// Runs a retention pass, which faults of the disk may cut short.
    pub(crate) async fn expire(&self) {
        let relay = self.address.lock().relay.clone();
        let before = self.world.ledger.lock().begin_pass();
        relay.expire().await;
        let expired = self.world.ledger.lock().end_pass() - before;
        if expired > 0 {
            let what = format_args!("{expired} entries");
            self.world.fault(Fault::Expiry, RELAY, what);
        }
    }
}

impl Process {
    async fn start(world: &Arc<World>, disk: Arc<Disk>) -> Self {
        let mut limits = Limits::default();
        (limits.retention_days, limits.unfetched_days) = (RETENTION_DAYS, UNFETCHED_DAYS);
        let clock = Arc::new({
            let world = world.clone();
            move || world.now()
        });
        let realm = world.realm.clone();
        let relay = Relay::in_process(realm, disk.clone(), limits, clock, world.seed()).await;
        Self {
            relay: relay.expect("the relay starts from whatever a crash leaves"),
            disk,
        }
    }
}
