//! The body of a request, as the service reads it.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use hyper::body::{Body, Bytes, Frame, Incoming};
use tonic::Status;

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
