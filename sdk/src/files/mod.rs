//! The attachments in a home. Each is kept as the relay has it, encrypted under the key in its
//! message, so it can be read no longer than the message can.

mod blob;
mod id;
mod limit;
mod name;
mod reader;
mod shelf;
mod spool;
#[cfg(feature = "testing")]
mod testing;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use sheaf_proto::{limits, wire};
use tokio::sync::OwnedMutexGuard;

pub(crate) use blob::{Blob, blob_len};
pub(crate) use id::{FileId, Scope};
pub(crate) use limit::SizeLimit;
pub(crate) use name::safe_name;
pub use reader::AttachmentReader;
pub(crate) use shelf::{File, MemoryShelf};
use shelf::{FolderShelf, Shelf};

use crate::{
    Error, Options,
    client::{options::Home, shared::blocking},
    device::Rng,
};

/// Bytes of a name as it travels, and of a media type.
const NAME_BYTES: usize = 1_024;
const MEDIA_TYPE_BYTES: usize = 255;

/// What is left to do about a file. The numbers are stored.
#[derive(Clone, Copy)]
pub(crate) enum Chore {
    /// Download it.
    Fetch = 0,
    /// Delete it from the home.
    Remove = 1,
    /// Delete its blob at the relay.
    Release = 2,
}

/// What the sender and every reader demand of an attachment.
pub(crate) fn is_well_formed(file: &wire::Attachment) -> bool {
    file.name.len() <= NAME_BYTES
        && check_media_type(&file.media_type).is_ok()
        && file.size <= limits::ATTACHMENT_BYTES
        && [&file.blob, &file.key, &file.digest].map(Vec::len) == [32; 3]
}

pub(crate) fn check_media_type(media_type: &str) -> Result<(), Error> {
    let printable = media_type.bytes().all(|it| matches!(it, b' '..=b'~'));
    if !printable || media_type.len() > MEDIA_TYPE_BYTES {
        return Err(Error::Invalid(format!(
            "a media type has at most {MEDIA_TYPE_BYTES} printable ASCII characters"
        )));
    }
    Ok(())
}

/// A home's attachments.
pub(crate) struct Files {
    shelf: Arc<dyn Shelf>,
    rng: Arc<dyn Fn() -> Rng + Send + Sync>,
    inline: bool,
    /// By name, the files that somebody is writing.
    claims: Mutex<BTreeMap<String, Weak<tokio::sync::Mutex<()>>>>,
    /// The relay's, once it has been asked on the present connection.
    limit: Mutex<Option<SizeLimit>>,
}

/// The right to write a file.
pub(crate) type Claim = OwnedMutexGuard<()>;

impl Files {
    /// Touches no disk: the folder is made for the first file.
    pub(crate) fn new(options: &Options) -> Result<Self, Error> {
        let shelf: Arc<dyn Shelf> = match &options.home {
            // The working directory may change while the client is open.
            Home::Folder(home) => Arc::new(FolderShelf(
                std::path::absolute(home.join("files")).map_err(shelf::failed)?,
            )),
            Home::Store(_) => options.shelf.clone(),
        };
        Ok(Self {
            shelf,
            rng: options.world.rng.clone(),
            inline: options.world.inline,
            claims: Mutex::default(),
            limit: Mutex::default(),
        })
    }

    pub(crate) fn known_limit(&self) -> Option<SizeLimit> {
        *lock(&self.limit)
    }

    pub(crate) fn set_known_limit(&self, limit: Option<SizeLimit>) {
        *lock(&self.limit) = limit;
    }

    /// Runs work that computes or waits for the disk.
    pub(crate) fn work<T, W>(&self, work: W) -> impl Future<Output = Result<T, Error>> + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce() -> Result<T, Error> + Send + 'static,
    {
        blocking(self.inline, work)
    }

    /// Waits until nobody else writes the file.
    pub(crate) async fn claim(&self, file: FileId) -> Claim {
        self.claim_name(file.to_string()).await
    }

    /// Waits until nobody else adds to the file's blob at the relay, or deletes it.
    pub(crate) async fn claim_blob(&self, file: FileId) -> Claim {
        self.claim_name(format!("blob of {file}")).await
    }

    /// Makes the file, empty, if it is not there.
    pub(crate) async fn open(&self, file: FileId) -> Result<Arc<dyn File>, Error> {
        let shelf = self.shelf.clone();
        self.work(move || shelf.open(&file.to_string())).await
    }

    pub(crate) async fn remove(&self, files: Vec<FileId>) -> Result<(), Error> {
        let shelf = self.shelf.clone();
        let names = Vec::from_iter(files.iter().map(FileId::to_string));
        self.work(move || shelf.remove(&names)).await
    }

    /// Deletes what an earlier client was spooling when it stopped, and lists the other files.
    pub(crate) async fn take_stock(&self) -> Result<Vec<FileId>, Error> {
        let shelf = self.shelf.clone();
        let names = self.work(move || shelf.list()).await?;
        let files = names.iter().filter_map(|it| FileId::parse(it)).collect();
        let abandoned: Vec<String> = {
            let claims = lock(&self.claims);
            let is_free = |name: &str| claims.get(name).is_none_or(|it| it.strong_count() == 0);
            let spools = names.into_iter().filter(|it| it.ends_with(spool::SUFFIX));
            spools.filter(|it| is_free(it)).collect()
        };
        let shelf = self.shelf.clone();
        self.work(move || shelf.remove(&abandoned)).await?;
        Ok(files)
    }

    async fn claim_name(&self, name: String) -> Claim {
        let mutex = {
            let mut claims = lock(&self.claims);
            claims.retain(|_, it| it.strong_count() > 0);
            let known = claims.entry(name).or_default();
            let mutex = known.upgrade().unwrap_or_default();
            *known = Arc::downgrade(&mutex);
            mutex
        };
        mutex.lock_owned().await
    }
}

/// No change under these mutexes can be left half made.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
