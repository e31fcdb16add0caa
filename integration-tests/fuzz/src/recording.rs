//! A recording of real clients at a real relay, which the relay's and the client's targets start from.

use std::sync::{Arc, LazyLock, Mutex};

use http::{Request, request::Parts};
use prost::Message;
use sheaf_disk::Memory;
use sheaf_proto::{Invite, wire};
use sheaf_relay::{Limits, Relay};
use sheaf_sdk::{Client, GroupId, Options, testing::Channel};
use tonic::{Status, body::Body};

use crate::{
    grpc,
    table::{CHILDREN, NOW, REALM},
};

/// What Alice says in the group, all of it while Bob is a member.
pub(crate) const SAID: [&str; 3] = ["one", "two", "three"];

pub(crate) static RECORDING: LazyLock<Recording> = LazyLock::new(|| grpc::block_on(record()));

pub(crate) struct Recording {
    /// In order. The last is a `Follow` by Alice from the middle of the log.
    pub(crate) calls: Vec<Call>,
    pub(crate) group: GroupId,
    /// Bob's store before he was added, and all that the relay has for him since.
    pub(crate) home: Memory,
    pub(crate) deliveries: Vec<Vec<u8>>,
}

pub(crate) struct Call {
    /// The request's message is the only one of its body.
    pub(crate) request: Request<Vec<u8>>,
    /// The relay's store just before.
    pub(crate) store: Memory,
}

/// Every start has the same keys, so the recorded challenges and tokens stay valid.
pub(crate) async fn start_relay(store: Arc<Memory>) -> Relay {
    let relay = Relay::in_process(REALM.clone(), store, Limits::default(), Arc::new(|| NOW), 0);
    relay.await.unwrap()
}

pub(crate) fn options(store: Arc<Memory>, seed: u64, channel: Channel) -> Options {
    let options = Options::in_store(store).key_packages(1).children(CHILDREN);
    options
        .deterministic(seed)
        .clock(|| NOW)
        .channel(move || channel.clone())
}

#[derive(Clone)]
struct Recorder {
    relay: Relay,
    store: Arc<Memory>,
    calls: Arc<Mutex<Vec<Call>>>,
    /// The heads of the `Follow` calls, which have the callers' tokens.
    follows: Arc<Mutex<Vec<Parts>>>,
}

impl Recorder {
    fn options(&self, store: Arc<Memory>, seed: u64) -> Options {
        let this = self.clone();
        options(
            store,
            seed,
            Channel::new(tower::service_fn(move |it| this.clone().carry(it))),
        )
    }

    async fn carry(self, request: Request<Body>) -> Result<http::Response<Body>, Status> {
        let follows = grpc::method(&request) == "Follow";
        let (head, mut body) = request.into_parts();
        if follows {
            self.follows.lock().unwrap().push(head.clone());
        } else {
            let message = grpc::read(body).await.0.remove(0);
            self.keep(head.clone(), message.clone());
            body = grpc::body(vec![message]);
        }
        Ok(grpc::serve(&self.relay, Request::from_parts(head, body)).await)
    }

    fn keep(&self, head: Parts, message: Vec<u8>) {
        let (request, store) = (Request::from_parts(head, message), self.store.snapshot());
        self.calls.lock().unwrap().push(Call { request, store });
    }

    /// All that the relay has for the device that followed first, or second.
    async fn deliveries(&self, device: usize) -> (Parts, Vec<Vec<u8>>) {
        let head = self.follows.lock().unwrap()[device].clone();
        let first = wire::FollowRequest {
            cursors: vec![],
            barrier: 1,
        }
        .encode_to_vec();
        let request = Request::from_parts(head.clone(), grpc::body(vec![first]));
        (
            head,
            grpc::read(grpc::serve(&self.relay, request).await.into_body())
                .await
                .0,
        )
    }
}

async fn record() -> Recording {
    let (store, home) = (Arc::new(Memory::new()), Arc::new(Memory::new()));
    let relay = start_relay(store.clone()).await;
    let invite = Invite::new(vec!["relay.invalid:1".into()], relay.invite_token(9), None);
    let invite = invite.unwrap().to_string();
    let recorder = Recorder {
        relay,
        store,
        calls: Arc::default(),
        follows: Arc::default(),
    };
    let register = async |name, store, seed| {
        Client::register(recorder.options(store, seed), name, &invite)
            .await
            .unwrap()
    };
    let alice = register("alice", Arc::default(), 0).await;
    register("bob", home.clone(), 1)
        .await
        .close()
        .await
        .unwrap();
    let phrase = alice.recovery_phrase().await.unwrap().unwrap();
    let second = Client::recover(
        recorder.options(Arc::default(), 2),
        "alice",
        &invite,
        phrase,
    );
    let second = second.await.unwrap();
    let carol = register("carol", Arc::default(), 3).await;

    let group = alice
        .create_group("title", &["bob", "carol"])
        .await
        .unwrap()
        .id;
    let say = async |text| alice.send(group, text).await.unwrap().seq.done().unwrap();
    alice.add(group, &["alice"]).await.unwrap().done().unwrap();
    say(SAID[0]).await;
    alice
        .revoke_device(second.profile().device, None)
        .await
        .unwrap();
    say(SAID[1]).await;
    carol.leave(group).await.unwrap().done().unwrap();
    say(SAID[2]).await;

    let (_, deliveries) = recorder.deliveries(1).await;
    let (head, alices) = recorder.deliveries(0).await;
    let cursor =
        alices.iter().find_map(
            |it| match wire::FollowResponse::decode(&it[..]).unwrap().kind {
                Some(wire::follow_response::Kind::Welcome(welcome)) => welcome.cursor,
                _ => None,
            },
        );
    let cursors = vec![wire::GroupCursor {
        group: group.to_vec(),
        cursor,
    }];
    recorder.keep(
        head,
        wire::FollowRequest {
            cursors,
            barrier: 1,
        }
        .encode_to_vec(),
    );
    let calls = std::mem::take(&mut *recorder.calls.lock().unwrap());
    Recording {
        calls,
        group,
        home: home.snapshot(),
        deliveries,
    }
}
