//! Authorising and applying a commit's operations.
//!
//! Every operation is authorised against the state before the commit. The effects then come in a
//! fixed order, however the commit lists them: removals, adds, the list of members without a leaf,
//! account keys, changes of role, and invite links.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{additions, links};
use crate::{
    identity::{Deletion, Revocation},
    ids::{AccountId, DeviceId, LinkId, fixed},
    key_history::KeyHistory,
    knock, limits,
    package::KeyPackage,
    realm::ACCOUNT_KEYS,
    request::NoticeKind,
    state::{Absent, PublicState, Roles, optional},
    tree::Leaf,
    violation::{Violation, ensure, required},
    wire::{self, operation::Kind},
};

/// What a commit's operations changed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Changes {
    /// The new leaves, in the order of the operations.
    pub added: Vec<Leaf>,
    /// The accounts that an invite link has admitted, each with one of those leaves.
    pub admitted: BTreeMap<AccountId, LinkId>,
    /// The leaves that are gone, for whichever reason.
    pub removed: Vec<Leaf>,
    /// Those of them that were stale, and may come back.
    pub evicted: Vec<Leaf>,
    /// The keys and endorsements that it has brought.
    pub keys: Vec<KeyHistory>,
    /// The accounts that an admin removed.
    pub expelled: BTreeSet<AccountId>,
    /// The accounts that were removed at their own request.
    pub left: BTreeSet<AccountId>,
    /// The members that had no leaf, and were removed or have been without one for too long.
    pub dropped: Vec<(AccountId, Absent)>,
    /// The accounts that became admins.
    pub promoted: Vec<AccountId>,
    /// The accounts that are still members and no longer admins.
    pub demoted: Vec<AccountId>,
}

impl Changes {
    /// The leaves that are gone, without those that were only evicted.
    pub fn gone_for_good(&self) -> impl Iterator<Item = &Leaf> {
        let evicted = BTreeSet::from_iter(self.evicted.iter().map(Leaf::index));
        self.removed
            .iter()
            .filter(move |it| !evicted.contains(&it.index))
    }
}

pub(super) fn apply(
    before: &PublicState,
    next: &mut PublicState,
    sender: &Leaf,
    operations: &[wire::Operation],
) -> Result<Changes, Violation> {
    Violation::check_limit(
        operations.len(),
        limits::OPERATIONS,
        "operations in a commit",
    )?;
    let mut plan = Plan::default();
    for operation in operations {
        plan.authorise(
            before,
            next,
            sender,
            required(&operation.kind, "operation")?,
        )?;
    }
    let realm = &before.realm;
    realm.verify_all(&Vec::from_iter(
        plan.adds.iter().flat_map(|it| it.claims(realm)),
    ))?;
    let mut changes = Changes::default();
    plan.remove(before, next, sender, &mut changes)?;
    for package in std::mem::take(&mut plan.adds) {
        changes.added.push(plan.add(next, package)?);
    }
    next.roster.shed();
    let additions = &plan.additions;
    additions.settle_dormant(before, next, |it| plan.removes(it), &mut changes);
    plan.settle_absent(before, next, &mut changes);
    additions.settle_keys(before, next, &mut changes)?;
    additions.settle_rest(next)?;
    let unvouched = additions.unvouched(before, sender, next.time);
    plan.settle_roles(before, next, &unvouched, &mut changes)?;
    changes.expelled = plan.expelled;
    (plan.links).settle(before, next, &sender.certificate, &changes)?;
    Ok(Changes {
        admitted: plan.links.admissions.accounts,
        left: plan.left,
        ..changes
    })
}

/// The authorised operations, by kind.
#[derive(Default)]
struct Plan {
    expelled: BTreeSet<AccountId>,
    left: BTreeSet<AccountId>,
    revoked: BTreeMap<DeviceId, AccountId>,
    /// The key packages to add. Their signatures are verified together, once all operations are
    /// authorised.
    adds: Vec<KeyPackage>,
    /// Whether the account is to be an admin; the last operation counts.
    roles: BTreeMap<AccountId, bool>,
    policy: Option<wire::Policy>,
    additions: additions::Plan,
    links: links::Plan,
}

impl Plan {
    /// Of `next` it reads only the time and the features.
    fn authorise(
        &mut self,
        state: &PublicState,
        next: &PublicState,
        by: &Leaf,
        kind: &Kind,
    ) -> Result<(), Violation> {
        let by_admin = ensure(
            state.is_admin(by.certificate.account()),
            Violation::NotAdmin,
        );
        ensure(next.has(kind.feature()), Violation::FeatureOff)?;
        match kind {
            Kind::Add(package) => {
                let package = KeyPackage::unverified(&state.realm, package)?;
                let known = state.is_member(package.certificate.account());
                if !known && !state.policy().anyone_may_add {
                    by_admin?;
                }
                let owner = &package.certificate;
                let fresh = state.lets_back((owner.account(), owner.device()), package.made());
                ensure(fresh, Violation::StalePackage)?;
                self.adds.push(package);
            }
            Kind::Remove(account) => {
                by_admin?;
                let account = AccountId::from_slice(account)?;
                ensure(state.is_member(account), Violation::UnknownAccount)?;
                self.expelled.insert(account);
            }
            Kind::Leave(notice) => {
                self.left
                    .insert(NoticeKind::Leave.verify(state, notice)?.account());
            }
            Kind::Revoke(revocation) => {
                let revocation = Revocation::verify(&state.realm, revocation)?;
                let known = state.has_rules_2() || !revocation.is_by_device();
                ensure(known, Violation::FeatureOff)?;
                check_endorsable(state, &revocation.as_wire().endorsement)?;
                ensure(revocation.applies_to(state), Violation::NotEndorsed)?;
                self.revoked
                    .insert(revocation.device(), revocation.account());
            }
            Kind::Deletion(deletion) => {
                ensure(state.has_rules_2(), Violation::FeatureOff)?;
                check_endorsable(state, &deletion.endorsement)?;
                let deletion = Deletion::verify(&state.realm, deletion)?;
                ensure(deletion.applies_to(state), Violation::NotEndorsed)?;
                let account = deletion.account();
                ensure(state.is_member(account), Violation::UnknownAccount)?;
                self.left.insert(account);
            }
            Kind::Promote(account) | Kind::Demote(account) => {
                let (account, admin) = (
                    AccountId::from_slice(account),
                    matches!(kind, Kind::Promote(_)),
                );
                let heir = state.heir().filter(|it| *it == by.certificate.account());
                if !(admin && heir.is_some_and(|it| account == Ok(it))) {
                    by_admin?;
                }
                self.roles.insert(account?, admin);
            }
            Kind::Policy(policy) => {
                by_admin?;
                self.policy = Some(*policy);
            }
            Kind::Keys(history) => {
                let history = KeyHistory::verify(&state.realm, history)?;
                self.additions.take_history(state, history)?;
            }
            Kind::Profile(pin) => {
                by_admin?;
                let (bytes, most) = (pin.sealed.len(), limits::WELCOME_BYTES);
                Violation::check_limit(bytes, most, "bytes of a sealed profile")?;
                self.additions.profile = Some(fixed(&pin.hash, "profile's hash")?);
            }
            Kind::Evict(leaf) => self.additions.evict(state, *leaf, next.time)?,
            Kind::Heir(account) => {
                by_admin?;
                self.additions.heir = Some(optional(account, "heir")?.map(AccountId::from));
            }
            Kind::OpenLink(opening) => {
                by_admin?;
                self.links.open(state, by.certificate.account(), opening)?;
            }
            Kind::CloseLink(id) => {
                by_admin?;
                self.links.close(state, id)?;
            }
            Kind::Admit(it) => {
                let package = required(&it.package, "key package")?;
                let package = KeyPackage::unverified(&state.realm, package)?;
                let proof = [&it.link_key[..], &it.signature];
                let link = knock::check_proof(&state.realm, state.group, &package, proof)?;
                let (admitted, by) = (package.certificate.account(), by.certificate.account());
                (self.links.admissions).take(state, (link, admitted), by, next.time)?;
                self.adds.push(package);
            }
        }
        Ok(())
    }

    fn remove(
        &self,
        before: &PublicState,
        next: &mut PublicState,
        sender: &Leaf,
        changes: &mut Changes,
    ) -> Result<(), Violation> {
        let accounts = self.expelled.union(&self.left);
        let mut leaves: BTreeMap<u32, &Leaf> = accounts
            .flat_map(|account| before.leaves_of(*account))
            .map(|leaf| (leaf.index, leaf))
            .collect();
        let dropped = self.additions.removed(before)?.into_iter();
        leaves.extend(dropped.filter_map(|index| Some((index, before.tree().leaf(index)?))));
        for (&device, &account) in &self.revoked {
            // The limit does not apply to a device that is in the group. Otherwise a thief could
            // fill the list to keep a stolen device from being revoked.
            match before.find_device(account, device) {
                Some(leaf) => drop(leaves.insert(leaf.index, leaf)),
                None => {
                    let listed = next.roles.revoked.len() + 1;
                    Violation::check_limit(listed, limits::REVOKED_DEVICES, "revoked devices")?;
                }
            }
            roles_mut(next).revoked.insert(device);
        }
        ensure(
            !leaves.contains_key(&sender.index),
            Violation::RemovesSender,
        )?;
        for leaf in leaves.into_values() {
            next.roster.remove_leaf(leaf);
            changes.removed.push(leaf.clone());
        }
        Ok(())
    }

    fn add(&self, next: &mut PublicState, package: KeyPackage) -> Result<Leaf, Violation> {
        let account = package.certificate.account();
        // Anybody may add a device of an existing member, and the account was one before this
        // commit. Without this check, such an add would undo the removal.
        ensure(!self.removes(account), Violation::AddsRemoved)?;
        ensure(next.time < package.expires(), Violation::PackageExpired)?;
        ensure(
            !next.is_revoked(package.certificate.device()),
            Violation::Revoked,
        )?;
        let (size, limit) = (
            next.tree().size() as usize + 1,
            next.realm.capacity().group_devices as usize,
        );
        Violation::check_limit(size, limit, "devices in a group")?;
        let leaf = Leaf::from_package(next.tree().first_blank(), next.epoch, package);
        next.roster.add_leaf(leaf.clone())?;
        Ok(leaf)
    }

    fn removes(&self, account: AccountId) -> bool {
        self.expelled.contains(&account) || self.left.contains(&account)
    }

    /// Updates the list of members without a leaf. Membership belongs to the account, so it
    /// survives the revocation of the account's last device.
    fn settle_absent(&self, before: &PublicState, next: &mut PublicState, changes: &mut Changes) {
        for (account, absent) in before.absent() {
            let returned = next.has_leaf(account);
            let overdue = next.time >= absent.since.saturating_add(limits::ABSENCE)
                && !before.awaits(account);
            if returned || overdue || self.removes(account) {
                roles_mut(next).absent.remove(&account);
                changes
                    .dropped
                    .extend((!returned).then(|| (account, absent.clone())));
            }
        }
        // Evicted devices come first, since they were promised the room.
        let removed = changes.evicted.iter().chain(&changes.removed);
        for device in removed.map(Leaf::certificate) {
            let stays = next.has_rules_2() && !self.removes(device.account());
            let has_room = next.roles.absent.len() < limits::ABSENT_MEMBERS;
            if stays && has_room && !next.is_member(device.account()) {
                let (name, since) = (device.name().to_owned(), next.time);
                let absent = &mut roles_mut(next).absent;
                absent.insert(device.account(), Absent { name, since });
            }
        }
    }

    fn settle_roles(
        &self,
        before: &PublicState,
        next: &mut PublicState,
        unvouched: &BTreeSet<AccountId>,
        changes: &mut Changes,
    ) -> Result<(), Violation> {
        if let Some(policy) = self.policy {
            roles_mut(next).policy = policy;
        }
        for (&account, &admin) in &self.roles {
            ensure(next.is_member(account), Violation::UnknownAccount)?;
            let admins = &mut roles_mut(next).admins;
            if admin {
                admins.insert(account)
            } else {
                admins.remove(&account)
            };
        }
        let removed = changes.removed.iter().map(|it| it.certificate.account());
        for account in removed.chain(changes.dropped.iter().map(|it| it.0)) {
            if next.is_admin(account) && !next.is_member(account) {
                roles_mut(next).admins.remove(&account);
            }
        }
        // After the operations, or the thief's own commit could give the role back.
        for account in unvouched {
            let roles = roles_mut(next);
            roles.admins.remove(account);
            roles.additions.heir.take_if(|it| it == account);
        }
        if !next.has_present_admin() {
            let senior = next.tree().leaves().min_by_key(|leaf| {
                let is_unvouched = unvouched.contains(&leaf.certificate.account());
                (is_unvouched, leaf.joined, leaf.index)
            });
            let named = next.heir().filter(|it| next.has_leaf(*it));
            let heir = named.or(senior.map(|leaf| leaf.certificate.account()));
            roles_mut(next).admins.extend(heir);
        }
        if (next.heir()).is_some_and(|it| next.is_admin(it) || !next.is_member(it)) {
            roles_mut(next).additions.heir = None;
        }
        if !Arc::ptr_eq(&before.roles, &next.roles) {
            let (old, new) = (&before.roles.admins, &next.roles.admins);
            changes.promoted = new.difference(old).copied().collect();
            changes.demoted = old
                .difference(new)
                .copied()
                .filter(|it| next.is_member(*it))
                .collect();
        }
        Ok(())
    }
}

/// A device without the feature would not even parse an endorsement.
fn check_endorsable(state: &PublicState, endorsement: &[u8]) -> Result<(), Violation> {
    let known = endorsement.is_empty() || state.has(ACCOUNT_KEYS);
    ensure(known, Violation::FeatureOff)
}

/// Gives the roles for changing. They are shared with the previous state, so the first call copies
/// them.
pub(super) fn roles_mut(next: &mut PublicState) -> &mut Roles {
    Arc::make_mut(&mut next.roles)
}
