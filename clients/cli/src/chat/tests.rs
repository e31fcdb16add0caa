//! Orders of keys and answers that a real daemon gives only by chance.

use ratatui::{
    Terminal,
    backend::TestBackend,
    crossterm::event::{Event, KeyCode},
};
use sheaf_proto::daemon::{Group, GroupStatus, ListMessagesRequest, ListMessagesResponse, Message};

use super::{
    state::{
        App,
        job::{Action, Answer, Job, Outcome, Update},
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
fn the_selection_stays_in_view_at_any_size() {
    let message = |position: u64| Message {
        id: position.to_string(),
        position,
        text: "山田 x\n".repeat(position as usize % 4),
        ..Message::default()
    };
    for (width, height) in [(0, 0), (19, 5), (20, 6), (21, 7), (64, 9), (110, 30)] {
        let mut app = app();
        let asked = ListMessagesRequest {
            group: "a".into(),
            ..ListMessagesRequest::default()
        };
        let page = ListMessagesResponse {
            messages: (1..=20).map(message).collect(),
            older: None,
        };
        app.update(Update::Read(Ok(Answer::Page(asked, page))));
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
