//! Calls without sockets, on a runtime whose clock is paused.

use std::{cell::Cell, panic, sync::Once, time::Duration};

use bytes::{Buf, Bytes};
use futures_util::{FutureExt, future::BoxFuture, stream};
use http::{HeaderMap, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use sheaf_relay::Relay;
use tonic::{Status, body::Body};
use tower::ServiceExt;

thread_local!(static PANICKED: Cell<bool> = const { Cell::new(false) });

/// Runs `work` to its end, and panics if a task that it spawned did, which tokio would hide.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            PANICKED.set(true);
            report(panic);
        }));
    });
    PANICKED.set(false);
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let value = runtime
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(work);
    assert!(!PANICKED.get(), "a task panicked");
    value
}

/// The name of the call that a request makes.
pub(crate) fn method<B>(request: &Request<B>) -> &str {
    request.uri().path().rsplit('/').next().unwrap()
}

pub(crate) fn serve(relay: &Relay, request: Request<Body>) -> BoxFuture<'static, Response<Body>> {
    relay.service().oneshot(request).map(Result::unwrap).boxed()
}

/// A body of these messages, which ends well.
pub(crate) fn body(messages: Vec<Vec<u8>>) -> Body {
    let frame = |message: Vec<u8>| {
        let length = (message.len() as u32).to_be_bytes();
        Frame::data(Bytes::from([&[0][..], &length, &message].concat()))
    };
    let mut trailers = HeaderMap::new();
    Status::ok("").add_header(&mut trailers).unwrap();
    let frames = messages
        .into_iter()
        .map(frame)
        .chain([Frame::trailers(trailers)]);
    Body::new(StreamBody::new(stream::iter(frames.map(Ok::<_, Status>))))
}

/// The messages of a body until it ends or falls silent, and its status if it has one.
pub(crate) async fn read(mut body: Body) -> (Vec<Vec<u8>>, Option<Status>) {
    let (mut bytes, mut status) = (Vec::new(), None);
    while let Ok(Some(frame)) = tokio::time::timeout(Duration::from_secs(60), body.frame()).await {
        match frame.unwrap().into_data() {
            Ok(data) => bytes.extend_from_slice(&data),
            Err(frame) => status = frame.trailers_ref().and_then(Status::from_header_map),
        }
    }
    let (mut rest, mut messages) = (&bytes[..], Vec::new());
    while rest.try_get_u8().is_ok() {
        let length = rest.get_u32() as usize;
        messages.push(rest.copy_to_bytes(length).to_vec());
    }
    (messages, status)
}
