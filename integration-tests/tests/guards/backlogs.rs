//! What is sent again after a rollback, to whom, and what a device reads before it moves on.

use std::time::Duration;

use sheaf_proto::wire::{entry, follow_response::Kind};
use sheaf_sdk::{Distrust, Error, EventKind, GapCause, Update};

use crate::support::{
    scene::{Report, Scene},
    tap::entry_in,
    world::{DAY, Member},
};

/// Keeps the scene's first group from a member, as if the relay had lost it, and nothing else.
pub(crate) fn lose_log(scene: &Scene, member: &Member) {
    let group = scene.group.to_vec();
    member
        .tap
        .rewrite(move |it| (it.group != group).then_some(it));
}

pub(crate) async fn gaps(scene: &Scene, member: &Member) -> Vec<(GapCause, u64)> {
    let gaps = scene
        .events(member)
        .await
        .into_iter()
        .filter_map(|it| match it {
            EventKind::Gap(gap) => Some((gap.cause, gap.messages)),
            _ => None,
        });
    gaps.collect()
}

#[tokio::test(start_paused = true)]
async fn a_backlog_is_for_those_who_were_members_then() {
    let scene = Scene::start().await;
    lose_log(&scene, &scene.carol);
    scene.say(&scene.bob, "before dave").await;
    let dave = scene.join("dave").await;
    lose_log(&scene, &dave);
    scene.say(&scene.bob, "with dave").await;
    scene.bob.unplug();
    scene.fake_rollback(&scene.alice).await;
    let erin = scene.join("erin").await;
    scene.bob.reconnect().await;

    assert_eq!(
        scene.texts(&scene.carol).await,
        ["before dave", "with dave"]
    );
    assert_eq!(scene.texts(&dave).await, ["with dave"]);
    let theirs = erin.groups().await.unwrap()[0].id;
    assert_eq!(erin.messages(theirs, None, 10).await.unwrap().messages, []);
    for (member, resent) in [(&scene.alice, false), (&scene.carol, true)] {
        let page = member.messages(scene.group, None, 10).await.unwrap();
        assert_eq!(
            Vec::from_iter(page.messages.iter().map(|it| it.resent)),
            [resent; 2]
        );
        assert_eq!(scene.reports(member).await, []);
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_again_from_before_a_devices_last_signature() {
    let scene = Scene::start().await;
    // Carol goes on without a message, as a thief who claimed a gap would seem to. The answer to her
    // own request is lost with the log.
    scene
        .provoke_repair(&scene.carol, async {
            scene.rotate(&scene.alice).await;
            scene.say(&scene.alice, "before her repair").await;
            scene.rotate(&scene.bob).await;
            scene.alice.unplug();
        })
        .await;
    lose_log(&scene, &scene.carol);
    scene.alice.reconnect().await;
    scene.say(&scene.alice, "after it").await;
    scene.fake_rollback(&scene.alice).await;
    assert_eq!(scene.texts(&scene.carol).await, ["after it"]);
}

#[tokio::test(start_paused = true)]
async fn a_commit_does_not_acknowledge_the_messages_that_it_has_overtaken() {
    let scene = Scene::start().await;
    scene.rotate(&scene.alice).await;
    lose_log(&scene, &scene.carol);
    scene.say(&scene.alice, "overtaken").await;
    let epoch = scene.head().state.epoch();
    let rotation = tokio::time::timeout(Duration::from_secs(1), scene.carol.rotate(scene.group));
    assert!(rotation.await.is_err(), "she never reads it back");
    assert_eq!(scene.head().state.epoch(), epoch + 1);
    scene.fake_rollback(&scene.alice).await;
    scene.carol.reconnect().await;
    assert_eq!(scene.texts(&scene.carol).await, ["overtaken"]);
}

#[tokio::test(start_paused = true)]
async fn what_is_old_is_a_gap_and_what_is_gone_stays_gone() {
    let scene = Scene::start().await;
    let (bob, group) = (&scene.bob, scene.group);
    let seen = bob.send(group, "seen, then deleted").await.unwrap().id;
    scene.settle().await;
    scene.carol.unplug();
    scene.say(bob, "over a week old").await;
    scene.world.skip(8 * DAY).await;
    let deleted = bob.send(group, "deleted").await.unwrap().id;
    let edited = bob.send(group, "first wording").await.unwrap().id;
    bob.edit(group, edited, "second wording").await.unwrap();
    for id in [seen, deleted] {
        bob.delete(group, id).await.unwrap();
    }
    let minute = Update::default().disappear_after(Duration::from_secs(60));
    scene.alice.update_group(group, minute).await.unwrap();
    bob.sync().await.unwrap();
    bob.send(group, "disappeared").await.unwrap();
    scene.world.skip(60).await;

    scene.fake_rollback(&scene.alice).await;
    lose_log(&scene, &scene.carol);
    scene.carol.reconnect().await;
    assert_eq!(scene.texts(&scene.carol).await, ["", "second wording"]);
    assert_eq!(
        gaps(&scene, &scene.carol).await,
        [(GapCause::RolledBack("bob".into()), 1)]
    );
    assert!(!scene.reports(&scene.alice).await.contains(&Report::Gap));
}

#[tokio::test(start_paused = true)]
async fn a_backlog_of_the_longest_messages_takes_several_entries() {
    let scene = Scene::start().await;
    lose_log(&scene, &scene.carol);
    let texts = ["a", "b", "c"].map(|it| it.repeat(256 << 10));
    for text in &texts {
        scene.say(&scene.bob, text).await;
    }
    scene.fake_rollback(&scene.alice).await;
    assert!(scene.texts(&scene.carol).await == texts);
}

/// Bob is an admin that is not shown what `change` does, and then founds a successor while Carol
/// is away. The relay gives her groups in the order of their ids, so this is tried with several.
async fn behind_bobs_back(change: impl AsyncFn(&Scene), check: impl AsyncFn(&Scene, &Member)) {
    for rotations in 0..6 {
        let scene = Scene::start().await;
        let dave = scene.join("dave").await;
        scene.promote("bob").await;
        for _ in 0..rotations {
            scene.rotate(&scene.bob).await;
        }
        scene.carol.unplug();
        scene.carol.send(scene.group, "queued").await.unwrap();
        scene.bob.tap.withhold();
        change(&scene).await;
        scene.bob.tap.behave();
        scene.fake_rollback(&scene.bob).await;
        scene.carol.reconnect().await;
        check(&scene, &dave).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_device_reads_a_removal_in_the_predecessor_before_it_moves_on() {
    behind_bobs_back(
        async |scene| scene.remove("dave").await,
        async |scene, dave| {
            let removal =
                |it: &EventKind| matches!(it, EventKind::Changed(it) if it.removed == ["dave"]);
            assert!(scene.events(&scene.carol).await.iter().any(removal));
            assert_eq!(scene.texts(dave).await, [""; 0]);
        },
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_device_judges_a_founder_by_the_predecessors_last_roles() {
    let demote = async |scene: &Scene| {
        let outcome = scene.alice.demote(scene.group, &["bob"]).await;
        outcome.unwrap().done().unwrap();
    };
    behind_bobs_back(demote, async |scene, _| {
        let by_bob = |it: &EventKind| matches!(it, EventKind::Continued { by, .. } if by == "bob");
        assert!(!scene.events(&scene.carol).await.iter().any(by_bob));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_removal_that_is_read_after_moving_on_still_blocks_sending() {
    let scene = Scene::start().await;
    let _dave = scene.join("dave").await;
    scene.promote("bob").await;
    scene.bob.tap.withhold();
    lose_log(&scene, &scene.carol);
    scene.remove("dave").await;
    scene.bob.tap.behave();
    scene.fake_rollback(&scene.bob).await;
    scene.carol.tap.behave();
    scene.carol.reconnect().await;
    let refused = scene.carol.send(scene.group, "not for dave").await;
    assert!(
        matches!(
            refused,
            Err(Error::Untrusted {
                reason: Distrust::WasRemoved,
                ..
            })
        ),
        "{refused:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_removed_member_cannot_shed_its_block_by_going_without_a_device() {
    let scene = Scene::start().await;
    let dave = scene.join("dave").await;
    scene.promote("bob").await;
    scene.bob.tap.withhold();
    scene.remove("dave").await;
    scene.bob.tap.behave();
    scene.fake_rollback(&scene.bob).await;
    dave.revoke_device(dave.profile().device, None)
        .await
        .unwrap();
    scene.settle().await;
    let _next = scene.world.link(&dave).await;
    scene.world.skip(0).await;
    let members = scene.info(&scene.carol).await.members;
    let dave = members.iter().find(|it| it.name == "dave").unwrap();
    assert_eq!(
        (dave.devices.len(), dave.distrust),
        (1, Some(Distrust::WasRemoved))
    );
}

#[tokio::test(start_paused = true)]
async fn a_late_sender_serves_the_others_when_one_has_gone_and_honours_its_queued_deletion() {
    let scene = Scene::start().await;
    let (dave, bob, group) = (scene.join("dave").await, &scene.bob, scene.group);
    for member in [&scene.carol, &dave] {
        lose_log(&scene, member);
    }
    scene.say(bob, "kept").await;
    let regretted = bob.send(group, "regretted").await.unwrap().id;
    bob.unplug();
    bob.delete(group, regretted).await.unwrap();
    scene.fake_rollback(&scene.alice).await;
    scene.remove("dave").await;
    bob.reconnect().await;
    assert_eq!(scene.texts(&scene.carol).await, ["kept"]);
    assert_eq!(gaps(&scene, &scene.carol).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_reaction_waits_for_its_post_and_an_admins_deletion_keeps_one_from_coming() {
    let scene = Scene::start().await;
    let (alice, bob, group) = (&scene.alice, &scene.bob, scene.group);
    lose_log(&scene, &scene.carol);
    let liked = bob.send(group, "liked").await.unwrap().id;
    let rude = bob.send(group, "rude").await.unwrap().id;
    scene.settle().await;
    lose_log(&scene, bob);
    bob.unplug();
    alice.react(group, liked, "👍").await.unwrap();
    alice.delete(group, rude).await.unwrap();
    scene.fake_rollback(alice).await;
    bob.reconnect().await;
    assert_eq!(scene.texts(&scene.carol).await, ["liked"]);
    let liked = scene.carol.message(group, liked).await.unwrap();
    assert_eq!(liked.reactions[0].by, ["alice"]);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_that_was_acknowledged_is_not_sent_after_a_further_rollback() {
    let scene = Scene::start().await;
    scene.say(&scene.alice, "once").await;
    let rollback = async || {
        let state = scene.alice.machine(scene.group).await.unwrap();
        let mut delivery = scene.delivery(Kind::RolledBack(Default::default()));
        delivery.group = state.public().group().to_vec();
        scene.carol.tap.rewrite(Some);
        scene.alice.tap.inject([delivery]);
        scene.settle().await;
        let mut deliveries = scene.carol.tap.behave();
        let entries = deliveries.iter_mut().filter_map(entry_in);
        entries
            .filter(|it| matches!(it.kind, Some(entry::Kind::Message(_))))
            .count()
    };
    assert!(rollback().await > 0);
    // Alice's commit ends the backlog's epoch, so the others sign in a later one.
    for member in [&scene.alice, &scene.bob, &scene.carol] {
        scene.rotate(member).await;
    }
    assert_eq!(rollback().await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_member_without_a_leaf_is_in_the_successor_and_comes_back_there() {
    let scene = Scene::start().await;
    let dave = scene.join("dave").await;
    scene.promote("dave").await;
    dave.revoke_device(dave.profile().device, None)
        .await
        .unwrap();
    scene.settle().await;
    scene.fake_rollback(&scene.alice).await;
    let seen = async || {
        scene
            .info(&scene.carol)
            .await
            .members
            .pop()
            .map(|it| (it.name, it.admin, it.devices.len()))
    };
    assert_eq!(seen().await, Some(("dave".into(), true, 0)));
    let _next = scene.world.link(&dave).await;
    scene.world.skip(300).await;
    let continued = scene.events(&scene.carol).await.into_iter();
    assert_eq!(
        continued
            .filter(|it| matches!(it, EventKind::Continued { .. }))
            .count(),
        1
    );
    assert_eq!(seen().await, Some(("dave".into(), true, 1)));
}

#[tokio::test(start_paused = true)]
async fn a_post_that_comes_late_in_the_old_group_undoes_no_edit_and_no_deletion() {
    let scene = Scene::start().await;
    let (bob, group) = (&scene.bob, scene.group);
    lose_log(&scene, &scene.carol);
    let edited = bob.send(group, "first wording").await.unwrap().id;
    let deleted = bob.send(group, "spam").await.unwrap().id;
    bob.edit(group, edited, "second wording").await.unwrap();
    scene.settle().await;
    scene.alice.delete(group, deleted).await.unwrap();
    scene.fake_rollback(&scene.alice).await;
    let mut late = scene.carol.tap.behave();
    late.retain(|it| it.group == group.as_bytes());
    scene.carol.tap.inject(late);
    scene.settle().await;
    assert_eq!(scene.texts(&scene.carol).await, scene.texts(bob).await);
    assert_eq!(scene.texts(bob).await[0], "second wording");
}
