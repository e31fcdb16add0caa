//! The API called by method name in this process, with a real relay and no daemon.

use std::{future::ready, pin::pin, time::Duration};

use bytes::Bytes;
use futures_util::{FutureExt, Stream, StreamExt, TryStreamExt, future::try_join_all, stream};
use prost::Message as Protobuf;
use sheaf_api::{Api, Config, Error, Method};
use sheaf_proto::daemon::{event::Kind, *};
use sheaf_relay::Server;
use sheaf_sdk::{Client, HomeKey, Options};
use tempfile::TempDir;
use tokio::sync::mpsc;

/// Alice has founded a group with Bob.
struct World {
    alice: Api,
    bob: Api,
    group: String,
    _relay: Server,
    folder: TempDir,
}

impl World {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut config = sheaf_relay::Config::new(folder.path().join("relay"));
        config.listen.set_port(0);
        let relay = Server::start(config).await.unwrap();
        let user = async |name: &str| {
            let config = Config::new(Options::home(folder.path().join(name)));
            let api = Api::open(config).await.unwrap();
            let request = InitRequest {
                name: name.into(),
                invite: relay.invite(1).unwrap(),
                ..InitRequest::default()
            };
            let _: InitResponse = unary(&api, "Init", None, request).await.unwrap();
            api
        };
        let (alice, bob) = (user("alice").await, user("bob").await);
        let request = CreateGroupRequest {
            title: "team".into(),
            names: vec!["bob".into()],
            ..CreateGroupRequest::default()
        };
        let created: CreateGroupResponse =
            unary(&alice, "CreateGroup", None, request).await.unwrap();
        Self {
            alice,
            bob,
            group: created.group,
            _relay: relay,
            folder,
        }
    }

    fn draft(&self, text: &str) -> SendMessageRequest {
        SendMessageRequest {
            group: self.group.clone(),
            text: text.into(),
            ..SendMessageRequest::default()
        }
    }

    async fn send(&self, text: &str, order: &str) -> Result<SendMessageResponse, Error> {
        unary(&self.alice, "SendMessage", Some(order), self.draft(text)).await
    }

    /// The first request of an upload.
    fn file(&self, text: &str) -> SendAttachmentRequest {
        SendAttachmentRequest {
            message: Some(self.draft(text)),
            name: "notes.txt".into(),
            ..piece(b"first half, ", false)
        }
    }

    /// What Bob has received, oldest first.
    async fn received(&self) -> Vec<String> {
        let synced = unary(&self.bob, "Sync", None, SyncRequest::default());
        let _: SyncResponse = synced.await.unwrap();
        let request = ListMessagesRequest {
            group: self.group.clone(),
            ..ListMessagesRequest::default()
        };
        let page = unary(&self.bob, "ListMessages", None, request);
        let page: ListMessagesResponse = page.await.unwrap();
        page.messages.into_iter().map(|it| it.text).collect()
    }
}

fn piece(data: &[u8], last: bool) -> SendAttachmentRequest {
    SendAttachmentRequest {
        data: data.into(),
        last,
        ..SendAttachmentRequest::default()
    }
}

fn encoded(request: impl Protobuf) -> Result<Bytes, Error> {
    Ok(request.encode_to_vec().into())
}

async fn call<T: Protobuf + Default>(
    api: &Api,
    method: &str,
    order: Option<&str>,
    request: impl Protobuf,
) -> Result<impl Stream<Item = Result<T, Error>>, Error> {
    let requests = stream::once(ready(encoded(request)));
    let responses = api.call(method, order, requests).await?;
    Ok(responses.map_ok(|bytes| T::decode(bytes).unwrap()))
}

async fn unary<T: Protobuf + Default>(
    api: &Api,
    method: &str,
    order: Option<&str>,
    request: impl Protobuf,
) -> Result<T, Error> {
    let responses = call(api, method, order, request).await?;
    let mut responses: Vec<T> = responses.try_collect().await?;
    assert_eq!(responses.len(), 1);
    Ok(responses.remove(0))
}

async fn soon<T>(work: impl Future<Output = T>) -> T {
    let limited = tokio::time::timeout(Duration::from_secs(120), work);
    limited.await.expect("it ends")
}

#[track_caller]
fn reason<T>(result: Result<T, Error>) -> Reason {
    result
        .err()
        .expect("the call is refused")
        .refusal()
        .reason()
}

#[test]
fn every_call_of_the_proto_file_is_a_method() {
    let files = prost_types::FileDescriptorSet::decode(DESCRIPTORS).unwrap();
    let calls = &files.file[0].service[0].method;
    assert!(!calls.is_empty());
    for call in calls {
        let method = Method::named(call.name()).unwrap();
        assert_eq!(method.streams_requests(), call.client_streaming());
    }
}

#[tokio::test]
async fn a_file_is_streamed_in_announced_and_streamed_out() {
    let world = World::new().await;
    let request = ReadEventsRequest {
        follow: true,
        ..ReadEventsRequest::default()
    };
    let events = call::<ReadEventsResponse>(&world.bob, "ReadEvents", None, request);
    let mut events = events.await.unwrap();

    let requests = [world.file("read this"), piece(b"second half", true)].map(encoded);
    let sent = world
        .alice
        .call("SendAttachment", None, stream::iter(requests));
    let sent = sent.await.unwrap().next().await.unwrap().unwrap();
    let sent = SendAttachmentResponse::decode(sent).unwrap();
    let message = loop {
        let event = soon(events.next()).await.unwrap().unwrap().event.unwrap();
        if let Some(Kind::Message(message)) = event.kind {
            break message;
        }
    };
    assert_eq!((&message.id, &*message.text), (&sent.id, "read this"));

    let request = ReadAttachmentRequest {
        group: message.group,
        message: message.id,
    };
    let pieces = call::<ReadAttachmentResponse>(&world.bob, "ReadAttachment", None, request);
    let data = pieces.await.unwrap().map_ok(|it| match it.kind {
        Some(read_attachment_response::Kind::Data(data)) => data,
        _ => Vec::new(),
    });
    assert_eq!(data.try_concat().await.unwrap(), b"first half, second half");

    world.bob.close(std::future::pending()).await.unwrap();
    assert_eq!(
        reason(soon(events.try_collect::<Vec<_>>()).await),
        Reason::Stopping
    );
}

#[tokio::test]
async fn bad_calls_are_refused_with_their_cause() {
    let world = World::new().await;
    let raw = async |method, requests: &[&'static [u8]]| {
        let requests = Vec::from_iter(requests.iter().map(|it| Ok(Bytes::from_static(it))));
        world.alice.call(method, None, stream::iter(requests)).await
    };
    let unknown = raw("send_message", &[b""]).await;
    assert!(matches!(unknown, Err(Error::UnknownMethod(_))));
    assert_eq!(
        reason(raw("SendMessage", &[b"\xff\xff"]).await),
        Reason::Invalid
    );
    assert_eq!(reason(raw("GetStatus", &[]).await), Reason::Invalid);
    assert_eq!(reason(world.send("never", "first").await), Reason::Invalid);
    assert_eq!(
        reason(world.send("never", "q 2 1").await),
        Reason::OutOfOrder
    );
    assert!(world.received().await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_that_arrive_backwards_take_effect_in_order() {
    let world = World::new().await;
    let texts = Vec::from_iter((1..=32).map(|number| number.to_string()));
    let sends = (1..=32).rev().map(async |number: usize| {
        let order = format!("q {number} {}", number - 1);
        loop {
            match world.send(&texts[number - 1], &order).await {
                // A machine that stalls for a second causes this.
                Err(Error::OutOfOrder) => {}
                sent => return sent,
            }
        }
    });
    soon(try_join_all(sends)).await.unwrap();
    assert_eq!(world.received().await, texts);
}

#[tokio::test]
async fn a_call_waits_for_its_predecessors_start_and_not_for_its_answer() {
    let world = World::new().await;
    // The first call is polled once and then left alone, so it cannot be answered.
    let mut first = pin!(world.send("one", "q 1 0"));
    assert!(first.as_mut().now_or_never().is_none());
    soon(world.send("two", "q 2 1")).await.unwrap();
    soon(first).await.unwrap();
    // A predecessor that is refused is out of the way too.
    assert_eq!(reason(world.send("", "q 3 2").await), Reason::Invalid);
    world.send("four", "q 4 3").await.unwrap();
    assert_eq!(world.received().await, ["one", "two", "four"]);
}

#[tokio::test]
async fn a_text_does_not_overtake_a_file_that_is_still_coming_or_has_broken_off() {
    let world = World::new().await;
    let upload = || {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        sender.send(encoded(world.file("file"))).unwrap();
        let requests = stream::poll_fn(move |task| receiver.poll_recv(task));
        let upload = world.alice.call("SendAttachment", Some("q 1 0"), requests);
        (sender, upload)
    };

    let (sender, broken) = upload();
    sender.send(Err(Error::Transport("lost".into()))).unwrap();
    assert!(matches!(broken.await, Err(Error::Transport(_))));

    let (sender, whole) = upload();
    let text = async {
        assert_eq!(
            reason(world.send("text", "q 2 1").await),
            Reason::OutOfOrder
        );
        sender.send(encoded(piece(b"second half", true))).unwrap();
        while matches!(world.send("text", "q 2 1").await, Err(Error::OutOfOrder)) {}
    };
    assert!(soon(async { tokio::join!(whole, text) }).await.0.is_ok());
    assert_eq!(world.received().await, ["file", "text"]);
}

#[tokio::test]
async fn a_suspended_home_can_be_given_a_key_and_then_resumes_only_with_it() {
    let world = World::new().await;
    world.bob.suspend(ready(())).await.unwrap();
    let (home, key) = (world.folder.path().join("bob"), [7; 32]);
    let client = Client::open(&home).await.unwrap();
    let key = HomeKey::from_slice(&key).unwrap();
    assert!(!format!("{key:?}").contains('7'));
    client.set_key(key.clone()).await.unwrap();
    client.close().await.unwrap();
    let resumed = world.bob.resume().await.map_err(Error::from);
    assert_eq!(reason(resumed), Reason::HomeKey);

    let mut config = Config::new(Options::home(home));
    config.key = Some(key);
    let bob = Api::open(config).await.unwrap();
    let world = World { bob, ..world };
    world.send("hello", "a 1 0").await.unwrap();
    assert_eq!(world.received().await, ["hello"]);
}
