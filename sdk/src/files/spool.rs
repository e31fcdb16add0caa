//! Encrypting a file into the home, before there is a message for it.

use std::sync::Arc;

use sheaf_proto::{limits, wire};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::{
    Claim, FileId, Files,
    blob::{CHUNK, Sealer},
    shelf::Shelf,
};
use crate::Error;

/// Ends the name of a file that has no message yet.
pub(super) const SUFFIX: &str = ".spool";

/// A file that is deleted when this is dropped, unless a message has taken it.
pub(crate) struct Spool {
    shelf: Arc<dyn Shelf>,
    name: String,
    _claim: Claim,
}

impl Spool {
    pub(crate) fn keep_as(self, file: FileId) -> Result<(), Error> {
        self.shelf.rename(&self.name, &file.to_string())
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        if let Err(error) = self.shelf.remove(std::slice::from_ref(&self.name)) {
            tracing::warn!("an unsent file stays until the home is opened again: {error}");
        }
    }
}

impl Files {
    /// The attachment lacks its name and media type.
    pub(crate) async fn spool(
        &self,
        mut data: impl AsyncRead + Unpin + Send,
    ) -> Result<(Spool, wire::Attachment), Error> {
        let mut rng = (self.rng)();
        let name = format!("{:016x}{SUFFIX}", rng.next_u64());
        let spool = Spool {
            shelf: self.shelf.clone(),
            _claim: self.claim_name(name.clone()).await,
            name,
        };
        // The work owns the spool, so that dropping this future cannot delete it before it is made.
        let opened = self.work(move || {
            let sealer = Sealer::new(spool.shelf.open(&spool.name)?, &mut rng);
            Ok((spool, sealer, rng))
        });
        let (spool, mut sealer, mut rng) = opened.await?;
        let (mut size, mut last) = (0, false);
        while !last {
            let chunk = read_chunk(&mut data).await?;
            (size, last) = (size + chunk.len() as u64, chunk.len() < CHUNK);
            if size > limits::ATTACHMENT_BYTES {
                let limit = limits::ATTACHMENT_BYTES;
                return Err(Error::Limit(format!(
                    "the attachment is over the limit of {limit} bytes"
                )));
            }
            let pushed = self.work(move || sealer.push(&chunk, &mut rng).map(|()| (sealer, rng)));
            (sealer, rng) = pushed.await?;
        }
        let attachment = self.work(move || sealer.finish(&mut rng)).await?;
        Ok((spool, attachment))
    }
}

/// A full chunk, or what is left.
async fn read_chunk(data: &mut (impl AsyncRead + Unpin)) -> Result<Vec<u8>, Error> {
    let mut chunk = Vec::with_capacity(CHUNK);
    match data.take(CHUNK as u64).read_to_end(&mut chunk).await {
        Ok(_) => Ok(chunk),
        Err(error) => Err(Error::Invalid(format!(
            "cannot read the attachment: {error}"
        ))),
    }
}
