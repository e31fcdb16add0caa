//! A relay whose answers to submissions are not what it does with them.

use std::sync::{Arc, Mutex};

use prost::Message;
use sheaf_proto::{Reason, Refusal, wire};
use sheaf_sdk::{Error, Outcome};
use tonic::Status;

use crate::support::{
    scene::{Report, Scene},
    tap::Call,
    world::{DAY, Member},
};

/// Answers each of the member's commits with `failure`, and keeps them.
fn keep_commits(member: &Member, failure: Status) -> Arc<Mutex<Vec<Call>>> {
    let kept = Arc::new(Mutex::new(Vec::new()));
    let calls = kept.clone();
    member.tap.intercept("SubmitCommit", move |call| {
        calls.lock().unwrap().push(call);
        std::future::ready(Err(failure.clone()))
    });
    kept
}

/// Puts the first of Bob's kept commits into the log while he is away.
async fn assert_bob_follows_his_own(scene: &Scene, kept: &Mutex<Vec<Call>>) {
    let first = kept.lock().unwrap().remove(0);
    scene.bob.unplug();
    scene.bob.tap.behave();
    first.forward().await.unwrap();
    scene.settle().await;
    scene.say(&scene.alice, "in Bob's epoch").await;
    scene.bob.reconnect().await;

    assert!(!scene.reports(&scene.bob).await.contains(&Report::Restored));
    assert_eq!(scene.texts(&scene.bob).await, ["in Bob's epoch"]);
    scene.assert_recovers(&scene.bob).await;
    assert!(scene.head().repairs.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_refused_commit_that_is_logged_anyway_is_the_devices_own() {
    for restart in [false, true] {
        for reason in [Reason::Invalid, Reason::Stale, Reason::Clock] {
            let mut scene = Scene::start().await;
            let kept = keep_commits(&scene.bob, Refusal::new(reason, "no").into());
            for _ in 0..2 {
                assert_ne!(scene.bob.rotate(scene.group).await, Ok(Outcome::Done(())));
            }
            if restart {
                scene.bob.restart().await;
            }
            assert_bob_follows_his_own(&scene, &kept).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_first_of_many_dropped_commits_is_still_the_devices_own() {
    let scene = Scene::start().await;
    let kept = keep_commits(&scene.bob, Status::unavailable("lost"));
    assert!(matches!(
        scene.bob.rotate(scene.group).await,
        Ok(Outcome::Queued(_))
    ));
    // Half an hour, in which the client tries again at least twice a minute.
    for _ in 0..20 {
        scene.world.skip(0).await;
    }
    assert_bob_follows_his_own(&scene, &kept).await;
}

#[tokio::test(start_paused = true)]
async fn a_commit_that_the_relay_only_pretends_to_accept_is_not_reported_done() {
    for ahead in [1, 0] {
        let scene = Scene::start().await;
        let seq = scene.head().cursor.seq + ahead;
        let pretend =
            move |_| async move { Ok(wire::SubmitCommitResponse { seq }.encode_to_vec()) };
        scene.alice.tap.intercept("SubmitCommit", pretend);
        let began = tokio::time::Instant::now();
        let outcome = scene.alice.remove(scene.group, &["bob"]).await;
        assert!(
            began.elapsed().as_secs() < 300,
            "the caller is kept waiting"
        );
        assert_ne!(outcome, Ok(Outcome::Done(())), "Bob is still in the group");
        scene.assert_recovers(&scene.alice).await;
        assert_eq!(scene.names(&scene.carol).await, ["alice", "carol"]);
        assert_eq!(scene.texts(&scene.bob).await, [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_is_refused_and_logged_is_read_once() {
    for failure in [
        Status::unavailable("lost"),
        Refusal::new(Reason::Stale, "no").into(),
    ] {
        let scene = Scene::start().await;
        scene.alice.tap.intercept("Submit", move |call| {
            let failure = failure.clone();
            async move { call.forward().await.and(Err(failure)) }
        });
        scene.say(&scene.alice, "once").await;
        for member in [&scene.alice, &scene.bob] {
            assert_eq!(scene.texts(member).await, ["once"]);
        }
        scene.assert_recovers(&scene.alice).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_relay_that_has_dropped_this_version_is_named_and_the_queue_is_kept() {
    let scene = Scene::start().await;
    let refusal = Refusal::new(Reason::Version, "upgrade Sheaf");
    let refuse = move |_| std::future::ready(Err(refusal.clone().into()));
    scene.bob.tap.intercept("Challenge", refuse);
    // A relay names its versions at the login, which is due after a day or the relay's restart.
    scene.world.skip(DAY).await;
    scene.bob.tap.hang_up(false);
    scene.world.skip(0).await;
    let sent = scene.bob.send(scene.group, "later").await.unwrap();
    let why = Error::Incompatible("upgrade Sheaf".into());
    assert_eq!(sent.seq, Outcome::Queued(why));
    scene.bob.tap.behave();
    scene.bob.reconnect().await;
    assert_eq!(scene.texts(&scene.alice).await, ["later"]);
}
