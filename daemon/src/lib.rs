//! Serves a Sheaf device to other programs, over gRPC on a Unix socket in its home folder and, if
//! asked, on [`Tcp`] and as a [`Web`] chat. It can serve [many further ones](Config::homes) too.
//!
//! The calls themselves are in [`sheaf_api`]; this crate adds the process and the transports.
//! `sheafd` runs a [`Daemon`] until it is stopped, and `sheaf` runs one for a single command if none
//! answers. [`connect`] reaches either.
//!
//! This library is internal to those two programs, and its API may change in any release.

#![doc(hidden)]

mod args;
mod config;
mod daemon;
mod error;
mod grpc;
mod homes;
mod process;
mod secret;
mod server;
mod socket;
mod status;
mod tcp;
mod web;

pub use args::{HomeArgs, TcpArgs};
pub use config::Config;
pub use daemon::Daemon;
pub use error::Error;
pub use process::{Signals, version};
pub use secret::{Typed, prompt, read_secret};
pub use socket::connect;
pub use status::refusal;
pub use tcp::{Tcp, random_token};
pub use web::{Web, WebPeer, WebUrl};
