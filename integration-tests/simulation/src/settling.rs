//! After the faults: everything is switched on, clocks are set, and the devices are left to it.

use std::time::Duration;

use sheaf_sdk::{Error, Status};
use tokio::time::sleep;

use crate::{
    calls::{Ask, Call},
    incidents::ALL,
    simulation::Simulation,
    workload::{is_in, messages_of},
};

/// Longer than any pause that the SDK makes of its own accord. The longest of those is the four
/// minutes after which it tries again to add somebody to a successor. Timeouts are waited out
/// beforehand, however long they are.
const QUIET: Duration = Duration::from_secs(310);
const ROUNDS: usize = 12;

impl Simulation {
    /// Running devices are not restarted or told to sync: they must get there by themselves.
    pub(crate) async fn settle(&mut self) {
        self.world.note(ALL, "---- the faults stop ----");
        self.relay.disk().heal();
        self.relay.recover().await;
        for index in 0..self.devices.len() {
            self.devices[index].set_skew(0);
            self.devices[index].disk().heal();
            self.switch_on(index).await;
        }
        while self.world.incidents.lock().network_is_troubled() {
            sleep(Duration::from_secs(5)).await;
        }
        self.finish_calls().await;
        let mut repeated = Vec::new();
        for _ in 0..ROUNDS {
            let progress =
                |it: &Self| (it.world.ledger.lock().entries.len(), it.calls.lock().len());
            let before = progress(self);
            sleep(QUIET).await;
            self.attend_groups().await;
            self.attend_devices(&mut repeated).await;
            self.finish_calls().await;
            if progress(self) == before {
                return;
            }
        }
        self.world.violation("the logs never come to rest".into());
    }

    /// Has every member open its files, and send one more message.
    pub(crate) async fn probe(&mut self) {
        self.world.note(ALL, "---- everybody sends ----");
        self.probing = true;
        for (index, client) in self.running() {
            for group in client.groups().await.unwrap_or_default() {
                let can_send = matches!(group.status, Status::Active | Status::Request);
                if can_send && self.devices[index].is_live() {
                    for (target, message) in messages_of(&client, group.id).await {
                        if message.attachment.is_some() {
                            self.ask(index, group.id, Ask::Open(target));
                        }
                    }
                    self.ask(index, group.id, Ask::Send);
                }
            }
        }
        self.finish_calls().await;
        sleep(QUIET).await;
    }

    /// A member that blocks sending needs a person.
    async fn attend_groups(&mut self) {
        for (index, client) in self.running() {
            let device = self.devices[index].clone();
            let groups = client.groups().await.unwrap_or_default();
            let cloned = groups.iter().any(|it| it.status == Status::Cloned);
            if cloned || device.tap.lock().revoked_itself || self.is_revoked_in_a_log(index) {
                device.retire();
            }
            for group in groups.iter().filter(|it| is_in(it) && device.is_live()) {
                self.resolve_distrust(index, group);
            }
        }
    }

    /// So do an account that has no device left, and a revocation that may not have taken effect.
    async fn attend_devices(&mut self, repeated: &mut Vec<usize>) {
        for name in Vec::from_iter(self.accounts.iter().map(|it| it.name.clone())) {
            let live = self.devices_of(&name).find(|(_, it)| it.is_live());
            let live = match live {
                Some((index, _)) => index,
                None => self.recover(&name).await,
            };
            for index in Vec::from_iter(self.devices_of(&name).map(|(index, _)| index)) {
                let device = &self.devices[index];
                if device.is_retired()
                    && device.id().is_some()
                    && !repeated.contains(&index)
                    && !self.is_surely_revoked(index).await
                {
                    repeated.push(index);
                    self.revoke(live, index);
                }
            }
        }
    }

    fn is_revoked_in_a_log(&self, index: usize) -> bool {
        let (id, ledger) = (self.devices[index].id(), self.world.ledger.lock());
        id.is_some_and(|id| ledger.entries.iter().any(|it| it.revokes(id)))
    }

    /// Whether its user has been told so, and somebody who must remember that still works.
    async fn is_surely_revoked(&self, index: usize) -> bool {
        let device = &self.devices[index];
        if let Some(client) = device.client() {
            let groups = client.groups().await.unwrap_or_default();
            if groups.iter().any(|it| it.status == Status::Cloned) {
                return true;
            }
        }
        let remembers = |call: &Call| {
            let author = &self.devices[call.author];
            author.is_live()
                && author.forgot(call.span.start).is_none()
                && author.forgot(call.span.end).is_none()
        };
        let ledger = self.world.ledger.lock();
        self.calls.lock().iter().any(|call| match &call.answer {
            Some(Ok(_)) if call.ask == Ask::Revoke(index) => {
                remembers(call) || !ledger.was_restored_in(call.span.start..u64::MAX)
            }
            Some(Err(Error::Link(why))) if call.ask == Ask::Offer(index) => {
                why.contains("the new device has been revoked") && remembers(call)
            }
            _ => false,
        })
    }

    async fn finish_calls(&mut self) {
        for task in self.tasks.drain(..) {
            // A panic has been noted already.
            let _ = task.await;
        }
    }
}
