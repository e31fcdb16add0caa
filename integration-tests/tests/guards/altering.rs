//! A relay that alters one field of one delivery or answer, for every field that there is.
//!
//! Paths are field numbers of `relay.proto`, from the outside in.

use std::sync::{Arc, Mutex};

use prost::Message;
use sheaf_proto::wire::{FollowResponse, entry, follow_response::Kind};
use sheaf_sdk::{Error, Outcome};

use crate::support::{
    fields::Alteration,
    scene::{Report, Scene},
    tap::Tap,
    world::{DAY, Member},
};

/// Keeps the first message that it is given, and alters that one.
#[derive(Clone, Default)]
struct Forger {
    alteration: Option<Alteration>,
    original: Arc<Mutex<Option<Vec<u8>>>>,
}

impl Forger {
    fn forge(&self, message: Vec<u8>) -> Vec<u8> {
        let mut original = self.original.lock().unwrap();
        if original.is_some() {
            return message;
        }
        *original = Some(message.clone());
        self.alteration
            .as_ref()
            .map_or(message.clone(), |it| it.apply(&message))
    }

    fn alter_delivery(&self, tap: &Tap, wanted: impl Fn(&Kind) -> bool + Send + 'static) {
        let forger = self.clone();
        tap.rewrite(
            move |delivery| match delivery.kind.as_ref().is_some_and(&wanted) {
                true => Some(
                    FollowResponse::decode(&forger.forge(delivery.encode_to_vec())[..]).unwrap(),
                ),
                false => Some(delivery),
            },
        );
    }

    fn alter_entry(&self, tap: &Tap, wanted: fn(&entry::Kind) -> bool) {
        self.alter_delivery(tap, move |kind| {
            matches!(kind, Kind::Entry(entry) if entry.kind.as_ref().is_some_and(wanted))
        });
    }

    fn alter_answer(&self, tap: &Tap, method: &'static str) {
        let forger = self.clone();
        tap.intercept(method, move |call| {
            let forger = forger.clone();
            async move { Ok(forger.forge(call.forward().await?)) }
        });
    }

    /// Empty in the run that alters nothing.
    fn path(&self) -> &[u64] {
        self.alteration.as_ref().map_or(&[], |it| &it.path)
    }
}

/// Plays `story` unaltered, and then once for each alteration of what it gave the forger.
async fn for_each_field(at_least: usize, story: impl AsyncFn(&Scene, &Forger)) {
    let honest = Forger::default();
    story(&Scene::start().await, &honest).await;
    let original = honest
        .original
        .lock()
        .unwrap()
        .clone()
        .expect("the story has its subject");
    let alterations = Alteration::all(&original);
    assert!(alterations.len() >= at_least, "only {}", alterations.len());
    for alteration in alterations {
        // Shown only if the test fails.
        println!("{alteration:?}");
        let forger = Forger {
            alteration: Some(alteration),
            ..Forger::default()
        };
        story(&Scene::start().await, &forger).await;
        assert!(forger.original.lock().unwrap().is_some());
    }
}

/// A later entry shows up one that went astray.
async fn assert_bob_reports(scene: &Scene, expected: Option<Report>) {
    scene.say(&scene.alice, "afterwards").await;
    assert_eq!(scene.reports(&scene.bob).await.first().copied(), expected);
    scene.assert_recovers(&scene.bob).await;
}

/// Alters the commit that `commit` causes.
async fn check_commit(scene: &Scene, forger: &Forger, commit: impl Future<Output = ()>) {
    forger.alter_entry(&scene.bob.tap, |kind| {
        matches!(kind, entry::Kind::Commit(_))
    });
    commit.await;
    let expected = match forger.path() {
        [] => None,
        [2, 2, 2] => Some(Report::CannotOpen),
        _ => Some(Report::RelayFault),
    };
    assert_bob_reports(scene, expected).await;
}

async fn check_request(scene: &Scene, forger: &Forger, request: impl Future<Output = ()>) {
    forger.alter_entry(&scene.bob.tap, |kind| {
        matches!(kind, entry::Kind::Request(_))
    });
    request.await;
    scene.settle().await;
    assert_bob_reports(
        scene,
        forger.alteration.as_ref().and(Some(Report::RelayFault)),
    )
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_altered_repair_is_refused_or_repaired() {
    for_each_field(18, async |scene, forger| {
        scene.carol.unplug();
        scene.rotate(&scene.alice).await;
        // Carol misses this epoch, so she cannot vouch for it.
        scene.vouch(&scene.alice).await;
        let repair = scene.provoke_repair(&scene.carol, async {});
        check_commit(scene, forger, repair).await;
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_altered_add_is_refused() {
    for_each_field(24, async |scene, forger| {
        check_commit(scene, forger, async { drop(scene.join("dave").await) }).await;
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_altered_message_is_unreadable() {
    for_each_field(9, async |scene, forger| {
        scene.say(&scene.carol, "one").await;
        forger.alter_entry(&scene.bob.tap, |kind| {
            matches!(kind, entry::Kind::Message(_))
        });
        scene.say(&scene.carol, "two").await;
        let expected = match forger.path() {
            [] => None,
            [2, 3, _] => Some(Report::Unreadable),
            _ => Some(Report::RelayFault),
        };
        assert_eq!(
            scene.texts(&scene.bob).await.contains(&"two".into()),
            expected.is_none()
        );
        assert_bob_reports(scene, expected).await;
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_altered_leave_request_is_refused() {
    for_each_field(8, async |scene, forger| {
        let dave = scene.join("dave").await;
        let leave = async { dave.leave(scene.group).await.unwrap().done().unwrap() };
        check_request(scene, forger, leave).await;
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_altered_revocation_is_refused() {
    for_each_field(8, async |scene, forger| {
        let second = scene.world.link(&scene.alice).await;
        scene.settle().await;
        second.unplug();
        // A device that has not heard of the group revokes, or its own commit would come before
        // the relay's entry.
        scene.alice.unplug();
        let outside = scene.world.link(&scene.alice).await;
        outside.tap.withhold();
        scene.alice.reconnect().await;
        scene.settle().await;
        let device = second.profile().device;
        let phrase = scene.alice.recovery_phrase().await.unwrap();
        let revoke = async {
            outside
                .revoke_device(device, phrase)
                .await
                .unwrap()
                .done()
                .unwrap()
        };
        check_request(scene, forger, revoke).await;
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_altered_stranded_notice_is_refused() {
    for_each_field(8, async |scene, forger| {
        let dave = scene.join("dave").await;
        forger.alter_entry(&scene.bob.tap, |kind| {
            matches!(kind, entry::Kind::Request(_))
        });
        scene.fake_rollback(&dave).await;
        // Nothing follows in this log, so one that is lost on the way goes unnoticed.
        if forger.path().starts_with(&[2, 4]) {
            assert_eq!(scene.reports(&scene.bob).await, [Report::RelayFault]);
        }
        scene.assert_recovers(&scene.bob).await;
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_altered_expiry_is_a_gap_or_a_fault() {
    for_each_field(5, async |scene, forger| {
        scene.bob.unplug();
        scene.say(&scene.alice, "expires").await;
        scene.world.skip(2 * DAY).await;
        scene.world.relay.expire().await;
        scene.say(&scene.alice, "stays").await;
        forger.alter_entry(&scene.bob.tap, |kind| {
            matches!(kind, entry::Kind::Expired(_))
        });
        scene.bob.reconnect().await;
        let expected = match forger.path() {
            [] | [2, 1] | [2, 5, 1] => Report::Gap,
            _ => Report::RelayFault,
        };
        assert_bob_reports(scene, Some(expected)).await;
    })
    .await;
}

/// Adds Dave to a tree with inner nodes and both kinds of leaf, and alters what he is sent.
async fn invite_dave(scene: &Scene, forger: &Forger, wanted: fn(&Kind) -> bool) -> Member {
    scene.rotate(&scene.carol).await;
    let dave = scene.world.register("dave").await;
    forger.alter_delivery(&dave.tap, wanted);
    scene.add(&dave).await;
    dave
}

async fn assert_joins_later(scene: &Scene, dave: &Member) {
    assert_eq!(dave.groups().await.unwrap(), []);
    dave.tap.behave();
    dave.reconnect().await;
    assert_eq!(scene.reports(dave).await, []);
    scene.assert_true_view(dave).await;
    assert_eq!(
        scene.info(dave).await.authenticator,
        scene.info(&scene.carol).await.authenticator
    );
}

#[tokio::test(start_paused = true)]
async fn an_altered_state_is_not_joined() {
    for_each_field(34, async |scene, forger| {
        let dave = invite_dave(scene, forger, |kind| matches!(kind, Kind::State(_))).await;
        match forger.path() {
            [] => scene.assert_recovers(&dave).await,
            _ => assert_joins_later(scene, &dave).await,
        }
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_altered_welcome_is_not_joined_or_is_repaired() {
    for_each_field(27, async |scene, forger| {
        let dave = invite_dave(scene, forger, |kind| matches!(kind, Kind::Welcome(_))).await;
        match forger.path() {
            // Nobody signs the cursor. The group is true, and a wrong place counts as a rollback.
            [] | [4, 1, _] => assert_eq!(scene.reports(&dave).await, []),
            [4, 2, 2] => assert_eq!(scene.reports(&dave).await, [Report::CannotOpen]),
            _ => return assert_joins_later(scene, &dave).await,
        }
        scene.assert_recovers(&dave).await;
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_altered_tree_key_is_not_encrypted_to() {
    for_each_field(1, async |scene, forger| {
        forger.alter_answer(&scene.bob.tap, "FetchKeys");
        let submitted = scene.world.wiretap.submitted().len();
        let outcome = scene.bob.rotate(scene.group).await.unwrap();
        if forger.alteration.is_some() {
            assert!(
                matches!(outcome, Outcome::Queued(Error::Relay(_))),
                "{outcome:?}"
            );
            assert_eq!(scene.world.wiretap.submitted().len(), submitted);
            scene.assert_fault(&scene.bob, "B1").await;
        }
        scene.assert_recovers(&scene.bob).await;
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_altered_repair_key_is_not_encrypted_to() {
    for_each_field(1, async |scene, forger| {
        forger.alter_answer(&scene.bob.tap, "FetchKeys");
        scene
            .provoke_repair(&scene.bob, scene.rotate(&scene.alice))
            .await;
        if forger.alteration.is_some() {
            assert!(scene.head().repairs.is_empty());
            scene.assert_fault(&scene.bob, "B1").await;
        }
        scene.assert_recovers(&scene.bob).await;
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn an_altered_key_package_is_not_added() {
    for_each_field(16, async |scene, forger| {
        let dave = scene.world.register("dave").await;
        forger.alter_answer(&scene.alice.tap, "ClaimKeyPackages");
        let outcome = scene.alice.add(scene.group, &["dave"]).await.unwrap();
        scene.settle().await;
        let added = scene.names(&scene.carol).await.contains(&"dave".into());
        assert_eq!(added, outcome == Outcome::Done(vec![]));
        // Only the relay's word that the account exists is not signed.
        assert_eq!(added, matches!(forger.path(), [] | [1, 1]));
        scene.alice.tap.behave();
        scene.alice.reconnect().await;
        scene
            .alice
            .add(scene.group, &["dave"])
            .await
            .unwrap()
            .done()
            .unwrap();
        scene.assert_all_talk(&[&dave]).await;
    })
    .await;
}
