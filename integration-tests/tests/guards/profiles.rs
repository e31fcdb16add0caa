//! An inviter who tells a joiner other settings than the group has, and a sender who uses an id twice.

use std::time::Duration;

use sheaf_proto::wire::{self, operation::Kind};
use sheaf_sdk::{EventKind, Status, Update, testing::text};

use crate::support::{
    hostile::Hostile,
    scene::{Report, Scene},
    world::{Member, quiet},
};

const HOUR: Duration = Duration::from_secs(3_600);

async fn with_a_disappearing_time() -> (Scene, Member) {
    let scene = Scene::start().await;
    let update = Update::default().title("Plans").disappear_after(HOUR);
    scene
        .alice
        .set_anyone_may_add(scene.group, true)
        .await
        .unwrap();
    scene.alice.update_group(scene.group, update).await.unwrap();
    scene.settle().await;
    let dave = scene.world.register("dave").await;
    (scene, dave)
}

async fn shown(scene: &Scene, member: &Member) -> (String, Option<Duration>) {
    let info = scene.info(member).await;
    (info.title, info.disappear_after)
}

fn false_profile() -> wire::Profile {
    wire::Profile {
        title: "Harmless".into(),
        revision: 9,
        salt: vec![1; 32],
        ..Default::default()
    }
}

#[tokio::test(start_paused = true)]
async fn an_honest_member_passes_the_profile_on_with_no_admin_online() {
    let (scene, dave) = with_a_disappearing_time().await;
    scene.alice.unplug();
    scene.bob.add(scene.group, &["dave"]).await.unwrap();
    quiet().await;
    assert_eq!(shown(&scene, &dave).await, ("Plans".into(), Some(HOUR)));
}

#[tokio::test(start_paused = true)]
async fn a_joiner_never_shows_its_inviters_false_profile() {
    let (scene, dave) = with_a_disappearing_time().await;
    let mut bob = Hostile::take_over(&scene, &scene.bob).await;
    let mut proposal = bob.adding(&["dave"]).await;
    proposal.profile = Some(false_profile());
    let commit = bob.commit(&proposal).await;
    scene.alice.unplug();
    bob.submit(commit).await.unwrap();
    quiet().await;
    assert_eq!(shown(&scene, &dave).await.0, "");
    scene.alice.reconnect().await;
    assert_eq!(shown(&scene, &dave).await, ("Plans".into(), Some(HOUR)));
}

#[tokio::test(start_paused = true)]
async fn a_joiner_takes_no_profile_on_the_word_of_the_only_admin() {
    let (scene, dave) = with_a_disappearing_time().await;
    let mut alice = Hostile::take_over(&scene, &scene.alice).await;
    let mut proposal = alice.adding(&["dave"]).await;
    let lie = wire::Profile {
        revision: 0,
        ..false_profile()
    };
    proposal.profile = Some(lie.clone());
    let commit = alice.commit(&proposal).await;
    scene.bob.unplug();
    alice.submit(commit).await.unwrap();
    alice.follow_pathless();
    let restated = wire::Content::new(0, wire::content::Kind::Profile(lie));
    alice.say([1; 16].into(), restated).await;
    assert_eq!(shown(&scene, &dave).await.0, "");
    scene.bob.reconnect().await;
    assert_eq!(shown(&scene, &dave).await, ("Plans".into(), Some(HOUR)));
}

#[tokio::test(start_paused = true)]
async fn a_joiner_gets_an_update_whose_author_is_gone_at_once() {
    let (scene, dave) = with_a_disappearing_time().await;
    scene.say(&scene.alice, "so that her leaf is fresh").await;
    let tap = scene.alice.tap.clone();
    scene.alice.tap.intercept("SubmitCommit", move |call| {
        tap.hang_up(true);
        async move { call.forward().await }
    });
    let update = Update::default().disappear_after(HOUR / 2);
    scene.alice.update_group(scene.group, update).await.unwrap();
    scene.bob.add(scene.group, &["dave"]).await.unwrap();
    quiet().await;
    for member in [&scene.bob, &dave] {
        assert_eq!(shown(&scene, member).await.1, Some(HOUR / 2));
    }
}

#[tokio::test(start_paused = true)]
async fn an_admin_changes_nothing_past_the_hash() {
    let (scene, _) = with_a_disappearing_time().await;
    let mut alice = Hostile::take_over(&scene, &scene.alice).await;
    let update = wire::Update {
        lifetime: Some(0),
        ..Default::default()
    };
    let kinds = [
        wire::content::Kind::Update(update),
        wire::content::Kind::Profile(false_profile()),
    ];
    for (id, kind) in (1..).zip(kinds) {
        alice
            .say([id; 16].into(), wire::Content::new(0, kind))
            .await;
    }
    assert_eq!(
        shown(&scene, &scene.bob).await,
        ("Plans".into(), Some(HOUR))
    );
}

#[tokio::test(start_paused = true)]
async fn an_admin_who_lies_to_a_joiner_changes_the_group_for_all() {
    let (scene, dave) = with_a_disappearing_time().await;
    let mut alice = Hostile::take_over(&scene, &scene.alice).await;
    let (mut proposal, lie) = (alice.adding(&["dave"]).await, false_profile());
    let hash = scene.world.realm.encode("profile-hash").bytes(&lie.salt);
    let hash = hash
        .bytes(lie.title.as_bytes())
        .bytes(b"")
        .number(0u64)
        .number(lie.revision)
        .bytes(b"");
    let kind = Some(Kind::Profile(wire::ProfilePin {
        hash: hash.hash().to_vec(),
        sealed: Vec::new(),
    }));
    (proposal.profile, proposal.operations) = (Some(lie), vec![wire::Operation { kind }]);
    let commit = alice.commit(&proposal).await;
    alice.submit(commit).await.unwrap();
    quiet().await;
    for member in [&dave, &scene.bob, &scene.carol] {
        assert_eq!(shown(&scene, member).await, ("Harmless".into(), None));
    }
    let is_told = |it: &EventKind| {
        matches!(
            it,
            EventKind::Updated {
                disappear_after: Some(0),
                ..
            }
        )
    };
    assert!(scene.events(&scene.carol).await.iter().any(is_told));
}

#[tokio::test(start_paused = true)]
async fn an_id_that_is_used_twice_shows_everybody_the_same_text() {
    let scene = Scene::start().await;
    let id = [5; 16].into();
    let mut bob = Hostile::take_over(&scene, &scene.bob).await;
    bob.say(id, text(0, "I agree")).await;
    let dave = scene.join("dave").await;
    bob.follow_pathless();
    bob.say(id, text(0, "I object")).await;
    for member in [&scene.carol, &dave] {
        assert_eq!(scene.texts(member).await, ["I object"]);
    }
    assert!(
        scene
            .events(&scene.carol)
            .await
            .iter()
            .any(|it| matches!(it, EventKind::Edited(_)))
    );

    let post = scene
        .carol
        .messages(scene.group, None, 1)
        .await
        .unwrap()
        .messages[0]
        .id;
    scene.alice.delete(scene.group, post).await.unwrap();
    bob.say(id, text(0, "I am back")).await;
    assert_eq!(scene.reports(&scene.carol).await, [Report::Unreadable]);
}

#[tokio::test(start_paused = true)]
async fn an_update_accepts_the_invitation_on_its_authors_other_devices() {
    let scene = Scene::start().await;
    let laptop = scene.world.link(&scene.bob).await;
    let group = scene.alice.create_group("new", &["bob"]).await.unwrap().id;
    scene.alice.promote(group, &["bob"]).await.unwrap();
    scene.settle().await;
    assert_eq!(laptop.group(group).await.unwrap().status, Status::Request);
    scene
        .bob
        .update_group(group, Update::default().title("ours"))
        .await
        .unwrap();
    scene.settle().await;
    assert_eq!(laptop.group(group).await.unwrap().status, Status::Active);
}
