//! An account's devices agree on whether it has accepted a conversation.

use sheaf_load::{
    stage::{Stage, agree, found, say, sync, texts},
    steps::{link, online, reconnect},
};
use sheaf_sdk::{Client, Error, GroupId, Status};

async fn status(client: &Client, group: GroupId) -> Status {
    client.sync().await.unwrap();
    client.group(group).await.unwrap().status
}

#[tokio::test]
async fn a_request_that_one_device_accepts_is_accepted_on_all() {
    let stage = Stage::start().await;
    let (alice, phone) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let laptop = link(&stage, &phone, "laptop").await;
    let group = found(&alice, &[&phone, &laptop]).await;
    assert_eq!(status(&laptop, group).await, Status::Request);
    phone.accept(group).await.unwrap();
    assert_eq!(status(&laptop, group).await, Status::Active);
    assert!(matches!(
        laptop.decline(group).await,
        Err(Error::Invalid(_))
    ));
}

#[tokio::test]
async fn a_device_that_somebody_else_adds_learns_it_from_its_account() {
    let stage = Stage::start().await;
    let (alice, phone) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let group = found(&alice, &[&phone]).await;
    phone.accept(group).await.unwrap();
    let phrase = phone.recovery_phrase().await.unwrap().unwrap();
    phone.close().await.unwrap();
    let laptop = Client::recover(stage.path("laptop"), "bob", stage.invite(), phrase);
    let laptop = laptop.await.unwrap();
    sync(&[&alice]).await;
    assert_eq!(status(&laptop, group).await, Status::Request);
    let _phone = online(stage.path("bob")).await;
    assert_eq!(status(&laptop, group).await, Status::Active);
}

#[tokio::test]
async fn declining_on_a_device_that_has_not_heard_does_not_take_the_account_out() {
    let mut stage = Stage::start().await;
    let (alice, phone) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let laptop = link(&stage, &phone, "laptop").await;
    let (kept, unwanted) = (
        found(&alice, &[&laptop]).await,
        found(&alice, &[&laptop, &phone]).await,
    );
    laptop.close().await.unwrap();
    say(&alice, kept, "before the acceptance").await;
    phone.accept(kept).await.unwrap();

    stage.stop_relay().await;
    let laptop = Client::open(stage.path("laptop")).await.unwrap();
    for group in [kept, unwanted] {
        laptop.decline(group).await.unwrap();
    }
    assert_eq!(laptop.groups().await.unwrap(), []);
    stage.start_relay().await;
    reconnect(&[&laptop, &alice, &phone]).await;
    assert_eq!(
        agree(&[&alice, &phone, &laptop], kept).await,
        ["alice", "bob"]
    );
    assert_eq!(status(&laptop, kept).await, Status::Active);
    assert_eq!(texts(&laptop, kept).await, ["before the acceptance"]);
    assert_eq!(agree(&[&alice], unwanted).await, ["alice"]);
}
