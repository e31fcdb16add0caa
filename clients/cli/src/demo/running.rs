//! What a demo has started, and has to stop however it ends.

use sheaf_daemon::Daemon;
use tempfile::TempDir;

use super::relay::Relay;

/// The fields are dropped in order, so the daemons go before the relay and the homes that they use.
#[derive(Default)]
pub(super) struct Running {
    pub(super) daemons: Vec<Daemon>,
    pub(super) relay: Option<Relay>,
    pub(super) homes: Option<TempDir>,
}
