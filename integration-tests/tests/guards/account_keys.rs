//! An owner and a thief who both have an account's recovery phrase.

use std::time::Duration;

use prost::Message;
use sheaf_proto::{
    Reason, Refusal,
    wire::{self, entry, request},
};
use sheaf_sdk::{Client, Contact, Distrust, Error, EventKind, Outcome, RecoveryPhrase, Update};
use tonic::Status as Failure;

use crate::support::{
    hostile::certified,
    scene::Scene,
    tap::entry_in,
    world::{DAY, Member, quiet},
};

/// Bob is an admin, and a thief has recovered a device with his phrase.
async fn robbed() -> (Scene, Member, RecoveryPhrase) {
    let scene = Scene::start().await;
    scene.promote("bob").await;
    scene.say(&scene.bob, "before").await;
    let phrase = scene.bob.recovery_phrase().await.unwrap().unwrap();
    let thief = scene.world.link(&scene.bob).await;
    scene.settle().await;
    (scene, thief, phrase)
}

async fn replace(device: &Client, phrase: Option<RecoveryPhrase>) -> RecoveryPhrase {
    let new = device.replace_account_key(&[], phrase).await.unwrap();
    quiet().await;
    new
}

/// The key of Bob's that has the safety number which he reads out.
async fn verified(member: &Member, bob: &Client) -> Contact {
    let number = bob
        .contacts(member.name())
        .await
        .unwrap()
        .remove(0)
        .safety_number;
    let mut keys = member.contacts("bob").await.unwrap().into_iter();
    keys.find(|it| it.safety_number == number).unwrap()
}

async fn devices(scene: &Scene) -> Vec<sheaf_sdk::DeviceId> {
    let bob = scene.member(&scene.carol, "bob").await;
    bob.devices.into_iter().map(|it| it.id).collect()
}

#[tokio::test(start_paused = true)]
async fn the_owner_keeps_name_role_and_history_and_the_old_phrase_is_worth_nothing() {
    let (mut scene, thief, old) = robbed().await;
    let before = verified(&scene.carol, &scene.bob).await;
    let new = replace(&scene.bob, None).await;
    scene.bob.restart().await;

    let after = verified(&scene.carol, &scene.bob).await;
    assert!(after.trusted && after.safety_number != before.safety_number);
    let events = scene.events(&scene.carol).await;
    assert!(
        events
            .iter()
            .any(|it| matches!(it, EventKind::Changed(it) if it.rekeyed == ["bob"]))
    );
    assert!(
        !events
            .iter()
            .any(|it| matches!(it, EventKind::Untrusted { .. }))
    );
    assert!(scene.member(&scene.carol, "bob").await.admin);
    assert_eq!(devices(&scene).await, [scene.bob.profile().device]);
    scene.assert_all_talk(&[&scene.bob, &scene.carol]).await;
    assert_eq!(scene.texts(&scene.bob).await[0], "before");
    assert_eq!(scene.texts(&thief).await, [""; 0]);

    let refused = scene.world.recover("bob", old.clone()).await.map(drop);
    assert!(
        refused
            .as_ref()
            .is_err_and(|it| it.to_string().contains("replaced")),
        "{refused:?}"
    );
    assert!(scene.bob.delete_account(Some(old)).await.is_err());
    assert_eq!(thief.sync().await, Err(Error::Revoked));
    let laptop = scene.world.recover("bob", new).await.unwrap();
    scene.settle().await;
    scene
        .assert_all_talk(&[&laptop, &scene.bob, &scene.carol])
        .await;

    // Somebody who first meets the account now, and a second replacement.
    let dave = scene.join("dave").await;
    let kept = [laptop.profile().device];
    scene.bob.replace_account_key(&kept, None).await.unwrap();
    scene.settle().await;
    assert!(verified(&dave, &laptop).await.trusted);
    let direct = dave.direct("bob").await.unwrap().id;
    dave.send(direct, "hello").await.unwrap();
    scene.assert_all_talk(&[&laptop, &scene.bob, &dave]).await;
    scene.world.skip(8 * DAY).await;
    scene.assert_all_talk(&[&laptop, &scene.bob, &dave]).await;
    assert_eq!(scene.reports(&dave).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_thief_who_is_first_gets_neither_trust_nor_role_and_the_owner_comes_back() {
    let (scene, thief, old) = robbed().await;
    let seen = verified(&scene.carol, &scene.bob).await;
    replace(&thief, Some(old)).await;
    for member in [&scene.alice, &scene.carol] {
        scene
            .assert_blocked(member, "bob", Distrust::Replaced)
            .await;
    }
    assert!(!scene.member(&scene.carol, "bob").await.admin);
    // The number that she compared a moment ago does not stand for the thief's key.
    assert!(scene.carol.trust("bob", seen.account).await.is_err());
    assert_eq!(scene.bob.sync().await, Err(Error::Revoked));

    let new = replace(&scene.bob, None).await;
    scene.bob.reconnect().await;
    let laptop = scene.world.recover("bob", new).await.unwrap();
    scene.settle().await;
    let dave = scene.world.register("dave").await;
    assert!(matches!(
        dave.direct("bob").await,
        Err(Error::Untrusted { .. })
    ));
    assert!(thief.delete_account(None).await.is_err());
    let revoked = thief.revoke_device(laptop.profile().device, None).await;
    let refusal = revoked.and_then(Outcome::done).unwrap_err().to_string();
    assert!(refusal.contains("has endorsed that device"), "{refusal}");
    for member in [&scene.carol, &scene.alice] {
        assert_eq!(member.contacts("bob").await.unwrap().len(), 2);
        let key = verified(member, &scene.bob).await;
        assert!(!key.trusted);
        member.trust("bob", key.account).await.unwrap();
    }
    scene.settle().await;
    let own = [&scene.bob, &laptop].map(|it| it.profile().device);
    assert_eq!(devices(&scene).await, own);
    (scene.assert_all_talk(&[&scene.bob, &laptop, &scene.carol])).await;
    assert_eq!(scene.texts(&thief).await, [""; 0]);
    assert_eq!(scene.texts(&scene.bob).await[0], "before");
}

#[tokio::test(start_paused = true)]
async fn a_thief_who_is_second_blocks_sending_only_until_the_owner_is_verified() {
    let (scene, thief, old) = robbed().await;
    replace(&scene.bob, None).await;
    let key = verified(&scene.alice, &scene.bob).await.account;
    scene.alice.trust("bob", key).await.unwrap();
    replace(&thief, Some(old)).await;

    scene.say(&scene.alice, "she has verified him").await;
    scene
        .assert_blocked(&scene.carol, "bob", Distrust::Replaced)
        .await;
    scene.carol.trust("bob", key).await.unwrap();
    scene.assert_all_talk(&[&scene.bob, &scene.carol]).await;
    assert_eq!(devices(&scene).await, [scene.bob.profile().device]);
    assert!(scene.member(&scene.carol, "bob").await.admin);
    assert_eq!(scene.texts(&thief).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_thief_does_not_become_known_by_founding_a_group_or_keeping_the_owners_device() {
    let (scene, thief, old) = robbed().await;
    thief.create_group("mine", &["carol"]).await.unwrap();
    let kept = [scene.bob.profile().device];
    thief.replace_account_key(&kept, Some(old)).await.unwrap();
    scene.settle().await;
    scene
        .assert_blocked(&scene.carol, "bob", Distrust::Replaced)
        .await;
    scene
        .assert_blocked(&scene.bob, "bob", Distrust::Replaced)
        .await;
    assert!(!scene.member(&scene.carol, "bob").await.admin);
    assert!(scene.bob.recovery_phrase().await.unwrap().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_thief_does_not_become_known_by_leaving_the_old_groups_or_by_a_successor() {
    for leaves in [true, false] {
        let scene = Scene::start().await;
        scene.world.skip(8 * DAY).await;
        let old = scene.bob.recovery_phrase().await.unwrap();
        let thief = scene.world.link(&scene.bob).await;
        scene.settle().await;
        let own = thief.create_group("mine", &["carol"]).await.unwrap().id;
        match leaves {
            true => drop(thief.leave(scene.group).await.unwrap()),
            false => scene.fake_rollback(&thief).await,
        }
        scene.settle().await;
        replace(&thief, old).await;
        let refused = scene.carol.send(own, "a secret").await.map(drop);
        assert!(
            matches!(refused, Err(Error::Untrusted { .. })),
            "{refused:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_laptop_that_is_a_week_old_keeps_role_and_trust_also_for_a_contact_who_was_away() {
    let scene = Scene::start().await;
    scene.promote("bob").await;
    scene.bob.create_group("other", &["carol"]).await.unwrap();
    scene.world.skip(DAY).await;
    scene.carol.unplug();
    let old = scene.bob.recovery_phrase().await.unwrap();
    let laptop = scene.world.link(&scene.bob).await;
    scene.settle().await;
    scene.world.skip(6 * DAY).await;
    scene.rotate(&scene.alice).await;
    scene.world.skip(2 * DAY).await;
    replace(&laptop, old).await;
    scene.carol.reconnect().await;
    assert!(scene.member(&scene.carol, "bob").await.admin);
    scene.assert_all_talk(&[&laptop, &scene.carol]).await;
}

#[tokio::test(start_paused = true)]
async fn a_contact_who_shares_no_group_then_follows_the_key_when_they_meet_again() {
    let scene = Scene::start().await;
    scene.remove("carol").await;
    replace(&scene.bob, None).await;
    scene.add(&scene.carol).await;
    scene.assert_all_talk(&[&scene.bob, &scene.carol]).await;
}

#[tokio::test(start_paused = true)]
async fn a_new_key_revives_no_removal_that_was_undone_while_the_contact_was_out() {
    let scene = Scene::start().await;
    scene.remove("bob").await;
    scene.remove("carol").await;
    scene.add(&scene.bob).await;
    replace(&scene.bob, None).await;
    scene.add(&scene.carol).await;
    scene.assert_all_talk(&[&scene.bob, &scene.carol]).await;
}

#[tokio::test(start_paused = true)]
async fn a_relay_gets_no_device_of_the_old_phrase_into_a_successor() {
    let (scene, _thief, old) = robbed().await;
    let bundle = certified(&scene.world, "bob", &old);
    replace(&scene.bob, None).await;
    scene.alice.tap.intercept("ClaimKeyPackages", move |call| {
        let bundle = bundle.clone();
        async move {
            let mut answer =
                wire::ClaimKeyPackagesResponse::decode(&call.forward().await?[..]).unwrap();
            for claim in answer
                .claims
                .iter_mut()
                .filter(|it| !it.histories.is_empty())
            {
                (claim.histories, claim.revocations) = Default::default();
                claim.bundles = vec![bundle.clone()];
            }
            Ok(answer.encode_to_vec())
        }
    });
    // Otherwise he would found the successor himself.
    scene.bob.unplug();
    scene.fake_rollback(&scene.alice).await;
    assert_eq!(scene.names(&scene.carol).await, ["alice", "carol"]);
}

#[tokio::test(start_paused = true)]
async fn a_phrase_is_not_lost_with_a_key_that_the_relay_refuses_and_passes_on() {
    let (scene, _thief, old) = robbed().await;
    scene.bob.tap.withhold();
    scene.bob.tap.intercept("ReplaceKey", async |call| {
        let refusal = Refusal::new(Reason::Invalid, "no");
        call.forward().await.and(Err(refusal.into()))
    });
    scene.bob.replace_account_key(&[], None).await.unwrap_err();
    scene.bob.tap.behave();
    scene.bob.reconnect().await;
    let new = scene.bob.recovery_phrase().await.unwrap().unwrap();
    assert_ne!(new.words(), old.words());
    scene.world.recover("bob", new).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_may_have_been_taken_is_not_repeated_with_other_devices() {
    let (scene, laptop, _) = robbed().await;
    (scene.bob.tap).intercept("ReplaceKey", async |_| Err(Failure::unavailable("cut")));
    let kept = [laptop.profile().device];
    scene
        .bob
        .replace_account_key(&kept, None)
        .await
        .unwrap_err();
    scene.bob.tap.behave();
    let refused = scene.bob.replace_account_key(&[], None).await.unwrap_err();
    assert!(
        refused.to_string().contains(&kept[0].to_string()),
        "{refused}"
    );
    scene.bob.replace_account_key(&kept, None).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_owner_who_has_lost_every_device_is_back_once_verified() {
    let scene = Scene::start().await;
    let direct = scene.carol.direct("bob").await.unwrap().id;
    let old = scene.bob.recovery_phrase().await.unwrap().unwrap();
    let laptop = scene.world.link(&scene.bob).await;
    scene.settle().await;
    scene.bob.close().await.unwrap();
    replace(&laptop, Some(old)).await;
    for member in [&scene.alice, &scene.carol] {
        scene
            .assert_blocked(member, "bob", Distrust::Replaced)
            .await;
        let key = verified(member, &laptop).await.account;
        member.trust("bob", key).await.unwrap();
    }
    scene.assert_all_talk(&[&laptop, &scene.carol]).await;
    let update = Update::default().disappear_after(Duration::from_secs(DAY));
    laptop.update_group(direct, update).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn an_objection_that_is_too_late_changes_nothing() {
    let (scene, thief, old) = robbed().await;
    replace(&scene.bob, None).await;
    scene.world.skip(31 * DAY).await;
    let late = thief.replace_account_key(&[], Some(old)).await.unwrap_err();
    assert!(late.to_string().contains("30 days"), "{late}");
    assert!(thief.recovery_phrase().await.unwrap().is_none());
    scene.assert_all_talk(&[&scene.bob, &scene.carol]).await;
}

#[tokio::test(start_paused = true)]
async fn a_replacement_that_the_relay_hides_is_committed_by_its_own_device() {
    let (scene, thief, _) = robbed().await;
    scene
        .bob
        .tap
        .intercept("ReplaceKey", async |_| Ok(Vec::new()));
    replace(&scene.bob, None).await;
    assert!(verified(&scene.carol, &scene.bob).await.trusted);
    scene.assert_all_talk(&[&scene.bob, &scene.carol]).await;
    assert_eq!(devices(&scene).await, [scene.bob.profile().device]);
    assert_eq!(scene.texts(&thief).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_phrase_is_not_lost_with_the_relays_answer() {
    let (mut scene, _thief, old) = robbed().await;
    let is_key = |it: &wire::Entry| matches!(&it.kind, Some(entry::Kind::Request(it)) if matches!(it.kind, Some(request::Kind::Replacement(_))));
    (scene.bob.tap)
        .rewrite(move |mut it| entry_in(&mut it).is_none_or(|it| !is_key(it)).then_some(it));
    scene.bob.tap.intercept("ReplaceKey", async |call| {
        call.forward().await.and(Err(Failure::unavailable("cut")))
    });
    let lost = scene.bob.replace_account_key(&[], None).await;
    assert!(matches!(lost, Err(Error::Offline(_))), "{lost:?}");
    scene.bob.tap.behave();
    scene.bob.restart().await;

    let new = scene.bob.recovery_phrase().await.unwrap().unwrap();
    assert_ne!(new.words(), old.words());
    assert_eq!(replace(&scene.bob, Some(old)).await.words(), new.words());
    let laptop = scene.world.recover("bob", new).await.unwrap();
    scene.settle().await;
    scene.assert_all_talk(&[&laptop, &scene.carol]).await;
}

#[tokio::test(start_paused = true)]
async fn a_new_key_and_its_role_reach_a_successor_whoever_founds_it() {
    for bob_founds in [false, true] {
        let (scene, _thief, _) = robbed().await;
        replace(&scene.bob, None).await;
        scene
            .fake_rollback(if bob_founds { &scene.bob } else { &scene.alice })
            .await;
        let key = verified(&scene.carol, &scene.bob).await.account;
        let machine = scene.carol.machine(scene.group).await.unwrap();
        assert_ne!(machine.public().group(), scene.group);
        assert_eq!(machine.public().key_id(scene.bob.profile().account), key);
        assert!(scene.member(&scene.carol, "bob").await.admin);
        scene.assert_all_talk(&[&scene.bob, &scene.carol]).await;
    }
}
