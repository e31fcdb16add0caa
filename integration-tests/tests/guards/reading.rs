//! Who learns what an account has read, and what that costs a group.

use sheaf_load::{
    stage::{history, say},
    steps::{add, epoch},
};
use sheaf_proto::wire::{self, FollowResponse, content::Kind, follow_response};
use sheaf_sdk::{Client, EventKind, GroupId, MessageId, MessageState};

use crate::support::{
    hostile::Hostile,
    scene::Scene,
    world::{DAY, Member, quiet},
};

/// Gives Bob a tablet, and fills the group to this many devices with accounts that stay away.
async fn scene_of(devices: usize) -> (Scene, Member) {
    let scene = Scene::start().await;
    let tablet = scene.world.link(&scene.bob).await;
    let names = Vec::from_iter((4..devices).map(|number| format!("extra{number}")));
    for name in &names {
        scene.world.register(name).await.close().await.unwrap();
    }
    add(&scene.alice, scene.group, &names).await;
    quiet().await;
    scene.bob.accept(scene.group).await.unwrap();
    quiet().await;
    (scene, tablet)
}

async fn post(scene: &Scene) -> MessageId {
    let id = scene.alice.send(scene.group, "news").await.unwrap().id;
    quiet().await;
    id
}

async fn read(scene: &Scene, member: &Client, id: MessageId) {
    member.mark_read(scene.group, Some(id)).await.unwrap();
    quiet().await;
}

async fn unread(scene: &Scene, member: &Client) -> u64 {
    scene.info(member).await.unread
}

/// Checks that the member's app knows of no group but the scene's.
async fn sees_one_group(scene: &Scene, member: &Client) {
    assert_eq!(member.groups().await.unwrap().len(), 1);
    let events = history(member, scene.group).await.len();
    assert_eq!(member.last_event(), events as u64);
}

/// The groups beside the scene's that a member is welcomed to while `action` runs.
async fn welcomes(member: &Member, action: impl Future<Output = ()>) -> Vec<GroupId> {
    member.tap.withhold();
    action.await;
    let held = member.tap.behave();
    let welcome = |it: &&FollowResponse| matches!(it.kind, Some(follow_response::Kind::Welcome(_)));
    let groups = held.iter().filter(welcome);
    let groups = Vec::from_iter(groups.map(|it| GroupId::from_slice(&it.group).unwrap()));
    member.tap.inject(held);
    quiet().await;
    groups
}

#[tokio::test(start_paused = true)]
async fn receipts_end_past_32_devices_and_an_accounts_devices_still_agree() {
    let (scene, tablet) = scene_of(32).await;
    let state = async |id| scene.alice.message(scene.group, id).await.unwrap().state;
    let first = post(&scene).await;
    // Bob's leaf is from his key package, and is over a day old too.
    scene.world.skip(2 * DAY).await;
    let before = epoch(&scene.alice, scene.group).await;
    read(&scene, &scene.bob, first).await;
    assert_eq!(state(first).await, MessageState::Read);
    assert_eq!(unread(&scene, &tablet).await, 0);
    assert_eq!(epoch(&scene.alice, scene.group).await, before);

    scene.join("dave").await;
    scene.carol.accept(scene.group).await.unwrap();
    let posts = [post(&scene).await, post(&scene).await, post(&scene).await];
    scene.alice.tap.withhold();
    read(&scene, &scene.carol, posts[2]).await;
    read(&scene, &scene.bob, posts[0]).await;
    assert_eq!(unread(&scene, &tablet).await, 2);
    read(&scene, &tablet, posts[1]).await;
    assert_eq!(unread(&scene, &scene.bob).await, 1);
    let last = scene.events(&scene.bob).await.pop().unwrap();
    assert!(
        matches!(last, EventKind::Read { message, by, .. } if message == posts[1] && by == "bob")
    );
    assert_eq!(scene.alice.tap.behave(), []);
    assert_eq!(state(posts[0]).await, MessageState::Sent);

    // A further device is added to the own group, like to any other.
    let laptop = scene.world.link(&scene.bob).await;
    quiet().await;
    let later = post(&scene).await;
    assert_eq!(unread(&scene, &laptop).await, 1);
    read(&scene, &tablet, later).await;
    for device in [&scene.bob, &tablet, &laptop] {
        assert_eq!(unread(&scene, device).await, 0);
        sees_one_group(&scene, device).await;
    }
}

#[tokio::test(start_paused = true)]
async fn marks_outlast_a_race_to_found_a_late_post_and_a_rollback() {
    let (scene, mut tablet) = scene_of(33).await;
    let (bob, posts) = (&scene.bob, [post(&scene).await, post(&scene).await]);
    tablet.unplug();
    read(&scene, &tablet, posts[1]).await;
    read(&scene, bob, posts[0]).await;
    let mut own = welcomes(bob, tablet.reconnect()).await;
    assert_eq!((own.len(), unread(&scene, bob).await), (1, 0));

    // The tablet gets the mark, restarts, and only then gets the post.
    let large = scene.group.to_vec();
    tablet
        .tap
        .rewrite(move |it| (it.group != large).then_some(it));
    let late = post(&scene).await;
    read(&scene, bob, late).await;
    post(&scene).await;
    tablet.close().await.unwrap();
    tablet.tap.behave();
    tablet.restart().await;
    assert_eq!(unread(&scene, &tablet).await, 1);

    let lost = FollowResponse {
        group: own.remove(0).to_vec(),
        kind: Some(follow_response::Kind::RolledBack(Default::default())),
    };
    let roll_back = async {
        bob.tap.inject([lost]);
        quiet().await;
    };
    assert_eq!(welcomes(&tablet, roll_back).await.len(), 1);
    for (reader, other) in [(bob, &tablet), (&tablet, bob)] {
        read(&scene, reader, post(&scene).await).await;
        assert_eq!(unread(&scene, other).await, 0);
        sees_one_group(&scene, other).await;
    }
}

#[tokio::test(start_paused = true)]
async fn another_account_can_neither_set_a_mark_nor_pose_as_an_own_group() {
    let scene = Scene::start().await;
    say(&scene.carol, scene.group, "so that her leaf is fresh").await;
    let id = post(&scene).await;
    let mut carol = Hostile::take_over(&scene, &scene.carol).await;
    let (origin, post) = (scene.group.to_vec(), id.to_vec());
    let mark = wire::Content::new(0, Kind::Mark(wire::Mark { origin, post }));
    let sealed = carol
        .machine
        .seal(&carol.me, [7; 16].into(), &mark, &mut carol.rng);
    carol.post(sealed.unwrap()).await.unwrap();
    quiet().await;
    assert_eq!(unread(&scene, &scene.bob).await, 2);

    let posing = GroupId::from(*b"sheaf1 of carol!");
    carol.found_as(posing, wire::Founding::default()).await;
    let adding = carol.adding(&["bob"]).await;
    let commit = carol.commit(&adding).await;
    carol.submit(commit).await.unwrap();
    quiet().await;
    sees_one_group(&scene, &scene.bob).await;
    let status = scene.bob.group(posing).await.unwrap().status;
    assert_eq!(status, sheaf_sdk::Status::Declined);
}
