//! How large a file may be.

use sheaf_proto::limits::ATTACHMENT_BYTES;

use super::blob::blob_len;
use crate::Error;

/// The protocol's limit on a file, and the relay's on its blob if that is known.
#[derive(Clone, Copy, Default)]
pub struct SizeLimit {
    /// As the relay gives it at login, where 0 means that it does not say.
    pub blob_bytes: u64,
}

impl SizeLimit {
    /// Fails if a file of `size` bytes is over either limit.
    pub fn check(self, size: u64) -> Result<(), Error> {
        let Self { blob_bytes } = self;
        if size > ATTACHMENT_BYTES {
            Err(Error::Limit(format!(
                "the attachment is over the limit of {ATTACHMENT_BYTES} bytes"
            )))
        } else if blob_bytes > 0 && blob_len(size) > blob_bytes {
            Err(Error::Limit(format!(
                "once encrypted, the attachment is over the relay's limit of {blob_bytes} bytes \
                 (blob_bytes)"
            )))
        } else {
            Ok(())
        }
    }
}
