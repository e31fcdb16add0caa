//! Claiming key packages, and choosing those that can be added.

use std::collections::BTreeSet;

use prost::Message as _;
use sheaf_proto::{
    Certificate, Hash, KeyHistory, KeyPackage, PublicState, RULES_2, Request, Revocation, limits,
    wire::{self, operation::Kind},
};

use crate::{
    DeviceId, Error, GroupId, MessageId, contacts,
    conversations::{acceptances, is_own_group},
    device::state::Device,
    group::Proposal,
    membership::Membership,
    records::{
        conversation::Pinned,
        event::{SkipReason, Skipped},
        outbox::Addition,
    },
    session::Claims,
};

/// The bytes of key histories that go with the adds of several accounts.
const HISTORY_BYTES: usize = 128 << 10;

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
        let (mut devices, mut revocations, mut bytes) = (0, 0, 0);
        let excess = answers.iter().take(self.names.len()).position(|claim| {
            devices += claim.bundles.len();
            revocations += claim.revocations.len();
            bytes += claim
                .histories
                .iter()
                .map(|it| it.encoded_len())
                .sum::<usize>();
            devices > most_devices || revocations > most_revocations || bytes > HISTORY_BYTES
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

    /// Takes the keys that have come with the answer to a conversation's claim.
    pub(super) fn take_claimed_histories(
        &mut self,
        id: GroupId,
        answers: &[wire::Claim],
    ) -> Result<(), Error> {
        let Some(claims) = self.session.claims.get(&id) else {
            return Ok(());
        };
        let intent = self.outbox.others(id).find(|it| it.1.id == claims.intent);
        let names = intent
            .and_then(|it| it.1.action.addition())
            .into_iter()
            .flat_map(|it| &it.names);
        let names = Vec::from_iter(names.skip(claims.answers.len()).cloned());
        for (name, claim) in names.iter().zip(answers) {
            self.take_listed_histories(name, &claim.histories)?;
        }
        Ok(())
    }

    /// The history under which a device can join, and whether anything speaks against it. `None` if
    /// the account has a key that has not endorsed it.
    fn standing<'a>(
        &mut self,
        public: &PublicState,
        device: &Certificate,
        histories: &'a [KeyHistory],
    ) -> Result<Option<(Option<&'a KeyHistory>, bool)>, Error> {
        let (account, tx) = (device.account(), &mut self.tx);
        let own = Vec::from_iter(histories.iter().filter(|it| it.account() == account));
        if own.is_empty() && public.current_key(account).is_none() {
            return Ok(Some((
                None,
                self.contacts.pin(tx, device, account)?.is_some(),
            )));
        }
        // Committing a key of the device's own account would vouch for it.
        let is_fit = |it: &&KeyHistory| match account == self.me.certificate.account() {
            true => it.id() == self.account.key_id(),
            false => it.ids().contains(&public.key_id(account)),
        };
        let mut found = None;
        for history in own
            .iter()
            .copied()
            .filter(is_fit)
            .filter(|it| it.endorsement(device.device()).is_some())
        {
            if own.len() > 1 {
                // Of rivals that are both new to this device, neither is to be trusted for coming first.
                self.contacts.pin(tx, device, history.id())?;
                for rival in &own {
                    contacts::take_history(&mut tx.vault, (device.name(), rival), false, |_| {
                        false
                    })?;
                }
            }
            if self.contacts.pin(tx, device, history.id())?.is_none() {
                return Ok(Some((Some(history), false)));
            }
            found = Some((Some(history), true));
        }
        Ok(found)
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
        let mut answers = claims.answers.clone();
        // The claim has brought the account's revocations and keys, but the link has signed one package.
        if addition.knock.is_some() {
            proposal.knock = self.admissible(membership, addition);
            for claim in &mut answers {
                claim.bundles = Vec::from_iter(proposal.knock.iter().map(|it| it.bundle().clone()));
            }
        }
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
            let histories = claim.histories.iter().take(limits::RIVAL_KEYS);
            let histories = Vec::from_iter(histories.flat_map(|it| KeyHistory::verify(&realm, it)));
            let mut chosen_key = None;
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
                let is_overruled = |it| {
                    histories
                        .iter()
                        .any(|history| history.overrules(&realm, it))
                };
                let revoked = public.is_revoked(device)
                    || revocations
                        .iter()
                        .any(|it| it.device() == device && !is_overruled(it));
                if !public.lets_back((account, device), package.made()) {
                    reason = reason.and(Some(SkipReason::AlreadyMember));
                    continue;
                } else if !usable || revoked || public.has_key(&key) {
                    continue;
                }
                let Some((history, distrusted)) = self.standing(public, owner, &histories)? else {
                    continue;
                };
                // The relay could hide a key that the predecessor had, and offer the old phrase's device.
                let member = addition.members.iter().find(|it| it.account == account);
                let has = |key| history.is_some_and(|it| it.ids().contains(&key));
                if !member.and_then(|it| it.key).is_none_or(has) {
                    continue;
                }
                let key_id = history.map(KeyHistory::id);
                if distrusted && carried.is_none() || chosen_key.is_some_and(|it| it != key_id) {
                    reason = reason.and(Some(SkipReason::KeyChanged));
                } else if package.features() & features != features {
                    reason = reason.and(Some(SkipReason::UpgradeNeeded));
                } else if chosen.devices.insert(device) && chosen.keys.insert(key) {
                    if reason.take().is_some() {
                        accounts.push(account);
                        chosen_key = Some(key_id);
                        promotions.extend(history.map(|it| Kind::Keys(it.as_wire().clone())));
                        self.look_up_key(name, true)?;
                        // Either side of a direct conversation must be able to carry it on.
                        let is_peer = self.conversations.peer(id) == Some(name.as_str())
                            && !public.is_member(account);
                        let admin = carried.flatten().unwrap_or(is_peer);
                        promotions.extend(admin.then(|| Kind::Promote(account.to_vec())));
                        // Listed, the account's revoked devices can never be added by anybody.
                        let unlisted = revocations.iter().filter(|it| {
                            let present = public.find_device(account, it.device()).is_some();
                            let new = !present && !public.is_revoked(it.device());
                            it.account() == account
                                && new
                                && it.applies_to(public)
                                && !is_overruled(it)
                        });
                        listings.extend(unlisted.map(|it| it.operation(public)));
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
        if !proposal.adds.is_empty() {
            // The joiners would otherwise see this account under a key that it has replaced.
            let own = self
                .own_replacement(membership)
                .filter(|it| public.can_replace(it));
            promotions.extend(own.map(|it| Kind::Keys(it.as_wire().clone())));
        }
        let pin = self
            .first_pin(membership)
            .filter(|_| !proposal.adds.is_empty());
        promotions.extend(pin.iter().map(|it| it.operation(&realm)));
        let pinned = pin
            .or(self.pinned(membership).cloned())
            .map(Pinned::into_profile);
        // A device that lacks the profile has nothing to put it in.
        if let Some(mut profile) = pinned.or(self.profile_of(membership)?) {
            let own = self.me.certificate.account();
            let accepted = self.conversations.get(id)?.is_accepted();
            profile.accepted = accepted && accounts.contains(&own);
            profile.acceptances = acceptances::for_welcome(
                &self.tx.vault,
                membership,
                &accounts,
                accepted.then_some(&self.me),
                profile.extras.as_ref(),
            )?;
            proposal.profile = Some(profile);
        }
        Ok(promotions)
    }
}
