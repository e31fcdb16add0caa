//! Disappearing messages, on a clock that the test moves.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use sheaf_sdk::{Error, EventKind, Update};
use tokio::io::AsyncReadExt;

use crate::support::{scene::Scene, world::DAY};

const YEAR: i64 = 365 * DAY as i64;

async fn set(scene: &Scene, seconds: u64) {
    let update = Update::default().disappear_after(Duration::from_secs(seconds));
    let outcome = scene.alice.update_group(scene.group, update).await;
    outcome.unwrap().done().unwrap();
    scene.settle().await;
}

#[tokio::test(start_paused = true)]
async fn a_message_disappears_with_all_that_refers_to_it() {
    let scene = Scene::start().await;
    let (alice, bob, group) = (&scene.alice, &scene.bob, scene.group);
    scene.say(alice, "before").await;
    set(&scene, 600).await;
    let id = alice.send(group, "secret").await.unwrap().id;
    alice.edit(group, id, "top secret").await.unwrap();
    scene.settle().await;
    bob.react(group, id, "🤫").await.unwrap();
    set(&scene, 0).await;
    scene.say(alice, "after").await;

    tokio::time::sleep(Duration::from_secs(590)).await;
    assert_eq!(scene.texts(bob).await, ["before", "top secret", "after"]);
    // Nobody makes a call, and the reader is woken.
    let event = bob.events(bob.last_event()).next().await.unwrap();
    assert!(matches!(event.kind, EventKind::Disappeared { message, .. } if message == id));
    tokio::time::sleep(Duration::from_secs(1)).await;
    for member in [alice, bob, &scene.carol] {
        assert_eq!(scene.texts(member).await, ["before", "after"]);
        assert_eq!(
            member.message(group, id).await,
            Err(Error::UnknownMessage(id))
        );
        let events = format!("{:?}", scene.events(member).await);
        assert!(
            !events.contains("secret") && !events.contains('🤫'),
            "{events}"
        );
    }
    assert_eq!(scene.info(bob).await.unread, 2);
}

#[tokio::test(start_paused = true)]
async fn the_time_runs_while_a_device_is_off_and_starts_when_it_gets_the_message() {
    let mut scene = Scene::start().await;
    set(&scene, 600).await;
    scene.bob.close().await.unwrap();
    scene.say(&scene.alice, "secret").await;
    scene.world.skip(3_600).await;
    scene.bob.restart().await;
    assert_eq!(scene.texts(&scene.bob).await, ["secret"]);

    scene.bob.close().await.unwrap();
    scene.bob.unplug();
    scene.world.skip(3_600).await;
    scene.bob.restart().await;
    assert_eq!(scene.texts(&scene.bob).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_receipt_for_a_message_that_has_disappeared_counts_for_earlier_ones() {
    let scene = Scene::start().await;
    let (alice, bob, group) = (&scene.alice, &scene.bob, scene.group);
    bob.unplug();
    let lasting = alice.send(group, "lasting").await.unwrap().id;
    set(&scene, 600).await;
    scene.say(alice, "fleeting").await;
    scene.world.skip(600).await;

    bob.reconnect().await;
    bob.accept(group).await.unwrap();
    bob.mark_read(group, None).await.unwrap();
    // An earlier mark must not take the later one's place in the outbox.
    bob.mark_read(group, Some(lasting)).await.unwrap();
    scene.settle().await;
    assert_eq!(
        alice.message(group, lasting).await.unwrap().read_by,
        ["bob"]
    );
    let last = scene.events(bob).await.pop().unwrap();
    assert!(matches!(last, EventKind::Read { message, .. } if message != lasting));
}

#[tokio::test(start_paused = true)]
async fn a_file_that_expired_while_its_message_was_held_up_is_uploaded_again() {
    let scene = Scene::start().await;
    let (alice, group) = (&scene.alice, scene.group);
    set(&scene, 600).await;
    let unreachable = async |_| Err(tonic::Status::unavailable("down"));
    alice.tap.intercept("Submit", unreachable);
    let sent = alice.send_attachment(group, "", "note", "", &b"kept"[..]);
    let id = sent.await.unwrap().id;
    tokio::time::sleep(Duration::from_secs(10)).await;
    scene.world.skip(2 * 3_600).await;

    alice.tap.behave();
    alice.reconnect().await;
    let (mut file, mut text) = (
        scene.bob.open_attachment(group, id).await.unwrap(),
        String::new(),
    );
    file.read_to_string(&mut text).await.unwrap();
    assert_eq!(text, "kept");
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_is_set_wrongly_makes_no_message_stay_or_go() {
    for (skew, while_off) in [(YEAR, false), (-YEAR, false), (YEAR, true), (-YEAR, true)] {
        let mut scene = Scene::start().await;
        set(&scene, 3_600).await;
        scene.say(&scene.alice, "secret").await;
        for (seconds, expected) in [(1_800, &["secret"][..]), (1_800, &[])] {
            if while_off {
                scene.bob.close().await.unwrap();
            }
            scene.bob.skew.store(skew, Relaxed);
            scene.world.skip(seconds).await;
            if while_off {
                scene.bob.restart().await;
            }
            let page = scene.bob.messages(scene.group, None, 10).await.unwrap();
            assert_eq!(
                scene.texts(&scene.bob).await,
                expected,
                "{skew} {while_off}"
            );
            for message in page.messages {
                // Apps are told the time by the clock that they have.
                let left = message.expires.unwrap() - scene.world.now().saturating_add_signed(skew);
                assert!((1_700..=1_800).contains(&left), "{left}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_relay_whose_clock_stands_still_does_not_keep_a_message_for_good() {
    let mut scene = Scene::start().await;
    set(&scene, 3_600).await;
    scene.say(&scene.alice, "secret").await;
    // Only the device's clock moves, which at the first start looks like a mistake.
    for (days, expected) in [(1, &["secret"][..]), (2, &[])] {
        scene.bob.close().await.unwrap();
        scene.bob.skew.store(days * DAY as i64, Relaxed);
        scene.bob.restart().await;
        assert_eq!(scene.texts(&scene.bob).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_closes_while_it_still_waits_to_learn_the_time() {
    let mut scene = Scene::start().await;
    set(&scene, 600).await;
    scene.say(&scene.alice, "secret").await;
    scene.bob.close().await.unwrap();
    scene.world.skip(DAY).await;
    scene
        .bob
        .tap
        .intercept("Challenge", |_| std::future::pending());
    scene.bob.restart().await;
    let closed = tokio::time::timeout(Duration::from_secs(1), scene.bob.close()).await;
    assert_eq!(closed, Ok(Ok(())));
}
