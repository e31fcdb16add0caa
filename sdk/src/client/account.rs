//! The client's calls about its own account, and about other people's identities.

use std::sync::Arc;

use sheaf_core::{Device, HomeKey, Protection, parse_name};
use sheaf_proto::{Certificate, Invite, Name, wire};

use super::{account_key::find_history, handle::Client};
use crate::{
    AccountId, Contact, DeviceId, Error, Options, Outcome, Passphrase, RecoveryPhrase,
    net::dial::Dialer, runtime::blocking,
};

/// A device of the client's own account.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OwnDevice {
    /// What [`Client::revoke_device`] takes.
    pub id: DeviceId,
    /// Whether it is the one that asks.
    pub this_device: bool,
    /// When the relay says it was registered, in seconds since 1970.
    pub registered: u64,
    /// As [`Client::name_device`] has set it, or empty.
    pub name: String,
}

impl Client {
    /// Makes an account with this home as its first device, and opens it.
    ///
    /// A home that already has this account is opened and given the invite's addresses, so a
    /// program may call this at every start; without the relay, it is opened as it is.
    pub async fn register(
        options: impl Into<Options>,
        name: &str,
        invite: &str,
    ) -> Result<Self, Error> {
        Self::enrol(options.into(), name, invite, None).await
    }

    /// Makes this home a further device of an existing account, and opens it. The invite only
    /// locates the relay, and the home does not keep the phrase.
    ///
    /// The device is added to each of the account's groups as soon as a member is online, and reads
    /// them from then on. [Linking](Self::offer_link) also brings the earlier messages.
    pub async fn recover(
        options: impl Into<Options>,
        name: &str,
        invite: &str,
        phrase: RecoveryPhrase,
    ) -> Result<Self, Error> {
        Self::enrol(options.into(), name, invite, Some(phrase)).await
    }

    /// The account's recovery phrase, if this device holds the account's key.
    pub async fn recovery_phrase(&self) -> Result<Option<RecoveryPhrase>, Error> {
        self.shared.read(|device| device.recovery_phrase()).await
    }

    /// Erases the account's key from this device. Only the phrase can then certify or revoke one.
    pub async fn forget_recovery_phrase(&self) -> Result<(), Error> {
        self.shared.write(Device::forget_recovery_phrase).await?;
        self.shared.erase().await
    }

    /// Locks the home with another passphrase. With none, the system's keyring locks it if the options
    /// allow that and one answers.
    pub async fn set_passphrase(&self, passphrase: Option<Passphrase>) -> Result<(), Error> {
        let protection = passphrase.map(Protection::Passphrase);
        self.shared.set_protection(protection).await
    }

    /// Locks the home with this key, in place of whatever has locked it so far.
    pub async fn set_key(&self, key: HomeKey) -> Result<(), Error> {
        self.shared.set_protection(Some(Protection::Key(key))).await
    }

    /// The account's devices that are not revoked, as the relay lists them, oldest first.
    pub async fn devices(&self) -> Result<Vec<OwnDevice>, Error> {
        let listed = self.certificates().await?.into_iter();
        let this = self.profile().device;
        let name = move |own: &Device| {
            let describe = |(it, registered): (sheaf_proto::Certificate, u64)| {
                Ok(OwnDevice {
                    id: it.device(),
                    this_device: it.device() == this,
                    registered,
                    name: own.device_name(it.device())?,
                })
            };
            listed.map(describe).collect()
        };
        self.shared.read(name).await
    }

    /// Shuts a device of this account out of the relay and out of every group, for good.
    /// `phrase` is needed unless this device holds the account's key, or revokes itself.
    ///
    /// Without the relay the revocation is queued, provided that the device shares a group with this one.
    pub async fn revoke_device(
        &self,
        device: DeviceId,
        phrase: Option<RecoveryPhrase>,
    ) -> Result<Outcome<()>, Error> {
        let lookup = self.certificates().await;
        let listed = lookup
            .iter()
            .flatten()
            .map(|(it, _)| it)
            .find(|it| it.device() == device)
            .cloned();
        // The relay might have known a device that is in no group.
        let unknown = lookup.as_ref().err().cloned();
        let sign = move |it: &mut Device| match (listed.or_else(|| it.sibling(device)), unknown) {
            (None, Some(error)) if device != it.profile().device => Err(error),
            (certificate, _) => it.revoke(device, certificate, phrase),
        };
        // Once this is stored, the device removes it from its own groups, whatever the relay does.
        let revocation = Some(self.shared.write(sign).await?.as_wire().clone());
        let request = wire::RevokeRequest { revocation };
        let posted = match lookup {
            Ok(_) => self
                .shared
                .call(|it| it.revoke(request.clone()))
                .await
                .and_then(|it| Ok(it.map(drop)?)),
            Err(error) => Err(error),
        };
        let Err(cause) = posted else {
            return Ok(Outcome::Done(()));
        };
        let later = self.shared.queue(|it| {
            it.post_revocations();
            Ok(())
        });
        later.await?;
        match cause {
            Error::Offline(_) | Error::Relay(_) => Ok(Outcome::Queued(cause)),
            _ => Err(cause),
        }
    }

    /// The account keys that this device has seen under `name` or a name that looks like it.
    pub async fn contacts(&self, name: &str) -> Result<Vec<Contact>, Error> {
        let name = name.to_owned();
        self.shared.read(move |device| device.contacts(&name)).await
    }

    /// Accepts one of [`Self::contacts`], so that it no longer blocks sending or being added.
    /// Compare its safety number first. Any other key under that name is then no longer trusted.
    pub async fn trust(&self, name: &str, account: AccountId) -> Result<(), Error> {
        let name = name.to_owned();
        self.shared.queue(move |it| it.trust(&name, account)).await
    }

    /// Withdraws the trust in one of [`Self::contacts`]. Nothing is sent to its groups, and it is
    /// not added to any, until it is removed there or [trusted](Self::trust) again.
    pub async fn distrust(&self, name: &str, account: AccountId) -> Result<(), Error> {
        let name = name.to_owned();
        self.shared
            .queue(move |it| it.distrust(&name, account))
            .await
    }

    /// The account's devices as the relay lists them, each with the time of its registration.
    pub(super) async fn certificates(&self) -> Result<Vec<(Certificate, u64)>, Error> {
        let request = wire::GetAccountRequest {
            name: self.profile().name.clone(),
        };
        let listed = self
            .shared
            .call(|it| it.get_account(request.clone()))
            .await??;
        let times = listed.registered.into_iter().chain(std::iter::repeat(0));
        let verified = listed.devices.iter().zip(times).filter_map(|(it, time)| {
            Some((Certificate::verify(&self.shared.me.realm, it).ok()?, time))
        });
        Ok(verified
            .filter(|(it, _)| it.account() == self.profile().account)
            .collect())
    }

    async fn enrol(
        options: Options,
        name: &str,
        invite: &str,
        phrase: Option<RecoveryPhrase>,
    ) -> Result<Self, Error> {
        let name = parse_name(name)?;
        let invite: Invite = invite.parse()?;
        let dialer = Dialer::new(&options, invite.clone());
        let mut dial = dialer.dial();
        let (mut link, realm) = match dial.greet().await {
            Ok((link, realm)) => (link, (options.world.realm)(realm)),
            Err(error) => return Self::open_as(options, &name).await.unwrap_or(Err(error)),
        };
        let history = match &phrase {
            Some(phrase) => find_history(&link, (&realm, &name), phrase).await?,
            None => None,
        };
        let recovery = phrase.map(|it| (it, history));
        // The keys are stored first, so that a crash cannot leave the name with a lost key.
        let (inline, token) = (options.world.inline, invite.token().to_vec());
        let mut device = blocking(inline, {
            let (options, invite) = (options.clone(), invite.clone());
            let open = move || Ok::<_, Error>((options.open_vault(true)?, options.environment()));
            move || {
                open().and_then(|(vault, it)| {
                    Device::enrol(vault, it, (&realm, &invite), &name, recovery)
                })
            }
        })
        .await?;
        let (me, history) = (Arc::clone(device.identity()), device.key_history());
        while let Err(failure) = link.enrol((&me, history.as_ref()), token.clone()).await {
            dial.pass_over(failure)?;
            link = dial.next().await?;
        }
        let device = blocking(inline, move || {
            device.confirm_registration(&invite).map(|()| device)
        });
        let client = Self::start(options, device.await?)?;
        // Nobody can add a device until it has published key packages.
        if let Err(error) = client.sync().await {
            client.close().await?;
            return Err(error);
        }
        Ok(client)
    }

    /// `None` if the home has no account.
    async fn open_as(options: Options, name: &Name) -> Option<Result<Self, Error>> {
        Some(match Self::open(options).await {
            Err(Error::NotRegistered) => return None,
            Ok(client) if client.profile().name != name.as_str() => {
                let other = Error::AlreadyRegistered(client.profile().name.clone());
                client.close().await.and(Err(other))
            }
            opened => opened,
        })
    }
}
