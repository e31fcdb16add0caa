//! What an account's devices share: blocks, trust and revocations.

use sheaf_proto::wire::{self, choice, content::Kind};
use sheaf_sdk::{Client, Error, EventKind, Outcome, Preference};

use crate::support::{
    hostile::Hostile,
    scene::Scene,
    world::{DAY, Member, quiet},
};

async fn trusts(member: &Client, name: &str) -> bool {
    member.contacts(name).await.unwrap()[0].trusted
}

pub(crate) async fn with_tablet() -> (Scene, Member) {
    let scene = Scene::start().await;
    let tablet = scene.world.link(&scene.bob).await;
    scene.settle().await;
    (scene, tablet)
}

#[tokio::test(start_paused = true)]
async fn choices_reach_every_device_and_those_made_offline_merge() {
    let (scene, tablet) = with_tablet().await;
    let (phone, carol) = (&scene.bob, scene.carol.profile().account);
    phone.block("mallory").await.unwrap();
    phone.distrust("carol", carol).await.unwrap();
    quiet().await;
    assert_eq!(tablet.blocked().await.unwrap(), ["mallory"]);
    let refused = tablet.send(scene.group, "for all").await;
    assert!(
        matches!(refused, Err(Error::Untrusted { .. })),
        "{refused:?}"
    );

    phone.unplug();
    tablet.unplug();
    phone.block("eve").await.unwrap();
    phone.block("oscar").await.unwrap();
    scene.world.skip(60).await;
    tablet.unblock("mallory").await.unwrap();
    tablet.unblock("oscar").await.unwrap();
    tablet.trust("carol", carol).await.unwrap();
    // The later choice holds, though the earlier one is the last to arrive.
    tablet.reconnect().await;
    phone.reconnect().await;
    let laptop = scene.world.link(phone).await;
    quiet().await;
    for device in [phone, &tablet, &laptop] {
        assert_eq!(device.blocked().await.unwrap(), ["eve"]);
        assert!(trusts(device, "carol").await);
        assert_eq!(device.groups().await.unwrap().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_device_that_missed_a_choice_or_never_saw_the_key_learns_of_it() {
    let scene = Scene::start().await;
    let carol = scene.carol.profile().account;
    scene.remove("carol").await;
    scene.bob.distrust("carol", carol).await.unwrap();
    let tablet = scene.world.link(&scene.bob).await;
    quiet().await;
    assert!(!trusts(&tablet, "carol").await);

    // The relay's retention passes while the tablet is away.
    tablet.unplug();
    scene.bob.block("eve").await.unwrap();
    quiet().await;
    scene.world.skip(3 * DAY).await;
    scene.world.relay.expire().await;
    tablet.reconnect().await;
    assert_eq!(tablet.blocked().await.unwrap(), ["eve"]);
}

#[tokio::test(start_paused = true)]
async fn choices_count_only_from_an_own_group() {
    let scene = Scene::start().await;
    // With both devices there before the add, the log has no arrival.
    let dave = scene.world.register("dave").await;
    let tablet = scene.world.link(&dave).await;
    scene.add(&dave).await;
    for (id, forger) in [(1, &scene.carol), (2, &tablet)] {
        let choice = wire::Choice {
            stamp: 1,
            name: "eve".into(),
            kind: Some(choice::Kind::Blocked(true)),
        };
        let state = wire::PrivateState {
            choices: vec![choice],
            ..Default::default()
        };
        let mut forger = Hostile::take_over(&scene, forger).await;
        forger
            .say(
                [id; 16].into(),
                wire::Content::new(0, Kind::PrivateState(state)),
            )
            .await;
    }
    assert_eq!(dave.blocked().await.unwrap(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_revocation_is_queued_offline_and_a_later_device_learns_what_the_relay_hides() {
    let (scene, stolen) = with_tablet().await;
    let (phone, device) = (&scene.bob, stolen.profile().device);
    phone.unplug();
    let outcome = phone.revoke_device(device, None).await.unwrap();
    assert!(
        matches!(outcome, Outcome::Queued(Error::Offline(_))),
        "{outcome:?}"
    );
    phone.tap.intercept("Revoke", async |_| Ok(Vec::new()));
    phone.reconnect().await;
    let public = scene.carol.machine(scene.group).await.unwrap();
    assert!(public.public().is_revoked(device));

    let laptop = scene.world.link(phone).await;
    quiet().await;
    let listed = phone.devices().await.unwrap();
    assert!(
        listed.iter().all(|it| it.id != device),
        "the laptop has told the relay"
    );
    assert_eq!(laptop.groups().await.unwrap().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_old_choice_neither_leaves_a_conversation_nor_readmits_a_removed_member() {
    let (scene, tablet) = with_tablet().await;
    let (phone, dave) = (&scene.bob, scene.join("dave").await);
    phone.block("eve").await.unwrap();
    quiet().await;
    // The tablet reads its own group last.
    tablet
        .tap
        .rewrite(|it| (!it.group.starts_with(b"sheaf1")).then_some(it));
    phone.block("carol").await.unwrap();
    phone.unblock("carol").await.unwrap();
    phone.trust("dave", dave.profile().account).await.unwrap();
    let direct = phone.direct("carol").await.unwrap().id;
    scene.promote("carol").await;
    scene.carol.tap.withhold();
    scene.alice.remove(scene.group, &["dave"]).await.unwrap();
    quiet().await;
    scene.carol.tap.behave();
    scene.fake_rollback(&scene.carol).await;
    tablet.tap.behave();
    tablet.reconnect().await;

    tablet.send(direct, "still here").await.unwrap();
    let refused = tablet.send(scene.group, "not for dave").await;
    assert!(
        matches!(refused, Err(Error::Untrusted { .. })),
        "{refused:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn the_preferences_in_one_message_give_their_conversation_one_event() {
    let (scene, tablet) = with_tablet().await;
    let other = tablet.direct("carol").await.unwrap().id;
    let changes = [
        Preference::Archived(true),
        Preference::MutedUntil(u64::MAX),
        Preference::MarkedUnread(true),
    ];
    scene
        .bob
        .set_preferences(scene.group, &changes)
        .await
        .unwrap();
    tablet.set_preferences(other, &changes).await.unwrap();
    quiet().await;
    tablet.close().await.unwrap();
    let laptop = scene.world.link(&scene.bob).await;
    quiet().await;
    for group in [scene.group, other] {
        assert!(laptop.group(group).await.unwrap().preferences.archived);
        let events = laptop.group_events(group, 0).await.unwrap();
        let told = events
            .iter()
            .filter(|it| it.kind == EventKind::PreferencesChanged);
        assert_eq!(told.count(), 1);
    }
}
