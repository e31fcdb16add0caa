//! A relay that gives two people different keys for one name.

use std::sync::OnceLock;

use prost::Message;
use sheaf_proto::{
    AccountId,
    directory::{Head, Listings, place_of},
    wire,
};
use sheaf_sdk::{Distrust, Event, EventKind, SkipReason};

use crate::{
    identities::{offer, swap_key},
    support::{
        hostile::certified,
        scene::{Report, Scene},
        world::{DAY, Member, quiet},
    },
};

/// From now on the member alone is shown a log that goes on from its last head, `eras` later. That lists
/// the scene's members, but for what is in `changes`.
fn fork(scene: &Scene, member: &Member, eras: u64, changes: &[(&str, AccountId)]) {
    let (realm, seed) = (scene.world.realm.clone(), scene.world.relay.log_key());
    let listing = |(name, account): (&str, AccountId)| {
        vec![wire::Listing {
            place: place_of(&realm, name).to_vec(),
            keys: vec![account.to_vec()],
        }]
    };
    let members =
        [&scene.alice, &scene.bob, &scene.carol].map(|it| (it.name(), it.profile().account));
    let all = members.iter().chain(changes);
    let listings = all.fold(Listings::default(), |all, it| {
        all.with(&realm, listing(*it))
    });
    let (own, signed) = (member.name().to_owned(), OnceLock::new());
    member.tap.intercept("LookUp", move |call| {
        let request = wire::LookUpRequest::decode(call.request()).unwrap();
        let prove = |name: &String| listings.prove(&place_of(&realm, name));
        let known = Head::unverified(&realm, request.known.unwrap());
        let key = realm.suite().signatures().signer(&seed);
        let next = (known.era() + eras, &listings);
        let head = signed.get_or_init(|| Head::sign(&realm, &*key, Some(&known), next));
        let is_new = head.hash() != known.hash();
        let head = wire::AuditedHead {
            head: Some(head.as_wire().clone()),
            own: Some(prove(&own)),
        };
        let answer = wire::LookUpResponse {
            heads: Vec::from_iter(is_new.then_some(head)),
            names: request.names.iter().map(prove).collect(),
            ..Default::default()
        };
        std::future::ready(Ok(answer.encode_to_vec()))
    });
}

/// Lets devices make so many of their regular checks.
async fn check(scene: &Scene, times: u64) {
    for _ in 0..times {
        scene.world.skip(2 * DAY).await;
    }
}

/// The log has listed the three, and they have all seen that.
async fn listed() -> Scene {
    let scene = Scene::start().await;
    scene.world.skip(DAY).await;
    scene.assert_all_talk(&[&scene.bob, &scene.carol]).await;
    scene
}

/// Bob is given another key for Dave, whom he has never met. Gives that key.
async fn meet_impostor(scene: &Scene) -> AccountId {
    let own = scene.bob.create_group("own", &[""; 0]).await.unwrap().id;
    swap_key(scene, &scene.bob, "dave");
    // The relay refuses the commit, unless the log has shown the key to be false before that.
    let added = scene.bob.add(own, &["dave"]).await;
    assert!(!added.is_ok_and(|it| it.done().unwrap().is_empty()));
    scene.bob.tap.behave();
    scene.bob.contacts("dave").await.unwrap()[0].account
}

#[tokio::test(start_paused = true)]
async fn an_honest_relay_is_never_accused() {
    let scene = listed().await;
    let dave = scene.join("dave").await;
    for _ in 0..4 {
        scene.world.skip(3 * DAY).await;
        scene.assert_all_talk(&[&scene.bob, &dave]).await;
    }
    for member in [&scene.alice, &scene.bob, &dave] {
        assert_eq!(scene.reports(member).await, []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_that_the_log_does_not_list_loses_its_trust() {
    for is_listed in [true, false] {
        let scene = listed().await;
        let _dave = match is_listed {
            true => Some(scene.world.register("dave").await),
            false => None,
        };
        scene.world.skip(DAY).await;
        meet_impostor(&scene).await;
        quiet().await;
        // An account that is new gets a week to be listed.
        assert_eq!(
            scene.bob.contacts("dave").await.unwrap()[0].trusted,
            !is_listed
        );
        check(&scene, 5).await;
        assert!(!scene.bob.contacts("dave").await.unwrap()[0].trusted);
    }
}

#[tokio::test(start_paused = true)]
async fn a_member_whom_the_log_lists_otherwise_blocks_sending_until_verified() {
    let scene = listed().await;
    fork(&scene, &scene.bob, 0, &[("dave", [7; 32].into())]);
    let dave = scene.join("dave").await;
    scene.world.skip(DAY).await;
    scene
        .assert_blocked(&scene.bob, "dave", Distrust::NotLogged)
        .await;
    scene
        .bob
        .trust("dave", dave.profile().account)
        .await
        .unwrap();
    scene.world.skip(DAY).await;
    scene.say(&scene.bob, "verified").await;
}

#[tokio::test(start_paused = true)]
async fn a_relay_that_shows_two_logs_is_caught_once_those_people_talk() {
    let scene = listed().await;
    let impostor = meet_impostor(&scene).await;
    fork(&scene, &scene.bob, 0, &[("dave", impostor)]);
    let _dave = scene.world.register("dave").await;
    scene.world.skip(DAY).await;
    assert!(scene.bob.contacts("dave").await.unwrap()[0].trusted);
    assert_eq!(scene.reports(&scene.bob).await, []);

    scene.say(&scene.carol, "hello").await;
    scene
        .assert_fault(&scene.bob, "carol has been shown another log of keys")
        .await;
}

#[tokio::test(start_paused = true)]
async fn a_relay_that_pleads_a_restore_is_reported_and_must_list_one_key_again() {
    let scene = listed().await;
    let impostor = meet_impostor(&scene).await;
    fork(&scene, &scene.bob, 0, &[("dave", impostor)]);
    let dave = scene.world.register("dave").await;
    scene.world.skip(DAY).await;
    scene.bob.tap.behave();
    // The real relay finds its own signature on a head that it lacks.
    scene.say(&scene.bob, "hello").await;
    check(&scene, 2).await;
    for member in [&scene.bob, &scene.carol] {
        let events = scene.events(member).await;
        assert!(events.contains(&EventKind::KeyLogRestored));
        assert_eq!(scene.reports(member).await, []);
    }
    assert!(!scene.bob.contacts("dave").await.unwrap()[0].trusted);
    let own = scene.bob.create_group("own", &[dave.name()]).await.unwrap();
    assert_eq!(
        own.skipped.done().unwrap()[0].reason,
        SkipReason::KeyChanged
    );
}

#[tokio::test(start_paused = true)]
async fn a_relay_that_gives_a_device_an_era_of_its_own_is_reported() {
    let scene = listed().await;
    fork(&scene, &scene.bob, 1, &[]);
    check(&scene, 1).await;
    let events = scene.events(&scene.bob).await;
    assert!(events.contains(&EventKind::KeyLogRestored));
}

#[tokio::test(start_paused = true)]
async fn a_key_that_the_log_lists_as_replaced_loses_its_trust() {
    for is_explained in [true, false] {
        let scene = listed().await;
        let dave = scene.world.register("dave").await;
        let old = dave.recovery_phrase().await.unwrap().unwrap();
        dave.replace_account_key(&[], None).await.unwrap();
        check(&scene, 1).await;
        if !is_explained {
            (scene.bob.tap).intercept("GetAccount", async |_| Ok(Vec::new()));
        }
        let own = scene.bob.create_group("own", &[""; 0]).await.unwrap().id;
        offer(&scene.bob, certified(&scene.world, "dave", &old));
        let _refused = scene.bob.add(own, &["dave"]).await;
        check(&scene, if is_explained { 0 } else { 5 }).await;
        quiet().await;
        let keys = scene.bob.contacts("dave").await.unwrap();
        assert!(!keys.is_empty() && keys.iter().all(|it| !it.trusted));
    }
}

#[tokio::test(start_paused = true)]
async fn a_device_sees_a_later_key_under_its_own_name_that_the_relay_hides() {
    let scene = listed().await;
    let dave = scene.world.register("dave").await;
    let own = dave.create_group("own", &[""; 0]).await.unwrap().id;
    let old = dave.recovery_phrase().await.unwrap().unwrap();
    dave.tap.withhold();
    dave.tap.intercept("GetAccount", async |_| Ok(Vec::new()));
    let thief = scene.world.recover("dave", old.clone()).await.unwrap();
    let kept = [dave.profile().device];
    thief.replace_account_key(&kept, Some(old)).await.unwrap();
    check(&scene, 6).await;
    let events = dave.group_events(own, 0).await.unwrap();
    let is_told = |it: &Event| matches!(&it.kind, EventKind::RelayFault { detail, .. } if detail.contains("does not explain"));
    assert!(events.iter().any(is_told), "{events:?}");
}

#[tokio::test(start_paused = true)]
async fn a_device_sees_another_key_under_its_own_name() {
    let scene = listed().await;
    fork(&scene, &scene.bob, 0, &[("bob", [7; 32].into())]);
    for _ in 0..2 {
        scene.world.skip(DAY).await;
    }
    scene
        .assert_fault(&scene.bob, "another key under this account's name")
        .await;
    assert_eq!(scene.reports(&scene.bob).await, [Report::RelayFault]);
}

#[tokio::test(start_paused = true)]
async fn a_relay_gains_nothing_by_keeping_the_log_from_a_device() {
    let scene = listed().await;
    scene.bob.tap.intercept("LookUp", async |_| {
        Err(sheaf_proto::Refusal::new(sheaf_proto::Reason::Invalid, "no").into())
    });
    let _dave = scene.world.register("dave").await;
    scene.world.skip(DAY).await;
    scene.say(&scene.carol, "hello").await;
    // One refusal is no fault, however long the device then takes to ask again.
    check(&scene, 1).await;
    assert_eq!(scene.reports(&scene.bob).await, []);
    check(&scene, 4).await;
    scene
        .assert_fault(&scene.bob, "that the relay does not show")
        .await;
}
