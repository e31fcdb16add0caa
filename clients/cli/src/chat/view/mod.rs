//! Draws the state. The only thing that drawing changes in it is the scroll position.

mod footer;
mod hits;
mod panels;
mod text;
mod timeline;

use std::iter;

use ratatui::{Frame, layout::Rect};
use sheaf_proto::daemon::{Distrust, Group, GroupStatus};

use super::state::{App, Link, Panel, is_request};
use crate::{
    show::{self, list::is_muted},
    terminal::{BOLD, CYAN, DIM, GREEN, Line, PLAIN, RED, YELLOW},
};
use text::{Row, put, wrap};

const SMALLEST: (u16, u16) = (20, 6);
/// The width of each side column, and the widths from which the left and the right one are shown.
const SIDE: u16 = 20;
const WITH_LIST: u16 = 64;
const WITH_MEMBERS: u16 = 110;

pub(super) fn draw(frame: &mut Frame, app: &mut App) {
    let mut area = frame.area();
    app.open.window.shows_newest = false;
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        let plea = Line::from("Too small. Ctrl-C quits.");
        return put(frame, area, wrap([plea], area.width));
    }
    let (width, height) = (usize::from(area.width), usize::from(area.height));
    put(frame, area, [header(app, area.width)]);
    (area.y, area.height) = (area.y + 1, area.height - 1);
    put(
        frame,
        take_bottom(&mut area, 1),
        [footer::hints(app, width)],
    );

    let (rows, (column, row)) = footer::input(app, width - 2, (height / 4).clamp(1, 8));
    let mut input = take_bottom(&mut area, rows.len());
    put(frame, input, [Row::of(Line::styled(CYAN, ">"))]);
    (input.x, input.width) = (input.x + 2, input.width - 2);
    put(frame, input, rows);
    if app.question.is_none() && app.open.selection().is_none() {
        frame.set_cursor_position((input.x + column as u16, input.y + row as u16));
    }
    let rule = take_bottom(&mut area, 1);
    let news = wrap(footer::news(app), area.width);
    let room = (height / 2).min(usize::from(area.height).saturating_sub(1));
    let hidden = news.len().saturating_sub(room);
    let place = take_bottom(&mut area, news.len() - hidden);
    put(frame, place, news.into_iter().skip(hidden));

    let sides = app.panel.is_none();
    if sides && area.width >= WITH_LIST && !app.groups().is_empty() {
        side(frame, area, 0, SIDE, conversations(app, area.height.into()));
        (area.x, area.width) = (SIDE + 2, area.width - SIDE - 2);
    }
    if sides && area.right() >= WITH_MEMBERS && app.group().is_some_and(|it| it.direct.is_none()) {
        area.width -= SIDE + 2;
        side(frame, area, area.right() + 2, area.right(), members(app));
    }
    middle(frame, area, app);

    let dashes = |count| Row::of(Line::styled(DIM, "─".repeat(count)));
    let caption = footer::caption(app).map(|it| {
        let words = Row::of(it).cut(width - 6);
        Row::of(" ").then(words).then(Row::of(" "))
    });
    let line = dashes(2).then(caption.unwrap_or_default());
    put(frame, rule, [line.then(dashes(width))]);
}

fn take_bottom(area: &mut Rect, rows: usize) -> Rect {
    let height = rows.min(area.height.into()) as u16;
    area.height -= height;
    Rect::new(area.x, area.bottom(), area.width, height)
}

fn side(frame: &mut Frame, area: Rect, x: u16, border: u16, rows: Vec<Row>) {
    put(frame, Rect::new(x, area.y, SIDE, area.height), rows);
    let bar = iter::repeat(Row::of(Line::styled(DIM, "│")));
    put(frame, Rect::new(border, area.y, 1, area.height), bar);
}

fn middle(frame: &mut Frame, area: Rect, app: &mut App) {
    if let Some((Panel::Found(found), top)) = &app.panel {
        let top = hits::draw(frame, area, app, found, *top);
        app.panel.iter_mut().for_each(|it| it.1 = top);
    } else if let Some((panel, top)) = app.panel.take() {
        let mut rows = wrap(panels::lines(app, &panel), area.width);
        let height = usize::from(area.height);
        let top = top.min(rows.len().saturating_sub(height));
        if rows.len() > top + height && height > 1 {
            rows[top + height - 1] = Row::of(Line::styled(YELLOW, "↓ more"));
        }
        put(frame, area, rows.into_iter().skip(top));
        app.panel = Some((panel, top));
    } else if !app.open.group.is_empty() {
        app.open.window = timeline::draw(frame, area, app);
    } else if app.groups.is_some() {
        put(frame, area, wrap(panels::welcome(app), area.width));
    }
}

fn header(app: &App, width: u16) -> Row {
    let mut left = Line::styled(BOLD, app.group().map_or("Sheaf".into(), title));
    if let Some(group) = app.group() {
        if group.direct.is_none() {
            left = left.then(
                DIM,
                format!(" · {}", show::count(group.member_count, "member")),
            );
        }
        if group.disappear_after > 0 {
            let after = show::duration::words(group.disappear_after);
            left = left.then(YELLOW, format!(" · disappears after {after}"));
        }
        if is_muted(group) {
            left = left.then(DIM, " · muted");
        }
        if let Some(line) = group.description.lines().next() {
            left = left.then(DIM, format!(" · {line:.200}"));
        }
    }
    let others = app.groups().iter().filter(|it| it.id != app.open.group);
    let right = match others.filter(|it| stands_out(it) || is_request(it)).count() {
        _ if width >= WITH_LIST => Line::from(format!("{} ", show::name(&app.me))),
        0 => Line::default(),
        waiting => Line::styled(YELLOW, format!("+{waiting} ")),
    };
    let (style, state) = match app.link {
        Link::Online => (GREEN, "● online"),
        Link::Connecting => (YELLOW, "○ connecting"),
        Link::Offline(_) => (RED, "○ offline"),
        Link::NoDaemon(_) => (RED, "○ no daemon"),
    };
    Row::of(left).beside(Row::of(right.then(style, state)), width.into())
}

/// Whether a conversation has unread messages that the user wants to hear of.
fn stands_out(group: &Group) -> bool {
    group.mentions > 0 || (group.unread > 0 && !is_muted(group))
}

/// A conversation's title. The `#` or `@` in front keeps a group from posing as a person.
fn title(group: &Group) -> String {
    match &group.direct {
        Some(_) => show::group::label(group),
        None if group.title.is_empty() => "#(no title yet)".into(),
        None => format!("#{:.200}", show::group::one_line(&group.title)),
    }
}

fn conversations(app: &App, height: usize) -> Vec<Row> {
    let groups = app.groups();
    let open = groups.iter().position(|it| it.id == app.open.group);
    let top = (open.unwrap_or(0) + 2).saturating_sub(height);
    let top = top.min(groups.len().saturating_sub(height));
    let row = |group: &Group| {
        let draft = app.drafts.get(&group.id);
        let is_open = group.id == app.open.group;
        let drafted = !is_open && draft.is_some_and(|it| !it.editor.text().is_empty());
        let (style, badge) = match group.status() {
            GroupStatus::Request => (YELLOW, "request".into()),
            _ if group.mentions > 0 => (BOLD, format!("@({})", group.unread)),
            _ if stands_out(group) => (BOLD, format!("({})", group.unread)),
            GroupStatus::Left => (DIM, "left".into()),
            GroupStatus::Removed => (DIM, "removed".into()),
            _ if drafted => (PLAIN, "draft".into()),
            _ if is_muted(group) => (DIM, "muted".into()),
            _ => (PLAIN, String::new()),
        };
        let mark = if is_open { "›" } else { " " };
        let name = Row::of(Line::styled(style, format!("{mark}{}", title(group))));
        let row = name.beside(Row::of(Line::styled(style, badge)), SIDE.into());
        if is_open { row.inverted() } else { row }
    };
    groups.iter().skip(top).take(height).map(row).collect()
}

fn members(app: &App) -> Vec<Row> {
    let rows = app.open.members.iter().take(200).map(|member| {
        let (style, role) = match member.distrust() {
            Distrust::Unspecified if member.leaving => (DIM, "leaving"),
            Distrust::Unspecified => (DIM, if member.admin { "admin" } else { "" }),
            _ => (YELLOW, "NOT trusted"),
        };
        let role = Row::of(Line::styled(style, role));
        // The account comes first, since the row may be cut short.
        let chosen = show::chosen_name(&member.name, &member.display_name);
        let chosen = chosen.map(|it| format!(" ({it})")).unwrap_or_default();
        Row::of(Line::from(show::name(&member.name)).then(DIM, chosen)).beside(role, SIDE.into())
    });
    rows.collect()
}
