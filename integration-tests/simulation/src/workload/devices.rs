//! How users come to further devices, and part with them.

use std::sync::Arc;

use sheaf_sdk::{Client, Error, MessageState, Options, Outcome};
use tokio::sync::oneshot;

use super::{is_in, messages_of};
use crate::{
    calls::{Ask, Call, Reply},
    device::{Device, Source},
    oracle,
    plan::Habit,
    simulation::Simulation,
};

impl Simulation {
    /// Has the user of a device act on its account's devices. Returns whether that was possible.
    pub(super) async fn change_devices(&mut self, index: usize, habit: Habit) -> bool {
        let (world, name) = (self.world.clone(), self.devices[index].account.clone());
        let room = self.devices.len() < world.plan.accounts + world.plan.further_devices;
        let others = self.devices_of(&name).filter(|(it, _)| *it != index);
        let other = world.pick(others.filter(|(_, it)| it.is_live()).map(|(it, _)| it));
        match (habit, other) {
            _ if !self.devices[index].is_live() => return false,
            (Habit::Link, _) if room => self.link(index).await,
            (Habit::Recover, _) if room => drop(self.recover(&name).await),
            (Habit::Revoke, Some(other)) => self.revoke(index, other),
            (Habit::LosePhone, _) if room => self.lose_phone(index).await,
            (Habit::ReplaceKey, _) if self.may_replace_key(&name) => self.replace_key(index).await,
            _ => return false,
        }
        true
    }

    /// Starts a device, or tries again to recover the account on it.
    pub(crate) async fn switch_on(&mut self, index: usize) {
        let device = self.devices[index].clone();
        if device.source != Source::Recovered || device.life.lock().ready.is_some() {
            return device.switch_on().await;
        }
        let (options, account) = (device.boot().await, self.account(&device.account));
        let pending = self.record(index, None, Ask::Recover);
        let client = Client::recover(options, &account.name, &self.invite, account.phrase.clone());
        pending.answer(client.await.map(|it| device.run(it)).map(|()| Reply::Done));
    }

    /// Returns the new device's index.
    pub(crate) async fn recover(&mut self, account: &str) -> usize {
        let (index, _) = self.new_device(account, Source::Recovered);
        self.switch_on(index).await;
        index
    }

    pub(crate) fn revoke(&mut self, by: usize, index: usize) {
        let device = &self.devices[index];
        let (Some(client), Some(id)) = (self.devices[by].client(), device.id()) else {
            return;
        };
        device.retire();
        let phrase = self.account(&device.account).phrase.clone();
        let pending = self.record(by, None, Ask::Revoke(index));
        self.tasks.push(tokio::spawn(async move {
            let revoked = client.revoke_device(id, Some(phrase)).await;
            pending.answer(revoked.and_then(Outcome::done).map(|()| Reply::Done));
        }));
    }

    /// Once, and not while the old phrase is in use for another call.
    fn may_replace_key(&self, name: &str) -> bool {
        let is_in_the_way = |it: &Call| match it.ask {
            Ask::ReplaceKey => true,
            Ask::Offer(_) | Ask::Join(_) | Ask::Revoke(_) => it.answer.is_none(),
            _ => false,
        };
        let calls = self.calls.lock();
        self.devices_of(name).all(|(index, device)| {
            (device.is_live() || device.is_retired() || device.life.lock().gone)
                && !calls
                    .iter()
                    .any(|it| it.author == index && is_in_the_way(it))
        })
    }

    /// The user keeps the devices that work, and repeats the call until it has the new phrase.
    async fn replace_key(&mut self, index: usize) {
        let device = self.devices[index].clone();
        let name = &device.account;
        let kept = self.devices_of(name).filter(|(_, it)| it.is_live());
        let kept = Vec::from_iter(kept.filter_map(|(_, it)| it.id()));
        loop {
            self.relay.recover().await;
            device.switch_on().await;
            if let Some(client) = device.client() {
                let old = self.account(name).phrase.clone();
                let pending = self.record(index, None, Ask::ReplaceKey);
                let replaced = client.replace_account_key(&kept, Some(old)).await;
                pending.answer(replaced.clone().map(|_| Reply::Done));
                match replaced {
                    Ok(new) => {
                        let account = self.accounts.iter_mut().find(|it| it.name == *name);
                        account.expect("it has a device").phrase = new;
                        // A relay that has forgotten the key would refuse the new phrase.
                        return self.relay.back_up();
                    }
                    Err(Error::Invalid(_) | Error::Revoked) => return,
                    Err(_) => {}
                }
            }
            device.disk().heal();
            self.relay.disk().heal();
            self.world.pause(0..5_000).await;
        }
    }

    /// The account is recovered on a new device and the old one is revoked, in either order, and
    /// often before any other member connects.
    async fn lose_phone(&mut self, index: usize) {
        let (world, old) = (self.world.clone(), self.devices[index].clone());
        world.count("lost phones");
        let (revokes_itself, others_sleep) = (world.chance(0.3), world.chance(0.5));
        for device in self
            .devices
            .iter()
            .filter(|it| others_sleep && it.account != old.account)
        {
            device.stop().await;
        }
        if revokes_itself {
            self.revoke(index, index);
            world.pause(0..30 * world.plan.latency).await;
        }
        // Otherwise whoever has it keeps it running.
        if world.chance(0.7) {
            oracle::judge_history(self, index).await;
            old.discard().await;
        }
        let new = self.recover(&old.account).await;
        if !revokes_itself {
            old.retire();
            self.revoke(new, index);
        }
    }

    async fn link(&mut self, index: usize) {
        let old = self.devices[index].clone();
        let Some(client) = old.client() else { return };
        let (new_index, new) = self.new_device(&old.account, Source::Linked(index));
        for group in client
            .groups()
            .await
            .unwrap_or_default()
            .iter()
            .filter(|it| is_in(it))
        {
            let messages = messages_of(&client, group.id).await.into_iter();
            let sent = messages.filter(|(_, it)| it.state == MessageState::Sent);
            new.life
                .lock()
                .heritage
                .extend(sent.map(|(it, _)| (group.id, it.id)));
        }
        let (options, phrase) = (new.boot().await, self.account(&old.account).phrase.clone());
        let (show, read) = oneshot::channel();

        let pending = self.record(index, None, Ask::Offer(new_index));
        let offer = while_alive(&old, async move {
            let offer = client.offer_link(Some(phrase)).await?;
            // It fails if the new device has died, which the offer then waits for in vain.
            let _ = show.send(offer.link().to_owned());
            offer.joined().await?.confirm().await.map(|_| Reply::Done)
        });
        self.tasks
            .push(tokio::spawn(async move { pending.answer(offer.await) }));

        let pending = self.record(new_index, None, Ask::Join(index));
        let join = while_alive(&new, join(options, read));
        self.tasks.push(tokio::spawn(async move {
            let joined = join.await.map(|client| new.run(client));
            if joined.is_err() {
                new.discard().await;
            }
            pending.answer(joined.map(|()| Reply::Done));
        }));
    }
}

async fn join(options: Options, link: oneshot::Receiver<String>) -> Result<Client, Error> {
    let link = link
        .await
        .map_err(|_| Error::Link("no link was shown".into()))?;
    Client::join_link(options, &link).await?.confirm().await
}

/// A link has a connection of its own, which must end with the device's process.
fn while_alive<T, F: Future<Output = Result<T, Error>>>(
    device: &Arc<Device>,
    work: F,
) -> impl Future<Output = Result<T, Error>> + use<T, F> {
    let dead = device.disk().dead.clone();
    async move {
        dead.run_until_cancelled(work)
            .await
            .unwrap_or(Err(Error::Closed))
    }
}
