//! A relay that hands a member what was meant for another member, epoch or group.

use sheaf_load::stage::{found, say, texts};
use sheaf_proto::wire::{FollowResponse, follow_response::Kind};
use sheaf_sdk::Status;

use crate::support::{
    scene::{Report::*, Scene},
    tap::{commit_in, entry_in},
    world::Member,
};

/// Gives the member the last of `deliveries` with the share that is in the last of `other`.
async fn assert_repairs(
    scene: &Scene,
    member: &Member,
    mut deliveries: Vec<FollowResponse>,
    mut other: Vec<FollowResponse>,
) {
    let share = &mut commit_in(deliveries.last_mut().unwrap()).unwrap().share;
    let wrong = &mut commit_in(other.last_mut().unwrap()).unwrap().share;
    assert!(!wrong.is_empty() && wrong != share);
    std::mem::swap(share, wrong);
    member.tap.inject(deliveries);
    scene.settle().await;
    assert_eq!(scene.reports(member).await, [CannotOpen]);
    assert_eq!(scene.head().repairs.len(), 1);
    scene.assert_recovers(member).await;
}

/// What Bob would have been sent while `act` ran.
async fn kept_from_bob(scene: &Scene, act: impl Future<Output = ()>) -> Vec<FollowResponse> {
    scene.bob.tap.withhold();
    act.await;
    scene.settle().await;
    scene.bob.tap.behave()
}

#[tokio::test(start_paused = true)]
async fn another_members_share_does_not_open() {
    let scene = Scene::start().await;
    scene.carol.tap.rewrite(Some);
    let commit = kept_from_bob(&scene, scene.rotate(&scene.alice)).await;
    assert_repairs(&scene, &scene.bob, commit, scene.carol.tap.behave()).await;
}

#[tokio::test(start_paused = true)]
async fn a_share_of_another_epoch_does_not_open() {
    let scene = Scene::start().await;
    let earlier = kept_from_bob(&scene, scene.rotate(&scene.alice)).await;
    scene.bob.tap.inject(earlier.clone());
    let commit = kept_from_bob(&scene, scene.rotate(&scene.alice)).await;
    assert_repairs(&scene, &scene.bob, commit, earlier).await;
}

#[tokio::test(start_paused = true)]
async fn another_joiners_share_of_a_welcome_does_not_open() {
    let scene = Scene::start().await;
    let (dave, erin) = (
        scene.world.register("dave").await,
        scene.world.register("erin").await,
    );
    dave.tap.withhold();
    erin.tap.rewrite(Some);
    scene
        .alice
        .add(scene.group, &["dave", "erin"])
        .await
        .unwrap()
        .done()
        .unwrap();
    scene.settle().await;
    assert_repairs(&scene, &dave, dave.tap.behave(), erin.tap.behave()).await;
    assert_eq!(scene.info(&dave).await.title, "the test");
}

/// The two groups have the same members, epochs and places, and Bob has one leaf key in both.
#[tokio::test(start_paused = true)]
async fn nothing_of_a_twin_group_is_taken() {
    for case in ["message", "commit", "share"] {
        let scene = Scene::start_with(sheaf_sdk::Options::in_memory().key_packages(0)).await;
        let Scene {
            alice, bob, carol, ..
        } = &scene;
        bob.unplug();
        let twin = found(alice, &[]).await;
        alice
            .add(twin, &["bob", "carol"])
            .await
            .unwrap()
            .done()
            .unwrap();
        bob.reconnect().await;
        let act = async {
            match case {
                "message" => drop(say(alice, twin, "in the twin").await),
                _ => carol.rotate(twin).await.unwrap().done().unwrap(),
            }
        };
        let mut astray = kept_from_bob(&scene, act).await;
        if case == "share" {
            let commit = kept_from_bob(&scene, scene.rotate(carol)).await;
            assert_repairs(&scene, bob, commit, astray).await;
            continue;
        }
        astray[0].group = scene.group.to_vec();
        assert_eq!(
            entry_in(&mut astray[0]).unwrap().seq,
            scene.head().cursor.seq + 1
        );
        bob.tap.inject(astray);
        scene.settle().await;
        let expected = if case == "message" {
            Unreadable
        } else {
            RelayFault
        };
        assert_eq!(scene.reports(bob).await, [expected]);
        scene.assert_recovers(bob).await;
        assert_eq!(texts(bob, twin).await, texts(alice, twin).await);
    }
}

/// Adds Dave, and returns him with the welcome that he has not been given.
async fn withheld_welcome(scene: &Scene) -> (Member, Vec<FollowResponse>) {
    let dave = scene.world.register("dave").await;
    dave.tap.withhold();
    scene.add(&dave).await;
    let welcome = dave.tap.behave();
    (dave, welcome)
}

#[tokio::test(start_paused = true)]
async fn somebody_elses_welcome_is_refused() {
    let scene = Scene::start().await;
    let erin = scene.world.register("erin").await;
    let (_dave, welcome) = withheld_welcome(&scene).await;
    erin.tap.inject(welcome.clone());
    scene.bob.tap.inject(welcome);
    scene.settle().await;
    assert_eq!(erin.groups().await.unwrap(), []);
    scene.assert_fault(&scene.bob, "W1").await;
    scene.assert_recovers(&scene.bob).await;
}

#[tokio::test(start_paused = true)]
async fn a_welcome_under_another_id_or_with_another_state_or_a_false_request_is_refused() {
    let scene = Scene::start().await;
    scene.carol.tap.rewrite(Some);
    let erin = scene.join("erin").await;
    erin.leave(scene.group).await.unwrap().done().unwrap();
    scene.settle().await;
    let old_request = entry_in(&mut scene.carol.tap.behave()[1])
        .unwrap()
        .kind
        .take();
    let Some(sheaf_proto::wire::entry::Kind::Request(old_request)) = old_request else {
        panic!("the second entry is the leave request");
    };
    let earlier = scene.head().state.parts().collect();
    let (dave, welcome) = withheld_welcome(&scene).await;

    let mut forgeries = [(); 3].map(|()| welcome.clone());
    forgeries[0]
        .iter_mut()
        .for_each(|delivery| delivery.group = vec![7; 16]);
    forgeries[1][0].kind = Some(Kind::State(sheaf_proto::wire::StateParts {
        parts: earlier,
    }));
    if let Some(Kind::Welcome(welcome)) = &mut forgeries[2][1].kind {
        welcome.pending.push(old_request);
    }
    for forgery in forgeries {
        dave.tap.withhold();
        dave.reconnect().await;
        dave.tap.inject(forgery);
        scene.settle().await;
        assert_eq!(dave.groups().await.unwrap(), []);
    }
    dave.tap.behave();
    dave.reconnect().await;
    assert_eq!(scene.reports(&dave).await, []);
    scene.assert_recovers(&dave).await;
}

/// Replays a welcome as the newest entry of the log, and checks that it changes nothing.
async fn assert_replay_refused(scene: &Scene, member: &Member, mut welcome: Vec<FollowResponse>) {
    if let Some(Kind::Welcome(welcome)) = &mut welcome[1].kind {
        welcome.cursor.as_mut().unwrap().seq = scene.head().cursor.seq + 1;
    }
    let before = scene.info(member).await;
    member.tap.inject(welcome);
    scene.settle().await;
    assert_eq!(scene.info(member).await, before);
    scene.assert_fault(member, "W2").await;
}

#[tokio::test(start_paused = true)]
async fn a_welcome_to_a_group_that_the_device_is_in_is_refused() {
    let scene = Scene::start().await;
    let (mut dave, welcome) = withheld_welcome(&scene).await;
    dave.tap.inject(welcome.clone());
    scene.say(&scene.alice, "once").await;
    scene.rotate(&dave).await;
    dave.restart().await;
    assert_replay_refused(&scene, &dave, welcome).await;
    scene.assert_recovers(&dave).await;
}

#[tokio::test(start_paused = true)]
async fn a_later_welcome_does_not_replace_a_removal_that_the_device_was_not_shown() {
    let scene = Scene::start().await;
    let removal = kept_from_bob(&scene, scene.remove("bob")).await;
    assert_eq!(removal.len(), 1);
    let welcome = kept_from_bob(&scene, scene.add(&scene.bob)).await;
    assert_replay_refused(&scene, &scene.bob, welcome).await;
    scene.assert_recovers(&scene.bob).await;
}

#[tokio::test(start_paused = true)]
async fn a_welcome_to_an_epoch_before_the_device_left_is_refused() {
    let scene = Scene::start().await;
    let (mut dave, welcome) = withheld_welcome(&scene).await;
    dave.tap.inject(welcome.clone());
    scene.remove("dave").await;
    dave.restart().await;
    assert_replay_refused(&scene, &dave, welcome).await;
    assert_eq!(scene.info(&dave).await.status, Status::Removed);

    dave.reconnect().await;
    scene.add(&dave).await;
    scene.assert_recovers(&dave).await;
}
