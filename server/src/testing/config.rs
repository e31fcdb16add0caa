//! Settings that no operator has, or has only through the `sheaf-relay` program.

use std::sync::Arc;

use crate::{
    config::{CLUSTER_CONNECTIONS, Clock, Config, PushConfig},
    core::credentials::SharedSecret,
    error::Error,
};

impl Config {
    /// The defaults, for a relay of the cluster with these URLs.
    pub fn of_test_cluster(postgres: &str, nats: &str) -> Self {
        let mut config = Self::new("");
        config.cluster.postgres = Some(postgres.to_owned().into());
        config.cluster.nats = Some(nats.to_owned().into());
        config.cluster.connections = CLUSTER_CONNECTIONS as usize;
        config
    }

    /// Replaces the clock, which gives seconds since 1970.
    pub fn set_clock(&mut self, clock: impl Fn() -> u64 + Send + Sync + 'static) {
        self.clock = Clock(Arc::new(clock));
    }

    /// Turns push on, with at most one push a second for a device.
    pub fn set_push(&mut self, url: http::Uri, secret: &str) -> Result<(), Error> {
        let secret = SharedSecret::parse(secret).map_err(|it| Error::Config(it.into()))?;
        self.push = PushConfig {
            url: Some(url),
            secret: Some(secret),
            interval_seconds: 1,
            ..PushConfig::default()
        };
        Ok(())
    }
}
