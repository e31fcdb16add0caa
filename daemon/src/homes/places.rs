//! How many further homes a daemon has room for.

use std::sync::Arc;

use sheaf_sdk::Error;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) const MOST_HOMES: u32 = 10_000;
/// A home keeps its lock, its key, its database, that one's log and its connection open. The sixth
/// is its share of those that come and go, such as attachments.
const FILES_PER_HOME: u64 = 6;
/// For the listeners' connections and the daemon's own home. It takes at most half of all.
const OTHER_FILES: u64 = 1_024;

pub(super) type Place = OwnedSemaphorePermit;

/// Homes are refused before the process runs out of files, which would harm those that are open.
pub(super) struct Places {
    free: Arc<Semaphore>,
    count: u64,
}

impl Places {
    /// Raises the process's limit on open files, as far as the system allows.
    pub(super) fn reserve() -> Self {
        let wanted = u64::from(MOST_HOMES) * FILES_PER_HOME + OTHER_FILES;
        let files = rlimit::increase_nofile_limit(wanted).unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot raise the limit on open files");
            rlimit::Resource::NOFILE.get_soft().unwrap_or(OTHER_FILES)
        });
        let count = (files.min(wanted) - OTHER_FILES.min(files / 2)) / FILES_PER_HOME;
        Self {
            free: Semaphore::new(count as usize).into(),
            count,
        }
    }

    pub(super) fn take(&self) -> Result<Place, Error> {
        let cure = match self.count < MOST_HOMES.into() {
            true => "raise its hard limit on open files (ulimit -Hn)",
            false => "run another",
        };
        let full = |_| {
            let count = self.count;
            Error::Limit(format!("this daemon has room for {count} homes; {cure}"))
        };
        self.free.clone().try_acquire_owned().map_err(full)
    }
}
