//! The API as a gRPC service. Messages pass through as bytes, so no call is named here.

use std::{
    convert::Infallible,
    future::ready,
    sync::Arc,
    task::{Context, Poll},
};

use bytes::Bytes;
use futures_util::{
    Stream, StreamExt, TryStreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use sheaf_api::{Api, Error, Method, ORDER_METADATA};
use sheaf_proto::Encoded;
use sheaf_sdk::Error as Sdk;
use tonic::{
    Request, Response, Status, Streaming,
    body::Body,
    server::{Grpc, NamedService},
};
use tower::service_fn;

use crate::{
    homes::{Homes, Name, Visit},
    status,
};

pub(crate) const SERVICE_NAME: &str = "sheaf.daemon.v1.DaemonService";
const NO_HOMES: &str =
    "no further homes are served here; they need sheafd --homes, and its socket or --listen";

#[derive(Clone)]
pub(crate) struct Service {
    /// The home of the calls that choose none.
    pub(crate) own: Api,
    pub(crate) homes: Option<Arc<Homes>>,
}

impl NamedService for Service {
    const NAME: &'static str = SERVICE_NAME;
}

impl tower::Service<hyper::Request<Body>> for Service {
    type Response = hyper::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: hyper::Request<Body>) -> Self::Future {
        let service = self.clone();
        Box::pin(async move { Ok(serve(service, request).await) })
    }
}

/// On the wire, a single response is the same as a stream of one.
async fn serve(service: Service, request: hyper::Request<Body>) -> hyper::Response<Body> {
    let (uri, order) = (request.uri().clone(), request.headers().get(ORDER_METADATA));
    let order = order.map(|it| String::from_utf8_lossy(it.as_bytes()).into_owned());
    // The path is "/SERVICE/METHOD".
    let name = uri.path().splitn(3, '/').nth(2).unwrap_or_default();
    let home = Name::chosen(request.headers());
    let (target, order, mut grpc) = ((&service, &home), order.as_deref(), Grpc::new(Encoded));
    match Method::named(name).map(Method::streams_requests) {
        Err(error) => status::failed(error).into_http(),
        Ok(true) => {
            let many = service_fn(|call: Request<Streaming<Bytes>>| {
                let requests = call.into_inner().map_err(|it| Error::Transport(it.into()));
                answer(target, name, order, requests)
            });
            grpc.streaming(many, request).await
        }
        Ok(false) => {
            let one = service_fn(|call: Request<Bytes>| {
                answer(
                    target,
                    name,
                    order,
                    stream::once(ready(Ok(call.into_inner()))),
                )
            });
            grpc.server_streaming(one, request).await
        }
    }
}

async fn answer(
    (service, home): (&Service, &Result<Option<Name>, Sdk>),
    method: &str,
    order: Option<&str>,
    requests: impl Stream<Item = Result<Bytes, Error>> + Send + 'static,
) -> Result<Response<BoxStream<'static, Result<Bytes, Status>>>, Status> {
    let responses = match (home, &service.homes) {
        (Ok(None), _) => service.own.call(method, order, requests).await,
        (Ok(Some(name)), Some(homes)) => {
            let visit = Visit::new(homes, name.clone());
            visit.call(method, order, requests.boxed()).await
        }
        (Ok(Some(_)), None) => Err(Sdk::Invalid(NO_HOMES.into()).into()),
        (Err(error), _) => Err(error.clone().into()),
    };
    let responses = responses.map_err(status::failed)?;
    Ok(Response::new(responses.map_err(status::failed).boxed()))
}
