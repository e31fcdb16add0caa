//! Where a realm is kept, and starting a [`Core`] on it.

mod archive;
pub(crate) mod backup;
#[cfg(feature = "cluster")]
pub(crate) mod database;
pub(crate) mod folder;

use std::{num::NonZero, sync::Arc, time::SystemTime};

pub(crate) use folder::Folder;
use sheaf_crypto::Secret;
use sheaf_proto::Realm;

use crate::{
    Error, Limits,
    core::{Core, Surroundings, credentials::InviteKey},
    host::{Config, blocking},
    net::tls::Authority,
    storage::{
        Storage,
        kv::{BlobFiles, KeyValue},
    },
    support::tasks::Tasks,
};

/// All of a realm that outlives the process.
pub(crate) struct Home {
    pub(crate) storage: Box<dyn Storage>,
    pub(crate) realm: Realm,
    pub(crate) authority: Authority,
    pub(crate) invite_key: InviteKey,
    pub(crate) login_key: Secret,
    /// Present if all this is in a folder.
    pub(crate) folder: Option<Folder>,
    /// Present if it is in PostgreSQL.
    #[cfg(feature = "cluster")]
    pub(crate) member: Option<crate::cluster::Member>,
}

const STORAGE_THREADS: usize = 8;
/// Apart from the store's, so that syncing blobs holds up no message.
const BLOB_THREADS: usize = 8;

/// Makes the realm if there is none.
pub(crate) async fn open(config: &Config, tasks: &Tasks) -> Result<Home, Error> {
    #[cfg(feature = "cluster")]
    if config.is_clustered() {
        use database::{IfEmpty, open};
        return Ok(open(config, tasks, IfEmpty::Found).await?.0);
    }
    let io = tasks.threads(STORAGE_THREADS);
    let (path, name) = (config.folder()?.to_owned(), config.realm.clone());
    let suite = config.suite.clone();
    let open = move || folder::open(&path, name.as_deref(), suite.as_deref());
    let opened = blocking(&io, open).await?;
    let (path, disk) = (config.data.clone(), Arc::new(opened.disk));
    let files = BlobFiles::new(path.join(folder::BLOBS), tasks.threads(BLOB_THREADS));
    let holds = files.holds.clone();
    let mut storage = Box::new(KeyValue::open(disk.clone(), &opened.realm, io.clone()).await?);
    // The file first, since an earlier release then refuses the folder without touching it. A
    // start that is killed between the two leaves the second to the next.
    let (marked, realm) = (path.clone(), opened.realm.clone());
    let format = opened.format;
    blocking(&io, move || folder::raise_format(&marked, &realm, format)).await?;
    storage.raise_format(&opened.realm).await?;
    storage.keep_blobs_in(files).await?;
    Ok(Home {
        storage,
        realm: opened.realm.clone(),
        authority: opened.authority,
        invite_key: opened.invite_key,
        login_key: Secret::random(&mut rand::rng()),
        #[cfg(feature = "cluster")]
        member: None,
        folder: Some(Folder {
            path,
            realm: opened.realm,
            disk,
            holds,
        }),
    })
}

impl Home {
    pub(crate) fn start(self, limits: Limits, tasks: Tasks) -> Arc<Core> {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let surroundings = Surroundings {
            storage: self.storage,
            #[cfg(feature = "cluster")]
            peers: self.member.as_ref().map(|it| it.peers()),
            #[cfg(not(feature = "cluster"))]
            peers: None,
            // More threads than cores, so that a few long commits do not hold up every login.
            compute: tasks.threads(2 * cores + 2),
            tasks,
            clock: Arc::new(|| {
                SystemTime::UNIX_EPOCH
                    .elapsed()
                    .map_or(0, |time| time.as_secs())
            }),
            login_key: self.login_key,
            invite_key: self.invite_key,
        };
        let core = Core::start(self.realm, limits, surroundings);
        #[cfg(feature = "cluster")]
        if let Some(member) = self.member {
            member.start(&core);
        }
        core
    }
}
