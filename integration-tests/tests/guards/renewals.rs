//! Renewals through real clients and a real relay: when they heal, and what a hostile member or relay
//! can do with them. In these narrow trees, a member's first message comes with a renewal.

use std::time::Duration;

use prost::Message;
use sheaf_load::raw::reason;
use sheaf_proto::{
    Reason, Refusal,
    wire::{self, entry},
};
use sheaf_sdk::{Client, EventKind};
use tokio::time::sleep;

use crate::support::{
    hostile::Hostile,
    scene::{Report, Scene},
    tap::{commit_in, entry_in},
    thief::{eavesdrop, steal},
    world::{DAY, Member, quiet},
};

/// Bob is Alice's neighbour in the tree, and Dave is Carol's.
async fn four() -> (Scene, Member) {
    let scene = Scene::start().await;
    let dave = scene.join("dave").await;
    (scene, dave)
}

fn renewals(scene: &Scene) -> u32 {
    scene.head().state.renewals()
}

async fn has_updated(scene: &Scene, viewer: &Client, name: &str) -> bool {
    let members = scene.info(viewer).await.members;
    let member = members.iter().find(|it| it.name == name).unwrap();
    member.devices[0].updated.is_some()
}

#[tokio::test(start_paused = true)]
async fn a_theft_heals_with_the_commit_that_covers_the_victims_renewal() {
    let (scene, dave) = four().await;
    // Carol's node, which Dave's renewal replaces, is encrypted to his stolen key.
    scene.say(&scene.carol, "before the theft").await;
    let stolen = steal(&dave).await;
    scene.say(&dave, "renewed").await;
    assert_eq!(renewals(&scene), 2);
    assert!(!has_updated(&scene, &dave, "dave").await);
    scene.rotate(&scene.alice).await;
    assert!(has_updated(&scene, &scene.alice, "dave").await);
    scene
        .assert_all_talk(&[&scene.bob, &scene.carol, &dave])
        .await;
    assert_eq!(eavesdrop(&scene.world, &stolen).texts, ["renewed"]);
}

#[tokio::test(start_paused = true)]
async fn a_neighbours_renewal_heals_nothing() {
    let (scene, dave) = four().await;
    let stolen = steal(&dave).await;
    scene.say(&scene.carol, "renewed").await;
    scene.rotate(&scene.alice).await;
    scene.say(&scene.alice, "covered").await;
    assert_eq!(
        eavesdrop(&scene.world, &stolen).texts,
        ["renewed", "covered"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_silent_group_covers_a_renewal_after_twelve_hours() {
    let (scene, dave) = four().await;
    let stolen = steal(&dave).await;
    scene.say(&dave, "renewed").await;
    dave.unplug();
    let epoch = scene.head().state.epoch();
    scene.world.skip(DAY / 2 - 200).await;
    assert_eq!((scene.head().state.epoch(), renewals(&scene)), (epoch, 1));
    scene.world.skip(200).await;
    assert_eq!(
        (scene.head().state.epoch(), renewals(&scene)),
        (epoch + 1, 0)
    );
    scene.say(&scene.alice, "covered").await;
    assert_eq!(eavesdrop(&scene.world, &stolen).texts, ["renewed"]);
}

#[tokio::test(start_paused = true)]
async fn a_sender_covers_an_overdue_renewal_first_however_late_it_hears_of_it() {
    let (scene, dave) = four().await;
    let stolen = steal(&dave).await;
    scene.alice.unplug();
    scene.say(&dave, "renewed").await;
    for member in [&scene.bob, &scene.carol, &dave] {
        member.unplug();
    }
    scene.world.skip(DAY / 2).await;
    // Her own leaf is not a day old, so that asks for no update.
    let queued = scene.alice.send(scene.group, "covered");
    let (sent, ()) = tokio::join!(queued, scene.alice.reconnect());
    sent.unwrap();
    assert_eq!(scene.texts(&scene.alice).await, ["renewed", "covered"]);
    assert_eq!(eavesdrop(&scene.world, &stolen).texts, ["renewed"]);
}

#[tokio::test(start_paused = true)]
async fn a_relay_can_neither_reorder_nor_replay_nor_leave_out_renewals() {
    type Change = fn(&mut Vec<wire::Renewal>);
    let changes: [(Change, _); 3] = [
        (|run| run.reverse(), "rule R3"),
        (|run| run[1] = run[0].clone(), "rule R2"),
        (|run| drop(run.remove(0)), "rule W3"),
    ];
    for (change, rule) in changes {
        let (scene, dave) = four().await;
        scene.bob.unplug();
        for member in [&scene.carol, &dave] {
            member.sync().await.unwrap();
            let mut member = Hostile::take_over(&scene, member).await;
            let renewal = member.renewal().await;
            member.submit_renewal(renewal).await.unwrap();
        }
        scene.bob.tap.rewrite(move |mut delivery| {
            if let Some(entry::Kind::Renewals(run)) =
                entry_in(&mut delivery).and_then(|it| it.kind.as_mut())
            {
                change(&mut run.renewals);
            }
            Some(delivery)
        });
        scene.bob.tap.hang_up(false);
        sleep(Duration::from_secs(30)).await;
        scene.assert_fault(&scene.bob, rule).await;
        let machine = scene.bob.machine(scene.group).await.unwrap();
        assert_eq!(machine.public().renewals(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_renewal_is_blamed_on_its_sender_and_repaired() {
    let (scene, dave) = four().await;
    let mut dave = Hostile::take_over(&scene, &dave).await;
    let mut renewal = dave.renewal().await;
    let ciphertext = &mut renewal.body.as_mut().unwrap().ciphertext;
    *ciphertext = dave.random(ciphertext.len());
    dave.submit_renewal(renewal).await.unwrap();
    scene.say(&scene.alice, "the epoch goes on").await;
    scene.rotate(&scene.alice).await;

    let blames_dave =
        |it: &EventKind| matches!(it, EventKind::CannotOpen { by, .. } if by == "dave");
    assert!(scene.events(&scene.carol).await.iter().any(blames_dave));
    assert_eq!(scene.head().repairs, [true]);
    assert_eq!(scene.reports(&scene.bob).await, []);
    scene.assert_all_talk(&[&scene.bob, &scene.carol]).await;
}

#[tokio::test(start_paused = true)]
async fn a_member_whose_share_of_a_renewal_is_withheld_repairs() {
    let (scene, dave) = four().await;
    scene.say(&scene.carol, "renewed").await;
    dave.tap.rewrite(|mut delivery| {
        if let Some(commit) = commit_in(&mut delivery) {
            commit.renewal_shares.clear();
        }
        Some(delivery)
    });
    scene.rotate(&scene.alice).await;
    let blames_alice =
        |it: &EventKind| matches!(it, EventKind::CannotOpen { by, .. } if by == "alice");
    assert!(scene.events(&dave).await.iter().any(blames_alice));
    scene.assert_recovers(&dave).await;
}

#[tokio::test(start_paused = true)]
async fn a_device_learns_at_once_that_a_copy_of_it_has_renewed() {
    let (scene, dave) = four().await;
    // The relay does not pass the second renewal of an epoch on to everybody.
    scene.say(&scene.bob, "renewed").await;
    let mut copy = Hostile::beside(&scene, &dave).await;
    let renewal = copy.renewal().await;
    copy.submit_renewal(renewal).await.unwrap();
    scene.settle().await;
    assert_eq!(scene.reports(&dave).await, [Report::Restored]);
    assert_eq!(scene.head().repairs, [false]);
    scene.assert_all_talk(&[&scene.carol, &dave]).await;
}

#[tokio::test(start_paused = true)]
async fn later_renewals_wake_nobody_else_and_make_only_commits_stale() {
    let (scene, dave) = four().await;
    scene.say(&scene.bob, "renewed").await;
    let mut dave = Hostile::take_over(&scene, &dave).await;
    let renewal = dave.renewal().await;
    dave.submit_renewal(renewal).await.unwrap();
    quiet().await;
    let read = async |member: &Client| {
        member
            .machine(scene.group)
            .await
            .unwrap()
            .public()
            .renewals()
    };
    assert_eq!((read(&scene.alice).await, renewals(&scene)), (1, 2));

    let before = scene.world.wiretap.submitted().len();
    scene.say(&scene.alice, "on the first attempt").await;
    assert_eq!(scene.world.wiretap.submitted().len(), before + 1);
    assert_eq!(read(&scene.carol).await, 2);
}

#[tokio::test(start_paused = true)]
async fn renewals_give_way_to_a_commit_that_has_lost_to_one() {
    let (scene, dave) = four().await;
    let mut slow = Hostile::take_over(&scene, &scene.alice).await;
    let commit = slow.commit(&Default::default()).await;
    scene.say(&scene.bob, "renewed").await;
    assert_eq!(
        reason(&slow.submit(commit).await.unwrap_err()),
        Reason::Stale
    );

    // Dave's message does not wait for the renewal that the relay turns away.
    scene.say(&dave, "put off").await;
    assert_eq!(scene.texts(&scene.carol).await, ["renewed", "put off"]);
    assert_eq!(renewals(&scene), 1);
    sleep(Duration::from_secs(10)).await;
    assert_eq!(renewals(&scene), 2);
}

#[tokio::test(start_paused = true)]
async fn a_device_whose_renewals_are_refused_commits_after_two_hours() {
    let (scene, mut dave) = four().await;
    let stolen = steal(&dave).await;
    dave.tap.intercept(
        "SubmitCommit",
        async |call| match wire::CommitSubmission::decode(call.request())
            .unwrap()
            .renewal
        {
            Some(_) => Err(Refusal {
                retry_after: Duration::from_secs(600),
                ..Refusal::new(Reason::Contested, "no")
            }
            .into()),
            None => call.forward().await,
        },
    );
    scene.say(&dave, "put off").await;
    // Neither the others' commits nor a restart begin those hours again.
    scene.world.skip(3_600).await;
    scene.rotate(&scene.alice).await;
    dave.restart().await;
    assert!(!has_updated(&scene, &scene.alice, "dave").await);
    scene.world.skip(3_600).await;
    scene.say(&dave, "after a commit").await;
    assert_eq!(eavesdrop(&scene.world, &stolen).texts, ["put off"]);
}

#[tokio::test(start_paused = true)]
async fn renewals_give_way_for_as_long_as_a_large_commit_may_take() {
    let (scene, dave) = four().await;
    let mut slow = Hostile::take_over(&scene, &scene.alice).await;
    let mut commit = slow.commit(&Default::default()).await;
    commit.body.as_mut().unwrap().ciphertext.resize(2 << 20, 0);
    scene.say(&scene.bob, "renewed").await;
    assert_eq!(
        reason(&slow.submit(commit).await.unwrap_err()),
        Reason::Stale
    );
    sleep(Duration::from_secs(60)).await;
    scene.say(&dave, "put off").await;
    assert_eq!(renewals(&scene), 1);
    sleep(Duration::from_secs(15)).await;
    assert_eq!(renewals(&scene), 2);
}
