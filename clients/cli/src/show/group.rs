//! Groups and their members.

use jiff::Timestamp;
use serde_json::{Value, json};
use sheaf_proto::daemon::{
    Distrust, Group, GroupStatus, Member, MemberDevice, SkipReason, Skipped,
};

use super::{count, distrust, distrust_tag, field, name, quoted, tag, thousands, time};
use crate::output::{BOLD, DIM, Line, PLAIN, YELLOW};

/// Devices replace their keys weekly, so one that has not for this long has stopped.
const STALE_SECONDS: u64 = 14 * 24 * 60 * 60;

pub(crate) fn json(group: &Group) -> Value {
    json!({
        "id": group.id,
        "title": group.title,
        "epoch": group.epoch,
        "authenticator": group.authenticator,
        "status": status_tag(group),
        "anyone_may_add": group.anyone_may_add,
        "member_count": group.member_count,
        "queued_requests": group.queued_requests,
    })
}

pub(crate) fn json_with_members(group: &Group, members: &[Member]) -> Value {
    let device =
        |it: &MemberDevice| json!({ "id": it.id, "updated": it.updated, "stale": is_stale(it) });
    let member = |member: &Member| {
        json!({
            "name": member.name,
            "admin": member.admin,
            "account": member.account,
            "leaving": member.leaving,
            "distrust": distrust_tag(member.distrust()),
            "devices": member.devices.iter().map(device).collect::<Value>(),
        })
    };
    let mut value = json(group);
    value["members"] = members.iter().map(member).collect();
    value
}

pub(crate) fn skipped_json(skipped: &Skipped) -> Value {
    json!({ "name": skipped.name, "reason": tag(skipped.reason().as_str_name(), "SKIP_REASON_") })
}

pub(crate) fn not_added(skipped: &Skipped) -> String {
    let why = match skipped.reason() {
        SkipReason::UnknownAccount => "the relay has no account of this name",
        SkipReason::AlreadyMember => "already a member",
        SkipReason::NoKeyPackage => "no usable key package, or in too many groups",
        SkipReason::KeyChanged => "the account's key is not the one that this device knows",
        SkipReason::Unspecified => "the reason is unknown to this release",
    };
    format!("{} was not added: {why}", name(&skipped.name))
}

pub(crate) fn policy(anyone_may_add: bool) -> &'static str {
    if anyone_may_add {
        "any member may add members"
    } else {
        "only admins may add members"
    }
}

/// One of the groups that fit an ambiguous GROUP.
pub(crate) fn candidate(group: &Group) -> String {
    let members = count(group.member_count, "member");
    format!(
        "{}  {} ({}, {members})",
        group.id,
        quoted(&group.title),
        status_tag(group)
    )
}

/// The title comes last, so that it can pose as no other column.
pub(crate) fn table(groups: &[Group]) -> Vec<Line> {
    if groups.is_empty() {
        return vec!["No groups yet. Start one with `sheaf group create TITLE NAME...`.".into()];
    }
    let row = |[id, status, members, queued, title]: [&str; 5]| {
        format!("{id:<32}  {status:<11}  {members:>7}  {queued:>6}  {title}")
    };
    let rows = groups.iter().map(|it| {
        let (members, queued) = (thousands(it.member_count), thousands(it.queued_requests));
        Line::from(row([&it.id, &status_tag(it), &members, &queued, &it.title]))
    });
    let heading = Line::styled(DIM, row(["ID", "STATUS", "MEMBERS", "QUEUED", "TITLE"]));
    [heading].into_iter().chain(rows).collect()
}

pub(crate) fn details(group: &Group, members: &[Member]) -> Vec<Line> {
    let mut lines = vec![
        Line::styled(BOLD, quoted(&group.title)),
        field("id", &group.id),
        field("status", status(group.status())),
        field("epoch", group.epoch.to_string()),
        field(
            "authenticator",
            group.authenticator.as_deref().unwrap_or("none"),
        ),
        field("policy", policy(group.anyone_may_add)),
    ];
    if group.queued_requests > 0 {
        lines.push(field("queued", count(group.queued_requests, "request")));
    }
    lines.push(Line::styled(BOLD, count(group.member_count, "member")));
    lines.extend(members.iter().flat_map(member));
    lines
}

fn member(member: &Member) -> Vec<Line> {
    let devices = count(member.devices.len() as u64, "device");
    let facts = [
        (member.admin, "admin"),
        (member.leaving, "leaving"),
        (member.devices.len() > 1, &devices),
        (
            member.devices.iter().any(|it| it.updated.is_none()),
            "no key update since joining",
        ),
    ];
    let facts: Vec<&str> = facts
        .iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, it)| *it)
        .collect();
    let mut lines = vec![match facts.as_slice() {
        [] => Line::from(format!("  {}", name(&member.name))),
        _ => Line::styled(PLAIN, format!("  {:<14} ", name(&member.name)))
            .then(DIM, facts.join(", ")),
    }];
    let mut warn = |text: String| lines.push(Line::styled(YELLOW, format!("    ! {text}")));
    if member.distrust() != Distrust::Unspecified {
        warn(format!("not trusted: {}", distrust(member.distrust())));
        warn(format!("account {}", member.account));
    }
    for device in member.devices.iter().filter(|it| is_stale(it)) {
        let since = time(device.updated.unwrap_or_default());
        warn(format!(
            "device {:.12} stopped updating its keys on {since}",
            device.id
        ));
    }
    lines
}

fn is_stale(device: &MemberDevice) -> bool {
    let now = u64::try_from(Timestamp::now().as_second()).unwrap_or_default();
    device
        .updated
        .is_some_and(|updated| now.saturating_sub(updated) > STALE_SECONDS)
}

fn status_tag(group: &Group) -> String {
    tag(group.status().as_str_name(), "GROUP_STATUS_")
}

fn status(status: GroupStatus) -> &'static str {
    match status {
        GroupStatus::Active => "active",
        GroupStatus::Request => "request: `sheaf group accept` or `sheaf send` accepts it",
        GroupStatus::Repairing => "repairing: requests wait until this device has new keys",
        GroupStatus::RolledBack => "rolled back: requests wait until an admin continues the group",
        GroupStatus::Left => "left: only the history remains",
        GroupStatus::Removed => "removed: only the history remains",
        GroupStatus::Cloned => "cloned: a copy of this device is active, so this one has stopped",
        GroupStatus::Unspecified => "unknown to this release",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_device_that_has_missed_two_weekly_updates_is_flagged() {
        let now = Timestamp::now().as_second() as u64;
        let device = |id: &str, updated| MemberDevice {
            id: id.into(),
            updated: Some(updated),
        };
        let devices = vec![
            device("old", now - 15 * 86_400),
            device("recent", now - 13 * 86_400),
            device("ahead", now + 86_400),
        ];
        let lines = member(&Member {
            name: "bob".into(),
            devices,
            ..Member::default()
        });
        assert_eq!(lines.len(), 2);
        assert!(
            lines[1]
                .render(false)
                .contains("device old stopped updating")
        );
    }
}
