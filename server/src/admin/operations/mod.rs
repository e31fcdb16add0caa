//! Health and metrics over HTTP, and the socket for commands. Invites and accounts are in `admin`.

mod http;
mod socket;

use std::time::Duration;

pub(crate) use http::{DEFAULT_ADDRESS, Listen, ask_if_ready, serve_http};
use sheaf_proto::GroupId;
pub(crate) use socket::{ask, serve_socket};

use crate::core::Core;

const STORAGE_PATIENCE: Duration = Duration::from_secs(2);
/// After a failed accept. Most likely no file descriptor is left, and retrying at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

/// Whether devices should be sent here. The cause of a failure is for the log alone.
async fn readiness(core: &Core) -> Result<(), &'static str> {
    let read = async {
        core.check_in_touch()?;
        core.storage.head(GroupId::from([0; 16])).await
    };
    match tokio::time::timeout(STORAGE_PATIENCE, read).await {
        Ok(Ok(_)) => Ok(()),
        Ok(Err(error)) => {
            tracing::warn!(%error, "the relay is not ready");
            Err("storage cannot be read")
        }
        Err(_) => Err("storage does not answer"),
    }
}
