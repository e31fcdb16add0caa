//! The relay's durable state.
//!
//! `store` says what a store must do, and `kv` (sled) and `postgres` each do it. They only read and
//! write `records`. What is decided about those is written once above them, in `reads` and `expiry`.
//! The `journal` is kept apart from both.

mod blob;
mod chain;
mod error;
mod expiry;
#[cfg(feature = "cluster")]
pub(crate) mod export;
pub(crate) mod journal;
pub(crate) mod kv;
#[cfg(feature = "cluster")]
pub(crate) mod postgres;
mod reads;
mod records;
mod report;
mod store;
#[cfg(test)]
mod suite;
#[cfg(feature = "cluster")]
pub(crate) mod transfer;

pub(crate) use blob::*;
pub(crate) use chain::Chain;
pub(crate) use error::*;
pub(crate) use records::*;
pub(crate) use report::*;
pub(crate) use store::*;
