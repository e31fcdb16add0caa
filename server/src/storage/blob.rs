//! What is stored about a blob. The protobuf tags are part of the stored format.

use prost::Message;

pub(crate) type BlobId = [u8; 32];

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Blob {
    /// An account's id.
    #[prost(bytes = "vec", tag = "1")]
    pub(crate) owner: Vec<u8>,
    #[prost(uint64, tag = "2")]
    pub(crate) size: u64,
    /// The bytes that are durable.
    #[prost(uint64, tag = "3")]
    pub(crate) stored: u64,
    /// Seconds to keep it once it is whole, or 0 for as long as retention allows.
    #[prost(uint64, tag = "4")]
    pub(crate) lifetime: u64,
    /// When it last grew.
    #[prost(uint64, tag = "5")]
    pub(crate) touched: u64,
    /// The ids of the groups whose members may fetch it. If there are none, anybody may.
    #[prost(bytes = "vec", repeated, tag = "6")]
    pub(crate) groups: Vec<Vec<u8>>,
    /// Whether it never expires once it is whole.
    #[prost(bool, tag = "7")]
    pub(crate) lasting: bool,
    /// The id of the blob that it is a copy of, or empty if it was uploaded.
    #[prost(bytes = "vec", tag = "8")]
    pub(crate) copy_of: Vec<u8>,
}

impl Blob {
    pub(crate) fn is_whole(&self) -> bool {
        self.stored == self.size
    }
}

/// The most that blobs may take up.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    pub(crate) account_bytes: u64,
    pub(crate) account_blobs: u64,
    pub(crate) total_bytes: u64,
}

impl Allowance {
    /// Whether `size` more fits beside an account's blobs and their bytes, and the bytes of all.
    pub(super) fn check(
        self,
        size: u64,
        (blobs, bytes): (u64, u64),
        total: u64,
    ) -> Result<(), Full> {
        if blobs >= self.account_blobs {
            Err(Full::AccountBlobs)
        } else if size > self.account_bytes.saturating_sub(bytes) {
            Err(Full::AccountBytes)
        } else if size > self.total_bytes.saturating_sub(total) {
            Err(Full::TotalBytes)
        } else {
            Ok(())
        }
    }
}

/// Why a blob is refused: it would pass a bound of an [`Allowance`], or the disk has no room.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Full {
    AccountBytes,
    AccountBlobs,
    TotalBytes,
    /// The disk has room for only this many bytes.
    Disk(u64),
}

/// The time, and for how many seconds blobs are kept.
#[derive(Clone, Copy)]
pub(crate) struct Expiry {
    pub(crate) now: u64,
    pub(crate) whole: u64,
    pub(crate) stalled: u64,
}

impl Expiry {
    pub(crate) fn covers(self, blob: &Blob) -> bool {
        let kept = match blob.lifetime {
            _ if !blob.is_whole() => self.stalled,
            _ if blob.lasting => u64::MAX,
            0 => self.whole,
            lifetime => lifetime.min(self.whole),
        };
        self.now > blob.touched.saturating_add(kept)
    }
}
