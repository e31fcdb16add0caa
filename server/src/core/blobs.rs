//! The writes to blobs that wait for the disk, or for the pieces before them.

use std::time::Duration;

use sheaf_proto::{AccountId, DeviceId, Refusal};
use tokio::sync::Notify;

use super::limits::Limits;
use crate::support::throttle::{Exceeded, Quota, Rate, Share};

/// What blobs keep in memory.
pub(crate) struct Blobs {
    /// The calls that wait for the disk, each with at most one piece.
    writing: Quota<DeviceId>,
    /// By the first byte of a blob's id: some such blob has grown.
    grown: [Notify; 256],
    pub(crate) copies: Rate<AccountId>,
}

const WRITING_EACH: usize = 64;
const WRITING: usize = 1_024;

impl Blobs {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self {
            writing: Quota::new(WRITING_EACH, WRITING),
            grown: std::array::from_fn(|_| Notify::new()),
            copies: Rate::per_hour(limits.copies_per_hour),
        }
    }

    pub(crate) fn growth(&self, id: &[u8; 32]) -> &Notify {
        &self.grown[usize::from(id[0])]
    }

    pub(crate) fn admit(&self, device: DeviceId) -> Result<Share<DeviceId>, Refusal> {
        self.writing.take(device, 1).map_err(|exceeded| {
            let (limit, whose) = match exceeded {
                Exceeded::Each => (WRITING_EACH, "one device"),
                Exceeded::Total => (WRITING, "all devices"),
            };
            let message = format!("at most {limit} writes to blobs by {whose} can wait at once");
            Refusal::busy(message, Duration::from_millis(500))
        })
    }
}
