//! The wire between one device's process and the relay.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use bytes::Bytes;
use http_body_util::{BodyExt, StreamBody};
use prost::Message;
use sheaf_proto::{
    GroupId, Refusal,
    wire::{FollowResponse, follow_response::Kind},
};
use sheaf_sdk::testing::Channel;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Status, body::Body};
use tower::ServiceExt;

use crate::{Fault, relay::Address, world::World};

type Request = http::Request<Body>;
type Answer = Result<http::Response<Body>, Status>;

#[derive(Clone)]
pub(crate) struct Wire {
    pub(crate) world: Arc<World>,
    pub(crate) relay: Address,
    pub(crate) device: String,
    /// Cancelled when the device's process dies. What it has already sent travels on.
    pub(crate) dead: CancellationToken,
    /// Set once the device is given an entry that retention has passed over.
    pub(crate) met_expiry: Arc<AtomicBool>,
}

impl Wire {
    pub(crate) fn channel(&self) -> Channel {
        let wire = self.clone();
        Channel::new(tower::service_fn(move |it| wire.clone().call(it)))
    }

    async fn call(self, request: Request) -> Answer {
        if self.dead.is_cancelled() {
            return Err(broken());
        }
        let method = method(&request);
        let strikes = |fault| {
            let strikes = self.world.strikes(fault);
            if strikes {
                self.world.fault(fault, &self.device, &method);
            }
            strikes
        };
        if strikes(Fault::LostRequest) {
            return self.fail().await;
        }
        if method != "Follow" && strikes(Fault::LateRequest) {
            let longest = if self.world.chance(0.8) {
                2_000
            } else {
                120_000
            };
            let (wire, wait) = (self.clone(), self.world.pause(1..longest));
            tokio::spawn(async move {
                wait.await;
                drop(wire.carry(request).await);
            });
            return self.fail().await;
        }
        // In a task of its own, so that it goes on if the caller gives up or dies.
        let answer = tokio::spawn(self.clone().carry(request)).await;
        if strikes(Fault::LostReply) {
            return self.fail().await;
        }
        self.world.delay().await;
        answer.map_err(|_| broken())?
    }

    /// Mostly a reset, and sometimes silence until the caller's timeout.
    async fn fail(&self) -> Answer {
        if self.world.chance(0.1) {
            return std::future::pending().await;
        }
        self.world.delay().await;
        Err(broken())
    }

    async fn carry(self, request: Request) -> Answer {
        self.world.delay().await;
        let (process, method) = (self.relay.lock().clone(), method(&request));
        let relay_dead = process.disk.dead.clone();
        if relay_dead.is_cancelled() {
            return Err(broken());
        }
        let Ok(response) = process.relay.service().oneshot(request).await;
        if relay_dead.is_cancelled() {
            return Err(broken());
        }
        let status = Status::from_header_map(response.headers());
        if let Some(refusal) = status.as_ref().and_then(Refusal::from_status) {
            let reason = refusal.reason;
            self.world.count(format!("refusal: {reason:?}"));
            let what = format_args!("{method} is refused: {refusal}");
            self.world.note(&self.device, what);
        }
        if method != "Follow" || status.is_some() {
            return Ok(response);
        }
        Ok(response.map(|body| self.stream(body, relay_dead)))
    }

    fn stream(self, mut body: Body, relay_dead: CancellationToken) -> Body {
        let (sender, receiver) = mpsc::channel(4);
        tokio::spawn(async move {
            loop {
                let frame = tokio::select! {
                    biased;
                    () = sender.closed() => return,
                    () = relay_dead.cancelled() => break,
                    frame = body.frame() => frame,
                };
                let Some(frame) = frame else { return };
                let data = frame.as_ref().ok().and_then(|frame| frame.data_ref());
                data.into_iter().for_each(|data| self.inspect(data));
                self.world.delay().await;
                if self.world.strikes(Fault::BrokenStream) {
                    self.world
                        .fault(Fault::BrokenStream, &self.device, "Follow");
                    break;
                }
                // The next round notices a caller that has gone.
                let _ = sender.send(frame).await;
            }
            let _ = sender.send(Err(broken())).await;
        });
        Body::new(StreamBody::new(ReceiverStream::new(receiver)))
    }

    /// Looks through gRPC messages, each a flag, a length and a delivery.
    fn inspect(&self, data: &Bytes) {
        let mut rest = &data[..];
        while let Some(([_, length @ ..], tail)) = rest.split_first_chunk::<5>() {
            let delivery;
            (delivery, rest) = tail.split_at(u32::from_be_bytes(*length) as usize);
            let delivery = FollowResponse::decode(delivery).expect("a frame has whole messages");
            let seq = match delivery.kind {
                Some(Kind::Entry(entry)) => entry.seq,
                Some(Kind::Welcome(welcome)) => welcome.cursor.unwrap_or_default().seq,
                _ => continue,
            };
            let group = GroupId::from_slice(&delivery.group).expect("an entry has a group");
            let ledger = self.world.ledger.lock();
            if ledger.at(group, seq).is_some_and(|entry| entry.expired) {
                self.met_expiry.store(true, Relaxed);
            }
        }
    }
}

fn method(request: &Request) -> String {
    let path = request.uri().path();
    path.rsplit('/').next().unwrap_or(path).to_owned()
}

fn broken() -> Status {
    Status::unavailable("the connection broke")
}
