//! Arrivals: log entries that ask a group to add a member's further device.
//!
//! Say Alice links a tablet while Bob adds her to a group. The tablet's call searches her groups
//! after its key packages are written, and Bob's call looks at her devices after his commit is
//! written. So at least one of them sees the other, and appends the arrival. Either can be repeated.
//! A restart forgets who has searched, so the next call makes up for a crash.

use std::{collections::BTreeSet, sync::Arc};

use futures_util::future::join_all;
use sheaf_proto::{Certificate, GroupId, KeyPackage, Leaf, PublicState, Violation, limits};

use super::revocation::GROUPS_AT_ONCE;
use crate::{
    core::{
        Core,
        failure::{Failure, Outcome},
        queues::Submission,
    },
    service::groups::lacks,
    storage::{Offer, Stock, StorageError},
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
        let mut waits = false;
        for some in self.groups_without(device).await?.chunks(GROUPS_AT_ONCE) {
            let tell = |&group| async move {
                match self.present_state(group).await? {
                    Some(state) if !has_new_packages(&state, device, stock) => Ok(true),
                    Some(state) => self.append_arrival(&state, device).await.map(|()| false),
                    None => Ok(false),
                }
            };
            for outcome in join_all(some.iter().map(tell)).await {
                waits |= outcome?;
            }
        }
        // In a cluster nothing is remembered, since another relay could not clear this cache.
        if self.peers.is_none() && !waits {
            searched.insert(device.device(), now);
        }
        Ok(())
    }

    /// Those of `groups` that the device's account is no member of, so that no arrival is to come.
    pub(super) async fn groups_lacking(
        &self,
        device: &Certificate,
        groups: Vec<Vec<u8>>,
    ) -> Outcome<Vec<Vec<u8>>> {
        Violation::check_limit(groups.len(), limits::AWAITED_GROUPS, "groups to ask about")?;
        let mut lacking = Vec::new();
        for group in groups {
            let state = self.present_state(GroupId::from_slice(&group)?).await?;
            lacking.extend(
                state
                    .filter(|it| !it.is_member(device.account()))
                    .map(|_| group),
            );
        }
        Ok(lacking)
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
                && has_new_packages(&state, &device, &stock)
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
        let mut groups = self.past_groups(&account).await?;
        for own in self
            .storage
            .present_groups(vec![device.device()])
            .await?
            .concat()
        {
            groups.remove(&own);
        }
        Ok(Vec::from_iter(groups))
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

/// Whether the group could add the device with any of its packages, if it has evicted it.
fn has_new_packages(state: &PublicState, device: &Certificate, stock: &Stock) -> bool {
    let is_new = |offer: &Offer| {
        let life = KeyPackage::life(stock.last_resort.as_ref() == Some(offer));
        let made = offer.expires.saturating_sub(life);
        state.lets_back((device.account(), device.device()), made)
    };
    stock.offers().all(is_new)
}
