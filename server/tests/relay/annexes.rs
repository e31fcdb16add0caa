//! The part of a message that only some members get.

use std::sync::Arc;

use sheaf_proto::{
    Reason,
    limits::{ANNEX_BYTES, ANNEX_LEAVES, MESSAGE_BYTES},
    wire::{self, entry, submit_request::Kind},
};

use crate::{
    batches::submit,
    blobs::bytes_in,
    connect::Served,
    local::start,
    support::{Api, DAY, Device, Group, past, refused},
};

fn annexed(mut request: wire::SubmitRequest, bytes: usize, leaves: &[u32]) -> wire::SubmitRequest {
    if let Some(Kind::Message(it)) = &mut request.kind {
        (it.annex, it.annex_leaves) = (vec![9; bytes], leaves.into());
    }
    request
}

/// The size of the annex of each message that a device gets, and its leaves.
async fn annexes(reader: &Device, group: &Group) -> Vec<(usize, Vec<u32>)> {
    let annex = |entry| match entry {
        entry::Kind::Message(it) if it.annex.iter().all(|it| *it == 9) => {
            (it.annex.len(), it.annex_leaves)
        }
        _ => panic!("an entry is no message, or is damaged"),
    };
    Vec::from_iter(reader.later_entries(group).await.into_iter().map(annex))
}

pub(crate) async fn deliver(api: &Api) -> (Device, Group) {
    let (dan, eve, fay) = (
        api.user("dan").await,
        api.user("eve").await,
        api.user("fay").await,
    );
    let group = dan.gather(&[&eve, &fay]).await;
    let message = |bytes| group.message_from(&dan, bytes);
    dan.submit(&annexed(message(10), 5, &[1, 2])).await.unwrap();
    dan.submit(&message(10)).await.unwrap();
    let largest = [
        annexed(message(MESSAGE_BYTES), ANNEX_BYTES, &[1]),
        annexed(message(1), ANNEX_BYTES - 1, &[2]),
    ];
    assert_eq!(submit(&dan, &largest).await.unwrap().1, 1);
    let none = || (0, vec![]);
    assert_eq!(annexes(&dan, &group).await, vec![none(); 4]);
    let expected = [(5, vec![1]), none(), (ANNEX_BYTES, vec![1]), none()];
    assert_eq!(annexes(&eve, &group).await, expected);
    let expected = [(5, vec![2]), none(), none(), (ANNEX_BYTES - 1, vec![2])];
    assert_eq!(annexes(&fay, &group).await, expected);
    (eve, group)
}

#[tokio::test]
async fn an_annex_goes_only_to_its_leaves_and_is_outside_the_chain() {
    let relay = Served::new().await;
    let (eve, mut group) = deliver(&relay.api).await;
    let before = annexes(&eve, &group).await;
    let relay = Served::start(relay.stop().await, |_| {}).await;
    let eve = eve.on(&relay.api).await;
    assert_eq!(annexes(&eve, &group).await, before);
    // The relay takes a commit only with its own chain, and Eve has seen only some of the annexes.
    eve.change(&mut group, vec![], vec![]).await;
}

#[tokio::test]
async fn b5_an_annex_names_leaves_in_order_and_keeps_to_the_limits() {
    let relay = Served::with(|it| it.stored_bytes_per_group = 1_000_000).await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    let group = alice.gather(&[&bob]).await;
    let with = |bytes, leaves: &[u32]| annexed(group.message_from(&alice, 1), bytes, leaves);
    for (bytes, leaves) in [
        (1, &[][..]),
        (0, &[1]),
        (1, &[1, 0]),
        (1, &[1, 1]),
        (1, &[2]),
        (1, &[u32::MAX]),
    ] {
        let refusal = refused(alice.submit(&with(bytes, leaves)).await, Reason::Invalid);
        assert!(refusal.message.contains("B5"), "{refusal}");
    }
    let many = Vec::from_iter(0..=ANNEX_LEAVES as u32);
    for (batch, cause) in [
        (vec![with(ANNEX_BYTES + 1, &[1])], "bytes in an annex"),
        (vec![with(1, &many)], "leaves for an annex"),
        (
            vec![with(1, &[1]), with(ANNEX_BYTES, &[1])],
            "further messages",
        ),
    ] {
        let refusal = refused(submit(&alice, &batch).await, Reason::Limit);
        assert!(refusal.message.contains(cause), "{refusal}");
    }
    alice.submit(&with(600_000, &[1])).await.unwrap();
    let full = alice.submit(&with(600_000, &[1])).await;
    past(full, Reason::Limit, 1_000_000, "stored_bytes_per_group");
}

#[tokio::test(start_paused = true)]
async fn retention_deletes_an_annex_with_its_message() {
    let store = Arc::default();
    let (relay, api) = start(&store).await;
    deliver(&api).await;
    assert_eq!(bytes_in(&store) / ANNEX_BYTES, 2);
    store.skip(400 * DAY);
    relay.expire().await;
    assert_eq!(bytes_in(&store) / ANNEX_BYTES, 0);
}
