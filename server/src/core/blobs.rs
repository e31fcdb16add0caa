//! The limit on writes to blobs that wait for the disk.

use std::time::Duration;

use sheaf_proto::{DeviceId, Refusal};

use crate::support::throttle::{Exceeded, Quota, Share};

/// What blobs keep in memory.
pub(crate) struct Blobs {
    /// The calls that wait for the disk, each with at most one piece.
    writing: Quota<DeviceId>,
}

const WRITING_EACH: usize = 64;
const WRITING: usize = 1_024;

impl Blobs {
    pub(crate) fn new() -> Self {
        Self {
            writing: Quota::new(WRITING_EACH, WRITING),
        }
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
