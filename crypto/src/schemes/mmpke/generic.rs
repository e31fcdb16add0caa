use rand_core::CryptoRng;

use super::interface::{Block, Mmpke, empty_batch, split};
use super::layout::{Layout, index_bytes};
use crate::base::sealed::Sealed;
use crate::base::{Error, Secret, SecretBytes};
use crate::schemes::combiner;
use crate::schemes::hybrid::{ForCombiner, SecretKey};
use crate::schemes::mkem::Mkem;
use crate::symmetric::aead::OneShotKey;
use crate::symmetric::hash::shake256;

/// The mmPKE for long messages: for each block the combined mKEM, then AES-256-GCM once.
///
/// Every recipient of a block learns the block's key and could forge its message for the
/// others. Sign whatever travels this way.
#[derive(Clone, Debug)]
pub struct Generic(Mkem);

impl Generic {
    /// The scheme at the level and with the matrix of `mkem`.
    pub fn new(mkem: Mkem) -> Self {
        Self(mkem)
    }
}

impl Sealed for Generic {}

impl Mmpke for Generic {
    type Usage = ForCombiner;

    fn mkem(&self) -> &Mkem {
        &self.0
    }

    fn layout(&self) -> Layout {
        Layout::Generic(self.0.level())
    }

    fn encrypt(
        &self,
        blocks: &[Block<'_, ForCombiner>],
        aad: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        let mut batch = empty_batch(self.layout(), blocks)?;
        let seed = Secret::random(rng);
        for (index, block) in blocks.iter().enumerate() {
            let coins = shake256(
                Some("generic-coins"),
                32,
                &[seed.expose(), &index_bytes(index)],
            );
            let sent = combiner::encapsulate_with(&self.0, &block.recipients, &coins.seeds()[0])?;
            batch.extend_from_slice(&sent.shared);
            batch.extend_from_slice(&sent.shares);
            OneShotKey::new(sent.key).seal(aad, block.message, &mut batch);
        }
        Ok(batch)
    }

    fn decrypt(
        &self,
        key: &SecretKey<ForCombiner>,
        individual: &[u8],
        aad: &[u8],
    ) -> Result<SecretBytes, Error> {
        let (shared, rest) = split(individual, combiner::shared_len(self.0.level()))?;
        let (share, sealed) = split(rest, combiner::share_len(self.0.level()))?;
        let block_key = combiner::decapsulate_unverified(&self.0, key, shared, share)?;
        let mut message = OneShotKey::new(block_key.value).open(aad, sealed)?;
        message.valid &= block_key.valid;
        message.verify()
    }
}
