//! Readers whose cursors the home keeps.

use super::*;

/// The stored messages that a reader is given, with their cursors.
async fn unhandled(api: &mut Api, name: &str, from_now: bool) -> Vec<(u64, String)> {
    let mut events = ok!(api.read_events(ReadEventsRequest {
        reader: name.to_owned(),
        from_now: from_now
    }));
    let mut messages = Vec::new();
    while let Some(message) = next_text(&mut events).await.unwrap() {
        messages.push(message);
    }
    messages
}

#[tokio::test]
async fn a_reader_moves_only_when_it_is_advanced_and_outlasts_the_daemon() {
    let world = World::new().await;
    let (daemon, mut api) = world.user("alice").await;
    let group = create(&mut api, "team", &[]).await;
    send(&mut api, &group, "old").await;
    assert_eq!(unhandled(&mut api, "late", true).await, []);
    for text in ["one", "two"] {
        send(&mut api, &group, text).await;
    }
    let given = unhandled(&mut api, "bot", false).await;
    assert!(given.iter().map(|it| &it.1).eq(["old", "one", "two"]));
    assert_eq!(unhandled(&mut api, "bot", false).await, given);
    let cursor = given[1].0;
    ok!(api.advance_reader(AdvanceReaderRequest {
        name: "bot",
        cursor: cursor
    }));

    stop(daemon).await;
    let (_daemon, mut api) = serve(&world.home("alice")).await;
    assert_eq!(unhandled(&mut api, "bot", false).await, given[2..]);
    assert_eq!(unhandled(&mut api, "late", true).await, given[1..]);
    let mut followed = ok!(api.read_events(ReadEventsRequest {
        reader: "bot".to_owned(),
        follow: true
    }));
    assert_eq!(next_event(&mut followed).await.cursor, cursor);

    ok!(api.forget_reader(ForgetReaderRequest { name: "late" }));
    let name = "bot".into();
    let listed = ok!(api.list_readers(ListReadersRequest {})).readers;
    assert_eq!(listed, [Reader { name, cursor }]);
}

#[tokio::test]
async fn what_would_make_a_reader_miss_events_is_refused() {
    let world = World::new().await;
    let (_daemon, mut api) = world.user("alice").await;
    let group = create(&mut api, "team", &[]).await;
    unhandled(&mut api, "bot", false).await;
    let reasons = [
        no!(api.read_events(ReadEventsRequest {
            reader: "bot".to_owned(),
            group: group
        })),
        no!(api.read_events(ReadEventsRequest {
            reader: String::new()
        })),
        no!(api.advance_reader(AdvanceReaderRequest { name: "other" })),
        no!(api.advance_reader(AdvanceReaderRequest {
            name: "bot",
            cursor: u64::MAX
        })),
    ];
    assert_eq!(reasons, [Reason::Invalid; 4]);
}
