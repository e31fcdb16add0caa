//! Any stream of deliveries, or any page of an archive, into a real client that has yet to hear of its group.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use http::{Request, Response};
use prost::Message;
use sheaf_sdk::{Anchor, Client, Error, EventKind, Options, testing::Channel};
use tonic::{Status, body::Body};

use crate::{
    grpc,
    recording::{RECORDING, SAID, options},
};

crate::declare! {
    client_deliveries, 1_200, [Script { deliveries: RECORDING.deliveries.clone() }.encode_to_vec()];
    archive_page, 400, [true_page()];
}

/// More than a client that backs off makes in the time that it is given.
const CONNECTIONS: usize = 8;

#[derive(Message)]
struct Script {
    /// Each is sent as it is, whether or not it decodes.
    #[prost(bytes = "vec", repeated, tag = "1")]
    deliveries: Vec<Vec<u8>>,
}

/// The history has only true messages, once and in order, and the home opens again as it was left.
/// Accepts an input that gives the client all of them.
fn client_deliveries(input: &[u8]) -> bool {
    let Ok(Script { deliveries }) = Script::decode(input) else {
        return false;
    };
    let (options, follows) = playing(deliveries);
    grpc::block_on(async {
        let client = Client::open(options.clone()).await.unwrap();
        // Long enough for the first connection and the retry at once that follows it.
        tokio::time::sleep(Duration::from_millis(10)).await;
        let groups = client.groups().await.unwrap();
        assert!(groups.iter().all(|group| group.id == RECORDING.group));
        let history = client
            .group_events(RECORDING.group, 0)
            .await
            .unwrap_or_default();
        client.close().await.unwrap();

        let offline = tower::service_fn(async |_| Err(Status::unavailable("offline")));
        let offline = Channel::new(offline);
        let reopened = Client::open(options.channel(move || offline.clone()))
            .await
            .unwrap();
        assert_eq!(reopened.groups().await.unwrap(), groups);

        let (mut unread, mut read) = (SAID.iter(), 0);
        for event in history {
            if let EventKind::Message(message) = event.kind {
                assert!(message.sender == "alice" && unread.any(|text| *text == message.text));
                read += 1;
            }
        }
        assert!(
            follows.load(Relaxed) <= CONNECTIONS,
            "it reconnects without a pause"
        );
        read == SAID.len()
    })
}

/// Whatever a page of an archive says, the history can be read afterwards, also when the home is opened
/// again. Accepts one that brings a message.
fn archive_page(input: &[u8]) -> bool {
    let (options, _) = playing(Vec::new());
    grpc::block_on(async {
        let client = Client::open(options.clone()).await.unwrap();
        let restored = client.restore_first_page(input.to_vec()).await;
        assert!(
            matches!(restored, Ok(_) | Err(Error::Invalid(_))),
            "{restored:?}"
        );
        client.close().await.unwrap();

        let (client, mut messages) = (Client::open(options).await.unwrap(), 0);
        for group in client.groups().await.unwrap() {
            assert!(
                matches!(
                    group.status,
                    sheaf_sdk::Status::Left | sheaf_sdk::Status::Removed
                ) && group.unread == 0
            );
            let page = client.timeline(group.id, Anchor::Newest, 1_000, true).await;
            messages += page.unwrap().rows.len() as u64;
        }
        client.search(None, "t", None, 10).await.unwrap();
        assert_eq!(messages, restored.map_or(0, |it| it.messages));
        messages > 0
    })
}

/// The archive of a client that has had all true deliveries.
fn true_page() -> Vec<u8> {
    let (options, _) = playing(RECORDING.deliveries.clone());
    grpc::block_on(async {
        let client = Client::open(options).await.unwrap();
        tokio::time::sleep(Duration::from_millis(10)).await;
        client.first_archive_page().await.unwrap()
    })
}

/// The recorded home at a relay that plays these deliveries, and how often that has been followed.
fn playing(deliveries: Vec<Vec<u8>>) -> (Options, Arc<AtomicUsize>) {
    let follows = Arc::new(AtomicUsize::new(0));
    let count = follows.clone();
    let relay = move |request: Request<Body>| {
        std::future::ready(match grpc::method(&request) {
            "Follow" if count.fetch_add(1, Relaxed) < CONNECTIONS => {
                Ok(Response::new(grpc::body(deliveries.clone())))
            }
            "Challenge" | "Login" | "StockKeyPackages" => {
                Ok(Response::new(grpc::body(vec![vec![]])))
            }
            _ => Err(Status::unavailable("only deliveries are played")),
        })
    };
    let home = Arc::new(RECORDING.home.snapshot());
    let options = options(home, 9, Channel::new(tower::service_fn(relay)));
    (options, follows)
}
