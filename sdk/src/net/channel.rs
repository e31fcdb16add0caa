//! What every kind of connection to a relay has in common.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use tonic::{Status, body::Body};
use tower::util::BoxCloneSyncService;

use crate::Traffic;

/// Carries gRPC calls to the relay.
pub(crate) type Channel = BoxCloneSyncService<http::Request<Body>, http::Response<Body>, Status>;

/// What the relay may send on all calls together before it must wait. Each call may take 2 MiB of it.
pub(super) const CONNECTION_WINDOW_BYTES: u32 = 32 << 20;

/// When a connection is probed, and given up.
#[derive(Clone, Copy)]
pub(crate) struct Timing {
    /// How long the relay may stay silent when it owes an answer.
    pub(crate) timeout: Duration,
    /// How long a connection may be idle before it is probed.
    pub(crate) idle: Duration,
}

/// Counts the bytes on a client's sockets.
#[derive(Default)]
pub(crate) struct Meter {
    sent: AtomicU64,
    received: AtomicU64,
}

impl Meter {
    pub(super) fn count_sent(&self, bytes: usize) {
        self.sent.fetch_add(bytes as u64, Relaxed);
    }

    pub(super) fn count_received(&self, bytes: usize) {
        self.received.fetch_add(bytes as u64, Relaxed);
    }

    pub(crate) fn read(&self) -> Traffic {
        Traffic {
            sent: self.sent.load(Relaxed),
            received: self.received.load(Relaxed),
        }
    }
}
