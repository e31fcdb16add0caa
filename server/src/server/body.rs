//! The bodies of requests and responses, between hyper and the service.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use hyper::{
    Response,
    body::{Body, Bytes, Frame, Incoming},
};
use tonic::Status;

use crate::answers::Room;

/// Fails when its caller cancels the call. tonic alone would take that for the end of the
/// requests, and a pipe must tell the two apart.
pub(super) struct RequestBody(pub(super) Incoming);

impl Body for RequestBody {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        Pin::new(&mut self.0)
            .poll_frame(context)
            .map_err(|cause| Status::aborted(format!("the request was cut short: {cause}")))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }
}

/// Keeps a response's [`Room`], if it has one, until its body and all its bytes are dropped.
pub(super) fn hold_room(mut response: Response<tonic::body::Body>) -> Response<tonic::body::Body> {
    match response.extensions_mut().remove::<Arc<Room>>() {
        Some(room) => response.map(|inner| tonic::body::Body::new(Held { inner, room })),
        None => response,
    }
}

/// A body or a frame's bytes, with the room that it takes. Each frame needs its own hold, since
/// hyper drops a body once h2 has queued the frames, however long they then wait for the peer.
struct Held<T> {
    inner: T,
    room: Arc<Room>,
}

impl Body for Held<tonic::body::Body> {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let polled = Pin::new(&mut self.inner).poll_frame(context);
        let hold = |inner: Bytes| {
            let room = self.room.clone();
            Bytes::from_owner(Held { inner, room })
        };
        polled.map_ok(|frame| frame.map_data(hold))
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }
}

impl AsRef<[u8]> for Held<Bytes> {
    fn as_ref(&self) -> &[u8] {
        &self.inner
    }
}
