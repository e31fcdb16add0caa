//! Sheaf's relay. It keeps a realm's directory and one ordered log for each group, checks every
//! commit against the group's public state, and hands each member its own share. It holds no
//! secret of any group. `docs/operations.md` is the operator's page.
//!
//! ```
//! use sheaf_relay::{Config, Server};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let mut config = Config::new(folder.path());
//! config.listen.set_port(0);
//! let server = Server::start(config).await?;
//! println!("{}", server.invite(1)?);
//! server.shutdown().await;
//! # Ok(())
//! # }
//! ```
//!
//! The features `kemtls` and `testing` may change in any release.

mod admin;
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cluster")]
mod cluster;
mod core;
mod error;
mod home;
mod host;
mod net;
mod service;
mod storage;
mod support;
#[cfg(feature = "testing")]
mod testing;

pub use error::Error;
pub use host::{Config, Server};
#[cfg(feature = "testing")]
pub use service::Service;
#[cfg(feature = "testing")]
pub use testing::in_process::Relay;
#[cfg(all(feature = "cluster", feature = "testing"))]
pub use testing::postgres::TestPostgres;

pub use crate::core::limits::Limits;
