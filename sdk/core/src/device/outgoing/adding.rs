//! Claiming key packages, and choosing those that can be added.

use std::collections::BTreeSet;

use sheaf_proto::{
    Hash, KeyPackage, RULES_2, Request, Revocation, limits,
    wire::{self, operation::Kind},
};

use crate::{
    DeviceId, Error, MessageId,
    conversations::{acceptances, is_own_group},
    device::state::Device,
    group::Proposal,
    membership::Membership,
    records::{
        event::{SkipReason, Skipped},
        outbox::Addition,
    },
    session::Claims,
};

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
    pub(super) fn claim(
        &mut self,
        membership: &Membership,
        intent: MessageId,
        addition: &Addition,
    ) -> Option<wire::ClaimKeyPackagesRequest> {
        let fresh = || Claims {
            intent,
            answers: Vec::new(),
            refusals: 0,
            outlast_commit: false,
        };
        let claims = self
            .session
            .claims
            .entry(membership.conversation())
            .or_insert_with(fresh);
        if claims.intent != intent {
            *claims = fresh();
        }
        let names = addition.names.get(claims.answers.len()..)?;
        let wanted: BTreeSet<&str> = names.iter().map(String::as_str).collect();
        let present = membership
            .public()
            .tree()
            .leaves()
            .map(|leaf| leaf.certificate());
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
        membership: &Membership,
        addition: &mut Addition,
        proposal: &mut Proposal,
    ) -> Result<Vec<Kind>, Error> {
        let (public, realm) = (membership.public(), self.me.realm.clone());
        let (mut chosen, mut promotions, mut listings) =
            (Chosen::default(), Vec::new(), Vec::new());
        let (time, mut accounts) = (self.tx.now().max(public.time()), Vec::new());
        let capacity = realm.capacity();
        let mut requests = capacity.requests.saturating_sub(proposal.operations.len());
        let id = membership.conversation();
        let claims = self
            .session
            .claims
            .get_mut(&id)
            .ok_or(Error::damaged("the outbox"))?;
        addition.defer_excess(&claims.answers, capacity.adds, requests);
        claims.outlast_commit = !addition.later.is_empty();
        let answers = claims.answers.clone();
        if addition.names.len() == 1 {
            // One account's few devices leave room for all its revocations.
            requests = requests.max(capacity.account_revocations);
        }
        proposal.carried_over = addition.carried.is_some();
        // A device of version 1 would show an own group to its user.
        let features = public.features()
            | addition.features & self.session.relay.features
            | if is_own_group(id) { RULES_2 } else { 0 };
        // The same commit removes these, and so cannot add to them.
        let leavers = BTreeSet::from_iter(
            membership
                .requests_for(self.me.certificate.account())
                .filter_map(Request::leaver),
        );
        for (name, claim) in addition.names.iter().zip(answers) {
            let revocations = claim
                .revocations
                .iter()
                .flat_map(|it| Revocation::verify(&realm, it));
            // The relay may hide or have lost those of this device's own account.
            let mut revocations: Vec<_> = revocations
                .chain(self.account.revocations().to_vec())
                .collect();
            revocations.sort_by_key(|it| (it.account(), it.device()));
            revocations.dedup_by_key(|it| (it.account(), it.device()));
            let is_revoked = |device| revocations.iter().any(|it| it.device() == device);
            let mut reason = Some(match claim.known {
                false => SkipReason::UnknownAccount,
                true if claim.bundles.is_empty()
                    && claim.unavailable == 0
                    && membership.has_name(name) =>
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
                if public.find_device(account, device).is_some() {
                    reason = reason.and(Some(SkipReason::AlreadyMember));
                    continue;
                }
                let further = public.is_member(account) && !leavers.contains(&account);
                let wanted = carried != Some(None) && (further || !addition.members_only);
                let usable = wanted && owner.name() == name && time < package.expires();
                let revoked = public.is_revoked(device) || is_revoked(device);
                if !usable || revoked || public.has_key(&key) {
                    continue;
                }
                if self.contacts.pin(&mut self.tx.vault, owner)?.is_some() && carried.is_none() {
                    reason = reason.and(Some(SkipReason::KeyChanged));
                } else if package.features() & features != features {
                    reason = reason.and(Some(SkipReason::UpgradeNeeded));
                } else if chosen.devices.insert(device) && chosen.keys.insert(key) {
                    if reason.take().is_some() {
                        accounts.push(account);
                        // Either side of a direct conversation must be able to carry it on.
                        let is_peer = self.conversations.peer(id) == Some(name.as_str())
                            && !public.is_member(account);
                        let admin = carried.flatten().unwrap_or(is_peer);
                        promotions.extend(admin.then(|| Kind::Promote(account.to_vec())));
                        // Listed, the account's revoked devices can never be added by anybody.
                        let unlisted = revocations.iter().filter(|it| {
                            let present = public.find_device(account, it.device()).is_some();
                            let new = !present && !public.is_revoked(it.device());
                            it.account() == account && new && it.applies_to(public)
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
            .truncate(room.min(limits::REVOKED_DEVICES.saturating_sub(public.revoked().count())));
        promotions.extend(listings);
        // A device that lacks the profile has nothing to put it in.
        if let Some(mut profile) = self.profile_of(id)? {
            let own = self.me.certificate.account();
            let accepted = self.conversations.get(id)?.is_accepted();
            profile.accepted = accepted && accounts.contains(&own);
            profile.acceptances = acceptances::for_welcome(
                &self.tx.vault,
                membership,
                &accounts,
                accepted.then_some(&self.me),
            )?;
            proposal.profile = Some(profile);
        }
        Ok(promotions)
    }
}
