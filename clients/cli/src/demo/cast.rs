//! The demo's members, and the checks behind what it says of them.

use std::{collections::BTreeSet, fmt::Display, ops::Range, time::Duration};

use futures_util::{StreamExt, stream};
use sheaf_sdk::{Client, Error, EventKind, Events, GroupId, GroupInfo, Options, Status, Traffic};
use tokio::time::{sleep, timeout};

use super::progress::Progress;
use crate::failure::Failure;

const NAMES: [&str; 3] = ["alice", "bob", "carol"];
/// The title of the demo's group.
pub(super) const TITLE: &str = "Launch";
/// Members in one commit, and so joining at once.
pub(super) const BATCH: usize = 128;
/// Registrations at once.
const REGISTERING: usize = 16;
/// How long any one member may take over any one step.
const PATIENCE: Duration = Duration::from_secs(300);
/// How long all sockets must be still before and after a measurement.
const STILLNESS: Duration = Duration::from_millis(200);

/// A group whose members each have their own keys, store and TLS connection.
pub(super) struct Cast {
    group: GroupId,
    /// The founder first.
    members: Vec<Member>,
}

pub(super) struct Member {
    client: Client,
    events: Events,
}

impl Member {
    pub(super) async fn register_all(
        places: Range<usize>,
        invite: &str,
    ) -> Result<Vec<Self>, Failure> {
        let count = places.len();
        let mut progress = Progress::new("registering", count);
        let mut registered = stream::iter(places)
            .map(|it| Self::register(it, invite))
            .buffered(REGISTERING);
        let mut members = Vec::new();
        while let Some(member) = registered.next().await {
            members.push(member?);
            progress.advance();
        }
        let connected = members.iter().filter(|it| it.client.traffic().received > 0);
        let devices: BTreeSet<_> = connected.map(|it| it.client.profile().device).collect();
        check(
            devices.len() == count,
            "some members share keys or have no connection",
        )?;
        Ok(members)
    }

    async fn register(index: usize, invite: &str) -> Result<Self, Failure> {
        let name = NAMES
            .get(index)
            .map_or(format!("member-{}", index + 1), |&it| it.into());
        // With the longest timeout, no client's keepalive falls into a measurement.
        let options = Options::in_memory().key_packages(1).timeout(Duration::MAX);
        let client = step(&name, "register", Client::register(options, &name, invite)).await?;
        Ok(Self {
            events: client.events(0),
            client,
        })
    }

    pub(super) fn name(&self) -> &str {
        &self.client.profile().name
    }

    /// Reads on to the event that is `wanted`. Only news of the roster may come before it.
    async fn expect(
        &mut self,
        what: &str,
        wanted: impl Fn(&EventKind) -> bool,
    ) -> Result<(), Failure> {
        loop {
            let event = step(&self.client.profile().name, what, self.events.next()).await?;
            match event.kind {
                kind if wanted(&kind) => return Ok(()),
                EventKind::Joined { .. } | EventKind::Updated { .. } => {}
                EventKind::Changed(change) if change.repair_after.is_none() => {}
                kind => {
                    return Err(broken(format!(
                        "{} was to {what}, but got {kind:?}",
                        self.name()
                    )));
                }
            }
        }
    }

    async fn view(&self, group: GroupId) -> Result<GroupInfo, Failure> {
        step(self.name(), "show the group", self.client.group(group)).await
    }
}

impl Cast {
    /// The first member founds a group and adds the others.
    pub(super) async fn gather(mut members: Vec<Member>, title: &str) -> Result<Self, Failure> {
        let mut progress = Progress::new("joining", members.len());
        let (founder, name) = (members[0].client.clone(), NAMES[0]);
        let create = async {
            let created = founder.create_group(title, &[] as &[&str]).await?;
            created.skipped.done().map(|_| created.id)
        };
        let group = step(name, "found the group", create).await?;
        progress.advance();
        for batch in members[1..].chunks_mut(BATCH) {
            let names: Vec<&str> = batch.iter().map(Member::name).collect();
            let skipped = step(name, "add members", async {
                founder.add(group, &names).await?.done()
            })
            .await?;
            check(
                skipped.is_empty(),
                format_args!("some were not added: {skipped:?}"),
            )?;
            for member in batch {
                member
                    .expect("join", |kind| matches!(kind, EventKind::Joined { .. }))
                    .await?;
                progress.advance();
            }
        }
        // Each now replaces the key package that it was added with, which must not be measured.
        let mut progress = Progress::new("catching up", members.len());
        for member in &members {
            step(member.name(), "catch up", member.client.sync()).await?;
            progress.advance();
        }
        let cast = Self { group, members };
        cast.agreed().await?;
        Ok(cast)
    }

    pub(super) fn len(&self) -> usize {
        self.members.len()
    }

    pub(super) fn name(&self, index: usize) -> &str {
        self.members[index].name()
    }

    pub(super) fn suite(&self) -> &str {
        &self.members[0].client.profile().suite
    }

    /// The founder replaces its keys, in a tree that nobody else has touched. Returns every
    /// member's bytes for that alone.
    pub(super) async fn measure_rotation(&mut self) -> Result<Vec<Traffic>, Failure> {
        let before = self.agreed().await?;
        let others = before.members.iter().filter(|it| it.name != NAMES[0]);
        let fresh = others
            .flat_map(|it| &it.devices)
            .all(|device| device.updated.is_none());
        check(fresh, "the tree is not fresh")?;

        let start = self.traffic_when_still().await?;
        let rotate = async { self.members[0].client.rotate(self.group).await?.done() };
        step(NAMES[0], "rotate its keys", rotate).await?;
        let epoch = before.epoch + 1;
        self.all_expect("see the new keys", |kind| {
            matches!(kind, EventKind::Changed(change) if change.epoch == epoch && change.rotated)
        })
        .await?;
        let end = self.traffic_when_still().await?;

        let after = self.agreed().await?;
        check(
            after.epoch == epoch,
            "another commit fell into the measurement",
        )?;
        check(
            after.authenticator != before.authenticator,
            "the keys have not changed",
        )?;
        Ok(end
            .into_iter()
            .zip(start)
            .map(|(end, start)| end.since(start))
            .collect())
    }

    /// Returns once every member has this very text from this very sender.
    pub(super) async fn say(&mut self, speaker: usize, text: &str) -> Result<(), Failure> {
        let client = self.members[speaker].client.clone();
        let send = async { client.send(self.group, text).await?.seq.done() };
        step(&client.profile().name, "send", send).await?;
        let account = client.profile().account;
        self.all_expect("read the message", |kind| {
            matches!(kind, EventKind::Message(it) if it.account == account && it.text == text)
        })
        .await
    }

    /// The founder removes a member, which stays online.
    pub(super) async fn remove(&mut self, index: usize) -> Result<Member, Failure> {
        let names = [self.name(index).to_owned()];
        let remove = async {
            self.members[0]
                .client
                .remove(self.group, &names)
                .await?
                .done()
        };
        step(NAMES[0], "remove a member", remove).await?;
        self.all_expect(
            "see the removal",
            |kind| matches!(kind, EventKind::Changed(change) if change.removed == names),
        )
        .await?;
        Ok(self.members.remove(index))
    }

    /// Checks that a removed member, having asked the relay for all there is, has no keys for the
    /// group, has only the `messages` from before, and cannot send.
    pub(super) async fn check_shut_out(
        &self,
        outsider: &Member,
        messages: usize,
    ) -> Result<(), Failure> {
        let (name, client) = (outsider.name(), &outsider.client);
        step(name, "catch up", client.sync()).await?;
        let history = step(name, "read its history", client.group_events(self.group, 0)).await?;
        let read = history
            .iter()
            .filter(|it| matches!(it.kind, EventKind::Message(_)))
            .count();
        check(
            read == messages,
            format_args!("{name} has {read} messages, not {messages}"),
        )?;
        let view = outsider.view(self.group).await?;
        let keyless = view.status == Status::Removed && view.authenticator.is_none();
        check(keyless, format_args!("{name} still has the group's keys"))?;
        let refused = matches!(
            client.send(self.group, "Hello?").await,
            Err(Error::Inactive(_))
        );
        check(refused, format_args!("{name} can still send"))
    }

    /// The group as all its members see it: with all of them, and one authenticator.
    pub(super) async fn agreed(&self) -> Result<GroupInfo, Failure> {
        let first = self.members[0].view(self.group).await?;
        check(
            first.members.len() == self.len(),
            "the roster is not the demo's members",
        )?;
        for member in &self.members {
            let view = member.view(self.group).await?;
            let agrees = view.authenticator.is_some() && view.authenticator == first.authenticator;
            check(
                agrees,
                format_args!("{} has another authenticator", member.name()),
            )?;
        }
        Ok(first)
    }

    async fn all_expect(
        &mut self,
        what: &str,
        wanted: impl Fn(&EventKind) -> bool,
    ) -> Result<(), Failure> {
        let mut progress = Progress::new("delivering to", self.len());
        for member in &mut self.members {
            member.expect(what, &wanted).await?;
            progress.advance();
        }
        Ok(())
    }

    /// Waits until the sockets are quiet, and returns each member's byte counts. In a large group
    /// the relay's keepalives may never pause, so they are told apart by size: a ping is 39 bytes,
    /// and no call is as small as two of them.
    async fn traffic_when_still(&self) -> Result<Vec<Traffic>, Failure> {
        const KEEPALIVE_BYTES: u64 = 2 * 39;
        let read = || {
            self.members
                .iter()
                .map(|it| it.client.traffic())
                .collect::<Vec<_>>()
        };
        let settle = async {
            loop {
                let earlier = read();
                sleep(STILLNESS).await;
                let now = read();
                let mut moved = now
                    .iter()
                    .zip(earlier)
                    .map(|(now, earlier)| now.since(earlier));
                if moved.all(|it| it.sent + it.received <= KEEPALIVE_BYTES) {
                    return Ok(now);
                }
            }
        };
        step("the group", "fall quiet", settle).await
    }
}

async fn step<T>(
    who: &str,
    what: &str,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Failure> {
    match timeout(PATIENCE, work).await {
        Ok(result) => result.map_err(|error| broken(format!("{who} could not {what}: {error}"))),
        Err(_) => Err(broken(format!("{who} did not {what} within {PATIENCE:?}"))),
    }
}

fn check(holds: bool, otherwise: impl Display) -> Result<(), Failure> {
    if holds {
        Ok(())
    } else {
        Err(broken(otherwise))
    }
}

fn broken(problem: impl Display) -> Failure {
    Failure::new(format_args!("the demo failed: {problem}"))
}
