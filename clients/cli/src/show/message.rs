//! Messages as they are now.
//!
//! A sender's text follows the name or a `|`. What Sheaf says about a message follows a `+`.

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::{Value, json};
use sheaf_proto::{
    daemon::{Message, MessageState, Reaction},
    text::plain,
};

use super::{bytes, count, name, names, person, quoted, tag, thousands, time};
use crate::terminal::{BOLD, CYAN, DIM, Line, PLAIN, YELLOW};

/// Digits of an id in a listing.
pub(super) const ID_SHOWN: usize = 8;
/// Columns of a time and an id, with the gaps after them.
const MARGIN: usize = 16 + 2 + ID_SHOWN + 2;
/// Columns of the longest state, with the gap after it.
const STATE: usize = 8;

pub(crate) fn json(message: &Message) -> Value {
    let reaction =
        |it: &Reaction| json!({ "emoji": it.emoji, "count": it.count, "own": it.own, "by": it.by });
    json!({
        "id": message.id,
        "group": message.group,
        "sender": message.sender,
        "display_name": message.display_name,
        "avatar": message.avatar,
        "account": message.account,
        "own": message.own,
        "trusted": message.trusted,
        "text": message.text,
        "time": message.time,
        "position": message.position,
        "state": state(message),
        "failure": message.failure,
        "reply_to": message.reply_to,
        "attachment": message.attachment.as_ref().map(|it| {
            json!({ "name": it.name, "media_type": it.media_type, "size": it.size })
        }),
        "custom": message.custom.as_ref().map(|it| {
            json!({ "content_type": it.content_type, "data": BASE64.encode(&it.data) })
        }),
        "mentions": message.mentions,
        "silent": message.silent,
        "edited": message.edited,
        "deleted": message.deleted,
        "resent": message.resent,
        "forwarded": message.forwarded,
        "shared": message.shared,
        "expires": message.expires,
        "reactions": message.reactions.iter().map(reaction).collect::<Value>(),
        "read_by": message.read_by,
    })
}

pub(crate) fn lines(message: &Message) -> Vec<Line> {
    layout(message, "", Vec::new())
}

/// With a column for the state of this account's messages.
pub(crate) fn lines_with_state(message: &Message) -> Vec<Line> {
    layout(message, &state_column(message), Vec::new())
}

/// With the state, the whole id, and who has reacted and read.
pub(crate) fn details(message: &Message) -> Vec<Line> {
    let reactors = message.reactions.iter();
    let mut more =
        Vec::from_iter(reactors.map(|it| format!("{} from {}", emoji(&it.emoji), names(&it.by))));
    if !message.read_by.is_empty() {
        more.push(format!("read by {}", names(&message.read_by)));
    }
    more.push(format!("id {}", message.id));
    layout(message, &state_column(message), more)
}

pub(crate) fn sender(message: &Message) -> String {
    person(&message.sender, &message.display_name)
}

/// As in "your" and "bob's".
pub(crate) fn whose(message: &Message) -> String {
    if message.own {
        "your".into()
    } else {
        name(&message.sender) + "'s"
    }
}

/// As much of an id as listings show.
pub(crate) fn short(id: &str) -> String {
    format!("{id:ID_SHOWN$.ID_SHOWN$}")
}

/// One of the messages that fit an ambiguous MESSAGE.
pub(crate) fn candidate(message: &Message) -> String {
    let (sender, at) = (sender(message), time(message.time));
    format!("{}  {at}  {sender}: {:.40}", message.id, message.text)
}

/// Finds the message's reaction that looks like the typed one. Sending that same spelling lets
/// devices of version 1, which compare bytes, count the two as one.
pub(crate) fn reaction_like<'a>(message: &'a Message, typed: &str) -> Option<&'a Reaction> {
    let form = plain(typed);
    message.reactions.iter().find(|it| plain(&it.emoji) == form)
}

/// A reaction can be any text. One that could read as words or a count is quoted.
pub(crate) fn emoji(text: &str) -> String {
    if text
        .chars()
        .any(|c| c.is_ascii() || c.is_alphanumeric() || c.is_whitespace())
    {
        quoted(text)
    } else {
        text.into()
    }
}

fn layout(message: &Message, column: &str, more: Vec<String>) -> Vec<Line> {
    let is_stuck = matches!(message.state(), MessageState::Queued | MessageState::Failed);
    let mut first = Line::styled(
        DIM,
        format!("{}  {}  ", time(message.time), short(&message.id)),
    )
    .then(if is_stuck { YELLOW } else { DIM }, column)
    .then(if message.own { BOLD } else { CYAN }, sender(message));
    for (holds, style, remark) in [
        (!message.trusted, YELLOW, " (NOT trusted)"),
        (message.deleted, DIM, " (deleted)"),
        (message.edited && !message.deleted, DIM, " (edited)"),
        (message.forwarded, DIM, " (forwarded)"),
        (message.shared, DIM, " (from before you joined)"),
        (message.resent, DIM, " (sent again)"),
        (message.silent, DIM, " (silent)"),
    ] {
        if holds {
            first = first.then(style, remark);
        }
    }
    let mut text = message.text.lines();
    if let Some(line) = text.next() {
        first = first.then(PLAIN, format!(": {line}"));
    }
    let further = |mark| Line::styled(DIM, format!("{}{mark} ", " ".repeat(MARGIN + column.len())));
    let mut lines = vec![first];
    lines.extend(text.map(|line| further('|').then(PLAIN, line)));
    lines.extend(
        facts(message)
            .chain(more)
            .map(|fact| further('+').then(DIM, fact)),
    );
    lines
}

fn facts(message: &Message) -> impl Iterator<Item = String> {
    let tally = |it: &Reaction| format!("{} {}", emoji(&it.emoji), thousands(it.count));
    let reactions = Vec::from_iter(message.reactions.iter().map(tally));
    let facts = [
        (!message.mentions.is_empty()).then(|| format!("mentions {}", names(&message.mentions))),
        message
            .reply_to
            .as_ref()
            .map(|id| format!("in reply to {}", short(id))),
        message
            .attachment
            .as_ref()
            .map(|it| format!("file {}, {}", quoted(&it.name), bytes(it.size))),
        message.custom.as_ref().map(|it| {
            let size = count(it.data.len() as u64, "byte");
            format!("content of type {}, {size}", quoted(&it.content_type))
        }),
        (!reactions.is_empty()).then(|| reactions.join("  ")),
        message
            .expires
            .map(|at| format!("disappears at {}", time(at))),
        message
            .failure
            .as_ref()
            .map(|why| format!("not sent: {why}")),
    ];
    facts.into_iter().flatten()
}

fn state(message: &Message) -> String {
    tag(message.state().as_str_name(), "MESSAGE_STATE_")
}

fn state_column(message: &Message) -> String {
    let state = if message.own {
        state(message)
    } else {
        String::new()
    };
    format!("{state:STATE$}")
}
