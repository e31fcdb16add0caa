//! Members race for a group's next epoch. The clock is paused, so only the network and the relay's
//! own waits take time.

use std::time::Duration;

use futures_util::future::join_all;
use sheaf_load::{
    raw::{Raw, reason},
    stage::{agree, found, say, sync},
    steps::{add, epoch, promote, remove, rotate},
};
use sheaf_proto::{Reason, wire};
use sheaf_sdk::{Client, GroupId};
use tokio::time::{Instant, sleep, timeout};

use crate::support::distance::{DistantStage, Link};

/// Round trips to the relay.
const NEAR: Duration = Duration::from_millis(20);
const FAR: Duration = Duration::from_millis(400);

/// Far founds a group with Near and Carol, and each has sent in it.
async fn club(far: Duration, near: Duration) -> ([Client; 3], GroupId) {
    let stage = DistantStage::start().await;
    let (far, _) = stage.register("far", far).await;
    let (near, _) = stage.register("near", near).await;
    let (carol, _) = stage.register("carol", NEAR).await;
    let group = found(&far, &[&near, &carol]).await;
    for client in [&near, &carol, &far] {
        say(client, group, "hello").await;
    }
    sync(&[&far, &near, &carol]).await;
    ([far, near, carol], group)
}

/// Runs `act` once `nuisance` is under way. It must end within `limit`.
async fn despite(nuisance: impl Future<Output = ()>, limit: Duration, act: impl Future) {
    let act = async {
        sleep(Duration::from_secs(1)).await;
        assert!(timeout(limit, act).await.is_ok(), "not within {limit:?}");
    };
    tokio::select! {
        biased;
        () = act => {}
        () = nuisance => unreachable!("it goes on for ever"),
    }
}

async fn keep_rotating(client: &Client, group: GroupId) {
    loop {
        // It fails once the client has been removed.
        let _ = client.rotate(group).await;
        sleep(NEAR).await;
    }
}

/// Is refused as stale over and over, and never catches up.
async fn keep_losing(raw: &Raw, group: GroupId) {
    loop {
        let request = raw.request(wire::FetchKeysRequest {
            group: group.to_vec(),
            ..Default::default()
        });
        let refusal = raw.relay().fetch_keys(request).await.unwrap_err();
        assert!(matches!(
            reason(&refusal),
            Reason::Stale | Reason::NotMember
        ));
    }
}

#[tokio::test(start_paused = true)]
async fn a_member_that_keeps_rotating_cannot_put_off_its_removal() {
    let ([far, near, carol], group) = club(FAR, NEAR).await;
    let removal = remove(&far, group, "near");
    despite(keep_rotating(&near, group), 8 * FAR, removal).await;
    assert_eq!(agree(&[&far, &carol], group).await, ["carol", "far"]);
}

#[tokio::test(start_paused = true)]
async fn members_that_keep_rotating_cannot_keep_a_message_out() {
    let ([far, near, carol], group) = club(FAR, NEAR).await;
    let both = async {
        tokio::join!(keep_rotating(&near, group), keep_rotating(&carol, group));
    };
    despite(both, 8 * FAR, say(&far, group, "let me speak")).await;
}

/// One attempt takes longer than the relay waits at first.
#[tokio::test(start_paused = true)]
async fn a_member_on_a_very_slow_link_gets_through_too() {
    let slow = Duration::from_secs(2);
    let ([far, near, _], group) = club(slow, FAR).await;
    let removal = remove(&far, group, "near");
    despite(keep_rotating(&near, group), 12 * slow, removal).await;
}

#[tokio::test(start_paused = true)]
async fn a_member_that_only_waits_delays_neither_messages_nor_its_removal() {
    let ([admin, near, carol], group) = club(NEAR, NEAR).await;
    promote(&admin, group, &["near"]).await;
    let raw = Raw::of(&near).await;
    let act = async {
        rotate(&admin, group).await;
        say(&admin, group, "not held").await;
        say(&carol, group, "nor this").await;
        remove(&admin, group, "near").await;
        rotate(&admin, group).await;
    };
    despite(keep_losing(&raw, group), 16 * NEAR, act).await;
}

#[tokio::test(start_paused = true)]
async fn a_member_that_only_waits_holds_a_commit_for_a_bounded_time() {
    let stage = DistantStage::start().await;
    let (alice, link) = stage.register("alice", NEAR).await;
    let (bob, _) = stage.register("bob", NEAR).await;
    let (group, raw) = (found(&alice, &[&bob]).await, Raw::of(&bob).await);
    link.take_commits();
    let mut longest = Duration::ZERO;
    let act = async {
        for _ in 0..12 {
            let start = Instant::now();
            rotate(&alice, group).await;
            longest = longest.max(start.elapsed());
        }
    };
    despite(keep_losing(&raw, group), Duration::from_secs(200), act).await;
    assert!((2..=16).contains(&longest.as_secs()), "{longest:?}");
    assert_eq!(link.take_commits().len(), 12, "a held commit is sent once");
}

/// Twelve members at different distances each make one commit at the same moment. Each may lose
/// once, since none can know of the others beforehand.
async fn race(stage: &DistantStage, act: impl AsyncFn(&Client, GroupId)) {
    let mut members: Vec<(Client, Link)> = Vec::new();
    for number in 0..12 {
        let (name, round_trip) = (format!("member{number}"), 2 * NEAR + NEAR * number / 5);
        members.push(stage.register(&name, round_trip).await);
    }
    let clients = Vec::from_iter(members.iter().map(|(client, _)| client));
    let group = found(clients[0], &clients[1..]).await;
    let names = Vec::from_iter(clients.iter().map(|it| it.profile().name.as_str()));
    promote(clients[0], group, &names[1..]).await;
    sync(&clients).await;
    members.iter().for_each(|it| drop(it.1.take_commits()));

    let (before, start) = (epoch(clients[0], group).await, Instant::now());
    join_all(clients.iter().map(|client| act(client, group))).await;
    let time = start.elapsed();
    agree(&clients, group).await;
    assert_eq!(epoch(clients[0], group).await, before + 12);
    let commits = Vec::from_iter(members.iter().map(|(_, link)| link.take_commits()));
    let uploaded: usize = commits.iter().flatten().sum();
    let needed: usize = commits.iter().filter_map(|it| it.last()).sum();
    println!("{uploaded} bytes uploaded for {needed} needed, in {time:?}");
    assert!(commits.iter().all(|it| it.len() <= 2), "{commits:?}");
    assert!(time < 12 * 4 * (4 * NEAR), "{time:?}");
}

#[tokio::test(start_paused = true)]
async fn twelve_updates_at_once_are_each_uploaded_at_most_twice() {
    race(&DistantStage::start().await, rotate).await;
}

/// An add needs no keys from the relay.
#[tokio::test(start_paused = true)]
async fn twelve_adds_at_once_are_each_uploaded_at_most_twice() {
    let stage = DistantStage::start().await;
    for number in 0..12 {
        let name = format!("guest-of-member{number}");
        let (guest, _) = stage.register(&name, NEAR).await;
        guest.close().await.unwrap();
    }
    let invite = async |client: &Client, group| {
        let name = format!("guest-of-{}", client.profile().name);
        add(client, group, &[name]).await;
    };
    race(&stage, invite).await;
}
