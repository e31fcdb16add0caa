//! Serves one Sheaf device to local programs, over gRPC on a Unix socket in its home folder.
//!
//! The API is [`sheaf_proto::daemon`]. `sheafd` runs a [`Daemon`] until it is stopped, and `sheaf`
//! runs one for a single command if none answers. [`connect`] reaches either.

mod args;
mod convert;
mod daemon;
mod error;
mod home;
mod process;
mod resolve;
mod secret;
mod service;
mod socket;
mod streams;

pub use args::HomeArgs;
pub use daemon::{Config, Daemon};
pub use error::{Error, refusal};
pub use process::{Signals, version};
pub use secret::{Typed, prompt, read_secret};
pub use socket::connect;
