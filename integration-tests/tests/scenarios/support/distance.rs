//! A relay on tokio's paused clock, and clients that are some way from it. Nothing else takes
//! time, so a test can count round trips exactly.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use http_body_util::{BodyExt, BodyStream, StreamBody};
use sheaf_disk::Memory;
use sheaf_load::delay::delayed;
use sheaf_proto::{Invite, Realm};
use sheaf_relay::{Limits, Relay};
use sheaf_sdk::{Client, Options, testing::Channel};
use tokio::time::sleep;
use tonic::{Status, body::Body};
use tower::ServiceExt;

use super::clock::Clock;

pub(crate) struct DistantStage {
    relay: Relay,
    invite: String,
}

/// One client's way to the relay.
#[derive(Clone)]
pub(crate) struct Link {
    relay: Relay,
    one_way: Duration,
    commits: Arc<Mutex<Vec<usize>>>,
}

impl DistantStage {
    pub(crate) async fn start() -> Self {
        let (realm, store) = (Realm::new("distant", "mm768").unwrap(), Memory::new());
        let clock = Arc::new(|| Clock::default().now());
        let relay = Relay::in_process(realm, Arc::new(store), Limits::default(), clock, 1);
        let relay = relay.await.unwrap();
        let addresses = vec!["relay.invalid:1".into()];
        let invite = Invite::new(addresses, relay.invite_token(100), None);
        let invite = invite.unwrap().to_string();
        Self { relay, invite }
    }

    pub(crate) async fn register(&self, name: &str, round_trip: Duration) -> (Client, Link) {
        let link = Link {
            relay: self.relay.clone(),
            one_way: round_trip / 2,
            commits: Arc::default(),
        };
        let carrier = link.clone();
        let service = tower::service_fn(move |request| carrier.clone().carry(request));
        let home = Options::in_memory()
            .key_packages(2)
            .deterministic(rand::random())
            .channel(move || Channel::new(service.clone()));
        let client = Client::register(home, name, &self.invite).await;
        (client.unwrap(), link)
    }
}

impl Link {
    /// The bytes of each commit that has been uploaded since the last call.
    pub(crate) fn take_commits(&self) -> Vec<usize> {
        std::mem::take(&mut self.commits.lock().unwrap())
    }

    async fn carry(self, request: http::Request<Body>) -> Result<http::Response<Body>, Status> {
        let (head, mut body) = request.into_parts();
        if head.uri.path().ends_with("/SubmitCommit") {
            let bytes = body.collect().await?.to_bytes();
            self.commits.lock().unwrap().push(bytes.len());
            body = Body::new(http_body_util::Full::new(bytes));
        }
        let request = http::Request::from_parts(head, self.delay(body));
        sleep(self.one_way).await;
        let Ok(response) = self.relay.service().oneshot(request).await;
        let response = response.map(|body| self.delay(body));
        sleep(self.one_way).await;
        Ok(response)
    }

    /// Each frame arrives one way's time after it was sent, whatever is ahead of it.
    fn delay(&self, body: Body) -> Body {
        let frames = delayed(BodyStream::new(body), self.one_way);
        Body::new(StreamBody::new(frames))
    }
}
