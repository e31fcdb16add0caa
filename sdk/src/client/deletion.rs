//! Deleting the account.

use sheaf_proto::{Reason, wire};

use super::handle::Client;
use crate::{Error, RecoveryPhrase};

/// How often a deletion starts again because the account has gained a device.
const RETRIES: usize = 3;

impl Client {
    /// Deletes the account at the relay for good, with all its devices and the files that it has
    /// uploaded. Its groups remove it and go on. Nobody can take its name, and the home keeps its
    /// history. `phrase` is needed unless this device holds the account's key.
    ///
    /// After [`Error::Offline`] it may be deleted all the same. Repeating the call is safe.
    pub async fn delete_account(&self, phrase: Option<RecoveryPhrase>) -> Result<(), Error> {
        let keys = self.shared.write(|it| it.authority(phrase)).await?.keys;
        let (realm, certificate) = (&self.shared.me.realm, &self.shared.me.certificate);
        let delete = async {
            let mut retries = 0;
            loop {
                let devices = self.certificates().await?;
                let revocations = devices.iter().map(|(it, _)| {
                    keys.revoke(realm, &it.as_wire().device_key)
                        .as_wire()
                        .clone()
                });
                let deletion = keys.delete(realm, certificate);
                let request = wire::DeleteAccountRequest {
                    signature: deletion.signature,
                    endorsement: deletion.endorsement,
                    revocations: revocations.collect(),
                };
                match self
                    .shared
                    .call(|it| it.delete_account(request.clone()))
                    .await?
                {
                    Err(it) if it.reason == Reason::Stale && retries < RETRIES => retries += 1,
                    outcome => return Ok(outcome.map(drop)?),
                }
            }
        };
        match delete.await {
            Err(Error::Deleted) => Ok(()),
            outcome => outcome,
        }
    }
}
