//! A relay that lies about who is who, who is revoked and who was removed.

use prost::Message;
use sheaf_load::stage::found;
use sheaf_proto::wire::{self, entry};
use sheaf_sdk::{Client, Distrust, EventKind, Outcome, SkipReason, Status, testing::Proposal};

use crate::support::{
    hostile::{Hostile, impostor},
    scene::Scene,
    world::Member,
};

/// Makes the directory answer the member's claims with another account of this name.
pub(crate) fn swap_key(scene: &Scene, member: &Member, name: &str) {
    offer(member, impostor(&scene.world, name));
}

/// Makes the directory answer the member's claims with this package alone.
pub(crate) fn offer(member: &Member, bundle: wire::KeyBundle) {
    let claims = vec![wire::Claim {
        known: true,
        bundles: vec![bundle],
        ..wire::Claim::default()
    }];
    let answer = wire::ClaimKeyPackagesResponse { claims }.encode_to_vec();
    member.tap.intercept("ClaimKeyPackages", move |_| {
        std::future::ready(Ok(answer.clone()))
    });
}

/// For each key that the client has seen under `name`: whether it is trusted, and its safety number.
async fn keys_seen(client: &Client, name: &str) -> Vec<(bool, String)> {
    let contacts = client.contacts(name).await.unwrap();
    contacts
        .into_iter()
        .map(|it| (it.trusted, it.safety_number))
        .collect()
}

async fn assert_dave_is_skipped(scene: &Scene, reason: SkipReason) {
    let outcome = scene.alice.add(scene.group, &["dave"]).await.unwrap();
    let skipped = outcome.done().unwrap().into_iter();
    assert_eq!(Vec::from_iter(skipped.map(|it| it.reason)), [reason]);
}

#[tokio::test(start_paused = true)]
async fn a_swapped_account_key_is_not_added() {
    let scene = Scene::start().await;
    let dave = scene.world.register("dave").await;
    found(&dave, &[&scene.alice]).await;

    swap_key(&scene, &scene.alice, "dave");
    assert_dave_is_skipped(&scene, SkipReason::KeyChanged).await;
    assert_eq!(scene.names(&scene.alice).await, ["alice", "bob", "carol"]);
    let (seen, daves) = (
        keys_seen(&scene.alice, "dave").await,
        keys_seen(&dave, "alice").await,
    );
    assert_eq!(seen[..1], daves);
    assert!(!seen[1].0 && seen[1].1 != daves[0].1);

    scene.alice.tap.behave();
    scene.add(&dave).await;
    scene.assert_recovers(&dave).await;
}

#[tokio::test(start_paused = true)]
async fn a_package_of_another_name_is_not_added() {
    let scene = Scene::start().await;
    swap_key(&scene, &scene.alice, "mallory");
    assert_dave_is_skipped(&scene, SkipReason::NoKeyPackage).await;
}

#[tokio::test(start_paused = true)]
async fn a_changed_key_that_somebody_else_adds_blocks_sending_until_it_is_trusted() {
    let mut scene = Scene::start().await;
    let dave = scene.world.register("dave").await;
    // Bob sees another key first. The real relay does not know it, so his own add fails.
    let own = found(&scene.bob, &[]).await;
    swap_key(&scene, &scene.bob, "dave");
    scene.bob.add(own, &["dave"]).await.unwrap_err();
    scene.bob.tap.behave();

    scene.add(&dave).await;
    scene.bob.restart().await;
    scene
        .assert_blocked(&scene.bob, "dave", Distrust::KeyChanged)
        .await;
    let (seen, daves) = (
        keys_seen(&scene.bob, "dave").await,
        keys_seen(&dave, "bob").await,
    );
    assert!(seen[0].1 != daves[0].1 && seen[1] == (false, daves[0].1.clone()));

    scene.say(&dave, "it is me").await;
    let marked = |kind: &EventKind| matches!(kind, EventKind::Message(it) if !it.trusted);
    assert!(scene.events(&scene.bob).await.iter().any(marked));

    scene
        .bob
        .trust("dave", dave.profile().account)
        .await
        .unwrap();
    scene.assert_all_talk(&[&scene.bob, &dave]).await;
}

/// The real relay registers no such name, so the mock puts Alice's commit in Bob's log.
#[tokio::test(start_paused = true)]
async fn a_deceptive_or_lookalike_name_is_flagged() {
    let cases = [
        ("car\u{200b}ol", Distrust::DeceptiveName),
        ("\u{202e}ecila", Distrust::DeceptiveName),
        ("c\u{430}rol", Distrust::DeceptiveName),
        ("Carol", Distrust::DeceptiveName),
        ("caro1", Distrust::KeyChanged),
        ("b0b", Distrust::KeyChanged),
    ];
    for (name, reason) in cases {
        let scene = Scene::start().await;
        let mut alice = Hostile::take_over(&scene, &scene.alice).await;
        let proposal = Proposal {
            adds: vec![impostor(&scene.world, name)],
            ..Proposal::default()
        };
        let header = alice.commit(&proposal).await.header;
        let commit = entry::Kind::Commit(wire::CommitShare {
            renewal_shares: Vec::new(),
            header,
            share: vec![],
        });
        scene
            .bob
            .tap
            .inject([scene.entry(scene.head().cursor.seq + 1, commit)]);
        scene.settle().await;
        scene.assert_blocked(&scene.bob, name, reason).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_revocation_that_the_relay_hides_is_committed_by_the_other_device() {
    let scene = Scene::start().await;
    let stolen = scene.world.link(&scene.bob).await;
    scene.say(&scene.alice, "before").await;

    let device = stolen.profile().device;
    scene.bob.tap.intercept("Revoke", async |_| Ok(Vec::new()));
    scene.bob.revoke_device(device, None).await.unwrap();
    scene.settle().await;
    assert!(
        scene
            .bob
            .devices()
            .await
            .unwrap()
            .iter()
            .any(|it| it.id == device),
        "the relay still lists it"
    );
    let machine = scene.carol.machine(scene.group).await.unwrap();
    assert!(machine.public().is_revoked(device));

    let again = scene
        .alice
        .add(scene.group, &["bob"])
        .await
        .unwrap()
        .done()
        .unwrap();
    assert_eq!(
        again.len(),
        1,
        "the relay offers it, and it is not added again"
    );
    scene.assert_all_talk(&[&scene.bob, &scene.carol]).await;
    assert_eq!(scene.info(&stolen).await.status, Status::Removed);
    assert_eq!(scene.texts(&stolen).await, ["before"]);
}

#[tokio::test(start_paused = true)]
async fn a_faked_rollback_does_not_bring_a_removed_member_back_to_read() {
    let scene = Scene::start().await;
    let dave = scene.join("dave").await;
    scene.promote("bob").await;
    scene.bob.tap.withhold();
    scene.remove("dave").await;
    scene.bob.tap.behave();

    // Bob has not seen the removal, and founds a successor that has Dave.
    scene.fake_rollback(&scene.bob).await;
    for member in [&scene.alice, &scene.carol] {
        scene
            .assert_blocked(member, "dave", Distrust::WasRemoved)
            .await;
    }
    assert_eq!(
        scene.alice.remove(scene.group, &["dave"]).await,
        Ok(Outcome::Done(()))
    );
    scene.assert_all_talk(&[&scene.bob, &scene.carol]).await;
    assert_eq!(scene.texts(&dave).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_removed_member_cannot_shed_its_block_by_replacing_its_device() {
    let scene = Scene::start().await;
    let dave = scene.join("dave").await;
    scene.promote("bob").await;
    scene.bob.tap.withhold();
    scene.remove("dave").await;
    scene.bob.tap.behave();
    scene.fake_rollback(&scene.bob).await;

    let second = scene.world.link(&dave).await;
    scene.settle().await;
    dave.revoke_device(dave.profile().device, None)
        .await
        .unwrap();
    scene.settle().await;
    let members = scene.info(&scene.carol).await.members;
    let dave = members.iter().find(|it| it.name == "dave").unwrap();
    let devices = Vec::from_iter(dave.devices.iter().map(|it| it.id));
    assert_eq!(devices, [second.profile().device]);
    assert_eq!(dave.distrust, Some(Distrust::WasRemoved));
}

/// A faked rollback has brought Dave back as an admin. Erin has an account.
async fn with_a_removed_admin_back() -> (Scene, Member, Member) {
    let scene = Scene::start().await;
    let (dave, erin) = (scene.join("dave").await, scene.world.register("erin").await);
    scene.promote("bob").await;
    scene.promote("dave").await;
    // Neither Bob nor Dave is shown the removal.
    scene.bob.tap.withhold();
    dave.tap.withhold();
    scene.remove("dave").await;
    scene.bob.tap.behave();
    dave.tap.behave();
    scene.fake_rollback(&scene.bob).await;
    (scene, dave, erin)
}

#[tokio::test(start_paused = true)]
async fn a_removed_admin_cannot_shed_its_block_by_adding_its_victim_anew() {
    let (scene, dave, _erin) = with_a_removed_admin_back().await;
    dave.remove(scene.group, &["carol"])
        .await
        .unwrap()
        .done()
        .unwrap();
    scene.settle().await;
    for name in ["erin", "carol"] {
        dave.add(scene.group, &[name])
            .await
            .unwrap()
            .done()
            .unwrap();
    }
    scene.settle().await;
    let members = scene.info(&scene.carol).await.members.into_iter();
    let flagged = members.filter_map(|it| it.distrust.map(|_| it.name));
    assert_eq!(Vec::from_iter(flagged), ["dave", "erin"]);
}

#[tokio::test(start_paused = true)]
async fn a_removed_admin_cannot_have_an_accomplice_readmit_it() {
    let (scene, dave, erin) = with_a_removed_admin_back().await;
    let group = scene.group;
    dave.add(group, &["erin"]).await.unwrap().done().unwrap();
    dave.promote(group, &["erin"])
        .await
        .unwrap()
        .done()
        .unwrap();
    scene.settle().await;
    let theirs = erin.groups().await.unwrap()[0].id;
    erin.remove(theirs, &["dave"])
        .await
        .unwrap()
        .done()
        .unwrap();
    scene.settle().await;
    scene
        .assert_blocked(&scene.carol, "erin", Distrust::WasRemoved)
        .await;

    erin.add(theirs, &["dave"]).await.unwrap().done().unwrap();
    scene.settle().await;
    let account = erin.profile().account;
    scene.carol.trust("erin", account).await.unwrap();
    scene
        .assert_blocked(&scene.carol, "dave", Distrust::WasRemoved)
        .await;
}

/// Founds a group that claims to continue the scene's, with Carol in it.
async fn found_rival(scene: &Scene, founder: &Client, generation: u32) {
    let mut founder = Hostile::take_over(scene, founder).await;
    let (origin, predecessor) = (scene.group.to_vec(), scene.group.to_vec());
    let lineage = Some(wire::Lineage {
        origin,
        generation,
        predecessor,
        epoch: u64::MAX,
    });
    founder
        .found(wire::Founding {
            lineage,
            ..wire::Founding::default()
        })
        .await;
    let proposal = founder.adding(&["carol"]).await;
    let commit = founder.commit(&proposal).await;
    founder.submit(commit).await.unwrap();
    scene.settle().await;
    scene.carol.reconnect().await;
}

#[tokio::test(start_paused = true)]
async fn only_an_admin_founds_a_successor() {
    let scene = Scene::start().await;
    found_rival(&scene, &scene.bob, 1).await;
    assert_eq!(scene.names(&scene.carol).await, ["alice", "bob", "carol"]);
    scene.assert_all_talk(&[&scene.carol]).await;
}

#[tokio::test(start_paused = true)]
async fn only_a_member_can_raise_a_split() {
    let scene = Scene::start().await;
    let is_split = |it: &EventKind| matches!(it, EventKind::Split { .. });
    let dave = scene.join("dave").await;
    scene.remove("dave").await;
    found_rival(&scene, &dave, 2).await;
    // His group outranks the real successor too.
    scene.fake_rollback(&scene.alice).await;
    assert!(!scene.events(&scene.carol).await.iter().any(is_split));
    found_rival(&scene, &scene.bob, 3).await;
    assert!(scene.events(&scene.carol).await.iter().any(is_split));
}

#[tokio::test(start_paused = true)]
async fn an_admin_removed_from_a_successor_cannot_take_the_conversation_back() {
    for generation in [1, 2] {
        let scene = Scene::start().await;
        scene.promote("bob").await;
        scene.fake_rollback(&scene.alice).await;
        scene.remove("bob").await;
        found_rival(&scene, &scene.bob, generation).await;
        assert_eq!(scene.names(&scene.carol).await, ["alice", "carol"]);
        scene.assert_all_talk(&[&scene.carol]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_admin_cannot_use_up_the_generations() {
    for (generation, followed) in [(256, true), (u32::MAX, false)] {
        let scene = Scene::start().await;
        scene.promote("bob").await;
        found_rival(&scene, &scene.bob, generation).await;
        assert_eq!(
            scene.names(&scene.carol).await == ["bob", "carol"],
            followed
        );
    }
}
