//! The stream of events.

use std::{fs, net::Shutdown, os::unix::net::UnixStream};

use hyper_util::rt::TokioIo;
use sheaf_proto::limits;

use super::*;

#[tokio::test]
async fn a_followed_stream_starts_with_the_connection_and_its_cursor() {
    let world = World::new().await;
    let (_daemon, mut api) = world.user("alice").await;
    for title in ["one", "two"] {
        let group = create(&mut api, title, &[]).await;
        send(&mut api, &group, title).await;
    }
    assert_eq!(texts(&mut api, "", 0).await, ["one", "two"]);
    sync(&mut api).await;
    let status = ok!(api.get_status(GetStatusRequest {}));
    assert!(status.online);
    let stored = all(read(&mut api, "", 0, false).await).await.unwrap();
    assert_eq!(
        stored.last().unwrap().event.as_ref().unwrap().cursor,
        status.cursor
    );
    let none = all(ok!(api.read_events(ReadEventsRequest { from_now: true }))).await;
    assert_eq!(none.unwrap(), []);

    let (last, mut streams) = (status.cursor, Vec::new());
    for (after, from_now, start) in [
        (0, false, 0),
        (1, false, 1),
        (1, true, last),
        (u64::MAX, false, last),
    ] {
        let mut events = ok!(api.read_events(ReadEventsRequest {
            after: after,
            from_now: from_now,
            follow: true
        }));
        let first = next_event(&mut events).await;
        assert_eq!((first.cursor, &*first.group), (start, ""));
        assert!(matches!(first.kind, Some(Kind::Connection(it)) if it.online));
        streams.push(events);
    }

    world.relay.shutdown().await;
    for mut events in streams {
        let (cursor, state) = loop {
            let event = next_event(&mut events).await;
            if let Some(Kind::Connection(state)) = event.kind {
                break (event.cursor, state);
            }
        };
        assert!(cursor == last && !state.online && !state.reason.is_empty());
    }
    assert!(!ok!(api.get_status(GetStatusRequest {})).online);
}

#[tokio::test]
async fn typing_reaches_those_who_follow_its_group_and_is_not_stored() {
    let world = World::new().await;
    let (_daemons, mut alice, mut bob, group) = world.pair().await;
    let other = create(&mut bob, "other", &[]).await;
    send(&mut alice, &group, "hello").await;
    sync(&mut bob).await;
    let cursor = ok!(bob.get_status(GetStatusRequest {})).cursor;
    let mut here = read(&mut bob, &group, cursor, true).await;
    let mut elsewhere = read(&mut bob, &other, cursor, true).await;
    for events in [&mut here, &mut elsewhere] {
        wait_for(events, pick!(Connection)).await;
    }

    for typing in [true, false] {
        ok!(alice.set_typing(SetTypingRequest {
            group: &group,
            typing: typing
        }));
        let event = next_event(&mut here).await;
        assert_eq!((event.cursor, &event.group), (cursor, &group));
        let name = "alice".into();
        assert_eq!(
            event.kind,
            Some(Kind::Typing(event::Typing { name, typing }))
        );
    }
    assert_eq!(
        all(read(&mut bob, "", cursor, false).await).await.unwrap(),
        []
    );
    send(&mut bob, &other, "marker").await;
    assert_eq!(next_event(&mut elsewhere).await.group, other);
}

#[tokio::test]
async fn an_app_that_detaches_gets_exactly_the_twenty_messages_that_it_missed() {
    let world = World::new().await;
    let (_daemons, mut alice, bob, group) = world.pair().await;
    let mut app = connect(&world.home("bob")).await;
    let mut events = read(&mut app, "", 0, true).await;
    send(&mut alice, &group, "seen").await;
    let (cursor, _) = next_text(&mut events).await.unwrap().unwrap();
    drop((events, app, bob));

    let missed = Vec::from_iter((0..20).map(|it| it.to_string()));
    for text in &missed {
        send(&mut alice, &group, text).await;
    }
    let mut app = connect(&world.home("bob")).await;
    let mut events = read(&mut app, "", cursor, true).await;
    send(&mut alice, &group, "new").await;
    for text in missed.iter().map(String::as_str).chain(["new"]) {
        assert_eq!(next_text(&mut events).await.unwrap().unwrap().1, text);
    }
}

/// Bytes of a process's heap and stacks that are in memory.
fn resident(process: u32) -> usize {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find_map(|it| it.strip_prefix("RssAnon:"));
    line.unwrap()
        .trim_end_matches("kB")
        .trim()
        .parse::<usize>()
        .unwrap()
        << 10
}

/// A client, and a handle with which to cut its connection without a word.
fn doomed(home: &Path) -> (Api, UnixStream) {
    let socket = UnixStream::connect(home.join("sheafd.sock")).unwrap();
    socket.set_nonblocking(true).unwrap();
    let handle = socket.try_clone().unwrap();
    let connector = tower::service_fn(move |_| {
        let stream = socket
            .try_clone()
            .and_then(tokio::net::UnixStream::from_std);
        std::future::ready(stream.map(TokioIo::new))
    });
    let channel = Endpoint::from_static("http://localhost").connect_with_connector_lazy(connector);
    (Api::new(channel), handle)
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "reads /proc")]
async fn subscribers_that_die_or_stall_cost_the_others_nothing_and_no_memory() {
    // The first round fills the store's cache and the buffers on the way to those who stall.
    const ROUND: usize = 128;

    let world = World::new().await;
    let home = world.home("alice");
    let (child, _) = start(&mut sheafd(&home), &home).await;
    let mut api = connect(&home).await;
    api.init(world.init("alice")).await.unwrap();
    let group = create(&mut api, "team", &[]).await;
    let (mut dying, socket) = doomed(&home);
    let _dead = read(&mut dying, "", 0, true).await;
    let mut stalled = Vec::new();
    for filter in ["", &group] {
        stalled.push(read(&mut connect(&home).await, filter, 0, true).await);
    }
    let mut live = read(&mut api, "", 0, true).await;

    let text = |number: usize| format!("{number:08}").repeat(limits::TEXT_BYTES / 8);
    let mut memory = Vec::new();
    for number in 0..2 * ROUND {
        send(&mut api, &group, &text(number)).await;
        assert!(next_text(&mut live).await.unwrap().unwrap().1 == text(number));
        memory.push(resident(child.id().unwrap()));
        if number == 20 {
            socket.shutdown(Shutdown::Both).unwrap();
        }
    }
    // Those who come late to a long history must not be handed all of it at once either.
    for filter in ["", &group] {
        let mut late = read(&mut connect(&home).await, filter, 0, true).await;
        assert!(next_text(&mut late).await.unwrap().unwrap().1 == text(0));
        memory.push(resident(child.id().unwrap()));
        stalled.push(late);
    }
    let peak = |samples: &[usize]| *samples.iter().max().unwrap();
    let (before, after) = (peak(&memory[..ROUND]), peak(&memory));
    println!(
        "the daemon held {} MiB, then {} MiB",
        before >> 20,
        after >> 20
    );
    // Keeping the second round for even one subscriber would take all of this.
    let sent = ROUND * limits::TEXT_BYTES;
    assert!(after - before < sent * 3 / 4, "{memory:?}");

    // Well past what the buffers held, the one that stalled has missed nothing.
    for number in 0..ROUND / 4 {
        assert!(next_text(&mut stalled[0]).await.unwrap().unwrap().1 == text(number));
    }
}

#[tokio::test]
async fn a_reader_resumes_from_its_cursor_and_a_stalled_one_holds_up_nobody() {
    let world = World::new().await;
    let (daemon, mut api) = world.user("alice").await;
    let (group, other) = (
        create(&mut api, "one", &[]).await,
        create(&mut api, "two", &[]).await,
    );
    let mut idle = connect(&world.home("alice")).await;
    let _stalled = read(&mut idle, &group, 0, true).await;
    let mut live = read(&mut api, &group, 0, true).await;

    // Together more than one gRPC message, and than any buffer on the way, can hold.
    let sent: Vec<String> = (0..24)
        .map(|it| format!("{it:08}").repeat(limits::TEXT_BYTES / 8))
        .collect();
    let mut cursors = Vec::new();
    for text in &sent {
        send(&mut api, &other, "elsewhere").await;
        send(&mut api, &group, text).await;
        let (cursor, heard) = next_text(&mut live).await.unwrap().unwrap();
        assert!(heard == *text);
        cursors.push(cursor);
    }
    assert!(texts(&mut api, &group, cursors[3]).await == sent[4..]);
    stop(daemon).await;
    assert_eq!(reason(next_text(&mut live).await), Reason::Stopping);
}

#[tokio::test]
async fn a_history_longer_than_the_sdks_page_comes_whole() {
    let world = World::new().await;
    let (_daemon, mut api) = world.user("alice").await;
    let group = create(&mut api, "team", &[]).await;
    let sent: Vec<String> = (0..1_010).map(|it| it.to_string()).collect();
    for text in &sent {
        send(&mut api, &group, text).await;
    }
    assert_eq!(texts(&mut api, &group, 0).await, sent);
}
