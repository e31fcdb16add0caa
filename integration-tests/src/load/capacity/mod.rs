//! Workloads that measure the relay and not its clients.

mod bare;
mod callers;
mod devices;
mod fan_out;
mod senders;

pub(super) use bare::serve as serve_bare;
pub(super) use devices::connected;
pub(super) use fan_out::fan_out;
pub(super) use senders::acknowledged;
