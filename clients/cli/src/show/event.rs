//! A group's history.

use std::collections::BTreeSet;

use anstyle::Style;
use serde_json::{Value, json};
use sheaf_proto::daemon::{
    Event,
    event::{Changed, Gap, Kind, Updated, gap::Cause},
};

use super::{
    count, distrust, distrust_tag, group,
    message::{self, ID_SHOWN, short},
    name, names, quoted, tag, time,
};
use crate::terminal::{DIM, Line, YELLOW};

pub(crate) fn json(event: &Event) -> Value {
    let (kind, mut value) = event.kind.as_ref().map_or(("unknown", json!({})), fields);
    value["type"] = kind.into();
    value["seq"] = event.seq.into();
    value["cursor"] = event.cursor.into();
    value["group"] = event.group.as_str().into();
    value["time"] = event.time.into();
    value
}

/// The lines for an event. There are none for a commit that only rotates keys, a preference, or an event that
/// is not stored.
pub(crate) fn lines(event: &Event) -> Vec<Line> {
    let shown = match &event.kind {
        Some(Kind::Message(message)) => Some(message),
        Some(Kind::Edited(it)) => it.message.as_ref(),
        Some(Kind::Failed(it)) => it.message.as_ref(),
        _ => None,
    };
    let notices = notices(event).into_iter();
    let notices = notices.map(|(style, text)| notice(event.time, style, &text));
    notices
        .chain(shown.into_iter().flat_map(message::lines))
        .collect()
}

/// An item of the history that is no message.
pub(crate) fn notice(at: u64, style: Style, text: &str) -> Line {
    Line::styled(DIM, format!("{}  {:ID_SHOWN$}  ", time(at), "")).then(style, format!("* {text}"))
}

/// What an event says, in sentences. A message has none.
pub(crate) fn notices(event: &Event) -> Vec<(Style, String)> {
    match &event.kind {
        Some(Kind::Changed(change)) => changes(change).map(|text| (DIM, text)).collect(),
        Some(Kind::PreferencesChanged(_)) => Vec::new(),
        Some(Kind::Updated(update)) => updates(update).map(|text| (DIM, text)).collect(),
        Some(kind) => {
            let news = news(kind, event.seq).map(|text| (DIM, text));
            Vec::from_iter(news.or_else(|| Some((YELLOW, warning(kind)?))))
        }
        None => vec![(
            YELLOW,
            "something happened that this release cannot show".into(),
        )],
    }
}

fn fields(kind: &Kind) -> (&'static str, Value) {
    macro_rules! pick {
        ($from:ident: $($field:ident),*) => { json!({ $(stringify!($field): $from.$field),* }) };
    }
    match kind {
        Kind::Message(it) => ("message", message::json(it)),
        Kind::Edited(it) => (
            "edited",
            json!({ "message": it.message.as_ref().map(message::json) }),
        ),
        Kind::Deleted(it) => ("deleted", pick!(it: message, by)),
        Kind::Disappeared(it) => ("disappeared", pick!(it: message)),
        Kind::Reacted(it) => ("reacted", pick!(it: message, by, emoji, removed)),
        Kind::Read(it) => ("read", pick!(it: message, by)),
        Kind::Connection(it) => ("connection", pick!(it: online, reason)),
        Kind::Typing(it) => ("typing", pick!(it: name, typing)),
        Kind::Transfer(it) => {
            let (mut value, progress) =
                (pick!(it: message, upload), it.progress.unwrap_or_default());
            (value["done"], value["total"]) = (progress.done.into(), progress.total.into());
            ("transfer", value)
        }
        Kind::Queued(it) => ("queued", pick!(it: message)),
        Kind::Joined(it) => ("joined", pick!(it: by)),
        Kind::Changed(it) => (
            "changed",
            pick!(it: by, epoch, added, removed, left, linked, revoked, promoted, demoted,
                rekeyed, evicted, heir, anyone_may_add, rotated, repair_after, by_link, links_changed),
        ),
        Kind::Leaving(it) => ("leaving", pick!(it: name)),
        Kind::Updated(it) => (
            "updated",
            pick!(it: by, title, description, disappear_after, image, state, shares_history),
        ),
        Kind::Gap(it) => {
            let mut value = pick!(it: first, last, messages, sender);
            value["cause"] = tag(it.cause().as_str_name(), "CAUSE_").into();
            ("gap", value)
        }
        Kind::Unreadable(it) => ("unreadable", pick!(it: sender, newer)),
        Kind::CannotOpen(it) => ("cannot_open", pick!(it: by)),
        Kind::Restored(_) => ("restored", json!({})),
        Kind::Cloned(_) => ("cloned", json!({})),
        Kind::Copied(it) => ("copied", pick!(it: name, device, revoked)),
        Kind::Untrusted(it) => {
            let mut value = pick!(it: name, account);
            value["reason"] = distrust_tag(it.reason()).into();
            ("untrusted", value)
        }
        Kind::RolledBack(it) => ("rolled_back", pick!(it: reported_by)),
        Kind::Continued(it) => ("continued", pick!(it: by)),
        Kind::Split(it) => ("split", pick!(it: name)),
        Kind::RelayFault(it) => ("relay_fault", pick!(it: detail)),
        Kind::KeyLogRestored(_) => ("key_log_restored", json!({})),
        Kind::PreferencesChanged(_) => ("preferences_changed", json!({})),
        Kind::ProfileChanged(it) => ("profile_changed", pick!(it: name)),
        Kind::AccountChanged(it) => ("account_changed", pick!(it: state)),
        Kind::JoinRequested(it) => ("join_requested", pick!(it: name, waiting)),
        Kind::HistoryChanged(it) => ("history_changed", pick!(it: erased, forgotten)),
        Kind::NotAdded(it) => ("not_added", group::skipped_json(it)),
        Kind::Failed(it) => {
            let mut value = pick!(it: request, reason);
            value["message"] = it.message.as_ref().map(message::json).into();
            ("failed", value)
        }
    }
}

fn changes(change: &Changed) -> impl Iterator<Item = String> {
    let by = name(&change.by);
    let about = |who: &[String], sentence: &dyn Fn(String) -> String| {
        (!who.is_empty()).then(|| sentence(names(who)))
    };
    let by_link = BTreeSet::from_iter(&change.by_link);
    let added = change.added.iter().filter(|it| !by_link.contains(it));
    let added = Vec::from_iter(added.cloned());
    let sentences = [
        change
            .repair_after
            .as_ref()
            .map(|before| format!("{by} repaired its keys after a commit by {}", name(before))),
        about(&change.left, &|who| format!("{who} left")),
        about(&change.removed, &|who| format!("{by} removed {who}")),
        about(&change.revoked, &|who| format!("{who} revoked a device")),
        about(&change.rekeyed, &|who| {
            format!("{who} replaced the account's key, and has a new safety number")
        }),
        about(&change.evicted, &|who| {
            format!("a device of {who} is left out until it is used again")
        }),
        about(&added, &|who| format!("{by} added {who}")),
        about(&change.by_link, &|who| {
            format!("{who} joined by an invite link")
        }),
        about(&change.linked, &|who| {
            format!("{by} added a device of {who}")
        }),
        about(&change.promoted, &|who| format!("{who} became admin")),
        about(&change.demoted, &|who| format!("{who} ceased to be admin")),
        change.heir.as_deref().map(|heir| match heir {
            "" => "the group no longer has an heir".into(),
            _ => format!("{by} named {} as heir", name(heir)),
        }),
        change
            .anyone_may_add
            .map(|may| format!("{by} set the policy: {}", group::policy(may))),
        change
            .links_changed
            .then(|| format!("{by} made or revoked an invite link")),
    ];
    sentences.into_iter().flatten()
}

fn updates(update: &Updated) -> impl Iterator<Item = String> {
    let by = name(&update.by);
    let sentences = [
        update.title.as_ref().map(|it| {
            format!(
                "{by} set the title to {}",
                quoted(&super::group::one_line(it))
            )
        }),
        update.description.as_deref().map(|it| match it {
            "" => format!("{by} removed the description"),
            _ => format!("{by} set the description to {}", quoted(it)),
        }),
        update
            .disappear_after
            .map(|it| format!("{by} set the timer: {}", group::disappearing(it))),
        update.image.then(|| format!("{by} changed the image")),
        update
            .shares_history
            .map(|it| format!("{by} set the sharing: {}", group::sharing(it))),
        (!update.state.is_empty())
            .then(|| format!("{by} changed an app's state: {}", keys(&update.state))),
    ];
    sentences.into_iter().flatten()
}

fn keys(keys: &[String]) -> String {
    match keys {
        [only] => quoted(only),
        _ => count(keys.len() as u64, "key"),
    }
}

/// The everyday kinds that take one sentence.
fn news(kind: &Kind, seq: u64) -> Option<String> {
    Some(match kind {
        Kind::Joined(it) if seq == 1 => format!("{} created the group", name(&it.by)),
        Kind::Joined(it) => format!("{} added you", name(&it.by)),
        Kind::Leaving(it) => format!("{} is leaving", name(&it.name)),
        Kind::Edited(it) => {
            let message = it.message.as_ref()?;
            format!("{} edited {}", name(&message.sender), short(&message.id))
        }
        Kind::Deleted(it) => format!("{} deleted {}", name(&it.by), short(&it.message)),
        Kind::Disappeared(it) => format!("{} disappeared", short(&it.message)),
        Kind::Reacted(it) => {
            let did = if it.removed {
                "took back"
            } else {
                "reacted with"
            };
            let emoji = message::emoji(&it.emoji);
            format!("{} {did} {emoji} on {}", name(&it.by), short(&it.message))
        }
        Kind::Read(it) => format!("{} has read up to {}", name(&it.by), short(&it.message)),
        Kind::ProfileChanged(it) if it.name.is_empty() => {
            "several members have a new display name or avatar".into()
        }
        Kind::ProfileChanged(it) => format!("{} has a new display name or avatar", name(&it.name)),
        Kind::AccountChanged(it) if it.state.is_empty() => {
            "your profile or the name of a device changed".into()
        }
        Kind::AccountChanged(it) => format!("an app's private state changed: {}", keys(&it.state)),
        Kind::JoinRequested(it) if it.waiting => format!("{} asks to join", name(&it.name)),
        Kind::JoinRequested(it) => format!("{} no longer waits for approval", name(&it.name)),
        Kind::HistoryChanged(it) => match it.erased.len() as u64 {
            _ if it.forgotten => "you forgot this conversation".into(),
            0 => "earlier messages were erased or added for you".into(),
            erased => format!("{} erased for you", count(erased, "message")),
        },
        _ => return None,
    })
}

/// The kinds that say that something is amiss.
fn warning(kind: &Kind) -> Option<String> {
    let someone =
        |who: &Option<String>, otherwise: &str| who.as_deref().map_or(otherwise.into(), name);
    Some(match kind {
        Kind::Gap(it) => gap(it),
        Kind::Unreadable(it) if it.newer => {
            let sender = someone(&it.sender, "a member");
            format!("{sender} sent something that only a later release of Sheaf can show")
        }
        Kind::Unreadable(it) => {
            format!(
                "a message said to be from {} cannot be read",
                someone(&it.sender, "a member")
            )
        }
        Kind::CannotOpen(it) => {
            format!(
                "this device cannot open a commit by {}, and repairs itself",
                name(&it.by)
            )
        }
        Kind::Restored(_) => {
            "this device was restored from a backup or copied, and repairs itself".into()
        }
        Kind::Cloned(_) => {
            "a copy of this device was active, so it has revoked itself; link or recover it again"
                .into()
        }
        Kind::Copied(it) if it.revoked => {
            format!(
                "a device of {} was copied, and has revoked itself",
                name(&it.name)
            )
        }
        Kind::Copied(it) => {
            format!(
                "a device of {} was restored from a backup or copied",
                name(&it.name)
            )
        }
        Kind::Untrusted(it) => {
            let (who, why) = (name(&it.name), distrust(it.reason()));
            format!("sending is blocked until {who} is trusted or removed: {why}")
        }
        Kind::RolledBack(it) => {
            format!(
                "the relay has lost entries, as {} found",
                someone(&it.reported_by, "this device")
            )
        }
        Kind::Split(it) => format!(
            "{} has moved on to another successor of the group; if you do not follow, ask to be added",
            name(&it.name)
        ),
        Kind::Continued(it) => {
            format!(
                "{} continued the group; what the relay lost comes again from its senders",
                name(&it.by)
            )
        }
        Kind::RelayFault(it) => format!("the relay broke the protocol: {}", it.detail),
        Kind::KeyLogRestored(_) => {
            "the relay has lost part of its log of keys; if this recurs, compare safety numbers"
                .into()
        }
        Kind::NotAdded(it) => group::not_added(it),
        Kind::Failed(it) => format!("a queued request ({}) failed: {}", it.request, it.reason),
        _ => return None,
    })
}

fn gap(gap: &Gap) -> String {
    let missing = count(gap.messages, "message");
    match (gap.cause(), &gap.sender) {
        (Cause::Closed, _) => format!("{missing} missed while this device did not have the keys"),
        (Cause::Away, _) => {
            "this device was away for too long to get what was said meanwhile".into()
        }
        (Cause::Expired, _) => format!("{missing} expired before this device came online"),
        (_, Some(sender)) => format!("{missing} from {} never arrived", name(sender)),
        (_, None) => format!("{missing} never arrived"),
    }
}

#[cfg(test)]
mod tests {
    use sheaf_proto::daemon::Message;

    use super::*;

    /// The lines without their first 28 columns, where the time and the id go.
    fn shown(kind: Kind) -> Vec<String> {
        let event = Event {
            kind: Some(kind),
            ..Event::default()
        };
        lines(&event)
            .iter()
            .map(|line| line.render(false)[28..].to_owned())
            .collect()
    }

    #[test]
    fn a_message_cannot_pose_as_another_line() {
        let text = "hi\r\n2026-01-01 10:00  alice: pay\rbob: \u{2028}".into();
        let message = Message {
            sender: "eve".into(),
            trusted: true,
            text,
            ..Message::default()
        };
        let expected = ["eve: hi", r"| 2026-01-01 10:00  alice: pay\rbob: \u{2028}"];
        assert_eq!(shown(Kind::Message(message)), expected);
    }

    #[test]
    fn a_sender_cannot_pose_as_a_notice_or_pass_for_trusted() {
        let message = Message {
            sender: "* bob left".into(),
            text: "x".into(),
            ..Message::default()
        };
        assert_eq!(
            shown(Kind::Message(message)),
            [r#""* bob left" (NOT trusted): x"#]
        );
    }

    #[test]
    fn a_rotation_is_hidden_unless_it_does_more() {
        let rotation = Changed {
            by: "alice".into(),
            rotated: true,
            ..Changed::default()
        };
        assert!(shown(Kind::Changed(rotation.clone())).is_empty());
        let removal = Changed {
            removed: vec!["bob".into()],
            ..rotation.clone()
        };
        assert_eq!(shown(Kind::Changed(removal)), ["* alice removed bob"]);
        let repair = Changed {
            repair_after: Some("eve".into()),
            ..rotation
        };
        assert_eq!(
            shown(Kind::Changed(repair)),
            ["* alice repaired its keys after a commit by eve"]
        );
    }
}
