//! What devices and a relay said to each other, in each suite. Today's relay must take the same
//! calls and make the same deliveries of them, and today's SDK must read those.

use std::{
    fs,
    path::Path,
    sync::{Arc, Mutex},
};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use prost::Message;
use sheaf_disk::{Batch, KeyRange, Memory, Order, Store};
use sheaf_load::{
    stage::say,
    steps::{add, hear},
};
use sheaf_proto::{
    Invite, Realm, TOKEN_METADATA,
    wire::{self, follow_response::Kind},
};
use sheaf_relay::{Limits, Relay};
use sheaf_sdk::{Client, Options, testing::Channel};
use tonic::{Status, body::Body, metadata::MetadataMap};
use tower::ServiceExt;

use crate::{fixture, story};

const NOW: u64 = 1_800_000_000;
/// The last reads only once the others have finished.
const PEOPLE: [&str; 4] = ["alice", "bob", "dave", "carol"];
/// The calls whose bytes other devices get to read.
const RECORDED: [&str; 3] = ["/Submit", "/SubmitCommit", "/PutBlob"];

#[derive(Message)]
struct Transcript {
    /// Of each of [`PEOPLE`], just after registering.
    #[prost(message, repeated, tag = "1")]
    homes: Vec<Home>,
    #[prost(message, repeated, tag = "2")]
    calls: Vec<Call>,
    /// To Carol.
    #[prost(message, repeated, tag = "3")]
    deliveries: Vec<wire::FollowResponse>,
}

#[derive(Message)]
struct Home {
    #[prost(bytes = "vec", repeated, tag = "1")]
    keys: Vec<Vec<u8>>,
    #[prost(bytes = "vec", repeated, tag = "2")]
    values: Vec<Vec<u8>>,
}

/// One that the relay accepted, with both bodies as they travelled.
#[derive(Message)]
struct Call {
    #[prost(uint32, tag = "1")]
    caller: u32,
    #[prost(string, tag = "2")]
    path: String,
    #[prost(bytes = "bytes", tag = "3")]
    request: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    response: Bytes,
}

type Calls = Arc<Mutex<Vec<Call>>>;

#[tokio::test(start_paused = true)]
async fn the_transcript_of_each_suite_plays_again_and_the_chat_goes_on() {
    for suite in ["mm768", "mm1024", "xwing"] {
        let bytes = fs::read(fixture(&format!("wire-{suite}.binpb"))).unwrap();
        let transcript = Transcript::decode(&bytes[..]).unwrap();
        let relay = start_relay(suite, 1).await;
        let open = async |home: &Home| {
            let options = connect(home.restore(), &relay, 0, Calls::default());
            Client::open(options).await.unwrap()
        };
        // Tokens are the relay's own business, so these are new. Logging in registers again.
        let mut tokens = Vec::new();
        for home in &transcript.homes {
            let client = open(home).await;
            tokens.push(token(&client).await);
            client.close().await.unwrap();
        }
        for call in &transcript.calls {
            let mut request = Request::post(&call.path).body(full(&call.request)).unwrap();
            *request.headers_mut() = tokens[call.caller as usize].clone().into_headers();
            let (head, body) = ask(&relay, request).await.into_parts();
            let response = body.collect().await.unwrap().to_bytes();
            assert_eq!(response, call.response, "{suite}: {} {head:?}", call.path);
        }
        assert!(
            deliveries(&relay, &tokens[3]).await == transcript.deliveries,
            "{suite}"
        );

        let carol = open(&transcript.homes[3]).await;
        carol.sync().await.unwrap();
        let group = story::check(&carol).await;
        let options = connect(Arc::default(), &relay, 0, Calls::default());
        let erin = Client::register(options, "erin", &invite(&relay))
            .await
            .unwrap();
        add(&carol, group, &["erin"]).await;
        erin.sync().await.unwrap();
        say(&erin, group, "Years later").await;
        hear(&carol, "Years later").await;
        story::assert_untroubled(&carol, group).await;
    }
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
pub(crate) async fn record(fixtures: &Path, suite: &str) {
    let (relay, calls) = (start_relay(suite, 0).await, Calls::default());
    let (mut homes, mut clients) = (Vec::new(), Vec::new());
    for (caller, name) in (0..).zip(PEOPLE) {
        let store = Arc::new(Memory::new());
        let options = connect(store.clone(), &relay, caller, calls.clone());
        clients.push(
            Client::register(options, name, &invite(&relay))
                .await
                .unwrap(),
        );
        let rows = store.scan(&KeyRange::default(), Order::Ascending, usize::MAX);
        let (keys, values) = rows.unwrap().into_iter().unzip();
        homes.push(Home { keys, values });
    }
    let carols = token(&clients[3]).await;
    clients[3].close().await.unwrap();
    story::play([0, 1, 2].map(|it| &clients[it])).await;
    let transcript = Transcript {
        homes,
        deliveries: deliveries(&relay, &carols).await,
        calls: std::mem::take(&mut calls.lock().unwrap()),
    };
    let path = fixtures.join(format!("wire-{suite}.binpb"));
    fs::write(path, transcript.encode_to_vec()).unwrap();
}

impl Home {
    fn restore(&self) -> Arc<Memory> {
        let [old, new] = [(); 2].map(|()| Arc::new(Memory::new()));
        for (key, value) in self.keys.iter().zip(&self.values) {
            let mut batch = Batch::new();
            batch.put(&key[..], &value[..]);
            // The slots of the vault key stand for a home's key file, which stays where it is.
            if key[0] == b'k' { &new } else { &old }
                .write(batch)
                .unwrap();
        }
        sheaf_sdk::testing::migrate(old, new.clone()).unwrap();
        new
    }
}

async fn start_relay(suite: &str, seed: u64) -> Relay {
    let (realm, store) = (Realm::new("transcript", suite), Arc::new(Memory::new()));
    let relay = Relay::in_process(
        realm.unwrap(),
        store,
        Limits::default(),
        Arc::new(|| NOW),
        seed,
    );
    relay.await.unwrap()
}

fn invite(relay: &Relay) -> String {
    let invite = Invite::new(vec!["relay.invalid:1".into()], relay.invite_token(1), None);
    invite.unwrap().to_string()
}

/// A device whose accepted calls go into `calls`.
fn connect(store: Arc<Memory>, relay: &Relay, caller: u32, calls: Calls) -> Options {
    let relay = relay.clone();
    let service =
        tower::service_fn(move |request| carry(relay.clone(), caller, calls.clone(), request));
    let options = Options::in_store(store).key_packages(1).clock(|| NOW);
    options
        .deterministic(rand::random())
        .channel(move || Channel::new(service.clone()))
}

async fn carry(
    relay: Relay,
    caller: u32,
    calls: Calls,
    request: Request<Body>,
) -> Result<Response<Body>, Status> {
    let path = request.uri().path().to_owned();
    if !RECORDED.iter().any(|it| path.ends_with(it)) {
        return Ok(ask(&relay, request).await);
    }
    let (head, body) = request.into_parts();
    let request = body.collect().await?.to_bytes();
    let (head, body) = ask(&relay, Request::from_parts(head, full(&request)))
        .await
        .into_parts();
    let body = body.collect().await?;
    let (trailers, response) = (body.trailers().cloned().map(Ok), body.to_bytes());
    let body = Full::new(response.clone()).with_trailers(std::future::ready(trailers));
    if !response.is_empty() {
        calls.lock().unwrap().push(Call {
            caller,
            path,
            request,
            response,
        });
    }
    Ok(Response::from_parts(head, Body::new(body)))
}

fn ask(
    relay: &Relay,
    request: Request<Body>,
) -> futures_util::future::BoxFuture<'static, Response<Body>> {
    let answer = relay.service().oneshot(request);
    Box::pin(async { answer.await.unwrap() })
}

fn full(bytes: &Bytes) -> Body {
    Body::new(Full::new(bytes.clone()))
}

async fn token(client: &Client) -> MetadataMap {
    let mut metadata = MetadataMap::new();
    metadata.insert_bin(TOKEN_METADATA, client.raw().await.unwrap().1);
    metadata
}

/// All that the relay has for a device.
async fn deliveries(relay: &Relay, token: &MetadataMap) -> Vec<wire::FollowResponse> {
    let first = wire::FollowRequest {
        cursors: Vec::new(),
        barrier: 1,
    };
    let mut request = tonic::Request::new(tokio_stream::iter([first]));
    *request.metadata_mut() = token.clone();
    let mut client = wire::relay_service_client::RelayServiceClient::new(relay.service());
    let mut stream = client.follow(request).await.unwrap().into_inner();
    let mut all = Vec::new();
    loop {
        match stream.message().await.unwrap().unwrap() {
            last if matches!(last.kind, Some(Kind::CaughtUp(_))) => return all,
            delivery => all.push(delivery),
        }
    }
}
