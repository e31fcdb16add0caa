//! Erasing for oneself when deliveries come late or twice, and the retention under wrong clocks.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use futures_util::future::join_all;
use sheaf_proto::wire::{self, content::Kind};
use sheaf_sdk::{Anchor, Client, Error, GroupId, MessageState, Status};

use crate::{
    backlogs::lose_log,
    private_state::with_tablet,
    support::{
        hostile::Hostile,
        mortal::Mortal,
        scene::Scene,
        world::{DAY, Member, quiet},
    },
};

/// The texts of all a conversation's messages.
pub(crate) async fn listed(member: &Client, group: GroupId) -> Vec<String> {
    let (mut texts, mut before) = (Vec::new(), Some(u64::MAX));
    while before.is_some() {
        let page = member.messages(group, before, 1_000).await.unwrap();
        texts.splice(..0, page.messages.into_iter().map(|it| it.text));
        before = page.older;
    }
    texts
}

async fn catch_up(member: &Member) {
    member.tap.behave();
    member.reconnect().await;
}

#[tokio::test(start_paused = true)]
async fn an_erasure_that_overtakes_its_posts_holds_for_those_and_no_others() {
    let (scene, tablet) = with_tablet().await;
    let (alice, bob, group) = (&scene.alice, &scene.bob, scene.group);
    scene.say(alice, "known").await;
    lose_log(&scene, &tablet);
    // More than a clearing names.
    join_all((0..70).map(|_| alice.send(group, "cleared"))).await;
    quiet().await;
    bob.clear_history(group).await.unwrap();
    scene.say(alice, "kept").await;
    let id = alice.send(group, "deleted").await.unwrap().id;
    alice.react(group, id, "x").await.unwrap();
    scene.say(alice, "kept too").await;
    bob.delete_for_me(group, &[id]).await.unwrap();
    quiet().await;
    catch_up(&tablet).await;
    for device in [bob, &tablet] {
        assert_eq!(listed(device, group).await, ["kept", "kept too"]);
        assert_eq!(scene.info(device).await.unread, 2);
        assert_eq!(scene.reports(device).await, []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_device_that_has_no_messages_clears_those_of_the_others_up_to_its_place() {
    let scene = Scene::start().await;
    scene.say(&scene.alice, "before the tablet").await;
    let tablet = scene.world.link(&scene.bob).await;
    quiet().await;
    tablet.unplug();
    tablet.clear_history(scene.group).await.unwrap();
    scene.say(&scene.alice, "after it cleared").await;
    tablet.reconnect().await;
    for device in [&scene.bob, &tablet] {
        assert_eq!(listed(device, scene.group).await, ["after it cleared"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_history_is_cleared_whole_after_a_crash_and_what_is_queued_stays() {
    let (store, options) = Mortal::new();
    let mut scene = Scene::start_with(options).await;
    scene.carol.unplug();
    let group = scene.group;
    join_all((0..1_100).map(|_| scene.alice.send(group, "old"))).await;
    quiet().await;
    scene.bob.unplug();
    let queued = scene.bob.send(group, "queued").await.unwrap().id;
    let refused = scene.bob.delete_for_me(group, &[queued]).await;
    assert!(matches!(refused, Err(Error::Invalid(_))));
    let cleared = store.kill_during(scene.bob.clear_history(group)).await;
    assert!(matches!(cleared, Err(Error::Storage(_))), "{cleared:?}");
    scene.bob.restart().await;
    let page = scene
        .bob
        .timeline(group, Anchor::Newest, 10, true)
        .await
        .unwrap();
    assert_eq!(
        (page.rows.len(), scene.info(&scene.bob).await.unread),
        (1, 0)
    );
    scene.bob.reconnect().await;
    assert_eq!(listed(&scene.bob, group).await, ["queued"]);
}

#[tokio::test(start_paused = true)]
async fn a_backlog_brings_back_nothing_that_was_erased() {
    let (scene, tablet) = with_tablet().await;
    let (alice, bob, group) = (&scene.alice, &scene.bob, scene.group);
    lose_log(&scene, &tablet);
    let id = alice.send(group, "erased").await.unwrap().id;
    scene.say(alice, "kept").await;
    bob.delete_for_me(group, &[id]).await.unwrap();
    quiet().await;
    scene.fake_rollback(alice).await;
    for device in [bob, &tablet] {
        assert_eq!(listed(device, group).await, ["kept"]);
    }
    assert!(tablet.messages(group, None, 1).await.unwrap().messages[0].resent);
}

#[tokio::test(start_paused = true)]
async fn forgetting_waits_for_the_end_of_its_stay_and_spares_a_later_one() {
    let (scene, tablet) = with_tablet().await;
    let (bob, group) = (&scene.bob, scene.group);
    lose_log(&scene, &tablet);
    scene.say(&scene.alice, "first stay").await;
    scene.remove("bob").await;
    bob.forget_group(group).await.unwrap();
    quiet().await;
    assert_eq!(scene.info(&tablet).await.status, Status::Request);
    catch_up(&tablet).await;
    assert_eq!(tablet.groups().await.unwrap(), []);

    scene.add(bob).await;
    scene.say(&scene.alice, "second stay").await;
    scene.remove("bob").await;
    bob.unplug();
    bob.forget_group(group).await.unwrap();
    scene.add(bob).await;
    scene.say(&scene.alice, "third stay").await;
    scene.remove("bob").await;
    bob.reconnect().await;
    assert_eq!(listed(&tablet, group).await, ["third stay"]);
}

#[tokio::test(start_paused = true)]
async fn no_other_account_can_erase() {
    let scene = Scene::start().await;
    let id = scene.bob.send(scene.group, "stays").await.unwrap().id;
    let mut mallory = Hostile::take_over(&scene, &scene.bob).await;
    let clearing = wire::Clearing {
        group: scene.group.to_vec(),
        seq: u64::MAX,
        forget: true,
        unnamed_before: u64::MAX,
    };
    for (number, clearing) in (0..).zip([None, Some(clearing)]) {
        let erasure = wire::Erasure {
            groups: vec![scene.group.to_vec()],
            posts: vec![id.to_vec()],
            clearing,
        };
        mallory
            .say(
                [number; 16].into(),
                wire::Content::new(0, Kind::Erasure(erasure)),
            )
            .await;
    }
    assert_eq!(listed(&scene.carol, scene.group).await, ["stays"]);
}

#[tokio::test(start_paused = true)]
async fn the_retention_goes_by_arrival_and_by_no_clock_that_is_set_ahead() {
    let mut scene = Scene::start().await;
    let (group, year) = (scene.group, 365 * DAY as i64);
    scene
        .carol
        .set_retention(Some(Duration::from_secs(DAY)))
        .await
        .unwrap();
    scene.say(&scene.bob, "timely").await;
    let mut mallory = Hostile::take_over(&scene, &scene.bob).await;
    for (number, time) in [(0, 0), (1, u64::MAX)] {
        mallory
            .say(
                [number; 16].into(),
                sheaf_sdk::testing::text(time, "misdated"),
            )
            .await;
    }
    let carol = &mut scene.carol;
    // While she runs; while she is off and no relay can correct it; and once one can.
    carol.skew.store(year, Relaxed);
    scene.world.skip(60).await;
    carol.unplug();
    carol.close().await.unwrap();
    carol.skew.store(2 * year, Relaxed);
    carol.restart().await;
    scene.world.skip(60).await;
    assert_eq!(listed(carol, group).await.len(), 3);
    carol.reconnect().await;
    assert_eq!(listed(carol, group).await.len(), 3);

    // Now the relay's clock jumps, and the system's does not.
    carol.skew.store(0, Relaxed);
    carol.close().await.unwrap();
    scene.world.skip(DAY).await;
    carol.skew.store(-(DAY as i64), Relaxed);
    carol.restart().await;
    assert_eq!(listed(carol, group).await.len(), 3);

    carol.unplug();
    let queued = carol.send(group, "queued").await.unwrap().id;
    scene.world.skip(2 * DAY).await;
    assert_eq!(listed(carol, group).await, ["queued"]);
    assert_eq!(
        carol.message(group, queued).await.unwrap().state,
        MessageState::Queued
    );
}
