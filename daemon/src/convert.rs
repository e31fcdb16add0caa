//! The SDK's types as the API's.

use sheaf_proto::daemon::{self as api, event, event::Kind};
use sheaf_sdk::{self as sdk, EventKind, GapCause, Outcome};

use crate::Error;

pub(crate) fn profile(profile: &sdk::Profile) -> api::Profile {
    api::Profile {
        name: profile.name.clone(),
        account: profile.account.to_string(),
        device: profile.device.to_string(),
        realm: profile.realm.clone(),
        suite: profile.suite.clone(),
    }
}

pub(crate) fn group(info: &sdk::GroupInfo) -> api::Group {
    let status = match info.status {
        sdk::Status::Active => api::GroupStatus::Active,
        sdk::Status::Request => api::GroupStatus::Request,
        sdk::Status::Repairing => api::GroupStatus::Repairing,
        sdk::Status::RolledBack => api::GroupStatus::RolledBack,
        sdk::Status::Left => api::GroupStatus::Left,
        sdk::Status::Removed => api::GroupStatus::Removed,
        sdk::Status::Cloned => api::GroupStatus::Cloned,
        _ => api::GroupStatus::Unspecified,
    };
    api::Group {
        id: info.id.to_string(),
        title: info.title.clone(),
        epoch: info.epoch,
        authenticator: info.authenticator.map(hex::encode),
        status: status.into(),
        anyone_may_add: info.anyone_may_add,
        member_count: info.members.len() as u64,
        queued_requests: info.queued as u64,
    }
}

pub(crate) fn member(member: sdk::Member) -> api::Member {
    let device = |it: sdk::MemberDevice| api::MemberDevice {
        id: it.id.to_string(),
        updated: it.updated,
    };
    api::Member {
        name: member.name,
        account: member.account.to_string(),
        admin: member.admin,
        leaving: member.leaving,
        distrust: member
            .distrust
            .map_or(api::Distrust::Unspecified, distrust)
            .into(),
        devices: member.devices.into_iter().map(device).collect(),
    }
}

pub(crate) fn contact(contact: sdk::Contact) -> api::Contact {
    api::Contact {
        name: contact.name,
        account: contact.account.to_string(),
        trusted: contact.trusted,
        safety_number: contact.safety_number,
    }
}

/// The result of a request, or why it is queued.
pub(crate) fn outcome<T>(outcome: Outcome<T>) -> (Option<T>, Option<api::Queued>) {
    match outcome {
        Outcome::Done(value) => (Some(value), None),
        Outcome::Queued(reason) => (None, Some(Error::from(reason).into_queued())),
    }
}

pub(crate) fn additions(
    added: Outcome<Vec<sdk::Skipped>>,
) -> (Vec<api::Skipped>, Option<api::Queued>) {
    let (left_out, queued) = outcome(added);
    (
        left_out.into_iter().flatten().map(skipped).collect(),
        queued,
    )
}

pub(crate) fn event(event: sdk::Event) -> api::Event {
    api::Event {
        cursor: event.cursor,
        group: event.group.to_string(),
        seq: event.seq,
        time: event.time,
        kind: kind(event.kind),
    }
}

fn kind(kind: EventKind) -> Option<Kind> {
    Some(match kind {
        EventKind::Message(message) => Kind::Message(event::Message {
            id: message.id.to_string(),
            sender: message.sender,
            account: message.account.to_string(),
            own: message.own,
            trusted: message.trusted,
            text: message.text,
        }),
        EventKind::Joined { by, .. } => Kind::Joined(event::Joined { by }),
        EventKind::Changed(change) => Kind::Changed(changed(change)),
        EventKind::Leaving { name, .. } => Kind::Leaving(event::Leaving { name }),
        EventKind::Titled { title, .. } => Kind::Titled(event::Titled { title }),
        EventKind::Gap(missing) => Kind::Gap(gap(missing)),
        EventKind::Unreadable { sender, .. } => Kind::Unreadable(event::Unreadable { sender }),
        EventKind::CannotOpen { by, .. } => Kind::CannotOpen(event::CannotOpen { by }),
        EventKind::Restored => Kind::Restored(event::Restored {}),
        EventKind::Cloned => Kind::Cloned(event::Cloned {}),
        EventKind::Untrusted {
            name,
            account,
            reason,
            ..
        } => Kind::Untrusted(event::Untrusted {
            name,
            account: account.to_string(),
            reason: distrust(reason).into(),
        }),
        EventKind::RolledBack { reported_by, .. } => {
            Kind::RolledBack(event::RolledBack { reported_by })
        }
        EventKind::Continued { by, .. } => Kind::Continued(event::Continued { by }),
        EventKind::Split { name, .. } => Kind::Split(event::Split { name }),
        EventKind::RelayFault { detail, .. } => Kind::RelayFault(event::RelayFault { detail }),
        EventKind::NotAdded(left_out) => Kind::NotAdded(skipped(left_out)),
        EventKind::Failed {
            request,
            reason,
            text,
            ..
        } => Kind::Failed(event::Failed {
            request,
            reason,
            text,
        }),
        _ => return None,
    })
}

fn changed(change: sdk::Change) -> event::Changed {
    event::Changed {
        by: change.by,
        epoch: change.epoch,
        added: change.added,
        removed: change.removed,
        left: change.left,
        linked: change.linked,
        revoked: change.revoked,
        promoted: change.promoted,
        demoted: change.demoted,
        anyone_may_add: change.anyone_may_add,
        rotated: change.rotated,
        repair_after: change.repair_after,
    }
}

fn gap(gap: sdk::Gap) -> event::Gap {
    use event::gap::Cause;
    let (cause, sender) = match gap.cause {
        GapCause::Closed => (Cause::Closed, None),
        GapCause::Expired => (Cause::Expired, None),
        GapCause::Skipped(sender) => (Cause::Skipped, Some(sender)),
        _ => (Cause::Unspecified, None),
    };
    event::Gap {
        first: gap.first,
        last: gap.last,
        messages: gap.messages,
        cause: cause.into(),
        sender,
    }
}

fn skipped(skipped: sdk::Skipped) -> api::Skipped {
    let reason = match skipped.reason {
        sdk::SkipReason::UnknownAccount => api::SkipReason::UnknownAccount,
        sdk::SkipReason::AlreadyMember => api::SkipReason::AlreadyMember,
        sdk::SkipReason::NoKeyPackage => api::SkipReason::NoKeyPackage,
        sdk::SkipReason::KeyChanged => api::SkipReason::KeyChanged,
        _ => api::SkipReason::Unspecified,
    };
    api::Skipped {
        name: skipped.name,
        reason: reason.into(),
    }
}

fn distrust(distrust: sdk::Distrust) -> api::Distrust {
    match distrust {
        sdk::Distrust::KeyChanged => api::Distrust::KeyChanged,
        sdk::Distrust::DeceptiveName => api::Distrust::DeceptiveName,
        sdk::Distrust::WasRemoved => api::Distrust::WasRemoved,
        _ => api::Distrust::Other,
    }
}
