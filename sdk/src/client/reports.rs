//! Showing a message to the relay's operator.

use super::handle::Client;
use crate::{Error, GroupId, MessageId};

impl Client {
    /// Shows one message of another account to the relay's operator, with its sender's signature and a
    /// reason of at most 1,024 bytes. The operator can read nothing else by that. It needs the relay.
    pub async fn report(
        &self,
        group: GroupId,
        message: MessageId,
        reason: &str,
    ) -> Result<(), Error> {
        let reason = reason.to_owned();
        let request = self
            .shared
            .read(move |it| it.report(group, message, &reason))
            .await?;
        self.check_relay_has("reports").await?;
        self.shared.call(|it| it.report(request.clone())).await??;
        Ok(())
    }
}
