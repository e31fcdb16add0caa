//! One run from start to verdict.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;

use crate::{oracle, simulation::Simulation, world::World};

/// Of simulated time, without the jumps. A run that needs more is stuck.
const DEADLINE: Duration = Duration::from_hours(4);

impl Simulation {
    pub(crate) async fn run(world: Arc<World>) {
        let phases = async {
            let mut simulation = Self::new(&world).await;
            simulation.storm().await;
            simulation.settle().await;
            oracle::judge_settled(&simulation).await;
            simulation.probe().await;
            oracle::judge(&simulation).await;
        };
        if timeout(DEADLINE, phases).await.is_err() {
            world.violation("a call never returned".into());
        }
    }

    async fn storm(&mut self) {
        let world = self.world.clone();
        world.set_stormy(true);
        for _ in 0..world.plan.steps {
            if world.chance(0.25) {
                self.mishap().await;
            } else {
                self.act(None).await;
            }
            if world.chance(0.4) {
                self.relay.recover().await;
            }
            for index in 0..self.devices.len() {
                if world.chance(world.plan.wakefulness) {
                    self.switch_on(index).await;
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
