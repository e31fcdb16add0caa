//! A message that is deleted or edited before it leaves the device reaches nobody as first written.

use sheaf_load::{
    stage::{Stage, files, found, say, sync, texts},
    steps::{online, reconnect, troubles},
};
use sheaf_sdk::{Client, EventKind, Outcome};

#[tokio::test]
async fn the_outbox_is_changed_also_across_a_restart() {
    let mut stage = Stage::start().await;
    let (alice, bob) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let group = found(&alice, &[&bob]).await;
    let sent = alice.send(group, "sent").await.unwrap().id;
    stage.stop_relay().await;
    assert!(alice.sync().await.is_err());
    let wrong = alice.send(group, "for somebody else").await.unwrap().id;
    let file = alice.send_attachment(group, "with a file", "note", "", &b"data"[..]);
    let file = file.await.unwrap().id;
    let clumsy = alice.send(group, "first wording").await.unwrap().id;
    alice.react(group, wrong, "👍").await.unwrap();
    alice
        .edit(group, sent, "an edit that is regretted")
        .await
        .unwrap();
    alice.close().await.unwrap();

    let alice = Client::open(stage.path("alice")).await.unwrap();
    for id in [wrong, file] {
        alice.delete(group, id).await.unwrap();
    }
    let edited = alice.edit(group, clumsy, "second wording").await;
    assert!(matches!(edited, Ok(Outcome::Queued(_))));
    alice.edit(group, sent, "edited").await.unwrap();
    let page = alice.messages(group, None, 10).await.unwrap();
    assert_eq!(
        Vec::from_iter(page.messages.iter().map(|it| &it.text)),
        ["sent", "second wording"]
    );
    alice.close().await.unwrap();

    stage.start_relay().await;
    reconnect(&[&bob]).await;
    let alice = online(stage.path("alice")).await;
    say(&alice, group, "end").await;
    sync(&[&bob]).await;
    assert_eq!(
        texts(&bob, group).await,
        ["edited", "second wording", "end"]
    );
    let rest = troubles(&bob, group).await;
    assert!(
        matches!(&rest[..], [EventKind::Edited(it)] if it.id == sent),
        "{rest:?}"
    );
    assert_eq!(
        files(&stage.path("relay/blobs")),
        Vec::<std::path::PathBuf>::new()
    );
}
