use rand_core::CryptoRng;

use super::multi_pke::{Block, MultiPke};
use crate::base::error::check_len;
use crate::base::limits::MAX_BATCH_LEN;
use crate::base::sealed::Sealed;
use crate::base::{Error, Secret, SecretBytes};
use crate::schemes::encapsulation::check_recipient_count;
use crate::schemes::mmpke::BlockShape;
use crate::schemes::xwing;
use crate::symmetric::aead::{OneShotKey, TAG_LEN};
use crate::symmetric::hash::kdf;

/// One X-Wing encapsulation and one sealed message for each recipient.
///
/// A batch is its individual ciphertexts in a row, each `X-Wing ciphertext | sealed message`.
pub(super) struct PerRecipient {
    /// The label and the realm go into each key, so that one seed gives unrelated keys for
    /// different uses.
    label: &'static str,
    realm: String,
}

impl PerRecipient {
    pub(super) fn new(label: &'static str, realm: &str) -> Self {
        let realm = realm.to_owned();
        Self { label, realm }
    }

    fn expand(&self, seed: &Secret) -> xwing::SecretKey {
        xwing::SecretKey::from_seed(&kdf(seed.expose(), self.label, self.realm.as_bytes()))
    }
}

impl Sealed for PerRecipient {}

impl MultiPke for PerRecipient {
    fn public_key_len(&self) -> usize {
        xwing::PUBLIC_KEY_LEN
    }

    fn public_key(&self, seed: &Secret) -> Vec<u8> {
        self.expand(seed).public_key().to_bytes()
    }

    fn check_key(&self, key: &[u8]) -> Result<(), Error> {
        xwing::PublicKey::parse(key).map(drop)
    }

    fn encrypt(
        &self,
        blocks: &[Block<'_>],
        aad: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        let shape = blocks.iter().map(|block| BlockShape {
            recipients: block.keys.len(),
            message_len: block.message.len(),
        });
        let mut batch = Vec::with_capacity(self.batch_len(&shape.collect::<Vec<_>>())?);
        for block in blocks {
            for key in &block.keys {
                let (shared, ciphertext) = xwing::encapsulate(&xwing::PublicKey::parse(key)?, rng);
                batch.extend(ciphertext);
                OneShotKey::new(shared).seal(aad, block.message, &mut batch);
            }
        }
        Ok(batch)
    }

    fn batch_len(&self, shape: &[BlockShape]) -> Result<usize, Error> {
        let (mut recipients, mut len) = (0, 0);
        for block in shape {
            check_recipient_count(block.recipients)?;
            recipients += block.recipients;
            check_recipient_count(recipients)?;
            len = (individual_len(block).saturating_mul(block.recipients)).saturating_add(len);
            if len > MAX_BATCH_LEN {
                return Err(Error::BatchTooLarge);
            }
        }
        check_recipient_count(recipients).map(|()| len)
    }

    fn extract(
        &self,
        batch: &[u8],
        shape: &[BlockShape],
        recipient: usize,
    ) -> Result<Vec<u8>, Error> {
        check_len("the batch", batch, self.batch_len(shape)?)?;
        let (mut start, mut earlier) = (0, 0);
        for block in shape {
            let (len, position) = (individual_len(block), recipient - earlier);
            if position < block.recipients {
                return Ok(batch[start + position * len..][..len].to_vec());
            }
            start += block.recipients * len;
            earlier += block.recipients;
        }
        Err(Error::NoSuchRecipient {
            index: recipient,
            recipients: earlier,
        })
    }

    fn decrypt(&self, seed: &Secret, individual: &[u8], aad: &[u8]) -> Result<SecretBytes, Error> {
        let (ciphertext, sealed) = individual
            .split_at_checked(xwing::CIPHERTEXT_LEN)
            .ok_or(Error::Decryption)?;
        let shared = xwing::decapsulate(&self.expand(seed), ciphertext)?;
        OneShotKey::new(shared).open(aad, sealed)?.verify()
    }
}

fn individual_len(block: &BlockShape) -> usize {
    (block.message_len).saturating_add(xwing::CIPHERTEXT_LEN + TAG_LEN)
}
