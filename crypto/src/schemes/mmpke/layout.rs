//! Where each recipient's bytes lie in a batch. This needs no secret, so the relay can do it.

use crate::base::error::check_len;
use crate::base::limits::MAX_BATCH_LEN;
use crate::base::{Error, Level};
use crate::curve::x25519::POINT_LEN;
use crate::schemes::combiner;
use crate::schemes::encapsulation::check_recipient_count;
use crate::symmetric::aead::TAG_LEN;

/// What is public about a block. The shapes of its blocks are enough to locate everything in a
/// batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockShape {
    /// How many keys get the message.
    pub recipients: usize,
    /// Bytes in the message, before encryption.
    pub message_len: usize,
}

/// The byte format of one mmPKE at one level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Each block is `shared part | shares | sealed message`.
    Generic(Level),
    /// The ephemeral key, then for each block its shared part and, for each recipient,
    /// `share | sealed message`.
    Optimized(Level),
}

/// Bytes in the parts of one block, which is `shared | one entry a recipient | trailer`.
struct Parts {
    shared: usize,
    entry: usize,
    trailer: usize,
}

impl Layout {
    /// Bytes in a batch of this shape. Fails if no batch may have the shape.
    pub fn batch_len(self, shape: &[BlockShape]) -> Result<usize, Error> {
        let (mut recipients, mut len) = (0, self.header_len());
        for block in shape {
            check_recipient_count(block.recipients)?;
            recipients += block.recipients;
            check_recipient_count(recipients)?;
            let Parts {
                shared,
                entry,
                trailer,
            } = self.parts(block)?;
            len = (entry.checked_mul(block.recipients))
                .and_then(|entries| entries.checked_add(len + shared + trailer))
                .filter(|&len| len <= MAX_BATCH_LEN)
                .ok_or(Error::BatchTooLarge)?;
        }
        check_recipient_count(recipients)?;
        Ok(len)
    }

    /// Cuts out the ciphertext of one recipient, who is counted from zero across all blocks.
    ///
    /// The work grows with the number of blocks, not of recipients.
    pub fn extract(
        self,
        batch: &[u8],
        shape: &[BlockShape],
        recipient: usize,
    ) -> Result<Vec<u8>, Error> {
        check_len("the batch", batch, self.batch_len(shape)?)?;
        let (header, mut rest) = batch.split_at(self.header_len());
        let mut earlier = 0;
        for block in shape {
            let parts = self.parts(block)?;
            let (shared, entries, trailer);
            (shared, rest) = rest.split_at(parts.shared);
            (entries, rest) = rest.split_at(parts.entry * block.recipients);
            (trailer, rest) = rest.split_at(parts.trailer);
            if let Some(entry) = entries.chunks_exact(parts.entry).nth(recipient - earlier) {
                return Ok(match self {
                    Self::Generic(_) => [shared, entry, trailer].concat(),
                    Self::Optimized(_) => [&index_bytes(recipient), header, shared, entry].concat(),
                });
            }
            earlier += block.recipients;
        }
        Err(Error::NoSuchRecipient {
            index: recipient,
            recipients: earlier,
        })
    }

    fn header_len(self) -> usize {
        match self {
            Self::Generic(_) => 0,
            Self::Optimized(_) => POINT_LEN,
        }
    }

    fn parts(self, block: &BlockShape) -> Result<Parts, Error> {
        if block.message_len > MAX_BATCH_LEN {
            return Err(Error::BatchTooLarge);
        }
        let sealed = block.message_len + TAG_LEN;
        Ok(match self {
            Self::Generic(level) => Parts {
                shared: combiner::shared_len(level),
                entry: combiner::share_len(level),
                trailer: sealed,
            },
            Self::Optimized(level) => Parts {
                shared: level.shared_len(),
                entry: level.share_len() + sealed,
                trailer: 0,
            },
        })
    }
}

/// The position of a block or a recipient, which the limit on recipients keeps within 32 bits.
pub(super) fn index_bytes(index: usize) -> [u8; 4] {
    (index as u32).to_be_bytes()
}
