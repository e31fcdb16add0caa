//! Room that a store keeps, so that on a full disk it can still open and record deletions.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::error::At;
use crate::layout::SEGMENT_BYTES;

/// The size of a file system, and what an unprivileged program can still use of it.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    /// Bytes in all.
    pub total: u64,
    /// Bytes that are free.
    pub free: u64,
    /// How many more files can be made.
    pub free_files: u64,
}

impl Space {
    /// Measures the file system that holds `path`.
    pub fn of(path: &Path) -> io::Result<Self> {
        let stat = rustix::fs::statvfs(path)?;
        // A file system that has no such limit reports a total of zero.
        let count = |total: u64, count: u64| if total == 0 { u64::MAX } else { count };
        let bytes = |blocks| count(stat.f_blocks, blocks).saturating_mul(stat.f_frsize);
        Ok(Self {
            total: bytes(stat.f_blocks),
            free: bytes(stat.f_bavail),
            free_files: count(stat.f_files, stat.f_favail),
        })
    }
}

/// Room that ordinary writes leave alone.
///
/// An empty file holds its blocks, so that no other program takes them. Where the file system
/// cannot do that, the same room is left free.
pub(crate) struct Reserve {
    folder: PathBuf,
    path: PathBuf,
}

const SEGMENT: u64 = SEGMENT_BYTES as u64;
/// Opening rewrites the rest of one segment, and writing on begins others.
const LEAST_BYTES: u64 = 4 * SEGMENT;
/// Opening also writes a new page table, which grows with the log.
const LOG_BYTES_PER_BYTE: u64 = 16;
/// What taking the reserve leaves free, for the small files that a program writes as it starts.
const SPARE_BYTES: u64 = 64 << 10;

impl Reserve {
    pub(crate) fn new(folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            path: folder.join("reserve"),
        }
    }

    /// Fails unless a commit of `bytes` leaves the reserve whole.
    pub(crate) fn check_room(&self, bytes: usize) -> Result<(), Error> {
        let missing = self.replenish()?;
        // A commit rewrites the pages around its cells too.
        let needed = missing + SEGMENT + 3 * bytes as u64;
        if self.free()? < needed {
            let full = io::Error::new(ErrorKind::StorageFull, "the disk is full");
            return Err(full).at(&self.folder);
        }
        Ok(())
    }

    /// Runs `work`, with the reserve's room if the disk is short of it.
    pub(crate) fn lend<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        if self.free()? < self.size() {
            // If the file stays, the work finds out whether it needed the room.
            let _ = fs::remove_file(&self.path);
        }
        let outcome = work();
        // The next commit tries again, and reports a failure.
        let _ = self.replenish();
        outcome
    }

    /// Takes as much of the reserve as the disk has, and returns the bytes that are still missing.
    fn replenish(&self) -> Result<u64, Error> {
        let (size, held) = (self.size(), self.held());
        if held >= size {
            return Ok(0);
        }
        let more = self.free()?.saturating_sub(SPARE_BYTES).min(size - held);
        if more > 0 {
            self.hold(held + more);
        }
        Ok(size.saturating_sub(self.held()))
    }

    /// The length stays zero, so that copies of the folder do not grow. A failure shows in `held`.
    #[cfg(target_os = "linux")]
    fn hold(&self, bytes: u64) {
        if let Ok(file) = crate::folder::open_private(&self.path) {
            let _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, 0, bytes);
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn hold(&self, _bytes: u64) {}

    fn size(&self) -> u64 {
        let log = fs::metadata(self.folder.join("db")).map_or(0, |it| it.len());
        LEAST_BYTES + log / LOG_BYTES_PER_BYTE / SEGMENT * SEGMENT
    }

    fn held(&self) -> u64 {
        fs::metadata(&self.path).map_or(0, |it| it.blocks() * 512)
    }

    fn free(&self) -> Result<u64, Error> {
        Ok(Space::of(&self.folder).at(&self.folder)?.free)
    }
}
