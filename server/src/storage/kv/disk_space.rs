//! How much of the disk the files of blobs may take, so that messages always have room.

use std::{collections::HashMap, io, path::Path};

use parking_lot::Mutex;
use sheaf_disk::Space;

use crate::storage::{Blob, BlobId};

/// Blobs leave a quarter of the disk free, or this much if that is less.
const MOST_LEFT_FREE: u64 = 1 << 30;
/// Blobs leave this many inodes free, since the store makes a few files as it opens.
const FILES_LEFT_FREE: u64 = 64;

/// The bytes that are promised to uploads, which the file system does not count yet.
#[derive(Default)]
pub(super) struct DiskSpace(Mutex<Promised>);

#[derive(Default)]
struct Promised {
    /// What each unfinished blob lacks, and the sum of that.
    lacking: HashMap<BlobId, u64>,
    total: u64,
    /// The bytes of the pieces that are being written.
    writing: u64,
}

impl DiskSpace {
    /// Notes what a blob still lacks. `None` is one that is gone.
    pub(super) fn note(&self, id: BlobId, blob: Option<&Blob>) {
        let promised = &mut *self.0.lock();
        let lacks = blob.map_or(0, |it| it.size.saturating_sub(it.stored));
        let lacked = match lacks {
            0 => promised.lacking.remove(&id),
            _ => promised.lacking.insert(id, lacks),
        };
        let others = promised.total.saturating_sub(lacked.unwrap_or(0));
        promised.total = others.saturating_add(lacks);
    }

    /// The size of the largest new blob that fits beside the unfinished ones, if any does.
    pub(super) fn for_new_blob(&self, folder: &Path) -> io::Result<Option<u64>> {
        // This is read before the disk is measured, so that no piece that lands between is missed.
        let promised = self.0.lock().total;
        let space = Space::of(folder)?;
        let taken = left_free(space).saturating_add(promised);
        let bytes = space.free.checked_sub(taken);
        Ok(bytes.filter(|_| space.free_files > FILES_LEFT_FREE))
    }

    /// Runs `write` for a piece of `bytes`, unless the disk has filled since its blob began. Half of
    /// the room that blobs leave free may be used up first, so that messages alone end no upload.
    pub(super) fn for_piece(
        &self,
        folder: &Path,
        bytes: u64,
        write: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let writing = {
            let mut promised = self.0.lock();
            promised.writing += bytes;
            promised.writing
        };
        let outcome = Space::of(folder).and_then(|space| {
            if space.free < left_free(space) / 2 + writing {
                return Err(io::ErrorKind::StorageFull.into());
            }
            write()
        });
        self.0.lock().writing -= bytes;
        outcome
    }
}

fn left_free(space: Space) -> u64 {
    MOST_LEFT_FREE.min(space.total / 4)
}
