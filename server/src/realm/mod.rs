//! Where a realm is kept, which is a folder or a cluster's database, and starting a [`Core`] on it.

mod archive;
pub(crate) mod backup;
pub(crate) mod backup_key;
#[cfg(feature = "cluster")]
pub(crate) mod database;
#[cfg(feature = "cluster")]
pub(crate) mod database_backup;
pub(crate) mod folder;
pub(crate) mod invites;
pub(crate) mod journal;
pub(crate) mod open;
pub(crate) mod restore;
mod sealing;

use std::{num::NonZero, sync::Arc};

use folder::Folder;
use sheaf_crypto::Secret;
use sheaf_proto::Realm;

use crate::{
    config::Config,
    core::{Core, Environment, credentials::InviteKey},
    error::Error,
    net::tls::Authority,
    storage::{Storage, journal::Journal},
    support::tasks::Tasks,
};

/// All of a realm that outlives the process.
pub(crate) struct OpenRealm {
    pub(crate) storage: Box<dyn Storage>,
    pub(crate) journal: Box<dyn Journal>,
    pub(crate) realm: Realm,
    pub(crate) authority: Authority,
    pub(crate) invite_key: InviteKey,
    pub(crate) login_key: Secret,
    /// Present if all this is in a folder.
    pub(crate) folder: Option<Folder>,
    /// Present if it is in PostgreSQL.
    #[cfg(feature = "cluster")]
    pub(crate) node: Option<crate::cluster::node::Node>,
}

impl OpenRealm {
    /// Returns once the store has all that the journal has.
    pub(crate) async fn start(self, config: &Config, tasks: Tasks) -> Result<Arc<Core>, Error> {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let environment = Environment {
            storage: self.storage,
            journal: Some(self.journal),
            #[cfg(feature = "cluster")]
            peers: self.node.as_ref().map(|it| it.peers()),
            #[cfg(not(feature = "cluster"))]
            peers: None,
            // More threads than cores, so that a few long commits do not hold up every login.
            compute: tasks.threads(2 * cores + 2),
            tasks,
            clock: config.clock.0.clone(),
            login_key: self.login_key,
            // Derived, so that every backup of the realm has it.
            log_key: sheaf_crypto::kdf(&self.authority.key, "key-log", &[]),
            invite_key: self.invite_key,
        };
        let core = Core::start(self.realm, config.limits.clone(), environment);
        #[cfg(feature = "cluster")]
        if let Some(node) = self.node {
            node.start(&core);
        }
        let failed = |why| Error::Storage(format!("cannot replay the journal: {why}"));
        core.replay_journal().await.map_err(failed)?;
        Ok(core)
    }
}
