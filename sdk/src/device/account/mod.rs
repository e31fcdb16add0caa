//! The device's own keys, its registration and its account's revocations.

pub(super) mod handover;
mod linking;
mod packages;
mod pins;

use serde::{Deserialize, Serialize};
use sheaf_crypto::{Secret, suite::Signer};
use sheaf_proto::{Certificate, Invite, Name, Realm, Revocation, wire};

use super::{Device, Environment, Wire};
use crate::{
    DeviceId, Error, Profile, RecoveryPhrase,
    group::Identity,
    store::{Record, Table, Vault},
};

#[derive(Serialize, Deserialize)]
pub(super) struct Account {
    realm: String,
    suite: String,
    certificate: Wire<wire::Certificate>,
    /// Locates the relay. Its token lets the device register again with a relay that has lost it.
    invite: String,
    /// False until the relay has confirmed it.
    registered: bool,
    revocations: Vec<Wire<wire::Revocation>>,
    /// Whether another device certified this one. If it is not registered, the link broke off.
    #[serde(default)]
    linked: bool,
    /// Of the devices that this one is linking. They come into force unless the link is finished.
    #[serde(default)]
    unfinished: Vec<Wire<wire::Revocation>>,
}

impl Account {
    fn new(realm: &Realm, certificate: &Certificate, invite: &Invite) -> Self {
        Self {
            realm: realm.name().to_owned(),
            suite: realm.suite().name().to_owned(),
            certificate: Wire(certificate.as_wire().clone()),
            invite: invite.to_string(),
            registered: false,
            revocations: Vec::new(),
            linked: false,
            unfinished: Vec::new(),
        }
    }

    fn in_the_way(&self) -> Error {
        let name = &self.certificate.0.name;
        Error::AlreadyRegistered(format!("{name} in the realm {}", self.realm))
    }
}

pub(crate) fn parse_name(typed: &str) -> Result<Name, Error> {
    typed.parse().map_err(|error| {
        let shown: String = typed.chars().take(80).collect();
        Error::Invalid(format!("{shown:?} is not a name: {error}"))
    })
}

pub(super) fn load(
    vault: &Vault,
    env: &Environment,
) -> Result<(Identity, Account, Vec<Revocation>), Error> {
    let mut account: Account = vault
        .get(&Table::Account.key(&[]))?
        .ok_or(Error::NotRegistered)?
        .parse()?;
    // No link outlasts the device that was making it.
    account.revocations.append(&mut account.unfinished);
    let damaged = || Error::damaged("its identity");
    let realm = Realm::new(&account.realm, &account.suite);
    let realm = (env.realm)(realm.map_err(|error| Error::Storage(error.to_string()))?);
    let certificate = Certificate::verify(&realm, &account.certificate.0).map_err(|_| damaged())?;
    let signer = realm
        .suite()
        .signatures()
        .signer(keys(vault)?.first().ok_or_else(damaged)?);
    let revocations = account
        .revocations
        .iter()
        .map(|it| Revocation::verify(&realm, &it.0));
    let revocations = revocations
        .collect::<Result<_, _>>()
        .map_err(|_| damaged())?;
    Ok((
        Identity {
            realm,
            certificate,
            signer,
        },
        account,
        revocations,
    ))
}

/// The seed of the device's key, then the recovery phrase if the device keeps it.
fn keys(vault: &Vault) -> Result<Vec<Secret>, Error> {
    Ok(vault
        .get(&Table::Identity.key(&[]))?
        .unwrap_or_default()
        .secrets)
}

impl Device {
    /// Stores an identity to register, unless the home already has this one.
    /// Without a phrase it is the first device of a new account.
    pub(crate) fn enrol(
        mut vault: Vault,
        mut env: Environment,
        realm: Realm,
        name: &Name,
        invite: &Invite,
        phrase: Option<RecoveryPhrase>,
    ) -> Result<Self, Error> {
        let recovered = phrase.as_ref().map(|phrase| phrase.signer(&realm));
        match load(&vault, &env) {
            Ok((me, account, _)) => {
                let stored = me.certificate.as_wire();
                let same_key = match &recovered {
                    Some(signer) => signer.public_key() == stored.account_key,
                    None => account.registered || keys(&vault)?.len() > 1,
                };
                // A realm's name is public, so it takes the same authority to be the same realm.
                let authority = account
                    .invite
                    .parse::<Invite>()
                    .map(|it| it.authority().copied());
                let same_realm = (&*account.realm, &*account.suite)
                    == (realm.name(), realm.suite().name())
                    && authority == Ok(invite.authority().copied());
                let resumable = account.registered || !account.linked;
                if resumable && same_key && same_realm && stored.name == name.as_str() {
                    return Self::load(vault, env);
                } else if account.registered {
                    return Err(account.in_the_way());
                } else if account.linked {
                    vault.clear(&mut env.rng)?;
                }
            }
            Err(Error::NotRegistered) => {}
            Err(error) => return Err(error),
        }

        let mut secrets = vec![Secret::random(&mut env.rng)];
        let device = realm.suite().signatures().signer(&secrets[0]);
        let account_key = recovered.unwrap_or_else(|| {
            let phrase = RecoveryPhrase(Secret::random(&mut env.rng));
            secrets.push(phrase.0.clone());
            phrase.signer(&realm)
        });
        let certificate = Certificate::issue(&realm, name, &*account_key, device.public_key());
        let account = Account::new(&realm, &certificate, invite);
        Self::establish(vault, env, secrets, &account)
    }

    /// Stores an identity that the relay does not know yet.
    fn establish(
        mut vault: Vault,
        mut env: Environment,
        secrets: Vec<Secret>,
        account: &Account,
    ) -> Result<Self, Error> {
        vault.put(
            Table::Identity.key(&[]),
            Record {
                secrets,
                data: Vec::new(),
            },
        );
        vault.put(Table::Account.key(&[]), Record::of(account));
        vault.commit(&mut env.rng)?;
        Self::load(vault, env)
    }

    pub(crate) fn confirm_registration(&mut self, invite: &Invite) -> Result<(), Error> {
        (self.account.registered, self.account.invite) = (true, invite.to_string());
        // Programs register at every start, and the flush that follows must not wait for an upload.
        self.inherited = 0;
        self.save_account();
        self.commit().map(drop)
    }

    pub(crate) fn is_registered(&self) -> bool {
        self.account.registered
    }

    pub(crate) fn invite(&self) -> Result<Invite, Error> {
        self.account
            .invite
            .parse()
            .map_err(|_| Error::damaged("the relay's address"))
    }

    pub(crate) fn profile(&self) -> Profile {
        Profile {
            name: self.me.certificate.name().to_owned(),
            account: self.me.certificate.account(),
            device: self.me.certificate.device(),
            realm: self.account.realm.clone(),
            suite: self.account.suite.clone(),
        }
    }

    pub(crate) fn recovery_phrase(&self) -> Result<Option<RecoveryPhrase>, Error> {
        Ok(keys(&self.vault)?.into_iter().nth(1).map(RecoveryPhrase))
    }

    pub(crate) fn forget_recovery_phrase(&mut self) -> Result<(), Error> {
        let mut secrets = keys(&self.vault)?;
        secrets.truncate(1);
        self.vault.put(
            Table::Identity.key(&[]),
            Record {
                secrets,
                data: Vec::new(),
            },
        );
        Ok(())
    }

    /// Signs and keeps a revocation. A device that the relay does not list may be found in a group.
    pub(crate) fn revoke(
        &mut self,
        device: DeviceId,
        listed: Option<Certificate>,
        phrase: Option<RecoveryPhrase>,
    ) -> Result<Revocation, Error> {
        let mut known = self.revocations.iter();
        if let Some(earlier) = known.find(|it| it.device() == device && it.is_by_account()) {
            return Ok(earlier.clone());
        } else if device == self.me.certificate.device() {
            return self.revoke_self(phrase, false);
        }
        let account = self.me.certificate.account();
        let in_a_group = || {
            let mut states = self.seats.values().map(|seat| seat.group.public());
            Some(
                states
                    .find_map(|state| state.find_device(account, device))?
                    .certificate()
                    .clone(),
            )
        };
        let certificate = listed.or_else(in_a_group);
        let certificate = certificate
            .ok_or_else(|| Error::Invalid(format!("the account has no device {device}")))?;
        let signer = self.account_key(phrase)?;
        let revocation =
            Revocation::issue(&self.me.realm, &*signer, &certificate.as_wire().device_key);
        self.note_revocation(&revocation);
        Ok(revocation)
    }

    /// Signs and keeps this device's own revocation. The account signs too if its key is at hand,
    /// for the groups that keep version 1's rules.
    pub(super) fn revoke_self(
        &mut self,
        phrase: Option<RecoveryPhrase>,
        copied: bool,
    ) -> Result<Revocation, Error> {
        let Identity {
            realm,
            certificate,
            signer,
        } = &*self.me;
        let revocation = Revocation::by_device(realm, certificate, &**signer, copied);
        let revocation = self.countersign(revocation, phrase)?;
        self.note_revocation(&revocation);
        Ok(revocation)
    }

    /// Adds the account's signature to one of its devices' own revocation, if its key is at hand.
    pub(super) fn countersign(
        &self,
        revocation: Revocation,
        phrase: Option<RecoveryPhrase>,
    ) -> Result<Revocation, Error> {
        if revocation.is_by_account() || revocation.account() != self.me.certificate.account() {
            return Ok(revocation);
        }
        match self.account_key(phrase) {
            Ok(key) => Ok(revocation.countersigned(&self.me.realm, &*key)),
            Err(Error::NeedsPhrase) => Ok(revocation),
            Err(error) => Err(error),
        }
    }

    /// From the phrase that is given, or else from the one that this device keeps.
    pub(crate) fn account_key(
        &self,
        phrase: Option<RecoveryPhrase>,
    ) -> Result<Box<dyn Signer>, Error> {
        let phrase = phrase
            .or(self.recovery_phrase()?)
            .ok_or(Error::NeedsPhrase)?;
        let signer = phrase.signer(&self.me.realm);
        if signer.public_key() != self.me.certificate.as_wire().account_key {
            return Err(Error::Invalid(
                "that is the recovery phrase of another account".into(),
            ));
        }
        Ok(signer)
    }

    /// Has the planner give the relay those revocations that it lacks.
    pub(crate) fn post_revocations(&mut self) -> Result<(), Error> {
        self.session.check_revocations = true;
        Ok(())
    }

    /// Keeps a revocation if it is of this account, so that no relay can hide it from our groups.
    pub(super) fn note_revocation(&mut self, revocation: &Revocation) {
        let own = revocation.account() == self.me.certificate.account();
        let is_other = |known: &Revocation| known.device() != revocation.device();
        let adds_to = |known: &Revocation| revocation.is_by_account() && !known.is_by_account();
        if own
            && self
                .revocations
                .iter()
                .all(|it| is_other(it) || adds_to(it))
        {
            self.revocations.retain(is_other);
            self.revocations.push(revocation.clone());
            let all = self.revocations.iter();
            self.account.revocations = all.map(|it| Wire(it.as_wire().clone())).collect();
            self.save_account();
        }
    }

    /// By a signature, not by the relay's word.
    pub(super) fn is_revoked(&self) -> bool {
        self.revocations
            .iter()
            .any(|it| it.device() == self.me.certificate.device())
    }

    fn save_account(&mut self) {
        self.vault
            .put(Table::Account.key(&[]), Record::of(&self.account));
    }
}
