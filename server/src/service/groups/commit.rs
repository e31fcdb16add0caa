//! What the relay asks of a commit beyond its validity, and what it stores of it.

use std::sync::Arc;

use prost::Message;
use sheaf_proto::{
    DeviceId, Leaf, PublicState, Realm, Reason, Refusal, Request, Verified, Violation, limits, wire,
};

use super::{
    knock::{Handover, stored_knock},
    staging::{Accepted, StagedCommit, Staging, state_change},
};
use crate::{
    core::{
        failure::{Outcome, invalid, limit_text, over_limit, refuse, revoked},
        queues::UnverifiedCommit,
    },
    storage::{
        Ciphertexts, Commit, CommitHeader, Content, Device, Entry, Membership, NewCommit,
        StateChange, StorageError, Swap,
    },
};

/// A valid commit, taken apart.
struct Valid {
    verified: Verified,
    ciphertexts: Ciphertexts,
    change: StateChange,
    /// The added leaves, or the founder's.
    joiners: Vec<Leaf>,
}

impl<'a> Staging<'a> {
    /// Checks a commit. It gives `None` if the commit must wait for members that lost a race to its
    /// account.
    pub(super) async fn check_commit(
        &mut self,
        proposal: &Arc<UnverifiedCommit>,
        bytes: usize,
    ) -> Outcome<Option<(Accepted, StagedCommit<'a>)>> {
        let core = self.core;
        let before = match proposal.seen {
            Some(seen) => {
                let built_on = (proposal.epoch - 1, proposal.sender);
                self.check_sender(&proposal.caller, built_on, seen).await?;
                self.check_renewals(proposal.renewals)?;
                let (fairness, account) = (&core.groups.fairness, proposal.caller.account());
                if fairness.holds(self.group, account, &proposal.removes) {
                    return Ok(None);
                }
                Some(core.renewed_state(self.group, self.head).await?)
            }
            None if self.state.is_some() => {
                return Err(invalid("a group with this id exists"));
            }
            None => None,
        };
        self.check_time(proposal.time)?;
        let (realm, checked) = (core.realm.clone(), proposal.clone());
        let valid = core
            .compute
            .run(move || Valid::new(&realm, before.as_ref(), &checked))
            .await??;
        if *valid.verified.sender() != proposal.caller {
            return Err(invalid("the committer is not the caller"));
        }
        let (closed, pending) = self.settle_requests(&valid).await?;
        self.check_quotas(&valid, bytes)?;

        for leaf in &valid.verified.changes().evicted {
            core.directory.searched.remove(device_of(leaf));
        }
        let removed = &valid.verified.changes().removed;
        let ids: Vec<DeviceId> = valid.joiners.iter().chain(removed).map(device_of).collect();
        let lock_ids: Vec<&[u8]> = ids.iter().map(|id| &id.as_bytes()[..]).collect();
        let locks = core.locks.lock(lock_ids).await;
        let devices = self.count_groups(&valid, ids).await?;

        let state = valid.verified.state().clone();
        let place = self.head.end.after_commit(&core.realm, &proposal.header);
        let membership = |leaf: &Leaf| Membership {
            leaf: leaf.index(),
            epoch: state.epoch(),
            from: place.seq,
            to: None,
        };
        let public = CommitHeader {
            header: proposal.header.clone(),
            pending,
        };
        // The keys of a path replace others, but a joiner's is new.
        let new_keys = proposal.body.added_keys.iter().map(Vec::len);
        let accepted = Accepted {
            entry: Entry {
                place,
                content: Content::Commit,
            },
            lasting: public.encoded_len()
                + valid.change.part_bytes(|_| true)
                + new_keys.sum::<usize>(),
            expiring: valid.ciphertexts.encoded_len(),
        };
        let rows = NewCommit {
            joined: valid
                .joiners
                .iter()
                .map(|leaf| (device_of(leaf), membership(leaf)))
                .collect(),
            removed: removed
                .iter()
                .map(|leaf| (device_of(leaf), leaf.joined()))
                .collect(),
            commit: Arc::new(Commit {
                public,
                ciphertexts: Some(valid.ciphertexts),
            }),
            state: valid.change,
            repair_key: proposal.body.repair_key.clone(),
            closed,
            devices,
        };
        Ok(Some((accepted, StagedCommit { rows, state, locks })))
    }

    /// Checks the time of a commit or a renewal. The last commit's time always passes, since no valid
    /// one is earlier.
    pub(super) fn check_time(&self, time: u64) -> Outcome<()> {
        let skew = time.abs_diff(self.core.now());
        if skew > limits::CLOCK_SKEW && self.state.as_ref().map(PublicState::time) != Some(time) {
            let message = format!(
                "the commit's time is {skew} seconds from the relay's, and at most {} are allowed; \
                 set the device's clock",
                limits::CLOCK_SKEW
            );
            return Err(refuse(Reason::Clock, message));
        }
        Ok(())
    }

    /// Applies the limits. A commit that adds nobody is only slowed, since a group must be able to
    /// heal.
    fn check_quotas(&self, valid: &Valid, bytes: usize) -> Outcome<()> {
        let (limits, groups) = (&self.core.limits, &self.core.groups);
        let key = (self.group, valid.verified.sender().device());
        if !valid.joiners.is_empty() {
            let limit = limits.devices_per_group;
            if valid.verified.state().tree().size() > limit {
                return Err(over_limit(limit, "devices in a group", "devices_per_group"));
            }
            self.check_room(bytes)?;
        } else {
            self.slow_if_full(key.1, bytes)?;
        }
        // A repair that removes somebody is not counted. Otherwise a member that spoils every epoch
        // could use up the repairs that would remove it.
        if valid.verified.core().repair.is_some() && valid.verified.changes().removed.is_empty() {
            let what = "repairs an hour per device and group";
            let text = limit_text(limits.repairs_per_hour, what, "repairs_per_hour");
            groups
                .repairs
                .take(key)
                .map_err(|wait| Refusal::busy(text, wait))?;
        }
        Ok(())
    }

    /// Bounds the rate of a device's commits and renewals while there is no room for `bytes`.
    pub(super) fn slow_if_full(&self, device: DeviceId, bytes: usize) -> Outcome<()> {
        if self.check_room(bytes).is_ok() {
            return Ok(());
        }
        let what = "commits an hour per device and group while its storage is full";
        let limit = self.core.limits.commits_per_hour_when_full;
        let text = limit_text(limit, what, "commits_per_hour_when_full");
        let taken = self
            .core
            .groups
            .commits_when_full
            .take((self.group, device));
        Ok(taken.map_err(|wait| Refusal::busy(text, wait))?)
    }

    /// Gives the seqs of the open requests that the commit closes, and the rest if it has joiners to
    /// tell. No request can be staged ahead of it: a knock ends its batch, and any other would have
    /// made it stale.
    async fn settle_requests(&self, valid: &Valid) -> Outcome<(Vec<u64>, Vec<wire::Request>)> {
        let (has_joiners, changes) = (!valid.joiners.is_empty(), valid.verified.changes());
        let closes =
            !(changes.removed.is_empty() && changes.dropped.is_empty() && changes.keys.is_empty());
        let matters = |it: &PublicState| has_joiners || closes || it.links().next().is_some();
        let Some(before) = self.state.clone().filter(matters) else {
            return Ok(Default::default());
        };
        let open = self.core.storage.open_requests(self.group).await?;
        let after = valid.verified.state().clone();
        let mut knocks = Handover::new(&after, &valid.joiners);
        let settle = move || {
            let (mut closed, mut pending) = (Vec::new(), Vec::new());
            for (seq, request) in open {
                if let Some(knock) = stored_knock(after.realm(), &request)? {
                    match knock.check(&after, after.time()) {
                        Ok(link) => pending.extend(knocks.take(link, request)),
                        Err(_) => closed.push(seq),
                    }
                    continue;
                }
                let verified = Request::verify(&before, &request).map_err(StorageError::damaged)?;
                if !verified.is_open(&after) {
                    closed.push(seq);
                } else if has_joiners {
                    pending.push(request);
                }
            }
            Ok((closed, pending))
        };
        self.core.compute.run(settle).await?
    }

    /// Checks that each joiner can join. `ids` are the joiners, and then those who are removed.
    async fn count_groups(
        &self,
        valid: &Valid,
        ids: Vec<DeviceId>,
    ) -> Outcome<Vec<Swap<DeviceId, Device>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let records = self.core.storage.devices(ids.clone()).await?;
        let mut swaps = Vec::with_capacity(ids.len());
        for (index, (id, old)) in ids.into_iter().zip(records).enumerate() {
            let mut new = old.clone().unwrap_or_default();
            match valid.joiners.get(index) {
                Some(leaf) => {
                    self.check_joiner(leaf, &new)?;
                    new.groups += 1;
                }
                None => new.groups = new.groups.saturating_sub(1),
            }
            swaps.push(Swap { id, old, new });
        }
        Ok(swaps)
    }

    fn check_joiner(&self, leaf: &Leaf, record: &Device) -> Outcome<()> {
        let (certificate, founder) = (leaf.certificate(), self.state.is_none());
        let cannot_add = |why: &str| {
            let message = format!("cannot add a device of {:?}: {why}", certificate.name());
            refuse(Reason::CannotAdd, message)
        };
        if record.certificate.as_ref() != Some(certificate.as_wire()) {
            return Err(if founder {
                revoked()
            } else {
                cannot_add("it is unknown or revoked")
            });
        }
        let limit = self.core.limits.groups_per_device;
        if record.groups >= limit {
            let text = limit_text(limit, "groups per device", "groups_per_device");
            return Err(if founder {
                refuse(Reason::Limit, text)
            } else {
                cannot_add(&text)
            });
        }
        Ok(())
    }
}

impl Valid {
    fn new(
        realm: &Realm,
        before: Option<&PublicState>,
        UnverifiedCommit { header, body, .. }: &UnverifiedCommit,
    ) -> Result<Self, Violation> {
        let verified = match before {
            Some(state) => state.verify(header)?,
            None => Verified::founding(realm, header)?,
        };
        let routing = verified.check_body(body)?;
        let state = verified.state();
        let renewers = (verified.core().renewals > 0).then(|| verified.renewers());
        Ok(Self {
            ciphertexts: Ciphertexts {
                routing,
                path: body.ciphertext.clone(),
                welcome: body.welcome.clone(),
                renewers,
            },
            change: state_change(before, state, verified.new_keys(body)),
            joiners: match before {
                Some(_) => verified.changes().added.clone(),
                None => state.tree().leaves().cloned().collect(),
            },
            verified,
        })
    }
}

fn device_of(leaf: &Leaf) -> DeviceId {
    leaf.certificate().device()
}
