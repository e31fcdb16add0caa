//! What an archive gives away, and restoring from one late, twice or with a crash.

use std::time::Duration;

use futures_util::future::join_all;
use sheaf_sdk::{Client, Error, Passphrase, Restored, Status};

use crate::{
    erasure::holds,
    own_data::listed,
    support::{
        mortal::Mortal,
        scene::Scene,
        world::{DAY, quiet},
    },
};

fn passphrase() -> Passphrase {
    Passphrase::new("open sesame").unwrap()
}

pub(crate) async fn back_up(member: &Client) -> Vec<u8> {
    let (mut archive, mut bytes) = (
        member.back_up(passphrase(), true).await.unwrap(),
        Vec::new(),
    );
    while let Some(piece) = archive.next().await.unwrap() {
        bytes.extend(piece);
    }
    bytes
}

pub(crate) async fn restore(member: &Client, archive: &[u8]) -> Result<Restored, Error> {
    member.restore(passphrase(), archive).await
}

#[tokio::test(start_paused = true)]
async fn an_archive_has_no_secret_of_the_device_or_of_a_group() {
    let scene = Scene::start().await;
    scene.say(&scene.alice, "a text").await;
    let page = scene.alice.first_archive_page().await.unwrap();
    assert!(holds(&page, b"a text") && !holds(&back_up(&scene.alice).await, b"a text"));
    let secrets = scene.alice.secrets().await.unwrap();
    assert!(secrets.len() > 6 && !secrets.iter().any(|it| holds(&page, it.expose())));
}

#[tokio::test(start_paused = true)]
async fn a_group_that_was_restored_before_the_device_is_added_again_goes_on() {
    let scene = Scene::start().await;
    let (alice, bob, group) = (&scene.alice, &scene.bob, scene.group);
    scene.say(bob, "old").await;
    let direct = bob.direct("alice").await.unwrap().id;
    bob.send(direct, "between us").await.unwrap();
    quiet().await;
    let (archive, phrase) = (back_up(bob).await, bob.recovery_phrase().await.unwrap());
    [alice, bob, &scene.carol].iter().for_each(|it| it.unplug());
    let mut phone = scene.world.recover("bob", phrase.unwrap()).await.unwrap();
    assert_eq!(restore(&phone, &archive).await.unwrap().messages, 2);
    phone.restart().await;
    assert_eq!(
        phone.send(group, "x").await,
        Err(Error::Inactive(Status::Removed))
    );

    alice.reconnect().await;
    scene.world.skip(60).await;
    for (group, old) in [(group, "old"), (direct, "between us")] {
        alice.send(group, "new").await.unwrap();
        quiet().await;
        assert_eq!(listed(&phone, group).await, [old, "new"]);
        let info = phone.group(group).await.unwrap();
        assert_eq!((info.status, info.unread), (Status::Active, 1));
    }
    assert_eq!(phone.groups().await.unwrap().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn archives_keep_their_order_and_bring_back_only_what_the_retention_took() {
    let scene = Scene::start().await;
    let (alice, bob, group) = (&scene.alice, &scene.bob, scene.group);
    scene.say(alice, "one").await;
    let older = back_up(bob).await;
    bob.clear_history(group).await.unwrap();
    scene.world.skip(DAY / 2).await;
    scene.say(alice, "two").await;
    let unwanted = alice.send(group, "unwanted").await.unwrap().id;
    quiet().await;
    let newer = back_up(bob).await;
    let phone = scene.world.link(bob).await;
    quiet().await;
    scene.say(alice, "three").await;
    bob.delete_for_me(group, &[unwanted]).await.unwrap();
    for archive in [&newer, &older] {
        assert_eq!(restore(&phone, archive).await.unwrap().messages, 1);
    }
    assert_eq!(listed(&phone, group).await, ["one", "two", "three"]);
    assert_eq!(restore(bob, &older).await.unwrap().messages, 0);

    phone
        .set_retention(Some(Duration::from_secs(DAY / 4)))
        .await
        .unwrap();
    assert_eq!(restore(&phone, &older).await.unwrap().messages, 0);
    assert_eq!(listed(&phone, group).await, ["two", "three"]);
    phone.set_retention(None).await.unwrap();
    assert_eq!(restore(&phone, &older).await.unwrap().messages, 1);

    // The next generation gets all of it from one archive.
    let laptop = scene.world.link(bob).await;
    assert_eq!(
        restore(&laptop, &back_up(&phone).await)
            .await
            .unwrap()
            .messages,
        3
    );
    assert_eq!(listed(&laptop, group).await, ["one", "two", "three"]);
}

#[tokio::test(start_paused = true)]
async fn a_restore_that_is_killed_after_any_write_leaves_a_sound_history_and_is_finished_by_the_next()
 {
    let scene = Scene::start().await;
    let (alice, bob, group) = (&scene.alice, &scene.bob, scene.group);
    // Two pages.
    let old = Vec::from_iter((0..4).map(|it| it.to_string().repeat(100_000)));
    join_all(old.iter().map(|it| alice.send(group, it))).await;
    quiet().await;
    let (archive, phrase) = (back_up(bob).await, bob.recovery_phrase().await.unwrap());
    let (store, options) = Mortal::new();
    let mut phone = scene
        .world
        .recover_with(options, "bob", phrase.unwrap())
        .await
        .unwrap();
    quiet().await;
    // Two batches.
    let new = Vec::from_iter((0..300).map(|it| it.to_string()));
    let sent = join_all(new.iter().map(|it| alice.send(group, it))).await;
    quiet().await;
    phone
        .mark_read(group, Some(sent[19].as_ref().unwrap().id))
        .await
        .unwrap();
    quiet().await;

    let mut kills = 0;
    loop {
        let outcome = store.kill_during(restore(&phone, &archive)).await;
        phone.restart().await;
        let texts = listed(&phone, group).await;
        assert!(texts.ends_with(&new) && old.starts_with(&texts[..texts.len() - new.len()]));
        let unread = phone
            .timeline(group, Default::default(), 1, false)
            .await
            .unwrap()
            .first_unread;
        assert_eq!(unread, Some(sent[20].as_ref().unwrap().id));
        assert_eq!(scene.info(&phone).await.unread, 280);
        if outcome.is_ok() {
            assert!(texts.len() == 304 && kills >= 2, "{kills}");
            break;
        }
        kills += 1;
        assert!(kills < 12);
    }
}
