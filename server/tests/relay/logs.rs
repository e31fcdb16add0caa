//! Submitting and following, in groups that have only their founder.

use futures_util::future::join_all;
use sheaf_proto::{
    Cursor, NoticeKind, PublicState, Reason,
    wire::{self, follow_response::Kind, submit_request},
};

use crate::{
    connect::Served,
    support::{DAY, call, entry, now, random_id, refused},
};

#[tokio::test]
async fn a_founder_is_welcomed_and_hears_its_own_messages_live() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let mut stream = alice.follow(vec![]).await.unwrap();
    assert_eq!(stream.catch_up().await, []);

    let group = alice.found().await;
    let Kind::State(state) = stream.next().await.unwrap() else {
        panic!("no state")
    };
    let restored = PublicState::restore(&relay.api.realm, state.parts).unwrap();
    assert_eq!(restored.context(), group.state.context());
    let wire::Commit { header, body } = group.founding.commit.clone().unwrap();
    let welcome = wire::Welcome {
        cursor: Some(group.start.to_wire()),
        commit: Some(wire::CommitShare {
            renewal_shares: Vec::new(),
            header,
            share: vec![],
        }),
        pending: vec![],
    };
    assert_eq!(stream.next().await.unwrap(), Kind::Welcome(welcome));
    for (seq, message) in (2..).zip([group.message(10), group.message(200_000)]) {
        assert_eq!(alice.submit(&message).await.unwrap(), seq);
        assert_eq!(stream.next().await.unwrap(), entry(seq, &message));
    }

    let before = alice.read(vec![]).await;
    let (folder, ended) = tokio::join!(relay.stop(), stream.next());
    assert_eq!(ended.unwrap_err().code(), tonic::Code::Unavailable);
    let relay = Served::start(folder, |_| {}).await;
    let alice = alice.on(&relay.api).await;
    assert_eq!(alice.read(vec![]).await, before);

    let fetch = wire::FetchKeysRequest {
        group: group.id,
        epoch: 0,
        positions: vec![0],
        repair_key: true,
        ..Default::default()
    };
    let wire::Body {
        path_keys: keys,
        repair_key,
        ..
    } = body.unwrap();
    let fetched = call!(alice, fetch_keys, fetch.clone()).await.unwrap();
    assert_eq!(fetched, wire::FetchKeysResponse { keys, repair_key });
    let later = wire::FetchKeysRequest { epoch: 1, ..fetch };
    refused(call!(alice, fetch_keys, later).await, Reason::Stale);
}

#[tokio::test]
async fn racing_submissions_and_their_retries_enter_the_log_once() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let group = alice.found().await;
    let messages: Vec<_> = (0..300).map(|_| group.message(50)).collect();
    let twice = messages
        .iter()
        .flat_map(|message| [alice.submit(message), alice.submit(message)]);
    let seqs: Vec<_> = join_all(twice)
        .await
        .into_iter()
        .map(Result::unwrap)
        .collect();

    let log = alice.read(group.at(group.start)).await;
    assert_eq!(log.len(), messages.len());
    for (message, seqs) in messages.iter().zip(seqs.chunks(2)) {
        assert_eq!(
            (seqs[0], &log[seqs[0] as usize - 2]),
            (seqs[1], &entry(seqs[0], message))
        );
    }
    assert_eq!(alice.commit(&group.founding).await.unwrap(), 1);
    let again = wire::CommitSubmission {
        id: random_id(),
        ..group.founding
    };
    refused(alice.commit(&again).await, Reason::Invalid);
}

#[tokio::test]
async fn a_leave_request_must_be_seen_and_a_stranded_notice_need_not() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let group = alice.found().await;
    let leaf = group.state.tree().leaf(0).unwrap();
    for (kind, seq) in [(NoticeKind::Stranded, 2), (NoticeKind::Leave, 4)] {
        let request = kind.sign(&group.state, leaf, &*alice.key);
        for _ in 0..2 {
            let notice = group.submission(submit_request::Kind::Request(request.clone()));
            assert_eq!(alice.submit(&notice).await.unwrap(), seq);
        }
        match kind {
            NoticeKind::Stranded | NoticeKind::Moved => {
                assert_eq!(alice.submit(&group.message(1)).await.unwrap(), 3);
            }
            NoticeKind::Leave => drop(refused(
                alice.submit(&group.message(1)).await,
                Reason::Stale,
            )),
        }
    }
    let realm = &relay.api.realm;
    let advance = |cursor: Cursor, kind| match kind {
        Kind::Entry(wire::Entry {
            kind: Some(kind), ..
        }) => match kind {
            wire::entry::Kind::Message(message) => cursor.after_message(realm, &message),
            wire::entry::Kind::Request(request) => cursor.after_request(realm, &request),
            other => panic!("{other:?}"),
        },
        other => panic!("{other:?}"),
    };
    let end = alice
        .read(group.at(group.start))
        .await
        .into_iter()
        .fold(group.start, advance);
    let seeing = |seen: Cursor| wire::SubmitRequest {
        seen: Some(seen.to_wire()),
        ..group.message(1)
    };
    for nowhere in [
        Cursor { seq: 5, ..end },
        Cursor {
            seq: 4,
            ..group.start
        },
    ] {
        refused(alice.submit(&seeing(nowhere)).await, Reason::Stale);
    }
    assert_eq!(alice.submit(&seeing(end)).await.unwrap(), 5);
}

#[tokio::test]
async fn an_outsider_cannot_tell_a_group_from_none() {
    let relay = Served::new().await;
    let (alice, eve) = (relay.api.user("alice").await, relay.api.user("eve").await);
    let (real, unreal) = (alice.found().await, alice.founding(now()));
    let mut answers = Vec::new();
    for group in [&real, &unreal] {
        let fetch = wire::FetchKeysRequest {
            group: group.id.clone(),
            epoch: 9,
            ..Default::default()
        };
        answers.push(refused(
            call!(eve, fetch_keys, fetch).await,
            Reason::NotMember,
        ));
        answers.push(refused(
            eve.submit(&group.message(1)).await,
            Reason::NotMember,
        ));
        assert_eq!(
            eve.read(group.at(group.start)).await,
            [Kind::RolledBack(Default::default())]
        );
    }
    assert_eq!(answers[..2], answers[2..]);
    refused(eve.commit(&unreal.founding).await, Reason::Invalid);
    refused(
        eve.commit(&eve.founding(now() - 2 * DAY).founding).await,
        Reason::Clock,
    );
    assert_eq!(eve.read(vec![]).await, []);
}

#[tokio::test]
async fn a_cursor_outside_the_log_silences_its_group_alone() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let (lost, muted, good) = (
        alice.found().await,
        alice.found().await,
        alice.found().await,
    );
    for wrong in [
        good.start,
        Cursor {
            seq: u64::MAX,
            ..lost.start
        },
        Cursor::default(),
    ] {
        let mut cursors = [lost.at(wrong), good.at(good.start)].concat();
        cursors.push(wire::GroupCursor {
            group: muted.id.clone(),
            cursor: None,
        });
        let mut stream = alice.follow(cursors).await.unwrap();
        let mut entries = stream.catch_up().await;
        entries.retain(|kind| !matches!(kind, Kind::Entry(_)));
        let stay = Some(wire::Stay::default());
        assert_eq!(entries, [Kind::RolledBack(wire::RolledBack { stay })]);

        alice.submit(&lost.message(1)).await.unwrap();
        alice.submit(&muted.message(1)).await.unwrap();
        let message = good.message(1);
        let seq = alice.submit(&message).await.unwrap();
        assert_eq!(stream.next().await.unwrap(), entry(seq, &message));
    }
}

#[tokio::test]
async fn groups_take_turns_and_every_barrier_is_echoed_in_order() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let mut groups = [alice.found().await, alice.found().await];
    groups.sort_by_key(|group| group.id.clone());
    let [busy, quiet] = groups;
    let messages = [&busy, &busy, &quiet].map(|group| group.message(280_000));
    for message in &messages {
        alice.submit(message).await.unwrap();
    }
    let cursors = [quiet.at(quiet.start), busy.at(busy.start)].concat();
    let barrier = |barrier| wire::FollowRequest {
        cursors: vec![],
        barrier,
    };
    let requests = vec![
        wire::FollowRequest {
            cursors,
            barrier: 7,
        },
        barrier(0),
        barrier(5),
    ];
    let mut stream = alice.follow_with(requests).await.unwrap();
    let [first, second, other] = &messages;
    let turns = [entry(2, first), entry(2, other), entry(3, second)];
    for expected in turns
        .into_iter()
        .chain([Kind::CaughtUp(7), Kind::CaughtUp(5)])
    {
        assert!(stream.next().await.unwrap() == expected);
    }
}

#[tokio::test]
async fn readers_that_have_stopped_delay_nobody() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let group = alice.found().await;
    let mut stalled = Vec::new();
    for _ in 0..12 {
        let device = alice.on(&relay.reconnect().await).await;
        stalled.push(device.follow(group.at(group.start)).await.unwrap());
    }
    // Far more than a connection's window and buffers hold.
    for _ in 0..40 {
        alice.submit(&group.message(250_000)).await.unwrap();
    }
    let log = alice.read(group.at(group.start)).await;
    assert_eq!(log.len(), 40);
    let mut late = Vec::new();
    while late.len() < log.len() {
        late.extend(Some(stalled[0].next().await.unwrap()).filter(|it| *it != Kind::CaughtUp(1)));
    }
    assert!(late == log);
    // Those that are still stalled must not keep the folder either.
    Served::start(relay.stop().await, |_| {}).await;
}
