//! A group whose only admin is deleted, or never returns after a rollback.

use sheaf_proto::wire::{self, entry, request};
use sheaf_sdk::{Error, Status};

use crate::support::{
    scene::Scene,
    world::{DAY, quiet},
};

async fn with_heir() -> Scene {
    let scene = Scene::start().await;
    assert_eq!(
        scene.bob.name_heir(scene.group, Some("bob")).await,
        Err(Error::NotAdmin)
    );
    scene
        .alice
        .name_heir(scene.group, Some("carol"))
        .await
        .unwrap()
        .done()
        .unwrap();
    scene.settle().await;
    assert_eq!(scene.info(&scene.bob).await.heir.unwrap(), "carol");
    scene
}

async fn admins(scene: &Scene) -> Vec<String> {
    let members = scene.info(&scene.bob).await.members.into_iter();
    members.filter(|it| it.admin).map(|it| it.name).collect()
}

#[tokio::test(start_paused = true)]
async fn the_heir_takes_over_from_an_admin_whom_the_operator_deletes() {
    let scene = with_heir().await;
    let alice = scene.alice.profile().account;
    assert!(scene.world.relay.delete_account(alice).await);
    scene.settle().await;
    assert_eq!(scene.names(&scene.bob).await, ["bob", "carol"]);
    assert_eq!(admins(&scene).await, ["carol"]);
}

#[tokio::test(start_paused = true)]
async fn the_relays_word_makes_nobody_else_an_admin() {
    let scene = with_heir().await;
    let kind = Some(request::Kind::Deleted(
        scene.alice.profile().account.to_vec(),
    ));
    let deleted = entry::Kind::Request(wire::Request { kind });
    scene
        .bob
        .tap
        .inject([scene.entry(scene.head().cursor.seq + 1, deleted)]);
    scene.settle().await;
    assert_eq!(admins(&scene).await, ["alice"]);
}

#[tokio::test(start_paused = true)]
async fn the_heir_founds_the_successor_that_no_admin_has_after_a_week() {
    let scene = with_heir().await;
    scene.alice.unplug();
    scene.fake_rollback(&scene.bob).await;
    scene.bob.send(scene.group, "waiting").await.unwrap();
    scene.world.skip(6 * DAY).await;
    assert_eq!(scene.info(&scene.bob).await.status, Status::RolledBack);
    scene.world.skip(DAY).await;
    assert_eq!(scene.texts(&scene.carol).await, ["waiting"]);
    assert_eq!(admins(&scene).await, ["alice", "carol"]);
    scene.alice.reconnect().await;
    scene.assert_all_talk(&[&scene.bob, &scene.carol]).await;
}

#[tokio::test(start_paused = true)]
async fn an_heir_is_still_one_in_a_successor() {
    let scene = with_heir().await;
    scene.fake_rollback(&scene.alice).await;
    assert_eq!(scene.info(&scene.bob).await.heir.unwrap(), "carol");
}

#[tokio::test(start_paused = true)]
async fn without_an_heir_a_member_founds_a_group_that_each_user_must_accept() {
    let scene = Scene::start().await;
    scene.alice.unplug();
    scene.fake_rollback(&scene.bob).await;
    scene.bob.send(scene.group, "waiting").await.unwrap();
    let new = scene.bob.refound_group(scene.group).await.unwrap().id;
    quiet().await;
    let (old, shown) = (
        scene.info(&scene.carol).await,
        scene.carol.group(new).await.unwrap(),
    );
    assert_eq!((shown.status, &shown.title), (Status::Request, &old.title));
    assert_eq!(shown.members.len(), 3);
    assert_eq!(
        sheaf_load::stage::texts(&scene.carol, new).await,
        ["waiting"]
    );
    assert_eq!(admins(&scene).await, ["alice"]);
}
