//! Sending a copy of a message.

use super::handle::Client;
use crate::{Error, GroupId, MessageId, Sent};

impl Client {
    /// Sends a copy of a message of the group `from` to the group `to`, as [`Self::send`] does. The
    /// relay copies its attachment, which is uploaded again only if the relay no longer has it.
    ///
    /// `key` is as in [`Draft::idempotency_key`](crate::Draft::idempotency_key). A message with a file takes
    /// its place among the group's requests once the home's file has been copied.
    pub async fn forward(
        &self,
        from: GroupId,
        message: MessageId,
        to: GroupId,
        key: &str,
    ) -> Result<Sent, Error> {
        let (key, again) = (key.to_owned(), key.to_owned());
        // A text takes its place at once, so that no later request overtakes it.
        let (file, completions) = self
            .shared
            .request(move |device| {
                let original = device.original_of(from, message, &key)?;
                Ok(match original.file {
                    Some(file) => Err(file),
                    None => Ok(device.forward(to, original)?.0),
                })
            })
            .await?;
        let file = match file {
            Ok(posted) => return Ok(Sent::of(&posted, completions)),
            Err(file) => file,
        };
        let spool = self.shared.files.duplicate(file).await?;
        self.post(move |device| {
            let (posted, file) = device.forward(to, device.original_of(from, message, &again)?)?;
            if let Some((spool, file)) = spool.zip(file) {
                spool.keep_as(file)?;
            }
            Ok(posted)
        })
        .await
    }
}
