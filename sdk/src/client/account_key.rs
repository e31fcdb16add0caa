//! Replacing the account's key, and with it the recovery phrase.

use std::collections::BTreeSet;

use sheaf_proto::{ACCOUNT_KEYS, KeyHistory, Name, Realm, wire};

use super::handle::Client;
use crate::{
    DeviceId, Error, RecoveryPhrase,
    net::rpc::{Failure, Rpc},
};

impl Client {
    /// Gives the account a new key, and returns its recovery phrase, which this device keeps. The old
    /// phrase is then no longer the account. The name, the groups and the history stay.
    ///
    /// This device and those in `keep` stay, and all others are revoked. `phrase` is the present one,
    /// and is needed unless this device holds the account's key. Contacts go on trusting the account if
    /// they have known this device for a week. Otherwise they must compare safety numbers.
    ///
    /// If somebody else has replaced the key, this objects to that. It works for 30 days, from any
    /// device that was registered before, even if it has been revoked since.
    ///
    /// After [`Error::Offline`] the key may be replaced all the same. Repeat the call, with the same `keep`.
    pub async fn replace_account_key(
        &self,
        keep: &[DeviceId],
        phrase: Option<RecoveryPhrase>,
    ) -> Result<RecoveryPhrase, Error> {
        // A device that a thief has revoked cannot log in, so this has a connection of its own.
        let (link, _) = self.shared.dialer.dial().greet().await?;
        if link.relay.features & ACCOUNT_KEYS == 0 {
            let problem = "the relay cannot replace keys yet; ask its operator to upgrade it";
            return Err(Error::Incompatible(problem.into()));
        }
        let kept = BTreeSet::from_iter(keep.iter().copied());
        self.check_kept(&kept).await?;
        let proposed = self.shared.write(|it| it.propose_key(kept, phrase));
        let history = Some(proposed.await?);
        let shut_out = match link.replace_key(wire::ReplaceKeyRequest { history }).await {
            Ok(answer) => answer.shut_out,
            Err(refused @ Failure::Refused(_)) => {
                let withdrawn = self.shared.write(|it| {
                    it.withdraw_key();
                    Ok(())
                });
                withdrawn.await?;
                return Err(refused.into());
            }
            Err(lost) => return Err(lost.into()),
        };
        let phrase = self
            .shared
            .write(move |it| it.confirm_key(&shut_out))
            .await?;
        self.shared.erase().await?;
        if let Err(error) = self.sync().await {
            tracing::debug!("the groups get the new key once the relay is back: {error}");
        }
        Ok(phrase)
    }

    /// A mistyped id would revoke the device that was meant. One that is shut out cannot ask.
    async fn check_kept(&self, kept: &BTreeSet<DeviceId>) -> Result<(), Error> {
        let listed = match self.certificates().await {
            Err(Error::Revoked) => return Ok(()),
            listed => listed?,
        };
        match kept
            .iter()
            .find(|id| listed.iter().all(|it| it.0.device() != **id))
        {
            Some(id) => Err(Error::Invalid(format!("the account has no device {id}"))),
            None => Ok(()),
        }
    }
}

/// The history that has a phrase's key, if the account has replaced its first.
pub(super) async fn find_history(
    link: &Rpc,
    (realm, name): (&Realm, &Name),
    phrase: &RecoveryPhrase,
) -> Result<Option<KeyHistory>, Error> {
    if link.relay.features & ACCOUNT_KEYS == 0 {
        return Ok(None);
    }
    let request = wire::FindKeyRequest {
        name: name.to_string(),
        key: phrase.public_key(realm),
    };
    let found = link.clone().find_key(request).await?.history;
    let verified = found.map(|it| KeyHistory::verify(realm, &it)).transpose();
    verified.map_err(|it| Error::Relay(format!("the relay broke the protocol: {it}")))
}
