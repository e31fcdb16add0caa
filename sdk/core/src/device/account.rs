//! Registering, revoking and linking.

use std::sync::Arc;

use sheaf_crypto::Secret;
use sheaf_proto::{Certificate, Invite, KeyHistory, Name, Realm, Revocation, wire};

use super::state::Device;
use crate::{
    Authority, DeviceId, Environment, Error, Profile, RecoveryPhrase,
    account::{Account, key_packages},
    group::Identity,
    outbox::Priority,
    store::Vault,
    transaction::Transaction,
};

impl Device {
    /// Stores an identity to register, unless the home already has this one. Without a phrase it is
    /// the first device of a new account. A phrase that has replaced another comes with its history.
    pub fn enrol(
        vault: Vault,
        env: Environment,
        relay: (&Realm, &Invite),
        name: &Name,
        recovery: Option<(RecoveryPhrase, Option<KeyHistory>)>,
    ) -> Result<Self, Error> {
        let mut tx = Transaction::begin(vault, env)?;
        let is_first =
            recovery.is_none() && Account::load(&tx)?.is_none_or(|it| !it.is_registered());
        Account::enrol(&mut tx, relay, name, recovery)?;
        let mut device = Self::resume(tx)?;
        if is_first {
            device.know_only_itself()?;
        }
        Ok(device)
    }

    /// Stores that the relay knows this device, and is to be found by this invite.
    pub fn confirm_registration(&mut self, invite: &Invite) -> Result<(), Error> {
        self.account.confirm_registration(&mut self.tx, invite);
        self.pin_own_key()?;
        // Programs register at every start, and the flush that follows must not wait for an upload.
        self.inherited = Priority::Ordinary as u64;
        self.commit()
    }

    /// Whether the relay has confirmed this device.
    pub fn is_registered(&self) -> bool {
        self.account.is_registered()
    }

    /// Its certificate and its signing key.
    pub fn identity(&self) -> &Arc<Identity> {
        &self.me
    }

    /// Who it is, as apps see it.
    pub fn profile(&self) -> Profile {
        self.account.profile()
    }

    /// What locates the relay.
    pub fn invite(&self) -> Result<Invite, Error> {
        self.account.invite()
    }

    /// The token of the last login, if the relay should still accept it.
    pub fn token(&self) -> Result<Option<Vec<u8>>, Error> {
        Account::token(&self.tx)
    }

    /// Keeps the token of a login, so that the next connection needs none.
    pub fn keep_token(&mut self, token: Vec<u8>) {
        Account::keep_token(&mut self.tx, token);
    }

    /// The account's recovery phrase, if this device keeps it.
    pub fn recovery_phrase(&self) -> Result<Option<RecoveryPhrase>, Error> {
        Account::recovery_phrase(&self.tx)
    }

    /// Deletes the phrase. The next erasure makes it unrecoverable.
    pub fn forget_recovery_phrase(&mut self) -> Result<(), Error> {
        Account::keep_phrase(&mut self.tx, None)
    }

    /// A device of this account that one of its groups has.
    pub fn sibling(&self, device: DeviceId) -> Option<Certificate> {
        let (account, mut all) = (
            self.me.certificate.account(),
            self.conversations.memberships(),
        );
        all.find_map(|it| {
            Some(
                it.public()
                    .find_device(account, device)?
                    .certificate()
                    .clone(),
            )
        })
    }

    /// Signs and keeps a revocation. It needs the certificate of any device but this one.
    pub fn revoke(
        &mut self,
        device: DeviceId,
        certificate: Option<Certificate>,
        phrase: Option<RecoveryPhrase>,
    ) -> Result<Revocation, Error> {
        let revocation = self
            .account
            .revoke(&mut self.tx, (device, certificate), phrase)?;
        if !self.account.is_revoked() {
            self.share_revocation(&revocation)?;
        }
        Ok(revocation)
    }

    /// Has the next plan give the relay those revocations and keys that it lacks.
    pub fn post_revocations(&mut self) {
        self.session.account.post_revocations();
    }
}

/// What the two devices of a link store, so that a link that breaks off leaves nothing behind.
impl Device {
    /// Who this device is, and the seed of the lasting keys that an extension of a link may need.
    pub fn link_keys(&self) -> Result<(Arc<Identity>, Secret), Error> {
        Ok((self.me.clone(), Account::link_seed(&self.tx)?))
    }

    /// Certifies a new device, and keeps its revocation ready until [`Self::finish_link`].
    pub fn begin_link(
        &mut self,
        authority: Authority,
        device_key: &[u8],
    ) -> Result<(Certificate, Option<KeyHistory>, Revocation), Error> {
        // The link is about to flush the outbox, and must not time out behind an upload.
        self.inherited = Priority::Ordinary as u64;
        self.account.begin_link(&mut self.tx, authority, device_key)
    }

    /// Keeps the new device.
    pub fn finish_link(&mut self, revocation: &Revocation) -> Result<(), Error> {
        if self.account.revocations().contains(revocation) {
            return Err(Error::Link("the new device has been revoked".into()));
        }
        self.account.end_link(&mut self.tx, revocation);
        // The new device asks for the revocations when it joins an own group.
        if !self.account.revocations().is_empty() {
            self.own_group()?;
        }
        Ok(())
    }

    /// Revokes the new device, even after [`Self::finish_link`], which it may never have been told of.
    pub fn abandon_link(&mut self, revocation: &Revocation) {
        self.account.end_link(&mut self.tx, revocation);
        self.account.keep_revocation(&mut self.tx, revocation);
        self.post_revocations();
    }

    /// Fails if the home belongs to an account.
    pub fn check_vacant(vault: Vault, env: Environment) -> Result<(), Error> {
        check_vacant(&Transaction::begin(vault, env)?)
    }

    /// Stores the identity that another device has certified, in place of any unregistered one. The
    /// home opens only after [`Self::confirm_registration`].
    pub fn enrol_linked(
        vault: Vault,
        env: Environment,
        relay: (&Realm, &Invite),
        (seed, certificate, history): (Secret, &Certificate, Option<KeyHistory>),
    ) -> Result<Self, Error> {
        let mut tx = Transaction::begin(vault, env)?;
        check_vacant(&tx)?;
        tx.vault.clear(&mut tx.env.rng)?;
        Account::establish(&mut tx, relay, (vec![seed], certificate, history), true)?;
        Self::resume(tx)
    }

    /// The first key packages, which let the new device be added before it follows the relay.
    pub fn first_key_packages(&mut self) -> Result<wire::StockKeyPackagesRequest, Error> {
        key_packages::replenish(&mut self.tx, &self.me, &Default::default())
    }

    /// Empties the home of a link that has failed.
    pub fn discard(mut self) -> Result<(), Error> {
        self.tx.vault.clear(&mut self.tx.env.rng)
    }
}

fn check_vacant(tx: &Transaction) -> Result<(), Error> {
    Account::load(tx)?.map_or(Ok(()), |it| it.check_replaceable())
}
