//! What a commit does to the parts of the state that later features have added: account keys, the
//! profile's hash, evicted devices and the heir.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use super::operations::{Changes, roles_mut};
use crate::{
    ids::{AccountId, Hash},
    key_history::KeyHistory,
    limits,
    realm::ACCOUNT_KEYS,
    state::{CurrentKey, PublicState},
    tree::Leaf,
    violation::{Violation, ensure},
};

/// The authorised operations of those features.
#[derive(Default)]
pub(super) struct Plan {
    histories: BTreeMap<AccountId, KeyHistory>,
    pub(super) evicted: BTreeMap<u32, Leaf>,
    pub(super) profile: Option<Hash>,
    pub(super) heir: Option<Option<AccountId>>,
}

impl Plan {
    pub(super) fn take_history(
        &mut self,
        state: &PublicState,
        history: KeyHistory,
    ) -> Result<(), Violation> {
        let account = history.account();
        let follows = history.witnesses_since(state.key_id(account)).is_some();
        ensure(follows, Violation::RivalKey)?;
        match self.histories.entry(account) {
            Entry::Vacant(entry) => drop(entry.insert(history)),
            Entry::Occupied(_) => return Err(Violation::RivalKey),
        }
        Ok(())
    }

    pub(super) fn evict(
        &mut self,
        state: &PublicState,
        index: u32,
        time: u64,
    ) -> Result<(), Violation> {
        let stale = state
            .tree()
            .leaf(index)
            .filter(|it| it.stale_from() <= time);
        let stale = stale.filter(|_| state.has_rules_2());
        self.evicted
            .insert(index, stale.ok_or(Violation::NotStale)?.clone());
        ensure(
            self.evicted.len() <= state.room_for_evicted(),
            Violation::NotStale,
        )
    }

    /// The leaves that go: the stale ones, and those that a new key has not endorsed.
    pub(super) fn removed(&self, before: &PublicState) -> Result<Vec<u32>, Violation> {
        let mut removed = Vec::from_iter(self.evicted.keys().copied());
        for history in self.replacements(before) {
            for leaf in before.leaves_of(history.account()) {
                if history.endorsement(leaf.certificate.device()).is_none() {
                    // Otherwise any member could remove a device by leaving its endorsement out.
                    let kept = history.keeps(leaf.certificate.device());
                    ensure(!kept, Violation::NotEndorsed)?;
                    removed.push(leaf.index);
                }
            }
        }
        Ok(removed)
    }

    /// Updates the list of evicted devices. It comes before that of members without a leaf, who do
    /// not expire while the group waits for a device of theirs.
    pub(super) fn settle_dormant(
        &self,
        before: &PublicState,
        next: &mut PublicState,
        gone: impl Fn(AccountId) -> bool,
        changes: &mut Changes,
    ) {
        let replaced = Vec::from_iter(self.replacements(before));
        let mut dormant = before.roles.additions.dormant.clone();
        let evicted = self.evicted.values().map(Leaf::certificate);
        dormant.extend(evicted.map(|it| ((it.account(), it.device()), next.time)));
        dormant.retain(|&(account, device), since| {
            let dropped = |it: &&KeyHistory| it.account() == account && !it.keeps(device);
            // By then every key package from before its eviction has expired.
            let forgotten = next.time >= since.saturating_add(limits::LAST_RESORT_LIFE);
            !(gone(account)
                || next.is_revoked(device)
                || next.find_device(account, device).is_some()
                || replaced.iter().any(dropped)
                || forgotten && next.has_leaf(account))
        });
        let waits = |it: &&Leaf| {
            let device = &it.certificate;
            dormant.contains_key(&(device.account(), device.device()))
        };
        changes.evicted = self.evicted.values().filter(waits).cloned().collect();
        if dormant != before.roles.additions.dormant {
            roles_mut(next).additions.dormant = dormant;
        }
    }

    /// The members whose new keys no known device has signed or committed. They lose their roles.
    pub(super) fn unvouched(
        &self,
        before: &PublicState,
        sender: &Leaf,
        time: u64,
    ) -> BTreeSet<AccountId> {
        let (all, by) = (self.replacements(before), sender.certificate.device());
        let unvouched = all.filter(|it| !before.is_vouched_for(it, by, time));
        unvouched.map(KeyHistory::account).collect()
    }

    /// Gives members their new keys, once the commit has settled who is a member.
    pub(super) fn settle_keys(
        &self,
        before: &PublicState,
        next: &mut PublicState,
        changes: &mut Changes,
    ) -> Result<(), Violation> {
        for (&account, history) in &self.histories {
            ensure(next.is_member(account), Violation::UnknownAccount)?;
            if before.key_id(account) != history.id() {
                let current = CurrentKey {
                    key: history.key().to_vec(),
                    endorsements: BTreeMap::new(),
                };
                roles_mut(next).additions.keys.insert(account, current);
            }
            changes.keys.push(history.clone());
        }
        let touched = changes.added.iter().chain(&changes.removed);
        let touched = touched.map(|it| it.certificate.account());
        let dropped = changes.dropped.iter().map(|it| it.0);
        for account in touched.chain(dropped).chain(self.histories.keys().copied()) {
            self.settle_endorsements(next, account)?;
        }
        note_newcomers(before, next, changes);
        Ok(())
    }

    /// Leaves a member that has replaced its key with exactly one endorsement for each leaf.
    fn settle_endorsements(
        &self,
        next: &mut PublicState,
        account: AccountId,
    ) -> Result<(), Violation> {
        let Some(mut current) = next.roles.additions.keys.get(&account).cloned() else {
            return Ok(());
        };
        let mut known = std::mem::take(&mut current.endorsements);
        for device in next.leaves_of(account).map(|it| it.certificate.device()) {
            let given = || Some(self.histories.get(&account)?.endorsement(device)?.to_vec());
            let signature = known.remove(&device).or_else(given);
            (current.endorsements).insert(device, signature.ok_or(Violation::NotEndorsed)?);
        }
        match next.is_member(account) {
            true => roles_mut(next).additions.keys.insert(account, current),
            false => roles_mut(next).additions.keys.remove(&account),
        };
        Ok(())
    }

    pub(super) fn settle_rest(&self, next: &mut PublicState) -> Result<(), Violation> {
        if let Some(profile) = self.profile {
            roles_mut(next).additions.profile = Some(profile);
        }
        if let Some(heir) = self.heir {
            let is_member = heir.is_none_or(|it| next.is_member(it));
            ensure(is_member, Violation::UnknownAccount)?;
            roles_mut(next).additions.heir = heir;
        }
        Ok(())
    }

    fn replacements(&self, before: &PublicState) -> impl Iterator<Item = &KeyHistory> {
        self.histories.values().filter(|it| before.lags_behind(it))
    }
}

/// The founder's further devices come in the first commit, and so count as having come with it.
fn note_newcomers(before: &PublicState, next: &mut PublicState, changes: &Changes) {
    let mut newcomers = before.roles.additions.newcomers.clone();
    newcomers.retain(|&(account, device), since| {
        next.time < since.saturating_add(limits::NEWCOMER)
            && next.find_device(account, device).is_some()
    });
    let added = changes.added.iter().map(Leaf::certificate);
    let further = added.filter(|it| next.epoch > 1 && before.is_member(it.account()));
    if next.has(ACCOUNT_KEYS) {
        newcomers.extend(further.map(|it| ((it.account(), it.device()), next.time)));
    }
    if newcomers != before.roles.additions.newcomers {
        roles_mut(next).additions.newcomers = newcomers;
    }
}
