//! A mock relay: a layer between one client and the real relay that rewrites their gRPC frames.

use std::sync::{Arc, Mutex, MutexGuard};

use bytes::{Buf, Bytes, BytesMut};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream};
use http::{HeaderMap, Request, Response, request::Parts};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use prost::Message;
use sheaf_proto::wire::{self, FollowResponse, entry, follow_response::Kind};
use sheaf_relay::Relay;
use sheaf_sdk::testing::Channel;
use tokio::{sync::mpsc, task::AbortHandle};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status, body::Body};
use tower::ServiceExt;

use super::wiretap::Wiretap;

/// The encoded response to a call, or its failure.
pub(crate) type Answer = Result<Vec<u8>, Status>;

type Rewrite = Box<dyn FnMut(FollowResponse) -> Option<FollowResponse> + Send>;
type Intercept = Arc<dyn Fn(Call) -> BoxFuture<'static, Answer> + Send + Sync>;

/// Passes everything on until it is told otherwise.
#[derive(Clone)]
pub(crate) struct Tap {
    relay: Relay,
    wiretap: Arc<Wiretap>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    unplugged: bool,
    rewrite: Option<Rewrite>,
    intercept: Option<(&'static str, Intercept)>,
    /// What the real relay has delivered since the present rewrite was set.
    originals: Vec<FollowResponse>,
    stream: Option<(mpsc::UnboundedSender<Frame<Bytes>>, AbortHandle)>,
}

/// A call other than `Follow`, which has not reached the real relay.
#[derive(Clone)]
pub(crate) struct Call {
    tap: Tap,
    head: Parts,
    /// The encoded request; of a commit, the joined pieces.
    message: Vec<u8>,
}

impl Tap {
    pub(crate) fn new(relay: Relay, wiretap: Arc<Wiretap>) -> Self {
        Self {
            relay,
            wiretap,
            state: Arc::default(),
        }
    }

    pub(crate) fn channel(&self) -> Channel {
        let tap = self.clone();
        Channel::new(tower::service_fn(move |request| tap.clone().carry(request)))
    }

    /// Changes or drops each delivery but the answers to barriers.
    pub(crate) fn rewrite(
        &self,
        rewrite: impl FnMut(FollowResponse) -> Option<FollowResponse> + Send + 'static,
    ) {
        let mut state = self.state();
        state.rewrite = Some(Box::new(rewrite));
        state.originals.clear();
    }

    pub(crate) fn withhold(&self) {
        self.rewrite(|_| None);
    }

    /// Takes the client's share out of every commit, so that it cannot open one with a path.
    pub(crate) fn drop_shares(&self) {
        self.rewrite(|mut delivery| {
            if let Some(commit) = commit_in(&mut delivery) {
                commit.share.clear();
            }
            Some(delivery)
        });
    }

    /// Answers each call of `method` in the real relay's place.
    pub(crate) fn intercept<F>(
        &self,
        method: &'static str,
        intercept: impl Fn(Call) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Answer> + Send + 'static,
    {
        self.state().intercept = Some((method, Arc::new(move |call| intercept(call).boxed())));
    }

    /// Stops all tampering, and returns what the real relay delivered while a rewrite was set.
    pub(crate) fn behave(&self) -> Vec<FollowResponse> {
        let mut state = self.state();
        (state.rewrite, state.intercept) = (None, None);
        std::mem::take(&mut state.originals)
    }

    /// Puts deliveries into the client's stream.
    pub(crate) fn inject(&self, deliveries: impl IntoIterator<Item = FollowResponse>) {
        let state = self.state();
        let (stream, _) = state.stream.as_ref().expect("the client follows");
        for delivery in deliveries {
            stream
                .send(Frame::data(frame(&delivery.encode_to_vec())))
                .unwrap();
        }
    }

    /// Ends the client's stream. While it is unplugged, every call fails too.
    pub(crate) fn hang_up(&self, unplugged: bool) {
        let mut state = self.state();
        state.unplugged = unplugged;
        if let Some((_, pump)) = state.stream.take() {
            pump.abort();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    async fn carry(self, request: Request<Body>) -> Result<Response<Body>, Status> {
        if self.state().unplugged {
            return Err(Status::unavailable("unplugged"));
        }
        let (head, body) = request.into_parts();
        if method(&head) == "Follow" {
            let response = self.ask_relay(Request::from_parts(head, body)).await;
            return Ok(response.map(|body| self.follow(body)));
        }
        let mut bytes = BytesMut::from(body.collect().await?.to_bytes());
        let mut message = Vec::new();
        while let Some(next) = unframe(&mut bytes) {
            message.extend(match method(&head) {
                "SubmitCommit" => wire::SubmitCommitRequest::decode(&next[..]).unwrap().piece,
                _ => next,
            });
        }
        self.wiretap.overhear(method(&head), &message);
        let intercept = self
            .state()
            .intercept
            .clone()
            .filter(|it| it.0 == method(&head));
        let call = Call {
            tap: self,
            head,
            message,
        };
        let answer = match intercept {
            Some((_, intercept)) => intercept(call).await,
            None => call.forward().await,
        };
        Ok(answer.map_or_else(Status::into_http, |message| respond(&message)))
    }

    fn ask_relay(&self, request: Request<Body>) -> BoxFuture<'static, Response<Body>> {
        self.relay
            .service()
            .oneshot(request)
            .map(Result::unwrap)
            .boxed()
    }

    fn follow(&self, mut body: Body) -> Body {
        self.hang_up(false);
        let (sender, receiver) = mpsc::unbounded_channel();
        let (tap, stream) = (self.clone(), sender.clone());
        let pump = tokio::spawn(async move {
            let mut bytes = BytesMut::new();
            while let Some(Ok(next)) = body.frame().await {
                match next.into_data() {
                    Ok(data) => bytes.extend(data),
                    Err(trailers) => drop(stream.send(trailers)),
                }
                while let Some(message) = unframe(&mut bytes) {
                    if let Some(delivery) = tap.pass(FollowResponse::decode(&message[..]).unwrap())
                    {
                        // The client may have hung up.
                        let _ = stream.send(Frame::data(frame(&delivery.encode_to_vec())));
                    }
                }
            }
            tap.state().stream = None;
        });
        self.state().stream = Some((sender, pump.abort_handle()));
        Body::new(StreamBody::new(
            UnboundedReceiverStream::new(receiver).map(Ok::<_, Status>),
        ))
    }

    fn pass(&self, delivery: FollowResponse) -> Option<FollowResponse> {
        let state = &mut *self.state();
        match &mut state.rewrite {
            Some(rewrite) if !matches!(delivery.kind, Some(Kind::CaughtUp(_))) => {
                state.originals.push(delivery.clone());
                rewrite(delivery)
            }
            _ => Some(delivery),
        }
    }
}

impl Call {
    pub(crate) fn request(&self) -> &[u8] {
        &self.message
    }

    /// Makes the call at the real relay, as the client.
    pub(crate) async fn forward(&self) -> Answer {
        let (method, piece) = (method(&self.head), self.message.clone());
        let message = match method {
            "SubmitCommit" => wire::SubmitCommitRequest { piece }.encode_to_vec(),
            _ => piece,
        };
        let request = Request::from_parts(self.head.clone(), Body::new(Full::new(frame(&message))));
        let (head, body) = self.tap.ask_relay(request).await.into_parts();
        let body = body.collect().await?;
        let status = Status::from_header_map(body.trailers().unwrap_or(&head.headers)).unwrap();
        if status.code() != Code::Ok {
            return Err(status);
        }
        let answer = unframe(&mut body.to_bytes().into()).unwrap();
        self.tap
            .wiretap
            .note_accepted(method, &self.message, &answer);
        Ok(answer)
    }
}

/// The log entry that a delivery is, if it is one.
pub(crate) fn entry_in(delivery: &mut FollowResponse) -> Option<&mut wire::Entry> {
    match &mut delivery.kind {
        Some(Kind::Entry(entry)) => Some(entry),
        _ => None,
    }
}

/// The header and share in a commit's entry or in a welcome.
pub(crate) fn commit_in(delivery: &mut FollowResponse) -> Option<&mut wire::CommitShare> {
    match delivery.kind.as_mut()? {
        Kind::Entry(wire::Entry {
            kind: Some(entry::Kind::Commit(commit)),
            ..
        }) => Some(commit),
        Kind::Welcome(welcome) => welcome.commit.as_mut(),
        _ => None,
    }
}

fn method(head: &Parts) -> &str {
    head.uri.path().rsplit('/').next().unwrap()
}

fn frame(message: &[u8]) -> Bytes {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message]
        .concat()
        .into()
}

/// Takes the first message off `bytes`, if it is all there.
fn unframe(bytes: &mut BytesMut) -> Option<Vec<u8>> {
    let length = bytes.get(1..5)?.get_u32() as usize;
    let message = bytes.get(5..5 + length)?.to_vec();
    bytes.advance(5 + length);
    Some(message)
}

fn respond(message: &[u8]) -> Response<Body> {
    let mut trailers = HeaderMap::new();
    Status::ok("").add_header(&mut trailers).unwrap();
    let frames = [Frame::data(frame(message)), Frame::trailers(trailers)];
    Response::new(Body::new(StreamBody::new(stream::iter(
        frames.map(Ok::<_, Status>),
    ))))
}
