//! A relay that skips, swaps, withholds and replays the entries of one group.

use sheaf_proto::wire::{self, FollowResponse, entry};
use sheaf_sdk::{EventKind, GapCause, Status};

use crate::support::{
    scene::{Report::*, Scene},
    tap::{commit_in, entry_in},
};

/// The entries of [`story`], by their places in it.
const ONE: usize = 0;
const TWO: usize = 1;
const ALICES: usize = 2;
const COMMIT: usize = 3;
const THREE: usize = 4;
const NEXT_COMMIT: usize = 5;

/// Keeps six entries from Bob, and returns them.
async fn story() -> (Scene, Vec<FollowResponse>) {
    let scene = Scene::start().await;
    scene.rotate(&scene.carol).await;
    scene.bob.tap.withhold();
    scene.say(&scene.carol, "one").await;
    scene.say(&scene.carol, "two").await;
    scene.say(&scene.alice, "alice's").await;
    scene.rotate(&scene.alice).await;
    scene.say(&scene.carol, "three").await;
    scene.rotate(&scene.carol).await;
    let entries = scene.bob.tap.behave();
    assert_eq!(entries.len(), 6);
    (scene, entries)
}

/// Gives Bob these entries of the story under their true numbers.
async fn deliver(order: &[usize]) -> Scene {
    let (scene, entries) = story().await;
    scene
        .bob
        .tap
        .inject(order.iter().map(|&index| entries[index].clone()));
    scene.settle().await;
    scene
}

/// Gives Bob these entries of the story, numbered as if they were the log.
async fn deliver_renumbered(order: &[usize]) -> Scene {
    let (scene, mut entries) = story().await;
    let first = entry_in(&mut entries[0]).unwrap().seq;
    scene
        .bob
        .tap
        .inject(order.iter().zip(first..).map(|(&index, seq)| {
            let mut delivery = entries[index].clone();
            entry_in(&mut delivery).unwrap().seq = seq;
            delivery
        }));
    scene.settle().await;
    scene
}

#[tokio::test(start_paused = true)]
async fn a_skipped_or_early_entry_is_a_fault_and_nothing_is_lost() {
    for order in [
        &[ONE, ALICES, COMMIT][..],
        &[ONE, ALICES, TWO],
        &[ONE, COMMIT, THREE],
    ] {
        let scene = deliver(order).await;
        scene.assert_fault(&scene.bob, "W3").await;
        assert_eq!(scene.texts(&scene.bob).await, ["one"]);
        // The client asks again by itself.
        scene.world.skip(0).await;
        assert_eq!(
            scene.texts(&scene.bob).await,
            ["one", "two", "alice's", "three"]
        );
        assert_eq!(scene.reports(&scene.bob).await, [RelayFault]);
        scene.assert_recovers(&scene.bob).await;
    }
}

#[tokio::test(start_paused = true)]
async fn entries_that_come_twice_count_once() {
    let order = [
        ONE,
        ONE,
        TWO,
        ALICES,
        COMMIT,
        COMMIT,
        ONE,
        THREE,
        NEXT_COMMIT,
        COMMIT,
    ];
    let scene = deliver(&order).await;
    assert_eq!(
        scene.texts(&scene.bob).await,
        ["one", "two", "alice's", "three"]
    );
    assert_eq!(scene.reports(&scene.bob).await, []);
    scene.assert_recovers(&scene.bob).await;
}

#[tokio::test(start_paused = true)]
async fn a_message_replayed_as_a_new_entry_counts_once_in_any_epoch() {
    let scene = deliver_renumbered(&[ONE, ONE, TWO, ONE, ALICES, COMMIT, TWO, THREE]).await;
    assert_eq!(
        scene.texts(&scene.bob).await,
        ["one", "two", "alice's", "three"]
    );
    scene.assert_recovers(&scene.bob).await;
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_is_replayed_or_early_is_a_fault() {
    for order in [[COMMIT, COMMIT], [NEXT_COMMIT, COMMIT]] {
        let scene = deliver_renumbered(&order).await;
        scene.assert_fault(&scene.bob, "C2").await;
        scene.assert_recovers(&scene.bob).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_senders_messages_are_never_shown_out_of_order() {
    let scene = deliver_renumbered(&[TWO, ONE]).await;
    assert_eq!(scene.texts(&scene.bob).await, ["two"]);
    assert_eq!(scene.reports(&scene.bob).await, [Gap, Unreadable]);
    scene.assert_recovers(&scene.bob).await;
}

/// The protocol allows this much to a relay.
#[tokio::test(start_paused = true)]
async fn messages_of_different_senders_stay_true_when_swapped() {
    let scene = deliver_renumbered(&[ALICES, ONE, TWO]).await;
    assert_eq!(scene.texts(&scene.bob).await, ["alice's", "one", "two"]);
    scene.assert_recovers(&scene.bob).await;
}

/// Carol joined with Bob. Of a member that was there before him, he knows the count only once he has
/// read a message.
#[tokio::test(start_paused = true)]
async fn withheld_messages_are_counted_in_a_gap_also_across_epochs() {
    for (order, missing) in [
        (&[TWO][..], 1),
        (&[ONE, COMMIT, THREE], 1),
        (&[COMMIT, THREE], 2),
    ] {
        let scene = deliver_renumbered(order).await;
        let gaps = scene
            .events(&scene.bob)
            .await
            .into_iter()
            .filter_map(|kind| match kind {
                EventKind::Gap(gap) => Some((gap.messages, gap.cause)),
                _ => None,
            });
        assert_eq!(
            Vec::from_iter(gaps),
            [(missing, GapCause::Skipped("carol".into()))]
        );
        scene.assert_recovers(&scene.bob).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_outside_its_epoch_is_unreadable() {
    for order in [&[THREE][..], &[COMMIT, ONE]] {
        let scene = deliver_renumbered(order).await;
        assert_eq!(scene.texts(&scene.bob).await, [""; 0]);
        assert_eq!(scene.reports(&scene.bob).await, [Unreadable]);
        scene.assert_recovers(&scene.bob).await;
    }
}

fn expired(scene: &Scene, seq: u64) -> FollowResponse {
    scene.entry(
        seq,
        entry::Kind::Expired(wire::Expired { chain: vec![0; 32] }),
    )
}

#[tokio::test(start_paused = true)]
async fn a_commit_cannot_be_passed_off_as_expired() {
    let (scene, mut entries) = story().await;
    let seq = entry_in(&mut entries[COMMIT]).unwrap().seq;
    scene.bob.tap.inject([expired(&scene, seq)]);
    scene.bob.tap.inject(entries.split_off(THREE));
    scene.settle().await;
    assert_eq!(
        scene.reports(&scene.bob).await,
        [Gap, Unreadable, RelayFault]
    );
    scene.assert_recovers(&scene.bob).await;
}

#[tokio::test(start_paused = true)]
async fn the_highest_place_in_a_log_causes_no_panic() {
    let (scene, mut entries) = story().await;
    let mut commit = entries.swap_remove(COMMIT);
    entry_in(&mut commit).unwrap().seq = u64::MAX;
    commit_in(&mut commit).unwrap().share.clear();
    scene
        .bob
        .tap
        .inject([expired(&scene, u64::MAX - 1), commit]);
    scene.assert_recovers(&scene.bob).await;
}

#[tokio::test(start_paused = true)]
async fn a_leave_request_cannot_be_replayed_after_a_return() {
    let scene = Scene::start().await;
    let dave = scene.join("dave").await;
    scene.bob.tap.rewrite(Some);
    dave.leave(scene.group).await.unwrap().done().unwrap();
    scene.settle().await;
    let mut request = scene.bob.tap.behave().swap_remove(0);
    scene.add(&dave).await;

    for member in [&scene.alice, &dave] {
        entry_in(&mut request).unwrap().seq = scene.head().cursor.seq + 1;
        member.tap.inject([request.clone()]);
        scene.settle().await;
        scene.assert_fault(member, "I4").await;
        scene.assert_recovers(member).await;
    }
    assert_eq!(scene.info(&dave).await.status, Status::Active);
}
