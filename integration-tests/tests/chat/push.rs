//! The push webhook, against a mock push service.

use std::{collections::BTreeMap, time::Duration};

use aws_lc_rs::hmac;
use serde_json::{Value, json};
use sheaf_load::{
    stage::{DEADLINE, found, say, wait_for},
    steps::eventually,
};
use sheaf_sdk::{Client, Draft, Error, EventKind};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};

use crate::operated::Operated;

const SECRET: &str = "push-0123456789abcdef0123456789abcdef";
/// Quotes and all must stay inside its string.
const BOB: &str = r#"fcm:bob"}],"x":"\é"#;

struct PushService(TcpListener);

/// A request whose signature holds, and which has no answer yet.
struct Hook {
    body: Value,
    stream: BufReader<TcpStream>,
}

impl PushService {
    async fn with_relay(interval: u32) -> (Self, Operated) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let settings = format!(
            "[push]\nurl = 'http://{address}/wake'\nsecret = '{SECRET}'\ninterval_seconds = {interval}\n"
        );
        (Self(listener), Operated::start(&settings))
    }

    async fn next(&self) -> Hook {
        let (stream, _) = timeout(DEADLINE, self.0.accept()).await.unwrap().unwrap();
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(stream.read_line(&mut head).await.unwrap(), 0);
        }
        assert!(head.starts_with("POST /wake HTTP/1.1\r\n"), "{head}");
        let headers = BTreeMap::from_iter(head.lines().filter_map(|it| it.split_once(": ")));
        let mut body = vec![0; headers["content-length"].parse().unwrap()];
        stream.read_exact(&mut body).await.unwrap();
        let signed = [headers["sheaf-timestamp"].as_bytes(), b".", &body].concat();
        let signature = hex::decode(headers["sheaf-signature"].strip_prefix("v1=").unwrap());
        let key = hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes());
        hmac::verify(&key, &signed, &signature.unwrap()).unwrap();
        Hook {
            body: serde_json::from_slice(&body).unwrap(),
            stream,
        }
    }

    /// Takes the next request, which must be for this token alone.
    async fn expect(&self, token: &str) {
        let body = self.next().await.answer(204).await;
        let tokens = body["devices"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["token"]);
        assert_eq!(Vec::from_iter(tokens), [token]);
    }
}

impl Hook {
    async fn answer(mut self, status: u16) -> Value {
        let answer =
            format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
        self.stream.write_all(answer.as_bytes()).await.unwrap();
        self.body
    }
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
async fn go_away(relay: &Operated, client: &Client, token: &str, streams: u64) {
    client.set_push_token(Some(token)).await.unwrap();
    client.close().await.unwrap();
    eventually("the streams settle", async || {
        metric(relay, "sheaf_streams ").await == streams
    })
    .await;
}

#[tokio::test]
async fn only_an_offline_device_is_pushed_and_once_until_it_returns() {
    let (service, relay) = PushService::with_relay(3_600).await;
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
    let (service, relay) = PushService::with_relay(3_600).await;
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
    let (service, relay) = PushService::with_relay(1).await;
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
