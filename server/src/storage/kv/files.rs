//! The bytes of blobs, each in a file that is named by its id in hexadecimal.
//!
//! A copy is a hard link. So a blob always begins with a new file: whatever still has its name, after
//! a crash or during a backup, may be another blob's bytes too.

use std::{
    fs,
    fs::File,
    io,
    io::ErrorKind,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::disk_space::DiskSpace;
use crate::{
    storage::{BlobId, StorageError, Stored},
    support::tasks::Pool,
};
use prost::bytes::Bytes;

pub(crate) struct BlobFiles {
    folder: PathBuf,
    pool: Pool,
    pub(super) room: Arc<DiskSpace>,
    pub(crate) holds: Holds,
}

/// Lets a backup or a check keep the files of deleted blobs, which a later sweep then removes. So
/// whoever takes a hold and then a snapshot has the files of all the snapshot's blobs.
#[derive(Clone, Default)]
pub(crate) struct Holds(Arc<Mutex<Weak<()>>>);

impl Holds {
    /// It lasts until the result is dropped.
    pub(crate) fn take(&self) -> Arc<()> {
        let mut shared = self.0.lock();
        let hold = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&hold);
        hold
    }
}

/// Why an upload cannot go on.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unwritten {
    #[error("its file is missing or short")]
    StartMissing,
    #[error("the disk is nearly full")]
    NoRoom,
}

pub(crate) fn blob_path(folder: &Path, id: BlobId) -> PathBuf {
    folder.join(hex::encode(id))
}

impl BlobFiles {
    pub(crate) fn new(folder: PathBuf, pool: Pool) -> Self {
        Self {
            folder,
            pool,
            room: Arc::default(),
            holds: Holds::default(),
        }
    }

    /// The size of the largest new blob that the disk has room for, if any.
    pub(super) async fn room_for_new_blob(&self) -> Stored<Option<u64>> {
        let room = self.room.clone();
        // A missing folder must be an error here, which `run` would turn into `None`.
        let measure = move |folder: &Path| room.for_new_blob(folder).map_err(io::Error::other);
        Ok(self.run(self.folder.clone(), measure).await?.flatten())
    }

    /// Writes `piece` at `offset`, drops whatever followed, and syncs the file.
    pub(super) async fn write(
        &self,
        id: BlobId,
        offset: u64,
        piece: Bytes,
    ) -> Stored<Result<(), Unwritten>> {
        let (folder, room) = (self.folder.clone(), self.room.clone());
        let write = move |path: &Path| {
            let append = || append(&folder, path, offset, &piece);
            match room.for_piece(&folder, piece.len() as u64, append) {
                Err(cause) if is_full(&cause) => Ok(Err(Unwritten::NoRoom)),
                // Only the folder can be missing for the first piece, and starting again cannot help.
                Err(cause) if offset == 0 => Err(io::Error::other(cause)),
                written => written.map(Ok),
            }
        };
        let written = self.run(self.path(id), write).await?;
        Ok(written.unwrap_or(Err(Unwritten::StartMissing)))
    }

    /// Gives `id` the `size` bytes of `from`, durably, and says whether those were there.
    pub(super) async fn copy(&self, from: BlobId, id: BlobId, size: u64) -> Stored<bool> {
        let (folder, room, source) = (self.folder.clone(), self.room.clone(), self.path(from));
        let copy = move |path: &Path| {
            if fs::metadata(&source)?.len() < size {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            unlink(path)?;
            // Some file systems have no links, and all limit those of one file.
            if fs::hard_link(&source, path).is_err() {
                room.for_piece(&folder, size, || fs::copy(&source, path).map(drop))?;
            }
            File::open(path)?.sync_all()?;
            File::open(&folder)?.sync_all()
        };
        Ok(self.run(self.path(id), copy).await?.is_some())
    }

    pub(super) async fn read(
        &self,
        id: BlobId,
        offset: u64,
        bytes: usize,
    ) -> Stored<Option<Vec<u8>>> {
        let read = move |path: &Path| {
            let mut piece = vec![0; bytes];
            File::open(path)?.read_exact_at(&mut piece, offset)?;
            Ok(piece)
        };
        self.run(self.path(id), read).await
    }

    /// Deletes a file without a sync. One that a power cut brings back is swept as an orphan.
    pub(super) async fn remove(&self, id: BlobId) -> Stored<()> {
        if self.holds.0.lock().strong_count() > 0 {
            return Ok(());
        }
        self.run(self.path(id), |path| fs::remove_file(path))
            .await
            .map(drop)
    }

    /// Leaves out whatever is not named like a blob.
    pub(super) async fn list(&self) -> Stored<Vec<BlobId>> {
        let list = |folder: &Path| {
            let mut ids = Vec::new();
            for entry in fs::read_dir(folder)? {
                let (name, mut id) = (entry?.file_name(), BlobId::default());
                if hex::decode_to_slice(name.as_encoded_bytes(), &mut id).is_ok() {
                    ids.push(id);
                }
            }
            Ok(ids)
        };
        Ok(self
            .run(self.folder.clone(), list)
            .await?
            .unwrap_or_default())
    }

    fn path(&self, id: BlobId) -> PathBuf {
        blob_path(&self.folder, id)
    }

    /// Runs `work` on a thread. It gives `None` if the file is missing or too short.
    async fn run<T: Send + 'static>(
        &self,
        path: PathBuf,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Stored<Option<T>> {
        let outcome = self.pool.run(move || match work(&path) {
            Ok(value) => Ok(Some(value)),
            Err(cause) => match cause.kind() {
                ErrorKind::NotFound | ErrorKind::UnexpectedEof => Ok(None),
                _ => Err(StorageError::Failed(format!("{path:?}: {cause}"))),
            },
        });
        outcome
            .await
            .map_err(|cause| StorageError::Failed(cause.to_string()))?
    }
}

fn append(folder: &Path, path: &Path, offset: u64, piece: &[u8]) -> io::Result<()> {
    let first = offset == 0;
    if first {
        unlink(path)?;
    }
    let file = File::options()
        .write(true)
        .create(first)
        .mode(0o600)
        .open(path)?;
    match file.metadata()?.len() {
        length if length < offset => return Err(ErrorKind::UnexpectedEof.into()),
        // The rest was never acknowledged.
        length if length > offset => file.set_len(offset)?,
        _ => {}
    }
    file.write_all_at(piece, offset)?;
    file.sync_data()?;
    if first {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}

fn unlink(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

fn is_full(cause: &io::Error) -> bool {
    matches!(
        cause.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
    )
}
