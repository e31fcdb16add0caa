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
//! The modules are layers, and each imports only from those below it:
//!
//! | Module | Job |
//! |---|---|
//! | `cli` | The `sheaf-relay` program: its commands and settings |
//! | `server` | Starts and stops a relay |
//! | `admin` | What an operator calls: the admin API, the folder's socket, health and metrics |
//! | `realm` | The realm's keys and store in a folder or a database, and its backups |
//! | `net`, `cluster` | Devices' connections, and the other relays of a cluster |
//! | `service` | The calls that devices make |
//! | `config` | What the operator has set |
//! | `core` | What a running relay keeps in memory |
//! | `storage` | What it keeps durably, in sled or PostgreSQL, and the journal |
//! | `support`, `error` | Tools that know nothing of groups or accounts |
//!
//! The features `kemtls` and `testing` may change in any release.

mod admin;
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cluster")]
mod cluster;
mod config;
mod core;
mod error;
mod net;
mod realm;
mod server;
mod service;
mod storage;
mod support;
#[cfg(feature = "testing")]
mod testing;

pub use config::{Config, WebConfig};
pub use error::Error;
pub use server::Server;
#[cfg(feature = "testing")]
pub use service::Service;
#[cfg(feature = "testing")]
pub use testing::in_process::Relay;
#[cfg(all(feature = "cluster", feature = "testing"))]
pub use testing::{pooler::TestPooler, postgres::TestPostgres};

pub use crate::core::limits::Limits;
