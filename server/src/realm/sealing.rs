//! The encryption around a backup's [archive](super::archive).
//!
//! After the first line come 32 bytes each of a random salt, of a value that tells whether a key is
//! the right one, and of a hash of those two. Then comes the archive in chunks of 64 KiB, of which
//! only the last can be shorter. A chunk is its length in four bytes (big-endian), with the top bit
//! set in the last, and then its bytes sealed with AES-256-GCM. The key comes from the backup key and
//! the salt, and the associated data is the chunk's number and those four bytes.

use std::{
    io,
    io::{Read, Write},
};

use sheaf_crypto::{Secret, SecretBytes, aead};
use sheaf_proto::Hash;
use zeroize::Zeroizing;

use super::{
    archive::{damaged, invalid, take},
    backup_key::BackupKey,
};

pub(super) const FIRST_LINE: &[u8; 21] = b"sheaf relay backup 2\n";
const CHUNK_BYTES: usize = 64 << 10;
const LAST: u32 = 1 << 31;
const SALT_BYTES: usize = 32;

/// Encrypts what is written to it. That is no whole backup until [`Sealer::finish`].
pub(super) struct Sealer<W> {
    sink: W,
    key: Secret,
    chunks: u64,
    waiting: Zeroizing<Vec<u8>>,
}

impl<W: Write> Sealer<W> {
    pub(super) fn new(mut sink: W, key: &BackupKey) -> io::Result<Self> {
        let salt: [u8; SALT_BYTES] = rand::random();
        let check = key_check(key, &salt);
        let (check, hash) = (check.expose(), header_hash(&salt, check.expose()));
        sink.write_all(&[&FIRST_LINE[..], &salt, check, &hash].concat())?;
        Ok(Self {
            sink,
            key: chunk_key(key, &salt),
            chunks: 0,
            waiting: Zeroizing::new(Vec::with_capacity(CHUNK_BYTES)),
        })
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.seal(LAST)?;
        self.sink.flush()
    }

    fn seal(&mut self, mark: u32) -> io::Result<()> {
        let head = (self.waiting.len() as u32 | mark).to_be_bytes();
        let place = place(self.chunks, &head);
        let sealed = aead::seal(&self.key, &place, &self.waiting, &mut rand::rng());
        self.chunks += 1;
        self.waiting.clear();
        self.sink.write_all(&head)?;
        self.sink.write_all(&sealed)
    }
}

impl<W: Write> Write for Sealer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.waiting.len() == CHUNK_BYTES {
            self.seal(0)?;
        }
        let length = bytes.len().min(CHUNK_BYTES - self.waiting.len());
        self.waiting.extend_from_slice(&bytes[..length]);
        Ok(length)
    }

    /// The bytes of a chunk that is not full stay behind.
    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

/// Gives only bytes that are authentic, and ends only after the last chunk.
pub(super) struct Opener<R> {
    source: R,
    key: Secret,
    chunks: u64,
    chunk: SecretBytes,
    /// How much of `chunk` has been read.
    given: usize,
    ended: bool,
}

impl<R: Read> Opener<R> {
    /// `source` is what follows the first line.
    pub(super) fn new(mut source: R, key: &BackupKey) -> io::Result<Self> {
        let (salt, check) = (take(&mut source, SALT_BYTES)?, take(&mut source, 32)?);
        if take(&mut source, 32)? != header_hash(&salt, &check) {
            return Err(damaged());
        }
        if Secret::from_slice(&check).ok() != Some(key_check(key, &salt)) {
            return Err(invalid(
                "the backup was made with another key; give that one with --backup-key-file",
            ));
        }
        Ok(Self {
            source,
            key: chunk_key(key, &salt),
            chunks: 0,
            chunk: Vec::new().into(),
            given: 0,
            ended: false,
        })
    }

    fn open_next(&mut self) -> io::Result<()> {
        let head = take(&mut self.source, 4)?;
        let word = head.iter().fold(0, |sum, &byte| sum << 8 | u32::from(byte));
        let (length, last) = ((word & !LAST) as usize, word & LAST != 0);
        if length > CHUNK_BYTES {
            return Err(damaged());
        }
        let sealed = take(&mut self.source, length + aead::OVERHEAD)?;
        let opened = aead::open_vartime(&self.key, &place(self.chunks, &head), &sealed);
        self.chunks += 1;
        let number = self.chunks;
        let chunk = opened.map_err(|_| {
            invalid(&format!(
                "the backup is damaged: chunk {number} is altered or out of order"
            ))
        })?;
        if last && self.source.read(&mut [0])? > 0 {
            return Err(damaged());
        }
        (self.chunk, self.given, self.ended) = (chunk, 0, last);
        Ok(())
    }
}

impl<R: Read> Read for Opener<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.given == self.chunk.expose().len() && !self.ended {
            self.open_next()?;
        }
        let length = (&self.chunk.expose()[self.given..]).read(buffer)?;
        self.given += length;
        Ok(length)
    }
}

fn chunk_key(key: &BackupKey, salt: &[u8]) -> Secret {
    key.derive("relay-backup-chunks", salt)
}

fn key_check(key: &BackupKey, salt: &[u8]) -> Secret {
    key.derive("relay-backup-key-check", salt)
}

/// With it, damage to the header is not taken for a wrong key.
fn header_hash(salt: &[u8], check: &[u8]) -> Hash {
    sheaf_crypto::hash("relay-backup-header", &[salt, check])
}

fn place(number: u64, head: &[u8]) -> Vec<u8> {
    [&number.to_be_bytes(), head].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_around_a_chunks_end_comes_back() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("key");
        assert!(BackupKey::make_if_missing(&path).unwrap());
        let key = BackupKey::read(&path).unwrap();
        for length in [
            0,
            1,
            CHUNK_BYTES - 1,
            CHUNK_BYTES,
            CHUNK_BYTES + 1,
            2 * CHUNK_BYTES,
        ] {
            let plain = Vec::from_iter((0..length).map(|it| (it % 251) as u8));
            let (mut sealed, mut opened) = (Vec::new(), Vec::new());
            let mut sealer = Sealer::new(&mut sealed, &key).unwrap();
            sealer.write_all(&plain).unwrap();
            sealer.finish().unwrap();
            let mut opener = Opener::new(&sealed[FIRST_LINE.len()..], &key).unwrap();
            opener.read_to_end(&mut opened).unwrap();
            assert!(opened == plain, "{length}");
        }
    }
}
