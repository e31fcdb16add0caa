//! An erasure takes what it names and no more, and nothing brings that back.

use std::time::Duration;

use futures_util::future::join_all;
use sheaf_proto::{
    Lineage,
    wire::{self, content::Kind},
};
use sheaf_sdk::{EventKind, GapCause, GroupId, Preference, testing::text};

use crate::{
    archives::{back_up, restore},
    backlogs::{gaps, lose_log},
    own_data::listed,
    private_state::with_tablet,
    support::{
        hostile::Hostile,
        scene::Scene,
        world::{DAY, quiet},
    },
};

/// Moves Mallory to a group with Bob that claims to continue the scene's.
async fn lookalike(scene: &Scene, mallory: &mut Hostile) -> GroupId {
    let lineage = Lineage {
        origin: scene.group,
        generation: 1,
        predecessor: scene.group,
        epoch: 1,
    };
    let founding = wire::Founding {
        lineage: Some(lineage.to_wire()),
        policy: Some(mallory.machine.public().policy()),
        ..Default::default()
    };
    mallory.found(founding).await;
    let proposal = mallory.adding(&["bob"]).await;
    let commit = mallory.commit(&proposal).await;
    mallory.submit(commit).await.unwrap();
    mallory.follow_pathless();
    quiet().await;
    mallory.machine.public().group()
}

#[tokio::test(start_paused = true)]
async fn clearing_or_muting_a_group_that_claims_anothers_origin_spares_the_other() {
    let scene = Scene::start().await;
    let (bob, id) = (&scene.bob, [7; 16].into());
    scene.say(&scene.alice, "precious").await;
    let mut mallory = Hostile::take_over(&scene, &scene.carol).await;
    mallory.say(id, text(0, "bait")).await;
    let tablet = scene.world.link(bob).await;
    quiet().await;
    let fake = lookalike(&scene, &mut mallory).await;
    bob.tap
        .rewrite(move |it| (it.group != fake.to_vec()).then_some(it));
    mallory.say(id, text(0, "bait")).await;
    assert_eq!(listed(&tablet, fake).await, ["bait"]);

    tablet.clear_history(fake).await.unwrap();
    let mute = [Preference::MutedUntil(u64::MAX)];
    tablet.set_preferences(fake, &mute).await.unwrap();
    quiet().await;
    assert_eq!(listed(bob, scene.group).await, ["precious", "bait"]);
    for device in [bob, &tablet] {
        assert_eq!(scene.info(device).await.preferences.muted_until, 0);
        assert_ne!(device.group(fake).await.unwrap().preferences.muted_until, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_clearing_that_names_a_resent_post_spares_what_came_before_the_backlog() {
    let (scene, tablet) = with_tablet().await;
    let (alice, bob, group) = (&scene.alice, &scene.bob, scene.group);
    lose_log(&scene, &tablet);
    scene.say(&scene.carol, "cleared").await;
    for offline in [bob, &scene.carol] {
        offline.unplug();
    }
    bob.clear_history(group).await.unwrap();
    scene.fake_rollback(alice).await;
    alice.send(group, "later").await.unwrap();
    quiet().await;
    scene.carol.reconnect().await;
    assert_eq!(listed(&tablet, group).await, ["later", "cleared"]);
    bob.reconnect().await;
    assert_eq!(listed(&tablet, group).await, ["later"]);
}

#[tokio::test(start_paused = true)]
async fn a_clearing_holds_against_archives_and_backlogs_beyond_the_posts_that_it_names() {
    let (scene, tablet) = with_tablet().await;
    let (alice, bob, group) = (&scene.alice, &scene.bob, scene.group);
    lose_log(&scene, &tablet);
    scene.say(alice, "unnamed").await;
    scene.world.skip(5).await;
    join_all((0..64).map(|_| alice.send(group, "named"))).await;
    quiet().await;
    let archive = back_up(bob).await;
    bob.clear_history(group).await.unwrap();
    scene.say(alice, "kept").await;
    assert_eq!(restore(&tablet, &archive).await.unwrap().messages, 0);
    scene.fake_rollback(alice).await;
    assert_eq!(listed(&tablet, group).await, ["kept"]);
}

#[tokio::test(start_paused = true)]
async fn an_archive_brings_back_no_post_whose_deletion_the_device_has_read() {
    let scene = Scene::start().await;
    let (alice, carol, group) = (&scene.alice, &scene.carol, scene.group);
    let regretted = carol.send(group, "regretted").await.unwrap().id;
    let moderated = carol.send(group, "moderated").await.unwrap().id;
    alice.send(group, "stays").await.unwrap();
    quiet().await;
    let archive = back_up(&scene.bob).await;
    let phone = scene.world.link(&scene.bob).await;
    quiet().await;
    carol.delete(group, regretted).await.unwrap();
    alice.delete(group, moderated).await.unwrap();
    quiet().await;
    restore(&phone, &archive).await.unwrap();
    assert_eq!(listed(&phone, group).await, ["stays"]);
}

#[tokio::test(start_paused = true)]
async fn what_the_retention_took_comes_back_unless_it_was_rightly_deleted_since() {
    let scene = Scene::start().await;
    let (alice, bob, group) = (&scene.alice, &scene.bob, scene.group);
    let regretted = alice.send(group, "regretted").await.unwrap().id;
    let stays = alice.send(group, "stays").await.unwrap().id;
    quiet().await;
    let archive = back_up(bob).await;
    bob.set_retention(Some(Duration::from_secs(60)))
        .await
        .unwrap();
    scene.world.skip(120).await;
    assert!(listed(bob, group).await.is_empty());
    bob.set_retention(None).await.unwrap();
    alice.delete(group, regretted).await.unwrap();
    quiet().await;
    let mut mallory = Hostile::take_over(&scene, &scene.carol).await;
    let unjust = wire::Content::new(0, Kind::Deletion(stays.to_vec()));
    mallory.say([1; 16].into(), unjust).await;
    restore(bob, &archive).await.unwrap();
    assert_eq!(listed(bob, group).await, ["stays"]);
}

#[tokio::test(start_paused = true)]
async fn a_post_that_its_sender_has_erased_is_a_gap_for_who_missed_it() {
    let scene = Scene::start().await;
    lose_log(&scene, &scene.bob);
    scene.say(&scene.alice, "erased").await;
    scene.alice.clear_history(scene.group).await.unwrap();
    scene.fake_rollback(&scene.alice).await;
    let gap = (GapCause::RolledBack("alice".into()), 1);
    assert_eq!(gaps(&scene, &scene.bob).await, [gap]);
}

#[tokio::test(start_paused = true)]
async fn a_recent_restored_message_holds_up_no_retention_and_its_events_go_too() {
    let (scene, tablet) = with_tablet().await;
    let (alice, group) = (&scene.alice, scene.group);
    scene.say(alice, "old").await;
    scene.world.skip(DAY / 2).await;
    lose_log(&scene, &tablet);
    scene.say(alice, "recent").await;
    restore(&tablet, &back_up(&scene.bob).await).await.unwrap();
    assert_eq!(listed(&tablet, group).await, ["recent", "old"]);
    let retention = Some(Duration::from_secs(DAY / 4));
    tablet.set_retention(retention).await.unwrap();
    assert_eq!(listed(&tablet, group).await, ["recent"]);

    scene.carol.set_retention(retention).await.unwrap();
    for _ in 0..3 {
        scene.say(alice, "passing").await;
        scene.world.skip(DAY / 2).await;
    }
    let events = scene.events(&scene.carol).await.into_iter();
    let changes = events.filter(|it| matches!(it, EventKind::HistoryChanged { .. }));
    assert_eq!(changes.count(), 1);
}
