//! Encrypting a file into the home, before there is a message for it.

use std::sync::Arc;

use futures_util::future::{OptionFuture, join3};
use sha2::{Digest, Sha256};
use sheaf_proto::wire;
use tokio::io::{AsyncRead, AsyncReadExt};

use sheaf_core::{
    Error,
    attachments::{CHUNK, File, FileId, Sealer, SizeLimit},
};

use super::{
    home::{Claim, Files, SPOOL_SUFFIX},
    store::AttachmentStore,
};

/// A file that is deleted when this is dropped, unless a message has taken it.
pub(crate) struct Spool {
    /// Of the plaintext, so it is the same whenever the same file is sent.
    pub(crate) hash: [u8; 32],
    store: Arc<dyn AttachmentStore>,
    name: String,
    _claim: Claim,
}

impl Spool {
    pub(crate) fn keep_as(self, file: FileId) -> Result<(), Error> {
        self.store.rename(&self.name, &file.to_string())
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        if let Err(error) = self.store.remove(std::slice::from_ref(&self.name)) {
            tracing::warn!("an unsent file stays until the home is opened again: {error}");
        }
    }
}

impl Files {
    /// The attachment lacks its name and media type.
    pub(crate) async fn spool(
        &self,
        mut data: impl AsyncRead + Unpin + Send,
        limit: SizeLimit,
    ) -> Result<(Spool, wire::Attachment), Error> {
        let mut rng = (self.rng)();
        let spool = self.new_spool(rng.next_u64()).await;
        // The work owns the spool, so that dropping this future cannot delete it before it is made.
        let opened = self.work(move || {
            let sealer = Sealer::new(spool.store.open(&spool.name)?, &mut rng);
            Ok((spool, sealer, rng))
        });
        let (mut spool, mut sealer, mut rng) = opened.await?;
        let (mut size, mut hasher) = (0, Sha256::new());
        let mut next = Some(read_chunk(&mut data).await?);
        while let Some(chunk) = next.take().map(Arc::new) {
            size += chunk.len() as u64;
            limit.check(size)?;
            let (is_last, copy) = (chunk.len() < CHUNK, chunk.clone());
            // A chunk is sealed and hashed on two threads, while the next is read.
            let sealing = self.work(move || sealer.push(&chunk, &mut rng).map(|()| (sealer, rng)));
            let hashing = self.work(move || Ok(hasher.chain_update(&*copy)));
            let reading = OptionFuture::from((!is_last).then(|| read_chunk(&mut data)));
            let (sealed, hashed, read) = join3(sealing, hashing, reading).await;
            ((sealer, rng), hasher, next) = (sealed?, hashed?, read.transpose()?);
        }
        spool.hash = hasher.finalize().into();
        let attachment = self.work(move || sealer.finish(&mut rng)).await?;
        Ok((spool, attachment))
    }

    /// A copy of a file, if the home has all its `size` bytes.
    pub(crate) async fn duplicate(
        &self,
        (file, size): (FileId, u64),
    ) -> Result<Option<Spool>, Error> {
        let number = (self.rng)().next_u64();
        let (source, spool) = (self.open(file).await?, self.new_spool(number).await);
        self.work(move || {
            if source.size()? != size {
                return Ok(None);
            }
            let copy = spool.store.open(&spool.name)?;
            for offset in (0..size).step_by(CHUNK) {
                copy.write(
                    offset,
                    &source.read(offset, (size - offset).min(CHUNK as u64) as usize)?,
                )?;
            }
            copy.sync().map(|()| Some(spool))
        })
        .await
    }

    /// A file without a message, which is still empty.
    pub(crate) async fn empty_spool(&self) -> Result<(Spool, Arc<dyn File>), Error> {
        let number = (self.rng)().next_u64();
        let spool = self.new_spool(number).await;
        let opened = self.work(move || spool.store.open(&spool.name).map(|file| (spool, file)));
        opened.await
    }

    async fn new_spool(&self, number: u64) -> Spool {
        let name = format!("{number:016x}{SPOOL_SUFFIX}");
        Spool {
            hash: [0; 32],
            store: self.store.clone(),
            _claim: self.claim_name(name.clone()).await,
            name,
        }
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
