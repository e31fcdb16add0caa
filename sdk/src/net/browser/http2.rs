//! gRPC calls as HTTP/2 streams. tonic's own channel needs the system's clock, which a browser's
//! module cannot read.

use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use h2::{
    Ping, PingPong, RecvStream, SendStream,
    client::{Builder, SendRequest},
};
use http::{Request, Response, Uri};
use http_body::Frame;
use http_body_util::BodyExt;
use tokio::io::DuplexStream;
use tonic::{Status, body::Body};

use crate::{
    net::channel::{CONNECTION_WINDOW_BYTES, Channel, Timing},
    runtime::{sleep, spawn, timeout},
};

const CALL_WINDOW_BYTES: u32 = 2 << 20;

pub(super) async fn start(socket: DuplexStream, timing: Timing) -> Result<Channel, String> {
    let handshake = Builder::new()
        .initial_window_size(CALL_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .enable_push(false)
        // h2 would read the clock to remember a cancelled call. So it takes what still arrives for
        // one as an error of that stream, and there may be any number of those.
        .max_concurrent_reset_streams(0)
        .max_local_error_reset_streams(None)
        .handshake(socket);
    let (calls, mut connection) = handshake.await.map_err(|error| error.to_string())?;
    let pings = connection.ping_pong().ok_or("it cannot be probed")?;
    spawn(async move {
        // However it ends, each call under way is told.
        tokio::select! {
            _ = connection => {}
            () = probe(pings, timing) => {}
        }
    });
    let service = tower::service_fn(move |request| {
        let call = call(calls.clone(), request);
        async { call.await.map_err(lost) }
    });
    Ok(Channel::new(service))
}

/// Ends when the relay has left a ping unanswered for too long.
async fn probe(mut pings: PingPong, timing: Timing) {
    loop {
        sleep(timing.idle).await;
        let Ok(Ok(_)) = timeout(timing.timeout, pings.ping(Ping::opaque())).await else {
            return;
        };
    }
}

async fn call(
    calls: SendRequest<Bytes>,
    request: Request<Body>,
) -> Result<Response<Body>, h2::Error> {
    let (mut head, body) = request.into_parts();
    let uri = Uri::builder()
        .scheme("https")
        .authority(sheaf_proto::PINNED_SERVER_NAME)
        .path_and_query(head.uri.path());
    head.uri = uri.build().map_err(|_| h2::Reason::INTERNAL_ERROR)?;
    let head = Request::from_parts(head, ());
    let (response, stream) = calls.ready().await?.send_request(head, false)?;
    // A failure here also fails the response.
    spawn(send(body, stream));
    Ok(response.await?.map(|it| Body::new(Received(it))))
}

async fn send(mut body: Body, mut stream: SendStream<Bytes>) -> Result<(), h2::Error> {
    loop {
        let frame = tokio::select! {
            biased;
            frame = body.frame() => frame,
            reset = poll_fn(|task| stream.poll_reset(task)) => return reset.map(drop),
        };
        let Some(frame) = frame else {
            return stream.send_data(Bytes::new(), true);
        };
        let frame = frame.map_err(|_| h2::Reason::CANCEL)?;
        // The next message is not taken before this one has room, so that none pile up in h2.
        let mut data = frame.into_data().unwrap_or_default();
        while !data.is_empty() {
            stream.reserve_capacity(data.len());
            while stream.capacity() == 0 {
                let room = poll_fn(|task| stream.poll_capacity(task)).await;
                room.ok_or(h2::Reason::STREAM_CLOSED)??;
            }
            stream.send_data(data.split_to(stream.capacity().min(data.len())), false)?;
        }
    }
}

/// The body of a response.
struct Received(RecvStream);

impl http_body::Body for Received {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = match ready!(self.0.poll_data(task)) {
            Some(data) => Some(data.and_then(|data| {
                self.0.flow_control().release_capacity(data.len())?;
                Ok(Frame::data(data))
            })),
            None => {
                let trailers = ready!(self.0.poll_trailers(task)).transpose();
                trailers.map(|it| it.map(Frame::trailers))
            }
        };
        Poll::Ready(frame.map(|it| it.map_err(lost)))
    }
}

fn lost(error: h2::Error) -> Status {
    Status::unavailable(format!("the connection was lost: {error}"))
}
