//! A device that never updates, and whose keys a thief has.

use sheaf_sdk::{EventKind, GapCause, Outcome, Status};

use crate::support::{
    scene::Scene,
    thief::{eavesdrop, steal},
    world::{DAY, quiet},
};

async fn pass(scene: &Scene, days: u64) {
    for _ in 0..days.div_ceil(23) {
        scene.world.skip(23 * DAY).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_forgotten_tablet_is_evicted_after_90_days_and_comes_back_by_itself() {
    let scene = Scene::start().await;
    let tablet = scene.world.link(&scene.bob).await;
    scene.settle().await;
    scene.say(&tablet, "good night").await;
    tablet.unplug();
    let stolen = steal(&tablet).await;
    pass(&scene, 69).await;
    scene.say(&scene.carol, "still in").await;
    assert_eq!(scene.member(&scene.carol, "bob").await.devices.len(), 2);

    pass(&scene, 23).await;
    scene.say(&scene.carol, "safe again").await;
    assert_eq!(scene.member(&scene.carol, "bob").await.devices.len(), 1);
    let is_told = |it: &EventKind| matches!(it, EventKind::Changed(it) if it.evicted == ["bob"] && it.revoked.is_empty());
    assert!(scene.events(&scene.carol).await.iter().any(is_told));
    let loot = eavesdrop(&scene.world, &stolen).texts;
    assert!(
        loot.iter().any(|it| it == "still in") && loot.iter().all(|it| it != "safe again"),
        "{loot:?}"
    );
    // Its old last-resort package is still at the relay.
    scene.alice.add(scene.group, &["bob"]).await.unwrap();
    assert_eq!(scene.member(&scene.alice, "bob").await.devices.len(), 1);

    let queued = tablet.send(scene.group, "I am awake").await.unwrap();
    assert!(matches!(queued.seq, Outcome::Queued(_)));
    tablet.reconnect().await;
    scene.settle().await;
    assert_eq!(scene.info(&tablet).await.status, Status::Active);
    assert_eq!(
        scene.texts(&scene.carol).await.last().unwrap(),
        "I am awake"
    );
    assert_eq!(
        scene.texts(&tablet).await,
        ["good night", "still in", "I am awake"]
    );
    let is_gap = |it: &EventKind| matches!(it, EventKind::Gap(it) if it.cause == GapCause::Away);
    assert!(scene.events(&tablet).await.iter().any(is_gap));
}

#[tokio::test(start_paused = true)]
async fn an_admins_only_device_goes_after_a_year_and_its_role_waits_for_it() {
    let scene = Scene::start().await;
    scene.say(&scene.alice, "see you").await;
    scene.alice.unplug();
    pass(&scene, 345).await;
    assert_eq!(scene.member(&scene.bob, "alice").await.devices.len(), 1);
    pass(&scene, 161).await;
    let members = scene.info(&scene.bob).await.members.into_iter();
    let roles = members.map(|it| (it.admin, it.devices.len()));
    assert_eq!(Vec::from_iter(roles), [(true, 0), (false, 1), (false, 1)]);

    scene.alice.reconnect().await;
    assert_eq!(scene.info(&scene.alice).await.status, Status::Repairing);
    scene.world.skip(60).await;
    quiet().await;
    scene.remove("carol").await;
    scene.assert_all_talk(&[&scene.bob]).await;
}

#[tokio::test(start_paused = true)]
async fn an_evicted_device_learns_that_its_account_has_been_removed_since() {
    let scene = Scene::start().await;
    let tablet = scene.world.link(&scene.bob).await;
    scene.settle().await;
    scene.say(&tablet, "good night").await;
    tablet.unplug();
    pass(&scene, 92).await;
    scene.remove("bob").await;
    tablet.send(scene.group, "I am awake").await.unwrap();
    tablet.reconnect().await;
    assert_eq!(scene.info(&tablet).await.status, Status::Removed);
    let events = scene.events(&tablet).await;
    assert!(
        events
            .iter()
            .any(|it| matches!(it, EventKind::Failed { .. }))
    );

    scene.add(&scene.bob).await;
    scene.assert_all_talk(&[&tablet, &scene.carol]).await;
}

#[tokio::test(start_paused = true)]
async fn an_evicted_device_comes_back_on_the_day_on_which_its_sibling_has() {
    let scene = Scene::start().await;
    let tablets = [
        scene.world.link(&scene.bob).await,
        scene.world.link(&scene.bob).await,
    ];
    scene.settle().await;
    for tablet in &tablets {
        scene.say(tablet, "good night").await;
        tablet.unplug();
    }
    pass(&scene, 138).await;
    assert_eq!(scene.member(&scene.carol, "bob").await.devices.len(), 1);
    for tablet in &tablets {
        tablet.reconnect().await;
        scene.settle().await;
        assert_eq!(scene.info(tablet).await.status, Status::Active);
    }
}
