//! Groups, accounts and the outcomes of requests.

use sheaf_proto::daemon as api;
use sheaf_sdk::{self as sdk, Outcome};

use crate::error::Error;

pub(crate) fn profile(profile: &sdk::Profile) -> api::Profile {
    api::Profile {
        name: profile.name.clone(),
        account: profile.account.to_string(),
        device: profile.device.to_string(),
        realm: profile.realm.clone(),
        suite: profile.suite.clone(),
        ..Default::default()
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
        sdk::Status::Declined => api::GroupStatus::Declined,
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
        description: info.description.clone(),
        direct: info.direct.clone(),
        disappear_after: info.disappear_after.map_or(0, |it| it.as_secs()),
        unread: info.unread,
        invited_by: info.invited_by.clone(),
        active_at: info.active_at,
        version: info.version,
        heir: info.heir.clone(),
        mentions: info.mentions,
        muted_until: info.preferences.muted_until,
        archived: info.preferences.archived,
        pinned: info.preferences.pinned,
        marked_unread: info.preferences.marked_unread,
        image: info.image.clone(),
        display_name: info.display_name.clone(),
        state: info.state.clone(),
        shares_history: info.shares_history,
        join_requests: info.join_requests as u32,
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
        display_name: member.display_name,
        avatar: member.avatar,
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

pub(crate) fn device(device: sdk::OwnDevice) -> api::Device {
    api::Device {
        id: device.id.to_string(),
        this_device: device.this_device,
        registered: device.registered,
        name: device.name,
    }
}

pub(crate) fn invite_link(link: sdk::InviteLink) -> api::InviteLink {
    api::InviteLink {
        id: link.id,
        url: link.url,
        by: link.by,
        expires: link.expires,
        uses_left: link.uses_left,
        needs_approval: link.needs_approval,
    }
}

pub(crate) fn join_request(request: sdk::JoinRequest) -> api::JoinRequest {
    api::JoinRequest {
        name: request.name,
        account: request.account.to_string(),
        link: request.link,
    }
}

pub(crate) fn reader(reader: sdk::ReaderInfo) -> api::Reader {
    api::Reader {
        name: reader.name,
        cursor: reader.cursor,
    }
}

pub(crate) fn queued(request: Outcome<()>) -> Option<api::Queued> {
    outcome(request).1
}

/// The result of a request, or why it is queued.
pub(super) fn outcome<T>(outcome: Outcome<T>) -> (Option<T>, Option<api::Queued>) {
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

pub(super) fn skipped(skipped: sdk::Skipped) -> api::Skipped {
    let reason = match skipped.reason {
        sdk::SkipReason::UnknownAccount => api::SkipReason::UnknownAccount,
        sdk::SkipReason::AlreadyMember => api::SkipReason::AlreadyMember,
        sdk::SkipReason::NoKeyPackage => api::SkipReason::NoKeyPackage,
        sdk::SkipReason::KeyChanged => api::SkipReason::KeyChanged,
        sdk::SkipReason::UpgradeNeeded => api::SkipReason::UpgradeNeeded,
        _ => api::SkipReason::Unspecified,
    };
    api::Skipped {
        name: skipped.name,
        reason: reason.into(),
    }
}

pub(super) fn distrust(distrust: sdk::Distrust) -> api::Distrust {
    match distrust {
        sdk::Distrust::KeyChanged => api::Distrust::KeyChanged,
        sdk::Distrust::DeceptiveName => api::Distrust::DeceptiveName,
        sdk::Distrust::WasRemoved => api::Distrust::WasRemoved,
        sdk::Distrust::Outsider => api::Distrust::Outsider,
        sdk::Distrust::Withdrawn => api::Distrust::Withdrawn,
        sdk::Distrust::Replaced => api::Distrust::Replaced,
        sdk::Distrust::NotLogged => api::Distrust::NotLogged,
        _ => api::Distrust::Other,
    }
}
