use rand_core::CryptoRng;

use super::multi_pke::{Block, Key, MultiPke};
use crate::base::sealed::Sealed;
use crate::base::{Error, Secret, SecretBytes};
use crate::schemes::hybrid::{self, PreparedKey, PublicKey, Recipient, SecretKey};
use crate::schemes::mmpke::{self, BlockShape, Mmpke};

/// An mmPKE that takes encoded keys and seeds.
pub(super) struct OnBytes<S>(pub(super) S);

impl<S: Mmpke> OnBytes<S> {
    fn parse(&self, key: &[u8]) -> Result<PublicKey<S::Usage>, Error> {
        PublicKey::parse(self.0.mkem(), key)
    }

    fn parse_all(&self, keys: &[&[u8]]) -> Result<Vec<PublicKey<S::Usage>>, Error> {
        keys.iter().map(|key| self.parse(key)).collect()
    }

    fn recipient(key: &Key) -> Result<Recipient<'_, S::Usage>, Error> {
        (key.form::<PreparedKey<_>>().map(Into::into))
            .or_else(|_| key.form::<PublicKey<_>>().map(Into::into))
    }

    fn expand(&self, seed: &Secret) -> SecretKey<S::Usage> {
        SecretKey::from_seed(self.0.mkem(), seed)
    }
}

impl<S> Sealed for OnBytes<S> {}

impl<S: Mmpke + Send + Sync> MultiPke for OnBytes<S> {
    fn public_key_len(&self) -> usize {
        hybrid::public_key_len(self.0.mkem().level())
    }

    fn public_key(&self, seed: &Secret) -> Vec<u8> {
        self.expand(seed).public_key().to_bytes()
    }

    fn check_key(&self, key: &[u8]) -> Result<(), Error> {
        self.parse(key).map(drop)
    }

    fn encrypt(
        &self,
        blocks: &[Block<'_>],
        aad: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        // The limits come first, because parsing copies every key.
        let shape = |block: &Block<'_>| BlockShape {
            recipients: block.keys.len(),
            message_len: block.message.len(),
        };
        self.batch_len(&blocks.iter().map(shape).collect::<Vec<_>>())?;

        let keys: Vec<Vec<_>> = (blocks.iter())
            .map(|block| self.parse_all(&block.keys))
            .collect::<Result<_, _>>()?;
        let blocks: Vec<_> = (blocks.iter().zip(&keys))
            .map(|(block, keys)| mmpke::Block {
                message: block.message,
                recipients: keys.iter().map(Into::into).collect(),
            })
            .collect();
        self.0.encrypt(&blocks, aad, rng)
    }

    fn parse_keys(&self, keys: &[&[u8]]) -> Result<Vec<Key>, Error> {
        Ok(self.parse_all(keys)?.into_iter().map(Key::new).collect())
    }

    fn prepare_keys(&self, keys: &[&[u8]]) -> Result<Vec<Key>, Error> {
        let parsed = self.parse_all(keys)?;
        let prepared = PreparedKey::prepare(self.0.mkem(), &Vec::from_iter(&parsed))?;
        Ok(prepared.into_iter().map(Key::new).collect())
    }

    fn encrypt_to(
        &self,
        blocks: &[Block<'_, Key>],
        aad: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        let mut typed = Vec::with_capacity(blocks.len());
        for Block { message, keys } in blocks {
            let recipients = keys.iter().copied().map(Self::recipient);
            typed.push(mmpke::Block {
                message,
                recipients: recipients.collect::<Result<_, _>>()?,
            });
        }
        self.0.encrypt(&typed, aad, rng)
    }

    fn batch_len(&self, shape: &[BlockShape]) -> Result<usize, Error> {
        self.0.layout().batch_len(shape)
    }

    fn extract(
        &self,
        batch: &[u8],
        shape: &[BlockShape],
        recipient: usize,
    ) -> Result<Vec<u8>, Error> {
        self.0.layout().extract(batch, shape, recipient)
    }

    fn decrypt(&self, seed: &Secret, individual: &[u8], aad: &[u8]) -> Result<SecretBytes, Error> {
        self.0.decrypt(&self.expand(seed), individual, aad)
    }
}
