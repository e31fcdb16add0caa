//! Claiming key packages, and choosing those that can be added.

use std::collections::BTreeSet;

use sheaf_proto::{
    Hash, KeyPackage, Request, Revocation, limits,
    wire::{self, operation::Kind},
};

use super::actions::Addition;
use crate::{
    DeviceId, Error, MessageId, SkipReason, Skipped,
    device::{Device, seat::Seat},
    group::Proposal,
};

/// The key packages claimed for one intent. They are kept when its commit loses a race.
#[derive(Default)]
pub(in crate::device) struct Claims {
    pub(in crate::device) intent: Option<MessageId>,
    /// One for each of the intent's names, so far.
    pub(super) answers: Vec<wire::Claim>,
    /// How often the relay has refused to add what it handed out.
    pub(super) refusals: u32,
    /// Some of the answers are for a later commit.
    pub(super) outlast_commit: bool,
}

impl Claims {
    /// Drops the answers for the first `count` names, which are done with.
    pub(in crate::device) fn advance(&mut self, intent: MessageId, count: usize) {
        if self.intent == Some(intent) {
            self.answers.drain(..count.min(self.answers.len()));
            self.refusals = 0;
        }
    }
}

/// What is already in the commit.
#[derive(Default)]
struct Chosen {
    devices: BTreeSet<DeviceId>,
    keys: BTreeSet<Hash>,
}

impl Addition {
    /// Begins an attempt: puts off the names for whose devices or revocations there is no room, and
    /// forgets whom earlier attempts at this commit left out.
    fn defer_excess(
        &mut self,
        answers: &[wire::Claim],
        most_devices: usize,
        most_revocations: usize,
    ) {
        self.skipped.retain(|it| !self.names.contains(&it.name));
        let (mut devices, mut revocations) = (0, 0);
        let excess = answers.iter().take(self.names.len()).position(|claim| {
            devices += claim.bundles.len();
            revocations += claim.revocations.len();
            devices > most_devices || revocations > most_revocations
        });
        if let Some(excess) = excess {
            self.later.splice(..0, self.names.split_off(excess.max(1)));
        }
    }
}

impl Device {
    /// The claim for the names that have not been answered yet.
    pub(in crate::device) fn claim(
        &mut self,
        seat: &Seat,
        intent: MessageId,
        addition: &Addition,
    ) -> Option<wire::ClaimKeyPackagesRequest> {
        if self.session.claims.intent != Some(intent) {
            self.session.claims = Claims {
                intent: Some(intent),
                ..Claims::default()
            };
        }
        let names = addition.names.get(self.session.claims.answers.len()..)?;
        let wanted: BTreeSet<&str> = names.iter().map(String::as_str).collect();
        let present = seat.state().tree().leaves().map(|leaf| leaf.certificate());
        let skip = present
            .filter(|it| wanted.contains(it.name()))
            .map(|it| it.device().to_vec());
        let skip = skip.take(limits::OPERATIONS).collect();
        (!names.is_empty()).then(|| wire::ClaimKeyPackagesRequest {
            names: names.to_vec(),
            skip,
        })
    }

    /// Puts the usable packages into `proposal` and the other names into `addition`, so that one
    /// bad package does not keep the rest out. Returns the operations that go with the adds.
    pub(super) fn choose_packages(
        &mut self,
        seat: &Seat,
        addition: &mut Addition,
        proposal: &mut Proposal,
    ) -> Result<Vec<Kind>, Error> {
        let (state, realm) = (seat.state(), self.me.realm.clone());
        let (mut chosen, mut promotions, mut listings) =
            (Chosen::default(), Vec::new(), Vec::new());
        let (time, mut accounts) = (self.now().max(state.time()), Vec::new());
        let capacity = realm.capacity();
        let mut requests = capacity.requests.saturating_sub(proposal.operations.len());
        addition.defer_excess(&self.session.claims.answers, capacity.adds, requests);
        self.session.claims.outlast_commit = !addition.later.is_empty();
        if addition.names.len() == 1 {
            // One account's few devices leave room for all its revocations.
            requests = requests.max(capacity.account_revocations);
        }
        proposal.carried_over = addition.carried.is_some();
        let features = state.features() | addition.features & self.session.relay_features;
        // The same commit removes these, and so cannot add to them.
        let leavers = BTreeSet::from_iter(self.logged_requests(seat).filter_map(Request::leaver));
        for (name, claim) in addition
            .names
            .iter()
            .zip(self.session.claims.answers.clone())
        {
            let revocations = claim
                .revocations
                .iter()
                .flat_map(|it| Revocation::verify(&realm, it));
            // The relay may hide or have lost those of this device's own account.
            let mut revocations: Vec<_> = revocations.chain(self.revocations.clone()).collect();
            revocations.sort_by_key(|it| (it.account(), it.device()));
            revocations.dedup_by_key(|it| (it.account(), it.device()));
            let is_revoked = |device| revocations.iter().any(|it| it.device() == device);
            let mut reason = Some(match claim.known {
                false => SkipReason::UnknownAccount,
                true if claim.bundles.is_empty()
                    && claim.unavailable == 0
                    && seat.has_name(name) =>
                {
                    SkipReason::AlreadyMember
                }
                true => SkipReason::NoKeyPackage,
            });
            for bundle in claim.bundles {
                let Ok(package) = KeyPackage::verify_bundle(&realm, &bundle) else {
                    continue;
                };
                let (owner, key) = (package.certificate(), *package.leaf_key_hash());
                let (account, device) = (owner.account(), owner.device());
                let carried = addition.carried.as_ref().map(|devices| {
                    let member = addition.members.iter().find(|it| it.account == account);
                    member.map(|it| it.admin).or(devices.get(&device).copied())
                });
                if state.find_device(account, device).is_some() {
                    reason = reason.and(Some(SkipReason::AlreadyMember));
                    continue;
                }
                let further = state.is_member(account) && !leavers.contains(&account);
                let wanted = carried != Some(None) && (further || !addition.members_only);
                let usable = wanted && owner.name() == name && time < package.expires();
                let revoked = state.is_revoked(device) || is_revoked(device);
                if !usable || revoked || state.has_key(&key) {
                    continue;
                }
                if self.pin(owner)?.is_some() && carried.is_none() {
                    reason = reason.and(Some(SkipReason::KeyChanged));
                } else if package.features() & features != features {
                    reason = reason.and(Some(SkipReason::UpgradeNeeded));
                } else if chosen.devices.insert(device) && chosen.keys.insert(key) {
                    if reason.take().is_some() {
                        accounts.push(account);
                        // Either side of a direct conversation must be able to carry it on.
                        let is_peer = self.peer(seat.notes.conversation) == Some(name.as_str())
                            && !state.is_member(account);
                        let admin = carried.flatten().unwrap_or(is_peer);
                        promotions.extend(admin.then(|| Kind::Promote(account.to_vec())));
                        // Listed, the account's revoked devices can never be added by anybody.
                        let unlisted = revocations.iter().filter(|it| {
                            let present = state.find_device(account, it.device()).is_some();
                            let new = !present && !state.is_revoked(it.device());
                            it.account() == account && new && it.applies_to(state)
                        });
                        listings.extend(unlisted.map(Revocation::operation));
                    }
                    proposal.adds.push(bundle);
                }
            }
            addition.skipped.extend(reason.map(|reason| Skipped {
                name: name.clone(),
                reason,
            }));
        }
        let room = limits::OPERATIONS.saturating_sub(proposal.adds.len() + promotions.len());
        let room = room.min(requests);
        listings
            .truncate(room.min(limits::REVOKED_DEVICES.saturating_sub(state.revoked().count())));
        promotions.extend(listings);
        let id = seat.notes.conversation;
        // A device that lacks the profile has nothing to put it in.
        if let Some(mut profile) = self.profile_of(id)? {
            let own = self.me.certificate.account();
            profile.accepted = self.conversation(id)?.accepted && accounts.contains(&own);
            profile.acceptances = self.acceptances_for(seat, accounts)?;
            proposal.profile = Some(profile);
        }
        Ok(promotions)
    }
}
