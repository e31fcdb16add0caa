//! One conversation with each person, however many groups are behind it.

use std::time::Duration;

use sheaf_load::{
    stage::{Stage, say, sync, texts},
    steps::{link, online, reconnect},
};
use sheaf_sdk::{Client, Draft, GroupId, Status, Update};
use tokio::io::AsyncReadExt;

/// Both start a conversation and write in it before either hears of the other's.
async fn crossed(stage: &mut Stage) -> [(Client, GroupId); 2] {
    let (alice, bob) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    stage.stop_relay().await;
    let ids = [
        alice.direct("bob").await.unwrap().id,
        bob.direct("alice").await.unwrap().id,
    ];
    assert_ne!(ids[0], ids[1]);
    let first = Draft::text("from alice").idempotency_key("first");
    alice.send(ids[0], first).await.unwrap();
    let file = bob.send_attachment(ids[1], "from bob", "note", "", &b"kept"[..]);
    file.await.unwrap();
    bob.close().await.unwrap();
    stage.start_relay().await;
    reconnect(&[&alice]).await;
    let bob = online(stage.path("bob")).await;
    sync(&[&alice]).await;
    [(alice, ids[0]), (bob, ids[1])]
}

async fn only(client: &Client) -> GroupId {
    let groups = client.groups().await.unwrap();
    assert_eq!(groups.len(), 1, "{groups:?}");
    groups[0].id
}

#[tokio::test]
async fn two_that_start_at_once_are_one_with_one_history() {
    let mut stage = Stage::start().await;
    let [(alice, a), (bob, b)] = crossed(&mut stage).await;
    for (client, own, peer) in [(&alice, a, "bob"), (&bob, b, "alice")] {
        assert_eq!(only(client).await, own);
        assert_eq!(client.direct(peer).await.unwrap().id, own);
        // The other side's id finds it too.
        for id in [a, b] {
            let info = client.group(id).await.unwrap();
            assert_eq!(
                (info.id, info.status, info.unread),
                (own, Status::Active, 1)
            );
        }
        let page = client.messages(own, None, 1).await.unwrap();
        let older = client.messages(own, page.older, 1).await.unwrap();
        let both = [&older.messages[0], &page.messages[0]];
        assert!(older.older.is_none() && both.iter().all(|it| it.group == own));
        assert_eq!(texts(client, own).await, both.map(|it| it.text.clone()));
        let theirs = both.iter().find(|it| !it.own).unwrap();
        client
            .react(own, theirs.id, "👋")
            .await
            .unwrap()
            .done()
            .unwrap();
        let file = both.iter().find(|it| it.attachment.is_some()).unwrap();
        let (mut file, mut text) = (
            client.open_attachment(own, file.id).await.unwrap(),
            String::new(),
        );
        file.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "kept");
        client.mark_read(own, None).await.unwrap();
        assert_eq!(client.group(own).await.unwrap().unread, 0);
    }
    let again = Draft::text("from alice").idempotency_key("first");
    alice.send(a, again).await.unwrap();
    sync(&[&bob, &alice]).await;
    let page = alice.messages(a, None, 10).await.unwrap();
    assert_eq!(
        Vec::from_iter(page.messages.iter().map(|it| it.reactions.len())),
        [1, 1]
    );

    let laptop = link(&stage, &bob, "laptop").await;
    sync(&[&bob, &laptop]).await;
    say(&alice, a, "to both").await;
    sync(&[&laptop]).await;
    assert_eq!(texts(&laptop, only(&laptop).await).await, ["to both"]);
}

#[tokio::test]
async fn a_disappearing_time_and_leaving_hold_for_the_whole_conversation() {
    let mut stage = Stage::start().await;
    let [(alice, a), (bob, b)] = crossed(&mut stage).await;
    for (seconds, expires) in [(3_600, true), (0, false)] {
        let update = Update::default().disappear_after(Duration::from_secs(seconds));
        alice
            .update_group(a.max(b), update)
            .await
            .unwrap()
            .done()
            .unwrap();
        sync(&[&bob]).await;
        for id in [a, b] {
            let sent = bob.send(id, "secret").await.unwrap().id;
            sync(&[&alice]).await;
            assert_eq!(
                alice.message(id, sent).await.unwrap().expires.is_some(),
                expires
            );
        }
    }
    alice.leave(a).await.unwrap().done().unwrap();
    sync(&[&bob]).await;
    assert_eq!(alice.group(b).await.unwrap().status, Status::Left);
    assert!(bob.send(b, "anybody there?").await.is_err());
}

#[tokio::test]
async fn writing_again_after_leaving_goes_on_in_the_same_conversation() {
    let stage = Stage::start().await;
    let [alice, bob] = stage.in_memory(["alice", "bob"]).await;
    let id = alice.direct("bob").await.unwrap().id;
    say(&alice, id, "before").await;
    alice.leave(id).await.unwrap().done().unwrap();
    sync(&[&bob, &alice]).await;
    assert_eq!(alice.direct("bob").await.unwrap().id, id);
    say(&alice, id, "after").await;
    sync(&[&bob]).await;
    for client in [&alice, &bob] {
        assert_eq!(only(client).await, id);
        assert_eq!(texts(client, id).await, ["before", "after"]);
    }
}
