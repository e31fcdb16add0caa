//! The open conversation's messages and notices.

use ratatui::{Frame, layout::Rect};
use sheaf_proto::daemon::{Message, MessageState, event::Kind};

use super::text::{Row, put};
use crate::{
    chat::state::{
        App,
        history::{Entry, Window},
    },
    show,
    terminal::{BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED, YELLOW},
};

/// Of a longer message, the conversation shows only this much.
const LINES_SHOWN: usize = 30;
const BYTES_SHOWN: usize = 3_000;
/// The left margin. A message's text is never drawn in it, so it cannot pose as another message or
/// as a notice.
const MARGIN: &str = "      ";

/// Lays out only the entries near the window, and returns where that has moved to.
pub(super) fn draw(frame: &mut Frame, area: Rect, app: &App) -> Window {
    let (entries, window) = (app.entries(), app.open.window);
    let Some(last) = entries.len().checked_sub(1).filter(|_| !area.is_empty()) else {
        return Window {
            shows_oldest: true,
            shows_last: true,
            shows_newest: false,
            ..window
        };
    };
    let last_read = entries.iter().rposition(
        |it| matches!(it, Entry::Message(message) if message.state() == MessageState::Read),
    );
    let rows = |at: usize| {
        let before = at.checked_sub(1).map(|it| entries[it]);
        let width = area.width.into();
        entry(app, before, entries[at], last_read == Some(at), width)
    };
    let length = |at| rows(at).len() as isize;
    let height = area.height as isize;
    // A place is an entry and how many of its rows are below the window.
    let settle = |(mut at, mut below): (usize, isize)| {
        while at > 0 && below >= length(at) {
            (at, below) = (at - 1, below - length(at));
        }
        while at < last && below < 0 {
            (at, below) = (at + 1, below + length(at + 1));
        }
        (at, below.max(0))
    };
    // Gives the first entry in view, and how many of its rows are above the window.
    let top_of = |(mut at, below): (usize, isize)| {
        let mut above = length(at) - below - height;
        while above < 0 && at > 0 {
            (at, above) = (at - 1, above + length(at - 1));
        }
        (at, above)
    };

    let (at, below) = window.bottom.map_or((last, 0), |(key, below)| {
        let after = entries.partition_point(|it| it.key() <= key);
        (after.saturating_sub(1), below)
    });
    let mut bottom = settle((at, below + window.pages_up * (height - 1).max(1)));
    let selected = app.open.selection().filter(|_| window.show_selected);
    let is_selected = |it: &Entry| Some(it.key()) == selected.map(|it| (it.position, 0));
    if let Some(at) = entries.iter().position(is_selected) {
        if at > bottom.0 || (at == bottom.0 && bottom.1 > 0) {
            bottom = (at, 0);
        }
        // If the entry is taller than the window, show its start.
        if top_of(bottom) > (at, 0) {
            bottom = settle((at, length(at) - height));
        }
    }
    if top_of(bottom).1 < 0 {
        bottom = settle((0, length(0) - height));
    }

    let (top, above) = top_of(bottom);
    let blank = vec![Row::default(); (-above).max(0) as usize];
    let shown = (top..=bottom.0).flat_map(rows).skip(above.max(0) as usize);
    put(frame, area, blank.into_iter().chain(shown));
    let shows_newest = bottom == (last, 0) && app.open.ceiling.is_none();
    Window {
        bottom: (!shows_newest).then(|| (entries[bottom.0].key(), bottom.1)),
        shows_oldest: top < 10,
        shows_last: last - bottom.0 < 10,
        shows_newest,
        ..Window::default()
    }
}

fn entry(app: &App, before: Option<Entry>, entry: Entry, receipt: bool, width: usize) -> Vec<Row> {
    let time_of = |entry| match entry {
        Entry::Message(it) => show::time(it.time),
        Entry::Notice(it) => show::time(it.event.time),
    };
    let time = time_of(entry);
    let (day, clock) = time.split_once(' ').unwrap_or_default();
    let rule = |style, text: &str| Row::of(Line::styled(style, format!("── {text} ──")));
    let mut rows = Vec::new();
    if before.is_none_or(|it| !time_of(it).starts_with(day)) {
        rows.push(rule(DIM, day));
    }
    let room = width.saturating_sub(MARGIN.len());
    let (body, selected) = match entry {
        Entry::Message(it) => {
            if app.open.first_unread.as_ref() == Some(&it.id) {
                rows.push(rule(YELLOW, "new"));
            }
            let selected = app.open.selected.as_ref() == Some(&it.id);
            (message(app, it, receipt, room), selected)
        }
        Entry::Notice(it) => {
            let notices = match &it.event.kind {
                Some(Kind::Joined(joined)) if app.group().is_some_and(|it| it.direct.is_some()) => {
                    vec![(
                        DIM,
                        format!("{} opened this conversation", show::name(&joined.by)),
                    )]
                }
                _ => show::event::notices(&it.event),
            };
            let lines = notices
                .into_iter()
                .map(|(style, text)| Line::styled(style, format!("* {text}")));
            (lines.flat_map(|it| Row::of(it).wrap(room)).collect(), false)
        }
    };
    for (at, row) in body.into_iter().enumerate() {
        let margin = match (at, selected) {
            (0, false) => Line::styled(DIM, format!("{clock} ")),
            (0, true) => Line::styled(BOLD.invert(), format!("{clock}▶")),
            (_, false) => Line::styled(DIM, "    ┆ "),
            (_, true) => Line::styled(BOLD.invert(), MARGIN),
        };
        rows.push(Row::of(margin).then(row));
    }
    rows
}

fn message(app: &App, message: &Message, receipt: bool, width: usize) -> Vec<Row> {
    let style = if message.own { BOLD } else { CYAN };
    let doubt = if message.trusted {
        ""
    } else {
        " (NOT trusted)"
    };
    let sender = Line::styled(style, show::message::sender(message));
    let sender = sender
        .then(YELLOW, doubt)
        .then(
            DIM,
            if message.forwarded {
                " (forwarded)"
            } else {
                ""
            },
        )
        .then(
            DIM,
            if message.shared {
                " (from before you joined)"
            } else {
                ""
            },
        )
        .then(PLAIN, ": ");
    let mut lines = content(app, message);
    if let Some(id) = &message.reply_to {
        let room = width.saturating_sub(Row::of(sender.clone()).width());
        lines.insert(0, Row::of(Line::styled(DIM, quote(app, id))).cut(room));
    }
    let first = lines.remove(0);
    lines.insert(0, Row::of(sender).then(first));
    let last = lines.pop().unwrap_or_default();
    let uploads =
        message.state() == MessageState::Queued && app.transfers.contains_key(&message.id);
    lines.push(if uploads {
        last
    } else {
        last.then(Row::of(marks(message, receipt)))
    });
    if !message.reactions.is_empty() {
        let reactions = message.reactions.iter().fold(Line::default(), |line, it| {
            let style = if it.own { GREEN } else { PLAIN };
            line.then(
                style,
                format!("[{} {}] ", show::message::emoji(&it.emoji), it.count),
            )
        });
        lines.push(Row::of(reactions).cut(2 * width));
    }
    lines.into_iter().flat_map(|it| it.wrap(width)).collect()
}

/// The rows of a message's content. There is always at least one.
fn content(app: &App, message: &Message) -> Vec<Row> {
    let text = &message.text[..message.text.floor_char_boundary(BYTES_SHOWN)];
    let mut lines: Vec<Line> = text.lines().take(LINES_SHOWN).map(Line::from).collect();
    if text.len() < message.text.len() || text.lines().nth(LINES_SHOWN).is_some() {
        lines.push(Line::styled(DIM, "… select it and press v for the rest"));
    }
    if let Some(file) = &message.attachment {
        let transfer = app.transfers.get(&message.id);
        let progress = transfer.and_then(|it| {
            let verb = if it.upload { "sending" } else { "fetching" };
            let share = it.progress.map(|at| at.done as f64 / at.total as f64)?;
            Some(format!(" {verb} {:.0}%", share * 100.0))
        });
        let label = format!("[file] {} ({})", file.name, show::bytes(file.size));
        lines.push(Line::styled(GREEN, label).then(YELLOW, progress.unwrap_or_default()));
    }
    if let Some(custom) = &message.custom {
        let label = format!("[content of the type {}]", custom.content_type);
        lines.push(Line::styled(DIM, label));
    }
    if lines.is_empty() {
        let label = if message.deleted {
            "[deleted]"
        } else {
            "[file]"
        };
        lines.push(Line::styled(DIM, label));
    }
    lines.into_iter().map(Row::of).collect()
}

fn marks(message: &Message, receipt: bool) -> Line {
    let edited = message.edited && !message.deleted;
    let line = Line::styled(DIM, if edited { " (edited)" } else { "" })
        .then(DIM, if message.resent { " (sent again)" } else { "" });
    match message.state() {
        _ if !message.own || message.deleted => line,
        MessageState::Unspecified => line.then(DIM, " sending…"),
        MessageState::Queued => line.then(YELLOW, " (queued)"),
        MessageState::Failed => line.then(RED, format!(" NOT SENT: {}", message.failure())),
        MessageState::Sent => line.then(DIM, " ✓"),
        MessageState::Read if receipt => {
            let readers = format!(" read by {}", show::names(&message.read_by));
            line.then(GREEN, " ✓✓").then(DIM, readers)
        }
        MessageState::Read => line.then(GREEN, " ✓✓"),
    }
}

/// The start of a message that another one is about.
pub(super) fn quote(app: &App, id: &str) -> String {
    let Some(message) = app.open.messages.get(id) else {
        return "↪ a message that is not here".into();
    };
    let gist = match (message.text.lines().next(), &message.attachment) {
        _ if message.deleted => "[deleted]",
        (None, Some(file)) => &file.name,
        (line, _) => line.unwrap_or_default(),
    };
    format!("↪ {}: {gist:.200}", show::message::sender(message))
}
