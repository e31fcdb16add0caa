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

pub(crate) fn new_blob_id(rng: &mut dyn CryptoRng) -> Vec<u8> {
    let mut id = vec![0; 32];
    rng.fill_bytes(&mut id);
    id
}

/// Makes a blob of less than a [`CHUNK`] in memory, and describes it.
pub(crate) fn seal_chunk(data: &[u8], rng: &mut dyn CryptoRng) -> (wire::Attachment, Vec<u8>) {
    let key = Secret::random(rng);
    let sealed = aead::seal(&key, &associated_data(0, true), data, rng);
    let attachment = wire::Attachment {
        size: data.len() as u64,
        blob: new_blob_id(rng),
        key: key.expose().to_vec(),
        digest: Sha256::digest(&sealed).to_vec(),
        ..wire::Attachment::default()
    };
    (attachment, sealed)
}

/// The reverse of [`seal_chunk`].
pub(crate) fn open_chunk(attachment: &wire::Attachment, sealed: &[u8]) -> Option<SecretBytes> {
    let key = Secret::from_slice(&attachment.key).ok()?;
    let is_signed = Sha256::digest(sealed)[..] == attachment.digest[..];
    let opened = aead::open_vartime(&key, &associated_data(0, true), sealed);
    opened.ok().filter(|_| is_signed)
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
        Ok(wire::Attachment {
            size: self.size,
            blob: new_blob_id(rng),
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

/// Checks a file against its message, as far as the file has come.
pub struct Checker {
    /// `None` once the file is known to be wrong.
    blob: Option<Blob>,
    digest: Vec<u8>,
    hasher: Sha256,
    /// The number of the next chunk.
    next: u64,
}

impl Checker {
    /// It has checked nothing yet.
    pub fn new(file: Arc<dyn File>, attachment: &wire::Attachment) -> Self {
        let (key, size) = (Secret::from_slice(&attachment.key).ok(), attachment.size);
        Self {
            blob: key.map(|key| Blob { file, key, size }),
            digest: attachment.digest.clone(),
            hasher: Sha256::new(),
            next: 0,
        }
    }

    /// Reads the chunks that lie within the file's first `stored` bytes.
    pub fn advance(&mut self, stored: u64) -> Result<(), Error> {
        while let Some(blob) = &self.blob
            && self.next < blob.chunks()
            && stored >= blob_len(blob.size).min((self.next + 1) * SEALED_CHUNK)
        {
            let sealed = blob.sealed(self.next)?;
            self.hasher.update(&sealed);
            if blob.open(self.next, &sealed).is_none() {
                self.blob = None;
            }
            self.next += 1;
        }
        Ok(())
    }

    /// Reads the rest. `None` if the file is not the one that the sender signed for, or if the sender
    /// signed for one that does not decrypt.
    pub fn finish(mut self) -> Result<Option<Blob>, Error> {
        match &self.blob {
            Some(blob) if blob.file.size()? == blob_len(blob.size) => self.advance(u64::MAX)?,
            _ => return Ok(None),
        }
        let is_signed = self.hasher.finalize()[..] == self.digest[..];
        Ok(self.blob.filter(|_| is_signed))
    }
}

impl Blob {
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
        aead::open_vartime(&self.key, &data, sealed).ok()
    }
}
