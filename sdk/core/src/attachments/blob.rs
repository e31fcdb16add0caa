//! The format of a blob: a row of chunks, each sealed with its number and whether it is the last.
//!
//! Every chunk but the last is full, and the last never is, so the size alone gives the layout.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use sheaf_crypto::{Secret, SecretBytes, aead, rand_core::CryptoRng};
use sheaf_proto::wire;

use super::file::File;
use crate::Error;

/// Bytes of plaintext in a full chunk.
pub const CHUNK: usize = 256 << 10;
const SEALED_CHUNK: u64 = (CHUNK + aead::OVERHEAD) as u64;

/// Bytes in the blob of a file of this size.
pub fn blob_len(size: u64) -> u64 {
    size + chunks(size) * aead::OVERHEAD as u64
}

fn chunks(size: u64) -> u64 {
    size / CHUNK as u64 + 1
}

fn associated_data(index: u64, last: bool) -> Vec<u8> {
    let parts: [&[u8]; 3] = [b"sheaf/1/attachment", &index.to_be_bytes(), &[last.into()]];
    parts.concat()
}

/// Writes a blob under a fresh key.
pub struct Sealer {
    file: Arc<dyn File>,
    key: Secret,
    hasher: Sha256,
    size: u64,
}

impl Sealer {
    /// Starts a blob in an empty file.
    pub fn new(file: Arc<dyn File>, rng: &mut dyn CryptoRng) -> Self {
        Self {
            file,
            key: Secret::random(rng),
            hasher: Sha256::new(),
            size: 0,
        }
    }

    /// Adds a chunk. One that is not full is the last.
    pub fn push(&mut self, chunk: &[u8], rng: &mut dyn CryptoRng) -> Result<(), Error> {
        let index = self.size / CHUNK as u64;
        let data = associated_data(index, chunk.len() < CHUNK);
        let sealed = aead::seal(&self.key, &data, chunk, rng);
        self.hasher.update(&sealed);
        self.size += chunk.len() as u64;
        self.file.write(index * SEALED_CHUNK, &sealed)
    }

    /// Makes the blob durable, and describes it but for its name and media type.
    pub fn finish(self, rng: &mut dyn CryptoRng) -> Result<wire::Attachment, Error> {
        self.file.sync()?;
        let mut blob = vec![0; 32];
        rng.fill_bytes(&mut blob);
        Ok(wire::Attachment {
            size: self.size,
            blob,
            key: self.key.expose().to_vec(),
            digest: self.hasher.finalize().to_vec(),
            ..wire::Attachment::default()
        })
    }
}

/// A file that has been checked against its message.
pub struct Blob {
    file: Arc<dyn File>,
    key: Secret,
    size: u64,
}

impl Blob {
    /// Reads the whole file. `None` if it is not the one that the sender signed for, or if the
    /// sender signed for one that does not decrypt.
    pub fn check(
        file: Arc<dyn File>,
        attachment: &wire::Attachment,
    ) -> Result<Option<Self>, Error> {
        let size = attachment.size;
        let key = match Secret::from_slice(&attachment.key) {
            Ok(key) if file.size()? == blob_len(size) => key,
            _ => return Ok(None),
        };
        let (blob, mut hasher) = (Self { file, key, size }, Sha256::new());
        for index in 0..blob.chunks() {
            let sealed = blob.sealed(index)?;
            hasher.update(&sealed);
            if blob.open(index, &sealed).is_none() {
                return Ok(None);
            }
        }
        Ok((hasher.finalize()[..] == attachment.digest[..]).then_some(blob))
    }

    /// How many chunks it has.
    pub fn chunks(&self) -> u64 {
        chunks(self.size)
    }

    /// The plaintext of one chunk.
    pub fn chunk(&self, index: u64) -> Result<SecretBytes, Error> {
        let chunk = self.open(index, &self.sealed(index)?);
        chunk.ok_or_else(|| Error::Attachment("the attachment changed while it was read".into()))
    }

    fn sealed(&self, index: u64) -> Result<Vec<u8>, Error> {
        let offset = index * SEALED_CHUNK;
        let len = SEALED_CHUNK.min(blob_len(self.size) - offset);
        self.file.read(offset, len as usize)
    }

    fn open(&self, index: u64, sealed: &[u8]) -> Option<SecretBytes> {
        let data = associated_data(index, index + 1 == self.chunks());
        aead::open(&self.key, &data, sealed).ok()
    }
}
