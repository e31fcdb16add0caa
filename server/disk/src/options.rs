//! The settings of a store on disk.

/// Settings for [`Disk::open`](crate::Disk::open).
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) cache_bytes: u64,
    pub(crate) keeps_reserve: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            cache_bytes: 16 << 20,
            keeps_reserve: false,
        }
    }
}

impl Options {
    /// Sets the target size of the page cache. The default is 16 MiB and the least is 64 KiB.
    #[must_use]
    pub fn cache_bytes(mut self, bytes: u64) -> Self {
        self.cache_bytes = bytes.max(64 << 10);
        self
    }

    /// Keeps 4 MiB of the disk and a sixteenth of the store's size, with which the store still opens
    /// and is read when the disk is full. Only batches that [say so](crate::Batch::use_reserve) are written then.
    #[must_use]
    pub fn keep_reserve(mut self) -> Self {
        self.keeps_reserve = true;
        self
    }
}
