//! Which file a key or a message stands for.

use sheaf_load::{
    stage::{Stage, found, sync},
    steps::reconnect,
};
use sheaf_sdk::{Draft, Error};

use super::{kept, offer, read, share};

#[tokio::test]
async fn other_bytes_of_the_same_size_under_a_used_key_are_refused() {
    let stage = Stage::start().await;
    let alice = stage.on_disk("alice").await;
    let group = found(&alice, &[]).await;
    let draft = Draft::text("").idempotency_key("report");
    let first = offer(&alice, group, draft.clone(), b"monday").await.id;
    let other = alice.send_attachment(group, draft, "data.bin", "", &b"friday"[..]);
    assert!(matches!(other.await, Err(Error::KeyReused { message, .. }) if message == Some(first)));
    assert_eq!(kept(&stage, "alice").len(), 1);
}

#[tokio::test]
async fn files_are_sent_read_and_deleted_in_a_direct_conversation_that_both_began() {
    let mut stage = Stage::start().await;
    let (alice, bob) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    stage.stop_relay().await;
    let hers = alice.direct("bob").await.unwrap().id;
    let his = bob.direct("alice").await.unwrap().id;
    stage.start_relay().await;
    reconnect(&[&alice, &bob]).await;
    sync(&[&alice, &bob, &alice]).await;
    // For one of the two, new messages go to another group than the one that it names.
    for (sender, group, reader, other) in [(&alice, hers, &bob, his), (&bob, his, &alice, hers)] {
        let file = share(sender, group, b"a photo").await;
        sync(&[reader]).await;
        assert_eq!(read(reader, other, file).await.unwrap(), b"a photo");
        sender.delete(group, file).await.unwrap().done().unwrap();
        assert!(kept(&stage, "relay").is_empty());
        sync(&[reader]).await;
        assert!(kept(&stage, "alice").is_empty() && kept(&stage, "bob").is_empty());
    }
}
