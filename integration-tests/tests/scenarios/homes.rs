//! A device's store fails, its process dies, and its home is contested or locked.

use std::{collections::BTreeSet, sync::Arc};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use sheaf_load::{
    processes::{Service, binary},
    stage::{DEADLINE, Stage, agree, folder_holds, found, say, texts},
    steps::{all_read, changes, epoch, eventually, hear, online, repairers, rotate},
};
use sheaf_sdk::{
    Client, Error, Options, Passphrase,
    testing::{Store, database},
};
use tokio::{task::spawn_blocking, time::timeout};

use crate::support::store::Failing;

fn disk(stage: &Stage) -> Arc<dyn Store> {
    database(&stage.path("disk")).unwrap()
}

/// Bob's store fails just as he applies a commit, whether or not that write happened, and later
/// works again. He catches up by himself and reads everything, with no repair.
#[tokio::test]
async fn a_store_that_fails_during_a_commit_loses_nothing() {
    let stage = Stage::start().await;
    let store = Failing::new(&disk(&stage));
    let [alice] = stage.in_memory(["alice"]).await;
    let bob = stage
        .register(Options::in_database(store.clone()), "bob")
        .await;
    let group = found(&alice, &[&bob]).await;
    let mut sent = Vec::new();
    for lands in [false, true] {
        store.fail_after(0, lands);
        rotate(&alice, group).await;
        eventually("a write fails", async || store.has_failed()).await;
        let text = format!("while the store fails, and the write lands: {lands}");
        say(&alice, group, &text).await;
        rotate(&alice, group).await;
        assert!(epoch(&bob, group).await < epoch(&alice, group).await);

        store.recover();
        hear(&bob, &text).await;
        agree(&[&alice, &bob], group).await;
        sent.push(text);
    }
    say(&bob, group, "back").await;
    sent.push("back".into());
    all_read(&[&alice, &bob], group, &sent).await;
}

/// Bob sends and commits, and dies at a random write, just before or just after it reaches the
/// disk. Each time he starts again from his store. In the end both have the same messages: all
/// that Bob's calls took on, in order, and none twice. Bob never needs a repair.
#[tokio::test]
async fn a_client_that_dies_at_any_write_loses_and_doubles_nothing() {
    let stage = Stage::start().await;
    let (disk, mut rng) = (disk(&stage), StdRng::seed_from_u64(4));
    let [alice] = stage.in_memory(["alice"]).await;
    let bob = stage
        .register(Options::in_database(disk.clone()), "bob")
        .await;
    let group = found(&alice, &[&bob]).await;
    bob.close().await.unwrap();

    let (mut taken_on, mut rotations, mut calls) = (BTreeSet::new(), 0..=0, 0);
    for life in 0..60 {
        let store = Failing::new(&disk);
        let bob = Client::open(Options::in_database(store.clone()))
            .await
            .unwrap();
        store.fail_after(rng.random_range(0..16), rng.random());
        let interfere = async {
            let text = format!("alice {life:04}");
            say(&alice, group, &text).await;
            rotate(&alice, group).await;
            text
        };
        let work = async {
            while !store.has_failed() {
                calls += 1;
                let text = format!("bob {calls:04}");
                if calls % 3 == 0 {
                    let stored = usize::from(bob.rotate(group).await.is_ok());
                    rotations = rotations.start() + stored..=rotations.end() + 1;
                } else if bob.send(group, &text).await.is_ok() {
                    taken_on.insert(text);
                }
            }
        };
        let (text, worked) = tokio::join!(interfere, timeout(DEADLINE, work));
        assert!(worked.is_ok(), "a call never returned in life {life}");
        taken_on.insert(text);
    }

    let bob = online(Options::in_database(disk)).await;
    agree(&[&alice, &bob], group).await;
    let arrived = texts(&alice, group).await;
    all_read(&[&alice, &bob], group, &arrived).await;
    let lost: Vec<_> = taken_on.iter().filter(|it| !arrived.contains(it)).collect();
    assert!(lost.is_empty(), "{lost:?}");
    let bobs: Vec<_> = arrived.iter().filter(|it| it.starts_with("bob")).collect();
    assert!(
        bobs.len() >= 20 && bobs.is_sorted_by(|a, b| a < b),
        "{bobs:?}"
    );
    assert_eq!(arrived.len() - bobs.len(), 60);
    // His first message took an update of its own.
    let commits = changes(&alice, group).await;
    let rotated = commits.iter().filter(|it| it.by == "bob").count() - 1;
    assert!(rotations.contains(&rotated), "{rotated} of {rotations:?}");
    assert!(repairers(&alice, group).await.is_empty());
}

/// A program has a home open, and another opens it too. The second is told that the home is in
/// use, gets it once the first has let go, and finds it whole.
#[tokio::test]
async fn a_home_serves_one_process_at_a_time() {
    let stage = Stage::start().await;
    let (alice, bob) = (stage.on_disk("alice").await, stage.on_disk("bob").await);
    let group = found(&alice, &[&bob]).await;
    let home = stage.path("bob");

    assert!(matches!(Client::open(&home).await, Err(Error::InUse(_))));
    let path = home.clone();
    let second = spawn_blocking(move || binary("sheafd").arg("--home").arg(path).output());
    let refused = second.await.unwrap().unwrap();
    let complaint = String::from_utf8_lossy(&refused.stderr);
    let holder = std::process::id().to_string();
    assert!(!refused.status.success());
    assert!(
        complaint.contains("in use") && complaint.contains(&holder),
        "{complaint}"
    );
    say(&bob, group, "still mine").await;
    bob.close().await.unwrap();

    let path = home.clone();
    let daemon = spawn_blocking(move || Service::daemon(&path))
        .await
        .unwrap();
    assert!(matches!(Client::open(&home).await, Err(Error::InUse(_))));
    say(&alice, group, "to the daemon").await;
    spawn_blocking(|| daemon.stop()).await.unwrap();

    let bob = online(&home).await;
    say(&bob, group, "mine again").await;
    let expected = ["still mine", "to the daemon", "mine again"];
    all_read(&[&alice, &bob], group, &expected).await;
}

#[tokio::test]
async fn a_locked_home_opens_only_with_its_present_passphrase() {
    let stage = Stage::start().await;
    let home = stage.path("bob");
    let passphrase = |text| Passphrase::new(text).unwrap();
    let with = |text| Options::home(&home).passphrase(passphrase(text));
    let is_refused =
        async |options| matches!(Client::open(options).await, Err(Error::Passphrase(_)));
    let [alice] = stage.in_memory(["alice"]).await;
    let bob = stage.register(with("the first"), "bob").await;
    let group = found(&alice, &[&bob]).await;
    say(&bob, group, "the vault is behind the painting").await;
    bob.close().await.unwrap();

    assert!(!folder_holds(&home, b"behind the painting"));
    assert!(is_refused(Options::home(&home)).await);
    assert!(is_refused(with("the second")).await);
    let bob = online(with("the first")).await;
    let second = passphrase("the second");
    bob.set_passphrase(Some(second)).await.unwrap();
    bob.close().await.unwrap();

    assert!(is_refused(with("the first")).await);
    let bob = online(with("the second")).await;
    bob.set_passphrase(None).await.unwrap();
    bob.close().await.unwrap();

    let bob = online(&home).await;
    say(&bob, group, "open").await;
    let expected = ["the vault is behind the painting", "open"];
    all_read(&[&alice, &bob], group, &expected).await;
}

#[tokio::test]
async fn a_change_of_passphrase_reports_what_holds_whichever_write_fails() {
    let stage = Stage::start().await;
    let store = Failing::new(&disk(&stage));
    let plain = Options::in_database(store.clone());
    let alice = stage.register(plain.clone(), "alice").await;
    let passphrase = Passphrase::new("correct horse").unwrap();
    let mut outcomes = BTreeSet::new();
    for (writes, lands) in [(0, true), (1, false), (1, true), (2, false)] {
        alice.sync().await.unwrap();
        store.fail_after(writes, lands);
        let changed = alice.set_passphrase(Some(passphrase.clone())).await.is_ok();
        store.recover();
        alice.groups().await.unwrap();
        if changed {
            let refused = Client::open(plain.clone()).await;
            assert!(matches!(refused, Err(Error::Passphrase(_))));
            alice.set_passphrase(None).await.unwrap();
        }
        outcomes.insert(changed);
    }
    assert_eq!(outcomes.len(), 2);
    alice.close().await.unwrap();
    Client::open(plain).await.unwrap();
}
