//! A key that is used again gives the earlier result, or says that the request is another.

use sheaf_load::{
    stage::{Stage, found, sync, texts},
    steps::{online, reconnect},
};
use sheaf_sdk::{Draft, Error, Outcome};

#[tokio::test]
async fn other_content_under_a_used_key_is_refused_with_the_earlier_message() {
    let stage = Stage::start().await;
    let [alice] = stage.in_memory(["alice"]).await;
    let group = found(&alice, &[]).await;
    let send = async |text: &str, name: &str, media_type: &str, data: &[u8]| {
        let draft = Draft::text(text).idempotency_key("total");
        alice
            .send_attachment(group, draft, name, media_type, data)
            .await
    };
    let first = send("sum", "total.csv", "text/csv", b"100").await.unwrap();
    for step in 0..3 {
        for refused in [
            send("mus", "total.csv", "text/csv", b"100").await,
            send("sum", "other.csv", "text/csv", b"100").await,
            send("sum", "total.csv", "text/plain", b"100").await,
            send("sum", "total.csv", "text/csv", b"999").await,
            alice
                .send(group, Draft::text("sum").idempotency_key("total"))
                .await,
        ] {
            let Err(Error::KeyReused {
                group: earlier,
                message,
                ..
            }) = refused
            else {
                panic!("{step}: {refused:?}");
            };
            assert_eq!((earlier, message), (group, Some(first.id)));
        }
        assert_eq!(
            send("sum", "total.csv", "text/csv", b"100").await,
            Ok(first.clone())
        );
        match step {
            0 => alice.edit(group, first.id, "mus").await.unwrap(),
            _ => alice.delete(group, first.id).await.unwrap(),
        };
    }
    assert_eq!(texts(&alice, group).await, [""]);
}

#[tokio::test]
async fn a_group_is_made_once_for_each_key() {
    let mut stage = Stage::start().await;
    let (alice, [bob]) = (stage.on_disk("alice").await, stage.in_memory(["bob"]).await);
    stage.stop_relay().await;
    let first = alice.create_group_with_key("Club", &["bob", "nobody"], "club");
    let first = first.await.unwrap();
    assert!(matches!(first.skipped, Outcome::Queued(_)));
    alice.close().await.unwrap();
    stage.start_relay().await;
    reconnect(&[&bob]).await;

    let alice = online(stage.path("alice")).await;
    let again = alice.create_group_with_key("Club", &["nobody", "Bob"], "club");
    let again = again.await.unwrap();
    assert_eq!(again.id, first.id);
    assert_eq!(
        Vec::from_iter(again.skipped.done().unwrap().into_iter().map(|it| it.name)),
        ["nobody"]
    );
    for (title, names) in [("Choir", &["bob", "nobody"][..]), ("Club", &["bob"])] {
        let refused = alice.create_group_with_key(title, names, "club").await;
        assert!(
            matches!(refused, Err(Error::KeyReused { group, message: None, .. }) if group == first.id)
        );
    }
    sync(&[&bob]).await;
    assert_eq!(bob.groups().await.unwrap().len(), 1);
    let other = alice
        .create_group_with_key("Club", &["bob"], "another")
        .await;
    assert_ne!(other.unwrap().id, first.id);
}
