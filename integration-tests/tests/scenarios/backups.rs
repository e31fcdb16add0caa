//! A device's home is copied, and the copy is used in its place or beside it.

use sheaf_load::{
    stage::{Stage, agree, copy_folder, found, say, texts, wait_for},
    steps::{link, member, online, repairers, rotate, troubles},
};
use sheaf_sdk::{Client, Error, EventKind, GapCause, GroupId, Status};

#[tokio::test]
async fn a_restored_device_repairs_once_and_says_so() {
    let stage = Stage::start().await;
    let (home, backup) = (stage.path("bob"), stage.path("backup"));
    let (alice, bob) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let group = found(&alice, &[&bob]).await;
    say(&bob, group, "in the backup").await;
    bob.close().await.unwrap();
    copy_folder(&home, &backup);
    let bob = online(&home).await;
    say(&bob, group, "same epoch").await;
    rotate(&bob, group).await;
    let missed = say(&alice, group, "under keys that the backup lacks").await;
    rotate(&bob, group).await;
    bob.close().await.unwrap();

    copy_folder(&backup, &home);
    let bob = online(&home).await;
    let reported = troubles(&bob, group).await;
    let [
        EventKind::Copied { revoked: false, .. },
        EventKind::Restored,
        EventKind::CannotOpen { .. },
        EventKind::Gap(gap),
    ] = &reported[..]
    else {
        panic!("{reported:?}");
    };
    assert_eq!((&gap.cause, gap.messages), (&GapCause::Closed, 1));
    assert!((gap.first..=gap.last).contains(&missed));

    say(&bob, group, "restored").await;
    say(&alice, group, "good").await;
    agree(&[&alice, &bob], group).await;
    let expected = ["in the backup", "same epoch", "restored", "good"];
    assert_eq!(texts(&bob, group).await, expected);
    assert_eq!(texts(&alice, group).await[3..], ["restored", "good"]);
    assert_eq!(repairers(&alice, group).await, ["bob"]);
    assert_eq!(troubles(&alice, group).await, []);
    assert_eq!(troubles(&bob, group).await, reported);
}

#[tokio::test]
async fn a_message_that_a_backup_still_has_queued_keeps_its_latest_text() {
    for edited_by_the_backup in [false, true] {
        let mut stage = Stage::start().await;
        let (home, backup) = (stage.path("bob"), stage.path("backup"));
        let bob = stage.on_disk("bob").await;
        let group = found(&bob, &[]).await;
        bob.close().await.unwrap();
        stage.stop_relay().await;
        let bob = Client::open(&home).await.unwrap();
        let id = bob.send(group, "first wording").await.unwrap().id;
        bob.close().await.unwrap();
        copy_folder(&home, &backup);
        let bob = Client::open(if edited_by_the_backup { &backup } else { &home });
        let bob = bob.await.unwrap();
        bob.edit(group, id, "second wording").await.unwrap();
        bob.close().await.unwrap();

        stage.start_relay().await;
        online(&home).await.close().await.unwrap();
        let bob = online(&backup).await;
        bob.sync().await.unwrap();
        assert_eq!(texts(&bob, group).await, ["second wording"]);
    }
}

/// Bob's second device, which lacks the account's key, and a copy of it.
async fn copied(stage: &Stage) -> ([Client; 4], GroupId) {
    let (alice, first) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let owner = link(stage, &first, "owner").await;
    let group = found(&alice, &[&first, &owner]).await;
    say(&owner, group, "mine").await;
    owner.close().await.unwrap();
    copy_folder(&stage.path("owner"), &stage.path("copy"));
    let (owner, copy) = (
        online(stage.path("owner")).await,
        online(stage.path("copy")).await,
    );
    ([alice, first, owner, copy], group)
}

async fn assert_both_are_out([alice, first, owner, copy]: &[Client; 4], group: GroupId) {
    for told in [alice, first] {
        let revoked = |kind: &EventKind| matches!(kind, EventKind::Copied { revoked: true, device, .. } if *device == owner.profile().device);
        wait_for(told, revoked).await;
    }
    agree(&[alice, first], group).await;
    assert_eq!(member(alice, group, "bob").await.devices.len(), 1);
    let mut stopped = 0;
    for client in [owner, copy] {
        let refused = client.send(group, "it is me").await;
        assert_eq!(refused, Err(Error::Revoked));
        stopped += usize::from(client.group(group).await.unwrap().status == Status::Cloned);
    }
    assert!(stopped > 0);
    assert_eq!(first.devices().await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_device_that_finds_a_copy_committing_revokes_them_both() {
    let stage = Stage::start().await;
    let (clients, group) = copied(&stage).await;
    rotate(&clients[3], group).await;
    assert_both_are_out(&clients, group).await;
}

#[tokio::test]
async fn a_copy_that_only_sends_messages_is_found_too() {
    let stage = Stage::start().await;
    let (clients, group) = copied(&stage).await;
    say(&clients[3], group, "from the copy").await;
    let warning = |kind: &EventKind| matches!(kind, EventKind::Copied { revoked: false, .. });
    wait_for(&clients[2], warning).await;
    assert_both_are_out(&clients, group).await;
}
