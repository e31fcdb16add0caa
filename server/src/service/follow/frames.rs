//! The way from a stream's task to its connection.
//!
//! tonic encodes a stream's responses in one buffer, and keeps that at the largest size that it has
//! ever had. A device that has once caught up would hold tens of kilobytes for as long as it stays
//! connected. So the listener takes the responses from here, each frame in a buffer of its own.

use std::{
    sync::Arc,
    task::{Context, Poll},
};

use futures_util::{StreamExt, TryStreamExt, stream, stream::BoxStream};
use http::HeaderMap;
use http_body_util::StreamBody;
use hyper::body::{Bytes, Frame};
use parking_lot::Mutex;
use prost::Message;
use sheaf_proto::wire::FollowResponse;
use tokio::sync::mpsc;
use tonic::{Status, body::Body};

use super::piece::{BATCH_BYTES, Piece};

pub(crate) type Deliveries = BoxStream<'static, Result<FollowResponse, Status>>;

/// What a stream's task has sent. Only one of its clones may be read.
#[derive(Clone)]
pub(crate) struct Batches {
    receiver: Arc<Mutex<mpsc::Receiver<Batch>>>,
    inspect: Inspect,
}

/// Sees each response on its way out.
type Inspect = Arc<dyn Fn(&FollowResponse) + Send + Sync>;

pub(super) type Batch = Result<Vec<Piece>, Status>;

impl Batches {
    pub(super) fn channel(inspect: Inspect) -> (mpsc::Sender<Batch>, Self) {
        let (sender, receiver) = mpsc::channel(2);
        let receiver = Arc::new(Mutex::new(receiver));
        (sender, Self { receiver, inspect })
    }

    /// The responses, for tonic to encode.
    pub(crate) fn into_deliveries(self) -> Deliveries {
        let inspect = self.inspect.clone();
        let batches = stream::poll_fn(move |context| self.poll(context));
        let responses = |batch: Vec<Piece>| stream::iter(batch.into_iter().flatten().map(Ok));
        let responses = batches.map_ok(responses).try_flatten();
        responses.inspect_ok(move |it| inspect(it)).boxed()
    }

    /// The body that tonic would make of them.
    pub(crate) fn into_body(self) -> Body {
        let mut end = None;
        let frames = stream::poll_fn(move |context| {
            let mut data = Vec::new();
            while end.is_none() && data.len() < BATCH_BYTES {
                match self.poll(context) {
                    Poll::Ready(Some(Ok(batch))) => self.encode(batch, &mut data),
                    Poll::Ready(Some(Err(status))) => end = Some(status),
                    Poll::Ready(None) => end = Some(Status::ok("")),
                    Poll::Pending if data.is_empty() => return Poll::Pending,
                    Poll::Pending => break,
                }
            }
            Poll::Ready(Some(match end.take_if(|_| data.is_empty()) {
                Some(status) => trailers(&status),
                None => Ok(Frame::data(data.into())),
            }))
        });
        Body::new(StreamBody::new(frames))
    }

    fn poll(&self, context: &mut Context<'_>) -> Poll<Option<Batch>> {
        self.receiver.lock().poll_recv(context)
    }

    /// gRPC puts a byte for compression and the length before each message.
    fn encode(&self, batch: Vec<Piece>, data: &mut Vec<u8>) {
        data.reserve(batch.iter().map(|it| it.bytes + 32).sum());
        for response in batch.into_iter().flatten() {
            (self.inspect)(&response);
            data.push(0);
            data.extend_from_slice(&(response.encoded_len() as u32).to_be_bytes());
            response.encode_raw(data);
        }
    }
}

fn trailers(status: &Status) -> Result<Frame<Bytes>, Status> {
    let mut trailers = HeaderMap::new();
    status.add_header(&mut trailers)?;
    Ok(Frame::trailers(trailers))
}
