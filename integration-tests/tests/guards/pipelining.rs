//! The outbox, against a relay that is slow or silent.

use std::{
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::future::join_all;
use prost::Message;
use sheaf_load::stage::{found, say, texts};
use sheaf_proto::wire;
use sheaf_sdk::{Connection, MessageState, Notice, Outcome};
use tokio::time::{Instant, sleep};
use tonic::Status;

use crate::support::{
    scene::Scene,
    world::{DAY, Member, quiet},
};

fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|it| it.to_string()).collect()
}

/// Passes on the member's calls of `method`, and counts them.
fn count(member: &Member, method: &'static str) -> impl Fn() -> usize + use<> {
    let calls = Arc::new(Mutex::new(0));
    let counted = calls.clone();
    member.tap.intercept(method, move |call| {
        *counted.lock().unwrap() += 1;
        async move { call.forward().await }
    });
    move || *calls.lock().unwrap()
}

#[tokio::test(start_paused = true)]
async fn queued_messages_go_out_in_one_call_and_in_order() {
    let (scene, sent) = (Scene::start().await, numbers(50));
    scene.bob.unplug();
    for text in &sent {
        let sent = scene.bob.send(scene.group, text).await.unwrap();
        assert!(matches!(sent.seq, Outcome::Queued(_)));
    }
    let calls = count(&scene.bob, "Submit");
    scene.bob.reconnect().await;
    assert_eq!(calls(), 1);
    assert_eq!(scene.texts(&scene.alice).await, sent);
}

#[tokio::test(start_paused = true)]
async fn sends_that_do_not_wait_keep_their_order_when_answers_are_lost() {
    let (scene, sent) = (Scene::start().await, numbers(300));
    let calls = Mutex::new(0);
    scene.bob.tap.intercept("Submit", move |call| {
        let mut calls = calls.lock().unwrap();
        *calls += 1;
        let is_lost = [2, 3, 5].contains(&*calls);
        async move {
            sleep(Duration::from_millis(50)).await;
            let answer = call.forward().await;
            if is_lost {
                Err(Status::unavailable("lost"))
            } else {
                answer
            }
        }
    });
    for sent in join_all(sent.iter().map(|it| scene.bob.send(scene.group, it))).await {
        sent.unwrap();
    }
    scene.world.skip(0).await;
    assert_eq!(scene.texts(&scene.alice).await, sent);
    assert_eq!(scene.texts(&scene.bob).await, sent);
}

#[tokio::test(start_paused = true)]
async fn a_group_whose_call_hangs_holds_up_no_other() {
    let scene = Scene::start().await;
    let (stuck, other) = (scene.group, found(&scene.bob, &[&scene.alice]).await);
    scene.bob.tap.intercept("Submit", move |call| async move {
        let request = wire::SubmitRequest::decode(call.request()).unwrap();
        if request.group == stuck.as_bytes() {
            pending::<()>().await;
        }
        call.forward().await
    });
    let began = Instant::now();
    tokio::select! {
        biased;
        _ = scene.bob.send(stuck, "stuck") => panic!("the call has ended"),
        _ = say(&scene.bob, other, "free") => assert!(began.elapsed() < Duration::from_secs(1)),
    }
    quiet().await;
    assert_eq!(texts(&scene.alice, other).await, ["free"]);
}

#[tokio::test(start_paused = true)]
async fn with_a_silent_relay_the_app_has_its_message_at_once_and_is_not_online_for_long() {
    let scene = Scene::start().await;
    let (mut notices, began) = (scene.bob.notices(), Instant::now());
    scene.bob.tap.intercept("Submit", |_| pending());
    let online = Notice::Connection(Connection::Online);
    assert_eq!(notices.next().await, Ok(online));
    let watch = async {
        let Ok(Notice::Queued { group, message, .. }) = notices.next().await else {
            panic!("the next notice is another")
        };
        assert_eq!((group, began.elapsed()), (scene.group, Duration::ZERO));
        let stored = scene.bob.message(group, message).await.unwrap();
        assert_eq!(stored.state, MessageState::Queued);
        let doubt = Notice::Connection(Connection::Connecting);
        assert_eq!(notices.next().await, Ok(doubt));
        assert_eq!(began.elapsed().as_secs(), 5);
    };
    tokio::select! {
        _ = scene.bob.send(scene.group, "hello?") => panic!("the call has ended"),
        () = watch => scene.bob.tap.behave(),
    };
    scene.world.skip(0).await;
    assert_eq!(scene.bob.connection(), Connection::Online);
    assert_eq!(scene.texts(&scene.alice).await, ["hello?"]);
}

#[tokio::test(start_paused = true)]
async fn a_login_serves_later_connections_and_restarts_for_a_day() {
    let mut scene = Scene::start().await;
    let logins = count(&scene.bob, "Login");
    scene.bob.reconnect().await;
    scene.bob.restart().await;
    scene.say(&scene.bob, "today").await;
    assert_eq!(logins(), 0);
    scene.world.skip(DAY).await;
    scene.bob.reconnect().await;
    scene.say(&scene.bob, "tomorrow").await;
    assert_eq!(logins(), 1);
}
