//! Retention deletes old public states, and a device that needs one still gets it.

use std::sync::Arc;

use sheaf_disk::{KeyRange, Order, Store};
use sheaf_proto::wire::follow_response::Kind;

use crate::{
    local::{Faulty, start},
    support::{DAY, Device, now},
};

/// The first byte of the keys of states' parts.
const STATES: u8 = 18;

#[tokio::test]
async fn a_device_that_first_connects_after_a_year_gets_the_state_that_it_joined() {
    let store = Arc::<Faulty>::default();
    let stored = || {
        store
            .scan(&KeyRange::prefix(&[STATES]), Order::Ascending, usize::MAX)
            .unwrap()
            .len()
    };
    let (_relay, api) = start(&store).await;
    let (alice, bob) = (api.user("alice").await, api.user("bob").await);
    let mut group = alice.gather(&[&bob]).await;
    let state_of = async |device: &Device| {
        let frames = device.read(vec![]).await.into_iter();
        Vec::from_iter(frames.take_while(|it| !matches!(it, Kind::Welcome(_))))
    };
    let joined = state_of(&bob).await;
    assert!(!joined.is_empty());
    alice.change(&mut group, vec![], vec![]).await;
    alice.remove(&mut group, &bob).await;
    store.skip(10 * DAY);
    let alice = alice.on(&api).await;
    alice
        .change_at(now() + 10 * DAY, &mut group, vec![], vec![])
        .await;

    store.skip(365 * DAY);
    let before = stored();
    start(&store).await.0.expire().await;
    assert!(stored() < before);
    // This relay has no state in its cache.
    let (_relay, api) = start(&store).await;
    assert_eq!(state_of(&bob.on(&api).await).await, joined);
}
