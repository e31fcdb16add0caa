//! The decoders of attachments, for fuzzing. No promise of compatibility covers this module.

use std::sync::Arc;

use sheaf_crypto::rand_core::CryptoRng;
use sheaf_proto::wire;

use super::{
    Blob,
    blob::{CHUNK, Sealer},
    is_well_formed, lock, safe_name,
    shelf::MemoryFile,
};
use crate::{Attachment, Error};

impl Attachment {
    /// What becomes of a sender's name for a file.
    pub fn safe_name(name: &str) -> String {
        safe_name(name)
    }

    /// A file's description and its blob.
    pub fn seal(
        data: &[u8],
        rng: &mut dyn CryptoRng,
    ) -> Result<(wire::Attachment, Vec<u8>), Error> {
        let file = Arc::new(MemoryFile::default());
        let (mut sealer, (full, rest)) =
            (Sealer::new(file.clone(), rng), data.as_chunks::<CHUNK>());
        for chunk in full {
            sealer.push(chunk, rng)?;
        }
        sealer.push(rest, rng)?;
        let (attachment, blob) = (sealer.finish(rng)?, lock(&file).clone());
        Ok((attachment, blob))
    }

    /// The file, if a reader would accept the description and the blob.
    pub fn open(attachment: &wire::Attachment, blob: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        if !is_well_formed(attachment) {
            return Ok(None);
        }
        let Some(blob) = Blob::check(Arc::new(MemoryFile::new(blob.to_vec())), attachment)? else {
            return Ok(None);
        };
        let mut data = Vec::new();
        for index in 0..blob.chunks() {
            data.extend_from_slice(blob.chunk(index)?.expose());
        }
        Ok(Some(data))
    }
}
