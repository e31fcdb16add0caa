//! What the relay counts, for Prometheus. Every label has a fixed set of values, so no series
//! names a user or a group. `docs/metrics.md` lists them.

mod calls;
mod counters;
mod process;

use std::time::Duration;

pub(crate) use calls::{Call, Calls};
use counters::Counters;
use prometheus_client::{
    encoding::text,
    metrics::{
        counter::Counter,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::storage::Content;

pub(crate) struct Metrics {
    pub(crate) calls: Calls,
    pub(crate) connections: Gauge,
    /// Bytes of commits that recipients did not download, since each gets only its own share.
    pub(crate) saved_bytes: Counter,
    pub(crate) dropped_connections: Counters,
    pub(crate) pushes: Counters,
    pub(crate) wake_ups: Counters,
    entries: Counters,
    writes: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            calls: Calls::default(),
            connections: Gauge::default(),
            saved_bytes: Counter::default(),
            dropped_connections: Counters::new("cause", &["limit", "origin", "stalled", "header"]),
            pushes: Counters::new("outcome", &["sent", "failed", "dropped", "rejected"]),
            wake_ups: Counters::new("outcome", &["sent", "received", "failed"]),
            entries: Counters::new("kind", &["message", "request", "commit"]),
            // From a quarter of a millisecond to eight seconds.
            writes: Histogram::new(exponential_buckets(0.000_25, 2.0, 16)),
        }
    }
}

impl Metrics {
    /// Counts one durable write to a log, and its entries.
    pub(crate) fn wrote<'a>(&self, entries: impl Iterator<Item = &'a Content>, took: Duration) {
        self.writes.observe(took.as_secs_f64());
        for content in entries {
            let kind = match content {
                Content::Message(_) | Content::Expired => "message",
                Content::Request(_) => "request",
                Content::Renewal(_) => "renewal",
                Content::Commit => "commit",
            };
            self.entries.of(kind).inc();
        }
    }

    /// All metrics in the OpenMetrics text format.
    pub(super) fn text(&self, streams: usize, stored_bytes: Option<u64>, limit: u64) -> String {
        let mut registry = Registry::default();
        process::register(&mut registry);
        let own = registry.sub_registry_with_prefix("sheaf");
        self.register(own);
        let streams = ConstGauge::new(streams as u64);
        own.register("streams", "Open Follow streams", streams);
        if let Some(bytes) = stored_bytes {
            let help = "Bytes of all groups' rows, as the limit stored_bytes counts them";
            own.register("stored_bytes", help, ConstGauge::new(bytes));
        }
        let limit = ConstGauge::new(limit as f64);
        own.register("stored_limit_bytes", "The limit stored_bytes", limit);

        let mut text = String::new();
        text::encode(&mut text, &registry).expect("writing to a string cannot fail");
        text
    }

    fn register(&self, registry: &mut Registry) {
        self.calls.register(registry);
        registry.register("connections", "Open connections", self.connections.clone());
        let help = "Bytes of ciphertexts that recipients of commits did not have to download";
        registry.register("extraction_saved_bytes", help, self.saved_bytes.clone());
        let help = "Time to make one batch of a log's entries durable";
        registry.register("write_seconds", help, self.writes.clone());
        for (name, help, counters) in [
            (
                "dropped_connections",
                "Connections that were past a limit, came from a foreign origin or did not read their answers",
                &self.dropped_connections,
            ),
            ("entries", "Entries appended to logs", &self.entries),
            (
                "pushes",
                "Devices that the push webhook was to be told of",
                &self.pushes,
            ),
            (
                "wake_ups",
                "Messages to and from other relays through NATS",
                &self.wake_ups,
            ),
        ] {
            registry.register(name, help, counters.family.clone());
        }
    }
}
