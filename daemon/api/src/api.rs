//! The entry point: one home, and the methods that can be called on it.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, future::BoxFuture};

use crate::{
    call::{Call, Responses},
    error::Error,
    home::{Config, Home},
};

/// `build.rs` generates one entry for each call in `daemon.proto`.
static METHODS: &[Method] = include!(concat!(env!("OUT_DIR"), "/methods.rs"));

/// One open home. Clones share it.
#[derive(Clone)]
pub struct Api(Arc<Home>);

/// One call of `daemon.proto`.
pub struct Method {
    name: &'static str,
    streams_requests: bool,
    /// Whether it changes a group, and so keeps the place that its caller gives it.
    ordered: bool,
    start: fn(Call) -> BoxFuture<'static, Result<Responses, Error>>,
}

impl Api {
    /// Opens the home. This needs no relay.
    pub async fn open(config: Config) -> Result<Self, sheaf_sdk::Error> {
        Ok(Self(Arc::new(Home::open(config).await?)))
    }

    /// Makes a call by its name in `daemon.proto`, such as `SendMessage`.
    ///
    /// Every call has the same shape. One that is not a stream takes the first of `requests`, and
    /// gives exactly one response. `order` is the value of [`ORDER_METADATA`](crate::ORDER_METADATA),
    /// if the caller gave one. Dropping the future or the responses cancels the call.
    pub async fn call(
        &self,
        method: &str,
        order: Option<&str>,
        requests: impl Stream<Item = Result<Bytes, Error>> + Send + 'static,
    ) -> Result<Responses, Error> {
        let method = Method::named(method)?;
        let order = order.filter(|_| method.ordered);
        (method.start)(Call {
            home: self.0.clone(),
            position: order.map(str::parse).transpose()?,
            requests: requests.boxed(),
        })
        .await
    }

    /// Waits until [`Self::close`] has been called.
    pub async fn stopping(&self) {
        self.0.stopping().await;
    }

    /// Refuses new calls, ends streams and releases the home.
    ///
    /// Requests under way may wait for the relay until `patience` is ready. Then they stay queued.
    pub async fn close(&self, patience: impl Future<Output = ()>) -> Result<(), sheaf_sdk::Error> {
        self.0.close(patience).await
    }
}

impl Method {
    /// Finds a method by its name in `daemon.proto`.
    pub fn named(name: &str) -> Result<&'static Self, Error> {
        let found = METHODS.iter().find(|it| it.name == name);
        found.ok_or_else(|| Error::UnknownMethod(name.into()))
    }

    /// Whether it takes a stream of requests rather than one.
    pub fn streams_requests(&self) -> bool {
        self.streams_requests
    }
}
