//! The machines and the people of a run.

use std::sync::Arc;

use parking_lot::Mutex;
use sheaf_sdk::Client;
use tokio::task::JoinHandle;

use crate::{
    calls::Call,
    device::{Account, Device, Source},
    relay::Host,
    world::World,
};

const ACCOUNTS: [&str; 6] = ["ann", "bob", "cat", "dan", "eve", "fay"];

pub(crate) struct Simulation {
    pub(crate) world: Arc<World>,
    pub(crate) relay: Host,
    pub(crate) invite: String,
    pub(crate) accounts: Vec<Account>,
    pub(crate) devices: Vec<Arc<Device>>,
    /// Every call that a user has made.
    pub(crate) calls: Arc<Mutex<Vec<Call>>>,
    /// The calls run beside each other and beside the faults.
    pub(crate) tasks: Vec<JoinHandle<()>>,
    /// Whether everything has settled.
    pub(crate) probing: bool,
}

impl Simulation {
    pub(crate) async fn new(world: &Arc<World>) -> Self {
        let relay = Host::new(world).await;
        let mut this = Self {
            world: world.clone(),
            invite: relay.invite(),
            relay,
            accounts: Vec::new(),
            devices: Vec::new(),
            calls: Arc::default(),
            tasks: Vec::new(),
            probing: false,
        };
        for name in &ACCOUNTS[..world.plan.accounts] {
            let (_, device) = this.new_device(name, Source::Registered);
            let client = Client::register(device.boot().await, name, &this.invite).await;
            let client = client.expect("registering needs a fault to fail");
            let phrase = client.recovery_phrase().await.ok().flatten();
            this.accounts.push(Account {
                name: (*name).to_owned(),
                id: client.profile().account,
                phrase: phrase.expect("a first device has the phrase"),
            });
            device.run(client);
        }
        this
    }

    pub(crate) fn new_device(&mut self, account: &str, source: Source) -> (usize, Arc<Device>) {
        let label = match self.devices_of(account).count() {
            0 => account.to_owned(),
            earlier => format!("{account}{}", earlier + 1),
        };
        let device = Device::new(&self.world, &self.relay.address, (account, label), source);
        self.devices.push(device.clone());
        (self.devices.len() - 1, device)
    }

    pub(crate) fn account(&self, name: &str) -> &Account {
        let account = self.accounts.iter().find(|it| it.name == name);
        account.expect("users name only each other")
    }

    /// With their indices.
    pub(crate) fn devices_of(&self, account: &str) -> impl Iterator<Item = (usize, &Arc<Device>)> {
        let devices = self.devices.iter().enumerate();
        devices.filter(move |(_, it)| it.account == account)
    }

    pub(crate) fn running(&self) -> Vec<(usize, Client)> {
        let devices = self.devices.iter().enumerate();
        let running = devices.filter_map(|(index, it)| Some((index, it.client()?)));
        running.collect()
    }
}
