//! The API of `daemon.proto`, implemented on the SDK without any transport.
//!
//! An [`Api`] serves one home. It takes a method's name and encoded requests, and gives encoded
//! responses. `sheafd` puts it behind gRPC, and another host can call it in its own process.
//!
//! To add a call, declare it in `daemon.proto` and write a function of that name in `handlers/`.
//!
//! This library is internal to Sheaf, and its Rust API may change in any release.

#![doc(hidden)]

mod api;
mod call;
mod config;
mod convert;
mod error;
mod handlers;
mod home;
mod input;
mod linking;
mod order;
mod resolve;
mod roster;
mod takeover;

pub use api::{Api, Method};
pub use call::Responses;
pub use config::Config;
pub use error::Error;
pub use input::catch_up_time;
pub use order::ORDER_METADATA;
pub use takeover::when_free;
