//! Requests, from when they are stored until the log shows them or they are given up.

mod action;
pub(crate) mod idempotency;
mod queue;

pub(crate) use queue::{Outbox, Priority};
