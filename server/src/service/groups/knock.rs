//! Knocks: log entries by which the holder of an invite link asks to be admitted.
//!
//! A knock stands, as an open request, until a commit leaves it with no way in: its account is a
//! member, its link has closed or its key package has expired. Meanwhile a repeat appends nothing, so
//! members who join later are handed it with their welcome.

use std::sync::Arc;

use prost::Message;
use sheaf_proto::{
    Certificate, GroupId, InviteLink, Knock, Leaf, PublicState, Realm, Reason, Refusal, Violation,
    wire, wire::request::Kind,
};

use crate::{
    core::{
        Core,
        failure::{Failure, Outcome, invalid, limit_text, over_limit, refuse},
        queues::{Payload, Submission},
    },
    storage::{StorageError, Stored},
};

/// The knocks of one account that can stand in a group.
const KNOCKS_PER_ACCOUNT: usize = 4;
/// The bytes of knocks that one welcome hands on.
const HANDED_BYTES: usize = 256 << 10;

/// A knock that a group can take.
pub(super) struct Standing {
    needs_approval: bool,
    /// Its seq, if the log has it and it still stands.
    pub(super) earlier: Option<u64>,
}

impl Core {
    pub(crate) async fn knock(
        self: &Arc<Self>,
        caller: &Certificate,
        request: wire::KnockRequest,
    ) -> Outcome<wire::KnockResponse> {
        let (group, bytes) = (GroupId::from_slice(&request.group)?, request.encoded_len());
        let wire = request.knock.ok_or(Violation::Malformed("knock"))?;
        let (realm, room) = (
            self.realm.clone(),
            self.waiting_room(caller.device(), bytes)?,
        );
        let verify = move || Knock::verify(&realm, group, &wire);
        let knock = self.compute.run(verify).await??;
        if knock.certificate() != caller {
            return Err(invalid("the knock's key package is not the caller's"));
        }
        let append = async {
            // The group's writer checks again, but must not be kept busy by repeats and refusals.
            let state = self.present_state(group).await?;
            let standing = self.check_knock(state.as_ref(), &knock).await?;
            if standing.earlier.is_none() {
                self.check_knocker(caller).await?;
                let submission = Submission {
                    receipts: Vec::new(),
                    payload: Payload::Knock(knock.clone()),
                    bytes,
                    _room: Some(room),
                };
                self.append(group, submission).await?;
            }
            Ok(standing.needs_approval)
        };
        let (needs_approval, member) = match append.await {
            Ok(needs_approval) => (needs_approval, false),
            // The account's own admission may be what has used the link up.
            Err(Failure::Refused(_)) if self.has_member(group, caller).await? => (false, true),
            Err(failure) => return Err(failure),
        };
        Ok(wire::KnockResponse {
            needs_approval,
            member,
        })
    }

    /// Checks a knock against its group's state, if there is such a group, and the knocks that stand.
    pub(super) async fn check_knock(
        &self,
        state: Option<&PublicState>,
        knock: &Knock,
    ) -> Outcome<Standing> {
        // A person reads this, and has no use for the rule's id.
        let bad = |why: Violation| {
            let why = why.to_string();
            refuse(
                Reason::BadInvite,
                why.split(" (rule ").next().unwrap_or(&why),
            )
        };
        // The same as for an unknown link, so that it gives nothing away.
        let state = state.ok_or_else(|| bad(Violation::UnknownLink))?;
        let needs_approval = knock.check(state, self.now()).map_err(bad)?.needs_approval;
        let (mut all, mut own, mut earlier) = (0, 0, None);
        for (seq, request) in self.storage.open_requests(state.group()).await? {
            if let Some(other) = stored_knock(&self.realm, &request)? {
                // Those that admins have declined still stand here, and must not block the other links.
                let is_alike = state
                    .link(other.link())
                    .is_some_and(|it| it.needs_approval == needs_approval);
                all += usize::from(is_alike);
                own += usize::from(other.certificate().account() == knock.certificate().account());
                let is_same = (other.link(), other.package()) == (knock.link(), knock.package());
                earlier = earlier.or(is_same.then_some(seq));
            }
        }
        if earlier.is_none() {
            let what = "knocks of one account that wait in a group";
            Violation::check_limit(own + 1, KNOCKS_PER_ACCOUNT, what)?;
            let what = "knocks that wait in a group";
            Violation::check_limit(all + 1, self.realm.capacity().knocks, what)?;
            let limit = self.limits.devices_per_group;
            if state.tree().size() >= limit {
                return Err(over_limit(limit, "devices in a group", "devices_per_group"));
            }
        }
        Ok(Standing {
            needs_approval,
            earlier,
        })
    }

    /// Applies the limits on whoever makes a new knock.
    async fn check_knocker(&self, caller: &Certificate) -> Outcome<()> {
        let record = self.storage.device(caller.device()).await?;
        let limit = self.limits.groups_per_device;
        if record.is_some_and(|it| it.groups >= limit) {
            return Err(over_limit(limit, "groups per device", "groups_per_device"));
        }
        let (limit, what) = (self.limits.knocks_per_hour, "knocks an hour per account");
        let busy = |wait| Refusal::busy(limit_text(limit, what, "knocks_per_hour"), wait);
        Ok(self.groups.knocks.take(caller.account()).map_err(busy)?)
    }

    async fn has_member(&self, group: GroupId, caller: &Certificate) -> Outcome<bool> {
        let state = self.present_state(group).await?;
        Ok(state.is_some_and(|it| it.is_member(caller.account())))
    }
}

/// Picks the standing knocks that a commit's joiners get: the oldest that one of them could admit.
pub(super) struct Handover {
    to_admin: bool,
    room: usize,
}

impl Handover {
    pub(super) fn new(state: &PublicState, joiners: &[Leaf]) -> Self {
        let is_admin = |it: &Leaf| state.is_admin(it.certificate().account());
        Self {
            to_admin: joiners.iter().any(is_admin),
            room: if joiners.is_empty() { 0 } else { HANDED_BYTES },
        }
    }

    /// Gives the next knock back if it is to be handed on.
    pub(super) fn take(
        &mut self,
        link: &InviteLink,
        knock: wire::Request,
    ) -> Option<wire::Request> {
        let room = self.room.checked_sub(knock.encoded_len());
        self.room = room.filter(|_| self.to_admin || !link.needs_approval)?;
        Some(knock)
    }
}

/// The knock that a stored request is, if it is one.
pub(super) fn stored_knock(realm: &Realm, request: &wire::Request) -> Stored<Option<Knock>> {
    let Some(Kind::Knock(wire)) = &request.kind else {
        return Ok(None);
    };
    let knock = Knock::unverified(realm, wire);
    knock.map(Some).map_err(StorageError::damaged)
}
