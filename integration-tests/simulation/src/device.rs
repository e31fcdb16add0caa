//! A device as a process that dies, starts again and is restored.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;
use sheaf_disk::Memory;
use sheaf_sdk::{AccountId, Client, DeviceId, GroupId, MessageId, Options, RecoveryPhrase};

use crate::{
    Fault,
    disk::{Disk, Mount},
    incidents::{Trouble, overlap},
    network::Wire,
    relay::Address,
    tap::Tap,
    world::{Moment, World},
};

/// A person, who has written the recovery phrase down.
pub(crate) struct Account {
    pub(crate) name: String,
    pub(crate) id: AccountId,
    pub(crate) phrase: RecoveryPhrase,
}

/// How a device comes to its account.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Registered,
    Recovered,
    /// By the device at this index.
    Linked(usize),
}

pub(crate) struct Device {
    world: Arc<World>,
    relay: Address,
    /// Its name in the trace.
    pub(crate) label: String,
    pub(crate) account: String,
    pub(crate) source: Source,
    pub(crate) tap: Arc<Mutex<Tap>>,
    pub(crate) life: Mutex<Life>,
    /// They hold its files, which outlast each process.
    options: Options,
    mount: Arc<Mount>,
    backup: Mutex<Option<(Memory, Moment)>>,
    client: Mutex<Option<Client>>,
    /// Seconds by which its clock is ahead.
    skew: Arc<AtomicI64>,
}

/// What has become of a device.
#[derive(Clone, Default)]
pub(crate) struct Life {
    /// When it had first become a working device of its account.
    pub(crate) ready: Option<Moment>,
    /// Since when it is, or is to be, revoked.
    pub(crate) retired: Option<Moment>,
    /// Whether it is lost or thrown away, and so never runs again.
    pub(crate) gone: bool,
    /// From each backup to its restore: what the device has forgotten.
    pub(crate) restores: Vec<Range<Moment>>,
    /// The messages that the device which linked it had when the link began.
    pub(crate) heritage: Vec<(GroupId, MessageId)>,
}

impl Device {
    pub(crate) fn new(
        world: &Arc<World>,
        relay: &Address,
        (account, label): (&str, String),
        source: Source,
    ) -> Arc<Self> {
        let mount = Arc::new(Mount::new(Disk::new(world, &label, &Arc::default())));
        let options = Options::in_store(mount.clone())
            .plain_links()
            .children(world.plan.children)
            .key_packages(world.plan.key_packages)
            .auto_download(if world.chance(0.5) { 1 << 20 } else { 0 });
        Arc::new(Self {
            world: world.clone(),
            relay: relay.clone(),
            label,
            account: account.to_owned(),
            source,
            tap: Arc::default(),
            life: Mutex::default(),
            options,
            mount,
            backup: Mutex::default(),
            client: Mutex::default(),
            skew: Arc::default(),
        })
    }

    pub(crate) fn id(&self) -> Option<DeviceId> {
        self.tap.lock().id
    }

    pub(crate) fn disk(&self) -> Arc<Disk> {
        self.mount.disk()
    }

    /// `None` while it is off or dead.
    pub(crate) fn client(&self) -> Option<Client> {
        let client = self.client.lock().clone();
        client.filter(|_| !self.disk().dead.is_cancelled())
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.life.lock().retired.is_some()
    }

    /// Whether it works for its account, or will once it is switched on.
    pub(crate) fn is_live(&self) -> bool {
        let life = self.life.lock();
        life.ready.is_some() && life.retired.is_none()
    }

    /// The moment of the last restore that made it forget what it did at `moment`.
    pub(crate) fn forgot(&self, moment: Moment) -> Option<Moment> {
        let restores = &self.life.lock().restores;
        let last = restores.iter().rfind(|it| it.contains(&moment));
        last.map(|it| it.end)
    }

    pub(crate) fn forgot_part_of(&self, span: &Range<Moment>) -> bool {
        self.life.lock().restores.iter().any(|it| overlap(it, span))
    }

    pub(crate) fn was_restored_after(&self, moment: Moment) -> bool {
        self.life.lock().restores.iter().any(|it| it.end > moment)
    }

    pub(crate) fn retire(&self) {
        self.life.lock().retired.get_or_insert(self.world.moment());
    }

    pub(crate) fn set_skew(&self, seconds: i64) {
        if self.skew.swap(seconds, Relaxed) != seconds {
            self.world.incident(&self.label, Trouble::Leap);
        }
    }

    /// Ends whatever process it has, and gives the options for a new one.
    pub(crate) async fn boot(self: &Arc<Self>) -> Options {
        self.kill().await;
        self.world.note(&self.label, "starts");
        let disk = self.mount.restart(self.disk().data.clone());
        let device = Arc::downgrade(self);
        let wire = Wire {
            world: self.world.clone(),
            relay: self.relay.clone(),
            label: self.label.clone(),
            tap: self.tap.clone(),
            client: Arc::new(move || device.upgrade()?.client()),
            dead: disk.dead.clone(),
        };
        let (world, steady, skew) = (self.world.clone(), self.world.clone(), self.skew.clone());
        (self.options.clone())
            .deterministic(self.world.seed())
            .clock(move || world.now().saturating_add_signed(skew.load(Relaxed)))
            .steady_clock(move || steady.now())
            .channel(move || wire.channel())
    }

    /// Takes the client that a [boot](Self::boot) has led to.
    pub(crate) fn run(&self, client: Client) {
        self.life.lock().ready.get_or_insert(self.world.moment());
        *self.client.lock() = Some(client);
    }

    /// Starts it if it has a home and is off or dead, and frees its disk if that is full.
    pub(crate) async fn switch_on(self: &Arc<Self>) {
        let Life { ready, gone, .. } = *self.life.lock();
        if self.disk().is_full() {
            self.disk().heal();
        }
        if self.client().is_some() || ready.is_none() || gone {
            return;
        }
        match Client::open(self.boot().await).await {
            Ok(client) => self.run(client),
            Err(error) => {
                let what = format!("{} cannot open its home: {error}", self.label);
                self.world.violation(what);
            }
        }
    }

    /// Closes it in good order.
    pub(crate) async fn stop(&self) {
        let client = self.client.lock().take();
        if let Some(client) = client {
            let _closing = self.world.incident(&self.label, Trouble::Off);
            // It fails if the disk does, which is then a crash like any other.
            let _ = client.close().await;
            self.world.note(&self.label, "is off");
        }
        self.disk().cut_off();
    }

    /// Switches it off for good.
    pub(crate) async fn discard(&self) {
        self.kill().await;
        self.retire();
        self.life.lock().gone = true;
        self.world.note(&self.label, "is gone");
    }

    pub(crate) fn has_backup(&self) -> bool {
        self.backup.lock().is_some()
    }

    pub(crate) fn back_up(&self) {
        self.world.note(&self.label, "is backed up");
        *self.backup.lock() = Some((self.disk().data.snapshot(), self.world.moment()));
    }

    pub(crate) async fn restore(&self) {
        self.kill().await;
        if let Some((data, made)) = &*self.backup.lock() {
            self.mount.restart(Arc::new(data.snapshot())).cut_off();
            self.life.lock().restores.push(*made..self.world.moment());
            self.world.fault(Fault::DeviceRestore, &self.label, "");
        }
    }

    async fn kill(&self) {
        self.disk().cut_off();
        self.stop().await;
    }
}
