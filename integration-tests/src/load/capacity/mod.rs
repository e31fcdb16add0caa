//! Workloads that measure the relay and not its clients.

mod bare;
mod callers;
mod cluster;
mod devices;
mod fan_out;
mod flood;
mod senders;
mod stored;

pub(super) use bare::serve as serve_bare;
pub(super) use cluster::{cluster, serve as serve_cluster};
pub(super) use devices::connected;
pub(super) use fan_out::fan_out;
pub(super) use senders::acknowledged;
pub(super) use stored::stored;
