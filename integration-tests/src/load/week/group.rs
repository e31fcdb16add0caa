//! A group that lives through simulated time, one event after the other.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use sheaf_proto::Hash;
use sheaf_sdk::{Client, GroupId, Options};

use super::{
    clock::{Clock, HOUR},
    crowd::{Crowd, TEXT},
};
use crate::load::{
    checks, founding,
    members::{self, AT_ONCE, Enrolment},
    run::Run,
    stats::mean,
};

/// The whole devices look at the clock at least this often. All their logins and checks of key
/// packages then fall on the same moments.
const TICK: u64 = HOUR / 2;
/// How many messages are sent to find the bytes of one.
const LONE_MESSAGES: usize = 16;

/// Each member is known by the index of its leaf.
pub(super) struct Group<'a> {
    run: &'a Run<'a>,
    id: GroupId,
    clock: Clock,
    size: usize,
    /// The sample, and the crowd's guide. Each comes with the last key that its leaf was seen with.
    whole: BTreeMap<usize, (Client, Hash)>,
    sample: BTreeSet<usize>,
    /// Absent if all members are whole devices.
    crowd: Option<Crowd>,
    /// A device in no group. What it receives is no cost of the group.
    control: Client,
    roster: BTreeSet<String>,
    messages: usize,
    /// When, and by whom.
    updates: Vec<(u64, usize)>,
}

/// What has happened in some time.
pub(super) struct Period {
    /// What a member of the sample received, less what the control did.
    pub(super) download: f64,
    /// Each one's seconds from the start, and its member.
    pub(super) updates: Vec<(u64, usize)>,
    pub(super) commits: u64,
}

impl<'a> Group<'a> {
    /// Makes a group of `size` members with a fresh tree.
    pub(super) async fn assemble(run: &'a Run<'a>, clock: Clock, size: usize) -> Result<Self> {
        let (enrolment, sample) = (Enrolment::new(run), members::sample(run, size));
        let guide = (0..size).find(|it| !sample.contains(it));
        let is_whole = |leaf| sample.contains(&leaf) || Some(leaf) == guide || leaf == size;
        let register = async |leaf: usize| {
            // Working in place saves a thread's wake-up in each of many thousand steps.
            let home = Options::in_memory().deterministic(rand::random());
            let (_, client) = enrolment
                .register_in(home.clock(clock.reader()), leaf)
                .await?;
            if !is_whole(leaf) {
                client.close().await?;
            }
            anyhow::Ok(client)
        };
        run.progress.step("registering", size + 1);
        let clients = stream::iter(0..=size).map(register).buffered(AT_ONCE);
        let mut clients: Vec<Client> = clients.try_collect().await?;
        let control = clients.pop().context("nobody has registered")?;
        let names = Vec::from_iter(clients.iter().map(|it| checks::name(it).to_owned()));
        let id = founding::create(&clients[0]).await?;
        founding::add_all(run, &clients[0], id, &names[1..]).await?;

        run.progress.step("joining", sample.len());
        let (mut whole, mut others) = (BTreeMap::new(), BTreeMap::new());
        for (leaf, client) in clients.into_iter().enumerate() {
            if is_whole(leaf) {
                client.sync().await?;
                let key = leaf_key(&client, id).await?;
                whole.insert(leaf, (client, key));
            } else {
                others.insert(leaf, client.identity());
            }
        }
        let crowd = match guide {
            Some(leaf) => Some(Crowd::new(whole[&leaf].0.clone(), id, &clock, others).await?),
            None => None,
        };
        Ok(Self {
            run,
            id,
            clock,
            size,
            whole,
            sample,
            crowd,
            control,
            roster: BTreeSet::from_iter(names),
            messages: 0,
            updates: Vec::new(),
        })
    }

    /// All that a member sends and receives for its first message, and for the update before it.
    pub(super) async fn first_message(&mut self) -> Result<f64> {
        let member = *self.sample.iter().nth(1).context("the sample has two")?;
        let client = self.whole[&member].0.clone();
        self.settle().await?;
        let before = client.traffic();
        self.speak(member).await?;
        ensure!(
            self.updates.last().map(|it| it.1) == Some(member),
            "check failed: a first message came without an update"
        );
        let traffic = client.traffic().since(before);
        Ok((traffic.sent + traffic.received) as f64)
    }

    /// What a member receives of a message that comes alone, with no update before it.
    pub(super) async fn lone_message(&mut self) -> Result<f64> {
        let (mut costs, all) = (Vec::new(), Vec::from_iter(0..self.size));
        let senders = all.chunks(self.size.div_ceil(LONE_MESSAGES));
        for sender in senders.map(|some| some[some.len() / 2]) {
            // The first may need an update.
            self.speak(sender).await?;
            let before = self.received(Some(sender));
            self.speak(sender).await?;
            costs.push(self.received(Some(sender)) - before);
        }
        Ok(mean(&costs, |it| *it))
    }

    /// Lets `length` seconds pass. `messages` says, in order, after how many of them who sends one.
    pub(super) async fn live(
        &mut self,
        step: &'static str,
        length: u64,
        messages: impl Iterator<Item = (u64, usize)>,
    ) -> Result<Period> {
        self.run.progress.step(step, (length / TICK) as usize);
        let (start, mut messages) = (self.clock.now(), messages.peekable());
        let (received, epoch) = self.catch_up().await?;
        self.updates.clear();
        for tick in (start + TICK..=start + length).step_by(TICK as usize) {
            while self.clock.now() < tick {
                let message = messages.peek().map(|it| start + it.0);
                let due = self.crowd.as_ref().and_then(Crowd::next_due);
                let now = message.into_iter().chain(due).fold(tick, u64::min);
                self.clock.set(now);
                self.settle().await?;
                while let Some(crowd) = &mut self.crowd
                    && let Some(member) = crowd.update_one().await?
                {
                    self.updates.push((now, member));
                    self.settle().await?;
                }
                while let Some((_, member)) = messages.next_if(|it| start + it.0 <= now) {
                    self.speak(member).await?;
                }
            }
            self.control.settle().await?;
            self.run.progress.advance(1);
        }
        let (received_then, epoch_then) = self.catch_up().await?;
        Ok(Period {
            download: received_then - received,
            updates: Vec::from_iter(self.updates.iter().map(|it| (it.0 - start, it.1))),
            commits: epoch_then - epoch,
        })
    }

    /// Checks that all whole devices agree, and that each has had every message and no trouble.
    pub(super) async fn finish(self) -> Result<()> {
        self.run.progress.step("checking", self.whole.len());
        let clients = Vec::from_iter(self.whole.values().map(|it| &it.0));
        let secret = checks::secret(clients[0], self.id).await?;
        for client in &clients {
            checks::all(client, self.id, (&secret, &self.roster, self.messages)).await?;
            self.run.progress.advance(1);
        }
        for client in clients.into_iter().chain([&self.control]) {
            client.close().await?;
        }
        Ok(())
    }

    async fn speak(&mut self, member: usize) -> Result<()> {
        let seq = match (self.whole.get(&member), &mut self.crowd) {
            (Some((client, _)), _) => client.send(self.id, TEXT).await?.seq.done()?,
            (None, crowd) => {
                let crowd = crowd.as_mut().context("the leaf is empty")?;
                let (updated, seq) = crowd.speak(member).await?;
                self.updates
                    .extend(updated.then_some((self.clock.now(), member)));
                seq
            }
        };
        self.messages += 1;
        self.deliver(seq).await?;
        self.settle().await
    }

    /// Lets each whole device do what is due, and waits until the others have had all that the relay
    /// sends them of it.
    async fn settle(&mut self) -> Result<()> {
        if let Some(commit) = self.crowd.as_mut().and_then(Crowd::take_commit) {
            self.deliver(commit).await?;
        }
        for leaf in Vec::from_iter(self.whole.keys().copied()) {
            let client = self.whole[&leaf].0.clone();
            client.settle().await?;
            let own = client.stand_in(self.id, leaf as u32).await?;
            let key = *own.group.leaf().context("the leaf is empty")?.key_hash();
            if key != self.whole[&leaf].1 {
                self.whole.insert(leaf, (client, key));
                self.updates.push((self.clock.now(), leaf));
                // The relay may keep a renewal until it has something else to deliver.
                if own.group.public().renewals() == 0 {
                    self.deliver(own.cursor.seq).await?;
                }
                if let Some(crowd) = &mut self.crowd {
                    crowd.catch_up().await?;
                }
            }
        }
        Ok(())
    }

    /// Waits until the commit or the message at `seq` has reached all whole devices. It costs no byte.
    async fn deliver(&self, seq: u64) -> Result<()> {
        for (client, _) in self.whole.values() {
            client.reach(self.id, seq).await?;
        }
        Ok(())
    }

    /// Fetches what the relay has kept. Gives the group's bytes for a member so far, and the epoch.
    async fn catch_up(&mut self) -> Result<(f64, u64)> {
        for client in self.whole.values().map(|it| &it.0).chain([&self.control]) {
            client.sync().await?;
        }
        let epoch = checks::secret(&self.whole[&0].0, self.id).await?.epoch;
        let control = self.control.traffic().received as f64;
        Ok((self.received(None) - control, epoch))
    }

    /// The mean of the sample, without one member.
    fn received(&self, except: Option<usize>) -> f64 {
        let counted = self.sample.iter().filter(|it| Some(**it) != except);
        let bytes = Vec::from_iter(counted.map(|it| self.whole[it].0.traffic().received));
        mean(&bytes, |it| *it as f64)
    }
}

async fn leaf_key(client: &Client, id: GroupId) -> Result<Hash> {
    let machine = client.machine(id).await?;
    Ok(*machine.leaf().context("the leaf is empty")?.key_hash())
}
