//! gRPC calls on encoded messages. The generated client would compile all of tonic's machinery once
//! for each call, which a browser's visitors would have to download.

use std::{
    marker::PhantomData,
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::{Stream, StreamExt, future::BoxFuture, stream::BoxStream};
use http::uri::PathAndQuery;
use prost::{Message, bytes::Bytes};
use sheaf_proto::{Encoded, decode_bounded};
use tonic::{Request, Response, Status, Streaming, client::Grpc};

use super::channel::Channel;

/// A call under way.
pub(super) type Answer<T> = BoxFuture<'static, Result<Response<T>, Status>>;

/// Starts a call at a path such as `/sheaf.v1.RelayService/Submit`.
pub(super) type Start<T> = fn(Channel, &'static str, Request<Requests>) -> Answer<T>;

/// For a call with one response.
pub(super) fn single(
    channel: Channel,
    path: &'static str,
    request: Request<Requests>,
) -> Answer<Bytes> {
    Box::pin(async move {
        let (mut grpc, path) = (ready(channel).await?, PathAndQuery::from_static(path));
        grpc.client_streaming(request, path, Encoded).await
    })
}

/// For a call with a stream of responses.
pub(super) fn streaming(
    channel: Channel,
    path: &'static str,
    request: Request<Requests>,
) -> Answer<Streaming<Bytes>> {
    Box::pin(async move {
        let (mut grpc, path) = (ready(channel).await?, PathAndQuery::from_static(path));
        grpc.streaming(request, path, Encoded).await
    })
}

async fn ready(channel: Channel) -> Result<Grpc<Channel>, Status> {
    let mut grpc = Grpc::new(channel);
    grpc.ready().await?;
    Ok(grpc)
}

/// The requests of one call.
pub(super) struct Requests(BoxStream<'static, Vec<u8>>);

impl Requests {
    pub(super) fn encoded(requests: Vec<Vec<u8>>) -> Self {
        Self(tokio_stream::iter(requests).boxed())
    }

    pub(super) fn new(requests: impl Stream<Item: Message> + Send + 'static) -> Self {
        Self(requests.map(|it| it.encode_to_vec()).boxed())
    }
}

impl Stream for Requests {
    type Item = Bytes;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Bytes>> {
        self.0.poll_next_unpin(task).map(|it| it.map(Bytes::from))
    }
}

/// The responses of one call.
pub(crate) struct Responses<R>(Streaming<Bytes>, PhantomData<fn() -> R>);

impl<R: Message + Default + 'static> Responses<R> {
    pub(super) fn new(encoded: Streaming<Bytes>) -> Self {
        Self(encoded, PhantomData)
    }

    /// Gives nothing at the end. Dropping the future loses no response.
    pub(crate) async fn message(&mut self) -> Result<Option<R>, Status> {
        self.0.message().await?.map(decode_bounded).transpose()
    }
}
