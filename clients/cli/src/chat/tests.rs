//! Orders of keys and answers that a real daemon gives only by chance.

use std::ops::RangeInclusive;

use ratatui::{
    Terminal,
    backend::TestBackend,
    crossterm::event::{Event, KeyCode},
};
use sheaf_proto::daemon::{
    self as api, GetTimelineResponse, Group, GroupStatus, Message, TimelineRow,
    event::{HistoryChanged, Kind},
    timeline_row,
};

use super::{
    state::{
        App,
        job::{Action, Answer, Job, Outcome, PageRequest, Read, Update},
    },
    view,
};
use crate::failure::Failure;

/// With the conversations "a", which is open, and "b".
fn app() -> App {
    let mut app = App::new("me".into(), Some("a".into()));
    let groups = ["a", "b"].map(|id| Group {
        id: id.into(),
        status: GroupStatus::Active.into(),
        ..Group::default()
    });
    app.update(Update::Read(Ok(Answer::Groups(groups.into()))));
    app
}

/// Answers the other queries until one asks for a page.
fn asked(app: &mut App) -> PageRequest {
    loop {
        match app.take_jobs().pop() {
            Some(Job::Read(Read::Page(request))) => return request,
            Some(_) => app.update(Update::Read(Ok(Answer::Gone(String::new())))),
            None => panic!("no page is asked for"),
        }
    }
}

fn answer(app: &mut App, request: PageRequest, positions: RangeInclusive<u64>) {
    let row = |position: u64| TimelineRow {
        kind: Some(timeline_row::Kind::Message(Message {
            id: position.to_string(),
            position,
            text: "山田 x\n".repeat(position as usize % 4),
            ..Message::default()
        })),
    };
    let page = GetTimelineResponse {
        rows: positions.map(row).collect(),
        ..GetTimelineResponse::default()
    };
    app.update(Update::Read(Ok(Answer::Page(request, page))));
}

/// Gives what the line has started.
fn enter(app: &mut App, line: &str) -> Option<(u64, Action)> {
    app.input(Event::Paste(line.into()));
    app.input(Event::Key(KeyCode::Enter.into()));
    app.take_jobs().into_iter().find_map(|job| match job {
        Job::Act(number, action) => Some((number, action)),
        _ => None,
    })
}

#[test]
fn text_typed_ahead_goes_to_the_conversation_that_is_being_opened() {
    let mut app = app();
    let (number, _) = enter(&mut app, "/dm bob").unwrap();
    assert!(enter(&mut app, "for bob").is_none());
    let opened = Outcome::Done {
        open: Some("b".into()),
        skipped: Vec::new(),
        queued: None,
    };
    app.update(Update::Acted(number, Ok(opened)));
    let Some((_, Action::Send(sent))) = enter(&mut app, "") else {
        panic!("nothing was sent");
    };
    assert_eq!([sent.group, sent.text], ["b", "for bob"]);
}

#[test]
fn late_failures_give_every_text_back_to_its_conversation() {
    let mut app = app();
    let sent = ["one", "two"].map(|text| enter(&mut app, text).unwrap().0);
    app.input(Event::Paste("three".into()));
    app.input(Event::Key(KeyCode::Tab.into()));
    for number in sent {
        app.update(Update::Acted(number, Err(Failure::new("refused"))));
    }
    assert_eq!(app.drafts["a"].editor.text(), "three\none\ntwo");
    assert_eq!(app.unsent().len(), 1);
}

#[test]
fn a_page_from_before_a_conversation_was_cleared_is_not_shown() {
    let mut app = app();
    let early = asked(&mut app);
    app.update(Update::Event(Box::new(api::Event {
        group: "a".into(),
        kind: Some(Kind::HistoryChanged(HistoryChanged::default())),
        ..api::Event::default()
    })));
    answer(&mut app, early, 1..=3);
    assert_eq!(app.open.listed().len(), 0);
    let request = asked(&mut app);
    answer(&mut app, request, 4..=4);
    assert_eq!(app.open.listed().len(), 1);
}

#[test]
fn the_selection_stays_in_view_at_any_size() {
    for (width, height) in [(0, 0), (19, 5), (20, 6), (21, 7), (64, 9), (110, 30)] {
        let mut app = app();
        let request = asked(&mut app);
        answer(&mut app, request, 1..=20);
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        for key in [&[KeyCode::Up; 20][..], &[KeyCode::Down; 19]].concat() {
            app.input(Event::Key(key.into()));
            let drawn = terminal.draw(|frame| view::draw(frame, &mut app)).unwrap();
            let marked = drawn.buffer.content.iter().any(|it| it.symbol() == "▶");
            assert_eq!(
                marked,
                width >= 20,
                "{width}x{height} at {:?}",
                app.open.selected
            );
        }
    }
}
