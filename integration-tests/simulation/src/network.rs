//! The wire between one device's process and the relay.

use std::sync::Arc;

use http_body_util::{BodyExt, Full, StreamBody};
use parking_lot::Mutex;
use sheaf_proto::Refusal;
use sheaf_sdk::{Client, testing::Channel};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Status, body::Body};
use tower::ServiceExt;

use crate::{
    Fault,
    incidents::Trouble,
    relay::Address,
    tap::{self, Tap},
    world::{Ongoing, World},
};

type Request = http::Request<Body>;
type Answer = Result<http::Response<Body>, Status>;

/// The calls that stream both ways.
const STREAMS: [&str; 3] = ["Follow", "OpenPipe", "JoinPipe"];

#[derive(Clone)]
pub(crate) struct Wire {
    pub(crate) world: Arc<World>,
    pub(crate) relay: Address,
    pub(crate) label: String,
    pub(crate) tap: Arc<Mutex<Tap>>,
    /// Gives the device's client, if it is running.
    pub(crate) client: Arc<dyn Fn() -> Option<Client> + Send + Sync>,
    /// Cancelled when the device's process dies. What it has already sent travels on.
    pub(crate) dead: CancellationToken,
}

impl Wire {
    pub(crate) fn channel(&self) -> Channel {
        let wire = self.clone();
        Channel::new(tower::service_fn(move |it| wire.clone().call(it)))
    }

    async fn call(self, mut request: Request) -> Answer {
        if self.dead.is_cancelled() {
            return Err(broken());
        }
        let method = method(&request);
        let streams = STREAMS.contains(&method.as_str());
        if !streams {
            request = self.tap(&method, request).await?;
        }
        if let Some(incident) = self.strikes(Fault::LostRequest, &method) {
            return self.fail(incident).await;
        }
        if !streams && let Some(incident) = self.strikes(Fault::LateRequest, &method) {
            let longest = if self.world.chance(0.8) {
                2_000
            } else {
                120_000
            };
            let (wire, wait) = (self.clone(), self.world.pause(1..longest));
            let travel = self.world.incident("wire", Trouble::Network);
            tokio::spawn(async move {
                wait.await;
                drop((wire.carry(request).await, travel));
            });
            return self.fail(incident).await;
        }
        // In a task of its own, so that it goes on if the caller gives up or dies.
        let answer = tokio::spawn(self.clone().carry(request)).await;
        if let Some(incident) = self.strikes(Fault::LostReply, &method) {
            return self.fail(incident).await;
        }
        // The news of a dead relay may still be on its way when the relay is back.
        let lost = matches!(answer, Ok(Err(_)));
        let _incident = lost.then(|| self.world.incident(&self.label, Trouble::Network));
        self.world.delay().await;
        let response = answer.map_err(|_| broken())??;
        if Status::from_header_map(response.headers()).is_none() {
            self.tap.lock().success(&self.world, &method);
        }
        Ok(response)
    }

    async fn tap(&self, method: &str, request: Request) -> Result<Request, Status> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        self.tap.lock().request(&self.world, method, &body);
        if method == "Submit"
            && let Some(client) = (self.client)()
        {
            let ids = tap::overhear(&self.world, &client, &body).await;
            if ids.len() > 1 {
                self.world.count("call with several messages");
            }
            for id in ids {
                let now = tokio::time::Instant::now();
                self.tap.lock().submitted.entry(id).or_insert(now);
            }
        }
        if method == "SubmitCommit"
            && let Some(client) = (self.client)()
        {
            tap::overhear_title(&self.world, &client, &body).await;
        }
        Ok(Request::from_parts(head, Body::new(Full::new(body))))
    }

    fn strikes(&self, fault: Fault, method: &str) -> Option<Ongoing> {
        self.world.strikes(fault).then(|| {
            self.world.fault(fault, &self.label, method);
            self.world.incident(&self.label, Trouble::Network)
        })
    }

    /// Mostly a reset, and sometimes silence until the caller's timeout.
    async fn fail(&self, _incident: Ongoing) -> Answer {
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
            self.world.note(&self.label, what);
        }
        if !STREAMS.contains(&method.as_str()) || status.is_some() {
            return Ok(response);
        }
        Ok(response.map(|body| self.stream(method, body, relay_dead)))
    }

    fn stream(self, method: String, mut body: Body, relay_dead: CancellationToken) -> Body {
        let (sender, receiver) = mpsc::channel(4);
        tokio::spawn(async move {
            loop {
                let frame = tokio::select! {
                    biased;
                    () = sender.closed() => return,
                    () = relay_dead.cancelled() => break,
                    () = self.dead.cancelled() => break,
                    frame = body.frame() => frame,
                };
                let Some(frame) = frame else { return };
                if method == "Follow"
                    && let Some(data) = frame.as_ref().ok().and_then(|frame| frame.data_ref())
                {
                    self.tap.lock().frame(&self.world, data);
                }
                self.world.delay().await;
                if self.strikes(Fault::BrokenStream, &method).is_some() {
                    break;
                }
                // The next round notices a caller that has gone.
                let _ = sender.send(frame).await;
            }
            let _ = sender.send(Err(broken())).await;
        });
        Body::new(StreamBody::new(ReceiverStream::new(receiver)))
    }
}

fn method(request: &Request) -> String {
    let path = request.uri().path();
    path.rsplit('/').next().unwrap_or(path).to_owned()
}

fn broken() -> Status {
    Status::unavailable("the connection broke")
}
