//! One run from start to verdict.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use sheaf_sdk::GroupId;
use tokio::{task::JoinHandle, time::timeout};

use crate::{device::Device, oracle, relay::Host, workload::Letter, world::World};

const ACCOUNTS: [&str; 6] = ["ann", "bob", "cat", "dan", "eve", "fay"];

/// Of simulated time, without the jumps. A run that needs more is stuck.
const DEADLINE: Duration = Duration::from_hours(3);

pub(crate) struct Simulation {
    pub(crate) world: Arc<World>,
    pub(crate) relay: Host,
    pub(crate) invite: String,
    pub(crate) devices: Vec<Device>,
    /// Every message that a user has written.
    pub(crate) letters: Arc<Mutex<Vec<Letter>>>,
    /// Every removal that a user has asked for.
    pub(crate) removals: Vec<(GroupId, String)>,
    /// How many groups users have asked for.
    pub(crate) groups: usize,
    /// The users' calls, which run beside each other and beside the faults.
    pub(crate) calls: Vec<JoinHandle<()>>,
}

impl Simulation {
    pub(crate) async fn run(world: Arc<World>) {
        let phases = async {
            let mut simulation = Self::new(&world).await;
            simulation.storm().await;
            simulation.settle().await;
            simulation.probe().await;
            oracle::judge(&simulation).await;
        };
        if timeout(DEADLINE, phases).await.is_err() {
            world.violation("a call never returned".into());
        }
    }

    async fn new(world: &Arc<World>) -> Self {
        let relay = Host::new(world).await;
        let (invite, mut devices) = (relay.invite(), Vec::new());
        for account in &ACCOUNTS[..world.plan.accounts] {
            let mut device = Device::new(world, &relay.address, &invite, account, None);
            device.recover().await;
            assert!(device.id.is_some(), "registering fails without a fault");
            devices.push(device);
        }
        Self {
            world: world.clone(),
            relay,
            invite,
            devices,
            letters: Arc::default(),
            removals: Vec::new(),
            groups: 0,
            calls: Vec::new(),
        }
    }

    async fn storm(&mut self) {
        let world = self.world.clone();
        world.set_stormy(true);
        for _ in 0..world.plan.steps {
            if world.chance(0.25) {
                self.mishap().await;
            } else {
                self.act().await;
            }
            if world.chance(0.4) {
                self.relay.recover().await;
            }
            for device in &mut self.devices {
                if world.chance(0.15) {
                    device.recover().await;
                }
            }
            // Short pauses make calls race, and long ones let timeouts and backoffs run out.
            let longest = match world.number(0..20) {
                0..6 => 1,
                6..18 => 15 * world.plan.latency,
                18 => 5_000,
                _ => 90_000,
            };
            world.pause(0..longest).await;
        }
        world.set_stormy(false);
    }
}
