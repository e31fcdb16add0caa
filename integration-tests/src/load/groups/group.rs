//! A group under load: its sample is online, and the other members connect only to act.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use sheaf_sdk::{Client, Exported, GroupId};

use crate::load::{
    checks, founding,
    members::{self, AT_ONCE, Account, Arrival, Member},
    report::Figure,
    run::Run,
    stats::mean,
};

/// How many leaves share a parent in the tree.
const SIBLINGS: usize = 16;

/// Each member is known by the index of its leaf in the tree. The founder has leaf 0.
pub(super) struct Group<'a> {
    run: &'a Run<'a>,
    pub(super) id: GroupId,
    pub(super) founder: Client,
    pub(super) online: BTreeMap<usize, Member>,
    /// The members that have not connected yet. Each connects once, and is then dropped to save memory.
    waiting: BTreeMap<usize, Account>,
    pub(super) roster: BTreeSet<String>,
    size: usize,
}

/// The bytes of one commit.
#[derive(Clone, Copy)]
pub(super) struct Cost {
    /// All that the committer sent.
    pub(super) upload: f64,
    /// All that the committer received: the keys that it encrypts to, and the relay's answers.
    pub(super) fetched: f64,
    /// What another member received, as the mean of those online.
    pub(super) download: f64,
    /// The bytes that all members sent and received. An offline member counts as the mean of those online.
    pub(super) total: f64,
    /// From the request until all who are online have applied the commit.
    pub(super) time: Duration,
}

impl Cost {
    /// The mean bytes of some commits.
    pub(super) fn figures(costs: &[Self]) -> Vec<Figure> {
        vec![
            Figure::bytes("upload", mean(costs, |it| it.upload)),
            Figure::bytes("fetched", mean(costs, |it| it.fetched)),
            Figure::bytes("download", mean(costs, |it| it.download)),
            Figure::bytes("total", mean(costs, |it| it.total)),
        ]
    }
}

impl<'a> Group<'a> {
    /// Makes a group of `size` members with a fresh tree, and connects the sample.
    pub(super) async fn assemble(run: &'a Run<'a>, size: usize) -> Result<Self> {
        let mut group = Self::found(run, size).await?;
        group.add_everybody().await?;
        let sample = group.sample();
        group.connect(|leaf| sample.contains(&leaf)).await?;
        Ok(group)
    }

    /// Registers `size` accounts, of which the first founds a group alone.
    pub(super) async fn found(run: &'a Run<'a>, size: usize) -> Result<Self> {
        let accounts = members::register(run, size).await?;
        let mut waiting = BTreeMap::from_iter(accounts.into_iter().enumerate());
        run.progress.step("founding", 1);
        let first = waiting.remove(&0).context("a group needs a founder")?;
        let first = first.connect().await?;
        let founder = first.client.clone();
        Ok(Self {
            run,
            id: founding::create(&founder).await?,
            founder,
            roster: BTreeSet::from([first.name().to_owned()]),
            online: BTreeMap::from([(0, first)]),
            waiting,
            size,
        })
    }

    pub(super) async fn add_everybody(&mut self) -> Result<()> {
        let names = Vec::from_iter(self.waiting.values().map(|it| it.name.clone()));
        founding::add_all(self.run, &self.founder, self.id, &names).await?;
        self.roster.extend(names);
        Ok(())
    }

    /// Lets the members at the `wanted` leaves join. Each must get the founder's secret. Only the
    /// sample stays online.
    pub(super) async fn connect(&mut self, wanted: impl Fn(usize) -> bool) -> Result<Vec<Arrival>> {
        let accounts = Vec::from_iter(self.waiting.extract_if(.., |leaf, _| wanted(*leaf)));
        let (id, progress) = (self.id, self.run.progress);
        let (sample, secret) = (self.sample(), self.secret().await?);
        let join = async |(leaf, account): (usize, Account)| {
            let member = account.connect().await?;
            checks::shares(&member.client, id, &secret).await?;
            progress.advance(1);
            let arrival = member.arrival;
            if sample.contains(&leaf) {
                return anyhow::Ok((arrival, Some((leaf, member))));
            }
            member.disconnect().await?;
            Ok((arrival, None))
        };
        progress.step("joining", accounts.len());
        let joins = stream::iter(accounts).map(join).buffer_unordered(AT_ONCE);
        let (arrivals, staying): (Vec<_>, Vec<_>) = joins.try_collect().await?;
        self.online.extend(staying.into_iter().flatten());
        Ok(arrivals)
    }

    /// Makes the tree full. After one update below each lowest node, no node is blank and no leaf is
    /// unmerged.
    pub(super) async fn fill(&mut self) -> Result<()> {
        self.fill_from((0..self.size).step_by(SIBLINGS)).await
    }

    /// Sets only the nodes that the founder encrypts to, which takes far fewer updates.
    pub(super) async fn fill_beside_founder(&mut self) -> Result<()> {
        let beside = |&leaf: &usize| leaf < SIBLINGS.pow(height(leaf) + 1);
        let leaves = (SIBLINGS..self.size).step_by(SIBLINGS).filter(beside);
        self.fill_from(leaves).await
    }

    /// The highest nodes come first, so that few updates must encrypt to many leaves.
    async fn fill_from(&mut self, leaves: impl Iterator<Item = usize>) -> Result<()> {
        let mut leaves = Vec::from_iter(leaves);
        leaves.sort_by_key(|&leaf| Reverse(height(leaf)));
        let costs = self.update_each("filling the tree", leaves.into_iter());
        costs.await.map(drop)
    }

    pub(super) async fn reopen_founder(&mut self) -> Result<()> {
        let founder = self.online.remove(&0).context("the founder is offline")?;
        let founder = founder.disconnect().await?.connect().await?;
        self.founder = founder.client.clone();
        self.online.insert(0, founder);
        Ok(())
    }

    /// The rest of the sample go offline, and wait like the other members.
    pub(super) async fn keep_first_and_last(&mut self) -> Result<()> {
        let between = Vec::from_iter(self.online.extract_if(1..self.size - 1, |_, _| true));
        for (leaf, member) in between {
            self.waiting.insert(leaf, member.disconnect().await?);
        }
        Ok(())
    }

    /// The members at these leaves replace their keys, one after the other.
    pub(super) async fn update_each(
        &mut self,
        step: &'static str,
        leaves: impl ExactSizeIterator<Item = usize>,
    ) -> Result<Vec<Cost>> {
        self.run.progress.step(step, leaves.len());
        let mut costs = Vec::new();
        for leaf in leaves {
            if let Some(member) = self.online.get(&leaf) {
                costs.push(self.update(&member.client).await?);
            } else {
                let account = self.waiting.remove(&leaf).context("the leaf is empty")?;
                let member = account.connect().await?;
                costs.push(self.update(&member.client).await?);
                member.disconnect().await?;
            }
            self.run.progress.advance(1);
        }
        Ok(costs)
    }

    pub(super) async fn update(&self, committer: &Client) -> Result<Cost> {
        let rotate = async { Ok(committer.rotate(self.id).await?.done()?) };
        self.commit(committer, rotate).await
    }

    /// Counts the bytes of a request that makes one commit, until all who are online share its secret.
    pub(super) async fn commit(
        &self,
        committer: &Client,
        request: impl Future<Output = Result<()>>,
    ) -> Result<Cost> {
        let readers = self
            .clients()
            .filter(|it| it.profile() != committer.profile());
        let readers = Vec::from_iter(readers.map(|it| (it, it.traffic(), it.last_event())));
        let epoch = checks::secret(committer, self.id).await?.epoch;
        let (before, start) = (committer.traffic(), Instant::now());
        request.await?;
        let secret = checks::secret(committer, self.id).await?;
        ensure!(
            secret.epoch == epoch + 1,
            "check failed: one request led from epoch {epoch} to {}",
            secret.epoch
        );
        let (mut sent, mut received) = (0, 0);
        for &(reader, before, cursor) in &readers {
            checks::reaches(reader, cursor, secret.epoch).await?;
            checks::shares(reader, self.id, &secret).await?;
            let traffic = reader.traffic().since(before);
            sent += traffic.sent;
            received += traffic.received;
        }
        let (own, time) = (committer.traffic().since(before), start.elapsed());
        let each = |bytes: u64| bytes as f64 / readers.len().max(1) as f64;
        let others = each(sent + received) * (self.roster.len() - 1) as f64;
        Ok(Cost {
            upload: own.sent as f64,
            fetched: own.received as f64,
            download: each(received),
            total: (own.sent + own.received) as f64 + others,
            time,
        })
    }

    /// The full checks: all who are online have one secret, the right roster, and an untroubled
    /// history with this many messages.
    pub(super) async fn verify(&self, messages: usize) -> Result<()> {
        self.run.progress.step("checking", self.online.len());
        self.founder.sync().await?;
        let secret = self.secret().await?;
        for client in self.clients() {
            checks::all(client, self.id, (&secret, &self.roster, messages)).await?;
            self.run.progress.advance(1);
        }
        Ok(())
    }

    /// Verifies, and disconnects everybody.
    pub(super) async fn finish(self, messages: usize) -> Result<()> {
        self.verify(messages).await?;
        self.run.progress.step("disconnecting", self.online.len());
        for member in self.online.into_values() {
            member.disconnect().await?;
            self.run.progress.advance(1);
        }
        Ok(())
    }

    pub(super) async fn secret(&self) -> Result<Exported> {
        checks::secret(&self.founder, self.id).await
    }

    pub(super) fn clients(&self) -> impl Iterator<Item = &Client> {
        self.online.values().map(|it| &it.client)
    }

    pub(super) fn sample(&self) -> BTreeSet<usize> {
        members::sample(self.run, self.size)
    }
}

/// How many nodes have this leaf as their first leaf.
fn height(leaf: usize) -> u32 {
    leaf.trailing_zeros() / SIBLINGS.ilog2()
}
