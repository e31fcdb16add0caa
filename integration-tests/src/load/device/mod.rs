//! Workloads that measure one device with its home on disk. Where it makes sense, each is measured
//! both through the SDK's public API and through a real `sheafd` process.

mod connect;
mod conversation;
mod costs;
mod daemon;
mod disk;
mod home;
mod offline;
mod open;
mod outbox;
mod route;
mod search;
mod throughput;
mod transfer;

pub(super) use connect::connect;
pub(super) use conversation::{FILLING, repeat};
pub(super) use costs::costs;
pub(super) use disk::disk;
pub(super) use home::Interface;
pub(super) use offline::offline;
pub(super) use open::open;
pub(super) use outbox::outbox;
pub(super) use search::search;
pub(super) use throughput::throughput;
pub(super) use transfer::transfer;
