use rand_core::CryptoRng;

use super::layout::{BlockShape, Layout};
use crate::base::sealed::Sealed;
use crate::base::{Error, SecretBytes};
use crate::schemes::hybrid::{Recipient, SecretKey, Usage};
use crate::schemes::mkem::Mkem;

/// What the two mmPKEs have in common.
pub trait Mmpke: Sealed {
    /// The kind of key that this scheme takes.
    type Usage: Usage;

    /// The lattice mKEM beneath, which keys are made and parsed with.
    fn mkem(&self) -> &Mkem;

    /// The byte format, which gives sizes and extraction.
    fn layout(&self) -> Layout;

    /// Encrypts every block and binds `aad` to each. The batch has no framing.
    fn encrypt(
        &self,
        blocks: &[Block<'_, Self::Usage>],
        aad: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error>;

    /// Decrypts an individual ciphertext. Every failure is [`Error::Decryption`].
    fn decrypt(
        &self,
        key: &SecretKey<Self::Usage>,
        individual: &[u8],
        aad: &[u8],
    ) -> Result<SecretBytes, Error>;
}

/// One message and the keys that get it.
pub struct Block<'a, U> {
    /// The plaintext.
    pub message: &'a [u8],
    /// At least one key.
    pub recipients: Vec<Recipient<'a, U>>,
}

impl<U> Block<'_, U> {
    /// What extraction needs to know of this block.
    pub fn shape(&self) -> BlockShape {
        BlockShape {
            recipients: self.recipients.len(),
            message_len: self.message.len(),
        }
    }
}

/// Checks the limits, and returns an empty buffer with room for the whole batch.
pub(super) fn empty_batch<U>(layout: Layout, blocks: &[Block<'_, U>]) -> Result<Vec<u8>, Error> {
    let shape: Vec<_> = blocks.iter().map(Block::shape).collect();
    layout.batch_len(&shape).map(Vec::with_capacity)
}

/// Splits an individual ciphertext at a length that the format fixes.
pub(super) fn split(bytes: &[u8], len: usize) -> Result<(&[u8], &[u8]), Error> {
    bytes.split_at_checked(len).ok_or(Error::Decryption)
}
