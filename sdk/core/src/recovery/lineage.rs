//! Which groups succeed which, and what a device owes the groups that its conversation has left.
//!
//! The lost log and the relay's may disagree on members and admins. So two admins can found *rival*
//! successors, and a device can be missing from the winner or not accept its founder.

use std::cmp::Reverse;

use sheaf_proto::{Absent, Lineage, NoticeKind, PublicState, limits, wire};

use super::departures;
use crate::{
    AccountId, DeviceId, Error, GroupId,
    conversations::Conversations,
    membership::Membership,
    records::membership::{MembershipState, Rollback},
    store::Vault,
};

/// How many successors a device can have missed. Without a bound, an admin could claim the last
/// generation, and no later successor could win.
const GENERATION_LEAP: u32 = 256;

/// Of two groups of one conversation, the greater wins: the later generation, then the one founded
/// from the later epoch, then the lower id.
pub(crate) fn rank(public: &PublicState) -> impl Ord + use<> {
    (
        public.lineage().map(|it| (it.generation, it.epoch)),
        Reverse(public.group()),
    )
}

/// The first group of the line that this one is in.
pub(crate) fn origin(public: &PublicState) -> GroupId {
    public
        .lineage()
        .map_or(public.group(), |lineage| lineage.origin)
}

pub(crate) fn generation(public: &PublicState) -> u32 {
    public.lineage().map_or(0, |lineage| lineage.generation)
}

/// The conversation that `successor` belongs to, if this device knows its inviter as an admin
/// or the heir there: of the current group, or of the predecessor while rivals can still appear.
pub(crate) fn continued_by(
    all: &Conversations,
    vault: &Vault,
    successor: &PublicState,
    inviter: AccountId,
) -> Result<Option<GroupId>, Error> {
    let Some(lineage) = successor.lineage() else {
        return Ok(None);
    };
    // A stranger's group may claim the same origin, so the predecessor itself is asked first.
    for known in all
        .membership(lineage.predecessor)
        .into_iter()
        .chain(all.memberships())
    {
        let (id, public) = (known.conversation(), known.public());
        let may_found = public.is_admin(inviter) || public.heir() == Some(inviter);
        if origin(public) != lineage.origin || !may_found {
            continue;
        }
        let current = all.current(id).is_ok_and(|it| it.id() == known.id())
            && lineage.generation.saturating_sub(generation(public)) <= GENERATION_LEAP;
        // The predecessor's roles are old, so they allow only a rival, and only from who is still an admin.
        let rival = known.id() == lineage.predecessor
            && known.is_superseded()
            && generation(public).checked_add(1) == Some(lineage.generation);
        if current || rival && !departures::is_deposed(vault, id, inviter)? {
            return Ok(Some(id));
        }
    }
    Ok(None)
}

/// The group that a device of `own` should found a successor of: the current one, or its predecessor
/// if the current one was founded from an earlier epoch than this device had reached.
pub(crate) fn needs_successor(
    all: &Conversations,
    current: &Membership,
    own: AccountId,
) -> Option<GroupId> {
    if current.progress.rollback.needs_successor() && current.public().is_admin(own) {
        return Some(current.id());
    }
    let lineage = current.public().lineage()?;
    let old = all.membership(lineage.predecessor)?;
    let outranks = old.conversation() == current.conversation()
        && generation(old.public()).checked_add(1) == Some(lineage.generation)
        && old.public().epoch() > lineage.epoch;
    (outranks && old.is_stranded() && old.is_superseded() && old.public().is_admin(own))
        .then(|| old.id())
}

/// The conversation's groups other than `current`. Only a successor can have any.
pub(crate) fn others<'a>(
    all: &'a Conversations,
    current: &'a Membership,
) -> impl Iterator<Item = &'a Membership> {
    line(all, current).filter(|it| it.id() != current.id())
}

/// Earlier groups whose logs may not say yet that they were rolled back.
pub(crate) fn unwarned_predecessors<'a>(
    all: &'a Conversations,
    current: &'a Membership,
) -> impl Iterator<Item = GroupId> {
    let left =
        |it: &&Membership| it.is_superseded() || it.progress.state == MembershipState::Retired;
    line(all, current)
        .filter(left)
        .filter(|it| it.progress.rollback == Rollback::Unreported)
        .map(Membership::id)
}

/// Groups that have lost, and what their members are yet to be told: that this device has moved on
/// or, if the relay has lost the winner too, that it needs a successor after all.
pub(crate) fn unwarned_rivals<'a>(
    all: &'a Conversations,
    current: &'a Membership,
) -> impl Iterator<Item = (GroupId, NoticeKind)> {
    let stranded = current.is_stranded();
    let unwarned = move |it: &&Membership| {
        let progress = &it.progress;
        (it.is_superseded() || progress.rivalry.is_outranked())
            && it.is_reading()
            && progress.founding.is_none()
            && !progress.rollback.needs_successor()
            && (stranded || it.public().lineage().is_some() && !progress.rivalry.is_announced())
    };
    let kind = if stranded {
        NoticeKind::Stranded
    } else {
        NoticeKind::Moved
    };
    line(all, current)
        .filter(unwarned)
        .map(move |it| (it.id(), kind))
}

/// The start of a group with the policy of `public`, and the roles that `absent` have there.
pub(crate) fn founding<'a>(
    public: &PublicState,
    lineage: Option<Lineage>,
    revoked: impl Iterator<Item = DeviceId>,
    absent: impl Iterator<Item = (AccountId, &'a Absent)>,
) -> wire::Founding {
    let absent = Vec::from_iter(absent.take(limits::ABSENT_MEMBERS));
    let admins = absent.iter().filter(|it| public.is_admin(it.0));
    wire::Founding {
        absent_admins: admins.map(|it| it.0.to_vec()).collect(),
        absent: absent
            .iter()
            .map(|(account, it)| it.to_wire(*account))
            .collect(),
        founder: None,
        policy: Some(public.policy()),
        lineage: lineage.map(Lineage::to_wire),
        revoked: revoked
            .take(limits::REVOKED_DEVICES)
            .map(DeviceId::to_vec)
            .collect(),
    }
}

/// All groups of the conversation if `current` is a successor, and otherwise none.
fn line<'a>(
    all: &'a Conversations,
    current: &'a Membership,
) -> impl Iterator<Item = &'a Membership> {
    let groups = current
        .public()
        .lineage()
        .into_iter()
        .flat_map(|_| all.memberships());
    groups.filter(|it| it.conversation() == current.conversation())
}
