//! What users do. Each goes by what its own device shows, which may be out of date.

use std::{fmt::Debug, sync::atomic::Ordering::Relaxed};

use sheaf_sdk::{Client, Error, GroupId, GroupInfo, Sent, Status};

use crate::{device::Device, simulation::Simulation, world::short};

/// A message that a user has written. Its text is `m` and its number.
pub(crate) struct Letter {
    /// An index into the devices.
    pub(crate) author: usize,
    pub(crate) group: GroupId,
    /// Whether its task has come as far as calling `send`.
    pub(crate) begun: bool,
    /// What `send` returned, once it has.
    pub(crate) answer: Option<Result<Sent, Error>>,
    /// Sent after everything had settled, so that nothing excuses its loss.
    pub(crate) probe: bool,
}

pub(crate) fn text(number: usize) -> String {
    format!("m{number}")
}

/// Whether a user would try to do something in the group.
pub(crate) fn is_in(group: &GroupInfo) -> bool {
    !matches!(
        group.status,
        Status::Left | Status::Removed | Status::Cloned
    )
}

pub(crate) fn is_admin(group: &GroupInfo, account: &str) -> bool {
    let mut members = group.members.iter();
    members.any(|it| it.name == account && it.admin)
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Change {
    Add,
    Remove,
    Promote,
    Demote,
}

impl Simulation {
    /// Starts one user's call, and does not wait for it.
    pub(crate) async fn act(&mut self) {
        let world = self.world.clone();
        let mut seats = Vec::new();
        for (index, client) in self.running() {
            let groups = client.groups().await.unwrap_or_default().into_iter();
            seats.extend(groups.filter(is_in).map(|it| (index, client.clone(), it)));
        }
        if self.groups == 0
            || (self.groups < world.plan.groups || seats.is_empty()) && world.chance(0.1)
        {
            return self.create_group();
        }
        let roll = world.number(0..100);
        // Mostly an admin tries what only admins may, and now and then somebody else.
        if (60..88).contains(&roll) && world.chance(0.9) {
            seats.retain(|(index, _, group)| is_admin(group, &self.devices[*index].account));
        }
        let Some((index, client, group)) = world.pick(seats) else {
            return;
        };
        if self.resolve_distrust(index, &group) {
            return;
        }
        let id = group.id;
        let anybody = world.pick(&self.devices).map(|it| it.account.clone());
        let member = world.pick(&group.members).map(|it| it.name.clone());
        let (anybody, member) = (anybody.unwrap_or_default(), member.unwrap_or_default());
        match roll {
            0..52 => self.send(index, id, false),
            52..60 => self.call(index, id, "rotates", async move { client.rotate(id).await }),
            60..74 => self.change(index, id, Change::Add, anybody),
            74..80 => self.change(index, id, Change::Remove, member),
            80..85 => self.change(index, id, Change::Promote, member),
            85..88 => self.change(index, id, Change::Demote, member),
            88..91 if group.members.len() > 1 => {
                self.call(index, id, "leaves", async move { client.leave(id).await });
            }
            _ => self.second_device(index, id).await,
        }
    }

    pub(crate) fn running(&self) -> Vec<(usize, Client)> {
        let devices = self.devices.iter().enumerate();
        let running = devices.filter_map(|(index, it)| Some((index, it.client()?.clone())));
        running.collect()
    }

    pub(crate) fn send(&mut self, author: usize, group: GroupId, probe: bool) {
        let Some(client) = self.devices[author].client().cloned() else {
            return;
        };
        let (letters, number) = (self.letters.clone(), self.letters.lock().len());
        letters.lock().push(Letter {
            author,
            group,
            begun: false,
            answer: None,
            probe,
        });
        let what = format!("sends {}", text(number));
        self.call(author, group, &what, async move {
            letters.lock()[number].begun = true;
            let answer = client.send(group, &text(number)).await;
            letters.lock()[number].answer = Some(answer.clone());
            answer.map(|sent| (short(sent.id), sent.seq))
        });
    }

    pub(crate) fn change(&mut self, index: usize, group: GroupId, change: Change, name: String) {
        let Some(client) = self.devices[index].client().cloned() else {
            return;
        };
        if matches!(change, Change::Remove) {
            self.removals.push((group, name.clone()));
        }
        let what = format!("{change:?} {name}");
        self.call(index, group, &what, async move {
            match change {
                Change::Add => client.add(group, &[name]).await?.done().map(drop),
                Change::Remove => client.remove(group, &[name]).await?.done(),
                Change::Promote => client.promote(group, &[name]).await?.done(),
                Change::Demote => client.demote(group, &[name]).await?.done(),
            }
        });
    }

    /// A member that blocks sending is removed again by an admin, or trusted.
    /// Returns whether there was one.
    pub(crate) fn resolve_distrust(&mut self, index: usize, group: &GroupInfo) -> bool {
        let device = &self.devices[index];
        let suspect = group.members.iter().find(|it| it.distrust.is_some());
        let (Some(suspect), Some(client)) = (suspect.cloned(), device.client().cloned()) else {
            return false;
        };
        if is_admin(group, &device.account) && self.world.chance(0.5) {
            self.change(index, group.id, Change::Remove, suspect.name);
        } else {
            let what = format!("trusts {}", suspect.name);
            let trust = async move { client.trust(&suspect.name, suspect.account).await };
            self.call(index, group.id, &what, trust);
        }
        true
    }

    /// Has the first device of its account revoke the device at `second`.
    pub(crate) fn revoke(&mut self, second: usize) {
        let second = &self.devices[second];
        let first = (self.running().into_iter())
            .find(|(index, _)| self.devices[*index].label == second.account);
        let (Some((index, client)), Some(id)) = (first, second.id) else {
            return;
        };
        let revocation = second.revocation.clone();
        revocation.asked.store(true, Relaxed);
        self.start(index, format!("revokes {}", second.label), async move {
            let outcome = client.revoke_device(id, None).await;
            outcome.inspect(|()| revocation.confirmed.store(true, Relaxed))
        });
    }

    fn create_group(&mut self) {
        let Some((index, client)) = self.world.pick(self.running()) else {
            return;
        };
        self.groups += 1;
        let title = format!("group {}", self.groups);
        let invited = self.devices.iter().filter(|_| self.world.chance(0.8));
        let names = Vec::from_iter(invited.map(|it| it.account.clone()));
        self.start(index, format!("creates {title} {names:?}"), async move {
            let created = client.create_group(&title, &names).await?;
            Ok((short(created.id), created.skipped))
        });
    }

    /// The next step in the life of the second device: registered, added to groups, revoked.
    async fn second_device(&mut self, index: usize, group: GroupId) {
        if !self.world.plan.second_device {
            return self.send(index, group, false);
        }
        let second = self.world.plan.accounts;
        match self.devices.get(second) {
            Some(_) if self.world.chance(0.3) => self.revoke(second),
            Some(device) => self.change(index, group, Change::Add, device.account.clone()),
            None => {
                let first = &self.devices[index];
                let Some(client) = first.client() else { return };
                let Ok(phrase @ Some(_)) = client.recovery_phrase().await else {
                    return;
                };
                let (relay, account) = (&self.relay.address, first.account.clone());
                let mut device = Device::new(&self.world, relay, &self.invite, &account, phrase);
                device.recover().await;
                self.devices.push(device);
                self.change(index, group, Change::Add, account);
            }
        }
    }

    fn call<T: Debug>(
        &mut self,
        index: usize,
        group: GroupId,
        what: &str,
        call: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) {
        self.start(index, format!("in {}: {what}", short(group)), call);
    }

    fn start<T: Debug>(
        &mut self,
        index: usize,
        what: String,
        call: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) {
        let (world, who) = (self.world.clone(), self.devices[index].label.clone());
        world.note(&who, &what);
        self.calls.push(tokio::spawn(async move {
            let outcome = call.await;
            world.note(&who, format_args!("{what} -> {outcome:?}"));
        }));
    }
}
