//! The calls that devices make. `grpc` authenticates each call and hands it to one of the other
//! modules, which add their methods to [`Core`].

mod blobs;
mod directory;
mod follow;
mod groups;
mod grpc;
mod pipes;
pub(crate) mod push;
pub(crate) mod reports;
mod retention;

use std::sync::Arc;

use directory::Announcer;
pub(crate) use follow::Batches;
pub(crate) use grpc::Peer;
#[cfg(feature = "testing")]
pub use grpc::Service;
use sheaf_proto::Realm;

use crate::core::{Core, Environment, limits::Limits};

impl Core {
    /// Makes a relay, and starts the task that finishes interrupted revocations and deletions.
    pub(crate) fn start(realm: Realm, limits: Limits, environment: Environment) -> Arc<Self> {
        let (core, unfinished) = Self::new(realm, limits, environment);
        core.tasks
            .background(Announcer(unfinished).run(Arc::downgrade(&core)));
        core
    }
}
