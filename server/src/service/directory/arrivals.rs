//! Arrivals: log entries that ask a group to add a member's further device.
//!
//! Say Alice links a tablet while Bob adds her to a group. The tablet's call searches her groups
//! after its key packages are written, and Bob's call looks at her devices after his commit is
//! written. So at least one of them sees the other, and appends the arrival. Either can be repeated.
//! A restart forgets who has searched, so the next call makes up for a crash.

use std::{collections::BTreeSet, sync::Arc};

use futures_util::future::join_all;
use sheaf_proto::{Certificate, GroupId, Leaf, PublicState};

use super::revocation::GROUPS_AT_ONCE;
use crate::{
    core::{
        Core,
        failure::{Failure, Outcome},
        queues::Submission,
    },
    service::groups::lacks,
    storage::{Stock, StorageError},
};

const DAY: u64 = 24 * 60 * 60;

impl Core {
    /// Tells each group that lacks `device`, if it has key packages. Outside a cluster the search is
    /// made once a day.
    pub(super) async fn arrive(
        self: &Arc<Self>,
        device: &Certificate,
        stock: &Stock,
    ) -> Outcome<()> {
        let (searched, now) = (&self.directory.searched, self.now());
        if stock.offers().next().is_none() {
            searched.remove(device.device());
            return Ok(());
        }
        if searched
            .get(device.device())
            .is_some_and(|time| time.abs_diff(now) < DAY)
        {
            return Ok(());
        }
        for some in self.groups_without(device).await?.chunks(GROUPS_AT_ONCE) {
            let tell = |&group| async move {
                match self.present_state(group).await? {
                    Some(state) => self.append_arrival(&state, device).await,
                    None => Ok(()),
                }
            };
            join_all(some.iter().map(tell))
                .await
                .into_iter()
                .collect::<Outcome<()>>()?;
        }
        // In a cluster nothing is remembered, since another relay could not clear this cache.
        if self.peers.is_none() {
            searched.insert(device.device(), now);
        }
        Ok(())
    }

    /// Appends an arrival for each device that the commit of `epoch` left out of the accounts that it
    /// added. A failure is only logged, since each device makes up for it when it next stocks.
    pub(crate) async fn notice_left_out(self: &Arc<Self>, group: GroupId, epoch: u64) {
        if let Err(error) = self.tell_of_left_out(group, epoch).await {
            tracing::warn!(%error, "a group may not know of a member's device yet");
            self.directory.searched.clear();
        }
    }

    async fn tell_of_left_out(self: &Arc<Self>, group: GroupId, epoch: u64) -> Outcome<()> {
        let Some(state) = self.present_state(group).await? else {
            return Ok(());
        };
        let joiners = state.tree().leaves().filter(|leaf| leaf.joined() == epoch);
        let names: BTreeSet<&str> = joiners.map(|leaf| leaf.certificate().name()).collect();
        let names = names.into_iter().map(|name| name.parse().ok()).collect();
        let accounts = self.storage.accounts_named(names).await?;
        for wire in accounts.into_iter().flatten().flat_map(|it| it.devices) {
            let device = self.stored_certificate(wire)?;
            if !lacks(&state, &device) {
                continue;
            }
            self.directory.searched.remove(device.device());
            // A founder's other devices were not left out: no commit could have added them yet.
            if epoch > 0
                && let Some(stock) = self.storage.stock(device.device()).await?
                && stock.offers().next().is_some()
            {
                self.append_arrival(&state, &device).await?;
            }
        }
        Ok(())
    }

    /// The groups that may have the account as a member, and do not have this device.
    async fn groups_without(&self, device: &Certificate) -> Outcome<Vec<GroupId>> {
        let account = self.storage.account(device.account()).await?;
        let account = account.ok_or_else(|| StorageError::damaged("a device has no account"))?;
        let mut ids = self.device_ids(&account.devices)?;
        ids.retain(|&id| id != device.device());
        let mut others = self.groups_of_revoked(&account).await?;
        if ids.is_empty() && others.is_empty() {
            return Ok(Vec::new());
        }
        ids.push(device.device());
        let mut groups = self.storage.present_groups(ids).await?;
        let own = BTreeSet::from_iter(groups.pop().unwrap_or_default());
        others.extend(groups.into_iter().flatten());
        Ok(others.difference(&own).copied().collect())
    }

    async fn append_arrival(
        self: &Arc<Self>,
        state: &PublicState,
        device: &Certificate,
    ) -> Outcome<()> {
        if !lacks(state, device) {
            return Ok(());
        }
        // `since` only tells an account's memberships apart, so any fixed number does without a leaf.
        let senior = state.leaves_of(device.account()).map(Leaf::joined).min();
        let since = senior.unwrap_or(u64::MAX);
        let arrival = Submission::arrival(device.clone(), self.now() / DAY, since);
        match self.append(state.group(), arrival).await {
            // The group no longer lacks the device, or has no room for it.
            Ok(_) | Err(Failure::Refused(_)) => Ok(()),
            Err(failure) => Err(failure),
        }
    }
}
