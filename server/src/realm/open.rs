//! Opening the realm that the settings name.

use sheaf_crypto::Secret;
use sheaf_proto::authority_fingerprint;

use super::{OpenRealm, folder, journal};
use crate::{
    config::Config,
    error::Error,
    storage::kv::{BlobFiles, KeyValue},
    support::tasks::{Pool, Tasks},
};

const STORAGE_THREADS: usize = 8;
/// Blobs have their own threads, so that syncing one holds up no message.
const BLOB_THREADS: usize = 8;

/// Opens the realm in its folder or database, and makes it if there is none.
pub(crate) async fn open(config: &Config, tasks: &Tasks) -> Result<OpenRealm, Error> {
    #[cfg(feature = "cluster")]
    if config.is_clustered() {
        use super::database::{Opener, open};
        return Ok(open(config, tasks, Opener::Relay).await?.0);
    }
    let io = tasks.threads(STORAGE_THREADS);
    let (path, name) = (config.folder()?.to_owned(), config.realm.clone());
    let suite = config.suite.clone();
    let open = move || folder::open(&path, name.as_deref(), suite.as_deref());
    let opened = blocking(&io, open).await?;
    let mut folder = opened.folder;
    let files = BlobFiles::new(folder.path.join(folder::BLOBS), tasks.threads(BLOB_THREADS));
    folder.holds = files.holds.clone();
    let mut storage = KeyValue::open(folder.disk.clone(), &folder.realm, io.clone()).await?;
    // The format is raised in `realm.toml` first, since an earlier release then refuses the folder
    // without touching it. If the start is killed before the store follows, the next start does that.
    let (marked, format) = (folder.clone(), opened.format);
    blocking(&io, move || folder::raise_format(&marked, format)).await?;
    storage.raise_format(&folder.realm).await?;
    storage.keep_blobs_in(files).await?;
    let (path, elsewhere) = (folder.path.clone(), config.journal_file.clone());
    let (authority, writer) = (
        authority_fingerprint(&opened.authority.certificate),
        tasks.threads(1),
    );
    let open = move || journal::open(&path, elsewhere.as_deref(), authority, writer);
    Ok(OpenRealm {
        storage: Box::new(storage),
        journal: Box::new(blocking(&io, open).await?),
        realm: folder.realm.clone(),
        authority: opened.authority,
        invite_key: opened.invite_key,
        login_key: Secret::random(&mut rand::rng()),
        #[cfg(feature = "cluster")]
        node: None,
        folder: Some(folder),
    })
}

pub(crate) async fn blocking<T: Send + 'static>(
    pool: &Pool,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    pool.run(work)
        .await
        .map_err(|_| Error::Storage("opening the folder was cut short".into()))?
}
