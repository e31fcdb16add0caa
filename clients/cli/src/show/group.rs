//! Groups and their members.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::{Value, json};
use sheaf_proto::daemon::{
    Distrust, Group, GroupStatus, Member, MemberDevice, SkipReason, Skipped,
};

use super::{
    chosen_name, count, distrust, distrust_tag, duration, field, name, names, now, person, quoted,
    tag, thousands, time,
};
use crate::terminal::{BOLD, DIM, Line, PLAIN, YELLOW};

/// Devices replace their keys weekly, so one that has not for this long has stopped.
const STALE_SECONDS: u64 = 14 * 24 * 60 * 60;

pub(crate) fn json(group: &Group) -> Value {
    let state = group.state.iter();
    let state = Value::from_iter(state.map(|(key, value)| (key, BASE64.encode(value))));
    json!({
        "id": group.id,
        "title": group.title,
        "epoch": group.epoch,
        "version": group.version,
        "authenticator": group.authenticator,
        "status": status_tag(group),
        "anyone_may_add": group.anyone_may_add,
        "heir": group.heir,
        "member_count": group.member_count,
        "queued_requests": group.queued_requests,
        "description": group.description,
        "direct": group.direct,
        "disappear_after": group.disappear_after,
        "unread": group.unread,
        "mentions": group.mentions,
        "muted_until": group.muted_until,
        "archived": group.archived,
        "pinned": group.pinned,
        "marked_unread": group.marked_unread,
        "invited_by": group.invited_by,
        "active_at": group.active_at,
        "display_name": group.display_name,
        "image": group.image,
        "state": state,
        "shares_history": group.shares_history,
        "join_requests": group.join_requests,
    })
}

pub(crate) fn json_with_members(group: &Group, members: &[Member]) -> Value {
    let device =
        |it: &MemberDevice| json!({ "id": it.id, "updated": it.updated, "stale": is_stale(it) });
    let member = |member: &Member| {
        json!({
            "name": member.name,
            "display_name": member.display_name,
            "avatar": member.avatar,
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
        SkipReason::UpgradeNeeded => "its devices need a newer release of Sheaf for this group",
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

pub(crate) fn disappearing(seconds: u64) -> String {
    match seconds {
        0 => "new messages stay".into(),
        _ => format!("new messages disappear after {}", duration::words(seconds)),
    }
}

pub(crate) fn sharing(shares_history: bool) -> &'static str {
    if shares_history {
        "those who join get the recent messages"
    } else {
        "those who join get no earlier messages"
    }
}

/// `@name` for a direct conversation, and otherwise the title in quotes, so that neither can pose
/// as the other.
pub(crate) fn label(group: &Group) -> String {
    match &group.direct {
        Some(peer) => match chosen_name(peer, &group.display_name) {
            Some(chosen) => format!("@{} ({chosen})", name(peer)),
            None => format!("@{}", name(peer)),
        },
        None => quoted(&one_line(&group.title)),
    }
}

/// Stands above a group's items, where those of several are printed.
pub(crate) fn heading(group: &Group) -> Line {
    Line::styled(BOLD, format!("In {}:", label(group)))
}

/// Shows a title so that the user can type it again. A line break becomes a space and not an
/// escape, because looking up a title ignores spacing.
pub(crate) fn one_line(title: &str) -> String {
    let is_break =
        |c: char| c.is_whitespace() && (c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'));
    let lines = title.split(is_break).map(str::trim);
    Vec::from_iter(lines.filter(|it| !it.is_empty())).join(" ")
}

/// One of the groups that fit an ambiguous GROUP.
pub(crate) fn candidate(group: &Group) -> String {
    let members = count(group.member_count, "member");
    format!(
        "{}  {} ({}, {members})",
        group.id,
        label(group),
        status_tag(group)
    )
}

/// The table of groups. The title is the last column, so it cannot fake the others.
pub(crate) fn table(groups: &[Group]) -> Vec<Line> {
    if groups.is_empty() {
        let how = "`sheaf group create TITLE NAME...` or `sheaf send @NAME TEXT`";
        return vec![format!("No groups yet. Start with {how}.").into()];
    }
    let row = |[id, status, members, unread, queued, title]: [&str; 6]| {
        format!("{id:<32}  {status:<11}  {members:>7}  {unread:>6}  {queued:>6}  {title}")
    };
    let heading = row(["ID", "STATUS", "MEMBERS", "UNREAD", "QUEUED", "TITLE"]);
    let mut lines = vec![Line::styled(DIM, heading)];
    for group in groups {
        let [members, unread, queued] =
            [group.member_count, group.unread, group.queued_requests].map(thousands);
        let cells = [
            &group.id,
            &status_tag(group),
            &members,
            &unread,
            &queued,
            &label(group),
        ];
        let style = if group.unread > 0 { BOLD } else { PLAIN };
        lines.push(Line::styled(style, row(cells.map(String::as_str))));
    }
    let requests = groups
        .iter()
        .filter(|it| it.status() == GroupStatus::Request);
    let inviters: BTreeSet<String> = requests.filter_map(|it| it.invited_by.clone()).collect();
    if !inviters.is_empty() {
        lines.extend([
            Line::default(),
            format!(
                "You have been invited by {}.",
                names(&Vec::from_iter(inviters))
            )
            .into(),
            "Answer with `sheaf group accept|decline GROUP` or `sheaf contact block NAME`.".into(),
        ]);
    }
    lines
}

pub(crate) fn details(group: &Group, members: &[Member]) -> Vec<Line> {
    let mut lines = vec![Line::styled(BOLD, label(group))];
    let description = group.description.lines();
    lines.extend(description.map(|line| Line::styled(DIM, "  | ").then(PLAIN, line)));
    lines.extend([
        field("id", &group.id),
        field("status", status(group.status())),
    ]);
    lines.extend(
        group
            .invited_by
            .iter()
            .map(|it| field("invited by", name(it))),
    );
    lines.extend([
        field("unread", count(group.unread, "message")),
        field("epoch", group.epoch.to_string()),
        field(
            "authenticator",
            group.authenticator.as_deref().unwrap_or("none"),
        ),
        field("history", disappearing(group.disappear_after)),
    ]);
    if group.direct.is_none() {
        lines.push(field("policy", policy(group.anyone_may_add)));
        lines.push(field("sharing", sharing(group.shares_history)));
    }
    let (keys, waiting) = (group.state.len() as u64, group.join_requests.into());
    let facts = [
        (
            group.image.is_some(),
            "image",
            "yes".into(),
            "group save-image",
        ),
        (keys > 0, "state", count(keys, "key"), "group state"),
        (
            waiting > 0,
            "ask to join",
            count(waiting, "account"),
            "invite requests",
        ),
    ];
    for (_, label, fact, command) in facts.into_iter().filter(|it| it.0) {
        lines.push(field(label, format!("{fact}; see `sheaf {command}`")));
    }
    lines.extend(group.heir.iter().map(|it| field("heir", name(it))));
    if group.version == 1 && members.len() > 1 {
        lines.push(field(
            "rules",
            "version 1's, until every device has been upgraded",
        ));
    }
    if group.queued_requests > 0 {
        lines.push(field("queued", count(group.queued_requests, "request")));
    }
    lines.push(Line::styled(BOLD, count(group.member_count, "member")));
    lines.extend(members.iter().flat_map(member));
    lines
}

pub(crate) fn member(member: &Member) -> Vec<Line> {
    let devices = count(member.devices.len() as u64, "device");
    let facts = [
        (member.admin, "admin"),
        (member.leaving, "leaving"),
        (member.devices.len() > 1, &devices),
        (member.devices.is_empty(), "no device at present"),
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
    let who = person(&member.name, &member.display_name);
    let mut lines = vec![match facts.as_slice() {
        [] => Line::from(format!("  {who}")),
        _ => Line::styled(PLAIN, format!("  {who:<14} ")).then(DIM, facts.join(", ")),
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

/// Whether this device can only read the group's history.
pub(crate) fn is_over(group: &Group) -> bool {
    matches!(
        group.status(),
        GroupStatus::Left | GroupStatus::Removed | GroupStatus::Cloned
    )
}

fn is_stale(device: &MemberDevice) -> bool {
    device
        .updated
        .is_some_and(|updated| now().saturating_sub(updated) > STALE_SECONDS)
}

fn status_tag(group: &Group) -> String {
    tag(group.status().as_str_name(), "GROUP_STATUS_")
}

pub(crate) fn status(status: GroupStatus) -> &'static str {
    match status {
        GroupStatus::Active => "active",
        GroupStatus::Request => {
            "request: answer with `sheaf group accept` or `sheaf group decline`"
        }
        GroupStatus::Repairing => "repairing: requests wait until this device has new keys",
        GroupStatus::RolledBack => "rolled back: requests wait until an admin continues the group",
        GroupStatus::Left => "left: only the history remains",
        GroupStatus::Removed => "removed: only the history remains",
        GroupStatus::Cloned => "cloned: a copy of this device is active, so this one has stopped",
        GroupStatus::Declined => "declined",
        GroupStatus::Unspecified => "unknown to this release",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_device_that_has_missed_two_weekly_updates_is_flagged() {
        let now = now();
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
