//! What is under the conversation: news, the input line and the key hints.

use std::time::Instant;

use sheaf_proto::daemon::{Distrust, GroupStatus};

use super::{panels, text::Row, timeline::quote};
use crate::{
    chat::state::{
        App, Link, Panel, Purpose,
        commands::{REACTIONS, candidates},
        editor::{Editor, is_command},
    },
    show,
    terminal::{BOLD, CYAN, DIM, Line, PLAIN, RED, YELLOW},
};

/// How many commands are suggested at once.
const SUGGESTIONS: usize = 6;

/// What holds for the conversation or the connection, then what has just happened.
pub(super) fn news(app: &App) -> Vec<Line> {
    let mut lines = Vec::new();
    let fitting = candidates(typed(app).filter(|_| app.prompt.is_none()).unwrap_or(""));
    if !fitting.is_empty() {
        lines.extend(
            fitting
                .iter()
                .take(SUGGESTIONS)
                .map(|it| panels::command(it)),
        );
        let more = fitting
            .iter()
            .skip(SUGGESTIONS)
            .map(|it| format!("/{} ", it.0));
        lines.extend(
            (fitting.len() > SUGGESTIONS).then(|| Line::styled(DIM, String::from_iter(more))),
        );
    } else if app.panel.is_none() {
        let standing = [link(app), standing(app)].into_iter().flatten();
        lines.extend(standing.map(|it| Line::styled(YELLOW, it)));
    }
    lines.extend(app.remark.iter().map(|it| Line::styled(it.0, &it.1)));
    if let Some((question, _)) = &app.question {
        lines.push(Line::styled(YELLOW.bold(), format!("{question} (y/n)")));
    }
    if app.quitting {
        let text = "Waiting for what is under way. Ctrl-C again quits at once.";
        lines.push(Line::styled(RED, text));
    }
    lines
}

fn link(app: &App) -> Option<String> {
    Some(match &app.link {
        Link::Connecting | Link::Online => return None,
        Link::Offline(why) => format!("Offline, so what you send is queued: {why}"),
        Link::NoDaemon(None) => "The daemon has stopped. Reconnecting…".into(),
        Link::NoDaemon(Some(why)) => format!("No daemon, still trying: {why}"),
    })
}

fn standing(app: &App) -> Option<String> {
    let group = app.group()?;
    let mut members = app.open.members.iter();
    let doubted = members.find(|it| it.distrust() != Distrust::Unspecified);
    Some(match (group.status(), doubted) {
        (GroupStatus::Request, _) => {
            let who = show::name(group.invited_by());
            format!("{who} invites you. Type /accept, /decline or /block. A reply accepts too.")
        }
        (GroupStatus::Active, Some(member)) => {
            let (who, why) = (show::name(&member.name), show::distrust(member.distrust()));
            format!(
                "{who} is not trusted, so you cannot send: {why}. /trust compares safety numbers."
            )
        }
        (GroupStatus::Active, None) if app.open.members.len() == 1 && group.direct.is_none() => {
            "Only you are here. /add NAME adds somebody.".into()
        }
        (GroupStatus::Active, None) => return None,
        (other, _) => show::group::status(other).into(),
    })
}

/// The words on the rule above the input line.
pub(super) fn caption(app: &App) -> Option<Line> {
    let draft = app.drafts.get(&app.open.group);
    if let Some(prompt) = &app.prompt {
        let verb = match prompt.purpose {
            Purpose::Edit => "Edit",
            Purpose::React => "React",
            Purpose::Save => "Save",
        };
        return Some(
            Line::styled(CYAN, verb).then(DIM, format!(" {}", quote(app, &prompt.message.id))),
        );
    }
    if let Some(id) = draft.and_then(|it| it.reply_to.as_ref()) {
        return Some(Line::styled(CYAN, "Reply").then(DIM, format!(" {}", quote(app, id))));
    }
    let now = Instant::now();
    let typing = app.typing.iter().filter(|(_, until)| **until > now);
    let typing: Vec<String> = typing.map(|(name, _)| name.clone()).collect();
    let (style, text) = match typing.len() {
        _ if app.panel.is_some() => return None,
        _ if app.open.window.bottom.is_some() => match app.group().map_or(0, |it| it.unread) {
            0 => (DIM, "↓ more below; Esc goes there".into()),
            new => (YELLOW, format!("↓ {new} new below; Esc goes there")),
        },
        0 if app.pending.values().any(|it| it.preview.is_none()) => (DIM, "working…".into()),
        0 => return None,
        1 => (PLAIN, format!("{} is typing…", show::names(&typing))),
        _ => (PLAIN, format!("{} are typing…", show::names(&typing))),
    };
    Some(Line::styled(style, text))
}

/// At most `height` rows around the cursor, and its column and row among them.
pub(super) fn input(app: &App, width: usize, height: usize) -> (Vec<Row>, (usize, usize)) {
    let Some(editor) = editor(app).filter(|it| !it.text().is_empty()) else {
        let row = Row::of(Line::styled(DIM, placeholder(app)));
        return (vec![row.cut(width)], (0, 0));
    };
    // A long paste is laid out only near the cursor.
    let (before, after) = editor.text().split_at(editor.cursor());
    let near = 8 * width * height;
    let before = &before
        [before.floor_char_boundary((before.len() / near.max(1)).saturating_sub(1) * near)..];
    let text = format!("{before}{}", &after[..after.floor_char_boundary(near)]);
    let (mut rows, mut cursor) = (Vec::new(), (0, 0));
    let own_line = before.matches('\n').count();
    for (number, line) in text.split('\n').enumerate() {
        let wrapped = Row::of(line).wrap(width.saturating_sub(1));
        if number == own_line {
            let mut left = Row::of(before.rsplit('\n').next().unwrap_or_default()).len();
            for (at, row) in wrapped.iter().enumerate() {
                cursor = (row.column(left), rows.len() + at);
                let Some(rest) = left.checked_sub(row.len()) else {
                    break;
                };
                left = rest;
            }
        }
        rows.extend(wrapped);
    }
    let top = (cursor.1 + 1).saturating_sub(height);
    let shown = rows.into_iter().skip(top).take(height).collect();
    (shown, (cursor.0, cursor.1 - top))
}

fn placeholder(app: &App) -> String {
    match app.prompt.as_ref().map(|it| it.purpose) {
        Some(Purpose::Edit) => "The new text".into(),
        Some(Purpose::Save) => {
            "A folder or file name; just Enter saves in the current folder".into()
        }
        Some(Purpose::React) => {
            "A number from below, or any emoji; the same again takes it back".into()
        }
        None if app.open.selection().is_some() => "Press one of the keys below".into(),
        None if app.aside.contains_key(&app.open.group) => {
            "Your text is set aside; Esc brings it back".into()
        }
        None if app.group().is_some() => "Write a message, or / for commands".into(),
        None => "Type / for commands".into(),
    }
}

/// The keys that apply now, as many as fit, the most useful first.
pub(super) fn hints(app: &App, width: usize) -> Row {
    let listed = |text: &str| -> Vec<String> { text.split(", ").map(Into::into).collect() };
    let hints = match (&app.prompt, app.open.selection()) {
        _ if app.question.is_some() => listed("y yes, n no"),
        _ if matches!(app.panel, Some((Panel::Found(_), _))) => {
            listed("Enter go there, ↑↓ move, Esc close")
        }
        _ if app.panel.is_some() => listed("Esc close, ↑↓ scroll"),
        (Some(prompt), _) if prompt.purpose == Purpose::React => {
            let numbered = (1..).zip(REACTIONS).map(|(n, it)| format!("{n} {it}"));
            numbered.chain(listed("Enter react, Esc cancel")).collect()
        }
        (Some(_), _) => listed("Enter save, Esc cancel"),
        (None, Some(message)) => {
            let offers = app.offers(message).into_iter();
            let offers = offers.map(|(key, what)| format!("{key} {what}"));
            offers.chain(listed("Esc back, ↑↓ move")).collect()
        }
        _ if typed(app).is_some_and(is_command) => listed("Enter run, Tab complete, Esc cancel"),
        _ if typed(app).is_some_and(|it| !it.is_empty()) => {
            listed("Enter send, Alt-Enter new line, Esc set aside, F1 help")
        }
        _ if app.group().is_none() => listed("F1 help, Ctrl-C quit"),
        _ => listed(
            "F1 help, Tab next chat, ↑ reply/react/edit, F2 members, Ctrl-C quit, PgUp scroll",
        ),
    };
    hints.iter().fold(Row::default(), |row, hint| {
        let (key, what) = hint.split_once(' ').unwrap_or_default();
        let hint = Row::of(Line::styled(BOLD, format!(" {key}")).then(DIM, format!(" {what} ")));
        match row.width() + hint.width() <= width + 1 {
            true => row.then(hint),
            false => row,
        }
    })
}

fn editor(app: &App) -> Option<&Editor> {
    let draft = app.drafts.get(&app.open.group).map(|it| &it.editor);
    app.prompt.as_ref().map(|it| &it.editor).or(draft)
}

fn typed(app: &App) -> Option<&str> {
    editor(app).map(Editor::text)
}
