//! The client's one connection, for the calls that are made beside the session's own.

use parking_lot::Mutex;
use sheaf_core::Error;
use tokio::sync::oneshot;

use crate::net::rpc::Rpc;

/// A connection, and a number that tells it from all others of its client.
pub(super) type Link = (u64, Rpc);

#[derive(Default)]
pub(super) struct Links(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    current: Option<Rpc>,
    number: u64,
    waiting: Vec<oneshot::Sender<Result<Link, Error>>>,
    closed: bool,
}

impl Links {
    /// The present connection, or else what will have the outcome of the next attempt to make one.
    pub(super) fn get(&self) -> Result<Link, oneshot::Receiver<Result<Link, Error>>> {
        let mut inner = self.0.lock();
        if let Some(rpc) = &inner.current {
            return Ok((inner.number, rpc.clone()));
        }
        let (sender, receiver) = oneshot::channel();
        inner.waiting.retain(|it| !it.is_closed());
        if !inner.closed {
            inner.waiting.push(sender);
        }
        Err(receiver)
    }

    /// Gives the outcome of an attempt to those who wait.
    pub(super) fn publish(&self, outcome: Result<Rpc, Error>) {
        let mut inner = self.0.lock();
        (inner.current, inner.number) = (outcome.clone().ok(), inner.number + 1);
        let outcome = outcome.map(|rpc| (inner.number, rpc));
        inner
            .waiting
            .drain(..)
            .for_each(|it| drop(it.send(outcome.clone())));
    }

    pub(super) fn is_awaited(&self) -> bool {
        self.0.lock().waiting.iter().any(|it| !it.is_closed())
    }

    /// Stops handing out the present connection, or only the one with this `number`. Returns whether
    /// it has.
    pub(super) fn withdraw(&self, number: Option<u64>) -> bool {
        let mut inner = self.0.lock();
        number.is_none_or(|it| it == inner.number) && inner.current.take().is_some()
    }

    pub(super) fn close(&self) {
        *self.0.lock() = Inner {
            closed: true,
            ..Inner::default()
        };
    }
}
