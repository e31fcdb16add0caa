//! Rows of the list of conversations.

use serde_json::Value;
use sheaf_proto::daemon::{Conversation, Group, GroupStatus};

use super::{count, group, message, now, thousands, time};
use crate::terminal::{BOLD, DIM, Line, PLAIN};

/// The latest time that any reader of JSON holds exactly.
const FOR_GOOD: u64 = (1 << 53) - 1;

pub(crate) fn json(row: &Conversation) -> Value {
    let mut value = group::json(&row.group.clone().unwrap_or_default());
    value["last_message"] = row.last_message.as_ref().map(message::json).into();
    value
}

/// The conversation, and below it the first line of its last message. The title comes last, so it cannot
/// fake what else is said.
pub(crate) fn lines(row: &Conversation) -> Vec<Line> {
    let it = row.group.clone().unwrap_or_default();
    let news = [
        (it.status() == GroupStatus::Request).then(|| "request".into()),
        (it.unread > 0).then(|| format!("{} unread", thousands(it.unread))),
        (it.mentions > 0).then(|| count(it.mentions, "mention")),
        (it.join_requests > 0)
            .then(|| format!("{} to approve", thousands(it.join_requests.into()))),
    ];
    let facts = news.into_iter().flatten().chain(flags(&it));
    let facts = String::from_iter(facts.map(|it| format!("[{it}] ")));
    let style = if it.unread > 0 || it.marked_unread {
        BOLD
    } else {
        PLAIN
    };
    let first = Line::styled(DIM, format!("{}  {facts}", message::short(&it.id)));
    let last = row.last_message.iter().flat_map(message::lines).take(1);
    [first.then(style, group::label(&it))]
        .into_iter()
        .chain(last)
        .collect()
}

/// When a mute ends that lasts for so many seconds, or for good. It is 0 for no mute.
pub(crate) fn muted_until(mute: bool, seconds: Option<u64>) -> u64 {
    match seconds {
        _ if !mute => 0,
        Some(0) => 0,
        Some(seconds) => now().saturating_add(seconds),
        None => FOR_GOOD,
    }
}

pub(crate) fn is_muted(group: &Group) -> bool {
    group.muted_until > now()
}

/// The preferences that are set, in words.
pub(crate) fn flags(group: &Group) -> impl Iterator<Item = String> {
    let muted = match group.muted_until {
        0 => None,
        FOR_GOOD.. => Some("muted".into()),
        until => Some(format!("muted until {}", time(until))),
    };
    let others = [
        (group.pinned, "pinned"),
        (group.archived, "archived"),
        (group.marked_unread, "marked as unread"),
    ];
    let others = others
        .into_iter()
        .filter(|it| it.0)
        .map(|it| it.1.to_owned());
    muted.into_iter().chain(others)
}
