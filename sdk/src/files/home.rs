//! A home's files, and who may write each.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use sheaf_core::{
    Error, Rng,
    attachments::{File, FileId},
};
use tokio::sync::OwnedMutexGuard;

use super::store::AttachmentStore;
use crate::runtime::blocking;

/// Ends the name of a file that has no message yet.
pub(super) const SPOOL_SUFFIX: &str = ".spool";

/// A home's attachments.
pub(crate) struct Files {
    pub(super) store: Arc<dyn AttachmentStore>,
    pub(crate) rng: Arc<dyn Fn() -> Rng + Send + Sync>,
    pub(super) inline: bool,
    /// By name, the files that somebody is writing.
    claims: Mutex<BTreeMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

/// The right to write a file.
pub(crate) type Claim = OwnedMutexGuard<()>;

impl Files {
    pub(crate) fn new(
        store: Arc<dyn AttachmentStore>,
        rng: Arc<dyn Fn() -> Rng + Send + Sync>,
        inline: bool,
    ) -> Self {
        Self {
            store,
            rng,
            inline,
            claims: Mutex::default(),
        }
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
        let store = self.store.clone();
        self.work(move || store.open(&file.to_string())).await
    }

    /// As [`Self::open`], but gives the file only if it has this length.
    pub(crate) async fn open_if_whole(
        &self,
        file: FileId,
        size: u64,
    ) -> Result<Option<Arc<dyn File>>, Error> {
        let file = self.open(file).await?;
        self.work(move || Ok((file.size()? == size).then_some(file)))
            .await
    }

    pub(crate) async fn remove(&self, files: Vec<FileId>) -> Result<(), Error> {
        let store = self.store.clone();
        let names = Vec::from_iter(files.iter().map(FileId::to_string));
        self.work(move || store.remove(&names)).await
    }

    /// Deletes what an earlier client was spooling when it stopped, and lists the other files.
    pub(crate) async fn list(&self) -> Result<Vec<FileId>, Error> {
        let store = self.store.clone();
        let names = self.work(move || store.list()).await?;
        let files = names.iter().filter_map(|it| FileId::parse(it)).collect();
        let abandoned: Vec<String> = {
            let claims = self.claims.lock();
            let is_free = |name: &str| claims.get(name).is_none_or(|it| it.strong_count() == 0);
            let spools = names.into_iter().filter(|it| it.ends_with(SPOOL_SUFFIX));
            spools.filter(|it| is_free(it)).collect()
        };
        let store = self.store.clone();
        self.work(move || store.remove(&abandoned)).await?;
        Ok(files)
    }

    pub(super) async fn claim_name(&self, name: String) -> Claim {
        let mutex = {
            let mut claims = self.claims.lock();
            claims.retain(|_, it| it.strong_count() > 0);
            let known = claims.entry(name).or_default();
            let mutex = known.upgrade().unwrap_or_default();
            *known = Arc::downgrade(&mutex);
            mutex
        };
        mutex.lock_owned().await
    }
}
