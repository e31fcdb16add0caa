//! What a stolen device's state and all the traffic give away.
//!
//! Each test states exactly what the eavesdropper reads, so it is its own positive control. Only
//! Alice speaks, since a member's first message would also replace its keys.

use sheaf_proto::{Reason, Refusal};
use sheaf_sdk::Options;

use crate::support::{
    scene::Scene,
    thief::{eavesdrop, steal},
    world::DAY,
};

/// Has the relay provoke one repair that uses the key of the epoch before `commit`, and one that
/// uses the current key alone. Alice says something in every epoch.
async fn both_repairs(scene: &Scene, commit: impl Future<Output = ()>) {
    let Scene { alice, carol, .. } = scene;
    let one_commit = async {
        commit.await;
        scene.say(alice, "first").await;
    };
    scene.provoke_repair(carol, one_commit).await;
    scene.say(alice, "after one repair").await;
    let two_commits = async {
        for text in ["second", "third"] {
            scene.rotate(alice).await;
            scene.say(alice, text).await;
        }
    };
    scene.provoke_repair(carol, two_commits).await;
    scene.say(alice, "after two repairs").await;
    assert_eq!(scene.head().repairs, [true, false]);
}

const SAID_AROUND_REPAIRS: [&str; 5] = [
    "first",
    "after one repair",
    "second",
    "third",
    "after two repairs",
];

#[tokio::test(start_paused = true)]
async fn a_thief_reads_from_the_theft_to_the_next_update() {
    let scene = Scene::start().await;
    let Scene {
        alice, bob, carol, ..
    } = &scene;
    scene.say(alice, "in an erased epoch").await;
    scene.rotate(carol).await;
    scene.say(alice, "already read").await;
    let stolen = steal(bob).await;
    scene.say(alice, "later in the epoch").await;
    scene.rotate(alice).await;
    scene.say(alice, "after another's update").await;
    let _dave = scene.join("dave").await;
    scene.say(alice, "after an add").await;
    scene.rotate(bob).await;
    scene.say(alice, "healed").await;
    scene.rotate(carol).await;
    scene.say(alice, "still healed").await;

    let loot = eavesdrop(&scene.world, &stolen);
    assert_eq!(
        loot.texts,
        [
            "later in the epoch",
            "after another's update",
            "after an add"
        ]
    );
    assert_eq!(loot.epochs, [3, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_thief_follows_the_repairs_of_others_until_the_device_updates() {
    let scene = Scene::start().await;
    scene.say(&scene.alice, "before").await;
    let stolen = steal(&scene.bob).await;
    both_repairs(&scene, scene.rotate(&scene.alice)).await;
    assert_eq!(eavesdrop(&scene.world, &stolen).texts, SAID_AROUND_REPAIRS);
}

#[tokio::test(start_paused = true)]
async fn provoked_repairs_do_not_undo_an_update() {
    let scene = Scene::start().await;
    scene.rotate(&scene.bob).await;
    let stolen = steal(&scene.bob).await;
    scene.say(&scene.alice, "exposed").await;
    both_repairs(&scene, scene.rotate(&scene.bob)).await;
    let loot = eavesdrop(&scene.world, &stolen);
    assert_eq!((loot.texts, loot.epochs), (vec!["exposed".into()], vec![]));
}

#[tokio::test(start_paused = true)]
async fn provoked_repairs_do_not_undo_a_removal() {
    let scene = Scene::start().await;
    scene.say(&scene.alice, "already read").await;
    // Dave sets the node above Carol, and Alice's next commit would use it.
    let dave = scene.join("dave").await;
    scene.rotate(&dave).await;
    let stolen = steal(&dave).await;
    scene.say(&scene.alice, "exposed").await;
    both_repairs(&scene, scene.remove("dave")).await;
    let loot = eavesdrop(&scene.world, &stolen);
    assert_eq!((loot.texts, loot.epochs), (vec!["exposed".into()], vec![]));
}

/// Bob never updates, so his leaf key opens his share of every commit since he joined.
#[tokio::test(start_paused = true)]
async fn an_old_leaf_key_opens_no_erased_epoch_across_repairs() {
    let scene = Scene::start().await;
    scene.say(&scene.alice, "before").await;
    both_repairs(&scene, scene.rotate(&scene.alice)).await;
    let stolen = steal(&scene.bob).await;
    scene.say(&scene.alice, "exposed").await;
    let loot = eavesdrop(&scene.world, &stolen);
    assert_eq!((loot.texts, loot.epochs), (vec!["exposed".into()], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_joiner_reads_nothing_from_before_its_join() {
    let scene = Scene::start().await;
    let Scene { alice, group, .. } = &scene;
    let dave = scene.world.register("dave").await;
    let stolen = steal(&dave).await;
    scene.say(alice, "before").await;

    // The relay keeps the welcome of an add that it refuses, and another commit takes that epoch.
    let refuse = async |_| Err(Refusal::new(Reason::Invalid, "no").into());
    alice.tap.intercept("SubmitCommit", refuse);
    alice.add(*group, &["dave"]).await.unwrap_err();
    alice.tap.behave();
    scene.promote("bob").await;
    scene.say(alice, "in the epoch that won").await;

    // Carol's repair comes after the join, and uses the key of the epoch before a missed commit.
    scene.add(&dave).await;
    scene.say(alice, "joined").await;
    let missed = async {
        scene.rotate(alice).await;
        scene.say(alice, "missed").await;
    };
    scene.provoke_repair(&scene.carol, missed).await;
    scene.say(alice, "repaired").await;
    assert_eq!(
        eavesdrop(&scene.world, &stolen).texts,
        ["joined", "missed", "repaired"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_last_resort_package_opens_its_welcome_only_until_its_grace_ends() {
    let scene = Scene::start_with(Options::in_memory().key_packages(0)).await;
    scene.say(&scene.alice, "at the start").await;
    let early = steal(&scene.bob).await;
    assert_eq!(eavesdrop(&scene.world, &early).texts, ["at the start"]);

    scene.alice.unplug();
    scene.carol.unplug();
    scene.world.skip(DAY).await;
    scene.world.skip(8 * DAY).await;
    let late = steal(&scene.bob).await;
    assert_eq!(eavesdrop(&scene.world, &late).texts, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn stolen_key_packages_open_no_group_after_an_update() {
    for update in ["none", "routine", "rotation", "early rotation"] {
        let scene = Scene::start().await;
        let Scene { alice, bob, .. } = &scene;
        scene
            .world
            .skip(match update {
                "routine" => DAY,
                "rotation" => 600,
                _ => 0,
            })
            .await;
        let stolen = steal(bob).await;
        match update {
            "routine" => {
                scene.say(bob, "it updates before this").await;
                scene.world.skip(DAY / 4).await;
            }
            "rotation" => scene.rotate(bob).await,
            "early rotation" => {
                scene.rotate(bob).await;
                bob.reconnect().await;
                scene.world.skip(600).await;
            }
            _ => {}
        }
        // The last of these takes the last-resort package, if no others have been made.
        bob.unplug();
        for _ in 0..3 {
            let group = alice.create_group("later", &["bob"]).await.unwrap().id;
            alice.send(group, "in a later group").await.unwrap();
        }
        let mut read = eavesdrop(&scene.world, &stolen).texts;
        read.retain(|it| it == "in a later group");
        assert_eq!(read.len(), if update == "none" { 3 } else { 0 }, "{update}");
    }
}
