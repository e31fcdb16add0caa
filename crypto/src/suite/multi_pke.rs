//! The interface of multi-recipient encryption on bytes.

use std::any::Any;

use rand_core::CryptoRng;

use crate::base::sealed::Sealed;
use crate::base::{Error, Secret, SecretBytes};
use crate::schemes::mmpke::BlockShape;

/// One message and the public keys that get it. The keys are either encoded bytes or [`Key`]s.
pub struct Block<'a, K: ?Sized = [u8]> {
    /// The plaintext.
    pub message: &'a [u8],
    /// At least one key.
    pub keys: Vec<&'a K>,
}

impl<'a, K: ?Sized> Block<'a, K> {
    fn try_map<T: ?Sized>(
        &self,
        convert: impl Fn(&'a K) -> Result<&'a T, Error>,
    ) -> Result<Block<'a, T>, Error> {
        let keys = self.keys.iter().copied().map(convert);
        Ok(Block {
            message: self.message,
            keys: keys.collect::<Result<_, _>>()?,
        })
    }
}

/// A public key that a [`MultiPke`] has checked, in whichever form suits that scheme.
///
/// Give it only to that scheme. Another scheme might accept it, and the key's owner could then not
/// decrypt.
pub struct Key(Box<dyn Any + Send + Sync>);

impl Key {
    pub(super) fn new(form: impl Any + Send + Sync) -> Self {
        Self(Box::new(form))
    }

    pub(super) fn form<T: Any>(&self) -> Result<&T, Error> {
        self.0.downcast_ref().ok_or(Error::WrongScheme)
    }
}

/// Encryption of many messages to many recipients. A secret key is its 32-byte seed.
pub trait MultiPke: Sealed + Send + Sync {
    /// Bytes in a public key.
    fn public_key_len(&self) -> usize;

    /// The public key of `seed`.
    fn public_key(&self, seed: &Secret) -> Vec<u8>;

    /// Succeeds exactly if `key` can be encrypted to. The check is cheap: it does not expand the
    /// key or multiply a point.
    fn check_key(&self, key: &[u8]) -> Result<(), Error>;

    /// Encrypts every block and binds `aad` to each. The batch has no framing.
    ///
    /// Fails on a bad key, and on a shape that [`MultiPke::batch_len`] refuses.
    fn encrypt(
        &self,
        blocks: &[Block<'_>],
        aad: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error>;

    /// Checks keys as [`MultiPke::check_key`] does, for [`MultiPke::encrypt_to`].
    fn parse_keys(&self, keys: &[&[u8]]) -> Result<Vec<Key>, Error> {
        let parse = |key: &&[u8]| self.check_key(key).map(|()| Key::new(key.to_vec()));
        keys.iter().map(parse).collect()
    }

    /// Like [`MultiPke::parse_keys`], but also precomputes what speeds up repeated encryption. The
    /// results can take four times the memory.
    fn prepare_keys(&self, keys: &[&[u8]]) -> Result<Vec<Key>, Error> {
        self.parse_keys(keys)
    }

    /// [`MultiPke::encrypt`] to keys that this scheme has parsed or prepared, in any mix.
    fn encrypt_to(
        &self,
        blocks: &[Block<'_, Key>],
        aad: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<Vec<u8>, Error> {
        let blocks =
            (blocks.iter()).map(|it| it.try_map(|key| key.form().map(Vec::<u8>::as_slice)));
        self.encrypt(&blocks.collect::<Result<Vec<_>, _>>()?, aad, rng)
    }

    /// Bytes in a batch of this shape.
    ///
    /// Fails on no blocks, an empty block, more than [`MAX_RECIPIENTS`](crate::MAX_RECIPIENTS)
    /// recipients and more than [`MAX_BATCH_LEN`](crate::mmpke::MAX_BATCH_LEN) bytes.
    fn batch_len(&self, shape: &[BlockShape]) -> Result<usize, Error>;

    /// Cuts out the ciphertext of one recipient, who is counted from zero across all blocks.
    fn extract(
        &self,
        batch: &[u8],
        shape: &[BlockShape],
        recipient: usize,
    ) -> Result<Vec<u8>, Error>;

    /// Decrypts what [`MultiPke::extract`] gave. Every failure is [`Error::Decryption`].
    fn decrypt(&self, seed: &Secret, individual: &[u8], aad: &[u8]) -> Result<SecretBytes, Error>;
}
