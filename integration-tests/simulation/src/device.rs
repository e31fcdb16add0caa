//! A device as a process that dies, starts again and is restored.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
};

use sheaf_disk::Memory;
use sheaf_sdk::{Client, DeviceId, Options, RecoveryPhrase};

use crate::{Fault, disk::Disk, network::Wire, relay::Address, world::World};

pub(crate) struct Device {
    world: Arc<World>,
    relay: Address,
    invite: String,
    /// Its name in the trace.
    pub(crate) label: String,
    pub(crate) account: String,
    /// Present for an account's second device.
    pub(crate) phrase: Option<RecoveryPhrase>,
    /// Known once it has registered.
    pub(crate) id: Option<DeviceId>,
    data: Arc<Memory>,
    /// With the number of messages that all users had written by then.
    backup: Option<(Memory, usize)>,
    pub(crate) disk: Arc<Disk>,
    client: Option<Client>,
    /// Seconds by which its clock is ahead.
    pub(crate) skew: Arc<AtomicI64>,
    met_expiry: Arc<AtomicBool>,
    /// For each restore, the numbers of the messages written between the backup and then.
    pub(crate) restores: Vec<std::ops::Range<usize>>,
    pub(crate) revocation: Arc<Revocation>,
}

#[derive(Default)]
pub(crate) struct Revocation {
    pub(crate) asked: AtomicBool,
    pub(crate) confirmed: AtomicBool,
}

impl Device {
    pub(crate) fn new(
        world: &Arc<World>,
        relay: &Address,
        invite: &str,
        account: &str,
        phrase: Option<RecoveryPhrase>,
    ) -> Self {
        let label = format!("{account}{}", if phrase.is_some() { "2" } else { "" });
        let data = Arc::new(Memory::new());
        Self {
            world: world.clone(),
            relay: relay.clone(),
            invite: invite.to_owned(),
            disk: Disk::new(world, &label, &data),
            label,
            account: account.to_owned(),
            phrase,
            id: None,
            data,
            backup: None,
            client: None,
            skew: Arc::default(),
            met_expiry: Arc::default(),
            restores: Vec::new(),
            revocation: Arc::default(),
        }
    }

    /// `None` while it is off or dead.
    pub(crate) fn client(&self) -> Option<&Client> {
        let client = self.client.as_ref();
        client.filter(|_| !self.disk.dead.is_cancelled())
    }

    pub(crate) fn is_revoked(&self) -> bool {
        self.revocation.asked.load(Relaxed)
    }

    pub(crate) fn was_restored(&self) -> bool {
        !self.restores.is_empty()
    }

    pub(crate) fn met_expiry(&self) -> bool {
        self.met_expiry.load(Relaxed)
    }

    /// Starts it if it is off or dead, and frees its disk if that is full.
    pub(crate) async fn recover(&mut self) {
        if self.client().is_some() {
            if self.disk.is_full() {
                self.disk.heal();
            }
            return;
        }
        self.kill().await;
        self.world.note(&self.label, "starts");
        self.disk = Disk::new(&self.world, &self.label, &self.data);
        let (options, name, invite) = (self.options(), &self.account, &self.invite);
        let started = match (self.id, self.phrase.clone()) {
            (Some(_), _) => Client::open(options).await,
            (None, None) => Client::register(options, name, invite).await,
            (None, Some(phrase)) => Client::recover(options, name, invite, phrase).await,
        };
        match started {
            Ok(client) => (self.id, self.client) = (Some(client.profile().device), Some(client)),
            Err(error) if self.id.is_some() => {
                let label = &self.label;
                self.world
                    .violation(format!("{label} cannot open its home: {error}"));
            }
            Err(error) => self.world.note(&self.label, error),
        }
    }

    /// Closes it in good order.
    pub(crate) async fn stop(&mut self) {
        if let Some(client) = self.client.take() {
            // It fails if the disk does, which is then a crash like any other.
            let _ = client.close().await;
            self.world.note(&self.label, "is off");
        }
        self.disk.dead.cancel();
    }

    pub(crate) fn has_backup(&self) -> bool {
        self.backup.is_some()
    }

    pub(crate) fn back_up(&mut self, messages: usize) {
        self.world.note(&self.label, "is backed up");
        self.backup = Some((self.data.snapshot(), messages));
    }

    pub(crate) async fn restore(&mut self, messages: usize) {
        self.kill().await;
        if let Some((data, earlier)) = &self.backup {
            self.data = Arc::new(data.snapshot());
            self.restores.push(*earlier..messages);
            self.world.fault(Fault::DeviceRestore, &self.label, "");
        }
    }

    async fn kill(&mut self) {
        self.disk.dead.cancel();
        self.stop().await;
    }

    fn options(&self) -> Options {
        let wire = Wire {
            world: self.world.clone(),
            relay: self.relay.clone(),
            device: self.label.clone(),
            dead: self.disk.dead.clone(),
            met_expiry: self.met_expiry.clone(),
        };
        let (world, skew) = (self.world.clone(), self.skew.clone());
        Options::in_store(self.disk.clone())
            .deterministic(self.world.seed())
            .clock(move || world.now().saturating_add_signed(skew.load(Relaxed)))
            .channel(move || wire.channel())
            .children(self.world.plan.children)
            .key_packages(self.world.plan.key_packages)
    }
}
