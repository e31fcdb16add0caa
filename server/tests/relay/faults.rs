//! Failing writes, dropped calls and the passing of time, with the relay in this process.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::FutureExt;
use prost::Message;
use sheaf_disk::{KeyRange, Order, Store};
use sheaf_proto::{
    Reason,
    wire::{self, follow_response::Kind},
};

use crate::{
    local::{Faulty, Write, start, unknown},
    support::{DAY, Device, entry, refused},
};

/// How many rows hold a device's revocation.
fn copies(store: &Faulty, device: &Device) -> usize {
    let needle = device.revocation().encode_to_vec();
    let rows = store
        .scan(&KeyRange::default(), Order::Ascending, usize::MAX)
        .unwrap();
    rows.iter()
        .filter(|(_, row)| row.windows(needle.len()).any(|it| it == needle))
        .count()
}

#[tokio::test(start_paused = true)]
async fn a_failed_write_is_neither_lost_nor_doubled() {
    let store = Arc::default();
    let alice = start(&store).await.1.user("alice").await;
    let group = alice.found().await;
    let mut stream = alice.follow(group.at(group.start)).await.unwrap();
    stream.catch_up().await;

    let [first, second] = [(); 2].map(|()| group.message(1));
    store
        .next
        .lock()
        .extend([Write::Fails, Write::FailsButHappens]);
    unknown(alice.submit(&second).await);
    unknown(alice.submit(&first).await);
    assert_eq!(stream.next().await.unwrap(), entry(2, &first));
    assert_eq!(alice.submit(&first).await.unwrap(), 2);
    assert_eq!(alice.submit(&second).await.unwrap(), 3);
    assert_eq!(stream.next().await.unwrap(), entry(3, &second));
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_still_wakes_the_followers() {
    let store = Arc::default();
    let alice = start(&store).await.1.user("alice").await;
    let group = alice.found().await;
    let mut stream = alice.follow(group.at(group.start)).await.unwrap();
    stream.catch_up().await;
    let message = group.message(1);
    assert!(alice.submit(&message).now_or_never().is_none());
    assert_eq!(stream.next().await.unwrap(), entry(2, &message));
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_revocation_is_finished_without_its_caller() {
    for (first_write, restart) in [(Write::Succeeds, true), (Write::FailsButHappens, false)] {
        let store = Arc::default();
        let alice = start(&store).await.1.user("alice").await;
        let phone = alice.sibling().enrol().await;
        phone.found().await;
        phone.found().await;
        let mut stream = phone.follow(vec![]).await.unwrap();
        stream.catch_up().await;

        store
            .next
            .lock()
            .extend([first_write].into_iter().chain([Write::Fails; 6]));
        unknown(alice.revoke(&phone).await);
        refused(stream.next().await, Reason::Revoked);
        // The account's row, and the note that the groups have yet to be told.
        assert_eq!(copies(&store, &phone), 2);

        let copy = Arc::new(Faulty {
            rows: store.rows.snapshot(),
            ..Faulty::default()
        });
        let _restarted = start(&copy).await;
        tokio::time::sleep(Duration::from_secs(60)).await;
        // The account's row, and in each group the entry and the open request.
        assert_eq!(copies(if restart { &copy } else { &store }, &phone), 5);
    }
}

/// Alice never replaces her keys, so she may not have fetched them and they get the longest time.
#[tokio::test(start_paused = true)]
async fn old_messages_become_one_expired_entry() {
    let store = Arc::default();
    let (relay, api) = start(&store).await;
    let alice = api.user("alice").await;
    let group = alice.found().await;
    let mut cursors = vec![group.start];
    for message in [group.message(1), group.message(9_000), group.message(1)] {
        alice.submit(&message).await.unwrap();
        let Some(wire::submit_request::Kind::Message(sealed)) = &message.kind else {
            panic!()
        };
        cursors.push(cursors.last().unwrap().after_message(&api.realm, sealed));
    }
    store.skipped_seconds.store(364 * DAY, Ordering::Relaxed);
    refused(alice.account("alice").await, Reason::Login);
    let (alice, recent) = (alice.on(&api).await, group.message(1));
    alice.submit(&recent).await.unwrap();
    relay.expire().await;
    assert_eq!(alice.read(group.at(group.start)).await.len(), 4);

    store.skipped_seconds.store(366 * DAY, Ordering::Relaxed);
    relay.expire().await;
    let alice = alice.on(&api).await;
    let expired = wire::entry::Kind::Expired(wire::Expired {
        chain: cursors[3].chain.into(),
    });
    let expected = [
        Kind::Entry(wire::Entry {
            seq: 4,
            kind: Some(expired),
        }),
        entry(5, &recent),
    ];
    assert_eq!(alice.read(group.at(cursors[2])).await, expected);
    assert_eq!(alice.read(vec![]).await[2..], expected);
}
