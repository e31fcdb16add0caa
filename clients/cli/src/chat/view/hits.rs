//! What a search has found.

use ratatui::{Frame, layout::Rect};
use sheaf_proto::{daemon::Message, text::loose};

use super::{
    text::{Row, put},
    title,
};
use crate::{
    chat::state::{App, search::Hits},
    show::{self, count, quoted},
    terminal::{BOLD, CYAN, DIM, Line, PLAIN},
};

/// How many words an excerpt has before the one that matches, and how many bytes in all.
const LEAD: usize = 3;
const EXCERPT_BYTES: usize = 600;

/// Two rows for each message, below a heading. `top` is the first in view, and is returned as it is now.
pub(super) fn draw(frame: &mut Frame, area: Rect, app: &App, hits: &Hits, top: usize) -> usize {
    let (width, room) = (
        area.width.into(),
        usize::from(area.height.saturating_sub(1) / 2).max(1),
    );
    let top = top.clamp((hits.chosen + 1).saturating_sub(room), hits.chosen);
    let (found, query) = (
        count(hits.messages.len() as u64, "message"),
        quoted(&hits.query),
    );
    let heading = match hits.more {
        true => format!("The newest {found} with {query}; further words narrow it down"),
        false => format!("{found} with {query}"),
    };
    let in_view = hits.messages.iter().enumerate().skip(top).take(room);
    let lines = in_view.flat_map(|(at, hit)| {
        let group = app.groups().iter().find(|it| it.id == hit.group);
        let (style, mark) = if at == hits.chosen {
            (BOLD.invert(), '▶')
        } else {
            (DIM, ' ')
        };
        let about = Line::styled(style, format!("{mark}{}", show::time(hit.time)))
            .then(CYAN, format!(" {}", show::message::sender(hit)))
            .then(DIM, format!(" in {}", group.map(title).unwrap_or_default()));
        [
            about,
            Line::styled(DIM, "    ┆ ").then(PLAIN, excerpt(hit, &hits.query)),
        ]
    });
    let lines = [Line::styled(BOLD, heading)].into_iter().chain(lines);
    put(frame, area, lines.map(|it| Row::of(it).cut(width)));
    top
}

/// A message's words on one line, from shortly before the query's first word.
fn excerpt(message: &Message, query: &str) -> String {
    let file = message
        .attachment
        .iter()
        .flat_map(|it| ["[file]", &it.name]);
    let words = Vec::from_iter(message.text.split_whitespace().chain(file));
    let wanted = loose(query.split_whitespace().next().unwrap_or_default());
    let found = words.iter().position(|it| loose(it).contains(&wanted));
    let start = found.unwrap_or(0).saturating_sub(LEAD);
    let mut excerpt = format!(
        "{}{}",
        if start > 0 { "… " } else { "" },
        words[start..].join(" ")
    );
    excerpt.truncate(excerpt.floor_char_boundary(EXCERPT_BYTES));
    excerpt
}
