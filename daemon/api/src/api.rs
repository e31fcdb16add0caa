//! The entry point: one home, and the methods that can be called on it.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};

use crate::{
    call::{Call, Responses, Work},
    config::Config,
    error::Error,
    home::Home,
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
    /// Reads that group from its first request.
    group: fn(&[u8]) -> Option<String>,
    start: fn(Call) -> Work,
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

    /// Disconnects and releases the home, so that another process can have it. From then on calls
    /// wait for [`Self::resume`], and so do streams of events and downloads.
    ///
    /// Requests under way may wait for the relay until `patience` is ready. Then they stay queued. A
    /// link is given up, and a call that is cut short gets `REASON_STOPPING`. Do not drop the future.
    pub async fn suspend(
        &self,
        patience: impl Future<Output = ()>,
    ) -> Result<(), sheaf_sdk::Error> {
        self.0.suspend(patience).await
    }

    /// Opens the home again. If that fails, it stays suspended.
    pub async fn resume(&self) -> Result<(), sheaf_sdk::Error> {
        self.0.resume().await
    }

    /// Whether the home has an account, or cannot say.
    pub async fn has_account(&self) -> bool {
        !matches!(self.0.client().await, Err(sheaf_sdk::Error::NotRegistered))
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

    /// The group that a call with this first request changes, and in whose order it has a place.
    pub fn changed_group(&self, request: &[u8]) -> Option<sheaf_sdk::GroupId> {
        crate::input::group(&(self.group)(request)?).ok()
    }
}
