//! The relay's limits that only real groups reach. Each refusal names its setting.

use std::fmt::Debug;

use sheaf_load::{
    raw::{Raw, reason},
    stage::{Stage, agree, copy_folder, found, history, say, sync, texts},
    steps::{add, all_read, link, online, remove, repairers, rotate},
};
use sheaf_proto::{Reason, wire};
use sheaf_sdk::{Client, Error, EventKind, Options, SkipReason, Status, testing::Proposal};

#[track_caller]
fn assert_names<T: Debug>(outcome: Result<T, Error>, limit: u64, setting: &str) {
    let (limit, setting) = (format!("at most {limit} "), format!("({setting})"));
    let named = |why: &String| why.contains(&limit) && why.contains(&setting);
    assert!(
        matches!(&outcome, Err(Error::Limit(why)) if named(why)),
        "{outcome:?}"
    );
}

#[tokio::test]
async fn devices_per_group() {
    let stage = Stage::start_with(|it| it.limits.devices_per_group = 3).await;
    let [alice, bob, carol, dave] = stage.in_memory(["alice", "bob", "carol", "dave"]).await;
    let group = found(&alice, &[&bob, &carol]).await;
    assert_names(alice.add(group, &["dave"]).await, 3, "devices_per_group");
    remove(&alice, group, "carol").await;
    add(&alice, group, &["dave"]).await;
    assert_eq!(
        agree(&[&alice, &bob, &dave], group).await,
        ["alice", "bob", "dave"]
    );
}

#[tokio::test]
async fn groups_per_device() {
    let stage = Stage::start_with(|it| it.limits.groups_per_device = 2).await;
    let [alice, bob, carol] = stage.in_memory(["alice", "bob", "carol"]).await;
    let first = found(&alice, &[&bob]).await;
    found(&alice, &[&bob]).await;
    let third = alice.create_group("one more", &["carol"]).await;
    assert_names(third, 2, "groups_per_device");
    assert_eq!(alice.groups().await.unwrap().len(), 2);

    let group = found(&carol, &[]).await;
    let skipped = carol.add(group, &["bob"]).await.unwrap().done().unwrap();
    assert_eq!(skipped[0].reason, SkipReason::NoKeyPackage);
    assert!(skipped[0].reason.to_string().contains("too many groups"));
    remove(&alice, first, "bob").await;
    add(&carol, group, &["bob"]).await;
}

#[tokio::test]
async fn devices_per_account() {
    let stage = Stage::start_with(|it| it.limits.devices_per_account = 2).await;
    let [phone] = stage.in_memory(["bob"]).await;
    let laptop = link(&stage, &phone, "laptop").await;
    let phrase = phone.recovery_phrase().await.unwrap().unwrap();
    let third = Client::recover(Options::in_memory(), "bob", stage.invite(), phrase).await;
    assert_names(third, 2, "devices_per_account");
    let device = laptop.profile().device;
    phone.revoke_device(device, None).await.unwrap();
    link(&stage, &phone, "tablet").await;
}

#[tokio::test]
async fn repairs_per_hour() {
    let stage = Stage::start_with(|it| it.limits.repairs_per_hour = 1).await;
    let (home, backup) = (stage.path("bob"), stage.path("backup"));
    let (alice, mut bob) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let group = found(&alice, &[&bob]).await;
    bob.close().await.unwrap();
    copy_folder(&home, &backup);
    bob = online(&home).await;
    rotate(&bob, group).await;
    for _ in 0..2 {
        bob.close().await.unwrap();
        copy_folder(&backup, &home);
        bob = online(&home).await;
    }

    let held = bob.send(group, "after the repair").await.unwrap();
    assert_names(held.seq.done(), 1, "repairs_per_hour");
    let info = bob.group(group).await.unwrap();
    assert_eq!((info.status, info.queued), (Status::Repairing, 1));
    say(&alice, group, "the others carry on").await;
    assert_eq!(repairers(&alice, group).await, ["bob"]);
}

/// Otherwise a member that spoils every epoch could keep itself from being removed.
#[tokio::test]
async fn repairs_per_hour_spares_a_repair_that_removes_somebody() {
    let stage = Stage::start_with(|it| it.limits.repairs_per_hour = 1).await;
    let [alice, bob, carol] = stage.in_memory(["alice", "bob", "carol"]).await;
    let group = found(&alice, &[&bob, &carol]).await;
    let (raw, mut machine) = (Raw::of(&alice).await, alice.machine(group).await.unwrap());
    // The others would answer a repair with commits of their own.
    for client in [&alice, &bob, &carol] {
        client.close().await.unwrap();
    }
    let mut repair = async |removed: Option<&Client>| {
        let removal = removed.map(|it| wire::Operation {
            kind: Some(wire::operation::Kind::Remove(it.profile().account.to_vec())),
        });
        let proposal = Proposal {
            operations: removal.into_iter().collect(),
            repair: true,
            ..Proposal::default()
        };
        let commit = raw.make_commit(&mut machine, &proposal).await.unwrap();
        let submitted = raw
            .submit_commit(commit.clone(), raw.log_end(group).await)
            .await;
        submitted.map_err(|status| reason(&status))?;
        machine
            .receive_commit(&commit.header.unwrap(), &[], &[])
            .unwrap();
        Ok(())
    };
    assert_eq!(repair(Some(&bob)).await, Ok(()));
    assert_eq!(repair(None).await, Ok(()));
    assert_eq!(repair(None).await, Err(Reason::Busy));
    assert_eq!(repair(Some(&carol)).await, Ok(()));
}

#[tokio::test]
async fn message_bytes() {
    let stage = Stage::start_with(|it| it.limits.message_bytes = 4_096).await;
    let [alice, bob] = stage.in_memory(["alice", "bob"]).await;
    let group = found(&alice, &[&bob]).await;
    let long = "x".repeat(4_096);
    assert_names(alice.send(group, &long).await, 4_096, "message_bytes");
    let kept = history(&alice, group).await.pop().unwrap().kind;
    assert!(matches!(kept, EventKind::Failed { message: Some(it), .. } if it.text == long));
    say(&alice, group, "shorter").await;
    all_read(&[&bob], group, &["shorter"]).await;
}

/// A full group takes no messages and no members, but it can still put somebody out.
#[tokio::test]
async fn stored_bytes_per_group_and_in_all() {
    const GROUP: u64 = 100_000;
    let stage = Stage::start_with(|config| {
        config.limits.stored_bytes_per_group = GROUP;
        config.limits.stored_bytes = GROUP * 3 / 2;
        config.limits.commits_per_hour_when_full = 1;
    })
    .await;
    let [alice, bob, _carol] = stage.in_memory(["alice", "bob", "carol"]).await;
    let (first, second) = (found(&alice, &[&bob]).await, found(&alice, &[&bob]).await);
    let text = "x".repeat(1_000);
    let fill = async |group| {
        for sent in 0..GROUP as usize / text.len() {
            if let Err(error) = alice.send(group, &text).await {
                sync(&[&bob]).await;
                assert!(sent > 0 && texts(&bob, group).await.len() == sent);
                return Err(error);
            }
        }
        Ok(())
    };
    assert_names(fill(first).await, GROUP, "stored_bytes_per_group");
    assert_names(
        alice.add(first, &["carol"]).await,
        GROUP,
        "stored_bytes_per_group",
    );
    assert_names(fill(second).await, GROUP * 3 / 2, "stored_bytes");
    let another = alice.create_group("one more", &["bob"]).await;
    assert_names(another, GROUP * 3 / 2, "stored_bytes");

    remove(&alice, first, "bob").await;
    let slowed = alice.rotate(first).await.unwrap().done();
    assert_names(slowed, 1, "commits_per_hour_when_full");
}
