//! The faults that befall machines. Those of the network are in [`crate::network`].

use crate::{
    Fault,
    calls::Ask,
    incidents::{ALL, Trouble},
    oracle,
    plan::Habit,
    simulation::Simulation,
    world::DAY,
};

/// In all, less than the life of a last-resort key package, so that everybody can be added.
const LONGEST_ABSENCE: u64 = 300 * DAY;
/// The most by which a clock is wrong.
pub(crate) const SKEW: u64 = 4 * DAY;

impl Simulation {
    pub(crate) async fn mishap(&mut self) {
        let world = self.world.clone();
        let device = self.devices[world.number(0..self.devices.len() as u64) as usize].clone();
        match world.pick(world.plan.faults.iter().copied()) {
            Some(fault @ (Fault::DeviceCrash | Fault::DeviceDiskFull)) => device.disk().doom(fault),
            Some(fault @ (Fault::RelayCrash | Fault::RelayDiskFull)) => {
                self.relay.disk().doom(fault);
            }
            Some(Fault::DeviceRestore) => self.restore_device().await,
            Some(Fault::RelayRestore) => self.restore_relay().await,
            Some(Fault::Absence) => self.absence(1..90).await,
            Some(Fault::Expiry) => {
                self.absence(20..80).await;
                self.relay.expire().await;
            }
            Some(Fault::ClockSkew) => {
                let most = world.pick([60, DAY, SKEW]).unwrap_or_default();
                let skew = world.number(0..2 * most) as i64 - most as i64;
                device.set_skew(skew);
                world.fault(Fault::ClockSkew, &device.label, format_args!("{skew:+} s"));
            }
            _ => device.stop().await,
        }
    }

    /// Switches each device off by this chance.
    pub(crate) async fn switch_off(&self, chance: f64) {
        for device in &self.devices {
            if self.world.chance(chance) {
                device.stop().await;
            }
        }
    }

    async fn restore_device(&mut self) {
        let backed_up =
            |&it: &usize| self.devices[it].has_backup() && !self.devices[it].life.lock().gone;
        if let Some(index) = self.world.pick((0..self.devices.len()).filter(backed_up))
            && self.world.chance(0.8)
        {
            oracle::judge_history(self, index).await;
            return self.devices[index].restore().await;
        }
        for (index, device) in self.devices.iter().enumerate() {
            // A backup from the middle of a link would revoke the new device when it is restored.
            let linking = self.calls.lock().iter().any(|it| {
                it.author == index && matches!(it.ask, Ask::Offer(_)) && it.answer.is_none()
            });
            if device.is_live() && !linking && self.world.chance(0.5) {
                device.back_up();
            }
        }
    }

    /// Mostly with devices that see only the log that is lost, and others that see only the new one.
    async fn restore_relay(&mut self) {
        let world = self.world.clone();
        if self.relay.has_backup() && world.chance(0.4) {
            return self.relay.restore();
        }
        // It takes two admins for one to act in the new log while the other founds a successor.
        self.act_briefly(Some(Habit::Promote)).await;
        self.relay.back_up();
        if world.chance(0.4) {
            return;
        }
        self.switch_off(0.6).await;
        self.act_a_little().await;
        self.switch_off(1.0).await;
        self.relay.restore();
        self.relay.recover().await;
        // They come back one at a time, as users of the command line do.
        let mut waiting = Vec::from_iter(0..self.devices.len());
        while let Some(index) = world.pick(waiting.clone()) {
            waiting.retain(|it| *it != index);
            self.switch_on(index).await;
            world.pause(0..30 * world.plan.latency).await;
            let habit = world.pick([Habit::Remove, Habit::Remove, Habit::Demote, Habit::Send]);
            self.act_briefly(habit.filter(|_| world.chance(0.8))).await;
            self.switch_off(0.8).await;
        }
    }

    /// Devices that stay on wake up with their connections and calls as they were.
    async fn absence(&mut self, days: std::ops::Range<u64>) {
        let days = self.world.number(days);
        if self.world.jumped() + days * DAY > LONGEST_ABSENCE {
            return;
        }
        self.switch_off(0.4).await;
        // What the others do meanwhile is what the absent ones miss.
        self.act_a_little().await;
        self.world.jump(days * DAY);
        self.world.incident(ALL, Trouble::Leap);
        let what = format_args!("{days} days go by");
        self.world.fault(Fault::Absence, ALL, what);
    }

    async fn act_a_little(&mut self) {
        for _ in 0..self.world.number(0..5) {
            self.act_briefly(None).await;
        }
    }

    async fn act_briefly(&mut self, habit: Option<Habit>) {
        self.act(habit).await;
        self.world.pause(0..20 * self.world.plan.latency).await;
    }
}
