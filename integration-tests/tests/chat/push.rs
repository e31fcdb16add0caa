//! The push webhook, against a mock push service.

use std::time::Duration;

use serde_json::json;
use sheaf_load::{
    stage::{found, say, wait_for},
    steps::eventually,
};
use sheaf_sdk::{Client, Draft, Error, EventKind};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::sleep,
};

use crate::{
    operated::Operated,
    push_service::{PushService, SECRET},
};

/// Quotes and all must stay inside its string.
const BOB: &str = r#"fcm:bob"}],"x":"\é"#;

async fn with_relay(interval: u32) -> (PushService, Operated) {
    let service = PushService::start().await;
    let relay = Operated::start(&service.settings(interval));
    (service, relay)
}

fn has_token(relay: &Operated, name: &str) -> bool {
    let shown = relay.run(&["account", "show", name]);
    shown.contains("with a push token")
}

async fn metric(relay: &Operated, series: &str) -> u64 {
    let mut stream = TcpStream::connect(relay.address_of("serving metrics"))
        .await
        .unwrap();
    let request = b"GET /metrics HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n";
    stream.write_all(request).await.unwrap();
    let mut text = String::new();
    stream.read_to_string(&mut text).await.unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(series));
    value.unwrap().trim().parse().unwrap()
}

/// Leaves a token with the relay, and waits until the relay has only `streams` left.
pub(crate) async fn go_away(relay: &Operated, client: &Client, token: &str, streams: u64) {
    client.set_push_token(Some(token)).await.unwrap();
    client.close().await.unwrap();
    eventually("the streams settle", async || {
        metric(relay, "sheaf_streams ").await == streams
    })
    .await;
}

#[tokio::test]
async fn only_an_offline_device_is_pushed_and_once_until_it_returns() {
    let (service, relay) = with_relay(3_600).await;
    let [alice, bob, carol, dave, erin] = relay
        .people(["alice", "bob", "carol", "dave", "erin"])
        .await;
    for bad in ["", "two\nlines", &"x".repeat(2_049)] {
        let refusal = bob.set_push_token(Some(bad)).await;
        assert!(matches!(refusal, Err(Error::Invalid(_) | Error::Limit(_))));
    }
    // Carol stays online, and Erin takes her token back.
    carol.set_push_token(Some("carol")).await.unwrap();
    erin.set_push_token(Some("erin")).await.unwrap();
    erin.set_push_token(None).await.unwrap();
    // Setting a token makes a client reconnect, and it is offline for that moment.
    carol.sync().await.unwrap();
    let group = found(&alice, &[&bob, &carol, &erin]).await;
    erin.close().await.unwrap();
    go_away(&relay, &dave, "dave", 3).await;
    go_away(&relay, &bob, BOB, 2).await;

    say(&alice, group, "the first").await;
    let body = service.next().await.answer(200).await;
    let devices = [json!({ "device": bob.profile().device, "token": BOB })];
    assert_eq!(
        body,
        json!({ "version": 1, "id": body["id"], "realm": bob.profile().realm, "devices": devices })
    );

    // Dave's push for being added comes later, so a second one for Bob would be seen first.
    for _ in 0..20 {
        say(&alice, group, "more").await;
    }
    alice.create_group("other", &["dave"]).await.unwrap();
    service.expect("dave").await;

    // Times are whole seconds, and his return must come after his push.
    sleep(Duration::from_secs(1)).await;
    let bob = Client::open(relay.path("bob")).await.unwrap();
    bob.sync().await.unwrap();
    go_away(&relay, &bob, "new", 2).await;
    say(&alice, group, "again").await;
    service.expect("new").await;
    eventually("three pushes are sent", async || {
        metric(&relay, "sheaf_pushes_total{outcome=\"sent\"}").await == 3
    })
    .await;
    assert!(!relay.log().contains(SECRET) && !relay.log().contains("fcm:bob"));
}

#[tokio::test]
async fn only_what_a_person_should_hear_of_is_pushed_and_all_is_delivered() {
    let (service, relay) = with_relay(3_600).await;
    let [alice, bob, dave] = relay.people(["alice", "bob", "dave"]).await;
    let group = found(&alice, &[&bob]).await;
    let own = bob.send(group, "read me").await.unwrap().id;
    let earlier = alice.send(group, "earlier").await.unwrap().id;
    bob.sync().await.unwrap();
    // Times are whole seconds, and his leaving must come well after those.
    sleep(Duration::from_secs(3)).await;
    go_away(&relay, &dave, "dave", 2).await;
    go_away(&relay, &bob, BOB, 1).await;

    alice.mark_read(group, None).await.unwrap();
    alice.react(group, own, "x").await.unwrap();
    alice.edit(group, earlier, "edited").await.unwrap();
    alice
        .send(group, Draft::text("a vote").silent())
        .await
        .unwrap();
    // Dave's push comes later, so one for Bob would be seen first.
    alice.create_group("other", &["dave"]).await.unwrap();
    service.expect("dave").await;
    // Nor has one used up the hour.
    say(&alice, group, "for you").await;
    service.expect(BOB).await;

    let bob = Client::open(relay.path("bob")).await.unwrap();
    bob.sync().await.unwrap();
    assert_eq!(bob.message(group, earlier).await.unwrap().text, "edited");
    assert_eq!(bob.message(group, own).await.unwrap().read_by, ["alice"]);
}

#[tokio::test]
async fn a_failing_push_service_holds_up_no_message_and_is_tried_again() {
    let (service, relay) = with_relay(1).await;
    let [alice, bob, carol] = relay.people(["alice", "bob", "carol"]).await;
    let group = found(&alice, &[&bob, &carol]).await;
    let other = found(&alice, &[&carol]).await;
    go_away(&relay, &bob, BOB, 2).await;
    say(&alice, group, "wake up").await;

    let unanswered = service.next().await;
    say(&alice, other, "meanwhile").await;
    wait_for(
        &carol,
        |it| matches!(it, EventKind::Message(it) if it.text == "meanwhile"),
    )
    .await;
    let first = unanswered.answer(503).await;
    // Being added may have brought Bob a push of its own.
    let mut again = service.next().await;
    while again.body["id"] != first["id"] {
        again.answer(200).await;
        again = service.next().await;
    }
    // A refusal is final.
    assert_eq!(again.answer(400).await, first);
    eventually("a push fails", async || {
        metric(&relay, "sheaf_pushes_total{outcome=\"failed\"}").await == 1
    })
    .await;
    assert!(relay.log().contains("it answered 400"));

    say(&alice, group, "after the interval").await;
    assert_ne!(service.next().await.answer(200).await["id"], first["id"]);
}

#[tokio::test]
async fn a_token_that_the_service_rejects_is_dropped() {
    let (service, relay) = with_relay(3_600).await;
    let [alice, bob, carol] = relay.people(["alice", "bob", "carol"]).await;
    go_away(&relay, &bob, BOB, 2).await;
    go_away(&relay, &carol, "carol", 1).await;
    // Both are then known to have left, and are in one request.
    sleep(Duration::from_secs(1)).await;
    alice.create_group("Team", &["bob", "carol"]).await.unwrap();
    let answer = json!({ "rejected": [BOB, "nobody's"] }).to_string();
    let body = service.next().await.answer_with(200, &answer).await;
    assert_eq!(body["devices"].as_array().unwrap().len(), 2);
    eventually("Bob's token goes", async || !has_token(&relay, "bob")).await;
    assert!(has_token(&relay, "carol"));
}

#[tokio::test]
async fn a_matrix_gateway_gets_a_request_for_each_device() {
    let service = PushService::start().await;
    let relay = Operated::start(&format!(
        "[push]\nurl = 'http://{}/wake'\nformat = 'matrix'\nauthorization = 'Bearer hunter2'",
        service.address()
    ));
    let [alice, bob, carol, dave] = relay.people(["alice", "bob", "carol", "dave"]).await;
    let data = json!({ "default_payload": { "aps": { "mutable-content": 1 } } });
    let pusher = |key| json!({ "app_id": "org.example.chat", "pushkey": key, "data": data });
    go_away(&relay, &bob, &pusher("bob").to_string(), 3).await;
    go_away(&relay, &carol, &pusher("carol").to_string(), 2).await;
    go_away(&relay, &dave, "for another format", 1).await;
    alice
        .create_group("Team", &["bob", "carol", "dave"])
        .await
        .unwrap();

    let mut devices = Vec::new();
    for _ in 0..2 {
        let hook = service.next_unsigned().await;
        assert_eq!(hook.headers["authorization"], "Bearer hunter2");
        let body = hook.answer_with(200, r#"{"rejected":["bob"]}"#).await;
        let (id, listed) = (
            &body["notification"]["event_id"],
            &body["notification"]["devices"],
        );
        let notification =
            json!({ "event_id": id.as_str().unwrap(), "prio": "high", "devices": [listed[0]] });
        assert_eq!(body, json!({ "notification": notification }));
        devices.push(listed[0].clone());
    }
    assert!(devices.contains(&pusher("bob")) && devices.contains(&pusher("carol")));
    eventually("Bob's token goes", async || !has_token(&relay, "bob")).await;
    eventually("Dave's is reported", async || {
        relay.log().contains("must be JSON")
    })
    .await;
    assert!(has_token(&relay, "carol") && has_token(&relay, "dave"));
    assert!(!relay.log().contains("hunter2"));
}

#[tokio::test]
async fn pushes_that_wait_or_are_under_way_outlive_the_relay() {
    let (service, mut relay) = with_relay(4).await;
    let [alice, bob, carol] = relay.people(["alice", "bob", "carol"]).await;
    go_away(&relay, &bob, BOB, 2).await;
    go_away(&relay, &carol, "carol", 1).await;
    // Times are whole seconds, and each step must come after the one before.
    let tick = || sleep(Duration::from_secs(1));
    tick().await;

    let group = alice.create_group("Team", &["bob"]).await.unwrap().id;
    let _unanswered = service.next().await;
    let address = relay.stop();
    relay.serve(&address);
    service.expect(BOB).await;

    tick().await;
    say(&alice, group, "within the interval").await;
    relay.kill();
    relay.serve(&address);
    service.expect(BOB).await;

    // Neither that message nor a quiet one is owed now, or Bob's push would come before Carol's.
    tick().await;
    alice
        .send(group, Draft::text("a vote").silent())
        .await
        .unwrap();
    relay.kill();
    relay
        .variables
        .push(("SHEAF_RELAY_PUSH_INTERVAL_SECONDS", "1".into()));
    relay.serve(&address);
    tick().await;
    alice.create_group("Other", &["carol"]).await.unwrap();
    service.expect("carol").await;
    assert!(!service.is_called().await);
}
