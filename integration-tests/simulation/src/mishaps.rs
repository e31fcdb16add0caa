//! The faults that befall machines. Those of the network are in [`crate::network`].

use std::sync::atomic::Ordering::Relaxed;

use crate::{Fault, oracle, simulation::Simulation, world::DAY};

/// In all, less than the life of a last-resort key package, so that everybody can be added.
const LONGEST_ABSENCE: u64 = 300 * DAY;

impl Simulation {
    pub(crate) async fn mishap(&mut self) {
        let world = self.world.clone();
        let index = world.number(0..self.devices.len() as u64) as usize;
        let device = &mut self.devices[index];
        match world.pick(world.plan.faults.iter().copied()) {
            Some(fault @ (Fault::DeviceCrash | Fault::DeviceDiskFull)) => device.disk.doom(fault),
            Some(fault @ (Fault::RelayCrash | Fault::RelayDiskFull)) => {
                self.relay.disk().doom(fault);
            }
            Some(Fault::DeviceRestore) => self.restore_device().await,
            Some(Fault::RelayRestore) if world.chance(0.2) => self.relay.back_up(),
            Some(Fault::RelayRestore) => self.relay.restore(),
            Some(Fault::Absence) => self.absence(1..90).await,
            Some(Fault::Expiry) => {
                self.absence(10..70).await;
                self.relay.expire().await;
            }
            Some(Fault::ClockSkew) => {
                let most = world.pick([60, DAY, 4 * DAY]).unwrap_or_default();
                let skew = world.number(0..2 * most) as i64 - most as i64;
                device.skew.store(skew, Relaxed);
                world.fault(Fault::ClockSkew, &device.label, format_args!("{skew:+} s"));
            }
            _ => device.stop().await,
        }
    }

    async fn restore_device(&mut self) {
        let messages = self.letters.lock().iter().filter(|it| it.begun).count();
        let backed_up = (0..self.devices.len()).filter(|&it| self.devices[it].has_backup());
        if let Some(index) = self.world.pick(backed_up)
            && self.world.chance(0.8)
        {
            oracle::judge_before_restore(self, &self.devices[index]).await;
            self.devices[index].restore(messages).await;
        } else {
            for device in self.devices.iter_mut().filter(|it| it.id.is_some()) {
                if self.world.chance(0.5) {
                    device.back_up(messages);
                }
            }
        }
    }

    /// Devices that stay on wake up with their connections and calls as they were.
    async fn absence(&mut self, days: std::ops::Range<u64>) {
        let days = self.world.number(days);
        if self.world.jumped() + days * DAY > LONGEST_ABSENCE {
            return;
        }
        for device in &mut self.devices {
            if self.world.chance(0.4) {
                device.stop().await;
            }
        }
        // What the others do meanwhile is what the absent ones miss.
        for _ in 0..self.world.number(0..4) {
            self.act().await;
            self.world.pause(0..15 * self.world.plan.latency).await;
        }
        self.world.jump(days * DAY);
        let what = format_args!("{days} days go by");
        self.world.fault(Fault::Absence, "all", what);
    }
}
