//! How groups learn of their members' new devices.

use std::sync::{Arc, atomic::Ordering};

use futures_util::future::join_all;
use sheaf_proto::{
    Reason,
    wire::{self, entry, request, submit_request},
};

use crate::{
    connect::Served,
    local::{Write, start, unknown},
    support::{DAY, Device, refused},
};

fn request(device: &Device) -> wire::Request {
    wire::Request {
        kind: Some(request::Kind::Arrival(device.certificate.as_wire().clone())),
    }
}

fn arrival(device: &Device) -> entry::Kind {
    entry::Kind::Request(request(device))
}

async fn stock(device: &Device) {
    device.publish(&[device.bundle(300, true)]).await.unwrap();
}

#[tokio::test]
async fn each_group_of_the_account_is_told_once_and_any_member_can_add() {
    let relay = Served::new().await;
    let [alice, bob, carol] = [
        relay.api.user("alice").await,
        relay.api.user("bob").await,
        relay.api.user("carol").await,
    ];
    let (mut shared, own) = (alice.gather(&[&bob, &carol]).await, bob.found().await);
    let mut former = alice.gather(&[&bob]).await;
    alice.remove(&mut former, &bob).await;

    let phone = bob.sibling().enrol().await;
    phone.publish(&[]).await.unwrap();
    assert_eq!(alice.later_entries(&shared).await, []);
    join_all((0..5).map(|_| stock(&phone))).await;
    stock(&bob).await;
    let relay = Served::start(relay.stop().await, |_| {}).await;
    let api = &relay.api;
    let [alice, bob, carol, phone] = [
        alice.on(api).await,
        bob.on(api).await,
        carol.on(api).await,
        phone.on(api).await,
    ];
    stock(&phone).await;
    assert_eq!(alice.later_entries(&shared).await, [arrival(&phone)]);
    assert_eq!(bob.later_entries(&own).await, [arrival(&phone)]);
    assert_eq!(alice.later_entries(&former).await, []);

    // Carol is no admin.
    let mut bundles = carol.claim(&["bob"]).await.unwrap().remove(0).bundles;
    carol.add_bundles(&mut shared, bundles.split_off(1)).await;
    assert_eq!(phone.later_entries(&shared).await, []);
    phone.submit(&shared.message_from(&phone, 1)).await.unwrap();
}

#[tokio::test]
async fn a_device_that_an_add_has_missed_arrives_after_it() {
    let relay = Served::new().await;
    let (alice, bob) = (relay.api.user("alice").await, relay.api.user("bob").await);
    stock(&bob).await;
    let mut group = alice.found().await;
    let claimed = alice.claim(&["bob"]).await.unwrap().remove(0).bundles;
    let [phone, unstocked, revoked] = [
        bob.sibling().enrol().await,
        bob.sibling().enrol().await,
        bob.sibling().enrol().await,
    ];
    stock(&phone).await;
    stock(&revoked).await;
    bob.revoke(&revoked).await.unwrap();
    alice.add_bundles(&mut group, claimed).await;
    assert_eq!(alice.later_entries(&group).await, [arrival(&phone)]);
    stock(&unstocked).await;
    let both = [arrival(&phone), arrival(&unstocked)];
    assert_eq!(alice.later_entries(&group).await, both);

    alice.remove(&mut group, &bob).await;
    alice.add(&mut group, &[&bob]).await;
    assert_eq!(alice.later_entries(&group).await, both);

    let founded = bob.found().await;
    assert_eq!(bob.later_entries(&founded).await, []);
    phone.publish(&[]).await.unwrap();
    assert_eq!(bob.later_entries(&founded).await, [arrival(&phone)]);
}

#[tokio::test]
async fn a_device_arrives_where_its_account_has_only_a_revoked_one() {
    let relay = Served::new().await;
    let (alice, lost) = (relay.api.user("alice").await, relay.api.user("bob").await);
    let group = alice.gather(&[&lost]).await;
    let new = lost.sibling().enrol().await;
    new.revoke(&lost).await.unwrap();
    stock(&new).await;
    assert_eq!(alice.later_entries(&group).await[1..], [arrival(&new)]);
}

#[tokio::test]
async fn nobody_overtakes_an_arrival() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let group = alice.found().await;
    stock(&alice.sibling().enrol().await).await;
    refused(alice.submit(&group.message(1)).await, Reason::Stale);
}

#[tokio::test]
async fn nobody_can_submit_an_arrival() {
    let relay = Served::new().await;
    let alice = relay.api.user("alice").await;
    let (group, phone) = (alice.found().await, alice.sibling().enrol().await);
    for caller in [&alice, &phone] {
        let submission = group.submission(submit_request::Kind::Request(request(&phone)));
        refused(caller.submit(&submission).await, Reason::Invalid);
    }
    assert_eq!(alice.later_entries(&group).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_missing_device_arrives_at_most_once_a_day_however_it_tries() {
    let store = Arc::default();
    let api = start(&store).await.1;
    let alice = api.user("alice").await;
    let (group, phone) = (alice.found().await, alice.sibling().enrol().await);
    let (mut count, mut times) = (0, Vec::new());
    for _ in 0..20 {
        // A restart forgets all that is not stored.
        let api = start(&store).await.1;
        stock(&phone.on(&api).await).await;
        let entries = alice.on(&api).await.later_entries(&group).await;
        times.extend((count..entries.len()).map(|_| store.skipped_seconds.load(Ordering::Relaxed)));
        count = entries.len();
        store.skip(DAY / 4);
    }
    assert!(
        count >= 3 && times.windows(2).all(|it| it[1] - it[0] >= DAY),
        "{times:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_repeated_call_finishes_what_a_failure_left() {
    for failure in [Write::Fails, Write::FailsButHappens] {
        let store = Arc::default();
        let alice = start(&store).await.1.user("alice").await;
        let groups = [alice.found().await, alice.found().await];
        let phone = alice.sibling().enrol().await;
        let bundles = [phone.bundle(30, false)];
        store
            .next
            .lock()
            .extend([Write::Succeeds, Write::Succeeds, failure]);
        unknown(phone.publish(&bundles).await);
        phone.publish(&bundles).await.unwrap();
        for group in &groups {
            assert_eq!(alice.later_entries(group).await, [arrival(&phone)]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_arrival_that_fails_after_an_add_is_made_up_for() {
    let store = Arc::default();
    let api = start(&store).await.1;
    let (alice, bob) = (api.user("alice").await, api.user("bob").await);
    let (mut group, phone) = (alice.found().await, bob.sibling().enrol().await);
    stock(&phone).await;
    store.next.lock().extend([Write::Succeeds, Write::Fails]);
    alice.add(&mut group, &[&bob]).await;
    assert_eq!(alice.later_entries(&group).await, []);
    phone.publish(&[]).await.unwrap();
    assert_eq!(alice.later_entries(&group).await, [arrival(&phone)]);
}
