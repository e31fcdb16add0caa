//! What a call has reported as deleted is gone when it returns.

use sheaf_load::stage::{Stage, found, sync};
use sheaf_sdk::{Client, Error, Outcome};

use super::{kept, read, share};
use crate::valve::{Then, Valve};

fn counts<const N: usize>(stage: &Stage, places: [&str; N]) -> [usize; N] {
    places.map(|it| kept(stage, it).len())
}

#[tokio::test]
async fn a_deletion_is_queued_until_the_relay_has_deleted_the_blob() {
    let stage = Stage::start().await;
    let [bob] = stage.in_memory(["bob"]).await;
    let valve = Valve::new(&bob, "/DeleteBlob").await;
    let home = valve.fit(stage.path("alice"));
    let alice = stage.register(home, "alice").await;
    let group = found(&alice, &[]).await;
    let file = share(&alice, group, b"a mistake").await;
    let text = alice.send(group, "another").await.unwrap().id;

    valve.shut_after(0, Then::Fail);
    for _ in 0..2 {
        let deleted = alice.delete(group, file).await.unwrap();
        assert!(matches!(deleted, Outcome::Queued(Error::Offline(_))));
    }
    assert_eq!(counts(&stage, ["alice", "relay"]), [0, 1]);
    assert!(matches!(alice.sync().await, Err(Error::Offline(_))));
    alice.delete(group, text).await.unwrap().done().unwrap();

    valve.open();
    alice.delete(group, file).await.unwrap().done().unwrap();
    assert_eq!(counts(&stage, ["relay"]), [0]);
}

#[tokio::test]
async fn syncing_or_closing_finishes_what_an_admin_has_deleted() {
    let stage = Stage::start().await;
    let admin = stage.on_disk("admin").await;
    let valve = Valve::new(&admin, "/DeleteBlob").await;
    let home = valve.fit(stage.path("bob"));
    let mut bob = stage.register(home.clone(), "bob").await;
    let group = found(&admin, &[&bob]).await;
    for closes in [false, true] {
        let file = share(&bob, group, b"off topic").await;
        sync(&[&admin]).await;
        read(&admin, group, file).await.unwrap();
        // The author's own try does not get through, which leaves the blob to the call below.
        valve.shut_after(0, if closes { Then::Hang } else { Then::Fail });
        admin.delete(group, file).await.unwrap().done().unwrap();
        assert_eq!(counts(&stage, ["admin", "relay"]), [0, 1]);
        valve.has_stopped_a_call().await;
        valve.open();
        if closes {
            bob.close().await.unwrap();
        } else {
            bob.sync().await.unwrap();
        }
        assert_eq!(counts(&stage, ["bob", "relay"]), [0, 0]);
        bob.close().await.unwrap();
        bob = Client::open(home.clone()).await.unwrap();
    }
}
